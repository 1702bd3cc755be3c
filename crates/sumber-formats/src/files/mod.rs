//! What all file formats share. A format implements [`FileFormat`], and sees one file at a time.

mod compression;
mod encoding;
mod format;
mod input;
mod lines;
mod output;

pub(crate) use compression::Compression;
pub(crate) use encoding::{Encoding, TextInput};
pub(crate) use format::{
    BATCH_BYTES, BATCH_ROWS, FileFormat, FileScan, FileWriter, FormatReader, FormatWriter, batches,
    refuse_options,
};
pub(crate) use input::{InputFile, InputFiles};
pub(crate) use lines::{LineFormat, Lines};
pub(crate) use output::{OutputFile, TextOutput};
