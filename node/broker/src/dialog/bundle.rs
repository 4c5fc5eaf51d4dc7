//! Bundles: consecutive messages of one dialog and type, stored as one record so that they cost one change to the store.
//!
//! A record is a header, which has the number of messages, and then their bodies. It ends with where each body but the
//! first begins, in two bytes. So the record of one message is a header and a body. In a labelled bundle each body
//! follows its message's labels, and those follow their length, in two bytes.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use duologue_governor::aside;
use duologue_txn::Fatal;
use duologue_txn::fatal::Result;

use super::Labels;

/// As many as a header can count, and a run can carry.
const MOST_MESSAGES: usize = 256;
/// Of the bodies of several messages. A reader of one of them has the store fetch them all.
const MOST_BYTES: usize = 32 << 10;

/// What a header says of its bundle.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub count: usize,
    pub is_labelled: bool,
}

/// What follows a record's header.
#[derive(Clone)]
pub(crate) struct Bodies {
    stored: Bytes,
    count: usize,
    is_labelled: bool,
}

impl Bodies {
    pub(super) fn new(stored: Bytes, Shape { count, is_labelled }: Shape) -> Self {
        Self { stored, count, is_labelled }
    }

    pub fn shape(&self) -> Shape {
        Shape { count: self.count, is_labelled: self.is_labelled }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        self.stored.len().saturating_sub(2 * (self.count - 1))
    }

    #[inline]
    pub fn get(&self, index: usize) -> Result<(Labels, Bytes)> {
        let place = self.place_of(index).filter(|place| place.start <= place.end && place.end <= self.bytes());
        let mut body = self.stored.slice(place.ok_or(Fatal::Damaged("message"))?);
        if !self.is_labelled {
            return Ok((Labels::default(), body));
        }
        let length = body.try_get_u16().ok().map(usize::from).filter(|length| *length <= body.len());
        Ok((Labels(body.split_to(length.ok_or(Fatal::Damaged("message"))?)), body))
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
    is_labelled: bool,
}

impl<const HEADER_BYTES: usize> Bundler<HEADER_BYTES> {
    pub fn new(labels: &Labels, body: &[u8]) -> Self {
        let mut record = Vec::with_capacity(HEADER_BYTES + size(labels, body));
        record.put_slice(&[0; HEADER_BYTES]);
        aside(body.len(), || put(&mut record, labels, body));
        Self { record, starts: Vec::new(), is_labelled: !labels.is_empty() }
    }

    fn shape(&self) -> Shape {
        Shape { count: self.count(), is_labelled: self.is_labelled }
    }

    pub fn count(&self) -> usize {
        self.starts.len() + 1
    }

    pub fn has_room_for(&self, labels: &Labels, body: &[u8]) -> bool {
        self.count() < MOST_MESSAGES
            && self.is_labelled != labels.is_empty()
            && self.record.len() - HEADER_BYTES + size(labels, body) <= MOST_BYTES
    }

    pub fn push(&mut self, labels: &Labels, body: &[u8]) {
        if self.starts.is_empty() {
            // Growing step by step would copy each body twice more.
            self.record.reserve_exact(HEADER_BYTES + MOST_BYTES + 2 * MOST_MESSAGES - self.record.len());
            self.starts.reserve(MOST_MESSAGES);
        }
        self.starts.push((self.record.len() - HEADER_BYTES).try_into().expect("a bundle is of small bodies"));
        put(&mut self.record, labels, body);
    }

    /// `header` encodes it for the bundle's shape.
    pub fn finish(mut self, header: impl FnOnce(Shape) -> [u8; HEADER_BYTES]) -> Bytes {
        let header = header(self.shape());
        self.record[..HEADER_BYTES].copy_from_slice(&header);
        self.starts.into_iter().for_each(|start| self.record.put_u16(start));
        self.record.into_boxed_slice().into()
    }
}

fn size(labels: &Labels, body: &[u8]) -> usize {
    body.len() + if labels.is_empty() { 0 } else { 2 + labels.0.len() }
}

fn put(record: &mut Vec<u8>, labels: &Labels, body: &[u8]) {
    if !labels.is_empty() {
        record.put_u16(labels.0.len().try_into().expect("labels are short"));
        record.put_slice(&labels.0);
    }
    record.put_slice(body);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialog::NO_LABELS;

    fn bundle(labels: &Labels, bodies: &[&[u8]]) -> Bodies {
        let mut bundler = Bundler::new(labels, bodies[0]);
        bodies[1..].iter().for_each(|body| bundler.push(labels, body));
        let shape = bundler.shape();
        Bodies::new(bundler.finish(|_| [7]).slice(1..), shape)
    }

    #[test]
    fn each_body_comes_back_and_a_single_one_is_stored_bare() {
        for labels in [Labels::default(), Labels::new(None, Some("a.b"))] {
            for sent in [&[&b"one"[..]][..], &[b"", b""], &[b"ab", b"", b"cde", b""]] {
                let bodies = bundle(&labels, sent);
                for (index, body) in sent.iter().enumerate() {
                    assert_eq!(bodies.get(index).unwrap(), (labels.clone(), Bytes::copy_from_slice(body)));
                }
                assert!(bodies.get(sent.len()).is_err());
            }
        }
        assert_eq!(bundle(&NO_LABELS, &[b"one"]).stored, b"one"[..]);
    }

    #[test]
    fn a_bundle_is_limited_in_messages_and_in_bytes() {
        for (body_bytes, most) in [(0, 256), (1024, 32), (MOST_BYTES, 1), (1 << 20, 1)] {
            let body = vec![1; body_bytes];
            let mut bundler = Bundler::<0>::new(&NO_LABELS, &body);
            while bundler.has_room_for(&NO_LABELS, &body) {
                bundler.push(&NO_LABELS, &body);
            }
            assert_eq!(bundler.count(), most);
        }
    }

    #[test]
    fn starts_and_labels_that_do_not_fit_the_record_are_damage() {
        for (stored, is_labelled) in [(&b"ab\x00\x03"[..], false), (b"a", false), (b"\x00\x00\x00\x09a\x00\x02", true)]
        {
            assert!(Bodies::new(stored.into(), Shape { count: 2, is_labelled }).get(1).is_err());
        }
    }
}
