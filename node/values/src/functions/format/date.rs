//! FORMAT's patterns for dates and times.

use chrono::{Datelike, Timelike};

use super::Symbol::{Escaped, Plain};
use super::symbols;
use crate::temporal::{MONTHS, Moment, NANOS_PER_MINUTE};

const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub(super) fn format(moment: Moment, has_offset: bool, pattern: &str) -> Option<String> {
    let in_utc = || moment.shifted(-i128::from(moment.offset_minutes) * NANOS_PER_MINUTE);
    let (moment, pattern) = match pattern {
        "d" => (moment, "M/d/yyyy"),
        "D" => (moment, "dddd, MMMM d, yyyy"),
        "f" => (moment, "dddd, MMMM d, yyyy h:mm tt"),
        "F" | "U" => (moment, "dddd, MMMM d, yyyy h:mm:ss tt"),
        "g" => (moment, "M/d/yyyy h:mm tt"),
        "G" => (moment, "M/d/yyyy h:mm:ss tt"),
        "m" | "M" => (moment, "MMMM d"),
        "o" | "O" => (moment, "yyyy-MM-ddTHH:mm:ss.fffffffK"),
        "r" | "R" => (in_utc()?, "ddd, dd MMM yyyy HH:mm:ss 'GMT'"),
        "s" => (moment, "yyyy-MM-ddTHH:mm:ss"),
        "t" => (moment, "h:mm tt"),
        "T" => (moment, "h:mm:ss tt"),
        "u" => (in_utc()?, "yyyy-MM-dd HH:mm:ssZ"),
        "y" | "Y" => (moment, "MMMM yyyy"),
        _ if pattern.chars().count() == 1 => return None,
        custom => (moment, custom),
    };
    let mut text = String::new();
    for run in symbols(pattern).chunk_by(|left, right| left == right) {
        match run[0] {
            Plain('%') => {}
            Plain('K') if has_offset => text += &field(moment, 'z', 3)?,
            Plain('K') => {}
            Plain(letter @ ('d' | 'f' | 'F' | 'g' | 'h' | 'H' | 'm' | 'M' | 's' | 't' | 'y' | 'z')) => {
                let field = field(moment, letter, run.len())?;
                if field.is_empty() && text.ends_with('.') {
                    text.pop();
                }
                text += &field;
            }
            Plain(other) | Escaped(other) => text.extend(run.iter().map(|_| other)),
        }
    }
    Some(text)
}

/// A `time` is formatted as a span: `hh` counts to 23, and all punctuation must be escaped.
pub(super) fn format_time(moment: Moment, pattern: &str) -> Option<String> {
    if matches!(pattern, "c" | "t" | "T") {
        return format(moment, false, if moment.local.nanosecond() == 0 { "HH:mm:ss" } else { "HH:mm:ss.fffffff" });
    }
    match pattern {
        "g" => return format(moment, false, "H:mm:ss.FFFFFFF"),
        "G" => return format(moment, false, "0:HH:mm:ss.fffffff"),
        _ if pattern.chars().count() == 1 => return None,
        _ => {}
    }
    let symbols = symbols(pattern);
    let pieces = symbols.chunk_by(|left, right| left == right).map(|run| match (run[0], run.len()) {
        (Plain('%'), 1) => Some(String::new()),
        (Plain('d'), count) => Some("0".repeat(count)),
        (Plain('h'), count @ 1..=2) => field(moment, 'H', count),
        (Plain(letter @ ('m' | 's')), count @ 1..=2) | (Plain(letter @ ('f' | 'F')), count) => {
            field(moment, letter, count)
        }
        (Plain(_), _) => None,
        (Escaped(other), count) => Some(other.to_string().repeat(count)),
    });
    pieces.collect()
}

/// What `count` of one letter stand for.
fn field(moment: Moment, letter: char, count: usize) -> Option<String> {
    let time = moment.local;
    let number = |number: u32| format!("{number:0width$}", width = count.min(2));
    let name = |name: &str| if count == 3 { name[..3].to_owned() } else { name.to_owned() };
    Some(match (letter, count) {
        ('d', 1..=2) => number(time.day()),
        ('d', _) => name(DAYS[time.weekday().num_days_from_monday() as usize]),
        ('M', 1..=2) => number(time.month()),
        ('M', _) => name(MONTHS[time.month0() as usize]),
        ('y', 1..=2) => number(time.year().unsigned_abs() % 100),
        ('y', _) => format!("{:0count$}", time.year()),
        ('g', _) => "A.D.".to_owned(),
        ('h', _) => number(time.hour12().1),
        ('H', _) => number(time.hour()),
        ('m', _) => number(time.minute()),
        ('s', _) => number(time.second()),
        ('f', 1..=7) => format!("{:09}", time.nanosecond())[..count].to_owned(),
        ('F', _) => field(moment, 'f', count)?.trim_end_matches('0').to_owned(),
        ('t', _) => (if time.hour12().0 { "PM" } else { "AM" })[..count.min(2)].to_owned(),
        ('z', _) => {
            let (sign, minutes) =
                (if moment.offset_minutes < 0 { '-' } else { '+' }, moment.offset_minutes.unsigned_abs());
            let hours = number(minutes / 60);
            if count < 3 { format!("{sign}{hours}") } else { format!("{sign}{hours}:{:02}", minutes % 60) }
        }
        _ => return None,
    })
}
