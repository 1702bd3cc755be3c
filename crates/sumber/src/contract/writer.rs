//! Writing a batch of data.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Batches, Context, Result};

/// Runs one write: [`write`](Self::write) for each partition, several at a time, then one
/// [`commit`](Self::commit) if all of them succeeded.
///
/// If a task fails, the others are cancelled, and [`abort`](Self::abort) follows once they have
/// ended. It also follows a failed commit. No task is tried twice.
pub trait Writer: Send + Sync + 'static {
    /// What a task tells the commit. Under a cluster engine, tasks run in other processes, and this
    /// is all that comes back from them.
    type Message: Serialize + DeserializeOwned;

    /// Stages the rows of one partition, which may have none. There is always at least one task.
    fn write(&self, rows: Batches, task: &Context) -> Result<Self::Message>;

    /// Publishes what the tasks staged. The messages are in partition order.
    fn commit(&self, _messages: Vec<Self::Message>) -> Result<()> {
        Ok(())
    }

    /// Discards what the tasks staged. A task that failed or never ran has `None` in its place.
    fn abort(&self, _messages: Vec<Option<Self::Message>>) -> Result<()> {
        Ok(())
    }
}
