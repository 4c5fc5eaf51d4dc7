//! Message bodies as JSON carries them.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use duologue_documents::json::to_ascii;
use duologue_engine::Encoding as Recorded;
use encoding_rs::{DecoderResult, UTF_8, UTF_16LE, WINDOWS_1252};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::error::{Result, bad_request};

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
pub enum Encoding {
    #[default]
    #[serde(rename = "utf-8")]
    Utf8,
    /// Little-endian, which T-SQL reads as `nvarchar`.
    #[serde(rename = "utf-16", alias = "utf-16le")]
    Utf16,
    /// Which T-SQL reads as `varchar`.
    #[serde(rename = "windows-1252")]
    Windows1252,
}

impl Encoding {
    /// From the queue column `message_encoding`.
    pub fn recorded_as(name: &str) -> Option<Self> {
        [Self::Utf8, Self::Utf16, Self::Windows1252].into_iter().find(|each| each.recorded().name() == name)
    }

    fn recorded(self) -> Recorded {
        match self {
            Self::Utf8 => Recorded::Utf8,
            Self::Utf16 => Recorded::Utf16,
            Self::Windows1252 => Recorded::Windows1252,
        }
    }

    fn encode(self, text: String) -> Result<Vec<u8>> {
        match self {
            Self::Utf8 => Ok(text.into_bytes()),
            Self::Utf16 => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Windows1252 => match WINDOWS_1252.encode(&text) {
                (bytes, _, false) => Ok(bytes.into_owned()),
                _ => Err(bad_request("its text has a character that windows-1252 lacks")),
            },
        }
    }

    /// `None` unless the bytes are in this encoding, whose mark is left out. A mere start may end inside a character.
    pub fn decode(self, bytes: &[u8], is_whole: bool) -> Option<String> {
        let encoding = match self {
            Self::Utf8 => UTF_8,
            Self::Utf16 => UTF_16LE,
            Self::Windows1252 => WINDOWS_1252,
        };
        let mut decoder = encoding.new_decoder_with_bom_removal();
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len())?);
        let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, is_whole);
        text.shrink_to_fit();
        (result == DecoderResult::InputEmpty).then_some(text)
    }
}

/// At most one may be given. With none, the message has no body. Text comes with the encoding to record.
pub fn bytes(
    text: Option<String>,
    json: Option<&str>,
    base64: Option<String>,
    encoding: Encoding,
) -> Result<(Vec<u8>, Option<Recorded>)> {
    let text = match (text, json, base64) {
        (None, None, base64) => {
            let bytes = BASE64_STANDARD.decode(base64.unwrap_or_default());
            return Ok((bytes.map_err(|_| bad_request("base64 is malformed"))?, None));
        }
        (None, Some(json), None) => to_ascii(json),
        (Some(text), None, None) => text,
        _ => return Err(bad_request("it has more than one of text, json and base64")),
    };
    Ok((encoding.encode(text)?, Some(encoding.recorded())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_cut_inside_a_character_is_text_only_as_a_start() {
        for (encoding, lost) in [(Encoding::Utf8, 1), (Encoding::Utf8, 3), (Encoding::Utf16, 2)] {
            let body = encoding.encode("ab🙂".to_owned()).unwrap();
            let start = &body[..body.len() - lost];
            assert_eq!([encoding.decode(start, false), encoding.decode(start, true)], [Some("ab".to_owned()), None]);
        }
    }
}
