//! Writing a stream.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Batches, Context, Result};

/// Writes the micro-batches of one run, one after another, each as a [`Writer`](crate::Writer)
/// runs a write.
///
/// Batch ids count up from 0 for as long as the checkpoint lives. After a crash the last batch may
/// come again, with the same id and the same rows. A sink holds each row exactly once if it stores
/// the id in the same transaction as the rows, and ignores a batch whose id it has.
pub trait StreamWriter: Send + Sync + 'static {
    /// See [`Writer::Message`](crate::Writer::Message).
    type Message: Serialize + DeserializeOwned;

    /// Stages the rows of one partition, which may have none. There is always at least one task.
    fn write(&self, rows: Batches, task: &Context) -> Result<Self::Message>;

    /// Publishes a batch. It must be durable on return: the source is then told to forget it.
    fn commit(&self, _messages: Vec<Self::Message>, _batch_id: u64) -> Result<()> {
        Ok(())
    }

    /// Discards what the tasks staged. A task that failed or never ran has `None` in its place.
    fn abort(&self, _messages: Vec<Option<Self::Message>>, _batch_id: u64) -> Result<()> {
        Ok(())
    }
}
