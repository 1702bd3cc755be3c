//! Printing types: as SQL, and as Spark's `simpleString`.

use std::borrow::Cow;
use std::fmt::{self, Display};

use super::{DataType, Field, Schema};

/// A name between backticks.
pub fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A name as it is, or between backticks if it is more than one plain word.
pub fn quote_if_needed(name: &str) -> Cow<'_, str> {
    let word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if word && name.starts_with(|c: char| !c.is_ascii_digit()) {
        name.into()
    } else {
        quote_identifier(name).into()
    }
}

impl DataType {
    /// The lower-case form of `df.dtypes`, such as `struct<a:int,b:array<string>>`.
    pub fn simple_string(&self) -> String {
        match self {
            Self::Array { element, .. } => format!("array<{}>", element.simple_string()),
            Self::Map { key, value, .. } => {
                format!("map<{},{}>", key.simple_string(), value.simple_string())
            }
            Self::Struct(fields) => {
                let field = |f: &Field| format!("{}:{}", f.name, f.data_type.simple_string());
                let fields: Vec<String> = fields.iter().map(field).collect();
                format!("struct<{}>", fields.join(","))
            }
            Self::UserDefined(user) => user.sql_type.simple_string(),
            other => other.to_string().to_lowercase(),
        }
    }
}

impl Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("VOID"),
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::Byte => f.write_str("TINYINT"),
            Self::Short => f.write_str("SMALLINT"),
            Self::Integer => f.write_str("INT"),
            Self::Long => f.write_str("BIGINT"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal(precision, scale) => write!(f, "DECIMAL({precision},{scale})"),
            Self::String => f.write_str("STRING"),
            Self::Char(length) => write!(f, "CHAR({length})"),
            Self::Varchar(length) => write!(f, "VARCHAR({length})"),
            Self::Binary => f.write_str("BINARY"),
            Self::Date => f.write_str("DATE"),
            Self::Time(precision) => write!(f, "TIME({precision})"),
            Self::Timestamp => f.write_str("TIMESTAMP"),
            Self::TimestampNtz => f.write_str("TIMESTAMP_NTZ"),
            Self::YearMonthInterval(start, end) | Self::DayTimeInterval(start, end) => {
                write!(f, "INTERVAL {}", start.name())?;
                if start != end {
                    write!(f, " TO {}", end.name())?;
                }
                Ok(())
            }
            Self::CalendarInterval => f.write_str("INTERVAL"),
            Self::Variant => f.write_str("VARIANT"),
            Self::Geometry(-1) => f.write_str("GEOMETRY(ANY)"),
            Self::Geometry(srid) => write!(f, "GEOMETRY({srid})"),
            Self::Geography(-1) => f.write_str("GEOGRAPHY(ANY)"),
            Self::Geography(srid) => write!(f, "GEOGRAPHY({srid})"),
            Self::Array { element, .. } => write!(f, "ARRAY<{element}>"),
            Self::Map { key, value, .. } => write!(f, "MAP<{key}, {value}>"),
            Self::Struct(fields) => {
                f.write_str("STRUCT<")?;
                write_fields(f, fields, ": ")?;
                f.write_str(">")
            }
            Self::UserDefined(user) => user.sql_type.fmt(f),
        }
    }
}

impl Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_fields(f, self, " ")
    }
}

fn write_fields(f: &mut fmt::Formatter<'_>, fields: &[Field], colon: &str) -> fmt::Result {
    for (index, field) in fields.iter().enumerate() {
        let comma = if index == 0 { "" } else { ", " };
        let name = quote_if_needed(&field.name);
        write!(f, "{comma}{name}{colon}{}", field.data_type)?;
        if !field.nullable {
            f.write_str(" NOT NULL")?;
        }
        if let Some(comment) = field.metadata.get("comment").and_then(|c| c.as_str()) {
            let escaped = comment.replace('\\', "\\\\").replace('\'', "\\'");
            write!(f, " COMMENT '{escaped}'")?;
        }
    }
    Ok(())
}
