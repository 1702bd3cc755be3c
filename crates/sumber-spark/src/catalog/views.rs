//! Temporary views.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sumber::types::quote_identifier;
use sumber::{Error, Result};
use sumber_datafusion::CacheCell;
use sumber_datafusion::plan::Query;

/// A query under a name. It was resolved when the view was made, so it may read an earlier view
/// that had the same name.
#[derive(Clone)]
pub(crate) struct View {
    pub name: String,
    pub query: Query,
    /// Holds the rows while the view, or the frame that it was made of, is cached.
    pub cell: Arc<CacheCell>,
}

impl View {
    /// The view's rows, under column ids of their own.
    pub fn read(&self) -> Query {
        self.query.cached(Arc::clone(&self.cell))
    }
}

/// The temporary views of a session, under names that ignore case.
#[derive(Default)]
pub(crate) struct Views(Mutex<BTreeMap<String, View>>);

impl Views {
    pub fn create(&self, view: View, replace: bool) -> Result<()> {
        let (key, mut views) = (view.name.to_lowercase(), self.0.lock());
        if !replace && views.contains_key(&key) {
            let name = quote_identifier(&view.name);
            let message = format!(
                "The temporary view {name} already exists. Drop or replace it, or choose another name."
            );
            return Err(Error::analysis("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", message));
        }
        views.insert(key, view);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<View> {
        self.0.lock().get(&name.to_lowercase()).cloned()
    }

    /// Whether there was such a view.
    pub fn remove(&self, name: &str) -> bool {
        self.0.lock().remove(&name.to_lowercase()).is_some()
    }
}
