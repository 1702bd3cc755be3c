//! The writer of a `save()` or of a micro-batch.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use pyo3_arrow::PyRecordBatch;
use sumber::erased::{DynWriter, Opaque};
use sumber::types::BatchShape;
use sumber::{Error, Result, Schema};

use crate::source::Hooks;

#[pyclass(frozen)]
pub(crate) struct Writer {
    hooks: Hooks,
    writer: Arc<dyn DynWriter>,
    schema: Schema,
}

impl Writer {
    pub(crate) fn new(hooks: Hooks, writer: Arc<dyn DynWriter>, schema: Schema) -> Self {
        Self { hooks, writer, schema }
    }
}

#[pymethods]
impl Writer {
    /// Fails if its input did, even when the writer swallowed the error.
    fn write(&self, py: Python<'_>, batches: Py<PyIterator>, index: usize) -> PyResult<Vec<u8>> {
        let (shape, failure) = (BatchShape::new(&self.schema), Arc::new(Mutex::new(None)));
        let seen = Arc::clone(&failure);
        let rows = std::iter::from_fn(move || {
            let batch = pull(&batches)?.and_then(|batch| shape.conform(&batch));
            Some(batch.inspect_err(|error| *seen.lock() = Some(error.clone())))
        });
        self.hooks.call(py, |cx| {
            // PySpark does not tell a task how many there are.
            let message = self.writer.write(Box::new(rows), &cx.for_task(index, 0));
            failure.lock().take().map_or(message, Err).map(|message| message.0)
        })
    }

    fn commit(&self, py: Python<'_>, messages: Vec<Vec<u8>>) -> PyResult<()> {
        let messages: Vec<_> = messages.into_iter().map(Opaque).collect();
        self.hooks.call(py, |cx| self.writer.commit(&messages, cx))
    }

    fn abort(&self, py: Python<'_>, messages: Vec<Option<Vec<u8>>>) -> PyResult<()> {
        let messages: Vec<_> = messages.into_iter().map(|message| message.map(Opaque)).collect();
        self.hooks.call(py, |cx| self.writer.abort(&messages, cx))
    }
}

fn pull(batches: &Py<PyIterator>) -> Option<Result<RecordBatch>> {
    Python::attach(|py| {
        let batch = batches.bind(py).clone().next()?.and_then(|b| b.extract::<PyRecordBatch>());
        Some(batch.map(PyRecordBatch::into_inner).map_err(Error::connector))
    })
}
