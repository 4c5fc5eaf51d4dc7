//! JSON that reads the same in every encoding that has ASCII in it.

use std::fmt::Write;

/// Writes all that is not ASCII as `\u` escapes. Malformed JSON stays malformed.
pub fn to_ascii(json: &str) -> String {
    let (mut ascii, mut is_escaped) = (String::with_capacity(json.len()), false);
    for character in json.chars() {
        if character.is_ascii() {
            ascii.push(character);
        } else {
            // After a backslash of the text's own, ours would make a valid escape of a wrong one.
            let lead = if is_escaped { "?\\u" } else { "\\u" };
            for unit in character.encode_utf16(&mut [0; 2]) {
                write!(ascii, "{lead}{unit:04x}").expect("a string takes all that is written");
            }
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    ascii
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::check_document;

    #[test]
    fn the_meaning_stays_and_so_does_a_fault() {
        assert_eq!(to_ascii(r#"{"é": "\\茶\"🙂", "n": 1.50}"#), r#"{"\u00e9": "\\\u8336\"\ud83d\ude42", "n": 1.50}"#);
        for malformed in [r#""\é""#, "[é]", r#""\u00é""#] {
            assert!(check_document(to_ascii(malformed).as_bytes()).is_err(), "{malformed}");
        }
    }
}
