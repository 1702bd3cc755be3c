//! The entry point of a connector.

use super::absent::Absent;
use super::erased::cannot_stream;
use crate::{
    Error, Options, Reader, Result, Schema, SimpleStreamReader, StreamReader, StreamWriter, Writer,
};

/// A connector: a format name, and what can be done with it.
///
/// The engine calls [`new`](Self::new) once for each `load()` or `save()`. Everything else is
/// optional, and what a connector leaves out is refused by name.
///
/// ```
/// use std::sync::Arc;
///
/// use sumber::arrow::array::{RecordBatch, StringArray};
/// use sumber::{Batches, Context, DataSource, Options, Reader, Result, Schema};
///
/// struct Greetings {
///     rows: usize,
/// }
///
/// impl DataSource for Greetings {
///     const NAME: &str = "greetings";
///
///     fn new(options: &Options) -> Result<Self> {
///         Ok(Self { rows: options.parse("rows")?.unwrap_or(1) })
///     }
///
///     fn schema(&self) -> Result<Schema> {
///         "greeting STRING".parse()
///     }
///
///     fn reader(&self, schema: &Schema) -> Result<impl Reader> {
///         Ok(GreetingReader { rows: self.rows, schema: schema.clone() })
///     }
/// }
///
/// struct GreetingReader {
///     rows: usize,
///     schema: Schema,
/// }
///
/// impl Reader for GreetingReader {
///     type Partition = usize;
///
///     fn partitions(&self) -> Result<Vec<usize>> {
///         Ok((0..self.rows).collect())
///     }
///
///     fn read(&self, number: usize, _: &Context) -> Result<Batches> {
///         let greetings = StringArray::from(vec![format!("hello {number}")]);
///         let batch = RecordBatch::try_new(self.schema.to_arrow(), vec![Arc::new(greetings)])?;
///         Ok(Box::new([Ok(batch)].into_iter()))
///     }
/// }
/// ```
pub trait DataSource: Sized + Send + Sync + 'static {
    /// The name that `format(...)` takes, in any case.
    const NAME: &'static str;

    /// Reads the options. A path given to `load` or `save` is the option `path`.
    fn new(options: &Options) -> Result<Self>;

    /// The columns of the rows. It is called once per `load()`, unless the user gave a schema,
    /// and never for a write.
    fn schema(&self) -> Result<Schema> {
        Err(not_implemented(Self::NAME, "schema"))
    }

    /// A reader of rows with these columns. Every scan of every query gets one of its own.
    fn reader(&self, _schema: &Schema) -> Result<impl Reader> {
        Err::<Absent, _>(not_implemented(Self::NAME, "reader"))
    }

    /// A writer of rows with these columns, which replace the old rows if `overwrite` is set.
    fn writer(&self, _schema: &Schema, _overwrite: bool) -> Result<impl Writer> {
        Err::<Absent, _>(not_implemented(Self::NAME, "writer"))
    }

    /// A reader of a stream of rows with these columns, for one run of a query.
    fn stream_reader(&self, _schema: &Schema) -> Result<impl StreamReader> {
        Err::<Absent, _>(cannot_stream(Self::NAME, "reading"))
    }

    /// The same for a stream that needs no partitions. It is used if there is no
    /// [`stream_reader`](Self::stream_reader).
    fn simple_stream_reader(&self, _schema: &Schema) -> Result<impl SimpleStreamReader> {
        Err::<Absent, _>(cannot_stream(Self::NAME, "reading"))
    }

    /// A writer of a stream of rows with these columns, for one run of a query. If `overwrite` is
    /// set, each batch holds the whole result and replaces the last.
    fn stream_writer(&self, _schema: &Schema, _overwrite: bool) -> Result<impl StreamWriter> {
        Err::<Absent, _>(cannot_stream(Self::NAME, "writing"))
    }
}

/// The error for a hook that a connector does not have.
pub fn not_implemented(connector: &str, hook: &str) -> Error {
    let message = format!("The data source {connector} does not implement {hook}.");
    Error::analysis("NOT_IMPLEMENTED", message).with_parameter("feature", hook)
}
