//! Bringing Arrow data from outside into the one Arrow form of its Spark type.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType as Arrow, Decimal128Type, SchemaRef};

use super::{DataType, Schema, record_batch};
use crate::{Error, ErrorClass, Result};

/// The columns that a producer promised, and those of them that are kept.
pub struct BatchShape {
    promised: Schema,
    kept: Vec<usize>,
    output: SchemaRef,
}

impl BatchShape {
    /// Keeps every column.
    pub fn new(promised: &Schema) -> Self {
        Self::projecting(promised, &(0..promised.len()).collect::<Vec<_>>())
    }

    /// Keeps the columns at these positions.
    pub fn projecting(promised: &Schema, kept: &[usize]) -> Self {
        Self {
            promised: promised.clone(),
            kept: kept.to_vec(),
            output: promised.project(kept).to_arrow(),
        }
    }

    /// The kept columns in their Arrow form. A batch is refused if it has other names or another
    /// order, a type that does not convert without loss, or a null where none is allowed.
    pub fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let names = || batch.schema_ref().fields().iter().map(|f| f.name());
        let promised = || self.promised.iter().map(|field| &field.name);
        if !names().eq(promised()) {
            return Err(mismatch(format!(
                "expected a record batch with the columns {:?}, got {:?}.",
                promised().collect::<Vec<_>>(),
                names().collect::<Vec<_>>(),
            )));
        }
        let column = |&position: &usize| {
            let field = &self.promised[position];
            let array = conform_array(batch.column(position), &field.data_type);
            let checked = array.and_then(|array| {
                check_nulls(&array, &field.data_type, field.nullable, None).map(|()| array)
            });
            checked.map_err(|error| error.at(format_args!("column {}", field.name)))
        };
        let columns = self.kept.iter().map(column).collect::<Result<_>>()?;
        record_batch(Arc::clone(&self.output), columns, batch.num_rows())
    }
}

fn mismatch(message: String) -> Error {
    let condition = "DATA_SOURCE_RETURN_SCHEMA_MISMATCH";
    Error::new(ErrorClass::Execution, condition, message)
}

/// An array in the Arrow form of `target`, if no value is lost or changed on the way.
pub fn conform_array(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let wanted = target.to_arrow();
    let found = array.data_type();
    let refuse = || mismatch(format!("expected {target}, got the Arrow type {found}."));
    match (found, target) {
        _ if *found == wanted => Ok(Arc::clone(array)),
        (Arrow::Null, _) => Ok(new_null_array(&wanted, array.len())),
        (_, DataType::UserDefined(user)) => conform_array(array, &user.sql_type),
        (Arrow::Dictionary(_, values), _) => conform_array(&cast(array, values)?, target),
        (Arrow::RunEndEncoded(_, values), _) => {
            conform_array(&cast(array, values.data_type())?, target)
        }
        (Arrow::List(_), DataType::Array { element, .. }) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            let values = conform_array(&values, element)?;
            let field = DataType::element_field(values.data_type().clone());
            Ok(Arc::new(ListArray::try_new(field, offsets, values, nulls)?))
        }
        (
            Arrow::LargeList(item)
            | Arrow::FixedSizeList(item, _)
            | Arrow::ListView(item)
            | Arrow::LargeListView(item),
            DataType::Array { .. },
        ) => conform_array(&cast(array, &Arrow::List(Arc::clone(item)))?, target),
        (Arrow::Map(..), DataType::Map { key, value, .. }) => {
            let map = array.as_map();
            let (keys, values) =
                (conform_array(map.keys(), key)?, conform_array(map.values(), value)?);
            let entry =
                DataType::entry_fields(keys.data_type().clone(), values.data_type().clone());
            let entries = StructArray::try_new(entry.clone(), vec![keys, values], None)?;
            let (field, offsets) = (DataType::entries_field(entry), map.offsets().clone());
            Ok(Arc::new(MapArray::try_new(field, offsets, entries, map.nulls().cloned(), false)?))
        }
        (Arrow::Struct(found), _) => {
            // A variant and a geometry are structs in Arrow too.
            let DataType::Struct(fields) = match_struct(target, &wanted)? else {
                return Err(refuse());
            };
            if !found.iter().map(|f| f.name()).eq(fields.iter().map(|f| &f.name)) {
                return Err(refuse());
            }
            let parts = array.as_struct().columns().iter().zip(fields.iter());
            let parts = parts.map(|(part, field)| conform_array(part, &field.data_type));
            let (parts, nulls) = (parts.collect::<Result<_>>()?, array.nulls().cloned());
            let fields = fields.arrow_fields();
            Ok(Arc::new(StructArray::try_new_with_length(fields, parts, nulls, array.len())?))
        }
        _ => conform_atomic(array, &wanted).ok_or_else(refuse),
    }
}

fn match_struct(target: &DataType, wanted: &Arrow) -> Result<DataType> {
    match target {
        DataType::Struct(_) => Ok(target.clone()),
        _ => DataType::from_arrow(wanted),
    }
}

fn conform_atomic(array: &ArrayRef, wanted: &Arrow) -> Option<ArrayRef> {
    use Arrow::*;
    let found = array.data_type();
    let always_exact = match (found, wanted) {
        (LargeUtf8 | Utf8View, Utf8)
        | (LargeBinary | BinaryView | FixedSizeBinary(_), Binary)
        | (Float16 | Float32, Float32 | Float64) => true,
        (Timestamp(_, Some(_)), Timestamp(_, Some(_)))
        | (Timestamp(_, None), Timestamp(_, None))
        | (Time32(_) | Time64(_), Time64(_))
        | (Duration(_), Duration(_))
        | (Date64, Date32)
        | (Float64, Float32) => false,
        _ if found.is_integer() && wanted.is_numeric() => false,
        _ if found.is_decimal() && wanted.is_decimal() => false,
        _ => return None,
    };
    let converted = cast(array, wanted).ok()?;
    if let Some(decimals) = converted.as_primitive_opt::<Decimal128Type>() {
        decimals.validate_decimal_precision(decimals.precision()).ok()?;
    }
    (always_exact || cast(&converted, found).ok()? == Arc::clone(array)).then_some(converted)
}

fn cast(array: &ArrayRef, to: &Arrow) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    Ok(cast_with_options(array, to, &options)?)
}

/// Refuses a null where the type allows none. `live` marks the slots that no outer null hides.
fn check_nulls(
    array: &ArrayRef,
    data_type: &DataType,
    nullable: bool,
    live: Option<&NullBuffer>,
) -> Result<()> {
    let strict_inside = |inner: &DataType| match inner {
        DataType::Array { contains_null, .. } => !contains_null,
        DataType::Map { value_contains_null, .. } => !value_contains_null,
        DataType::Struct(fields) => fields.iter().any(|field| !field.nullable),
        _ => false,
    };
    if nullable && data_type.find(&strict_inside).is_none() {
        return Ok(());
    }
    let present = NullBuffer::union(live, array.logical_nulls().as_ref());
    let hidden = |nulls: Option<&NullBuffer>| nulls.map_or(0, NullBuffer::null_count);
    if !nullable && hidden(present.as_ref()) > hidden(live) {
        return Err(mismatch(format!("expected {data_type} NOT NULL, got a null.")));
    }
    let check_items = |offsets: &OffsetBuffer<i32>, items: &ArrayRef, item_type, nullable| {
        let mut live = vec![false; items.len()];
        for (row, range) in offsets.windows(2).enumerate() {
            if present.as_ref().is_none_or(|present| present.is_valid(row)) {
                live[range[0] as usize..range[1] as usize].fill(true);
            }
        }
        check_nulls(items, item_type, nullable, Some(&live.into()))
    };
    match data_type {
        DataType::Array { element, contains_null } => {
            let list = array.as_list::<i32>();
            check_items(list.offsets(), list.values(), element, *contains_null)
        }
        DataType::Map { key, value, value_contains_null } => {
            let map = array.as_map();
            check_items(map.offsets(), map.keys(), key, false)?;
            check_items(map.offsets(), map.values(), value, *value_contains_null)
        }
        DataType::Struct(fields) => {
            let mut parts = array.as_struct().columns().iter().zip(fields.iter());
            parts.try_for_each(|(part, field)| {
                check_nulls(part, &field.data_type, field.nullable, present.as_ref())
            })
        }
        _ => Ok(()),
    }
}
