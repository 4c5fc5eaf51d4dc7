//! Appending records.

use std::collections::VecDeque;
use std::sync::Arc;

use duologue_governor::Mutex;

use super::place::Place;
use super::record::{HEADER_BYTES, end_mark, seal, sealed_length};
use crate::disk::DiskFile;
use crate::error::StoreError;
use crate::key::Position;

/// An open segment that the manifest lists.
pub(super) struct Segment {
    pub file: Box<dyn DiskFile>,
    pub number: u64,
    pub salt: u64,
    pub length: u64,
}

/// What passes between the writer and the maintenance. Its lock is never held over I/O.
#[derive(Default)]
pub(super) struct Exchange {
    /// Unused segments, in order.
    pub spares: VecDeque<Segment>,
    /// The last position of each full segment, from the manifest's first on.
    pub full: VecDeque<Position>,
    pub spare_wanted: bool,
}

pub(crate) struct Writer {
    pub(super) segment: Segment,
    /// Where the end mark is, and the next record goes.
    pub(super) offset: u64,
    pub(super) durable: Position,
    pub(super) exchange: Arc<Mutex<Exchange>>,
}

impl Writer {
    /// Writes and syncs the commits up to `last`, which follow room for a header in `buffer`.
    ///
    /// After [`StoreError::Full`] the log and `buffer` are as they were.
    pub fn append(&mut self, buffer: &mut Vec<u8>, last: Position) -> Result<Place, StoreError> {
        assert!(last > self.durable, "a record has the commits after those of the one before it");
        if self.offset > 0 && self.offset + sealed_length(buffer.len()) as u64 > self.segment.length {
            self.move_to_spare();
        }
        let length = buffer.len();
        seal(buffer, self.segment.salt, self.durable, last);
        if let Err(error) = self.segment.file.write_at(self.offset, buffer) {
            if let StoreError::Full { .. } = error {
                buffer.truncate(length);
                self.end_here()?;
            }
            return Err(error);
        }
        self.segment.file.sync()?;
        let place = Place { record: last, segment: self.segment.number, offset: self.offset, length };
        self.offset += (buffer.len() - HEADER_BYTES) as u64;
        self.durable = last;
        Ok(place)
    }

    pub fn durable(&self) -> Position {
        self.durable
    }

    /// Takes back a record that was written in part.
    fn end_here(&self) -> Result<(), StoreError> {
        let Segment { file, salt, length, .. } = &self.segment;
        file.truncate((*length).max(self.offset + HEADER_BYTES as u64))?;
        file.write_at(self.offset, &end_mark(*salt, self.durable, self.durable))?;
        file.sync()
    }

    /// What it can still write without taking any space.
    pub fn room(&self) -> u64 {
        let spare = self.exchange.lock().spares.front().map_or(0, |spare| spare.length);
        self.segment.length.saturating_sub(self.offset).max(spare)
    }

    /// Lets the next checkpoint give back what a large record has added to the current segment.
    pub fn leave_outgrown_segment(&mut self) {
        if self.offset > self.segment.length {
            self.move_to_spare();
        }
    }

    /// Asks for a spare segment if one will soon be needed. Returns whether the request is new.
    pub fn request_spare(&self) -> bool {
        if self.offset < self.segment.length / 2 {
            return false;
        }
        let mut exchange = self.exchange.lock();
        exchange.spares.is_empty() && !std::mem::replace(&mut exchange.spare_wanted, true)
    }

    fn move_to_spare(&mut self) {
        let mut exchange = self.exchange.lock();
        if let Some(spare) = exchange.spares.pop_front() {
            exchange.full.push_back(self.durable);
            self.segment = spare;
            self.offset = 0;
        }
    }
}
