//! Text as a date, in the forms that SQL Server reads under an English language.

use chrono::{Datelike, NaiveDate, NaiveTime};

use super::{BASE_DATE, Calendar, DateOrder, MONTHS, Moment};
use crate::text::excerpt;
use crate::{ErrorKind, Result, SqlType, Value};

pub(crate) fn parse(text: &str, to: SqlType, style: Option<i32>) -> Result<Value> {
    let unreadable = || {
        let kind = match to {
            SqlType::SmallDateTime => ErrorKind::SmallDateTimeConversionFailed,
            _ => ErrorKind::DateConversionFailed,
        };
        kind.with(format!("Cannot read {} as {}.", excerpt(text), to.name()))
    };
    let out_of_range = || match to.is_legacy_datetime() {
        true => ErrorKind::DateOutOfRange.with(format!("{} is outside the range of {to}.", excerpt(text))),
        false => unreadable(),
    };
    let fields = Fields::scan(text, to.is_legacy_datetime()).ok_or_else(unreadable)?;
    let (year, month, day) = fields.year_month_day(style, to.is_legacy_datetime()).ok_or_else(unreadable)?;
    let date = NaiveDate::from_ymd_opt(year, month, day).ok_or_else(out_of_range)?;
    let moment =
        Moment { local: date.and_time(fields.time.unwrap_or_default()), offset_minutes: fields.offset_minutes };
    moment.to_value(to).ok_or_else(out_of_range)
}

/// Reads `Z` or `+hh:mm` as minutes east of UTC.
pub(crate) fn parse_offset(text: &str) -> Option<i32> {
    let mut scanner = Scanner { rest: text.trim() };
    scanner.offset().filter(|_| scanner.rest.is_empty())
}

#[derive(Clone, Copy)]
struct Number {
    value: u32,
    digits: usize,
}

impl Number {
    fn year(self) -> Option<i32> {
        let year = self.value as i32;
        match self.digits {
            1 | 2 => Some(if year < 50 { 2000 + year } else { 1900 + year }),
            4 => Some(year),
            _ => None,
        }
    }
}

/// The pieces of a date, before their order is known.
#[derive(Default)]
struct Fields {
    numbers: Vec<Number>,
    named_month: Option<u32>,
    time: Option<NaiveTime>,
    offset_minutes: i32,
    /// A `T` or a `Z` follows the date.
    is_iso_8601: bool,
}

impl Fields {
    /// The `legacy` types take no offset and at most three digits of a fraction.
    fn scan(text: &str, legacy: bool) -> Option<Self> {
        let mut fields = Self::default();
        let mut scanner = Scanner { rest: text.trim() };
        while !scanner.rest.is_empty() {
            if scanner.at_time() && fields.time.is_none() {
                fields.time = Some(scanner.time(if legacy { 3 } else { 9 })?);
                if scanner.rest.starts_with(['Z', 'z']) || (!legacy && scanner.rest.starts_with(['+', '-'])) {
                    fields.offset_minutes = scanner.offset()?;
                }
                continue;
            }
            match scanner.number() {
                Some(number) if fields.numbers.len() < 3 => fields.numbers.push(number),
                None if fields.named_month.is_none() => fields.named_month = Some(scanner.month()?),
                _ => return None,
            }
            let date_is_complete = fields.numbers.len() == 3;
            fields.is_iso_8601 = date_is_complete && scanner.rest.starts_with(['T', 't', 'Z', 'z']);
            if date_is_complete && scanner.eat("Z") {
                break;
            }
            let separated = if date_is_complete { scanner.eat("T") } else { scanner.date_separator() };
            if separated && scanner.rest.is_empty() {
                return None;
            }
            scanner.skip_spaces();
        }
        scanner.rest.is_empty().then_some(fields)
    }

    fn year_month_day(&self, style: Option<i32>, legacy: bool) -> Option<(i32, u32, u32)> {
        let order = match style {
            None | Some(0) if !self.is_iso_8601 => Calendar::current().order,
            Some(3..=5 | 103..=105) => DateOrder::Dmy,
            Some(2 | 11 | 12 | 102 | 111 | 112) => DateOrder::Ymd,
            _ => DateOrder::Mdy,
        };
        Some(match (self.named_month, self.numbers.as_slice()) {
            (None, []) => (BASE_DATE.year(), 1, 1),
            (None, &[Number { value, digits: digits @ (6 | 8) }]) => {
                (Number { value: value / 10_000, digits: digits - 4 }.year()?, value / 100 % 100, value % 100)
            }
            (month, &[year]) if year.digits == 4 => (year.year()?, month.unwrap_or(1), 1),
            (None, &[first, second, third]) => {
                let place = self.numbers.iter().position(|number| number.digits == 4).unwrap_or(order.place_of_year());
                let (year, one, other) =
                    [(first, second, third), (second, first, third), (third, first, second)][place];
                // Only DATEFORMAT makes the day follow a year that leads, and only for the older types.
                let is_standard = first.digits == 4 && !(legacy && matches!(style, None | Some(0)));
                let (month, day) = if order.has_day_first() && !is_standard { (other, one) } else { (one, other) };
                (year.year()?, month.value, day.value)
            }
            (Some(month), &[year, day]) if year.digits == 4 => (year.year()?, month, day.value),
            (Some(month), &[day, year]) => (year.year()?, month, day.value),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
struct Scanner<'a> {
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start();
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.rest.split_at_checked(word.len()).filter(|(head, _)| head.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.rest = rest).is_some()
    }

    fn run(&mut self, belongs: fn(&u8) -> bool) -> &'a str {
        let (run, rest) = self.rest.split_at(self.rest.bytes().take_while(belongs).count());
        self.rest = rest;
        run
    }

    fn number(&mut self) -> Option<Number> {
        let mut ahead = *self;
        let digits = ahead.run(u8::is_ascii_digit);
        let value = digits.parse().ok()?;
        *self = ahead;
        Some(Number { value, digits: digits.len() })
    }

    fn date_separator(&mut self) -> bool {
        self.skip_spaces();
        ["-", "/", ".", ","].iter().any(|separator| self.eat(separator))
    }

    fn month(&mut self) -> Option<u32> {
        let word = self.run(u8::is_ascii_alphabetic);
        let named = |month: &&str| word.eq_ignore_ascii_case(month) || word.eq_ignore_ascii_case(&month[..3]);
        MONTHS.iter().position(named).map(|index| index as u32 + 1)
    }

    fn at_time(mut self) -> bool {
        self.number().is_some() && (self.eat(":") || self.afternoon().is_some())
    }

    /// Reads AM or PM.
    fn afternoon(&mut self) -> Option<bool> {
        self.skip_spaces();
        if self.eat("AM") { Some(false) } else { self.eat("PM").then_some(true) }
    }

    fn time(&mut self, most_fraction_digits: usize) -> Option<NaiveTime> {
        let mut hour = self.number()?.value;
        let minute = if self.eat(":") { self.number()?.value } else { 0 };
        let second = if self.eat(":") { self.number()?.value } else { 0 };
        let nanos = if self.eat(".") {
            let fraction = self.number().filter(|fraction| fraction.digits <= most_fraction_digits)?;
            fraction.value * 10u32.pow(9 - fraction.digits as u32)
        } else if self.eat(":") {
            // After a colon the number counts thousandths, however many digits it has.
            self.number().filter(|thousandths| thousandths.digits <= 3)?.value * 1_000_000
        } else {
            0
        };
        match self.afternoon() {
            Some(true) if hour == 0 => return None,
            Some(false) if hour > 12 => return None,
            Some(true) if hour < 12 => hour += 12,
            Some(false) => hour %= 12,
            _ => {}
        }
        self.skip_spaces();
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)
    }

    fn offset(&mut self) -> Option<i32> {
        if self.eat("Z") {
            return Some(0);
        }
        let sign = if self.eat("-") { -1 } else { self.eat("+").then_some(1)? };
        let hours = self.number().filter(|hours| hours.value <= 14 && self.eat(":"))?.value;
        let minutes = hours * 60 + self.number().filter(|minutes| minutes.value < 60)?.value;
        (minutes <= 14 * 60).then_some(sign * minutes as i32)
    }
}
