//! The `printf` formats of RAISERROR and FORMATMESSAGE: `%[flags][width][.precision][h | l | I64]type`.

use std::iter::Enumerate;
use std::slice;

use crate::{ErrorKind, Result, SqlError, SqlType, Value};

/// A longer message is cut, and ends in an ellipsis.
const MAX_LENGTH: usize = 2047;

const ELLIPSIS: &str = "...";

/// An argument that is NULL or missing shows as `(null)`.
pub fn format_message(format: &str, arguments: &[(Value, SqlType)]) -> Result<String> {
    let allowed = |ty: &SqlType| ty.is_text() || ty.is_binary() || is_integer(*ty) || *ty == SqlType::Null;
    if let Some((_, ty)) = arguments.iter().find(|(_, ty)| !allowed(ty)) {
        return Err(ErrorKind::BadSubstitutionType.with(format!("A {ty} cannot be substituted in a message.")));
    }
    let mut formatter = Formatter { rest: format, arguments: arguments.iter().enumerate() };
    let mut message = String::new();
    // A character takes at most 4 bytes, so whatever comes after this many is cut anyway.
    while message.len() <= 4 * MAX_LENGTH
        && let Some(next) = formatter.take()
    {
        match next {
            '%' if !formatter.eat("%") && !formatter.rest.is_empty() => message += &formatter.specification()?,
            _ => message.push(next),
        }
    }
    if message.chars().count() > MAX_LENGTH {
        message = message.chars().take(MAX_LENGTH - ELLIPSIS.len()).chain(ELLIPSIS.chars()).collect();
    }
    Ok(message)
}

fn is_integer(ty: SqlType) -> bool {
    matches!(ty, SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::BigInt)
}

struct Formatter<'a> {
    rest: &'a str,
    arguments: Enumerate<slice::Iter<'a, (Value, SqlType)>>,
}

impl<'a> Formatter<'a> {
    fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|next| !wanted(next)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// The next argument, as `read` understands it. `None` if it is NULL or missing.
    fn argument<T>(&mut self, read: impl FnOnce(&'a Value, SqlType) -> Option<T>) -> Result<Option<T>> {
        let Some((place, (value, ty))) = self.arguments.next().filter(|(_, (value, _))| !value.is_null()) else {
            return Ok(None);
        };
        read(value, *ty).map(Some).ok_or_else(|| {
            let message = format!("Substitution {} is a {ty}, which its format does not take.", place + 1);
            ErrorKind::SubstitutionTypeMismatch.with(message)
        })
    }

    /// A width or a precision.
    fn size(&mut self) -> Result<Option<usize>> {
        let size = if self.eat("*") {
            self.argument(|value, _| value.as_int())?.and_then(|size| usize::try_from(size).ok())
        } else {
            self.take_while(|next| next.is_ascii_digit()).parse().ok()
        };
        Ok(size.map(|size| size.min(MAX_LENGTH + 1)))
    }

    /// After the `%`.
    fn specification(&mut self) -> Result<String> {
        let start = self.rest;
        let flags = self.take_while(|next| "-+0# ".contains(next));
        let width = self.size()?.unwrap_or(0);
        let precision = if self.eat(".") { Some(self.size()?.unwrap_or(0)) } else { None };
        let bits = match self.take_while(|next| "hlI64".contains(next)) {
            "h" => 16,
            "" | "l" => 32,
            "I64" => 64,
            _ => return Err(bad_specification(start)),
        };
        let text = match self.take() {
            Some('s') => {
                let text = self.argument(|value, _| value.as_str())?;
                text.map(|text| text.chars().take(precision.unwrap_or(MAX_LENGTH + 1)).collect())
            }
            Some(radix @ ('d' | 'i' | 'u' | 'o' | 'x' | 'X')) => {
                let number = self.argument(|value, ty| integer(value, ty, bits))?;
                number.map(|number| Number { flags, width, precision, bits, radix }.show(number))
            }
            _ => return Err(bad_specification(start)),
        };
        let text = text.unwrap_or_else(|| "(null)".to_owned());
        Ok(if flags.contains('-') { format!("{text:<width$}") } else { format!("{text:>width$}") })
    }
}

fn bad_specification(start: &str) -> SqlError {
    ErrorKind::BadFormatSpecification
        .with(format!("The message has no valid format at '%{start:.20}'. Write a percent sign as '%%'."))
}

/// A `bigint` needs `I64`.
fn integer(value: &Value, ty: SqlType, bits: u32) -> Option<i64> {
    match value {
        Value::Binary(bytes) => Some(bytes.iter().fold(0, |number, byte| number << 8 | i64::from(*byte))),
        _ => value.as_int().filter(|_| ty != SqlType::BigInt || bits == 64),
    }
}

struct Number<'a> {
    flags: &'a str,
    width: usize,
    /// The fewest digits.
    precision: Option<usize>,
    bits: u32,
    radix: char,
}

impl Number<'_> {
    fn show(&self, number: i64) -> String {
        let has = |flag| self.flags.contains(flag);
        let unsigned = number.cast_unsigned() & (u64::MAX >> (64 - self.bits));
        let marked = |mark| if has('#') && unsigned != 0 { mark } else { "" };
        let (prefix, digits) = match self.radix {
            'u' => ("", unsigned.to_string()),
            'o' => (marked("0"), format!("{unsigned:o}")),
            'x' => (marked("0x"), format!("{unsigned:x}")),
            'X' => (marked("0X"), format!("{unsigned:X}")),
            _ if number < 0 => ("-", number.unsigned_abs().to_string()),
            _ if has('+') => ("+", number.to_string()),
            _ => (if has(' ') { " " } else { "" }, number.to_string()),
        };
        let zeros_to = if has('0') && !has('-') { self.width.saturating_sub(prefix.len()) } else { 0 };
        format!("{prefix}{digits:0>0$}", self.precision.unwrap_or(zeros_to))
    }
}
