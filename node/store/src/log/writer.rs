//! Appending records.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::record::{HEADER_BYTES, seal, sealed_length};
use crate::{DiskFile, Position, StoreError};

/// An open segment that the manifest lists.
pub(super) struct Segment {
    pub file: Box<dyn DiskFile>,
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
    pub fn append(&mut self, buffer: &mut Vec<u8>, last: Position) -> Result<(), StoreError> {
        if self.offset > 0 && self.offset + sealed_length(buffer.len()) as u64 > self.segment.length {
            self.move_to_spare();
        }
        seal(buffer, self.segment.salt, self.durable, last);
        self.segment.file.write_at(self.offset, buffer)?;
        self.segment.file.sync()?;
        self.offset += (buffer.len() - HEADER_BYTES) as u64;
        self.durable = last;
        Ok(())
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
