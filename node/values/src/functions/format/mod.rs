//! FORMAT, with .NET's patterns for the culture en-US.

mod date;
mod number;

use super::Parameter::{Any, Of};
use super::Returns::Type;
use super::{Call, Function};
use crate::{ErrorKind, Result, SqlError, SqlType, Value};

const TEXT: SqlType = SqlType::nvarchar(4000);

pub(super) const FUNCTIONS: &[Function] =
    &[Function::new("FORMAT", &[Any, Of(TEXT), Of(TEXT)], Type(TEXT), format).arity(2..=3).seeing_nulls()];

/// A pattern that is not valid gives NULL.
fn format(call: &Call<'_>) -> Result<Value> {
    let ty = call.type_of(0);
    if ty == SqlType::Bit || !(ty.is_numeric() || ty.is_temporal()) {
        return Err(call.error(ErrorKind::BadArgumentType, format_args!("takes a number or a date, not {}", ty.name())));
    }
    if call.has(2) && !["en-US", "en"].iter().any(|culture| culture.eq_ignore_ascii_case(call.str(2))) {
        return Err(SqlError::unsupported(format_args!("FORMAT with the culture '{:.32}'", call.str(2))));
    }
    let pattern = Some(call.str(1)).filter(|pattern| !pattern.is_empty());
    Ok(match call.value(0) {
        Value::Null => None,
        Value::Time(_) => date::format_time(call.moment(0), pattern.unwrap_or("c")),
        Value::DateTimeOffset(_) if pattern.is_none() => date::format(call.moment(0), true, "M/d/yyyy h:mm:ss tt zzz"),
        value if ty.is_temporal() => {
            date::format(call.moment(0), matches!(value, Value::DateTimeOffset(_)), pattern.unwrap_or("G"))
        }
        value => number::format(value, ty, pattern.unwrap_or("G"))?,
    }
    .into())
}

/// A piece of a custom pattern.
#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Plain(char),
    /// In quotes, or after a backslash.
    Escaped(char),
}

fn symbols(pattern: &str) -> Vec<Symbol> {
    let (mut symbols, mut characters, mut quote) = (Vec::new(), pattern.chars(), None);
    while let Some(character) = characters.next() {
        match character {
            '\\' => symbols.extend(characters.next().map(Symbol::Escaped)),
            _ if quote == Some(character) => quote = None,
            _ if quote.is_some() => symbols.push(Symbol::Escaped(character)),
            '\'' | '"' => quote = Some(character),
            _ => symbols.push(Symbol::Plain(character)),
        }
    }
    symbols
}
