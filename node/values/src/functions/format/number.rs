//! FORMAT's patterns for numbers.

use super::Symbol::{self, Escaped, Plain};
use super::symbols;
use crate::{Result, SqlError, SqlType, Value};

pub(super) fn format(value: &Value, ty: SqlType, pattern: &str) -> Result<Option<String>> {
    let Some(number) = Digits::of(value, ty) else { return Ok(None) };
    let Some((letter, precision)) = as_standard(pattern) else { return custom(&number, pattern).map(Some) };
    let fixed = |whole: &str, after: &str| format!("{whole}.{}{after}", "0".repeat(precision.unwrap_or(2)));
    let pattern = match (letter.to_ascii_uppercase(), value, precision) {
        ('C', ..) => format!("{0};({0})", fixed("$#,0", "")),
        ('D', Value::Int(_), _) => "0".repeat(precision.unwrap_or(1).max(1)),
        ('F', ..) => fixed("0", ""),
        ('N', ..) => fixed("#,0", ""),
        ('P', ..) => fixed("#,0", "%"),
        ('G', Value::Float(_), None) if (-4..=15).contains(&number.point) => format!("0.{}", "#".repeat(20)),
        ('G', Value::Int(_) | Value::Decimal(_) | Value::Money(_), None) => {
            format!("0.{}", "0".repeat(ty.scale().into()))
        }
        ('X', Value::Int(number), _) => {
            let bits = number.cast_unsigned() & (u64::MAX >> (64 - 8 * ty.max_length()));
            let text = format!("{bits:0width$x}", width = precision.unwrap_or(1));
            return Ok(Some(if letter == 'X' { text.to_ascii_uppercase() } else { text }));
        }
        ('E' | 'G' | 'R', ..) => return Err(unsupported(pattern)),
        _ => return Ok(None),
    };
    custom(&number, &pattern).map(Some)
}

/// A letter, and up to two digits of precision.
fn as_standard(pattern: &str) -> Option<(char, Option<usize>)> {
    let digits = pattern.strip_prefix(|first: char| first.is_ascii_alphabetic())?;
    let is_precision = digits.len() <= 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
    pattern.chars().next().filter(|_| is_precision).map(|letter| (letter, digits.parse().ok()))
}

fn unsupported(pattern: &str) -> SqlError {
    SqlError::unsupported(format_args!("FORMAT of this number with the pattern '{pattern:.32}'"))
}

/// A number in decimal, so that rounding it is exact.
#[derive(Clone)]
struct Digits {
    is_negative: bool,
    digits: Vec<u8>,
    /// How many digits come before the point. It may lie outside them.
    point: isize,
}

impl Digits {
    fn of(value: &Value, ty: SqlType) -> Option<Self> {
        let (is_negative, digits, point) = match value {
            Value::Float(number) => {
                let text = format!("{:.*e}", if ty == SqlType::Real { 6 } else { 14 }, number.abs());
                let (mantissa, exponent) = text.split_once('e')?;
                (*number < 0.0, mantissa.replace('.', ""), exponent.parse::<isize>().ok()? + 1)
            }
            exact => {
                let number = exact.as_decimal()?;
                let digits = number.mantissa().unsigned_abs().to_string();
                let point = digits.len().cast_signed() - isize::from(number.scale());
                (number.mantissa() < 0, digits, point)
            }
        };
        Some(Self { is_negative, digits: digits.into_bytes(), point })
    }

    /// The digits before the point without leading zeros, and `decimals` after it. A half rounds away from zero.
    fn rounded(&self, shift: isize, decimals: usize) -> (String, String) {
        let digit =
            |place: isize| usize::try_from(place).ok().and_then(|place| self.digits.get(place)).map_or(b'0', |d| *d);
        let point = self.point + shift;
        let end = point + decimals.cast_signed();
        // The first place is a zero, which takes any carry.
        let mut kept: Vec<u8> = (point.min(0) - 1..end).map(digit).collect();
        if digit(end) >= b'5' {
            for place in kept.iter_mut().rev() {
                *place = if *place == b'9' { b'0' } else { *place + 1 };
                if *place != b'0' {
                    break;
                }
            }
        }
        let text: String = kept.into_iter().map(char::from).collect();
        let (whole, fraction) = text.split_at(text.len() - decimals);
        (whole.trim_start_matches('0').to_owned(), fraction.to_owned())
    }
}

/// Up to three sections, for numbers above, below and at zero.
fn custom(number: &Digits, pattern: &str) -> Result<String> {
    let symbols = symbols(pattern);
    if symbols.windows(2).any(|pair| matches!(pair, [Plain('e' | 'E'), Plain('0' | '+' | '-')])) {
        return Err(unsupported(pattern));
    }
    let sections: Vec<_> = symbols.split(|symbol| *symbol == Plain(';')).collect();
    let section = |place: usize| sections.get(place).copied().filter(|section| !section.is_empty());
    let first = section(0).unwrap_or_default();
    let for_negatives = section(1).filter(|_| number.is_negative);
    let (text, is_zero) = lay_out(number, for_negatives.unwrap_or(first));
    Ok(match is_zero {
        true => lay_out(&Digits { digits: Vec::new(), ..*number }, section(2).unwrap_or(first)).0,
        false if number.is_negative && for_negatives.is_none() => format!("-{text}"),
        false => text,
    })
}

fn is_placeholder(symbol: &Symbol) -> bool {
    matches!(symbol, Plain('0' | '#'))
}

/// Also says whether the number has rounded to zero.
fn lay_out(number: &Digits, section: &[Symbol]) -> (String, bool) {
    let (before, after) = section.split_at(section.iter().position(|s| *s == Plain('.')).unwrap_or(section.len()));
    let count = |symbols: &[Symbol], wanted| symbols.iter().filter(|symbol| **symbol == Plain(wanted)).count();
    let (leading, trailing) =
        before.split_at(before.iter().rposition(is_placeholder).map_or(before.len(), |last| last + 1));
    let is_grouped = leading.iter().skip_while(|symbol| !is_placeholder(symbol)).any(|symbol| *symbol == Plain(','));
    let shift = (2 * count(section, '%')).cast_signed() - (3 * count(trailing, ',')).cast_signed();
    let (whole, fraction) = number.rounded(shift, after.iter().filter(|symbol| is_placeholder(symbol)).count());
    let is_zero = whole.is_empty() && fraction.bytes().all(|digit| digit == b'0');

    let places = |symbols: &[Symbol]| symbols.iter().copied().filter(is_placeholder).collect::<Vec<_>>();
    let least_whole = places(before).iter().skip_while(|symbol| **symbol == Plain('#')).count();
    let least_fraction = places(after).iter().rposition(|symbol| *symbol == Plain('0')).map_or(0, |last| last + 1);
    let mut fraction = fraction[..fraction.trim_end_matches('0').len().max(least_fraction)].chars();
    let mut whole: Vec<char> = format!("{whole:0>least_whole$}").chars().rev().collect();

    let (mut text, mut places_left) = (String::new(), places(before).len());
    // The first placeholder takes all the digits that have none.
    let mut write_whole = |text: &mut String, keep: usize| {
        while let Some(digit) = (whole.len() > keep).then(|| whole.pop()).flatten() {
            text.push(digit);
            if is_grouped && !whole.is_empty() && whole.len().is_multiple_of(3) {
                text.push(',');
            }
        }
    };
    for (place, symbol) in section.iter().enumerate() {
        match symbol {
            Plain('0' | '#') if place < before.len() => {
                places_left -= 1;
                write_whole(&mut text, places_left);
            }
            Plain('.') if place == before.len() => {
                write_whole(&mut text, 0);
                text.extend((!fraction.as_str().is_empty()).then_some('.'));
            }
            Plain('0' | '#') => text.extend(fraction.next()),
            Plain('.' | ',') => {}
            Plain(other) | Escaped(other) => text.push(*other),
        }
    }
    (text, is_zero)
}
