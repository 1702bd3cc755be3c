//! Interval literals: `INTERVAL 1 DAY 2 HOURS`, `INTERVAL '1 day'`, `INTERVAL '1:30' HOUR TO MINUTE`.

use sumber::Result;
use sumber::types::IntervalField::{self, Day, Hour, Minute, Month, Second, Year};
use sumber_proto::Expression;
use sumber_proto::expression::literal::LiteralType;

use crate::messages::typed_literal;
use crate::syntax::parse_error;

const SECOND: i128 = 1_000_000;

#[derive(Clone, Copy)]
struct Unit {
    name: &'static str,
    field: IntervalField,
    /// In months or in microseconds.
    size: i128,
}

const UNITS: [Unit; 9] = [
    Unit { name: "year", field: Year, size: 12 },
    Unit { name: "month", field: Month, size: 1 },
    Unit { name: "day", field: Day, size: 86_400 * SECOND },
    Unit { name: "hour", field: Hour, size: 3_600 * SECOND },
    Unit { name: "minute", field: Minute, size: 60 * SECOND },
    Unit { name: "second", field: Second, size: SECOND },
    Unit { name: "week", field: Day, size: 7 * 86_400 * SECOND },
    Unit { name: "millisecond", field: Second, size: 1_000 },
    Unit { name: "microsecond", field: Second, size: 1 },
];

fn unit(word: &str) -> Option<Unit> {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    UNITS.into_iter().find(|unit| unit.name.eq_ignore_ascii_case(singular))
}

pub(crate) fn is_unit(word: &str) -> bool {
    unit(word).is_some()
}

/// `words` is one text, or a text and two units, or amounts and units in turn.
pub(crate) fn lower(words: &[String]) -> Result<Expression> {
    let (value, condition) = match words {
        [text] => (from_text(text), "INVALID_TYPED_LITERAL"),
        [text, first, last] => (between(text, first, last), "INVALID_INTERVAL_FORMAT"),
        _ => (sum(words), "INVALID_INTERVAL_FORMAT"),
    };
    if value.is_some_and(|(_, first, last)| first <= Month && last > Month) {
        let message = "An interval cannot mix years or months with smaller units.";
        return Err(parse_error("_LEGACY_ERROR_TEMP_0029", message));
    }
    value.and_then(|(amount, first, last)| literal(amount, first, last)).ok_or_else(|| {
        let message = format!(
            "`{}` is not an interval. Write whole amounts, as in INTERVAL 1 DAY 2 HOURS.",
            words.join(" ")
        );
        parse_error(condition, message)
    })
}

type Interval = (i128, IntervalField, IntervalField);

fn literal(amount: i128, first: IntervalField, last: IntervalField) -> Option<Expression> {
    let value = match first {
        Year | Month => LiteralType::YearMonthInterval(amount.try_into().ok()?),
        _ => LiteralType::DayTimeInterval(amount.try_into().ok()?),
    };
    let mut type_name = format!("INTERVAL {}", first.name());
    if last != first {
        type_name = format!("{type_name} TO {}", last.name());
    }
    Some(typed_literal(value, type_name))
}

fn from_text(text: &str) -> Option<Interval> {
    let mut words: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match words.last_mut() {
            Some(sign) if sign == "-" || sign == "+" => sign.push_str(word),
            _ => words.push(word.into()),
        }
    }
    let has_prefix = words.first()?.eq_ignore_ascii_case("interval");
    sum(&words[usize::from(has_prefix)..])
}

fn sum(words: &[String]) -> Option<Interval> {
    let mut total = None;
    for pair in words.chunks(2) {
        let [amount, name] = pair else { return None };
        let (unit, (sign, digits)) = (unit(name)?, signed(amount));
        let (so_far, first, last) = total.unwrap_or((0, unit.field, unit.field));
        let amount = so_far + sign * scaled(digits, unit)?;
        total = Some((amount, first.min(unit.field), last.max(unit.field)));
    }
    total
}

/// `'1-2' YEAR TO MONTH`, `'1 02:03:04.5' DAY TO SECOND`, and the ranges within that.
fn between(text: &str, first: &str, last: &str) -> Option<Interval> {
    let position =
        |word: &str| UNITS[..6].iter().position(|unit| unit.name.eq_ignore_ascii_case(word));
    let (first, last) = (position(first)?, position(last)?);
    let units = UNITS.get(first..=last).filter(|units| units.len() > 1)?;
    let (sign, mut rest) = signed(text);
    let mut total = 0;
    for (at, &unit) in units.iter().enumerate() {
        let separator = match unit.field {
            Year => '-',
            Day => ' ',
            _ => ':',
        };
        let digits;
        (digits, rest) =
            if at + 1 < units.len() { rest.split_once(separator)? } else { (rest, "") };
        let amount = scaled(digits, unit)?;
        if at > 0 && amount >= units[at - 1].size {
            return None;
        }
        total += amount;
    }
    Some((sign * total, UNITS[first].field, UNITS[last].field))
}

fn signed(text: &str) -> (i128, &str) {
    let text = text.trim();
    match text.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// An amount of a unit. Only seconds may have a fraction, of up to nine digits.
fn scaled(digits: &str, unit: Unit) -> Option<i128> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_number = whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit());
    if !is_number || fraction.len() > 9 || (whole != digits && unit.name != "second") {
        return None;
    }
    let whole: u64 =
        if whole.is_empty() && !fraction.is_empty() { 0 } else { whole.parse().ok()? };
    let micros: i128 = format!("{fraction:0<6.6}").parse().ok()?;
    Some(i128::from(whole) * unit.size + micros)
}
