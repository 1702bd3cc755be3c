//! The readers of a stream. Offsets come and go as JSON text.

use parking_lot::Mutex;
use pyo3::prelude::*;
use sumber::erased::{DynStreamReader, Offset, Opaque, StreamRun};
use sumber::{Batches, Context, ReadLimit, Result, Schema, StreamReader};

use crate::batches::Rows;
use crate::source::Hooks;

/// An object-safe [`StreamReader`] whose partitions can be read in another process.
pub(crate) trait Ranges: Send + Sync {
    fn supports_available_now(&self) -> bool;
    fn prepare(&mut self) -> Result<()>;
    fn limit(&self) -> ReadLimit;
    fn initial(&mut self) -> Result<Offset>;
    fn latest(&mut self, start: &Offset, limit: ReadLimit) -> Result<Offset>;
    fn report(&mut self) -> Result<Option<Offset>>;
    fn split(&mut self, start: &Offset, end: &Offset) -> Result<Vec<Opaque>>;
    fn rows(&self, partition: &Opaque, task: &Context) -> Result<Batches>;
    fn release(&mut self, end: &Offset) -> Result<()>;
    fn close(&mut self) -> Result<()>;
}

impl<R: StreamReader> Ranges for R {
    fn supports_available_now(&self) -> bool {
        StreamReader::supports_available_now(self)
    }

    fn prepare(&mut self) -> Result<()> {
        self.prepare_for_available_now()
    }

    fn limit(&self) -> ReadLimit {
        self.default_read_limit()
    }

    fn initial(&mut self) -> Result<Offset> {
        Offset::encode(&self.initial_offset()?)
    }

    fn latest(&mut self, start: &Offset, limit: ReadLimit) -> Result<Offset> {
        let typed = start.decode()?;
        let end = self.latest_offset(&typed, limit)?;
        // Spark compares offsets as text, so an unchanged one keeps its own.
        if end == typed { Ok(start.clone()) } else { Offset::encode(&end) }
    }

    fn report(&mut self) -> Result<Option<Offset>> {
        self.report_latest_offset()?.as_ref().map(Offset::encode).transpose()
    }

    fn split(&mut self, start: &Offset, end: &Offset) -> Result<Vec<Opaque>> {
        self.partitions(&start.decode()?, &end.decode()?)?.iter().map(Opaque::encode).collect()
    }

    fn rows(&self, partition: &Opaque, task: &Context) -> Result<Batches> {
        self.read(partition.decode()?, task)
    }

    fn release(&mut self, end: &Offset) -> Result<()> {
        self.commit(&end.decode()?)
    }

    fn close(&mut self) -> Result<()> {
        self.stop()
    }
}

#[pyclass]
pub(crate) struct Stream {
    hooks: Hooks,
    reader: Box<dyn Ranges>,
    schema: Schema,
}

impl Stream {
    pub(crate) fn new(hooks: Hooks, reader: Box<dyn Ranges>, schema: Schema) -> Self {
        Self { hooks, reader, schema }
    }
}

#[pymethods]
impl Stream {
    fn supports_available_now(&self, py: Python<'_>) -> PyResult<bool> {
        self.hooks.call(py, |_| Ok(self.reader.supports_available_now()))
    }

    fn prepare_for_available_now(&mut self, py: Python<'_>) -> PyResult<()> {
        self.hooks.call(py, |_| self.reader.prepare())
    }

    /// The name of PySpark's class, and its arguments.
    fn default_read_limit(&self, py: Python<'_>) -> PyResult<(&'static str, Vec<u64>)> {
        Ok(match self.hooks.call(py, |_| Ok(self.reader.limit()))? {
            ReadLimit::MinRows(rows) => ("ReadMinRows", vec![rows]),
            ReadLimit::MaxRows(rows) => ("ReadMaxRows", vec![rows]),
            ReadLimit::MaxFiles(files) => ("ReadMaxFiles", vec![files]),
            ReadLimit::MaxBytes(bytes) => ("ReadMaxBytes", vec![bytes]),
            _ => ("ReadAllAvailable", Vec::new()),
        })
    }

    fn initial_offset(&mut self, py: Python<'_>) -> PyResult<String> {
        self.hooks.call(py, |_| Ok(self.reader.initial()?.to_string()))
    }

    /// An engine asks for the reader's default limit, or for none.
    fn latest_offset(&mut self, py: Python<'_>, start: &str, limited: bool) -> PyResult<String> {
        self.hooks.call(py, |_| {
            let limit = if limited { self.reader.limit() } else { ReadLimit::AllAvailable };
            Ok(self.reader.latest(&Offset::from_json(start), limit)?.to_string())
        })
    }

    fn report_latest_offset(&mut self, py: Python<'_>) -> PyResult<Option<String>> {
        self.hooks.call(py, |_| Ok(self.reader.report()?.map(|offset| offset.to_string())))
    }

    fn partitions(&mut self, py: Python<'_>, start: &str, end: &str) -> PyResult<Vec<Vec<u8>>> {
        let (start, end) = (Offset::from_json(start), Offset::from_json(end));
        let partitions = self.hooks.call(py, |_| self.reader.split(&start, &end))?;
        Ok(partitions.into_iter().map(|partition| partition.0).collect())
    }

    fn read(&self, py: Python<'_>, partition: &[u8], index: usize, count: usize) -> PyResult<Rows> {
        let partition = Opaque(partition.to_vec());
        let batches =
            self.hooks.call(py, |cx| self.reader.rows(&partition, &cx.for_task(index, count)))?;
        Ok(Rows::whole(&self.hooks, batches, &self.schema))
    }

    fn commit(&mut self, py: Python<'_>, end: &str) -> PyResult<()> {
        self.hooks.call(py, |_| self.reader.release(&Offset::from_json(end)))
    }

    fn stop(&mut self, py: Python<'_>) -> PyResult<()> {
        self.hooks.call(py, |_| self.reader.close())
    }
}

/// A [`SimpleStreamReader`](sumber::SimpleStreamReader), whose every range is one partition.
#[pyclass(frozen)]
pub(crate) struct SimpleStream {
    hooks: Hooks,
    reader: Mutex<Box<dyn DynStreamReader>>,
    schema: Schema,
}

impl SimpleStream {
    pub(crate) fn new(hooks: Hooks, reader: Box<dyn DynStreamReader>, schema: Schema) -> Self {
        Self { hooks, reader: reader.into(), schema }
    }
}

#[pymethods]
impl SimpleStream {
    fn supports_available_now(&self, py: Python<'_>) -> PyResult<bool> {
        self.hooks.call(py, |_| Ok(self.reader.lock().supports_available_now()))
    }

    fn prepare_for_available_now(&self, py: Python<'_>) -> PyResult<()> {
        let mut run = StreamRun::default();
        run.available_now = true;
        self.hooks.call(py, |cx| self.reader.lock().begin(&run, cx).map(drop))
    }

    fn initial_offset(&self, py: Python<'_>) -> PyResult<String> {
        self.hooks.call(py, |cx| Ok(self.reader.lock().initial_offset(cx)?.to_string()))
    }

    /// Fetches the rows after `start`, keeps them for [`Self::read`], and says where they end.
    fn poll(&self, py: Python<'_>, start: &str) -> PyResult<String> {
        let (start, limit) = (Offset::from_json(start), ReadLimit::AllAvailable);
        self.hooks.call(py, |cx| Ok(self.reader.lock().poll(&start, limit, cx)?.end.to_string()))
    }

    fn read(&self, py: Python<'_>, start: &str, end: &str) -> PyResult<Rows> {
        let (start, end) = (Offset::from_json(start), Offset::from_json(end));
        let read = |cx: &Context| self.reader.lock().plan(&start, &end, cx)?.read(0, cx);
        Ok(Rows::whole(&self.hooks, self.hooks.call(py, read)?, &self.schema))
    }

    fn commit(&self, py: Python<'_>, end: &str) -> PyResult<()> {
        self.hooks.call(py, |cx| self.reader.lock().commit(&Offset::from_json(end), cx))
    }
}
