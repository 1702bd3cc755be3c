//! Data types as the protocol's messages.

use std::sync::Arc;

use sumber::types::{IntervalField, MAX_DEPTH, UserDefinedType, too_deep};
use sumber::{DataType, Error, Field, Result};
use sumber_proto as proto;
use sumber_proto::data_type::{self as message, Kind};

use super::{required, variant_name};

/// The message for a type.
pub fn type_to_proto(data_type: &DataType) -> proto::DataType {
    let type_variation_reference = 0;
    let boxed = |inner: &DataType| Some(Box::new(type_to_proto(inner)));
    let number =
        |units: &[IntervalField], unit| units.iter().position(|u| u == unit).map(|n| n as i32);
    let kind = match data_type {
        DataType::Boolean => Kind::Boolean(Default::default()),
        DataType::Byte => Kind::Byte(Default::default()),
        DataType::Short => Kind::Short(Default::default()),
        DataType::Integer => Kind::Integer(Default::default()),
        DataType::Long => Kind::Long(Default::default()),
        DataType::Float => Kind::Float(Default::default()),
        DataType::Double => Kind::Double(Default::default()),
        &DataType::Decimal(precision, scale) => Kind::Decimal(message::Decimal {
            precision: Some(precision.into()),
            scale: Some(scale.into()),
            type_variation_reference,
        }),
        DataType::String => Kind::String(message::String {
            collation: "UTF8_BINARY".into(),
            type_variation_reference,
        }),
        DataType::Char(length) => {
            Kind::Char(message::Char { length: length.cast_signed(), type_variation_reference })
        }
        DataType::Varchar(length) => Kind::VarChar(message::VarChar {
            length: length.cast_signed(),
            type_variation_reference,
        }),
        DataType::Binary => Kind::Binary(Default::default()),
        DataType::Date => Kind::Date(Default::default()),
        &DataType::Time(precision) => Kind::Time(message::Time {
            precision: Some(precision.into()),
            type_variation_reference,
        }),
        DataType::Timestamp => Kind::Timestamp(Default::default()),
        DataType::TimestampNtz => Kind::TimestampNtz(Default::default()),
        DataType::YearMonthInterval(start, end) => {
            Kind::YearMonthInterval(message::YearMonthInterval {
                start_field: number(&IntervalField::YEAR_MONTH, start),
                end_field: number(&IntervalField::YEAR_MONTH, end),
                type_variation_reference,
            })
        }
        DataType::DayTimeInterval(start, end) => Kind::DayTimeInterval(message::DayTimeInterval {
            start_field: number(&IntervalField::DAY_TIME, start),
            end_field: number(&IntervalField::DAY_TIME, end),
            type_variation_reference,
        }),
        DataType::CalendarInterval => Kind::CalendarInterval(Default::default()),
        DataType::Variant => Kind::Variant(Default::default()),
        &DataType::Geometry(srid) => {
            Kind::Geometry(message::Geometry { srid, type_variation_reference })
        }
        &DataType::Geography(srid) => {
            Kind::Geography(message::Geography { srid, type_variation_reference })
        }
        DataType::Array { element, contains_null } => Kind::Array(Box::new(message::Array {
            element_type: boxed(element),
            contains_null: *contains_null,
            type_variation_reference,
        })),
        DataType::Map { key, value, value_contains_null } => Kind::Map(Box::new(message::Map {
            key_type: boxed(key),
            value_type: boxed(value),
            value_contains_null: *value_contains_null,
            type_variation_reference,
        })),
        DataType::Struct(fields) => Kind::Struct(message::Struct {
            fields: fields.iter().map(field_to_proto).collect(),
            type_variation_reference,
        }),
        DataType::UserDefined(user) => Kind::Udt(Box::new(message::Udt {
            r#type: "udt".into(),
            jvm_class: user.jvm_class.clone(),
            python_class: user.python_class.clone(),
            serialized_python_class: user.serialized_python_class.clone(),
            sql_type: boxed(&user.sql_type),
        })),
        _ => Kind::Null(Default::default()),
    };
    proto::DataType { kind: Some(kind) }
}

fn field_to_proto(field: &Field) -> message::StructField {
    let metadata = Some(&field.metadata).filter(|metadata| !metadata.is_empty());
    message::StructField {
        name: field.name.clone(),
        data_type: Some(type_to_proto(&field.data_type)),
        nullable: field.nullable,
        metadata: metadata.map(|metadata| serde_json::Value::from(metadata.clone()).to_string()),
    }
}

/// The type that a message describes.
pub fn type_from_proto(message: &proto::DataType) -> Result<DataType> {
    // The outermost struct may be a table's schema, whose columns each have the full depth.
    read(Some(message), MAX_DEPTH + 1)
}

fn read(message: Option<&proto::DataType>, room: usize) -> Result<DataType> {
    let inner = |message| read(message, room.checked_sub(1).ok_or_else(too_deep)?);
    Ok(match required(message.and_then(|message| message.kind.as_ref()), "data type")? {
        Kind::Null(_) => DataType::Null,
        Kind::Boolean(_) => DataType::Boolean,
        Kind::Byte(_) => DataType::Byte,
        Kind::Short(_) => DataType::Short,
        Kind::Integer(_) => DataType::Integer,
        Kind::Long(_) => DataType::Long,
        Kind::Float(_) => DataType::Float,
        Kind::Double(_) => DataType::Double,
        Kind::Decimal(digits) => {
            DataType::decimal(digits.precision.unwrap_or(10).into(), digits.scale().into())?
        }
        Kind::String(string) => match string.collation.to_uppercase().as_str() {
            "" | "UTF8_BINARY" => DataType::String,
            other => return Err(Error::unsupported(format_args!("the collation {other}"))),
        },
        Kind::Char(text) => DataType::Char(text.length.unsigned_abs()),
        Kind::VarChar(text) => DataType::Varchar(text.length.unsigned_abs()),
        Kind::Binary(_) => DataType::Binary,
        Kind::Date(_) => DataType::Date,
        Kind::Time(time) => format!("TIME({})", time.precision.unwrap_or(6)).parse()?,
        Kind::Timestamp(_) => DataType::Timestamp,
        Kind::TimestampNtz(_) => DataType::TimestampNtz,
        Kind::YearMonthInterval(interval) => {
            let (start, end) =
                units(&IntervalField::YEAR_MONTH, interval.start_field, interval.end_field)?;
            DataType::YearMonthInterval(start, end)
        }
        Kind::DayTimeInterval(interval) => {
            let (start, end) =
                units(&IntervalField::DAY_TIME, interval.start_field, interval.end_field)?;
            DataType::DayTimeInterval(start, end)
        }
        Kind::CalendarInterval(_) => DataType::CalendarInterval,
        Kind::Variant(_) => DataType::Variant,
        Kind::Geometry(spatial) => DataType::Geometry(spatial.srid),
        Kind::Geography(spatial) => DataType::Geography(spatial.srid),
        Kind::Array(array) => {
            DataType::array(inner(array.element_type.as_deref())?, array.contains_null)
        }
        Kind::Map(map) => {
            let (key, value) = (inner(map.key_type.as_deref())?, inner(map.value_type.as_deref())?);
            DataType::map(key, value, map.value_contains_null)
        }
        Kind::Struct(message) => {
            let fields = message.fields.iter().map(|field| {
                let metadata = parse_metadata(field.metadata.as_deref())?;
                let data_type = inner(field.data_type.as_ref())?;
                Ok(Field::new(&field.name, data_type, field.nullable).with_metadata(metadata))
            });
            DataType::Struct(fields.collect::<Result<_>>()?)
        }
        Kind::Udt(udt) => {
            let mut user = UserDefinedType::new(inner(udt.sql_type.as_deref())?);
            user.jvm_class.clone_from(&udt.jvm_class);
            user.python_class.clone_from(&udt.python_class);
            user.serialized_python_class.clone_from(&udt.serialized_python_class);
            DataType::UserDefined(Arc::new(user))
        }
        Kind::Unparsed(text) => DataType::from_json_or_ddl(&text.data_type_string)?,
        other @ (Kind::TimestampNtzNanos(_) | Kind::TimestampLtzNanos(_)) => {
            return Err(Error::unsupported(format_args!("the type {}", variant_name(other))));
        }
    })
}

fn units(
    all: &[IntervalField],
    start: Option<i32>,
    end: Option<i32>,
) -> Result<(IntervalField, IntervalField)> {
    let unit = |number: i32| required(all.get(number as usize), "interval unit").copied();
    let end = end.or(start).unwrap_or(all.len() as i32 - 1);
    Ok((unit(start.unwrap_or(0))?, unit(end)?))
}

/// The metadata of a field or an alias, which travels as JSON.
pub(crate) fn parse_metadata(json: Option<&str>) -> Result<sumber::types::Metadata> {
    serde_json::from_str(json.filter(|json| !json.is_empty()).unwrap_or("{}")).map_err(|cause| {
        Error::analysis(
            "CONNECT_INVALID_PLAN",
            format!("A column's metadata is no JSON object: {cause}."),
        )
    })
}
