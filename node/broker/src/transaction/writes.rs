//! A transaction's private writes, and reading the store under them.

use std::cmp::Ordering;
use std::iter::Peekable;
use std::ops::Bound;

use bytes::Bytes;
use duologue_store::{Batch, Direction, Key, MapKey, Snapshot, Sought, prefix_end};
use imbl::OrdMap;

use crate::Result;
use crate::record::Source;

#[derive(Clone)]
enum Write {
    /// The store does not have the key.
    Insert(Bytes),
    Put(Bytes),
    Delete,
}

impl Write {
    fn value(&self) -> Option<&Bytes> {
        match self {
            Self::Insert(value) | Self::Put(value) => Some(value),
            Self::Delete => None,
        }
    }
}

/// A persistent map, so a savepoint or a statement's view of it is a cheap copy.
#[derive(Clone, Default)]
pub(super) struct WriteSet {
    writes: OrdMap<MapKey, Write>,
    bytes: usize,
}

impl WriteSet {
    /// What an entry costs in memory, besides its key and value.
    pub const ENTRY_BYTES: usize = 96;

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `Some(None)` if the transaction has deleted the key.
    pub fn get(&self, key: &[u8]) -> Option<Option<&Bytes>> {
        self.writes.get(&Sought(key)).map(Write::value)
    }

    pub fn insert(&mut self, key: Key, value: Bytes) {
        self.set(key, Write::Insert(value));
    }

    pub fn put(&mut self, key: Key, value: Bytes) {
        self.set(key, Write::Put(value));
    }

    pub fn delete(&mut self, key: Key) {
        self.set(key, Write::Delete);
    }

    fn set(&mut self, key: Key, write: Write) {
        let fixed_bytes = Self::ENTRY_BYTES + key.len();
        let size = |write: &Write| fixed_bytes + write.value().map_or(0, Bytes::len);
        self.bytes += size(&write);
        let Some(old) = self.writes.get_mut(&Sought(&key)) else {
            self.writes.insert(MapKey(key), write);
            return;
        };
        self.bytes -= size(old);
        // Whether the store has the key was settled by the first write to it.
        match (matches!(old, Write::Insert(_)), write) {
            (true, Write::Insert(value) | Write::Put(value)) => *old = Write::Insert(value),
            (false, Write::Insert(value) | Write::Put(value)) => *old = Write::Put(value),
            (false, Write::Delete) => *old = Write::Delete,
            (true, Write::Delete) => {
                self.writes.remove(&Sought(&key));
                self.bytes -= fixed_bytes;
            }
        }
    }

    pub fn to_batch(&self) -> Batch {
        let mut batch = Batch::new();
        for (key, write) in &self.writes {
            let key = Key::from_slice(key);
            match write {
                Write::Insert(value) => batch.insert(key, value.clone()),
                Write::Put(value) => batch.put(key, value.clone()),
                Write::Delete => batch.delete(key),
            }
        }
        batch
    }
}

/// One snapshot of the store, under the writes that the transaction had made when the view was taken.
#[derive(Clone)]
pub struct View {
    pub(super) snapshot: Snapshot,
    pub(super) own: WriteSet,
}

impl View {
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match self.own.get(key) {
            Some(written) => Ok(written.cloned()),
            None => Ok(self.snapshot.get(key)?),
        }
    }

    pub fn range(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>, direction: Direction) -> Scan {
        let mut own = OwnScan {
            writes: self.own.writes.clone(),
            lower: lower.map(Key::from),
            upper: upper.map(Key::from),
            direction,
        };
        Scan { committed: self.snapshot.range(lower, upper, direction).peekable(), next_own: own.next(), own }
    }

    pub fn prefix(&self, prefix: &[u8]) -> Scan {
        let end = prefix_end(prefix);
        self.range(
            Bound::Included(prefix),
            end.as_deref().map_or(Bound::Unbounded, Bound::Excluded),
            Direction::Forward,
        )
    }
}

impl Source for View {
    fn fetch(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.get(key)
    }
}

/// The rows of a range of a [`View`], read lazily.
pub struct Scan {
    committed: Peekable<duologue_store::Scan>,
    own: OwnScan,
    next_own: Option<(Key, Option<Bytes>)>,
}

impl Iterator for Scan {
    type Item = Result<(Key, Bytes)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let own_against_committed = match (&self.next_own, self.committed.peek()) {
                (None, _) | (_, Some(Err(_))) => Ordering::Greater,
                (Some(_), None) => Ordering::Less,
                (Some((own, _)), Some(Ok((committed, _)))) => match self.own.direction {
                    Direction::Forward => own.cmp(committed),
                    Direction::Backward => committed.cmp(own),
                },
            };
            match own_against_committed {
                Ordering::Greater => return Some(self.committed.next()?.map_err(Into::into)),
                Ordering::Equal => drop(self.committed.next()),
                Ordering::Less => {}
            }
            if let Some((key, Some(value))) = std::mem::replace(&mut self.next_own, self.own.next()) {
                return Some(Ok((key, value)));
            }
        }
    }
}

/// Owns its map, so it seeks for each entry and moves a bound past it.
struct OwnScan {
    writes: OrdMap<MapKey, Write>,
    lower: Bound<Key>,
    upper: Bound<Key>,
    direction: Direction,
}

impl OwnScan {
    fn next(&mut self) -> Option<(Key, Option<Bytes>)> {
        let [lower, upper] = [&self.lower, &self.upper].map(|bound| bound.as_ref().map(|key| Sought(key)));
        let mut rest = self.writes.range((lower, upper));
        let (entry, passed) = match self.direction {
            Direction::Forward => (rest.next(), &mut self.lower),
            Direction::Backward => (rest.next_back(), &mut self.upper),
        };
        let (key, write) = entry?;
        *passed = Bound::Excluded(Key::from_slice(key));
        Some((Key::from_slice(key), write.value().cloned()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::ops::RangeBounds;

    use duologue_store::Store;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_view_reads_like_a_map_with_the_same_writes() {
        let (store, mut random) = (Store::in_memory(), StdRng::seed_from_u64(7));
        let mut model = BTreeMap::<Key, Bytes>::new();
        let any_key = |random: &mut StdRng| Key::from(&[random.random_range(0..24)][..]);
        for round in 0..200u8 {
            let mut own = WriteSet::default();
            for _ in 0..random.random_range(0..20) {
                let (key, value) = (any_key(&mut random), Bytes::from(vec![round]));
                if random.random() {
                    model.remove(&key);
                    own.delete(key);
                } else if model.insert(key.clone(), value.clone()).is_none() {
                    own.insert(key, value);
                } else {
                    own.put(key, value);
                }
            }
            let view = View { snapshot: store.snapshot(), own };
            let (lower, upper) = (any_key(&mut random), any_key(&mut random));
            let span = (Bound::Excluded(&lower[..]), Bound::Included(&upper[..]));
            let mut expected: Vec<_> =
                model.clone().into_iter().filter(|(key, _)| RangeBounds::<[u8]>::contains(&span, &key[..])).collect();
            for direction in [Direction::Forward, Direction::Backward] {
                assert_eq!(view.range(span.0, span.1, direction).map(Result::unwrap).collect::<Vec<_>>(), expected);
                expected.reverse();
            }
            store.commit(view.own.to_batch()).unwrap();
        }
    }
}
