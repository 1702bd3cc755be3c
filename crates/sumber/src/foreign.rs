//! The seam through which an engine runs code of another language without knowing the language.

use std::sync::Arc;

use crate::erased::Provider;
use crate::{Batches, Context, Error, Result, Schema};

/// A function over a whole partition: Arrow in, Arrow out.
pub trait PartitionFunction: Send + Sync {
    /// Starts the function on one partition. Dropping the result stops it.
    fn apply(&self, input: Batches, cx: &Context) -> Result<Batches>;
}

/// Code that a client has pickled.
#[derive(Clone, Debug)]
pub struct Pickled {
    /// The name that errors call it by.
    pub name: String,
    /// What the client sent.
    pub command: Vec<u8>,
    /// The client's Python, as `major.minor`.
    pub python_version: String,
}

/// A user's function, and how a query calls it.
///
/// A scalar function gets its arguments as the columns of `input`, and gives the one column of
/// `output`, row for row, in batches of any size. A map function gives any rows at all.
#[derive(Clone, Debug)]
pub struct FunctionCall {
    /// The function.
    pub code: Pickled,
    /// PySpark's `PythonEvalType`, which says what the function takes and returns.
    pub eval_type: i32,
    /// The columns that it gets.
    pub input: Schema,
    /// For each argument of a scalar function, the keyword that it is passed under, if any.
    pub keywords: Vec<Option<String>>,
    /// The columns that it gives.
    pub output: Schema,
}

/// Turns pickled code into connectors and functions.
pub trait ForeignRuntime: Send + Sync {
    /// The connector for a `DataSource` class.
    fn data_source(&self, class: Pickled) -> Result<Arc<dyn Provider>>;

    /// Looks among the installed packages for the connector of a format that nobody registered.
    fn discover(&self, name: &str, cx: &Context) -> Result<Option<Arc<dyn Provider>>>;

    /// The runner of a function. An evaluation type that is not served is refused by name.
    fn function(&self, call: FunctionCall) -> Result<Arc<dyn PartitionFunction>>;

    /// The sink of `writeStream.foreach`: a connector without options, whose stream writer takes
    /// every output mode and gives each partition of each batch to `writer`.
    fn foreach(&self, _writer: Pickled) -> Result<Arc<dyn Provider>> {
        Err(Error::unsupported("writeStream.foreach in this runtime"))
    }
}
