//! Functions on dates and times. Those that read the clock are the engine's.

use chrono::{Datelike, NaiveDate, NaiveTime};

use super::Parameter::{Any, Date, Of};
use super::Returns::{Derived, Scaled, Type};
use super::date_part::Span;
use super::{BIGINT, Call, DatePart, Function, INT, LIKE_FIRST, Parameter};
use crate::convert::from_integer;
use crate::decimal::power_of_ten;
use crate::temporal::{BASE_DATE, MONTHS, Moment, NANOS_PER_DAY, NANOS_PER_MINUTE, offset_text, parse_offset};
use crate::{Calendar, ErrorKind, Result, SqlError, SqlType, Value, convert};

/// A string is read with all the detail that it has.
const DATE: Parameter = Date(SqlType::DateTimeOffset(7));

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("DATEADD", &[BIGINT, Date(SqlType::DateTime)], Derived(|types| types[1]), add).with_date_part(),
    Function::new("DATEDIFF", &[DATE, DATE], Type(SqlType::Int), difference).with_date_part(),
    Function::new("DATEDIFF_BIG", &[DATE, DATE], Type(SqlType::BigInt), difference).with_date_part(),
    Function::new("DATEPART", &[DATE], Type(SqlType::Int), |call| extract(call, named_part(call))).with_date_part(),
    Function::new("DATENAME", &[DATE], Type(SqlType::nvarchar(30)), part_name).with_date_part(),
    Function::new("DATETRUNC", &[Date(SqlType::DateTime2(7))], LIKE_FIRST, truncate).with_date_part(),
    Function::new("YEAR", &[DATE], Type(SqlType::Int), |call| extract(call, DatePart::Year)),
    Function::new("MONTH", &[DATE], Type(SqlType::Int), |call| extract(call, DatePart::Month)),
    Function::new("DAY", &[DATE], Type(SqlType::Int), |call| extract(call, DatePart::Day)),
    Function::new("EOMONTH", &[Of(SqlType::Date), INT], Type(SqlType::Date), end_of_month).arity(1..=2),
    Function::new("DATEFROMPARTS", &[INT; 3], Type(SqlType::Date), from_parts),
    Function::new("SMALLDATETIMEFROMPARTS", &[INT; 5], Type(SqlType::SmallDateTime), from_parts),
    Function::new("DATETIMEFROMPARTS", &[INT; 7], Type(SqlType::DateTime), from_parts),
    Function::new("TIMEFROMPARTS", &[INT; 5], Scaled(SqlType::Time), from_parts),
    Function::new("DATETIME2FROMPARTS", &[INT; 8], Scaled(SqlType::DateTime2), from_parts),
    Function::new("DATETIMEOFFSETFROMPARTS", &[INT; 10], Scaled(SqlType::DateTimeOffset), from_parts),
    Function::new("SWITCHOFFSET", &[DATE, Any], Derived(offset_type), |call| with_offset(call, true)),
    Function::new("TODATETIMEOFFSET", &[DATE, Any], Derived(offset_type), |call| with_offset(call, false)),
    Function::new("ISDATE", &[Any], Type(SqlType::Int), is_date).seeing_nulls(),
];

/// Binding has made sure that there is one.
fn named_part(call: &Call<'_>) -> DatePart {
    call.bound.options.date_part.unwrap_or(DatePart::Day)
}

fn unsuitable(call: &Call<'_>, part: DatePart, ty: SqlType) -> SqlError {
    call.error(ErrorKind::DatePartNotSupported, format_args!("cannot use the part {part:?} of a {}", ty.name()))
}

fn out_of_range(call: &Call<'_>, kind: ErrorKind) -> SqlError {
    call.error(kind, format_args!("gives a result outside the range of {}", call.result().name()))
}

/// Months since the start of year 0.
fn month_number(moment: Moment) -> i128 {
    i128::from(moment.local.year()) * 12 + i128::from(moment.local.month0())
}

/// The given day of a month, or its last if it is shorter.
fn day_in_month(month_number: i128, day: u32) -> Option<NaiveDate> {
    let first =
        NaiveDate::from_ymd_opt((month_number / 12).try_into().ok()?, month_number.rem_euclid(12) as u32 + 1, 1)?;
    first.with_day(day.min(first.num_days_in_month().into()))
}

fn add(call: &Call<'_>) -> Result<Value> {
    let (part, count, start, ty) = (named_part(call), i128::from(call.int(0)), call.moment(1), call.result());
    let too_fine = ty.is_legacy_datetime() && matches!(part, DatePart::Microsecond | DatePart::Nanosecond);
    let span = part.span().filter(|_| part.exists_in(ty) && part != DatePart::IsoWeek && !too_fine);
    let end = match span.ok_or_else(|| unsuitable(call, part, ty))? {
        Span::Months(months) => day_in_month(month_number(start) + count * months, start.local.day())
            .map(|date| Moment { local: date.and_time(start.local.time()), ..start }),
        Span::Nanos(nanos) if matches!(ty, SqlType::Time(_)) => start.shifted(count * nanos % NANOS_PER_DAY),
        Span::Nanos(nanos) => start.shifted(count * nanos),
    };
    end.and_then(|end| end.to_value(ty)).ok_or_else(|| out_of_range(call, ErrorKind::DateAddOverflow))
}

/// Counts the boundaries between two instants, not the whole parts.
fn difference(call: &Call<'_>) -> Result<Value> {
    let part = named_part(call);
    let span = part.span().filter(|_| part != DatePart::IsoWeek);
    let span =
        span.ok_or_else(|| call.error(ErrorKind::DatePartNotSupportedByDiff, format_args!("cannot count {part:?}")))?;
    let boundaries = |moment: Moment| match span {
        Span::Months(months) => month_number(Moment::from_nanos(moment.utc_nanos()).unwrap_or(moment)) / months,
        Span::Nanos(nanos) => (moment.utc_nanos() - part.origin_nanos()).div_euclid(nanos),
    };
    from_integer(boundaries(call.moment(1)) - boundaries(call.moment(0)), call.result())
        .map_err(|_| out_of_range(call, ErrorKind::DateDiffOverflow))
}

fn extract(call: &Call<'_>, part: DatePart) -> Result<Value> {
    let ty = call.type_of(0);
    if part.exists_in(ty) { Ok(part.of(call.moment(0)).into()) } else { Err(unsuitable(call, part, ty)) }
}

fn part_name(call: &Call<'_>) -> Result<Value> {
    let (part, moment) = (named_part(call), call.moment(0));
    let number = extract(call, part)?;
    match part {
        DatePart::Month => Ok(MONTHS[moment.local.month0() as usize].into()),
        DatePart::Weekday => Ok(WEEKDAYS[moment.local.weekday().num_days_from_monday() as usize].into()),
        DatePart::TzOffset => Ok(offset_text(moment.offset_minutes).into()),
        _ => convert(number, SqlType::Int, call.result()),
    }
}

fn truncate(call: &Call<'_>) -> Result<Value> {
    let (part, moment, ty) = (named_part(call), call.moment(0), call.result());
    let suits = match part {
        DatePart::Weekday | DatePart::Nanosecond => false,
        DatePart::Millisecond => ty.scale() >= 3,
        DatePart::Microsecond => ty.scale() >= 6,
        _ => part.exists_in(ty),
    };
    let start = match part.span().filter(|_| suits).ok_or_else(|| unsuitable(call, part, ty))? {
        Span::Months(months) => day_in_month(month_number(moment) / months * months, 1)
            .map(|date| Moment { local: date.and_time(NaiveTime::MIN), ..moment }),
        Span::Nanos(nanos) if part == DatePart::Week => {
            let origin = i128::from(Calendar::current().first_day.num_days_from_monday()) * NANOS_PER_DAY;
            moment.shifted(-(moment.nanos() - origin).rem_euclid(nanos))
        }
        Span::Nanos(nanos) => moment.shifted(-moment.nanos().rem_euclid(nanos)),
    };
    start.and_then(|start| start.to_value(ty)).ok_or_else(|| out_of_range(call, ErrorKind::DateOutOfRange))
}

fn end_of_month(call: &Call<'_>) -> Result<Value> {
    day_in_month(month_number(call.moment(0)) + i128::from(call.int(1)), 31)
        .and_then(|date| Moment::naive(date.and_time(NaiveTime::MIN)).to_value(SqlType::Date))
        .ok_or_else(|| out_of_range(call, ErrorKind::DateAddOverflow))
}

/// All the FROMPARTS functions list their parts in one order, and differ in where they start and stop.
fn from_parts(call: &Call<'_>) -> Result<Value> {
    let ty = call.result();
    let unsigned = |index| u32::try_from(call.int(index)).ok();
    let build = || {
        let (date, hour_at) = match ty {
            SqlType::Time(_) => (BASE_DATE, 0),
            _ => (NaiveDate::from_ymd_opt(call.int(0) as i32, unsigned(1)?, unsigned(2)?)?, 3),
        };
        let time = NaiveTime::from_hms_opt(unsigned(hour_at)?, unsigned(hour_at + 1)?, unsigned(hour_at + 2)?)?;
        let fraction = unsigned(hour_at + 3).map(i128::from).filter(|&fraction| fraction < power_of_ten(ty.scale()))?;
        let (hours, minutes) = if let SqlType::DateTimeOffset(_) = ty { (call.int(7), call.int(8)) } else { (0, 0) };
        let offset_minutes =
            checked_offset(hours * 60 + minutes).filter(|_| minutes.abs() < 60 && hours * minutes >= 0)?;
        Moment { local: date.and_time(time), offset_minutes }
            .shifted(fraction * power_of_ten(9 - ty.scale()))?
            .to_value(ty)
    };
    build()
        .ok_or_else(|| call.error(ErrorKind::BadDateParts, format_args!("was given parts that make no {}", ty.name())))
}

fn checked_offset(minutes: i64) -> Option<i32> {
    (-14 * 60..=14 * 60).contains(&minutes).then_some(minutes as i32)
}

fn offset_type(types: &[SqlType]) -> SqlType {
    SqlType::DateTimeOffset(types[0].scale())
}

/// Keeps either the instant or the local time.
fn with_offset(call: &Call<'_>, keeps_instant: bool) -> Result<Value> {
    let offset_minutes = match call.value(1) {
        Value::Text(text) => parse_offset(text),
        other => other.as_int().and_then(checked_offset),
    };
    let offset_minutes = offset_minutes
        .ok_or_else(|| call.error(ErrorKind::BadTimeZoneOffset, "takes minutes or '+hh:mm', within 14 hours of UTC"))?;
    let moment = call.moment(0);
    let minutes_later = if keeps_instant { offset_minutes - moment.offset_minutes } else { 0 };
    let moved = Moment { offset_minutes, ..moment }.shifted(i128::from(minutes_later) * NANOS_PER_MINUTE);
    moved.and_then(|moved| moved.to_value(call.result())).ok_or_else(|| out_of_range(call, ErrorKind::OffsetOutOfRange))
}

fn is_date(call: &Call<'_>) -> Result<Value> {
    let text = convert(call.value(0).clone(), call.type_of(0), SqlType::NVARCHAR_MAX)?;
    let has_content = text.as_str().is_some_and(|text| !text.trim().is_empty());
    Ok(Value::Int((has_content && convert(text, SqlType::NVARCHAR_MAX, SqlType::DateTime).is_ok()).into()))
}
