//! The extension module of the Python package. It starts no thread on import, because the server
//! that forks workers imports it too.

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
