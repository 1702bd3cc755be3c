//! Decimals.

use arrow::datatypes::Decimal128Type;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::Misfit;
use super::primitive::{Convert, Converted};
use crate::classes;

pub(super) struct Decimals {
    class: Py<PyType>,
    precision: u8,
    scale: u8,
    /// The least unscaled value that has too many digits.
    bound: u128,
    /// The arguments of `quantize`, made when a value first needs rounding.
    rounding: Option<(Py<PyAny>, Py<PyAny>)>,
}

impl Decimals {
    pub(super) fn new(py: Python<'_>, precision: u8, scale: u8) -> PyResult<Self> {
        let class = classes::decimal(py)?.clone().unbind();
        let bound = 10_u128.saturating_pow(precision.into());
        Ok(Self { class, precision, scale, bound, rounding: None })
    }

    /// The unscaled value, if it fits without rounding. `str` is the quickest public way to the
    /// digits: `as_tuple` takes several times as long.
    #[inline]
    fn exact(&self, value: &Bound<'_, PyAny>) -> PyResult<Option<i128>> {
        let unscaled = parse(value.str()?.to_str()?, self.scale);
        Ok(unscaled.filter(|unscaled| unscaled.unsigned_abs() < self.bound))
    }

    fn round(&mut self, value: &Bound<'_, PyAny>) -> Converted<Self> {
        let py = value.py();
        if !value.is_instance(self.class.bind(py))? {
            return Err(Misfit::new("Yield a decimal.Decimal or None"));
        }
        if value.call_method0(intern!(py, "is_nan"))?.is_truthy()? {
            return Ok(None);
        }
        let (unit, context) = match &mut self.rounding {
            Some(rounding) => &*rounding,
            empty => {
                let unit = self.class.call1(py, (format!("1E-{}", self.scale),))?;
                let arguments = (self.precision, "ROUND_HALF_EVEN");
                let context = py.import("decimal")?.call_method1("Context", arguments)?;
                &*empty.insert((unit, context.unbind()))
            }
        };
        let too_large = || Misfit::new("It has too many digits before the point");
        let rounded = value.call_method1(intern!(py, "quantize"), (unit, py.None(), context));
        self.exact(&rounded.map_err(|_| too_large())?)?.ok_or_else(too_large).map(Some)
    }
}

impl Convert for Decimals {
    type Arrow = Decimal128Type;

    #[inline]
    fn convert(&mut self, value: &Bound<'_, PyAny>) -> Converted<Self> {
        if value.is_exact_instance(self.class.bind(value.py()))
            && let Some(unscaled) = self.exact(value)?
        {
            return Ok(Some(unscaled));
        }
        self.round(value)
    }
}

/// Reads `-12.5` or `1.25E+3` as a count of `10^-scale`, unless it has digits beyond that.
fn parse(text: &str, scale: u8) -> Option<i128> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mut digits, mut shift, mut in_fraction) = (0_u128, i64::from(scale), false);
    for (place, byte) in unsigned.bytes().enumerate() {
        match byte {
            b'0'..=b'9' if digits < u128::MAX / 16 => {
                digits = digits * 10 + u128::from(byte - b'0');
                shift -= i64::from(in_fraction);
            }
            b'.' => in_fraction = true,
            b'E' | b'e' => {
                shift = shift.checked_add(unsigned.get(place + 1..)?.parse().ok()?)?;
                break;
            }
            _ => return None,
        }
    }
    if shift != 0 {
        digits = digits.checked_mul(10_u128.checked_pow(u32::try_from(shift).ok()?)?)?;
    }
    let magnitude = i128::try_from(digits).ok()?;
    Some(if unsigned.len() < text.len() { -magnitude } else { magnitude })
}
