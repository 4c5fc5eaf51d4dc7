//! The `printf` formatting of RAISERROR and FORMATMESSAGE.

use std::iter::Peekable;
use std::slice::Iter;
use std::str::Chars;

use crate::{ErrorKind, Result, Value};

const MAX_MESSAGE_CHARS: usize = 2047;

/// Fills in `%s`, `%d`, `%i`, `%u`, `%o`, `%x` and `%X`. An argument that is NULL or missing shows as `(null)`.
/// A message of more than 2,047 characters is cut, and ends with three dots.
pub fn format_message(format: &str, arguments: &[Value]) -> Result<String> {
    let usable = |value: &Value| matches!(value, Value::Null | Value::Int(_) | Value::Text(_) | Value::Binary(_));
    if let Some(index) = arguments.iter().position(|value| !usable(value)) {
        let message = format!("Substitution {} must be an integer, a string or a binary value.", index + 1);
        return Err(ErrorKind::BadSubstitutionType.with(message));
    }
    let mut formatter = Formatter { format: format.chars().peekable(), arguments: arguments.iter() };
    let mut message = Vec::new();
    while let Some(c) = formatter.format.next() {
        if c != '%' || formatter.eat('%') {
            message.push(c);
        } else {
            message.extend(formatter.substitution()?.chars());
        }
        if message.len() > MAX_MESSAGE_CHARS {
            message.splice(MAX_MESSAGE_CHARS - 3.., ['.'; 3]);
            break;
        }
    }
    Ok(message.into_iter().collect())
}

struct Formatter<'a> {
    format: Peekable<Chars<'a>>,
    arguments: Iter<'a, Value>,
}

/// What stands between a `%` and the letter that ends it.
struct Specification {
    flags: Vec<char>,
    width: usize,
    precision: Option<usize>,
    bits: u32,
}

impl Formatter<'_> {
    fn eat(&mut self, wanted: char) -> bool {
        self.format.next_if_eq(&wanted).is_some()
    }

    /// A width or a precision. Nothing longer than a message can show, so that is where it stops growing.
    fn size(&mut self) -> usize {
        const MOST: usize = MAX_MESSAGE_CHARS + 1;
        if self.eat('*') {
            return self.arguments.next().and_then(Value::as_int).unwrap_or(0).clamp(0, MOST as i64) as usize;
        }
        let digits = std::iter::from_fn(|| self.format.next_if(char::is_ascii_digit)?.to_digit(10));
        digits.fold(0, |size, digit| MOST.min(10 * size + digit as usize))
    }

    fn specification(&mut self) -> Specification {
        let mut flags = Vec::new();
        while let Some(flag) = self.format.next_if(|&c| "-+0# ".contains(c)) {
            flags.extend(Some(flag).filter(|flag| !flags.contains(flag)));
        }
        let width = self.size();
        let precision = self.eat('.').then(|| self.size());
        let bits = match self.format.next_if(|&c| "hlI".contains(c)) {
            Some('h') => 16,
            Some('I') if self.eat('6') && self.eat('4') => 64,
            _ => 32,
        };
        Specification { flags, width, precision, bits }
    }

    fn substitution(&mut self) -> Result<String> {
        let specification = self.specification();
        let letter = self.format.next_if(|&c| "sdiuoxX".contains(c)).ok_or_else(|| {
            ErrorKind::BadFormatSpecification
                .with("A '%' in the message starts no valid substitution. Write it as '%%'.")
        })?;
        let text = match (self.arguments.next(), letter) {
            (None | Some(Value::Null), _) => "(null)".to_owned(),
            (Some(Value::Text(text)), 's') => {
                text.chars().take(specification.precision.unwrap_or(MAX_MESSAGE_CHARS + 1)).collect()
            }
            (Some(Value::Int(number)), _) if letter != 's' => specification.integer(*number, letter),
            (Some(Value::Binary(bytes)), _) if letter != 's' => {
                specification.integer(bytes.iter().fold(0, |number, &byte| number << 8 | i64::from(byte)), letter)
            }
            _ => {
                let message = format!("An argument's type does not suit its substitution, %{letter}.");
                return Err(ErrorKind::SubstitutionTypeMismatch.with(message));
            }
        };
        let width = specification.width;
        Ok(if specification.has('-') { format!("{text:<width$}") } else { format!("{text:>width$}") })
    }
}

impl Specification {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(&flag)
    }

    fn integer(&self, number: i64, letter: char) -> String {
        let unsigned = if number < 0 { number as u64 & u64::MAX >> (64 - self.bits) } else { number as u64 };
        let marked = |mark| if self.has('#') && number != 0 { mark } else { "" };
        let (prefix, digits) = match letter {
            'u' => ("", unsigned.to_string()),
            'o' => (marked("0"), format!("{unsigned:o}")),
            'x' => (marked("0x"), format!("{unsigned:x}")),
            'X' => (marked("0X"), format!("{unsigned:X}")),
            _ if number < 0 => ("-", number.unsigned_abs().to_string()),
            _ if self.has('+') => ("+", number.to_string()),
            _ => (if self.has(' ') { " " } else { "" }, number.to_string()),
        };
        let zero_filled = if self.has('0') && !self.has('-') { self.width.saturating_sub(prefix.len()) } else { 0 };
        format!("{prefix}{digits:0>least$}", least = self.precision.unwrap_or(zero_filled))
    }
}
