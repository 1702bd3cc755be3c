//! Types survive each of their forms.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sumber::types::{IntervalField, MAX_DEPTH, Metadata};
use sumber::{DataType, ErrorClass, Field, Schema};

fn any_text(random: &mut StdRng) -> String {
    let parts = [
        "a", "B", "_", "1", " ", "`", "'", "\\", ".", ",", "<", ":", "é", "\n", "--", "int", "not",
    ];
    (0..random.random_range(0..4)).map(|_| *parts.choose(random).unwrap()).collect()
}

fn any_fields(random: &mut StdRng, least: usize, depth: usize) -> Schema {
    let fields = (0..random.random_range(least..4)).map(|_| {
        let comment =
            random.random_bool(0.3).then(|| ("comment".to_owned(), any_text(random).into()));
        Field::new(any_text(random), any_type(random, depth), random.random())
            .with_metadata(Metadata::from_iter(comment))
    });
    fields.collect()
}

/// DDL cannot say that an array or a map has no nulls, so these always may.
fn any_type(random: &mut StdRng, depth: usize) -> DataType {
    use DataType::*;
    use IntervalField::*;
    let precision = random.random_range(1..=38);
    let atomic = [
        Null,
        Boolean,
        Byte,
        Short,
        Integer,
        Long,
        Float,
        Double,
        String,
        Binary,
        Date,
        Timestamp,
        TimestampNtz,
        Variant,
        CalendarInterval,
        Time(precision % 7),
        Char(precision.into()),
        Varchar(precision.into()),
        Geometry(-1),
        Geometry(3857),
        Geography(4326),
        Decimal(precision, random.random_range(0..=precision)),
        YearMonthInterval(Year, Month),
        YearMonthInterval(Month, Month),
        DayTimeInterval(Day, Day),
        DayTimeInterval(Hour, Second),
    ];
    match random.random_range(0..if depth == 0 { 1 } else { 5 }) {
        2 => DataType::array(any_type(random, depth - 1), true),
        3 => DataType::map(any_type(random, depth - 1), any_type(random, depth - 1), true),
        4 => Struct(any_fields(random, 0, depth - 1)),
        _ => atomic.choose(random).unwrap().clone(),
    }
}

#[test]
fn any_schema_survives_ddl_and_json() {
    for seed in 0..2000 {
        let schema = any_fields(&mut StdRng::seed_from_u64(seed), 1, 4);
        let as_struct = DataType::Struct(schema.clone());
        assert_eq!(schema.to_string().parse(), Ok(schema.clone()), "{schema}");
        assert_eq!(as_struct.to_string().parse(), Ok(as_struct.clone()), "{as_struct}");
        assert_eq!(DataType::from_json(&schema.to_json().to_string()), Ok(as_struct), "{schema}");
    }
}

#[test]
fn mangled_ddl_never_panics_and_what_parses_prints_the_same_type() {
    for seed in 0..2000 {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut ddl: Vec<char> = any_fields(random, 1, 2).to_string().chars().collect();
        ddl.remove(random.random_range(0..ddl.len()));
        match String::from_iter(ddl).parse::<DataType>() {
            Ok(parsed) => assert_eq!(parsed.to_string().parse(), Ok(parsed)),
            Err(error) => assert_ne!(error.class(), ErrorClass::Execution, "{error}"),
        }
    }
}

#[test]
fn nesting_is_served_up_to_the_limit_and_refused_past_it() {
    let ddl = |depth| format!("v {}INT{}", "STRUCT<a: ".repeat(depth), ">".repeat(depth));
    let deepest: Schema = ddl(MAX_DEPTH).parse().unwrap();
    assert_eq!(DataType::from_json(&deepest.to_json().to_string()), Ok(DataType::Struct(deepest)));
    for depth in [MAX_DEPTH + 1, 1_000_000] {
        assert_eq!(ddl(depth).parse::<Schema>().unwrap_err().condition(), "LIMIT_EXCEEDED");
        let json = format!(
            "{}\"integer\"{}",
            r#"{"type":"array","elementType":"#.repeat(depth),
            "}".repeat(depth)
        );
        assert_eq!(DataType::from_json(&json).unwrap_err().condition(), "LIMIT_EXCEEDED");
    }
}

#[test]
fn a_malformed_schema_says_what_was_expected_and_where() {
    for (ddl, fragment) in [
        ("a INT,", "end of input: expected a column name"),
        ("a INT b INT", "'b': expected the end, at character 7"),
        ("a ARRAY<INT", "expected '>'"),
        ("a TEXT", "Unsupported data type \"TEXT\""),
        ("a STRING COLLATE UTF8_LCASE", "the collation UTF8_LCASE"),
        ("INT", "must be a struct"),
    ] {
        let error = ddl.parse::<Schema>().unwrap_err();
        assert!(error.message().contains(fragment), "{ddl}: {error}");
    }
}
