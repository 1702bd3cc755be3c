//! The one Arrow form of each type.
//!
//! Whether a value may be null is a property of the Spark type alone. In Arrow every field is
//! nullable, except a map's key, and none has metadata, so that two arrays of one Spark type
//! always have equal Arrow types.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{
    DataType as Arrow, Field as ArrowField, FieldRef, Fields, IntervalUnit, Schema as ArrowSchema,
    SchemaRef, TimeUnit,
};

use super::{DataType, Field, MAX_DEPTH, MAX_PRECISION, Schema, too_deep};
use crate::{Error, ErrorClass, Result};

impl DataType {
    /// The Arrow type that holds values of this type.
    pub fn to_arrow(&self) -> Arrow {
        let parts = |parts: [(&str, Arrow); 2]| {
            let fields = parts.map(|(name, part)| ArrowField::new(name, part, true));
            Arrow::Struct(fields.into_iter().collect())
        };
        match self {
            Self::Null => Arrow::Null,
            Self::Boolean => Arrow::Boolean,
            Self::Byte => Arrow::Int8,
            Self::Short => Arrow::Int16,
            Self::Integer => Arrow::Int32,
            Self::Long => Arrow::Int64,
            Self::Float => Arrow::Float32,
            Self::Double => Arrow::Float64,
            Self::Decimal(precision, scale) => Arrow::Decimal128(*precision, scale.cast_signed()),
            Self::String | Self::Char(_) | Self::Varchar(_) => Arrow::Utf8,
            Self::Binary => Arrow::Binary,
            Self::Date => Arrow::Date32,
            Self::Time(_) => Arrow::Time64(TimeUnit::Nanosecond),
            Self::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
            Self::YearMonthInterval(..) => Arrow::Interval(IntervalUnit::YearMonth),
            Self::DayTimeInterval(..) => Arrow::Duration(TimeUnit::Microsecond),
            Self::CalendarInterval => Arrow::Interval(IntervalUnit::MonthDayNano),
            Self::Variant => parts([("value", Arrow::Binary), ("metadata", Arrow::Binary)]),
            Self::Geometry(_) | Self::Geography(_) => {
                parts([("srid", Arrow::Int32), ("wkb", Arrow::Binary)])
            }
            Self::Array { element, .. } => Arrow::List(Self::element_field(element.to_arrow())),
            Self::Map { key, value, .. } => {
                let entry = Self::entry_fields(key.to_arrow(), value.to_arrow());
                Arrow::Map(Self::entries_field(entry), false)
            }
            Self::Struct(fields) => Arrow::Struct(fields.arrow_fields()),
            Self::UserDefined(user) => user.sql_type.to_arrow(),
        }
    }

    /// The field inside a list of such elements.
    #[doc(hidden)]
    pub fn element_field(element: Arrow) -> FieldRef {
        Arc::new(ArrowField::new("element", element, true))
    }

    /// The fields of one entry of a map.
    #[doc(hidden)]
    pub fn entry_fields(key: Arrow, value: Arrow) -> Fields {
        let key = ArrowField::new("key", key, false);
        vec![key, ArrowField::new("value", value, true)].into()
    }

    /// The field inside a map of such entries.
    #[doc(hidden)]
    pub fn entries_field(entry: Fields) -> FieldRef {
        Arc::new(ArrowField::new("entries", Arrow::Struct(entry), false))
    }

    /// The type that holds the values of an Arrow type.
    pub fn from_arrow(arrow: &Arrow) -> Result<Self> {
        from_arrow(arrow, MAX_DEPTH)
    }
}

fn from_arrow(arrow: &Arrow, room: usize) -> Result<DataType> {
    let inner =
        |field: &FieldRef| from_arrow(field.data_type(), room.checked_sub(1).ok_or_else(too_deep)?);
    Ok(match arrow {
        Arrow::Null => DataType::Null,
        Arrow::Boolean => DataType::Boolean,
        Arrow::Int8 => DataType::Byte,
        Arrow::Int16 | Arrow::UInt8 => DataType::Short,
        Arrow::Int32 | Arrow::UInt16 => DataType::Integer,
        Arrow::Int64 | Arrow::UInt32 => DataType::Long,
        Arrow::UInt64 => DataType::Decimal(20, 0),
        Arrow::Float16 | Arrow::Float32 => DataType::Float,
        Arrow::Float64 => DataType::Double,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision @ ..=MAX_PRECISION, scale) => {
            DataType::decimal((*precision).into(), (*scale).into())?
        }
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::String,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
            DataType::Binary
        }
        Arrow::Date32 | Arrow::Date64 => DataType::Date,
        Arrow::Time32(_) | Arrow::Time64(_) => DataType::Time(6),
        Arrow::Timestamp(_, Some(_)) => DataType::Timestamp,
        Arrow::Timestamp(_, None) => DataType::TimestampNtz,
        Arrow::Duration(_) => DataType::DAY_TO_SECOND,
        Arrow::Interval(IntervalUnit::YearMonth) => DataType::YEAR_TO_MONTH,
        Arrow::Interval(IntervalUnit::MonthDayNano) => DataType::CalendarInterval,
        Arrow::List(element)
        | Arrow::LargeList(element)
        | Arrow::ListView(element)
        | Arrow::LargeListView(element)
        | Arrow::FixedSizeList(element, _) => {
            DataType::array(inner(element)?, element.is_nullable())
        }
        Arrow::Map(entries, _) => match entries.data_type() {
            Arrow::Struct(entry) if entry.len() == 2 => {
                DataType::map(inner(&entry[0])?, inner(&entry[1])?, entry[1].is_nullable())
            }
            _ => return Err(no_spark_type(arrow)),
        },
        Arrow::Struct(fields) if fields.iter().any(|f| f.metadata().contains_key("variant")) => {
            DataType::Variant
        }
        Arrow::Struct(fields) => {
            let field = |f: &FieldRef| Ok(Field::new(f.name(), inner(f)?, f.is_nullable()));
            DataType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        Arrow::Dictionary(_, values) => from_arrow(values, room)?,
        Arrow::RunEndEncoded(_, values) => from_arrow(values.data_type(), room)?,
        _ => return Err(no_spark_type(arrow)),
    })
}

fn no_spark_type(arrow: &Arrow) -> Error {
    let message = format!("The Arrow type {arrow} has no Spark type.");
    Error::new(ErrorClass::Unsupported, "UNSUPPORTED_ARROWTYPE", message)
}

impl Schema {
    /// The Arrow schema of batches of these columns.
    pub fn to_arrow(&self) -> SchemaRef {
        Arc::new(ArrowSchema::new(self.arrow_fields()))
    }

    /// The Arrow fields of a struct of these fields.
    pub fn arrow_fields(&self) -> Fields {
        let field = |f: &Field| ArrowField::new(&f.name, f.data_type.to_arrow(), true);
        self.iter().map(field).collect()
    }

    /// The columns that hold the values of an Arrow schema.
    pub fn from_arrow(arrow: &ArrowSchema) -> Result<Self> {
        from_arrow(&Arrow::Struct(arrow.fields().clone()), MAX_DEPTH + 1)?.into_schema()
    }
}

/// A batch that knows its number of rows even when it has no columns.
pub fn record_batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}
