//! From a file's bytes to its text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use thiserror::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Error)]
pub enum DecodeError {
    #[error("the file begins as {0}, but has bytes that are not valid in it")]
    Invalid(&'static str),
    #[error("the file is UTF-32; save it as UTF-8 or UTF-16")]
    Utf32,
}

/// Reads UTF-8 or UTF-16, with or without a byte order mark, or else Windows-1252. Lines come back ending in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    if bytes.starts_with(&[0xFF, 0xFE, 0, 0]) || bytes.starts_with(&[0, 0, 0xFE, 0xFF]) {
        return Err(DecodeError::Utf32);
    }
    let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let text = encoding
        .decode_without_bom_handling_and_without_replacement(&bytes[mark_length..])
        .ok_or(DecodeError::Invalid(encoding.name()))?;
    Ok(if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") })
}

/// Keywords and spaces are ASCII in any language, so UTF-16 shows as many zeros, mostly on one side of each pair.
fn guess(bytes: &[u8]) -> &'static Encoding {
    let zeros_from = |start| bytes.iter().skip(start).step_by(2).filter(|byte| **byte == 0).count();
    let (even, odd) = (zeros_from(0), zeros_from(1));
    if even.max(odd) > bytes.len() / 32 {
        if odd > even { UTF_16LE } else { UTF_16BE }
    } else if str::from_utf8(bytes).is_ok() {
        UTF_8
    } else {
        WINDOWS_1252
    }
}
