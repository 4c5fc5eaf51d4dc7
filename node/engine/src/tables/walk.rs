//! Walks some spans of an index, and finds the row of each entry.

use std::ops::Bound;

use bytes::Bytes;
use duologue_store::{Direction, Key};
use duologue_values::{ErrorKind, Result};

use super::path::Span;
use super::storage::{Contents, Entries};

pub(super) struct Walk {
    pub contents: Contents,
    /// In the order of the walk.
    spans: Vec<Span>,
    direction: Direction,
    /// What the keys of the rows begin with, if the index only leads to them.
    rows: Option<Key>,
    next_span: usize,
    entries: Option<Entries>,
    /// It gives only the entries beyond this one.
    passed: Option<Key>,
}

pub(super) struct Found {
    /// Where it comes in the order of the read.
    pub position: Key,
    pub key: Key,
    pub stored: Bytes,
}

impl Walk {
    /// The spans are in rising order.
    pub fn new(contents: Contents, mut spans: Vec<Span>, direction: Direction, rows: Option<Key>) -> Self {
        if direction == Direction::Backward {
            spans.reverse();
        }
        Self { contents, spans, direction, rows, next_span: 0, entries: None, passed: None }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Starts again, beyond the entry at `passed`.
    pub fn resume(&mut self, contents: Contents, passed: Option<Key>) {
        (self.contents, self.next_span, self.entries, self.passed) = (contents, 0, None, passed);
    }

    pub fn next(&mut self) -> Result<Option<Found>> {
        let Some((position, value)) = self.next_entry()? else { return Ok(None) };
        let Some(mut key) = self.rows.clone() else {
            return Ok(Some(Found { key: position.clone(), position, stored: value }));
        };
        key.extend_from_slice(&value);
        let missing = || ErrorKind::DamagedData.with("An index has an entry for a row that its table lacks.");
        Ok(Some(Found { position, stored: self.contents.get(&key)?.ok_or_else(missing)?, key }))
    }

    fn next_entry(&mut self) -> Result<Option<(Key, Bytes)>> {
        loop {
            if let Some(entry) = self.entries.as_mut().and_then(Iterator::next) {
                return entry.map(Some);
            }
            self.entries = None;
            let Some(span) = self.spans.get(self.next_span) else { return Ok(None) };
            self.next_span += 1;
            match span {
                Span::Key(key) if self.has_passed(key) => {}
                Span::Key(key) => {
                    if let Some(value) = self.contents.get(key)? {
                        return Ok(Some((key.clone(), value)));
                    }
                }
                Span::Range { start, end } => self.entries = self.rest_of(start, end),
            }
        }
    }

    fn has_passed(&self, key: &Key) -> bool {
        self.passed.as_ref().is_some_and(|passed| match self.direction {
            Direction::Forward => key <= passed,
            Direction::Backward => key >= passed,
        })
    }

    fn rest_of(&self, start: &Key, end: &Key) -> Option<Entries> {
        let (mut lower, mut upper) = (Bound::Included(&start[..]), Bound::Excluded(&end[..]));
        let (near, far, near_bound) = match self.direction {
            Direction::Forward => (start, end, &mut lower),
            Direction::Backward => (end, start, &mut upper),
        };
        if let Some(passed) = self.passed.as_deref().filter(|_| self.has_passed(near)) {
            *near_bound = Bound::Excluded(passed);
        }
        (!self.has_passed(far)).then(|| self.contents.range(lower, upper, self.direction))
    }
}
