//! The body of an outgoing message, before it is cut into packets.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use duologue_values::Text;

/// From this size a value is queued by reference, and copied only as its packets are made.
const SHARE_FROM: usize = 64 << 10;

#[derive(Default)]
pub struct Writer {
    /// What comes before `tail`.
    sealed: VecDeque<Bytes>,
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

    pub fn raw(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
    }

    /// Moves the first `len` bytes, or all if there are fewer.
    pub(super) fn drain_into(&mut self, mut len: usize, out: &mut Vec<u8>) {
        while len > 0
            && let Some(chunk) = self.sealed.front_mut()
        {
            let part = len.min(chunk.len());
            out.extend_from_slice(&chunk[..part]);
            chunk.advance(part);
            self.sealed_len -= part;
            len -= part;
            if chunk.is_empty() {
                self.sealed.pop_front();
            }
        }
        let part = len.min(self.tail.len());
        out.extend_from_slice(&self.tail[..part]);
        self.tail.advance(part);
    }

    pub(super) fn shared(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARE_FROM {
            return self.raw(bytes);
        }
        self.sealed_len += self.tail.len() + bytes.len();
        self.sealed.extend([self.tail.split().freeze(), bytes.clone()]);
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

    /// Puts a `u16` before what `write` writes: the count that it returns. It must not call [`Self::shared`].
    pub(super) fn counted(&mut self, write: impl FnOnce(&mut Self) -> usize) {
        let at = self.tail.len();
        self.tail.put_u16_le(0);
        let count = write(self) as u16;
        self.tail[at..at + 2].copy_from_slice(&count.to_le_bytes());
    }
}
