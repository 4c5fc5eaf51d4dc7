//! Conversions to the date and time types.

use super::to_number::last_bytes;
use super::{impossible, overflow};
use crate::decimal::power_of_ten;
use crate::temporal::{self, Moment, NANOS_PER_DAY, NANOS_PER_MINUTE, NANOS_PER_SECOND};
use crate::{ErrorKind, Result, SqlType, Value};

/// From 0001-01-01, where the bytes of the newer types start counting, to 1900-01-01.
pub(super) const DAYS_BEFORE_BASE: i128 = 693_595;

pub(super) fn convert(value: &Value, from: SqlType, to: SqlType, style: Option<i32>) -> Result<Value> {
    if let Some(moment) = Moment::of(value) {
        let moment = if from == SqlType::DateTime { moment.on_exact_tick() } else { Some(moment) };
        return moment.and_then(|moment| moment.to_value(to)).ok_or_else(|| {
            ErrorKind::DateOutOfRange.with(format!("The {} value is outside the range of {to}.", from.name()))
        });
    }
    match value {
        Value::Text(text) => temporal::parse(text, to, style),
        Value::Binary(bytes) => from_binary(bytes, to)
            .and_then(|moment| moment.to_value(to))
            .ok_or_else(|| ErrorKind::DateConversionFailed.with(format!("The bytes are not those of a {to}."))),
        _ => {
            let days = value.as_float().filter(|_| to.is_legacy_datetime()).ok_or_else(|| impossible(from, to))?;
            let whole_days = (days.floor() as i128).checked_mul(NANOS_PER_DAY);
            let rest = ((days - days.floor()) * NANOS_PER_DAY as f64) as i128;
            whole_days
                .and_then(|nanos| Moment::from_nanos(nanos)?.shifted(rest)?.to_value(to))
                .ok_or_else(|| overflow(to))
        }
    }
}

/// Undoes what a conversion to binary does.
fn from_binary(bytes: &[u8], to: SqlType) -> Option<Moment> {
    let at =
        |days: i128, nanos: i128| (nanos < NANOS_PER_DAY).then(|| Moment::from_nanos(days * NANOS_PER_DAY + nanos))?;
    let little_endian = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | i128::from(byte));
    match to {
        SqlType::DateTime => {
            let both = i64::from_be_bytes(last_bytes(bytes));
            at((both >> 32).into(), i128::from(both as u32) * NANOS_PER_SECOND / 300)
        }
        SqlType::SmallDateTime => {
            let both = u32::from_be_bytes(last_bytes(bytes));
            at((both >> 16).into(), i128::from(both as u16) * NANOS_PER_MINUTE)
        }
        SqlType::Date => at(little_endian(bytes.get(..3)?) - DAYS_BEFORE_BASE, 0),
        _ => {
            let (&digits, rest) = bytes.split_first().filter(|(digits, _)| **digits <= 7)?;
            let (time, rest) = rest.split_at_checked(SqlType::Time(digits).max_length() as usize)?;
            let nanos = little_endian(time) * power_of_ten(9 - digits);
            if let SqlType::Time(_) = to {
                return at(0, nanos);
            }
            let utc = at(little_endian(rest.get(..3)?) - DAYS_BEFORE_BASE, nanos)?;
            if let SqlType::DateTime2(_) = to {
                return Some(utc);
            }
            let offset_minutes = i32::from(little_endian(rest.get(3..5)?) as i16);
            let local = utc.shifted(i128::from(offset_minutes) * NANOS_PER_MINUTE)?.local;
            (offset_minutes.abs() <= 14 * 60).then_some(Moment { local, offset_minutes })
        }
    }
}
