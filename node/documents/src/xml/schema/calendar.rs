//! Dates, times and durations, each read as a number of seconds so that facets can compare them.

use bigdecimal::BigDecimal;
use chrono::NaiveDate;

const DAY: i64 = 86_400;
/// The average in the Gregorian calendar.
const MONTH: i64 = 2_629_746;

/// In `layout`, each of `YMDhms` stands for a field and all else for itself. A value with no time zone is in UTC.
pub fn instant(mut text: &str, layout: &str) -> Option<BigDecimal> {
    let (mut year, mut month, mut day, mut clock, mut fraction) = (2000, 1, 1, 0, BigDecimal::from(0));
    for field in layout.chars() {
        match field {
            'Y' => {
                let sign = if eat(&mut text, '-') { -1 } else { 1 };
                let written = digits(&mut text);
                let is_padded_right = written.len() == 4 || (written.len() > 4 && !written.starts_with('0'));
                year = sign * written.parse::<i32>().ok().filter(|&year| is_padded_right && year != 0)?;
            }
            'M' => month = two_digits(&mut text, 12)?,
            'D' => day = two_digits(&mut text, 31)?,
            'h' => clock += 3600 * two_digits(&mut text, 24)?,
            'm' => clock += 60 * two_digits(&mut text, 59)?,
            's' => {
                clock += two_digits(&mut text, 59)?;
                fraction = fraction_of_second(&mut text)?;
            }
            _ => eat(&mut text, field).then_some(())?,
        }
    }
    let time = fraction + clock;
    let midnight = NaiveDate::from_ymd_opt(year, month, day)?.and_hms_opt(0, 0, 0)?.and_utc().timestamp();
    let offset = zone_offset(text)?;
    (time <= DAY).then(|| time + (midnight - offset))
}

pub fn duration(mut text: &str) -> Option<BigDecimal> {
    let sign = if eat(&mut text, '-') { -1 } else { 1 };
    let text = text.strip_prefix('P').filter(|rest| !rest.is_empty() && !rest.ends_with('T'))?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let date = sum_of_units(date, [('Y', 12 * MONTH), ('M', MONTH), ('D', DAY)])?;
    Some((date + sum_of_units(time, [('H', 3600), ('M', 60), ('S', 1)])?) * sign)
}

fn sum_of_units(mut text: &str, units: [(char, i64); 3]) -> Option<BigDecimal> {
    let mut sum = BigDecimal::from(0);
    for (letter, seconds) in units {
        if let Some((mut count, rest)) = text.split_once(letter) {
            sum += digits(&mut count).parse::<BigDecimal>().ok()? * seconds;
            if letter == 'S' {
                sum += fraction_of_second(&mut count)?;
            }
            text = count.is_empty().then_some(rest)?;
        }
    }
    text.is_empty().then_some(sum)
}

fn zone_offset(mut text: &str) -> Option<i64> {
    if matches!(text, "" | "Z") {
        return Some(0);
    }
    let sign = if eat(&mut text, '-') { -1 } else { eat(&mut text, '+').then_some(1)? };
    let hours = two_digits(&mut text, 14)?;
    eat(&mut text, ':').then_some(())?;
    let minutes = hours * 60 + two_digits(&mut text, 59)?;
    (text.is_empty() && minutes <= 14 * 60).then_some(sign * 60 * i64::from(minutes))
}

fn fraction_of_second(text: &mut &str) -> Option<BigDecimal> {
    if !eat(text, '.') {
        return Some(0.into());
    }
    format!("0.{}", Some(digits(text)).filter(|written| !written.is_empty())?).parse().ok()
}

fn two_digits(text: &mut &str, max: u32) -> Option<u32> {
    Some(digits(text)).filter(|written| written.len() == 2)?.parse().ok().filter(|&number| number <= max)
}

fn digits<'t>(text: &mut &'t str) -> &'t str {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    digits
}

fn eat(text: &mut &str, expected: char) -> bool {
    text.strip_prefix(expected).map(|rest| *text = rest).is_some()
}
