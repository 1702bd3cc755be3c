//! What stands in the signature of a hook that a connector leaves out.

use arrow::array::RecordBatch;

use crate::{
    Batches, Context, ReadLimit, Reader, Result, SimpleStreamReader, StreamReader, StreamWriter,
    Writer,
};

/// The reader or writer of a connector that has none.
pub(crate) enum Absent {}

impl Reader for Absent {
    type Partition = ();

    fn partitions(&self) -> Result<Vec<()>> {
        match *self {}
    }

    fn read(&self, (): (), _: &Context) -> Result<Batches> {
        match *self {}
    }
}

impl Writer for Absent {
    type Message = ();

    fn write(&self, _: Batches, _: &Context) -> Result<()> {
        match *self {}
    }
}

impl StreamReader for Absent {
    type Offset = ();
    type Partition = ();

    fn initial_offset(&mut self) -> Result<()> {
        match *self {}
    }

    fn latest_offset(&mut self, (): &(), _: ReadLimit) -> Result<()> {
        match *self {}
    }

    fn partitions(&mut self, (): &(), (): &()) -> Result<Vec<()>> {
        match *self {}
    }

    fn read(&self, (): (), _: &Context) -> Result<Batches> {
        match *self {}
    }
}

impl SimpleStreamReader for Absent {
    type Offset = ();

    fn initial_offset(&mut self) -> Result<()> {
        match *self {}
    }

    fn read(&mut self, (): &()) -> Result<(Vec<RecordBatch>, ())> {
        match *self {}
    }

    fn read_between(&self, (): &(), (): &()) -> Result<Batches> {
        match *self {}
    }
}

impl StreamWriter for Absent {
    type Message = ();

    fn write(&self, _: Batches, _: &Context) -> Result<()> {
        match *self {}
    }
}
