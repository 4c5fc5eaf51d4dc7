//! Who has a claim on which keys and ranges. Finding those on a target costs the same however many there are elsewhere.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use duologue_store::Key;
use smallvec::SmallVec;

use super::LockTarget;

/// Sorted.
type Claimants<T> = SmallVec<[T; 1]>;

pub(super) struct Claims<T> {
    keys: BTreeMap<Key, Claimants<T>>,
    /// Each entry holds from its key up to the next one's, and differs from the one before it. The last is empty.
    stretches: BTreeMap<Key, Claimants<T>>,
}

impl<T> Default for Claims<T> {
    fn default() -> Self {
        Self { keys: BTreeMap::new(), stretches: BTreeMap::new() }
    }
}

impl<T: Copy + Ord> Claims<T> {
    /// Not those on ranges that include it.
    pub fn on_key(&self, key: &Key) -> &[T] {
        self.keys.get(key).map_or(&[], |claimants| claimants)
    }

    /// One that is on several of the target's keys may come more than once.
    pub fn overlapping<'a>(&'a self, target: &'a LockTarget) -> impl Iterator<Item = T> + 'a {
        let (on_key, range) = match target {
            LockTarget::Key(key) => (self.on_key(key), None),
            LockTarget::Range { start, end } => (&[][..], (start < end).then_some(start..end)),
        };
        let within = range.into_iter().flat_map(|range| self.keys.range::<Key, _>(range)).map(|(_, its)| &its[..]);
        std::iter::once(on_key).chain(within).chain(self.stretches_of(target)).flatten().copied()
    }

    /// Whether every key of the target lies in a range with a claim that `is_meant` picks.
    pub fn is_covered(&self, target: &LockTarget, is_meant: impl Fn(&T) -> bool) -> bool {
        self.stretches_of(target).all(|claimants| claimants.iter().any(&is_meant))
    }

    pub fn add(&mut self, target: &LockTarget, claimant: T) {
        self.change(target, |claimants| {
            if let Err(place) = claimants.binary_search(&claimant) {
                claimants.insert(place, claimant);
            }
        });
    }

    pub fn remove(&mut self, target: &LockTarget, is_meant: impl Fn(&T) -> bool) {
        self.change(target, |claimants| claimants.retain(|claimant| !is_meant(claimant)));
    }

    fn change(&mut self, target: &LockTarget, change: impl Fn(&mut Claimants<T>)) {
        use std::collections::btree_map::Entry;
        match target {
            LockTarget::Key(key) => {
                let mut entry = match self.keys.entry(key.clone()) {
                    Entry::Occupied(entry) => entry,
                    vacant => vacant.insert_entry(Claimants::new()),
                };
                change(entry.get_mut());
                if entry.get().is_empty() {
                    entry.remove();
                }
            }
            LockTarget::Range { start, end } if start < end => {
                for edge in [start, end] {
                    self.stretches.insert(edge.clone(), Claimants::from_slice(self.stretch_at(edge)));
                }
                self.stretches.range_mut::<Key, _>(start..end).for_each(|(_, claimants)| change(claimants));
                let before = self.stretches.range::<Key, _>(..start).next_back();
                let mut before = before.map(|(_, claimants)| claimants.clone()).unwrap_or_default();
                let is_same = |_: &Key, its: &mut Claimants<T>| std::mem::replace(&mut before, its.clone()) == *its;
                self.stretches.extract_if(start.clone()..=end.clone(), is_same).for_each(drop);
            }
            LockTarget::Range { .. } => {}
        }
    }

    fn stretch_at(&self, key: &Key) -> &[T] {
        self.stretches.range::<Key, _>((Unbounded, Included(key))).next_back().map_or(&[], |(_, claimants)| claimants)
    }

    fn stretches_of<'a>(&'a self, target: &'a LockTarget) -> impl Iterator<Item = &'a [T]> {
        let (first, later) = match target {
            LockTarget::Key(key) => (Some(key), None),
            LockTarget::Range { start, end } if start < end => (Some(start), Some((Excluded(start), Excluded(end)))),
            LockTarget::Range { .. } => (None, None),
        };
        let later = later.into_iter().flat_map(|bounds| self.stretches.range::<Key, _>(bounds));
        first.map(|key| self.stretch_at(key)).into_iter().chain(later.map(|(_, claimants)| &claimants[..]))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_finds_what_a_search_of_all_claims_finds_and_keeps_nothing_in_the_end() {
        let (mut claims, mut all, mut random) = (Claims::default(), Vec::new(), StdRng::seed_from_u64(5));
        let key = |byte: u8| Key::from_slice(&[byte]);
        for claimant in 0..2000 {
            let (start, end) = (random.random_range(0..20), random.random_range(0..20));
            let (target, keys) = match random.random() {
                true => (LockTarget::Key(key(start)), start..start + 1),
                false => (LockTarget::Range { start: key(start), end: key(end) }, start..end),
            };
            let overlaps = |its: &std::ops::Range<u8>| its.clone().any(|byte| keys.contains(&byte));
            let expected: BTreeSet<_> = all.iter().filter(|(_, its, _)| overlaps(its)).map(|(.., who)| *who).collect();
            assert_eq!(claims.overlapping(&target).collect::<BTreeSet<_>>(), expected);
            claims.add(&target, claimant);
            all.push((target, keys, claimant));
            if all.len() > 6 {
                let (target, _, who) = all.swap_remove(random.random_range(0..all.len()));
                claims.remove(&target, |its| *its == who);
            }
        }
        all.into_iter().for_each(|(target, _, who)| claims.remove(&target, |its| *its == who));
        assert!(claims.keys.is_empty() && claims.stretches.is_empty());
    }
}
