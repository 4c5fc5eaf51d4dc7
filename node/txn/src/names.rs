//! How names are compared and quoted.

/// The form in which two names are equal if they differ only in letter case and trailing spaces.
pub fn fold(name: &str) -> String {
    name.trim_end_matches(' ').to_lowercase()
}

pub fn same_name(left: &str, right: &str) -> bool {
    let (left, right) = (left.trim_end_matches(' '), right.trim_end_matches(' '));
    left.eq_ignore_ascii_case(right) || (!left.is_ascii() && !right.is_ascii() && fold(left) == fold(right))
}

/// The name as a statement can always give it.
pub fn bracketed(name: &str) -> String {
    format!("[{}]", name.replace(']', "]]"))
}
