//! Which entries the log has, and in which records. It is rebuilt at a start by following the items again.

use std::collections::VecDeque;
use std::ops::Range;

use duologue_store::RecordNumber;

use crate::format::{EntryId, Item, Vote};

/// Bounds the index's memory, where the entries are so small that their bytes do not.
const MOST_KEPT_ENTRIES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Slot {
    pub id: EntryId,
    pub record: RecordNumber,
    /// The bytes of all entries up to this one, purged ones too.
    end: u64,
}

#[derive(Default)]
pub struct Index {
    pub vote: Option<Vote>,
    pub purged: Option<EntryId>,
    purged_bytes: u64,
    slots: VecDeque<Slot>,
}

impl Index {
    pub fn follow(&mut self, item: &Item, record: RecordNumber, bytes: usize) {
        match item {
            Item::Entry(entry) => self.slots.push_back(Slot { id: entry.id, record, end: self.end() + bytes as u64 }),
            Item::Vote(vote) => self.vote = Some(*vote),
            Item::TruncateAfter(index) => self.slots.truncate(self.count_up_to(*index)),
            Item::PurgeTo(id) => {
                self.purged_bytes = self.end_of(Some(id.index));
                self.slots.drain(..self.count_up_to(Some(id.index)));
                self.purged = Some(*id);
            }
        }
    }

    pub fn last(&self) -> Option<EntryId> {
        self.slots.back().map(|slot| slot.id).or(self.purged)
    }

    pub fn first_record(&self) -> Option<RecordNumber> {
        self.slots.front().map(|slot| slot.record)
    }

    /// As many of the range's first entries as fit into `most_bytes`, and at least one.
    pub fn slots(&self, range: Range<u64>, most_bytes: u64) -> impl Iterator<Item = Slot> {
        let before = range.start.checked_sub(1);
        let limit = self.end_of(before).saturating_add(most_bytes);
        let slots = self.slots.range(self.count_up_to(before)..).enumerate();
        slots
            .take_while(move |(place, slot)| slot.id.index < range.end && (*place == 0 || slot.end <= limit))
            .map(|(_, slot)| *slot)
    }

    /// The bytes of all entries so far.
    pub fn end(&self) -> u64 {
        self.slots.back().map_or(self.purged_bytes, |slot| slot.end)
    }

    /// The bytes up to an entry, or up to the first that is kept.
    pub fn end_of(&self, index: Option<u64>) -> u64 {
        self.count_up_to(index).checked_sub(1).map_or(self.purged_bytes, |place| self.slots[place].end)
    }

    /// The index up to which entries must go for about `bytes` to be left.
    pub fn excess_over(&self, bytes: u64) -> Option<u64> {
        let count = self.slots.partition_point(|slot| self.end() - slot.end >= bytes);
        let count = count.max(self.slots.len().saturating_sub(MOST_KEPT_ENTRIES));
        count.checked_sub(1).map(|place| self.slots[place].id.index)
    }

    fn count_up_to(&self, index: Option<u64>) -> usize {
        self.slots.partition_point(|slot| Some(slot.id.index) <= index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{Entry, Payload};

    fn id(index: u64) -> EntryId {
        EntryId { term: 1, leader: 1.into(), index }
    }

    /// Entries 1 to 10, of 100 bytes each, of which the first two are purged.
    fn sample() -> Index {
        let (mut index, record) = (Index::default(), RecordNumber::default());
        (1..=10).for_each(|at| index.follow(&Item::Entry(Entry { id: id(at), payload: Payload::Blank }), record, 100));
        index.follow(&Item::PurgeTo(id(2)), record, 5);
        index
    }

    #[test]
    fn a_read_is_bounded_by_bytes_but_never_empty() {
        let read = |range, bytes| sample().slots(range, bytes).map(|slot| slot.id.index).collect::<Vec<_>>();
        assert_eq!(read(4..99, 250), [4, 5]);
        assert_eq!(read(4..99, 1), [4]);
        assert_eq!(read(0..5, u64::MAX), [3, 4]);
    }

    #[test]
    fn bytes_are_counted_over_purges_and_truncations() {
        let mut index = sample();
        assert_eq!((index.end_of(None), index.end_of(Some(3)), index.end()), (200, 300, 1000));
        assert_eq!([800, 300, 0].map(|bytes| index.excess_over(bytes)), [None, Some(7), Some(10)]);
        index.follow(&Item::TruncateAfter(Some(2)), RecordNumber::default(), 3);
        assert_eq!((index.last(), index.end()), (Some(id(2)), 200));
    }
}
