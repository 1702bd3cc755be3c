//! Reading a stream.

use arrow::array::RecordBatch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Batches, Context, Result};

/// How much one micro-batch may take. Only the reader enforces it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ReadLimit {
    /// Everything that has arrived.
    #[default]
    AllAvailable,
    /// Nothing, until this many rows have arrived.
    MinRows(u64),
    /// At most this many rows.
    MaxRows(u64),
    /// At most this many files.
    MaxFiles(u64),
    /// At most this many bytes.
    MaxBytes(u64),
}

/// Cuts a stream into micro-batches, each of which is a range of offsets read in parallel.
///
/// One reader lives for a whole run of a query. For each batch the engine asks for the
/// [`latest_offset`](Self::latest_offset), logs it, asks for the [`partitions`](Self::partitions)
/// of the range, [`read`](Self::read)s them into the sink, logs that, and then calls
/// [`commit`](Self::commit). After a crash a new reader is asked for the logged range again. No row
/// is lost or repeated as long as **a range always holds the same rows until it is committed**.
pub trait StreamReader: Send + Sync + 'static {
    /// A place in the stream. It is stored as JSON in the checkpoint, so later versions of the
    /// connector must be able to read it. There is new data when it differs from the last one.
    type Offset: Serialize + DeserializeOwned + PartialEq;

    /// Describes one task. It is serialized, so that the task can run in another process.
    type Partition: Serialize + DeserializeOwned;

    /// Where a new query starts. It is called once per checkpoint, and the answer is stored.
    fn initial_offset(&mut self) -> Result<Self::Offset>;

    /// Where the batch that begins at `start` ends: `start` itself if nothing is new.
    fn latest_offset(&mut self, start: &Self::Offset, limit: ReadLimit) -> Result<Self::Offset>;

    /// Splits the rows after `start`, up to and with `end`, into tasks. There may be none.
    fn partitions(
        &mut self,
        start: &Self::Offset,
        end: &Self::Offset,
    ) -> Result<Vec<Self::Partition>>;

    /// The rows of one partition, as in [`Reader::read`](crate::Reader::read). It may be called
    /// more than once for a partition, and under a cluster engine it runs on another reader, so
    /// the partition must hold all that it needs.
    fn read(&self, partition: Self::Partition, task: &Context) -> Result<Batches>;

    /// The limit of each poll, unless the trigger runs a single batch. It is asked once per run.
    fn default_read_limit(&self) -> ReadLimit {
        ReadLimit::AllAvailable
    }

    /// The newest offset that exists, whatever the limit. It appears in progress reports only.
    fn report_latest_offset(&mut self) -> Result<Option<Self::Offset>> {
        Ok(None)
    }

    /// Whether the reader has [`prepare_for_available_now`](Self::prepare_for_available_now).
    /// Without it, the `availableNow` trigger runs one batch with no limit.
    fn supports_available_now(&self) -> bool {
        false
    }

    /// Notes where the data ends now. No later poll of this run may go past that.
    fn prepare_for_available_now(&mut self) -> Result<()> {
        Ok(())
    }

    /// Says that no row up to `end` will be asked for again. It comes once the batch is durable and
    /// before the next poll, and is repeated when a run resumes.
    fn commit(&mut self, _end: &Self::Offset) -> Result<()> {
        Ok(())
    }

    /// Ends the run, whether it was stopped, finished or failed. It is called once.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Reads a stream of little data in one piece: a call fetches rows and says where they end.
///
/// The engine keeps what [`read`](Self::read) gave until the batch is written. Only a batch that is
/// run again after a crash goes through [`read_between`](Self::read_between). The optional hooks
/// are those of [`StreamReader`].
pub trait SimpleStreamReader: Send + Sync + 'static {
    /// See [`StreamReader::Offset`].
    type Offset: Serialize + DeserializeOwned + PartialEq;

    /// See [`StreamReader::initial_offset`].
    fn initial_offset(&mut self) -> Result<Self::Offset>;

    /// The next rows after `start`, and the offset at their end. If nothing is new: no rows, and
    /// `start`.
    fn read(&mut self, start: &Self::Offset) -> Result<(Vec<RecordBatch>, Self::Offset)>;

    /// The same rows that [`read`](Self::read) once gave for this range.
    fn read_between(&self, start: &Self::Offset, end: &Self::Offset) -> Result<Batches>;

    /// See [`StreamReader::supports_available_now`].
    fn supports_available_now(&self) -> bool {
        false
    }

    /// See [`StreamReader::prepare_for_available_now`].
    fn prepare_for_available_now(&mut self) -> Result<()> {
        Ok(())
    }

    /// See [`StreamReader::commit`].
    fn commit(&mut self, _end: &Self::Offset) -> Result<()> {
        Ok(())
    }

    /// See [`StreamReader::stop`].
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}
