//! Tests of the engine through the Rust API.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod memory;
mod pushdown;
