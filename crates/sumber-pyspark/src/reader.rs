//! The reader of a scan.

use pyo3::prelude::*;
use sumber::erased::{DynReader, Opaque};
use sumber::{Filter, Schema};

use crate::batches::Rows;
use crate::filters;
use crate::source::{Hooks, parse};

#[pyclass]
pub(crate) struct Reader {
    hooks: Hooks,
    reader: Box<dyn DynReader>,
    /// The columns that the reader yields, and the positions of those that the engine wants.
    promised: Schema,
    kept: Vec<usize>,
}

impl Reader {
    pub(crate) fn new(hooks: Hooks, reader: Box<dyn DynReader>, promised: Schema) -> Self {
        Self { hooks, reader, kept: (0..promised.len()).collect(), promised }
    }
}

#[pymethods]
impl Reader {
    /// For each filter, whether the reader takes it over.
    fn push_filters(
        &mut self,
        py: Python<'_>,
        offers: Vec<Bound<'_, PyAny>>,
    ) -> PyResult<Vec<bool>> {
        let decoded: Vec<_> = offers.iter().map(|f| filters::decode(f, &self.promised)).collect();
        let known: Vec<Filter> = decoded.iter().flatten().cloned().collect();
        let mut taken = self.hooks.call(py, |cx| self.reader.push_filters(&known, cx))?.into_iter();
        Ok(decoded.iter().map(|filter| filter.is_some() && taken.next() == Some(true)).collect())
    }

    fn push_limit(&mut self, py: Python<'_>, limit: usize) -> PyResult<()> {
        self.hooks.call(py, |cx| self.reader.push_limit(limit, cx))
    }

    fn prune_columns(&mut self, py: Python<'_>, required: &str) -> PyResult<()> {
        self.hooks.call(py, |cx| {
            let required = parse(required)?;
            let position = |name: &str| self.promised.iter().position(|own| own.name == name);
            self.kept = required.iter().filter_map(|field| position(&field.name)).collect();
            if self.reader.prune_columns(&self.kept, &required, cx)? {
                (self.kept, self.promised) = ((0..required.len()).collect(), required);
            }
            Ok(())
        })
    }

    fn partitions(&mut self, py: Python<'_>) -> PyResult<Vec<Vec<u8>>> {
        let partitions = self.hooks.call(py, |cx| self.reader.partitions(cx))?;
        Ok(partitions.into_iter().map(|partition| partition.0).collect())
    }

    fn read(&self, py: Python<'_>, partition: &[u8], index: usize, count: usize) -> PyResult<Rows> {
        let partition = Opaque(partition.to_vec());
        let batches =
            self.hooks.call(py, |cx| self.reader.read(&partition, &cx.for_task(index, count)))?;
        Ok(Rows::new(&self.hooks, batches, &self.promised, &self.kept))
    }
}
