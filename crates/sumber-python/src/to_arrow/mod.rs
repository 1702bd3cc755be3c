//! Python values to Arrow arrays.
//!
//! A schema is compiled once to a tree of [`Node`]s, which append straight to Arrow's buffers.
//! Each tries the exact Python type first, and then the coercions that Spark allows: those of
//! PySpark's `LocalDataToArrowConversion`, followed by those of `pyarrow.array`.

mod decimal;
mod decimal_layout;
mod misfit;
mod nested;
mod numbers;
mod objects;
mod primitive;
mod rows;
mod temporal;
mod text;

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Int8Type, Int16Type, Int32Type, Int64Type};
use arrow::error::ArrowError;
use pyo3::prelude::*;
use sumber::DataType;

use crate::classes::no_python_form;
use misfit::Misfit;
use primitive::primitive;
pub(crate) use rows::{Pushed, RowBuilder};

/// What became of a value that is not `None`.
enum Outcome {
    Stored,
    /// It stands for a null, as a decimal NaN does, and nothing was stored.
    Null,
}

/// The values of one type, without their nulls.
trait Column: Send {
    /// Appends a value that is not `None`, and adds to `weight` the bytes of whatever in it has no
    /// fixed size. After a misfit the column must not be finished.
    fn push(&mut self, value: &Bound<'_, PyAny>, weight: &mut usize) -> Result<Outcome, Misfit>;

    /// Fills the place of a null.
    fn pad(&mut self);

    fn len(&self) -> usize;

    /// Takes the values out.
    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef, ArrowError>;
}

/// A column and its nulls.
struct Node {
    column: Box<dyn Column>,
    /// The places of the nulls, so that a value that is not null costs nothing here.
    nulls: Vec<usize>,
    nullable: bool,
    data_type: DataType,
}

impl Node {
    fn new(py: Python<'_>, data_type: &DataType, nullable: bool) -> PyResult<Self> {
        let column = compile(py, data_type)?;
        let nullable = nullable || *data_type == DataType::Null;
        Ok(Self { column, nulls: Vec::new(), nullable, data_type: data_type.clone() })
    }

    #[inline(always)]
    fn push(&mut self, value: &Bound<'_, PyAny>, weight: &mut usize) -> Result<(), Misfit> {
        if !value.is_none() {
            match self.column.push(value, weight) {
                Ok(Outcome::Stored) => return Ok(()),
                Ok(Outcome::Null) => {}
                Err(misfit) => return Err(misfit.about(&self.data_type, value)),
            }
        }
        if !self.nullable {
            return Err(Misfit::null(&self.data_type, value));
        }
        self.push_null();
        Ok(())
    }

    /// Appends a null even where none is allowed, as beneath a struct that is null itself.
    fn push_null(&mut self) {
        self.nulls.push(self.column.len());
        self.column.pad();
    }

    fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(self.column.len());
            valid.append_n(self.column.len(), true);
            self.nulls.drain(..).for_each(|place| valid.set_bit(place, false));
            NullBuffer::new(valid.finish())
        });
        self.column.finish(nulls)
    }
}

fn compile(py: Python<'_>, data_type: &DataType) -> PyResult<Box<dyn Column>> {
    Ok(match data_type {
        DataType::Null => Box::new(objects::Voids::default()),
        DataType::Boolean => Box::new(numbers::Booleans::default()),
        DataType::Byte => primitive(data_type, numbers::Integers::<Int8Type>::new()),
        DataType::Short => primitive(data_type, numbers::Integers::<Int16Type>::new()),
        DataType::Integer => primitive(data_type, numbers::Integers::<Int32Type>::new()),
        DataType::Long => primitive(data_type, numbers::Integers::<Int64Type>::new()),
        DataType::Float => primitive(data_type, numbers::Floats),
        DataType::Double => primitive(data_type, numbers::Doubles),
        &DataType::Decimal(precision, scale) => {
            primitive(data_type, decimal::Decimals::new(py, precision, scale)?)
        }
        DataType::String => Box::new(text::Strings::default()),
        DataType::Binary => Box::new(text::Binaries::default()),
        DataType::Date => primitive(data_type, temporal::Dates),
        DataType::Time(_) => primitive(data_type, temporal::Times),
        DataType::Timestamp => primitive(data_type, temporal::Instants::new(py)?),
        DataType::TimestampNtz => primitive(data_type, temporal::WallClocks),
        DataType::DayTimeInterval(..) => primitive(data_type, temporal::Durations),
        DataType::Array { element, contains_null } => {
            Box::new(nested::Lists::new(Node::new(py, element, *contains_null)?))
        }
        DataType::Map { key, value, value_contains_null } => Box::new(nested::Maps::new(
            Node::new(py, key, false)?,
            Node::new(py, value, *value_contains_null)?,
        )),
        DataType::Struct(fields) => Box::new(nested::Structs::new(py, fields)?),
        DataType::Variant | DataType::Geometry(_) | DataType::Geography(_) => {
            Box::new(objects::Wrapped::new(py, data_type)?)
        }
        DataType::UserDefined(user) => {
            Box::new(objects::UserDefined::new(py, data_type, compile(py, &user.sql_type)?)?)
        }
        other => return Err(no_python_form(other)),
    })
}

/// Takes the items of a buffer, and leaves room for as many, so that later batches never grow it.
fn take<T>(items: &mut Vec<T>) -> Vec<T> {
    let room = Vec::with_capacity(items.len() + items.len() / 8);
    std::mem::replace(items, room)
}
