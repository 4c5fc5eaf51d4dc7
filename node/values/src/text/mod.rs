//! Strings, and their two byte forms: code page 1252 and UTF-16LE.

mod long;

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::Arc;

use encoding_rs::{EncoderResult, WINDOWS_1252};

use long::{LongText, Mark};

/// Up to this length a text is one allocation, and is measured by reading it.
const MOST_SHORT_BYTES: usize = 512;

/// The first of the 2,048 private-use characters that stand for the surrogates U+D800 to U+DFFF.
const FIRST_STAND_IN: u32 = 0x10_F800;
const FIRST_SURROGATE: u32 = 0xD800;

/// A shared, immutable string.
///
/// An `nvarchar` is any run of 16-bit units, and a message body that is cast to one and back must come out as it went
/// in. A `str` cannot hold an unpaired surrogate, so Unicode's last 2,048 private-use characters stand in for them.
/// Lengths and positions count UTF-16 units, as they do under SQL Server's default collation.
#[derive(Clone)]
pub struct Text(Form);

#[derive(Clone)]
enum Form {
    Short(Arc<str>),
    Long(Arc<LongText>),
}

impl Text {
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Form::Short(text) => text,
            Form::Long(long) => long.as_str(),
        }
    }

    pub fn is_ascii(&self) -> bool {
        match &self.0 {
            Form::Short(text) => text.is_ascii(),
            Form::Long(long) => long.is_ascii(),
        }
    }

    /// Whether [`Self::append`] would leave the bytes where they are.
    pub(crate) fn grows_in_place(&self) -> bool {
        matches!(&self.0, Form::Long(long) if Arc::strong_count(long) == 1)
    }

    pub(crate) fn append(&mut self, more: &str) {
        if let Form::Long(long) = &mut self.0
            && let Some(long) = Arc::get_mut(long)
        {
            long.append(more);
        } else {
            *self = [self.as_str(), more].concat().into();
        }
    }

    /// The text from the character that holds the unit at `position`, and how many of its units come before that one.
    pub(crate) fn tail(&self, position: usize) -> (&str, usize) {
        let start = match &self.0 {
            Form::Short(text) => Mark::default().moved_to(position, text),
            Form::Long(long) => long.find(position),
        };
        (&self[start.byte..], position - start.unit)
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
        match WINDOWS_1252.decode_without_bom_handling(bytes).0 {
            Cow::Borrowed(text) => text.into(),
            Cow::Owned(text) => text.into(),
        }
    }

    pub fn units(&self) -> impl DoubleEndedIterator<Item = u16> + Clone {
        units(self)
    }

    pub fn unit_count(&self) -> usize {
        match &self.0 {
            Form::Short(text) => unit_count(text),
            Form::Long(long) => long.unit_count(),
        }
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
        let (tail, skipped) = self.tail(range.start);
        match tail.get(..range.len().min(tail.len())) {
            Some(part) if part.is_ascii() => part.into(),
            _ => Self::from_units(units(tail).skip(skipped).take(range.len())),
        }
    }
}

pub(crate) fn stand_in(surrogate: u16) -> char {
    char::from_u32(u32::from(surrogate) - FIRST_SURROGATE + FIRST_STAND_IN).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Unicode from outside, as a [`Text`] holds it: a real use of a stand-in becomes its two halves.
pub fn with_stand_ins(text: Cow<'_, str>) -> Cow<'_, str> {
    const FIRST_BYTE: u8 = 0xF4;
    if text.as_bytes().contains(&FIRST_BYTE) {
        Text::from_units(text.encode_utf16()).as_str().to_owned().into()
    } else {
        text
    }
}

pub fn is_stand_in(c: char) -> bool {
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

pub fn units(text: &str) -> impl DoubleEndedIterator<Item = u16> + Clone {
    text.chars().flat_map(char_units)
}

pub fn unit_count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { units(text).count() }
}

/// The start of a user's text, quoted, for an error message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("'{}...'", &text[..end]),
        None => format!("'{text}'"),
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl Default for Text {
    fn default() -> Self {
        Self(Form::Short(Arc::default()))
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        if text.len() <= MOST_SHORT_BYTES { Self(Form::Short(text.into())) } else { text.to_owned().into() }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(if text.len() <= MOST_SHORT_BYTES {
            Form::Short(text.into())
        } else {
            Form::Long(LongText::new(text).into())
        })
    }
}

impl From<Arc<str>> for Text {
    fn from(text: Arc<str>) -> Self {
        Self(Form::Short(text))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
