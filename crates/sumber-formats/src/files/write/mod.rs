//! Writing: tasks lay rows out in files, and a commit publishes them all or none.

mod backlog;
mod batch;
mod disk;
mod journal;
mod layout;
mod locks;
mod staging;
mod task;

pub(super) use batch::BatchWriter;
pub(super) use disk::sync_files;
pub(super) use layout::Layout;
pub(super) use locks::Pause;
pub(super) use task::write_task;

/// The hidden folder, inside an output folder, in which writes are staged.
pub(super) const WORK_AREA: &str = "_sumber_writes";
