//! Parsing types and schemas from DDL.

use std::str::FromStr;

use super::lexer::{Lexer, Token};
use super::{DataType, Field, IntervalField, MAX_DEPTH, Schema, too_deep};
use crate::{Error, ErrorClass, Result};

impl FromStr for DataType {
    type Err = Error;

    /// Parses one type, such as `array<int>`, or a list of columns as a struct.
    fn from_str(ddl: &str) -> Result<Self> {
        // The outermost struct may be a table's schema, whose columns each have the full depth.
        let as_type = parse_all(ddl, |lexer| data_type(lexer, MAX_DEPTH + 1));
        let parsed = as_type.or_else(|type_error| {
            let columns = parse_all(ddl, |lexer| fields(lexer, MAX_DEPTH, false));
            columns.map(Self::Struct).map_err(|column_error| {
                if starts_like_columns(ddl) { column_error } else { type_error }
            })
        })?;
        match &parsed {
            Self::Struct(columns) => columns.check_depth()?,
            other => other.check_depth()?,
        }
        Ok(parsed)
    }
}

impl FromStr for Schema {
    type Err = Error;

    /// Parses `a INT, b STRING` or `STRUCT<a: INT, b: STRING>`.
    fn from_str(ddl: &str) -> Result<Self> {
        ddl.parse::<DataType>()?.into_schema()
    }
}

impl DataType {
    /// The fields of a type that must be a struct.
    pub fn into_schema(self) -> Result<Schema> {
        match self {
            Self::Struct(fields) => Ok(fields),
            other => Err(Error::analysis(
                "INVALID_SCHEMA.NON_STRUCT_TYPE",
                format!(
                    "A schema must be a struct, such as \"a INT, b STRING\", but got \"{other}\"."
                ),
            )),
        }
    }
}

fn parse_all<T>(ddl: &str, rule: impl FnOnce(&mut Lexer) -> Result<T>) -> Result<T> {
    let mut lexer = Lexer::new(ddl)?;
    let parsed = rule(&mut lexer)?;
    match lexer.peek() {
        Token::End => Ok(parsed),
        _ => Err(lexer.unexpected("the end")),
    }
}

/// Whether a name comes first, which tells which of two failed readings the user meant.
fn starts_like_columns(ddl: &str) -> bool {
    Lexer::new(ddl).is_ok_and(|mut lexer| {
        lexer.advance().is_ok() && !matches!(lexer.peek(), Token::Symbol('<' | '(') | Token::End)
    })
}

fn fields(lexer: &mut Lexer, room: usize, in_struct: bool) -> Result<Schema> {
    let mut fields = vec![field(lexer, room, in_struct)?];
    while lexer.eat(',')? {
        fields.push(field(lexer, room, in_struct)?);
    }
    Ok(fields.into())
}

fn field(lexer: &mut Lexer, room: usize, in_struct: bool) -> Result<Field> {
    let name = match lexer.peek() {
        Token::Word(word) if !word.is_ascii() => {
            let message = format!("The name {word} must be between backticks: `{word}`.");
            return Err(Error::new(ErrorClass::Parse, "INVALID_IDENTIFIER", message));
        }
        Token::Word(word) if word.contains(|c: char| !c.is_ascii_digit()) => (*word).to_owned(),
        Token::Quoted(name) => name.clone(),
        _ if in_struct => return Err(lexer.unexpected("a field name")),
        _ => return Err(lexer.unexpected("a column name")),
    };
    lexer.advance()?;
    lexer.eat(':')?;
    let mut field = Field::new(name, data_type(lexer, room)?, true);
    if lexer.eat_word("not")? {
        if !lexer.eat_word("null")? {
            return Err(lexer.unexpected("NULL"));
        }
        field.nullable = false;
    }
    if lexer.eat_word("comment")? {
        let Token::Text(comment) = lexer.peek().clone() else {
            return Err(lexer.unexpected("a quoted comment"));
        };
        lexer.advance()?;
        field.metadata.insert("comment".into(), comment.into());
    }
    Ok(field)
}

/// `room` is how many levels of nesting the type may still have.
fn data_type(lexer: &mut Lexer, room: usize) -> Result<DataType> {
    let &Token::Word(word) = lexer.peek() else {
        return Err(lexer.unexpected("a type"));
    };
    lexer.advance()?;
    let name = word.to_ascii_uppercase();
    match name.as_str() {
        "ARRAY" | "MAP" | "STRUCT" => {
            nested(lexer, &name, room.checked_sub(1).ok_or_else(too_deep)?)
        }
        "INTERVAL" => interval(lexer),
        _ => {
            let atomic = atomic(&name, &parameters(lexer)?)?;
            suffix(lexer, atomic)
        }
    }
}

fn nested(lexer: &mut Lexer, name: &str, room: usize) -> Result<DataType> {
    if !lexer.eat('<')? {
        let message = format!("The type {name} needs its contents, as in {name}<...>.");
        return Err(Error::new(ErrorClass::Parse, "INCOMPLETE_TYPE_DEFINITION", message));
    }
    let nested = match name {
        "ARRAY" => DataType::array(data_type(lexer, room)?, true),
        "MAP" => {
            let key = data_type(lexer, room)?;
            lexer.expect(',')?;
            DataType::map(key, data_type(lexer, room)?, true)
        }
        _ if lexer.peek() == &Token::Symbol('>') => DataType::Struct(Schema::default()),
        _ => DataType::Struct(fields(lexer, room, true)?),
    };
    lexer.expect('>')?;
    Ok(nested)
}

fn interval(lexer: &mut Lexer) -> Result<DataType> {
    fn unit(lexer: &mut Lexer, units: &[IntervalField]) -> Result<Option<IntervalField>> {
        for &unit in units {
            if lexer.eat_word(unit.name())? {
                return Ok(Some(unit));
            }
        }
        Ok(None)
    }
    for units in [&IntervalField::YEAR_MONTH[..], &IntervalField::DAY_TIME] {
        let Some(start) = unit(lexer, units)? else {
            continue;
        };
        let mut end = start;
        if lexer.eat_word("to")? {
            let later = &units[units.partition_point(|&unit| unit <= start)..];
            end = unit(lexer, later)?.ok_or_else(|| lexer.unexpected("a smaller unit"))?;
        }
        return Ok(match start {
            IntervalField::Year | IntervalField::Month => DataType::YearMonthInterval(start, end),
            _ => DataType::DayTimeInterval(start, end),
        });
    }
    Ok(DataType::CalendarInterval)
}

/// The numbers in `(10, 2)`, if there are any. `ANY` counts as -1.
fn parameters(lexer: &mut Lexer) -> Result<Vec<i32>> {
    let mut numbers = Vec::new();
    while lexer.eat(if numbers.is_empty() { '(' } else { ',' })? {
        let number = match lexer.peek() {
            Token::Word(word) if word.eq_ignore_ascii_case("any") => Some(-1),
            Token::Word(word) => word.parse().ok(),
            _ => None,
        };
        numbers.push(number.ok_or_else(|| lexer.unexpected("a number"))?);
        lexer.advance()?;
        if lexer.peek() != &Token::Symbol(',') {
            lexer.expect(')')?;
            break;
        }
    }
    Ok(numbers)
}

fn atomic(name: &str, parameters: &[i32]) -> Result<DataType> {
    Ok(match (name, parameters) {
        ("VOID", []) => DataType::Null,
        ("BOOLEAN", []) => DataType::Boolean,
        ("TINYINT" | "BYTE", []) => DataType::Byte,
        ("SMALLINT" | "SHORT", []) => DataType::Short,
        ("INT" | "INTEGER", []) => DataType::Integer,
        ("BIGINT" | "LONG", []) => DataType::Long,
        ("FLOAT" | "REAL", []) => DataType::Float,
        ("DOUBLE", []) => DataType::Double,
        ("DECIMAL" | "DEC" | "NUMERIC", [] | [_] | [_, _]) => {
            let digits = |index, default| parameters.get(index).map_or(default, |&n| i64::from(n));
            DataType::decimal(digits(0, 10), digits(1, 0))?
        }
        ("STRING", []) => DataType::String,
        ("CHAR" | "CHARACTER", &[length @ (0..)]) => DataType::Char(length.unsigned_abs()),
        ("VARCHAR", &[length @ (0..)]) => DataType::Varchar(length.unsigned_abs()),
        ("CHAR" | "CHARACTER" | "VARCHAR", []) => {
            let message = format!("The type {name} needs a length, as in {name}(10).");
            return Err(Error::new(ErrorClass::Parse, "DATATYPE_MISSING_SIZE", message));
        }
        ("BINARY", []) => DataType::Binary,
        ("DATE", []) => DataType::Date,
        ("TIME", []) => DataType::Time(6),
        ("TIME", &[precision @ 0..=9]) => DataType::Time(precision as u8),
        ("TIMESTAMP" | "TIMESTAMP_LTZ", [] | [6]) => DataType::Timestamp,
        ("TIMESTAMP_NTZ", [] | [6]) => DataType::TimestampNtz,
        ("VARIANT", []) => DataType::Variant,
        ("GEOMETRY", &[srid]) => DataType::Geometry(srid),
        ("GEOGRAPHY", &[srid]) => DataType::Geography(srid),
        _ => {
            let numbers: Vec<String> = parameters.iter().map(i32::to_string).collect();
            let message = match numbers.join(",").as_str() {
                "" => format!("Unsupported data type \"{name}\"."),
                numbers => format!("Unsupported data type \"{name}({numbers})\"."),
            };
            return Err(Error::new(ErrorClass::Parse, "UNSUPPORTED_DATATYPE", message));
        }
    })
}

/// `COLLATE name` after a string, and `WITHOUT TIME ZONE` or `WITH LOCAL TIME ZONE` after a time.
fn suffix(lexer: &mut Lexer, atomic: DataType) -> Result<DataType> {
    let (words, result): (&[&str], _) = match atomic {
        DataType::String if lexer.eat_word("collate")? => {
            return match lexer.peek().clone() {
                _ if lexer.eat_word("utf8_binary")? => Ok(atomic),
                Token::Word(name) => Err(Error::unsupported(format_args!("the collation {name}"))),
                _ => Err(lexer.unexpected("a collation")),
            };
        }
        DataType::Timestamp if lexer.eat_word("with")? => (&["LOCAL", "TIME", "ZONE"], atomic),
        DataType::Timestamp if lexer.eat_word("without")? => {
            (&["TIME", "ZONE"], DataType::TimestampNtz)
        }
        DataType::Time(_) if lexer.eat_word("without")? => (&["TIME", "ZONE"], atomic),
        _ => (&[], atomic),
    };
    for word in words {
        if !lexer.eat_word(word)? {
            return Err(lexer.unexpected(word));
        }
    }
    Ok(result)
}
