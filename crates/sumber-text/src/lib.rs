//! Spark's casts, and its text forms of numbers, dates, JSON and CSV values.
