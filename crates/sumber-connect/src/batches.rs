//! Results in the Arrow form that the client reads: one stream of one batch per response.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType as Arrow, Field as ArrowField, Schema as ArrowSchema};
use arrow::ipc::writer::StreamWriter;
use sumber::{DataType, Error, Result, Schema, Settings};
use sumber_proto::execute_plan_response::ArrowBatch;

use crate::message::MAX_MESSAGE_BYTES;

/// A larger batch is split, if it has more than one row.
const TARGET_BYTES: usize = 16 << 20;
/// Leaves room in the message for the schema and the ids.
const MAX_ROW_BYTES: usize = MAX_MESSAGE_BYTES - (8 << 20);

pub(crate) struct BatchEncoder {
    /// It differs from the batches' own in names, tags and nullability only, which an Arrow stream
    /// holds in its header. So the batches are written as they are.
    header: ArrowSchema,
    no_rows: RecordBatch,
    max_rows: usize,
    rows_sent: i64,
}

impl BatchEncoder {
    pub(crate) fn new(schema: &Schema, settings: &Settings) -> Result<Self> {
        let fields = schema.iter().map(|f| client_field(&f.name, &f.data_type, f.nullable));
        let max_rows = settings.parse("spark.sql.execution.arrow.maxRecordsPerBatch")?;
        Ok(Self {
            header: ArrowSchema::new(fields.collect::<Vec<_>>()),
            no_rows: RecordBatch::new_empty(schema.to_arrow()),
            max_rows: max_rows.unwrap_or(usize::MAX).max(1),
            rows_sent: 0,
        })
    }

    pub(crate) fn encode(
        &mut self,
        batch: &RecordBatch,
        send: &mut dyn FnMut(ArrowBatch) -> Result<()>,
    ) -> Result<()> {
        self.in_pieces(batch, self.max_rows, send)
    }

    /// The client needs a batch even when there are no rows.
    pub(crate) fn empty(&self) -> Result<ArrowBatch> {
        self.message(&self.no_rows)
    }

    fn in_pieces(
        &mut self,
        batch: &RecordBatch,
        piece_rows: usize,
        send: &mut dyn FnMut(ArrowBatch) -> Result<()>,
    ) -> Result<()> {
        for start in (0..batch.num_rows()).step_by(piece_rows) {
            let rows = piece_rows.min(batch.num_rows() - start);
            let piece = batch.slice(start, rows);
            let message = self.message(&piece)?;
            let size = message.data.len();
            if size > TARGET_BYTES && rows > 1 {
                drop(message);
                self.in_pieces(&piece, rows.div_ceil(size / TARGET_BYTES + 1), send)?;
            } else if size > MAX_ROW_BYTES {
                let what = format_args!("A result row of {size} bytes");
                return Err(Error::past_limit(what, format_args!("{MAX_ROW_BYTES} bytes")));
            } else {
                self.rows_sent += message.row_count;
                send(message)?;
            }
        }
        Ok(())
    }

    fn message(&self, batch: &RecordBatch) -> Result<ArrowBatch> {
        let mut writer = StreamWriter::try_new(Vec::new(), &self.header)?;
        writer.write(batch)?;
        Ok(ArrowBatch {
            row_count: i64::try_from(batch.num_rows()).map_err(Error::internal)?,
            data: writer.into_inner()?.into(),
            start_offset: Some(self.rows_sent),
            ..ArrowBatch::default()
        })
    }
}

fn client_field(name: &str, data_type: &DataType, nullable: bool) -> ArrowField {
    let arrow = client_type(data_type);
    // Arrow has no field of the null type that is not nullable.
    let nullable = nullable || arrow == Arrow::Null;
    ArrowField::new(name, arrow, nullable)
}

fn client_type(data_type: &DataType) -> Arrow {
    let spatial = |kind: &str, srid: &i32| {
        let tags = [(kind.into(), "true".into()), ("srid".into(), srid.to_string())];
        tagged_pair(ArrowField::new("srid", Arrow::Int32, false), "wkb", tags.into())
    };
    match data_type {
        DataType::Array { element, contains_null } => {
            Arrow::List(Arc::new(client_field("element", element, *contains_null)))
        }
        DataType::Map { key, value, value_contains_null } => {
            let key = ArrowField::new("key", client_type(key), false);
            let entry = vec![key, client_field("value", value, *value_contains_null)];
            Arrow::Map(DataType::entries_field(entry.into()), false)
        }
        DataType::Struct(fields) => {
            let named = distinct_names(fields).into_iter().zip(fields.iter());
            Arrow::Struct(named.map(|(n, f)| client_field(&n, &f.data_type, f.nullable)).collect())
        }
        DataType::Variant => {
            let value = ArrowField::new("value", Arrow::Binary, false);
            tagged_pair(value, "metadata", [("variant".into(), "true".into())].into())
        }
        DataType::Geometry(srid) => spatial("geometry", srid),
        DataType::Geography(srid) => spatial("geography", srid),
        DataType::UserDefined(user) => client_type(&user.sql_type),
        other => other.to_arrow(),
    }
}

/// A struct that stands for one of Spark's types, which the client knows by its second field's tags.
fn tagged_pair(first: ArrowField, second: &str, tags: HashMap<String, String>) -> Arrow {
    let second = ArrowField::new(second, Arrow::Binary, false).with_metadata(tags);
    Arrow::Struct(vec![first, second].into())
}

/// The client reads a struct as a dictionary, and looks for two fields `a` under `a_0` and `a_1`.
fn distinct_names(fields: &Schema) -> Vec<String> {
    let mut counts: HashMap<&str, (usize, usize)> = HashMap::new();
    fields.iter().for_each(|field| counts.entry(&field.name).or_default().0 += 1);
    let names = fields.iter().map(|field| match counts.get_mut(&*field.name) {
        Some((2.., seen)) => format!("{}_{}", field.name, std::mem::replace(seen, *seen + 1)),
        _ => field.name.clone(),
    });
    names.collect()
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryArray;

    use super::*;

    #[test]
    fn a_batch_is_split_by_rows_and_by_size() {
        let schema: Schema = "b binary".parse().unwrap();
        let sizes = [1, 1, 1, TARGET_BYTES * 2 / 3, TARGET_BYTES * 2 / 3];
        let column = BinaryArray::from_iter_values(sizes.map(|size| vec![0_u8; size]));
        let batch = RecordBatch::try_new(schema.to_arrow(), vec![Arc::new(column)]).unwrap();
        let settings = Settings::from_iter([("spark.sql.execution.arrow.maxRecordsPerBatch", "3")]);
        let mut pieces = Vec::new();
        let mut keep = |piece: ArrowBatch| {
            pieces.push((piece.start_offset(), piece.row_count));
            Ok(())
        };
        BatchEncoder::new(&schema, &settings).unwrap().encode(&batch, &mut keep).unwrap();
        assert_eq!(pieces, [(0, 3), (3, 1), (4, 1)]);
    }
}
