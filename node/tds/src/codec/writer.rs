//! The body of an outgoing message, before it is cut into packets.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use duologue_values::Text;

/// From this size a value is queued by reference, and copied only as its packets are made.
const SHARE_FROM: usize = 64 << 10;
/// The same once so much is waiting, since one row may hold a value thousands of times.
const CROWDED_FROM: usize = 1 << 20;
const SHARE_IN_A_CROWD_FROM: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Utf16,
    Cp1252,
}

enum Piece {
    Bytes(Bytes),
    /// What is left of it begins at `start`.
    Text {
        text: Text,
        start: usize,
        encoding: Encoding,
    },
}

#[derive(Default)]
pub struct Writer {
    /// What comes before `tail`.
    sealed: VecDeque<Piece>,
    sealed_len: usize,
    pub(super) tail: BytesMut,
}

impl Writer {
    pub fn len(&self) -> usize {
        self.sealed_len + self.tail.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.tail.reserve(bytes);
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
    }

    /// Moves the first `len` bytes, or all if there are fewer.
    pub(super) fn drain_into(&mut self, mut len: usize, out: &mut Vec<u8>) {
        while len > 0
            && let Some(piece) = self.sealed.pop_front()
        {
            match piece {
                Piece::Bytes(mut chunk) => {
                    let part = len.min(chunk.len());
                    out.extend_from_slice(&chunk[..part]);
                    chunk.advance(part);
                    self.sealed_len -= part;
                    len -= part;
                    if !chunk.is_empty() {
                        self.sealed.push_front(Piece::Bytes(chunk));
                    }
                }
                Piece::Text { text, start, encoding } => {
                    let (end, mut encoded) = (text.floor_char_boundary(start + SHARE_FROM), Self::default());
                    encoded.text(&text[start..end], encoding);
                    if end < text.len() {
                        self.sealed.push_front(Piece::Text { text, start: end, encoding });
                    }
                    self.sealed.push_front(Piece::Bytes(encoded.tail.freeze()));
                }
            }
        }
        let part = len.min(self.tail.len());
        out.extend_from_slice(&self.tail[..part]);
        self.tail.advance(part);
    }

    pub(super) fn shared(&mut self, bytes: &Bytes) {
        if self.shares(bytes.len()) { self.seal(Piece::Bytes(bytes.clone()), bytes.len()) } else { self.raw(bytes) }
    }

    pub(super) fn shared_text(&mut self, text: &Text, encoding: Encoding) {
        if !self.shares(text.len()) {
            return self.text(text, encoding);
        }
        let unit_bytes = if let Encoding::Utf16 = encoding { 2 } else { 1 };
        self.seal(Piece::Text { text: text.clone(), start: 0, encoding }, unit_bytes * text.unit_count());
    }

    fn shares(&self, len: usize) -> bool {
        len >= if self.len() < CROWDED_FROM { SHARE_FROM } else { SHARE_IN_A_CROWD_FROM }
    }

    fn seal(&mut self, piece: Piece, len: usize) {
        self.sealed_len += self.tail.len() + len;
        self.sealed.extend([Piece::Bytes(self.tail.split().freeze()), piece]);
    }

    fn text(&mut self, text: &str, encoding: Encoding) {
        match encoding {
            Encoding::Utf16 => _ = self.utf16(text, usize::MAX),
            Encoding::Cp1252 if text.is_ascii() => self.raw(text.as_bytes()),
            Encoding::Cp1252 => self.raw(&Text::from(text).to_cp1252()),
        }
    }

    /// Writes UTF-16LE, cut to `max_units`, and returns the units written.
    pub(super) fn utf16(&mut self, text: &str, max_units: usize) -> usize {
        let start = self.tail.len();
        if text.is_ascii() {
            self.tail.resize(start + 2 * text.len().min(max_units), 0);
            for (pair, byte) in self.tail[start..].as_chunks_mut::<2>().0.iter_mut().zip(text.as_bytes()) {
                *pair = u16::from(*byte).to_le_bytes();
            }
        } else {
            Text::from(text).units().take(max_units).for_each(|unit| self.tail.put_u16_le(unit));
        }
        (self.tail.len() - start) / 2
    }

    pub(super) fn b_varchar(&mut self, text: &str) {
        let at = self.tail.len();
        self.tail.put_u8(0);
        self.tail[at] = self.utf16(text, u8::MAX.into()) as u8;
    }

    /// Puts a `u16` before what `write` writes: the count that it returns. It must not share anything.
    pub(super) fn counted(&mut self, write: impl FnOnce(&mut Self) -> usize) {
        let at = self.tail.len();
        self.tail.put_u16_le(0);
        let count = write(self) as u16;
        self.tail[at..at + 2].copy_from_slice(&count.to_le_bytes());
    }
}
