//! Comparing Arrow values as Spark does. Filters, expressions and keys all come here.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Datum, ListArray, StructArray, UInt32Array,
    make_comparator,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::compute::{SortOptions, is_null, nullif, take};
use arrow::datatypes::{DataType as Arrow, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};

use crate::{Comparison, Result};

/// The values of an expression over a batch.
#[derive(Clone, Debug)]
pub enum Operand {
    /// One value per row.
    Column(ArrayRef),
    /// An array of one value, which stands for every row.
    Scalar(ArrayRef),
}

impl Operand {
    /// The array, of whichever length.
    pub fn values(&self) -> &ArrayRef {
        let (Self::Column(values) | Self::Scalar(values)) = self;
        values
    }

    /// Whether one value stands for every row.
    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Scalar(_))
    }

    /// Where in [`Self::values`] a row's value is.
    #[inline]
    pub fn index(&self, row: usize) -> usize {
        if self.is_scalar() { 0 } else { row }
    }

    /// An operand of the same kind with other values.
    #[must_use]
    pub fn with_values(&self, values: ArrayRef) -> Self {
        match self {
            Self::Column(_) => Self::Column(values),
            Self::Scalar(_) => Self::Scalar(values),
        }
    }

    /// One value for each of `rows` rows.
    pub fn to_array(&self, rows: usize) -> Result<ArrayRef> {
        match self {
            Self::Scalar(value) if rows != 1 => {
                Ok(take(value, &UInt32Array::from_value(0, rows), None)?)
            }
            _ => Ok(Arc::clone(self.values())),
        }
    }
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (self.values(), self.is_scalar())
    }
}

/// The same values with one NaN and one zero, so that Arrow's total order of floats is Spark's.
pub fn canonical(array: &ArrayRef) -> Result<ArrayRef> {
    fn has_floats(arrow: &Arrow) -> bool {
        match arrow {
            Arrow::List(element) => has_floats(element.data_type()),
            Arrow::Struct(fields) => fields.iter().any(|field| has_floats(field.data_type())),
            other => other.is_floating(),
        }
    }
    // Adding 0.0 turns -0.0 into 0.0, and changes nothing else.
    Ok(match array.data_type() {
        arrow if !has_floats(arrow) => Arc::clone(array),
        Arrow::Float32 => {
            let one_form = |x: f32| if x.is_nan() { f32::NAN } else { x + 0.0 };
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(one_form))
        }
        Arrow::Float64 => {
            let one_form = |x: f64| if x.is_nan() { f64::NAN } else { x + 0.0 };
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(one_form))
        }
        Arrow::List(_) => {
            let (field, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::try_new(field, offsets, canonical(&values)?, nulls)?)
        }
        Arrow::Struct(_) => {
            let (fields, parts, nulls) = array.as_struct().clone().into_parts();
            let parts = parts.iter().map(canonical).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields, parts, nulls)?)
        }
        _ => Arc::clone(array),
    })
}

/// Compares two operands of one type. Inside arrays and structs a null equals a null, and is less
/// than any value.
pub fn compare(comparison: Comparison, left: &Operand, right: &Operand) -> Result<BooleanArray> {
    let left = left.with_values(canonical(left.values())?);
    let right = right.with_values(canonical(right.values())?);
    if left.values().data_type().is_nested() {
        return compare_nested(comparison, &left, &right);
    }
    let kernel = match comparison {
        Comparison::EqualTo => cmp::eq,
        Comparison::EqualNullSafe => cmp::not_distinct,
        Comparison::LessThan => cmp::lt,
        Comparison::LessThanOrEqual => cmp::lt_eq,
        Comparison::GreaterThan => cmp::gt,
        Comparison::GreaterThanOrEqual => cmp::gt_eq,
    };
    Ok(kernel(&left, &right)?)
}

fn compare_nested(comparison: Comparison, left: &Operand, right: &Operand) -> Result<BooleanArray> {
    let rows = if left.is_scalar() { right } else { left }.values().len();
    let order = make_comparator(left.values(), right.values(), SortOptions::default())?;
    let holds = match comparison {
        Comparison::EqualTo | Comparison::EqualNullSafe => Ordering::is_eq,
        Comparison::LessThan => Ordering::is_lt,
        Comparison::LessThanOrEqual => Ordering::is_le,
        Comparison::GreaterThan => Ordering::is_gt,
        Comparison::GreaterThanOrEqual => Ordering::is_ge,
    };
    let values = BooleanBuffer::collect_bool(rows, |i| holds(order(left.index(i), right.index(i))));
    let present = |side: &Operand, row| side.values().is_valid(side.index(row));
    let known = BooleanBuffer::collect_bool(rows, |row| {
        comparison == Comparison::EqualNullSafe || (present(left, row) && present(right, row))
    });
    Ok(BooleanArray::new(values, Some(known.into())))
}

/// SQL's `IN`: a value that is not among the `items` gives null if one of them is null.
pub fn is_in(values: &ArrayRef, items: &ArrayRef) -> Result<BooleanArray> {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    let item_rows = converter.convert_columns(&[canonical(items)?])?;
    let set: HashSet<_> = item_rows.iter().collect();
    let rows = converter.convert_columns(&[canonical(values)?])?;
    let found = BooleanBuffer::collect_bool(values.len(), |row| set.contains(&rows.row(row)));
    let known = (items.logical_null_count() > 0).then(|| NullBuffer::new(found.clone()));
    let nulls = NullBuffer::union(values.logical_nulls().as_ref(), known.as_ref());
    Ok(BooleanArray::new(found, nulls))
}

/// A field of a struct, which is null wherever the struct is.
pub fn struct_field(outer: &StructArray, index: usize) -> Result<ArrayRef> {
    let field = outer.column(index);
    if outer.null_count() == 0 {
        return Ok(Arc::clone(field));
    }
    Ok(nullif(field, &is_null(outer)?)?)
}
