//! Which cached frames read which tables, so that a write to a table refreshes them, as in Spark.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sumber_datafusion::CacheCell;
use sumber_datafusion::plan::{Operator, Plan};

use super::tables::LITERAL_PATH;

#[derive(Default)]
pub(crate) struct Caches(Mutex<Vec<(Weak<CacheCell>, PathBuf)>>);

impl Caches {
    /// Notes that `cell` may come to hold the rows of `plan`.
    pub fn watch(&self, cell: &Arc<CacheCell>, plan: &Plan) {
        if !cell.is_enabled() {
            return;
        }
        let (cell, mut watched) = (Arc::downgrade(cell), self.0.lock());
        watched.retain(|(other, _)| other.strong_count() > 0 && !other.ptr_eq(&cell));
        watched.extend(table_folders(plan).into_iter().map(|folder| (cell.clone(), folder.into())));
    }

    pub(super) fn refresh(&self, folder: &Path) {
        let watched = self.0.lock();
        let stale = watched.iter().filter(|(_, read)| read == folder);
        stale.filter_map(|(cell, _)| cell.upgrade()).for_each(|cell| cell.clear());
    }
}

/// The folders of the tables of files that a plan reads.
pub(super) fn table_folders(plan: &Plan) -> Vec<&Path> {
    let (mut folders, mut pending) = (Vec::new(), vec![plan]);
    while let Some(plan) = pending.pop() {
        if let Operator::Scan { table, .. } = plan.operator() {
            let options = table.connection().options();
            folders.extend(options.get(LITERAL_PATH).and(options.get("path")).map(Path::new));
        }
        pending.extend(plan.inputs());
    }
    folders
}
