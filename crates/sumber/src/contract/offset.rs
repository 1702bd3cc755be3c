//! A place in a stream, as a checkpoint stores it.

use std::fmt;
use std::io::{self, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, Serializer};

use crate::{Error, Result};

/// One line of JSON. Offsets have no order, and two are equal only if their text is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offset(String);

impl Offset {
    /// The offset that Python's `json.dumps` wrote as `text`.
    pub fn from_json(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Writes a typed connector's offset. Spark compares offsets as text, so a checkpoint that
    /// passes to it must have the very characters that `json.dumps` gives.
    pub fn encode(value: &impl Serialize) -> Result<Self> {
        let not_json = |cause: &dyn fmt::Display| {
            Error::connector(format!("An offset cannot be written as JSON: {cause}"))
        };
        let mut text = Vec::new();
        let mut serializer = Serializer::with_formatter(&mut text, PythonStyle);
        value.serialize(&mut serializer).map_err(|cause| not_json(&cause))?;
        String::from_utf8(text).map(Self).map_err(|cause| not_json(&cause))
    }

    /// Reads a typed connector's offset.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(|cause| {
            Error::connector(format!("The source cannot read the offset {self}: {cause}"))
        })
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A space after `,` and `:`, only ASCII, and exponents with a sign and two digits.
struct PythonStyle;

impl Formatter for PythonStyle {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        fragment.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(ascii @ b' '..=b'~') => out.write_all(&[ascii]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }

    fn write_f32<W: ?Sized + Write>(&mut self, out: &mut W, value: f32) -> io::Result<()> {
        self.write_f64(out, value.into())
    }

    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        // Rust and Python agree on the digits, and on where exponents begin.
        let text = format!("{value:?}");
        match text.split_once('e') {
            None => out.write_all(text.as_bytes()),
            Some((digits, exponent)) => match exponent.strip_prefix('-') {
                Some(magnitude) => write!(out, "{digits}e-{magnitude:0>2}"),
                None => write!(out, "{digits}e+{exponent:0>2}"),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_offset_is_written_as_python_writes_it() {
        let value = json!({
            "n": [1, -2, null, true, {}, []],
            "é\u{7f}": "😀\"\n\u{1}/",
            "x": [1.0, 0.0001, 0.00001, 1e15, 1e16, 1.5e-100],
        });
        let offset = Offset::encode(&value).unwrap();
        let expected = concat!(
            r#"{"n": [1, -2, null, true, {}, []], "\u00e9\u007f": "\ud83d\ude00\"\n\u0001/", "#,
            r#""x": [1.0, 0.0001, 1e-05, 1000000000000000.0, 1e+16, 1.5e-100]}"#,
        );
        assert_eq!(offset.as_str(), expected);
        assert_eq!(offset.decode::<serde_json::Value>().unwrap(), value);
    }
}
