//! Lowers Spark SQL text to Spark Connect messages.
