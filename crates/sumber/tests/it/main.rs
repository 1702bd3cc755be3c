//! Tests of the contract and its drivers, through the public API.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod conform;
mod drivers;
mod types;
