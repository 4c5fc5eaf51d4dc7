//! The parts of a date that DATEADD, DATEDIFF, DATEPART and their kin name.

use chrono::{Datelike, Timelike};

use crate::temporal::{Moment, NANOS_PER_DAY, NANOS_PER_MINUTE, NANOS_PER_SECOND};
use crate::text::excerpt;
use crate::{Calendar, ErrorKind, Result, SqlType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatePart {
    Year,
    Quarter,
    Month,
    DayOfYear,
    Day,
    Week,
    IsoWeek,
    Weekday,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
    TzOffset,
}

/// The length of a part.
#[derive(Clone, Copy)]
pub(super) enum Span {
    Months(i128),
    Nanos(i128),
}

impl DatePart {
    /// Resolves a part's name or abbreviation, in any case.
    pub fn resolve(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "year" | "yy" | "yyyy" => Self::Year,
            "quarter" | "qq" | "q" => Self::Quarter,
            "month" | "mm" | "m" => Self::Month,
            "dayofyear" | "dy" | "y" => Self::DayOfYear,
            "day" | "dd" | "d" => Self::Day,
            "week" | "wk" | "ww" => Self::Week,
            "iso_week" | "isowk" | "isoww" => Self::IsoWeek,
            "weekday" | "dw" | "w" => Self::Weekday,
            "hour" | "hh" => Self::Hour,
            "minute" | "mi" | "n" => Self::Minute,
            "second" | "ss" | "s" => Self::Second,
            "millisecond" | "ms" => Self::Millisecond,
            "microsecond" | "mcs" => Self::Microsecond,
            "nanosecond" | "ns" => Self::Nanosecond,
            "tzoffset" | "tz" => Self::TzOffset,
            _ => return Err(ErrorKind::UnknownOption.with(format!("{} is not a part of a date.", excerpt(name)))),
        })
    }

    pub(super) fn span(self) -> Option<Span> {
        Some(match self {
            Self::Year => Span::Months(12),
            Self::Quarter => Span::Months(3),
            Self::Month => Span::Months(1),
            Self::Week | Self::IsoWeek => Span::Nanos(7 * NANOS_PER_DAY),
            Self::DayOfYear | Self::Day | Self::Weekday => Span::Nanos(NANOS_PER_DAY),
            Self::Hour => Span::Nanos(60 * NANOS_PER_MINUTE),
            Self::Minute => Span::Nanos(NANOS_PER_MINUTE),
            Self::Second => Span::Nanos(NANOS_PER_SECOND),
            Self::Millisecond => Span::Nanos(1_000_000),
            Self::Microsecond => Span::Nanos(1000),
            Self::Nanosecond => Span::Nanos(1),
            Self::TzOffset => return None,
        })
    }

    pub(super) fn exists_in(self, ty: SqlType) -> bool {
        match self.span() {
            None => matches!(ty, SqlType::DateTime2(_) | SqlType::DateTimeOffset(_)),
            Some(Span::Nanos(..NANOS_PER_DAY)) => ty != SqlType::Date,
            Some(_) => !matches!(ty, SqlType::Time(_)),
        }
    }

    /// Where DATEDIFF starts to count whole parts, whatever DATEFIRST says. Day zero is a Monday.
    pub(super) fn origin_nanos(self) -> i128 {
        if self == Self::Week { -NANOS_PER_DAY } else { 0 }
    }

    pub(super) fn of(self, moment: Moment) -> i64 {
        let at = moment.local;
        let weekday = at.weekday().days_since(Calendar::current().first_day);
        let number = match self {
            Self::Year => return at.year().into(),
            Self::TzOffset => return moment.offset_minutes.into(),
            Self::Quarter => at.month0() / 3 + 1,
            Self::Month => at.month(),
            Self::DayOfYear => at.ordinal(),
            Self::Day => at.day(),
            Self::Week => (at.ordinal0() + 6 - weekday) / 7 + 1,
            Self::IsoWeek => at.iso_week().week(),
            Self::Weekday => weekday + 1,
            Self::Hour => at.hour(),
            Self::Minute => at.minute(),
            Self::Second => at.second(),
            Self::Millisecond => at.nanosecond() / 1_000_000,
            Self::Microsecond => at.nanosecond() / 1000,
            Self::Nanosecond => at.nanosecond(),
        };
        number.into()
    }
}
