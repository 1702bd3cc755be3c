//! Reading the log, at once or as a stream. Each segment is a partition.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sumber::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use sumber::{
    Batches, Comparison, Context, Error, Filter, ReadLimit, Reader, Result, StreamReader, Value,
};

use crate::Segments;

const BATCH_ROWS: usize = 8192;

fn read_segment(log: &Segments, segment: i64) -> Result<Batches> {
    let path = log.file(segment);
    let file = File::open(&path).map_err(|cause| Error::io("read", &path, cause))?;
    let mut lines = BufReader::new(file).lines();
    let mut next_batch = move || {
        let text: Result<Vec<String>, _> = lines.by_ref().take(BATCH_ROWS).collect();
        let text = text.map_err(|cause| Error::io("read", &path, cause))?;
        let numbers: ArrayRef = Arc::new(Int64Array::from_value(segment, text.len()));
        let text: ArrayRef = Arc::new(StringArray::from(text));
        let batch = RecordBatch::try_from_iter([("segment", numbers), ("line", text)])?;
        Ok((batch.num_rows() > 0).then_some(batch))
    };
    Ok(Box::new(std::iter::from_fn(move || next_batch().transpose())))
}

pub(crate) struct Scan {
    pub(crate) log: Segments,
    /// The one segment that a filter asks for.
    pub(crate) only: Option<i64>,
}

impl Reader for Scan {
    type Partition = i64;

    fn push_filter(&mut self, filter: &Filter) -> Result<bool> {
        Ok(match filter {
            Filter::Compare(column, Comparison::EqualTo, Value::Long(segment))
                if column == &["segment"] && self.only.is_none() =>
            {
                self.only = Some(*segment);
                true
            }
            _ => false,
        })
    }

    fn partitions(&self) -> Result<Vec<i64>> {
        let wanted = |segment: &i64| self.only.is_none_or(|only| only == *segment);
        Ok((0..self.log.end(0)?).filter(wanted).collect())
    }

    fn read(&self, segment: i64, _: &Context) -> Result<Batches> {
        read_segment(&self.log, segment)
    }
}

pub(crate) struct Tail {
    pub(crate) log: Segments,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    next_segment: i64,
}

impl StreamReader for Tail {
    type Offset = Position;
    type Partition = i64;

    fn initial_offset(&mut self) -> Result<Position> {
        Ok(Position { next_segment: 0 })
    }

    fn latest_offset(&mut self, start: &Position, _: ReadLimit) -> Result<Position> {
        Ok(Position { next_segment: self.log.end(start.next_segment)? })
    }

    fn partitions(&mut self, start: &Position, end: &Position) -> Result<Vec<i64>> {
        Ok((start.next_segment..end.next_segment).collect())
    }

    fn read(&self, segment: i64, _: &Context) -> Result<Batches> {
        read_segment(&self.log, segment)
    }
}
