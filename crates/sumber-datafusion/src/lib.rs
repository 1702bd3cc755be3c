//! Sumber's query plans, run as Spark partitions on DataFusion's operators.

mod errors;
pub mod expr;

pub use errors::{from_datafusion, to_datafusion};
