//! One Parquet file: its footer, and the bytes of its row groups.

use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType as Arrow, FieldRef, Fields, Schema as ArrowSchema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;
use sumber::{Error, Result};

use super::guard::decode;
use crate::files::{BATCH_BYTES, BATCH_ROWS, InputFile};

/// Most footers fit, and so take one request.
const TAIL: u64 = 64 << 10;

pub(super) struct ParquetFile {
    pub input: InputFile,
    footer: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(input: &InputFile) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            input.without_footer(format_args!(
                "Could not read footer: it is not a Parquet file, or it is truncated ({cause})."
            ))
        };
        let size = input.size();
        let mut start = size.saturating_sub(TAIL);
        let mut reader = ParquetMetaDataReader::new();
        loop {
            let tail = input.bytes(start..size)?;
            let needed = decode(|| match reader.try_parse_sized(&tail, size) {
                Err(ParquetError::NeedMoreData(needed))
                    if (tail.len() + 1..=size as usize).contains(&needed) =>
                {
                    Ok(Some(needed as u64))
                }
                other => other.map(|()| None),
            });
            match needed.map_err(|cause| unreadable(&cause))? {
                Some(needed) => start = size - needed,
                None => break,
            }
        }
        let footer = decode(|| with_arrow_types(Arc::new(reader.finish()?)));
        Ok(Self { input: input.clone(), footer: footer.map_err(|cause| unreadable(&cause))? })
    }

    pub fn metadata(&self) -> &ParquetMetaData {
        self.footer.metadata()
    }

    /// The columns as they are decoded. Their leaves are the file's, in order.
    pub fn fields(&self) -> &Fields {
        self.footer.schema().fields()
    }

    pub fn leaves(&self) -> &[ColumnDescPtr] {
        self.footer.parquet_schema().columns()
    }

    /// A value that the writer left in the footer.
    pub fn note(&self, key: &str) -> Option<&str> {
        let notes = self.metadata().file_metadata().key_value_metadata()?;
        notes
            .iter()
            .find(|note| note.key == key)
            .map(|note| note.value.as_deref().unwrap_or_default())
    }

    /// Whether a row group's middle lies in the task's part of the file. Each lies in exactly one.
    pub fn owns(&self, group: &RowGroupMetaData) -> bool {
        let last = group.num_columns().saturating_sub(1);
        let bytes = chunk_range(group, 0).zip(chunk_range(group, last));
        let middle = bytes.map_or(0, |(first, last)| first.start.midpoint(last.end));
        self.input.range().contains(&middle.min(self.input.size() - 1))
    }

    /// Fetches these ascending `leaves` of a row group, and starts to decode them.
    pub fn read(&self, index: usize, leaves: &[usize]) -> Result<ParquetRecordBatchReader> {
        let group = self.metadata().row_group(index);
        let mut ranges = Vec::<Range<u64>>::new();
        let mut decoded_bytes = 1_u64;
        for &leaf in leaves {
            let range =
                chunk_range(group, leaf).ok_or_else(|| self.damaged("a column has no place"))?;
            match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            }
            decoded_bytes =
                decoded_bytes.saturating_add(group.column(leaf).uncompressed_size().unsigned_abs());
        }
        let fetch = |range: Range<u64>| Ok((range.start, self.input.bytes(range)?));
        let chunks = Chunks(ranges.into_iter().map(fetch).collect::<Result<_>>()?);
        let rows =
            group.num_rows().unsigned_abs().saturating_mul(BATCH_BYTES as u64) / decoded_bytes;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(chunks, self.footer.clone())
                .with_projection(ProjectionMask::leaves(
                    self.footer.parquet_schema(),
                    leaves.iter().copied(),
                ))
                .with_row_groups(vec![index])
                .with_batch_size(rows.clamp(1, BATCH_ROWS as u64) as usize);
        decode(|| builder.build()).map_err(|cause| self.damaged(cause))
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        self.input.damaged(format_args!("It is a damaged Parquet file: {cause}"))
    }
}

/// The library's own `byte_range` panics on a damaged footer.
fn chunk_range(group: &RowGroupMetaData, leaf: usize) -> Option<Range<u64>> {
    let chunk = group.columns().get(leaf)?;
    let start =
        u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok()?;
    Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
}

/// Spark goes by Parquet's types alone, so an embedded Arrow schema is ignored.
fn with_arrow_types(metadata: Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata, ParquetError> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::try_new(Arc::clone(&metadata), options.clone())?;
    let mut leaves = plain.parquet_schema().columns().iter();
    let fields: Fields =
        plain.schema().fields().iter().map(|field| retype(field, &mut leaves)).collect();
    if fields == *plain.schema().fields() {
        return Ok(plain);
    }
    ArrowReaderMetadata::try_new(metadata, options.with_schema(Arc::new(ArrowSchema::new(fields))))
}

fn retype(field: &FieldRef, leaves: &mut std::slice::Iter<'_, ColumnDescPtr>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(|f| retype(f, leaves)).collect()),
        Arrow::List(element) => Arrow::List(retype(element, leaves)),
        Arrow::Map(entries, sorted) => Arrow::Map(retype(entries, leaves), *sorted),
        other => match leaves.next().map(|leaf| (leaf.physical_type(), leaf.converted_type())) {
            // As nanoseconds, the default, it would wrap around outside 1677 to 2262.
            Some((Physical::INT96, _)) => {
                Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            Some((_, ConvertedType::ENUM)) => Arrow::Utf8,
            _ => other.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Some parts of a file, each with its offset.
struct Chunks(Vec<(u64, Bytes)>);

impl Chunks {
    fn rest(&self, start: u64, least: usize) -> Result<Bytes, ParquetError> {
        let within = |(offset, bytes): &(u64, Bytes)| {
            let skip = usize::try_from(start.checked_sub(*offset)?).ok()?;
            (skip.checked_add(least)? <= bytes.len()).then(|| bytes.slice(skip..))
        };
        let outside = || ParquetError::EOF("a page lies outside its column".into());
        self.0.iter().find_map(within).ok_or_else(outside)
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.iter().map(|(offset, bytes)| offset + bytes.len() as u64).max().unwrap_or(0)
    }
}

impl ChunkReader for Chunks {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.rest(start, 1).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.rest(start, length)?.slice(..length))
    }
}
