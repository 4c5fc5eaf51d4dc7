//! Finds the encoding of XML from its type, its byte order mark and its declaration.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::Reader;
use quick_xml::events::Event;

use crate::text::excerpt;
use crate::{ErrorKind, Result, SqlError, Text};

/// XML as characters, not yet checked.
#[derive(Debug)]
pub struct Source<'a>(Cow<'a, str>);

impl<'a> Source<'a> {
    /// The text may declare UTF-16 and no other encoding.
    pub fn nvarchar(text: &'a str) -> Result<Self> {
        Self::from_utf16(text.strip_prefix('\u{FEFF}').unwrap_or(text).into())
    }

    /// A mark or a declared encoding says how to read the text's bytes.
    pub fn varchar(text: &'a Text) -> Result<Self> {
        let bytes = text.to_cp1252();
        if Encoding::for_bom(&bytes).is_none() && declared_encoding(&bytes)?.is_none() {
            return Ok(Self(text.as_str().into()));
        }
        Ok(Self(Source::bytes(&bytes)?.0.into_owned().into()))
    }

    /// UTF-8 or UTF-16, marked or not, or another encoding that the declaration names.
    pub fn bytes(bytes: &'a [u8]) -> Result<Self> {
        let (detected, bytes) = match (Encoding::for_bom(bytes), bytes) {
            (Some((encoding, mark)), _) => (encoding, &bytes[mark..]),
            (None, [0, _, ..]) => (UTF_16BE, bytes),
            (None, [_, 0, ..]) => (UTF_16LE, bytes),
            (None, _) => (UTF_8, bytes),
        };
        if is_utf16(detected) {
            return Self::from_utf16(decode(bytes, detected)?);
        }
        match declared_encoding(bytes)? {
            Some(declared) if is_utf16(declared) => Err(mismatch(declared)),
            declared => decode(bytes, declared.unwrap_or(UTF_8)).map(Self),
        }
    }

    fn from_utf16(text: Cow<'a, str>) -> Result<Self> {
        match declared_encoding(text.as_bytes())? {
            Some(declared) if !is_utf16(declared) => Err(mismatch(declared)),
            _ => Ok(Self(text)),
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, str>> {
    encoding
        .decode_without_bom_handling_and_without_replacement(bytes)
        .ok_or_else(|| ErrorKind::XmlIllegalCharacter.with(format!("The XML is not valid {}.", encoding.name())))
}

fn mismatch(declared: &'static Encoding) -> SqlError {
    ErrorKind::XmlEncodingMismatch.with(format!("The XML declares the encoding {}, but is not in it.", declared.name()))
}

/// A malformed declaration counts as none: the reader reports it.
fn declared_encoding(bytes: &[u8]) -> Result<Option<&'static Encoding>> {
    if !bytes.starts_with(b"<?xml") {
        return Ok(None);
    }
    let head = bytes.split_inclusive(|&byte| byte == b'>').next().and_then(|head| str::from_utf8(head).ok());
    let Ok(Event::Decl(declaration)) = Reader::from_str(head.unwrap_or_default()).read_event() else { return Ok(None) };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(None) };
    let unknown = || ErrorKind::XmlUnknownEncoding.with(format!("The XML's encoding {} is unknown.", excerpt(&label)));
    Encoding::for_label_no_replacement(label.as_bytes()).map(Some).ok_or_else(unknown)
}
