//! The extension module of the Python package. It starts no thread on import, because the server
//! that forks workers imports it too.

mod server;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_PLAN_DEPTH", sumber_spark::MAX_PLAN_DEPTH)?;
    module.add_class::<server::Server>()?;
    sumber_python::register(module)
}
