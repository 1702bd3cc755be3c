//! The `memory` sink: a table that a stream fills and queries read.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use sumber::erased::{
    DynReader, DynSource, DynStreamWriter, DynWriter, OutputMode, Provider, StreamWriteRequest,
    WriteRequest,
};
use sumber::{Batches, Context, Error, Options, Reader, Result, Schema, Writer};

type Rows = Arc<Vec<RecordBatch>>;

/// The connector of one table. A scan sees the batches that were committed when it was planned.
#[derive(Clone)]
pub struct MemoryTable {
    schema: Schema,
    rows: Arc<Mutex<Rows>>,
    replaces: bool,
}

impl MemoryTable {
    /// A table without rows.
    pub fn new(schema: Schema) -> Self {
        Self { schema, rows: Arc::default(), replaces: false }
    }
}

impl Provider for MemoryTable {
    fn name(&self) -> &str {
        "memory"
    }

    fn open(&self, _: &Options, _: &Context) -> Result<Box<dyn DynSource>> {
        Ok(Box::new(self.clone()))
    }
}

impl DynSource for MemoryTable {
    fn schema(&mut self, _: Option<Schema>, _: &Context) -> Result<Schema> {
        Ok(self.schema.clone())
    }

    fn reader(&self, _: &Schema, _: &Context) -> Result<Box<dyn DynReader>> {
        Ok(Box::new(Snapshot(Arc::clone(&self.rows.lock()))))
    }

    fn writer(&self, _: &WriteRequest, _: &Context) -> Result<Option<Arc<dyn DynWriter>>> {
        Err(Error::unsupported("a batch write to the memory sink"))
    }

    fn stream_writer(
        &self,
        request: &StreamWriteRequest,
        _: &Context,
    ) -> Result<Box<dyn DynStreamWriter>> {
        Ok(Box::new(Self { replaces: request.mode == OutputMode::Complete, ..self.clone() }))
    }
}

struct Snapshot(Rows);

impl Reader for Snapshot {
    type Partition = ();

    fn partitions(&self) -> Result<Vec<()>> {
        Ok(vec![()])
    }

    fn read(&self, (): (), _: &Context) -> Result<Batches> {
        let rows = Arc::clone(&self.0);
        Ok(Box::new((0..rows.len()).map(move |index| Ok(rows[index].clone()))))
    }
}

impl DynStreamWriter for MemoryTable {
    fn batch(&mut self, _: u64, _: &Context) -> Result<Arc<dyn DynWriter>> {
        Ok(Arc::new(Staged { table: self.clone(), partitions: Mutex::default() }))
    }
}

struct Staged {
    table: MemoryTable,
    partitions: Mutex<BTreeMap<usize, Vec<RecordBatch>>>,
}

impl Writer for Staged {
    type Message = ();

    fn write(&self, rows: Batches, task: &Context) -> Result<()> {
        let rows = rows.collect::<Result<_>>()?;
        self.partitions.lock().insert(task.partition(), rows);
        Ok(())
    }

    fn commit(&self, _: Vec<()>) -> Result<()> {
        let staged = std::mem::take(&mut *self.partitions.lock()).into_values().flatten();
        let mut rows = self.table.rows.lock();
        if self.table.replaces {
            *rows = Rows::default();
        }
        Arc::make_mut(&mut rows).extend(staged.filter(|batch| batch.num_rows() > 0));
        Ok(())
    }
}
