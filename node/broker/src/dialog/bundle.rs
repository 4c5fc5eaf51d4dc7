//! Bundles: consecutive messages of one dialog and type, stored as one record so that they cost one change to the store.
//!
//! A record is a header, which has the number of messages, and then their bodies. It ends with where each body but the
//! first begins, in two bytes. So the record of one message is a header and a body.

use std::ops::Range;

use bytes::{BufMut, Bytes};
use duologue_governor::aside;
use duologue_txn::Fatal;
use duologue_txn::fatal::Result;

/// As many as a header can count, and a run can carry.
const MOST_MESSAGES: usize = 256;
/// Of the bodies of several messages. A reader of one of them has the store fetch them all.
const MOST_BYTES: usize = 32 << 10;

/// What follows a record's header.
#[derive(Clone)]
pub(crate) struct Bodies {
    stored: Bytes,
    count: usize,
}

impl Bodies {
    pub(super) fn new(stored: Bytes, count: usize) -> Self {
        Self { stored, count }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        self.stored.len().saturating_sub(2 * (self.count - 1))
    }

    pub fn get(&self, index: usize) -> Result<Bytes> {
        let place = self.place_of(index).filter(|place| place.start <= place.end && place.end <= self.bytes());
        Ok(self.stored.slice(place.ok_or(Fatal::Damaged("message"))?))
    }

    fn place_of(&self, index: usize) -> Option<Range<usize>> {
        let starts = self.stored[self.bytes()..].as_chunks().0;
        let start_of = |index: usize| match index {
            0 => Some(0),
            _ if index == self.count => Some(self.bytes()),
            _ => starts.get(index - 1).map(|start| usize::from(u16::from_be_bytes(*start))),
        };
        Some(start_of(index)?..start_of(index + 1)?)
    }
}

/// A record in the making, whose header has `HEADER_BYTES`.
#[derive(Clone)]
pub(crate) struct Bundler<const HEADER_BYTES: usize> {
    record: Vec<u8>,
    starts: Vec<u16>,
}

impl<const HEADER_BYTES: usize> Bundler<HEADER_BYTES> {
    pub fn new(body: &[u8]) -> Self {
        let mut record = Vec::with_capacity(HEADER_BYTES + body.len());
        record.put_slice(&[0; HEADER_BYTES]);
        aside(body.len(), || record.put_slice(body));
        Self { record, starts: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.starts.len() + 1
    }

    pub fn has_room_for(&self, body: &[u8]) -> bool {
        self.count() < MOST_MESSAGES && self.record.len() - HEADER_BYTES + body.len() <= MOST_BYTES
    }

    pub fn push(&mut self, body: &[u8]) {
        if self.starts.is_empty() {
            // Growing step by step would copy each body twice more.
            self.record.reserve_exact(HEADER_BYTES + MOST_BYTES + 2 * MOST_MESSAGES - self.record.len());
            self.starts.reserve(MOST_MESSAGES);
        }
        self.starts.push((self.record.len() - HEADER_BYTES).try_into().expect("a bundle is of small bodies"));
        self.record.put_slice(body);
    }

    pub fn finish(mut self, header: [u8; HEADER_BYTES]) -> Bytes {
        self.record[..HEADER_BYTES].copy_from_slice(&header);
        self.starts.into_iter().for_each(|start| self.record.put_u16(start));
        self.record.into_boxed_slice().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(bodies: &[&[u8]]) -> Bodies {
        let mut bundler = Bundler::new(bodies[0]);
        bodies[1..].iter().for_each(|body| bundler.push(body));
        Bodies::new(bundler.finish([7]).slice(1..), bodies.len())
    }

    #[test]
    fn each_body_comes_back_and_a_single_one_is_stored_bare() {
        for sent in [&[&b"one"[..]][..], &[b"", b""], &[b"ab", b"", b"cde", b""]] {
            let bodies = bundle(sent);
            assert_eq!((0..sent.len()).map(|index| bodies.get(index).unwrap()).collect::<Vec<_>>(), sent);
            assert!(bodies.get(sent.len()).is_err());
        }
        assert_eq!(bundle(&[b"one"]).stored, b"one"[..]);
    }

    #[test]
    fn a_bundle_is_limited_in_messages_and_in_bytes() {
        for (body_bytes, most) in [(0, 256), (1024, 32), (MOST_BYTES, 1), (1 << 20, 1)] {
            let body = vec![1; body_bytes];
            let mut bundler = Bundler::<0>::new(&body);
            while bundler.has_room_for(&body) {
                bundler.push(&body);
            }
            assert_eq!(bundler.count(), most);
        }
    }

    #[test]
    fn starts_that_do_not_fit_the_record_are_damage() {
        for stored in [&b"ab\x00\x03"[..], b"a"] {
            assert!(Bodies::new(stored.into(), 2).get(1).is_err());
        }
    }
}
