//! Remembers stretches of keys that are known to be empty.
//!
//! A table that is drained from its head leaves deleted keys there, in memory and in the engine, until compaction
//! removes them. Without this, each read of the head would step over all of them again.

use std::ops::Bound;

use crate::Key;

/// Every write is checked against each of them.
const MOST_GAPS: usize = 8;

/// No key from `start` up to, and without, `end` has existed at any version from `since` on.
struct Gap {
    start: Key,
    end: Key,
    since: u64,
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
            for key in written {
                for gap in self.known.iter_mut().filter(|gap| gap.start <= *key && *key < gap.end) {
                    gap.end.clone_from(key);
                }
            }
            self.known.retain(|gap| gap.start < gap.end);
        }
        self.version += 1;
        self.version
    }

    /// Where a forward scan of this version, from `lower`, can begin instead.
    pub fn skip(&self, lower: &Bound<Key>, version: u64) -> Option<Key> {
        let (Bound::Included(from) | Bound::Excluded(from)) = lower else { return None };
        let covering = self.known.iter().filter(|gap| gap.since <= version && gap.start <= *from && *from < gap.end);
        covering.map(|gap| &gap.end).max().cloned()
    }

    /// A scan of this version found nothing from `lower` up to `end`. Of an older version that may no longer hold.
    pub fn learn(&mut self, lower: &Bound<Key>, end: &Key, version: u64) {
        let start = match lower {
            Bound::Included(key) => key.clone(),
            Bound::Excluded(key) => key.iter().copied().chain([0]).collect(),
            Bound::Unbounded => return,
        };
        if version != self.version || start >= *end {
            return;
        }
        self.known.retain(|gap| !(start <= gap.start && gap.end <= *end));
        if self.known.len() == MOST_GAPS {
            self.known.remove(0);
        }
        self.known.push(Gap { start, end: end.clone(), since: version });
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Bound::{Excluded, Included};

    use super::*;

    fn key(byte: u8) -> Key {
        Key::from_slice(&[byte])
    }

    #[test]
    fn a_gap_serves_the_versions_from_its_own_on_and_shrinks_with_writes() {
        let mut gaps = Gaps::default();
        let (older, version) = (gaps.advance([].iter()), gaps.advance([].iter()));
        gaps.learn(&Included(key(10)), &key(50), version);
        assert_eq!(gaps.skip(&Included(key(10)), version), Some(key(50)));
        assert_eq!(gaps.skip(&Excluded(key(20)), version), Some(key(50)));
        assert_eq!(gaps.skip(&Included(key(9)), version), None);
        assert_eq!(gaps.skip(&Included(key(10)), older), None);

        let later = gaps.advance([key(60), key(30)].iter());
        assert_eq!(gaps.skip(&Included(key(10)), later), Some(key(30)));
        let last = gaps.advance([key(10)].iter());
        assert_eq!(gaps.skip(&Included(key(10)), last), None);
    }

    #[test]
    fn a_scan_of_an_old_version_teaches_nothing() {
        let mut gaps = Gaps::default();
        let (old, new) = (gaps.advance([].iter()), gaps.advance([key(20)].iter()));
        gaps.learn(&Included(key(10)), &key(50), old);
        assert_eq!(gaps.skip(&Included(key(10)), new), None);
    }
}
