//! Strings, and their two byte forms: code page 1252 and UTF-16LE.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use encoding_rs::{EncoderResult, WINDOWS_1252};

/// The first of the 2,048 private-use characters that stand for the surrogates U+D800 to U+DFFF.
const FIRST_STAND_IN: u32 = 0x10_F800;
const FIRST_SURROGATE: u32 = 0xD800;

/// A shared, immutable string.
///
/// An `nvarchar` is any run of 16-bit units, and a message body that is cast to one and back must come out as it went
/// in. A `str` cannot hold an unpaired surrogate, so Unicode's last 2,048 private-use characters stand in for them.
/// Lengths and positions count UTF-16 units, as they do under SQL Server's default collation.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Arc<str>);

impl Text {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Accepts any units, paired or not.
    pub fn from_units(units: impl IntoIterator<Item = u16>) -> Self {
        let units = units.into_iter();
        let mut text = String::with_capacity(units.size_hint().0);
        for decoded in char::decode_utf16(units) {
            match decoded {
                Ok(c) if u32::from(c) < FIRST_STAND_IN => text.push(c),
                // A real use of a stand-in is kept as its two halves, so that the mapping stays one to one.
                Ok(c) => text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|&half| stand_in(half))),
                Err(unpaired) => text.push(stand_in(unpaired.unpaired_surrogate())),
            }
        }
        text.into()
    }

    /// Accepts any bytes. An odd last byte becomes a unit of its own, so none is lost.
    pub fn from_utf16le(bytes: &[u8]) -> Self {
        Self::from_units(bytes.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair.get(1).copied().unwrap_or(0)])))
    }

    /// Accepts any bytes: each of the 256 has a character of its own.
    pub fn from_cp1252(bytes: &[u8]) -> Self {
        WINDOWS_1252.decode_without_bom_handling(bytes).0.as_ref().into()
    }

    pub fn units(&self) -> impl DoubleEndedIterator<Item = u16> + Clone {
        units(self)
    }

    pub fn unit_count(&self) -> usize {
        unit_count(self)
    }

    pub fn to_utf16le(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(2 * self.unit_count());
        self.units().for_each(|unit| bytes.extend_from_slice(&unit.to_le_bytes()));
        bytes
    }

    /// Each unit that the code page lacks becomes `?`.
    pub fn to_cp1252(&self) -> Cow<'_, [u8]> {
        if self.is_ascii() {
            return Cow::Borrowed(self.as_bytes());
        }
        let mut encoder = WINDOWS_1252.new_encoder();
        let mut bytes = Vec::with_capacity(self.len());
        let mut rest = self.as_str();
        loop {
            let (result, read) = encoder.encode_from_utf8_to_vec_without_replacement(rest, &mut bytes, true);
            rest = &rest[read..];
            match result {
                EncoderResult::InputEmpty => return Cow::Owned(bytes),
                EncoderResult::OutputFull => bytes.reserve(rest.len()),
                EncoderResult::Unmappable(c) => bytes.extend(char_units(c).map(|_| b'?')),
            }
        }
    }

    /// The text as a `varchar` holds it.
    pub fn narrowed(self) -> Self {
        if self.is_ascii() { self } else { Self::from_cp1252(&self.to_cp1252()) }
    }

    /// The units in `range`, as far as there are any.
    pub fn slice(&self, range: Range<usize>) -> Self {
        if range.start == 0 && range.end >= self.len() {
            return self.clone();
        }
        match self.get(..range.end.min(self.len())) {
            Some(head) if head.is_ascii() => head.get(range.start..).unwrap_or_default().into(),
            _ => Self::from_units(self.units().take(range.end).skip(range.start)),
        }
    }
}

pub(crate) fn stand_in(surrogate: u16) -> char {
    char::from_u32(u32::from(surrogate) - FIRST_SURROGATE + FIRST_STAND_IN).unwrap_or(char::REPLACEMENT_CHARACTER)
}

pub(crate) fn is_stand_in(c: char) -> bool {
    u32::from(c) >= FIRST_STAND_IN
}

fn char_units(c: char) -> impl DoubleEndedIterator<Item = u16> + Clone {
    let mut units = [0; 2];
    let count = match u32::from(c).checked_sub(FIRST_STAND_IN) {
        Some(offset) => {
            units[0] = (FIRST_SURROGATE + offset) as u16;
            1
        }
        None => c.encode_utf16(&mut units).len(),
    };
    units.into_iter().take(count)
}

pub(crate) fn units(text: &str) -> impl DoubleEndedIterator<Item = u16> + Clone {
    text.chars().flat_map(char_units)
}

pub(crate) fn unit_count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { units(text).count() }
}

/// The start of a user's text, quoted, for an error message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("'{}...'", &text[..end]),
        None => format!("'{text}'"),
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Arc<str>> for Text {
    fn from(text: Arc<str>) -> Self {
        Self(text)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
