//! English for messages.

use std::fmt::Display;

/// `1 row` or `2 rows`, for a noun whose plural adds an `s`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = if count == "1" { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
