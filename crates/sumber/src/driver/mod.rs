//! The drivers: how any engine loads, scans and writes a connector.

mod connection;
pub mod durable;
mod gather;
mod scan;
pub mod stream;
mod threads;
mod write;

pub use connection::Connection;
pub use gather::{Pace, gather};
pub use scan::{Scan, ScanPlanner, Table};
pub use threads::{STACK_SIZE, catch_panic, spawn};
pub use write::{run_tasks, write};

use crate::{Batches, Context, Result};

/// Rows in partitions, each of which can be read on its own.
pub trait Partitioned: Send + Sync {
    /// How many partitions there are.
    fn partition_count(&self) -> usize;

    /// The rows of one partition, computed as they are pulled. `task` describes the task that
    /// pulls them, whose own partition differs from `index` beneath a union or a `coalesce`.
    fn read(&self, index: usize, task: &Context) -> Result<Batches>;
}
