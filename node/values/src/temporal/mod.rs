//! What the six date and time types have in common: their ranges, their rounding and their text.

mod calendar;
mod format;
mod parse;

pub use calendar::{Calendar, DateOrder};
use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
pub(crate) use format::{format, offset_text};
pub(crate) use parse::{parse, parse_offset};

use crate::decimal::{divide_rounding, power_of_ten};
use crate::{SqlType, Value};

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(crate) const NANOS_PER_MINUTE: i128 = 60 * NANOS_PER_SECOND;
pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// Day zero, and the date of a value that has only a time.
pub(crate) const BASE_DATE: NaiveDate = NaiveDate::from_ymd_opt(1900, 1, 1).unwrap();

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// A value of any date or time type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub local: NaiveDateTime,
    /// East of UTC; 0 for a type that has no offset.
    pub offset_minutes: i32,
}

impl Moment {
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Date(date) => Self::naive(date.and_time(NaiveTime::MIN)),
            Value::Time(time) => Self::naive(BASE_DATE.and_time(*time)),
            Value::DateTime(local) => Self::naive(*local),
            Value::DateTimeOffset(at) => {
                Self { local: at.naive_local(), offset_minutes: at.offset().local_minus_utc() / 60 }
            }
            _ => return None,
        })
    }

    pub fn naive(local: NaiveDateTime) -> Self {
        Self { local, offset_minutes: 0 }
    }

    pub fn from_nanos(since_base: i128) -> Option<Self> {
        let days = TimeDelta::try_days(since_base.div_euclid(NANOS_PER_DAY).try_into().ok()?)?;
        let midnight = BASE_DATE.checked_add_signed(days)?.and_time(NaiveTime::MIN);
        midnight
            .checked_add_signed(TimeDelta::nanoseconds(since_base.rem_euclid(NANOS_PER_DAY) as i64))
            .map(Self::naive)
    }

    /// The local time, counted from the start of [`BASE_DATE`].
    pub fn nanos(self) -> i128 {
        i128::from(self.local.num_days_from_ce() - BASE_DATE.num_days_from_ce()) * NANOS_PER_DAY + self.nanos_of_day()
    }

    pub fn utc_nanos(self) -> i128 {
        self.nanos() - i128::from(self.offset_minutes) * NANOS_PER_MINUTE
    }

    pub fn nanos_of_day(self) -> i128 {
        i128::from(self.local.num_seconds_from_midnight()) * NANOS_PER_SECOND + i128::from(self.local.nanosecond())
    }

    /// The time of day in the 300ths of a second that `datetime` counts.
    pub fn ticks_of_day(self) -> i128 {
        divide_rounding(self.nanos_of_day() * 300, NANOS_PER_SECOND)
    }

    pub fn shifted(self, nanos: i128) -> Option<Self> {
        Some(Self { local: Self::from_nanos(self.nanos().checked_add(nanos)?)?.local, ..self })
    }

    /// A `datetime`'s true instant: what prints as .003 is .0033333.
    pub fn on_exact_tick(self) -> Option<Self> {
        self.with_nanos_of_day(self.ticks_of_day() * NANOS_PER_SECOND / 300)
    }

    fn with_nanos_of_day(self, nanos: i128) -> Option<Self> {
        if nanos == self.nanos_of_day() { Some(self) } else { self.shifted(nanos - self.nanos_of_day()) }
    }

    fn rounded(self, unit: i128) -> Option<Self> {
        self.with_nanos_of_day(divide_rounding(self.nanos_of_day(), unit) * unit)
    }

    fn rounded_to_digits(self, digits: u8) -> Option<Self> {
        let unit = power_of_ten(9 - digits.min(9));
        // The last instant of the calendar stays in it.
        self.rounded(unit)
            .filter(|rounded| rounded.local.year() <= 9999)
            .or_else(|| self.with_nanos_of_day(self.nanos_of_day() / unit * unit))
    }

    /// Rounds to a type's precision. `None` if it is outside the type's range.
    pub fn to_value(self, to: SqlType) -> Option<Value> {
        let from_year = |first: i32, at: Self| (first..=9999).contains(&at.local.year()).then_some(at.local);
        Some(match to {
            SqlType::Date => Value::Date(from_year(1, self)?.date()),
            SqlType::Time(digits) => Value::Time(self.rounded_to_digits(digits)?.local.time()),
            SqlType::DateTime2(digits) => Value::DateTime(from_year(1, self.rounded_to_digits(digits)?)?),
            SqlType::DateTime => Value::DateTime(from_year(1753, self.on_exact_tick()?.rounded(1_000_000)?)?),
            SqlType::SmallDateTime => {
                let rounded = self.on_exact_tick()?.rounded(NANOS_PER_MINUTE)?;
                u16::try_from(rounded.nanos().div_euclid(NANOS_PER_DAY)).ok()?;
                Value::DateTime(rounded.local)
            }
            SqlType::DateTimeOffset(digits) => {
                let rounded = self.rounded_to_digits(digits)?;
                from_year(1, Self::from_nanos(rounded.utc_nanos())?)?;
                let offset = FixedOffset::east_opt(self.offset_minutes.checked_mul(60)?)?;
                Value::DateTimeOffset(from_year(1, rounded)?.and_local_timezone(offset).single()?)
            }
            _ => return None,
        })
    }
}
