//! Sumber's built-in connectors: files, and the ends of streams.
