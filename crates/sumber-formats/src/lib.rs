//! Sumber's built-in connectors: files, and the ends of streams.

#![allow(dead_code, unused_imports, reason = "listing and writing do not call the formats yet")]

mod files;
mod text;

use std::sync::Arc;

use sumber::erased::Provider;

/// Every built-in connector.
pub fn providers() -> Vec<Arc<dyn Provider>> {
    let _formats: Vec<Arc<dyn files::FileFormat>> = vec![Arc::new(text::Text)];
    Vec::new()
}
