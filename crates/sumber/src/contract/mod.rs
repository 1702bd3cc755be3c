//! The traits that a connector implements.

pub mod erased;
mod erasure;
mod reader;
mod source;
mod writer;

use arrow::array::RecordBatch;

pub use reader::Reader;
pub use source::DataSource;
pub use writer::Writer;

/// The rows of one partition. Dropping it tells its producer to stop.
pub type Batches = Box<dyn Iterator<Item = crate::Result<RecordBatch>> + Send>;
