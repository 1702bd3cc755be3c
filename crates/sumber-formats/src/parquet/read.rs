//! Reading Parquet files.

use std::sync::Arc;

use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use sumber::types::record_batch;
use sumber::{Batches, Context, Options, Result, Schema};

use super::adapt::{adapt_fields, select};
use super::calendar;
use super::file::ParquetFile;
use super::guard::decode;
use super::pruning::may_pass;
use super::schema::{Inference, merge};
use crate::files::{FileScan, FormatReader, InputFile, InputFiles, batches};

pub(super) struct ParquetReader {
    merge_schemas: bool,
    inference: Inference,
    julian_by_default: bool,
}

impl ParquetReader {
    pub fn new(options: &Options, cx: &Context) -> Result<Self> {
        let merge = options
            .parse("mergeSchema")?
            .or(cx.settings().parse("spark.sql.parquet.mergeSchema")?);
        Ok(Self {
            merge_schemas: merge.unwrap_or(false),
            inference: Inference::new(cx.settings())?,
            julian_by_default: calendar::is_julian_by_default(options, cx),
        })
    }

    fn schema_of(&self, file: &InputFile) -> Result<Option<Schema>> {
        (file.size() > 0).then(|| self.inference.schema_of(&ParquetFile::open(file)?)).transpose()
    }
}

impl FormatReader for ParquetReader {
    fn infer_schema(&self, files: &InputFiles<'_>) -> Result<Option<Schema>> {
        if !self.merge_schemas {
            return files.find_map(|file| self.schema_of(file));
        }
        let schemas = files.map(|file| Ok(self.schema_of(file)?.map(|s| (s, file.clone()))))?;
        schemas.into_iter().flatten().try_fold(None, |merged, (schema, file)| match merged {
            Some(merged) => {
                merge(&merged, &schema).map(Some).map_err(|error| error.at(file.path()))
            }
            None => Ok(Some(schema)),
        })
    }

    fn can_split(&self, _: &InputFile) -> bool {
        true
    }

    fn read(&self, input: &InputFile, scan: &FileScan, _: &Context) -> Result<Batches> {
        let file = ParquetFile::open(input)?;
        let mut leaves = Vec::new();
        select(file.fields(), &scan.required, 0, &mut leaves)?;
        let is_julian = calendar::is_julian(&file, self.julian_by_default);
        // Ancient bounds would be in the wrong calendar too.
        let filters = if is_julian { &[] } else { &scan.filters[..] };
        let groups = file.metadata().row_groups().iter().enumerate().filter(|(_, group)| {
            group.num_rows() != 0
                && file.owns(group)
                && filters.iter().all(|f| may_pass(&file, group, f))
        });
        let mut groups =
            groups.map(|(index, group)| (index, group.num_rows())).collect::<Vec<_>>().into_iter();

        let (required, schema) = (scan.required.clone(), scan.required.to_arrow());
        let (mut decoder, mut rows_left) = (None::<ParquetRecordBatchReader>, 0);
        Ok(batches(move || {
            loop {
                let batch = decode(|| decoder.as_mut().and_then(Iterator::next).transpose());
                if let Some(batch) = batch.map_err(|cause| file.damaged(cause))? {
                    let (stored, rows) = (batch.schema_ref().fields(), batch.num_rows());
                    rows_left -= rows as i64;
                    let columns = adapt_fields(stored, batch.columns(), &required, rows)?;
                    if is_julian {
                        columns.iter().try_for_each(calendar::check_modern)?;
                    }
                    return record_batch(Arc::clone(&schema), columns, rows).map(Some);
                }
                decoder = None;
                let next = groups.next();
                if rows_left != 0 || next.is_some_and(|(_, rows)| rows < 0) {
                    return Err(file.damaged("a row group does not have the rows that it says"));
                }
                let Some((index, rows)) = next else {
                    return Ok(None);
                };
                (decoder, rows_left) = (Some(file.read(index, &leaves)?), rows);
            }
        }))
    }
}
