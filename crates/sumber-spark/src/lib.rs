//! Spark's query language and session, on Sumber's engine.

#![allow(dead_code)]

mod coerce;
mod functions;
mod term;
