//! Checked reading of the protocol's basic types.

use bytes::Bytes;
use duologue_values::Text;

use super::{DecodeError, Result};

#[derive(Clone)]
pub struct Reader<'a> {
    rest: &'a [u8],
    source: Option<&'a Bytes>,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { rest: input, source: None }
    }

    /// Lets large values share the allocation of `input`.
    pub fn sharing(input: &'a Bytes) -> Self {
        Self { rest: input, source: Some(input) }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or(DecodeError::Truncated)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.rest = rest;
        Ok(*array)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn b_varbyte(&mut self) -> Result<&'a [u8]> {
        let len = self.u8()?;
        self.take(len.into())
    }

    pub fn b_varchar(&mut self) -> Result<String> {
        let units = self.u8()?;
        self.chars(units.into())
    }

    pub fn us_varchar(&mut self) -> Result<String> {
        let units = self.u16()?;
        self.chars(units)
    }

    pub fn chars(&mut self, units: u16) -> Result<String> {
        self.take(2 * usize::from(units)).map(utf16)
    }

    /// Makes a part of the input outlive it. A message body may be kept for long, so it shares the input only if it
    /// is most of it: a small one would pin far more memory than anyone accounts for.
    pub fn keep(&self, part: &'a [u8]) -> Bytes {
        match self.source {
            Some(source) if part.len() >= source.len() / 4 * 3 && part.len() >= 4096 => source.slice_ref(part),
            _ => Bytes::copy_from_slice(part),
        }
    }
}

/// Decodes UTF-16LE. SQL is nearly always ASCII, for which both passes are vectorised.
pub fn utf16(bytes: &[u8]) -> String {
    if let (pairs, []) = bytes.as_chunks::<2>()
        && pairs.iter().fold(0, |bits, &pair| bits | u16::from_le_bytes(pair)) < 0x80
        && let Ok(ascii) = String::from_utf8(pairs.iter().map(|&pair| u16::from_le_bytes(pair) as u8).collect())
    {
        return ascii;
    }
    Text::from_utf16le(bytes).as_str().to_owned()
}
