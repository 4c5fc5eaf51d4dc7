//! Dates and times. Each is a few little-endian integers side by side, handled here as one wide integer.

use std::ops::RangeInclusive;

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeZone, Timelike};
use duologue_values::{SqlType, Value};

const NANOS_PER_SECOND: u64 = 1_000_000_000;
/// Days since 0001-01-01.
const YEAR_1753: i32 = 639_905;
const YEAR_1900: i32 = 693_595;
const DAYS: RangeInclusive<i32> = 0..=3_652_058;
const DATE_BITS: u32 = 24;
const MAX_OFFSET_MINUTES: u16 = 14 * 60;

/// `None` if the bytes are no value of the type.
pub fn decode(ty: SqlType, bytes: &[u8]) -> Option<Value> {
    if Ok(bytes.len()) != usize::try_from(ty.max_length()) {
        return None;
    }
    let mut wide = [0; 16];
    wide.get_mut(..bytes.len())?.copy_from_slice(bytes);
    let bits = u128::from_le_bytes(wide);
    Some(match ty {
        SqlType::Date => date(bits as i32)?.into(),
        SqlType::Time(digits) => time(bits as u64, digits)?.into(),
        SqlType::DateTime2(digits) => decode_datetime2(bits, digits)?.into(),
        SqlType::DateTimeOffset(digits) => {
            let minutes = (bits >> (time_bits(digits) + DATE_BITS)) as i16;
            let offset = FixedOffset::east_opt(i32::from(minutes) * 60)?;
            let moment = offset.from_utc_datetime(&decode_datetime2(bits, digits)?);
            day_number(moment.date_naive()).filter(|_| minutes.unsigned_abs() <= MAX_OFFSET_MINUTES)?;
            moment.into()
        }
        SqlType::SmallDateTime => {
            let (days, minutes) = (bits as u16, (bits >> 16) as u64);
            date(YEAR_1900 + i32::from(days))?.and_time(time(minutes * 60, 0)?).into()
        }
        SqlType::DateTime => {
            let (days, ticks) = (YEAR_1900.checked_add(bits as i32).filter(|&days| days >= YEAR_1753)?, bits >> 32);
            // A tick is a 300th of a second, rounded here to the nearest millisecond.
            date(days)?.and_time(time((ticks as u64 * 10 + 1) / 3, 3)?).into()
        }
        _ => return None,
    })
}

/// The value's bytes, lowest first, or `None` if it is not of the type.
pub fn encode(ty: SqlType, value: &Value) -> Option<u128> {
    Some(match (ty, value) {
        (SqlType::Date, &Value::Date(date)) => day_number(date)? as u128,
        (SqlType::Time(digits), &Value::Time(time)) => fractions(time, digits)?.into(),
        (SqlType::DateTime2(digits), &Value::DateTime(moment)) => encode_datetime2(moment, digits)?,
        (SqlType::DateTimeOffset(digits), Value::DateTimeOffset(moment)) => {
            let minutes = (moment.offset().local_minus_utc() / 60) as u16;
            encode_datetime2(moment.naive_utc(), digits)? | u128::from(minutes) << (time_bits(digits) + DATE_BITS)
        }
        (SqlType::SmallDateTime, Value::DateTime(moment)) => {
            let days = u16::try_from(day_number(moment.date())? - YEAR_1900).ok()?;
            u128::from(days) | u128::from(moment.num_seconds_from_midnight() / 60) << 16
        }
        (SqlType::DateTime, Value::DateTime(moment)) => {
            const LAST_TICK: u64 = 24 * 60 * 60 * 300 - 1;
            let days = (day_number(moment.date())? - YEAR_1900) as u32;
            let ticks = ((fractions(moment.time(), 3)? * 3 + 5) / 10).min(LAST_TICK);
            u128::from(days) | u128::from(ticks) << 32
        }
        _ => return None,
    })
}

fn time_bits(digits: u8) -> u32 {
    8 * SqlType::Time(digits).max_length() as u32
}

fn decode_datetime2(bits: u128, digits: u8) -> Option<NaiveDateTime> {
    let low = |bits: u128, count: u32| (bits & ((1 << count) - 1)) as u64;
    let days = low(bits >> time_bits(digits), DATE_BITS);
    Some(date(days as i32)?.and_time(time(low(bits, time_bits(digits)), digits)?))
}

fn encode_datetime2(moment: NaiveDateTime, digits: u8) -> Option<u128> {
    Some(u128::from(fractions(moment.time(), digits)?) | (day_number(moment.date())? as u128) << time_bits(digits))
}

fn date(day_number: i32) -> Option<NaiveDate> {
    DAYS.contains(&day_number).then(|| NaiveDate::from_num_days_from_ce_opt(day_number + 1))?
}

fn day_number(date: NaiveDate) -> Option<i32> {
    Some(date.num_days_from_ce() - 1).filter(|number| DAYS.contains(number))
}

/// From the fractions of a second since midnight, each 10 to the power of `-digits`.
fn time(fractions: u64, digits: u8) -> Option<NaiveTime> {
    let nanos = fractions.checked_mul(nanos_per_fraction(digits)?)?;
    let seconds = u32::try_from(nanos / NANOS_PER_SECOND).ok()?;
    NaiveTime::from_num_seconds_from_midnight_opt(seconds, (nanos % NANOS_PER_SECOND) as u32)
}

fn fractions(time: NaiveTime, digits: u8) -> Option<u64> {
    let nanos = u64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + u64::from(time.nanosecond());
    Some(nanos / nanos_per_fraction(digits)?)
}

fn nanos_per_fraction(digits: u8) -> Option<u64> {
    Some(10u64.pow(9u8.checked_sub(digits)?.into()))
}
