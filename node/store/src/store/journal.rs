//! The log of a member. It has the segments and records of any log, but what a record holds is its owner's business:
//! the set's entries, votes and truncations, in the order in which they came.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use duologue_governor::Mutex;

use super::Member;
use crate::error::StoreError;
use crate::key::Position;
use crate::log::{Enlistment, HEADER_BYTES, Place, Reader, Segments};

/// Each sync writes one record, and they are numbered in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordNumber(u64);

pub(crate) struct Journal {
    reader: Reader,
    records: Mutex<Records>,
    is_in_doubt: AtomicBool,
}

struct Records {
    /// Those that have not been written, each with room for its header. Only a full disk leaves more than one.
    unwritten: VecDeque<(Position, Vec<u8>)>,
    /// Whether the last of them can take more.
    is_open: bool,
    last: Position,
    durable: Position,
    places: VecDeque<Place>,
    /// The records up to here are no longer needed.
    released: Position,
}

impl Journal {
    pub fn new(segments: &Segments, durable: Position, places: Vec<Place>, was_cut: bool) -> Self {
        let (unwritten, released) = Default::default();
        let records = Records { unwritten, is_open: false, last: durable, durable, places: places.into(), released };
        let is_in_doubt = was_cut || segments.enlistment().is_some_and(|enlistment| enlistment.is_in_doubt);
        Self { reader: segments.reader(), records: Mutex::new(records), is_in_doubt: is_in_doubt.into() }
    }

    /// Has `write` make all that has been appended durable. Only one may call it at a time.
    pub fn write_with(
        &self,
        mut write: impl FnMut(&mut Vec<u8>, Position) -> Result<Place, StoreError>,
    ) -> Result<(), StoreError> {
        let mut records = self.records.lock();
        records.is_open = false;
        for _ in 0..records.unwritten.len() {
            let Some((number, mut record)) = records.unwritten.pop_front() else { break };
            drop(records);
            let written = write(&mut record, number);
            records = self.records.lock();
            let place = written.inspect_err(|_| records.unwritten.push_front((number, record)))?;
            records.places.push_back(place);
            records.durable = number;
        }
        Ok(())
    }

    /// Its part of the maintenance.
    pub fn tend(&self, segments: &mut Segments) -> Result<(), StoreError> {
        let (released, durable) = {
            let records = self.records.lock();
            (records.released, records.durable)
        };
        segments.reclaim(released, durable)?;
        let is_in_doubt = self.is_in_doubt.load(Relaxed);
        match segments.enlistment().filter(|stored| stored.is_in_doubt != is_in_doubt).cloned() {
            Some(stored) => match segments.set_enlistment(Some(Enlistment { is_in_doubt, ..stored })) {
                Err(StoreError::Full { .. }) => Ok(()),
                outcome => outcome,
            },
            None => Ok(()),
        }
    }
}

impl Member {
    fn journal(&self) -> &Journal {
        self.shared.journal.get().expect("a member has a journal")
    }

    /// Has `write` add to the next record, whose number it gives. It does not touch the disk.
    pub fn append(&self, write: impl FnOnce(&mut Vec<u8>)) -> RecordNumber {
        let records = &mut *self.journal().records.lock();
        if !std::mem::replace(&mut records.is_open, true) {
            records.last = records.last.next();
            records.unwritten.push_back((records.last, vec![0; HEADER_BYTES]));
        }
        write(&mut records.unwritten.back_mut().expect("one is open").1);
        RecordNumber(records.last.0)
    }

    /// Makes all that has been appended durable. After [`StoreError::Full`] it can be tried again.
    ///
    /// A quick sync holds up the caller's thread if `may_block` allows it, which is sooner done than waking another.
    pub async fn sync(&self, may_block: bool) -> Result<(), StoreError> {
        if !may_block {
            return self.shared.on_thread(|shared| shared.sync()).await;
        }
        let bytes = self.journal().records.lock().unwritten.iter().map(|(_, record)| record.len()).sum();
        self.shared.sync_from_event_loop(bytes).await
    }

    pub fn last_durable_record(&self) -> RecordNumber {
        RecordNumber(self.journal().records.lock().durable.0)
    }

    /// The durable records that have not been released, oldest first, each with its size.
    pub fn records(&self) -> Vec<(RecordNumber, usize)> {
        let places = &self.journal().records.lock().places;
        places.iter().map(|place| (RecordNumber(place.record.0), place.length)).collect()
    }

    /// Reads durable records, whose numbers must rise. `None` if one of them has been released.
    pub async fn read(&self, numbers: Vec<RecordNumber>) -> Result<Option<Vec<Bytes>>, StoreError> {
        let member = self.clone();
        self.shared
            .on_thread(move |shared| {
                let Some(places) = member.places_of(&numbers) else { return Ok(None) };
                let payloads = member.journal().reader.read(&places);
                // Its segment may have been reused meanwhile.
                member.places_of(&numbers).map(|_| shared.health.watch(payloads)).transpose()
            })
            .await
    }

    fn places_of(&self, numbers: &[RecordNumber]) -> Option<Vec<Place>> {
        let places = &self.journal().records.lock().places;
        let find = |number: &RecordNumber| places.binary_search_by_key(&number.0, |place| place.record.0).ok();
        numbers.iter().map(|number| find(number).map(|found| places[found])).collect()
    }

    /// Lets the segments go that have only records before `first_needed`, which must be durable.
    pub fn release_before(&self, first_needed: RecordNumber) {
        let records = &mut *self.journal().records.lock();
        assert!(first_needed.0 <= records.durable.0, "what stands in for released records is durable");
        records.released = records.released.max(Position(first_needed.0 - 1));
        records.places.drain(..records.places.partition_point(|place| place.record.0 < first_needed.0));
        self.shared.alarm.ring();
    }

    /// Whether a torn record has been cut, which may really have been a damaged one that was acknowledged. That is
    /// remembered over restarts, until [`Self::end_doubt`].
    pub fn is_in_doubt(&self) -> bool {
        self.journal().is_in_doubt.load(Relaxed)
    }

    pub fn end_doubt(&self) {
        self.journal().is_in_doubt.store(false, Relaxed);
        self.shared.alarm.ring();
    }
}
