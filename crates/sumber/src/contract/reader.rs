//! Reading a batch of data.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Batches, Context, Filter, Result, Schema};

/// Plans and runs one scan.
///
/// The engine calls the three optional hooks in the order in which they stand here, then
/// [`partitions`](Self::partitions) once, then [`read`](Self::read) for each partition, several at
/// a time. It may stop early, and it never repeats a task.
pub trait Reader: Send + Sync + 'static {
    /// Describes one task. It is serialized, so that the task can run in another process.
    type Partition: Serialize + DeserializeOwned;

    /// Offers one of the conditions that every wanted row meets. Answer `true` to take it over:
    /// the engine then trusts that [`read`](Self::read) yields only rows for which it is true.
    /// To use it as a hint alone, keep it and answer `false`.
    fn push_filter(&mut self, _filter: &Filter) -> Result<bool> {
        Ok(false)
    }

    /// Says that the query needs no more than `limit` rows. It is offered only when the engine has
    /// no filter left to apply, and the engine still applies the limit itself.
    fn push_limit(&mut self, _limit: usize) -> Result<()> {
        Ok(())
    }

    /// Names the columns that the query and the engine's remaining filters need, which may be
    /// none. Answer `true` if [`read`](Self::read) will yield exactly those.
    fn prune_columns(&mut self, _required: &Schema) -> Result<bool> {
        Ok(false)
    }

    /// Splits the scan into tasks. Results keep this order.
    fn partitions(&self) -> Result<Vec<Self::Partition>>;

    /// The rows of one partition. Columns must have the schema's names and order, and Arrow types
    /// that become the schema's without loss.
    fn read(&self, partition: Self::Partition, task: &Context) -> Result<Batches>;
}
