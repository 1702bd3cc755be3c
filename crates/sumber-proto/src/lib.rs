//! The messages of the Spark Connect protocol.
//!
//! `Relation` and `Expression` are Sumber's plan language: the DataFrame API sends them, and SQL
//! text is lowered to them.

#![allow(missing_docs, clippy::all, reason = "generated code")]

include!(concat!(env!("OUT_DIR"), "/spark.connect.rs"));
