//! The value and type of each kind of literal.

use bytes::Bytes;

use crate::text::excerpt;
use crate::{Decimal, ErrorKind, Result, SqlType, Text, Value, convert};

/// `12`, `1.5`, `1e3` or `$1.5`. A whole number too large for `int` is a `decimal`.
pub fn number(text: &str) -> Result<(Value, SqlType)> {
    if let Ok(number) = text.parse::<i32>() {
        return Ok((number.into(), SqlType::Int));
    }
    let read = |text: &str, ty| Ok((convert(text.into(), SqlType::NVARCHAR_MAX, ty)?, ty));
    let out_of_range = |kind: ErrorKind| kind.with(format!("The number {} is out of range.", excerpt(text)));
    let unsigned = text.trim_start_matches(['+', '-']);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return read(text, SqlType::Money);
    }
    if text.contains(['e', 'E']) {
        // The exponent's digits may be left out.
        let complete = if text.ends_with(|c: char| c.is_ascii_digit()) { text } else { &format!("{text}0") };
        return read(complete, SqlType::Float).map_err(|_| out_of_range(ErrorKind::FloatLiteralOutOfRange));
    }
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let precision = whole.trim_start_matches('0').len() + fraction.len();
    if precision > Decimal::MAX_DIGITS.into() {
        return Err(out_of_range(ErrorKind::NumberLiteralOutOfRange));
    }
    read(text, SqlType::decimal(precision.max(1) as u8, fraction.len() as u8))
}

/// `'text'`, or `N'text'` if `unicode`.
pub fn text(text: &str, unicode: bool) -> (Value, SqlType) {
    let text = if unicode { Text::from(text) } else { Text::from(text).narrowed() };
    let ty = SqlType::text_holding(text.unit_count(), unicode);
    (Value::Text(text), ty)
}

/// `0x1F`.
pub fn binary(bytes: impl Into<Bytes>) -> (Value, SqlType) {
    let bytes = bytes.into();
    let ty = SqlType::binary_holding(bytes.len());
    (Value::Binary(bytes), ty)
}

/// An integer literal that meets a `decimal` counts only its own digits: `2.0 / 3` has six decimal places, not twelve.
pub fn integer_as_decimal(number: i64) -> (Value, SqlType) {
    let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
    (Decimal::from_int(number).into(), SqlType::decimal(digits as u8, 0))
}
