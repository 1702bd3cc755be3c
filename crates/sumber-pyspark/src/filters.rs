//! PySpark's filters as the contract's.

use pyo3::prelude::*;
use pyo3_arrow::PyArray;
use sumber::types::conform_array;
use sumber::{Comparison, DataType, Filter, Schema, TextMatch, Value};

/// `None` for a filter that the contract lacks, or whose value the column's type cannot hold. The
/// engine keeps those.
pub(crate) fn decode(filter: &Bound<'_, PyAny>, schema: &Schema) -> Option<Filter> {
    let class = filter.get_type().name().ok()?;
    if class == "Not" {
        return Some(Filter::Not(Box::new(decode(&filter.getattr("child").ok()?, schema)?)));
    }
    let path: Vec<String> = filter.getattr("attribute").ok()?.extract().ok()?;
    let column = type_at(schema, &path)?;
    let given = || filter.getattr("value").ok();
    let compare = |how| Some(Filter::Compare(path.clone(), how, value(&given()?, column)?));
    let text = |place| Some(Filter::Text(path.clone(), place, given()?.extract().ok()?));
    match class.to_str().ok()? {
        "EqualTo" => compare(Comparison::EqualTo),
        "EqualNullSafe" => compare(Comparison::EqualNullSafe),
        "LessThan" => compare(Comparison::LessThan),
        "LessThanOrEqual" => compare(Comparison::LessThanOrEqual),
        "GreaterThan" => compare(Comparison::GreaterThan),
        "GreaterThanOrEqual" => compare(Comparison::GreaterThanOrEqual),
        "StringStartsWith" => text(TextMatch::StartsWith),
        "StringEndsWith" => text(TextMatch::EndsWith),
        "StringContains" => text(TextMatch::Contains),
        "IsNull" => Some(Filter::IsNull(path)),
        "IsNotNull" => Some(Filter::IsNotNull(path)),
        "In" => {
            let values = given()?.try_iter().ok()?.map(|item| value(&item.ok()?, column));
            Some(Filter::In(path, values.collect::<Option<_>>()?))
        }
        _ => None,
    }
}

fn type_at<'a>(fields: &'a Schema, path: &[String]) -> Option<&'a DataType> {
    let (name, rest) = path.split_first()?;
    match &fields.iter().find(|field| field.name == *name)?.data_type {
        found if rest.is_empty() => Some(found),
        DataType::Struct(inner) => type_at(inner, rest),
        _ => None,
    }
}

fn value(value: &Bound<'_, PyAny>, column: &DataType) -> Option<Value> {
    let array = value.py().import("pyarrow").ok()?.call_method1("array", ([value],)).ok()?;
    let (array, _) = array.extract::<PyArray>().ok()?.into_inner();
    Value::from_array(&conform_array(&array, column).ok()?, 0)
}
