//! The records of a transmission queue.

use bytes::Bytes;
use duologue_store::{Batch, Key};
use duologue_txn::fatal::Result;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Serial};

use super::keys;
use crate::dialog::{Bodies, Labels, OutboxHeader};

/// One endpoint's part of a transmission queue.
#[derive(Clone, Copy)]
pub(crate) struct Outbox {
    pub database: DatabaseId,
    pub serial: Serial,
}

/// A bundle in it.
pub(crate) struct Entry {
    pub first: u64,
    pub header: OutboxHeader,
    pub bodies: Bodies,
}

impl Entry {
    pub fn new(first: u64, stored: Bytes) -> Result<Self> {
        OutboxHeader::split(stored).map(|(header, bodies)| Self { first, header, bodies })
    }

    pub fn end(&self) -> u64 {
        self.first + self.bodies.count() as u64
    }

    pub fn message(&self, sequence: u64) -> Result<(Labels, Bytes)> {
        self.bodies.get((sequence - self.first) as usize)
    }

    /// The record of one of its messages by itself.
    pub fn record_of(&self, sequence: u64) -> Result<Bytes> {
        self.message(sequence).map(|(labels, body)| self.header.with_body(&labels, &body))
    }
}

impl Outbox {
    pub fn key(self, first: u64) -> Key {
        keys::outbox(self.database, self.serial, first)
    }

    pub fn entry(self, source: &impl Source, first: u64) -> Result<Option<Entry>> {
        source.fetch(&self.key(first))?.map(|stored| Entry::new(first, stored)).transpose()
    }

    /// Removes the entry's messages below `next`. The others are stored one by one, so that a receiver who takes a few
    /// at a time does not have them written again each time.
    pub fn let_go(self, entry: &Entry, next: u64, batch: &mut Batch) -> Result<()> {
        batch.delete(self.key(entry.first));
        for sequence in next..entry.end() {
            batch.insert(self.key(sequence), entry.record_of(sequence)?);
        }
        Ok(())
    }
}
