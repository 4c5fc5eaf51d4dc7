//! Dates as text, in CONVERT's styles.

use chrono::{Datelike, Timelike};

use super::{MONTHS, Moment};
use crate::{ErrorKind, Result, SqlError, SqlType};

/// A style's date, what joins it to the time, and its time.
///
/// `Y` is the year, `y` the year in the style's own width, `m` the month, `b` its name, `d` the day, `e` the day padded
/// with a space, `H` the hour, `l` the hour of twelve padded with a space, `M` the minute, `S` the second, `p` AM or PM,
/// `f` a point and the fraction, `F` the same with a colon for the old types, and `g` the same as `f` unless it is zero.
fn layout(style: i32) -> Option<(&'static str, &'static str, &'static str)> {
    Some(match style {
        0 | 100 => ("b e Y", " ", "l:Mp"),
        1 | 101 => ("m/d/y", "", ""),
        2 | 102 => ("y.m.d", "", ""),
        3 | 103 => ("d/m/y", "", ""),
        4 | 104 => ("d.m.y", "", ""),
        5 | 105 => ("d-m-y", "", ""),
        6 | 106 => ("d b y", "", ""),
        7 | 107 => ("b d, y", "", ""),
        8 | 24 | 108 => ("", "", "H:M:S"),
        9 | 109 => ("b e Y", " ", "l:M:SFp"),
        10 | 110 => ("m-d-y", "", ""),
        11 | 111 => ("y/m/d", "", ""),
        12 | 112 => ("ymd", "", ""),
        13 | 113 => ("d b Y", " ", "H:M:SF"),
        14 | 114 => ("", "", "H:M:SF"),
        20 | 120 => ("Y-m-d", " ", "H:M:S"),
        21 | 25 | 121 => ("Y-m-d", " ", "H:M:Sf"),
        22 => ("m/d/y", " ", "l:M:S p"),
        23 => ("Y-m-d", "", ""),
        126 | 127 => ("Y-m-d", "T", "H:M:Sg"),
        _ => return None,
    })
}

pub(crate) fn format(mut moment: Moment, from: SqlType, style: Option<i32>) -> Result<String> {
    let style = style.unwrap_or(if from.is_legacy_datetime() { 0 } else { 121 });
    let (date, joint, time) = layout(style).ok_or_else(|| match style {
        130 | 131 => SqlError::unsupported("the Hijri date styles 130 and 131"),
        _ => ErrorKind::UnknownDateStyle.with(format!("There is no style {style} for writing {from} as text.")),
    })?;
    let date = if matches!(from, SqlType::Time(_)) { "" } else { date };
    let time = if from == SqlType::Date { "" } else { time };
    if date.is_empty() && time.is_empty() {
        return Err(ErrorKind::NumberConversionFailed.with(format!("Style {style} shows no part of a {from}.")));
    }
    let shows_offset = matches!(from, SqlType::DateTimeOffset(_)) && !time.is_empty();
    if shows_offset && style == 127 {
        moment = Moment::from_nanos(moment.utc_nanos()).unwrap_or(moment);
    }

    let joint = if date.is_empty() || time.is_empty() { "" } else { joint };
    let mut text = String::new();
    for code in date.chars().chain(joint.chars()).chain(time.chars()) {
        text += &field(code, moment, from, style);
    }
    match style {
        _ if !shows_offset => {}
        127 => text.push('Z'),
        126 => text += &offset_text(moment.offset_minutes),
        _ => text += &format!(" {}", offset_text(moment.offset_minutes)),
    }
    Ok(text.trim_start().to_owned())
}

fn field(code: char, moment: Moment, from: SqlType, style: i32) -> String {
    let at = moment.local;
    match code {
        'y' if style < 100 => format!("{:02}", at.year() % 100),
        'y' | 'Y' => format!("{:04}", at.year()),
        'm' => format!("{:02}", at.month()),
        'b' => MONTHS[at.month0() as usize][..3].to_owned(),
        'd' => format!("{:02}", at.day()),
        'e' => format!("{:2}", at.day()),
        'H' => format!("{:02}", at.hour()),
        'l' => format!("{:2}", at.hour12().1),
        'M' => format!("{:02}", at.minute()),
        'S' => format!("{:02}", at.second()),
        'p' => if at.hour12().0 { "PM" } else { "AM" }.to_owned(),
        'f' | 'F' | 'g' => {
            let digits = if from.is_legacy_datetime() { 3 } else { usize::from(from.scale()) };
            if digits == 0 || (code == 'g' && at.nanosecond() == 0) {
                return String::new();
            }
            let point = if code == 'F' && from.is_legacy_datetime() { ':' } else { '.' };
            format!("{point}{:.digits$}", format!("{:09}", at.nanosecond()))
        }
        literal => literal.to_string(),
    }
}

pub(crate) fn offset_text(minutes: i32) -> String {
    format!("{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
}
