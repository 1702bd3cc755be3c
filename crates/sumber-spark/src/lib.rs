//! Spark's query language and session, on Sumber's engine.
