//! Remembers stretches of keys that are known to be empty.
//!
//! A table that is drained from its head leaves deleted keys there, in memory and in the engine, until compaction
//! removes them. Without this, each read of the head would step over all of them again.

use std::ops::{Bound, RangeInclusive};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::key::{Direction, Key, KeyRange};

/// Every write is checked against each of them.
const MOST_GAPS: usize = 8;

/// Names the keys that a reader hides from itself. A later generation of the same id hides at least as many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MaskId {
    id: u64,
    generation: u64,
}

impl MaskId {
    /// One that nothing else in the process has had.
    pub fn unique() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self { id: LAST.fetch_add(1, Ordering::Relaxed) + 1, generation: 0 }
    }

    pub fn hide_more(&mut self) {
        self.generation += 1;
    }
}

/// Who asks, or has learned something.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub version: u64,
    pub direction: Direction,
    pub mask: Option<MaskId>,
}

/// No key from `start` up to, and without, `end` has existed since `learned` found that out, but for those in its mask.
struct Gap {
    start: Key,
    end: Key,
    learned: Reader,
    /// Every key in it has one of these heads, which rules out most at once.
    heads: RangeInclusive<u64>,
}

impl Gap {
    fn serves(&self, reader: Reader) -> bool {
        let is_masked =
            |mask: MaskId| reader.mask.is_some_and(|its| its.id == mask.id && its.generation >= mask.generation);
        self.learned.version <= reader.version && self.learned.mask.is_none_or(is_masked)
    }
}

/// Shared by the current state and all of its snapshots.
#[derive(Default)]
pub(crate) struct Gaps {
    /// That of the current state.
    version: u64,
    /// The last to be used comes last.
    known: Vec<Gap>,
}

impl Gaps {
    /// Takes in a batch that writes these keys, and gives the version that it makes.
    pub fn advance<'k>(&mut self, written: impl Iterator<Item = &'k Key>) -> u64 {
        if !self.known.is_empty() {
            let mut has_shrunk = false;
            for key in written {
                let head = head(key);
                let has_key = |gap: &&mut Gap| gap.heads.contains(&head) && gap.start <= *key && *key < gap.end;
                // What is kept is the part that its scans come to first.
                for gap in self.known.iter_mut().filter(has_key) {
                    has_shrunk = true;
                    match gap.learned.direction {
                        Direction::Forward => gap.end.clone_from(key),
                        Direction::Backward => gap.start = just_after(key),
                    }
                }
            }
            self.known.retain(|gap| !has_shrunk || gap.start < gap.end);
        }
        self.version += 1;
        self.version
    }

    pub fn advance_past_unknown_writes(&mut self) -> u64 {
        self.known.clear();
        self.advance([].iter())
    }

    /// Moves the bound at which a scan begins past a gap, if there is one.
    pub fn skip(&self, range: &mut KeyRange, reader: Reader) -> bool {
        let gaps = self.known.iter().filter(|gap| gap.serves(reader));
        match (reader.direction, &mut range.lower, &mut range.upper) {
            (Direction::Forward, lower, _) => {
                let (Bound::Included(from) | Bound::Excluded(from)) = &*lower else { return false };
                let end = gaps.filter(|gap| gap.start <= *from && *from < gap.end).map(|gap| &gap.end).max();
                end.map(|end| *lower = Bound::Included(end.clone())).is_some()
            }
            (Direction::Backward, _, upper) => {
                let Bound::Excluded(from) = &*upper else { return false };
                let start = gaps.filter(|gap| gap.start < *from && *from <= gap.end).map(|gap| &gap.start).min();
                start.map(|start| *upper = Bound::Excluded(start.clone())).is_some()
            }
        }
    }

    /// A scan of `range` found nothing before `first`. Of an older version that may no longer hold.
    pub fn learn(&mut self, range: &KeyRange, first: Option<&Key>, learned: Reader) {
        let start = match (learned.direction, first, &range.lower) {
            (Direction::Backward, Some(key), _) | (_, _, Bound::Excluded(key)) => just_after(key),
            (_, _, Bound::Included(key)) => key.clone(),
            (_, _, Bound::Unbounded) => return,
        };
        let end = match (learned.direction, first, &range.upper) {
            (Direction::Forward, Some(key), _) | (_, _, Bound::Included(key) | Bound::Excluded(key)) => key.clone(),
            (_, _, Bound::Unbounded) => return,
        };
        if learned.version != self.version || start >= end {
            return;
        }
        let owner = |reader: &Reader| reader.mask.map(|mask| mask.id);
        self.known.retain(|gap| !(start <= gap.start && gap.end <= end && owner(&gap.learned) == owner(&learned)));
        if self.known.len() == MOST_GAPS {
            self.known.remove(0);
        }
        self.known.push(Gap { heads: head(&start)..=head(&end), start, end, learned });
    }
}

/// The first eight bytes, filled up with zeros. A later key never has a lesser head.
fn head(key: &[u8]) -> u64 {
    u64::from_be_bytes(
        key.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| key.get(at).copied().unwrap_or(0))),
    )
}

fn just_after(key: &Key) -> Key {
    key.iter().copied().chain([0]).collect()
}

#[cfg(test)]
mod tests {
    use std::ops::Bound::{Excluded, Included};

    use super::*;

    fn key(byte: u8) -> Key {
        Key::from_slice(&[byte])
    }

    fn range(start: u8, end: u8) -> KeyRange {
        KeyRange { lower: Included(key(start)), upper: Excluded(key(end)) }
    }

    fn forward(version: u64) -> Reader {
        Reader { version, direction: Direction::Forward, mask: None }
    }

    /// The first bytes of the bounds that are left.
    fn skipped(gaps: &Gaps, mut range: KeyRange, reader: Reader) -> Option<(u8, u8)> {
        gaps.skip(&mut range, reader).then(|| match range.bounds() {
            (Included(start), Excluded(end)) => (start[0], end[0]),
            other => panic!("{other:?}"),
        })
    }

    #[test]
    fn a_gap_serves_the_versions_from_its_own_on_and_shrinks_with_writes() {
        let mut gaps = Gaps::default();
        let (older, version) = (gaps.advance([].iter()), gaps.advance([].iter()));
        gaps.learn(&range(10, 99), Some(&key(50)), forward(version));
        assert_eq!(skipped(&gaps, range(10, 99), forward(version)), Some((50, 99)));
        assert_eq!(skipped(&gaps, range(20, 99), forward(version)), Some((50, 99)));
        assert_eq!(skipped(&gaps, range(9, 99), forward(version)), None);
        assert_eq!(skipped(&gaps, range(10, 99), forward(older)), None);

        let later = gaps.advance([key(60), key(30)].iter());
        assert_eq!(skipped(&gaps, range(10, 99), forward(later)), Some((30, 99)));
        let last = gaps.advance([key(10)].iter());
        assert_eq!(skipped(&gaps, range(10, 99), forward(last)), None);
    }

    #[test]
    fn a_gap_at_the_end_of_a_range_shrinks_towards_that_end() {
        let mut gaps = Gaps::default();
        let backward = |version| Reader { direction: Direction::Backward, ..forward(version) };
        gaps.learn(&range(10, 99), Some(&key(50)), backward(0));
        assert_eq!(skipped(&gaps, range(10, 99), backward(0)), Some((10, 50)));
        let later = gaps.advance([key(70)].iter());
        assert_eq!(skipped(&gaps, range(10, 99), backward(later)), Some((10, 70)));
    }

    #[test]
    fn a_scan_of_an_old_version_teaches_nothing() {
        let mut gaps = Gaps::default();
        let (old, new) = (gaps.advance([].iter()), gaps.advance([key(20)].iter()));
        gaps.learn(&range(10, 99), Some(&key(50)), forward(old));
        assert_eq!(skipped(&gaps, range(10, 99), forward(new)), None);
    }

    #[test]
    fn what_a_mask_hides_is_skipped_only_under_that_mask() {
        let mut gaps = Gaps::default();
        let masked = |id, generation| Reader { mask: Some(MaskId { id, generation }), ..forward(0) };
        gaps.learn(&range(10, 99), Some(&key(50)), masked(1, 5));
        let readers = [masked(1, 5), masked(1, 6), masked(1, 4), masked(2, 5), forward(0)];
        assert_eq!(readers.map(|reader| gaps.skip(&mut range(10, 99), reader)), [true, true, false, false, false]);
    }
}
