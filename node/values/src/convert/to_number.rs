//! Conversions to `bit`, the integers, `decimal`, the money types and the floats.

use super::{impossible, overflow};
use crate::temporal::{Moment, NANOS_PER_DAY};
use crate::text::excerpt;
use crate::{Decimal, ErrorKind, Result, SqlType, Value};

pub(super) fn convert(value: &Value, from: SqlType, to: SqlType) -> Result<Value> {
    match value {
        Value::Int(number) if to.is_integer() => from_integer((*number).into(), to).map_err(|error| match to {
            SqlType::TinyInt | SqlType::SmallInt if from != SqlType::BigInt => {
                ErrorKind::IntegerOverflow.with(format!("Arithmetic overflow: {number} does not fit in {to}."))
            }
            _ => error,
        }),
        // Money rounds to an integer, where the other types are cut short.
        Value::Money(amount) if to.is_integer() => {
            from_exact(Decimal::from_money(*amount).rescaled(0).ok_or_else(|| overflow(to))?, to)
        }
        Value::Float(number) => from_float(*number, to),
        Value::Text(text) => from_text(text, to),
        Value::Binary(bytes) if !to.is_float() => from_binary(bytes, to),
        Value::DateTime(at) if from.is_legacy_datetime() => {
            let days = Moment::naive(*at).nanos() as f64 / NANOS_PER_DAY as f64;
            from_float(if to.is_integer() { (days + 0.5).floor() } else { days }, to)
        }
        _ => from_exact(value.as_decimal().ok_or_else(|| impossible(from, to))?, to),
    }
}

pub(crate) fn from_integer(number: i128, to: SqlType) -> Result<Value> {
    let fitted = match to {
        SqlType::Bit => Ok(Value::Bit(number != 0)),
        SqlType::TinyInt => u8::try_from(number).map(Value::from),
        SqlType::SmallInt => i16::try_from(number).map(Value::from),
        SqlType::BigInt => i64::try_from(number).map(Value::from),
        _ => i32::try_from(number).map(Value::from),
    };
    fitted.map_err(|_| overflow(to))
}

pub(crate) fn from_exact(number: Decimal, to: SqlType) -> Result<Value> {
    let converted = match to {
        SqlType::Bit => Some(Value::Bit(number.mantissa() != 0)),
        SqlType::Decimal { precision, scale } => {
            number.rescaled(scale).filter(|number| number.fits(precision)).map(Value::Decimal)
        }
        SqlType::Money => number.rescaled(4).and_then(|amount| amount.mantissa().try_into().ok()).map(Value::Money),
        SqlType::SmallMoney => {
            number.rescaled(4).and_then(|amount| i32::try_from(amount.mantissa()).ok()).map(|n| Value::Money(n.into()))
        }
        SqlType::Real | SqlType::Float => return from_float(number.to_float(), to),
        _ => return from_integer(number.truncated(), to),
    };
    converted.ok_or_else(|| overflow(to))
}

pub(crate) fn from_float(number: f64, to: SqlType) -> Result<Value> {
    let number = if to == SqlType::Real { f64::from(number as f32) } else { number };
    match to {
        _ if !number.is_finite() => Err(overflow(to)),
        SqlType::Real | SqlType::Float => Ok(Value::Float(number)),
        SqlType::Bit => Ok(Value::Bit(number != 0.0)),
        _ if to.is_integer() => from_integer(number as i128, to).map_err(|_| {
            ErrorKind::FloatOverflow.with(format!("Arithmetic overflow: {number:e} does not fit in {to}."))
        }),
        _ => from_exact(Decimal::from_float(number, to.scale()).ok_or_else(|| overflow(to))?, to),
    }
}

/// A number written as `[sign] digits [. digits]`, where any part may be empty.
struct Digits<'a> {
    negative: bool,
    whole: &'a str,
    fraction: Option<&'a str>,
}

impl<'a> Digits<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).trim_start_matches(' ');
        let (whole, fraction) = unsigned.split_once('.').map_or((unsigned, None), |(whole, rest)| (whole, Some(rest)));
        let all_digits = whole.bytes().chain(fraction.unwrap_or_default().bytes()).all(|byte| byte.is_ascii_digit());
        all_digits.then_some(Self { negative: text.starts_with('-'), whole, fraction })
    }

    fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.fraction.unwrap_or_default().is_empty()
    }

    fn convert(&self, to: SqlType) -> Result<Value> {
        let number = Decimal::from_digits(self.negative, self.whole, self.fraction.unwrap_or_default(), to.scale());
        from_exact(number.ok_or_else(|| overflow(to))?, to)
    }
}

fn from_text(text: &str, to: SqlType) -> Result<Value> {
    let unreadable = |kind: ErrorKind| kind.with(format!("Cannot read {} as {}.", excerpt(text), to.name()));
    let trimmed = text.trim_matches(' ');
    match to {
        SqlType::Bit if trimmed.eq_ignore_ascii_case("true") => Ok(Value::Bit(true)),
        SqlType::Bit if trimmed.eq_ignore_ascii_case("false") => Ok(Value::Bit(false)),
        SqlType::Real | SqlType::Float => {
            let number = parse_float(trimmed).ok_or_else(|| unreadable(ErrorKind::NumberConversionFailed))?;
            from_float(number, to)
        }
        SqlType::Decimal { .. } => Digits::read(trimmed)
            .filter(|digits| !digits.is_empty())
            .ok_or_else(|| unreadable(ErrorKind::NumberConversionFailed))?
            .convert(to),
        SqlType::Money | SqlType::SmallMoney => {
            let bare = trimmed.replacen(['$', '£', '¥', '€', '¢', '¤'], "", 1).replace(',', "");
            Digits::read(&bare).ok_or_else(|| unreadable(ErrorKind::MoneyConversionFailed))?.convert(to)
        }
        _ => {
            let (malformed, too_large) = match to {
                SqlType::BigInt => (ErrorKind::NumberConversionFailed, ErrorKind::NumberConversionFailed),
                SqlType::Int => (ErrorKind::ConversionFailed, ErrorKind::IntConversionOverflow),
                _ => (ErrorKind::ConversionFailed, ErrorKind::SmallIntegerConversionOverflow),
            };
            let digits = Digits::read(trimmed).filter(|digits| digits.fraction.is_none());
            let converted = digits.ok_or_else(|| unreadable(malformed))?.convert(to);
            converted.map_err(|_| too_large.with(format!("{} does not fit in {to}.", excerpt(text))))
        }
    }
}

fn parse_float(text: &str) -> Option<f64> {
    if text.is_empty() {
        return Some(0.0);
    }
    // Rust would also read "inf" and "NaN".
    let plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eEdD".contains(&byte));
    plain.then(|| text.replace(['d', 'D'], "e").parse().ok()).flatten()
}

/// The last `N` bytes, with zeros before them if there are fewer.
pub(super) fn last_bytes<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut last = [0; N];
    last.iter_mut().rev().zip(bytes.iter().rev()).for_each(|(slot, byte)| *slot = *byte);
    last
}

fn from_binary(bytes: &[u8], to: SqlType) -> Result<Value> {
    Ok(match to {
        SqlType::Bit => Value::Bit(last_bytes(bytes) != [0]),
        SqlType::TinyInt => u8::from_be_bytes(last_bytes(bytes)).into(),
        SqlType::SmallInt => i16::from_be_bytes(last_bytes(bytes)).into(),
        SqlType::BigInt => i64::from_be_bytes(last_bytes(bytes)).into(),
        SqlType::SmallMoney => Value::Money(i32::from_be_bytes(last_bytes(bytes)).into()),
        SqlType::Money => Value::Money(i64::from_be_bytes(last_bytes(bytes))),
        SqlType::Decimal { .. } => {
            let malformed = || ErrorKind::NumberConversionFailed.with("The bytes are not those of a decimal.");
            return from_exact(decimal_from_binary(bytes).ok_or_else(malformed)?, to);
        }
        _ => i32::from_be_bytes(last_bytes(bytes)).into(),
    })
}

/// The precision, the scale, a zero, 1 if the number is positive, then the magnitude with its low byte first.
fn decimal_from_binary(bytes: &[u8]) -> Option<Decimal> {
    let ([1..=38, scale, _, positive], magnitude) = bytes.split_first_chunk()? else { return None };
    let magnitude = u128::from_le_bytes(std::array::from_fn(|at| magnitude.get(at).copied().unwrap_or(0)));
    let magnitude = i128::try_from(magnitude).ok()?;
    Decimal::new(if *positive == 0 { -magnitude } else { magnitude }, *scale)
}
