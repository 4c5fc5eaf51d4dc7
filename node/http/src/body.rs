//! Message bodies as JSON carries them.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::error::{Result, bad_request};

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
pub enum Encoding {
    #[default]
    #[serde(rename = "utf-8")]
    Utf8,
    /// Little-endian, which T-SQL reads as `nvarchar`.
    #[serde(rename = "utf-16")]
    Utf16,
}

/// At most one may be given. With none, the message has no body.
pub fn bytes(text: Option<String>, json: Option<&str>, base64: Option<String>, encoding: Encoding) -> Result<Vec<u8>> {
    let text = match (text, json, base64) {
        (None, None, Some(base64)) => {
            return BASE64_STANDARD.decode(base64).map_err(|_| bad_request("base64 is malformed"));
        }
        (None, Some(json), None) => json.to_owned(),
        (text, None, None) => text.unwrap_or_default(),
        _ => return Err(bad_request("it has more than one of text, json and base64")),
    };
    Ok(match encoding {
        Encoding::Utf8 => text.into_bytes(),
        Encoding::Utf16 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    })
}

/// `None` unless it looks like UTF-8 or UTF-16LE. The second shows by its mark, or by the zeros of its ASCII characters.
pub fn text(body: &[u8]) -> Option<String> {
    let text = match body.as_chunks() {
        (units, []) if body.starts_with(&[0xFF, 0xFE]) || body.contains(&0) => {
            String::from_utf16(&units.iter().map(|unit| u16::from_le_bytes(*unit)).collect::<Vec<_>>()).ok()?
        }
        _ => str::from_utf8(body).ok()?.to_owned(),
    };
    let is_binary = text.contains(|each: char| each.is_control() && !each.is_ascii_whitespace());
    (!is_binary).then(|| text.trim_start_matches('\u{feff}').to_owned())
}

/// As [`text`], for the start of a body, which may end inside a character.
pub fn text_of_start(start: &[u8]) -> Option<String> {
    (1..=start.len()).rev().take(char::MAX.len_utf8()).find_map(|end| text(&start[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_comes_back_in_either_encoding_and_other_bytes_do_not_pass_for_it() {
        for encoding in [Encoding::Utf8, Encoding::Utf16] {
            let body = bytes(Some("Öse 三\n".to_owned()), None, None, encoding).unwrap();
            assert_eq!(text(&body).unwrap(), "Öse 三\n");
        }
        assert_eq!([&[0xC3][..], &[0, 0], &[1, 2, 3]].map(text), [None, None, None]);
    }

    #[test]
    fn text_that_is_cut_inside_a_character_is_still_text() {
        for (encoding, lost) in [(Encoding::Utf8, 1), (Encoding::Utf8, 3), (Encoding::Utf16, 2)] {
            let body = bytes(Some("ab🙂".to_owned()), None, None, encoding).unwrap();
            assert_eq!(text_of_start(&body[..body.len() - lost]).unwrap(), "ab");
        }
    }
}
