//! A reader's Arrow data is taken only where nothing is lost.

use std::sync::Arc;

use sumber::arrow::array::*;
use sumber::arrow::datatypes::Int32Type;
use sumber::types::BatchShape;

fn conformed(values: impl Array + 'static, ddl: &str) -> Option<ArrayRef> {
    let batch = RecordBatch::try_from_iter([("v", Arc::new(values) as ArrayRef)]).unwrap();
    let shape = BatchShape::new(&format!("v {ddl}").parse().unwrap());
    shape.conform(&batch).ok().map(|batch| batch.column(0).clone())
}

#[test]
fn a_value_that_would_change_is_refused() {
    assert!(conformed(Int64Array::from(vec![1, 1 << 40]), "INT").is_none());
    assert!(conformed(Int64Array::from(vec![(1 << 53) + 1]), "DOUBLE").is_none());
    assert!(conformed(Float64Array::from(vec![0.1]), "FLOAT").is_none());
    assert!(conformed(Int64Array::from(vec![1000]), "DECIMAL(4,2)").is_none());
    assert!(conformed(TimestampNanosecondArray::from(vec![1]), "TIMESTAMP_NTZ").is_none());
    assert!(conformed(TimestampMicrosecondArray::from(vec![1]), "TIMESTAMP").is_none());
    assert!(conformed(StringArray::from(vec!["1"]), "INT").is_none());
}

#[test]
fn a_value_that_stays_the_same_is_converted() {
    let narrowed = conformed(Int64Array::from(vec![Some(7), None]), "INT").unwrap();
    assert_eq!(narrowed.as_primitive::<Int32Type>(), &Int32Array::from(vec![Some(7), None]));
    let zoned = TimestampSecondArray::from(vec![2]).with_timezone("Asia/Jakarta");
    let instant = TimestampMicrosecondArray::from(vec![2_000_000]).with_timezone("UTC");
    assert_eq!(conformed(zoned, "TIMESTAMP").unwrap().to_data(), instant.to_data());
}

#[test]
fn a_null_is_refused_only_where_it_can_be_seen() {
    let point = |outer: Vec<bool>| {
        let x: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None]));
        let (fields, columns, _) = StructArray::try_from(vec![("x", x)]).unwrap().into_parts();
        StructArray::new(fields, columns, Some(outer.into()))
    };
    assert!(conformed(point(vec![true, false]), "STRUCT<x: INT NOT NULL>").is_some());
    assert!(conformed(point(vec![true, true]), "STRUCT<x: INT NOT NULL>").is_none());
    assert!(conformed(point(vec![true, false]), "STRUCT<x: INT> NOT NULL").is_none());
}
