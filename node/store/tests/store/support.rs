//! Small stores, and a seeded workload with the map that it should produce.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use duologue_store::sim::{ManualClock, SimDisk};
use duologue_store::{Batch, Key, Options, Position, Scan, Store, StoreError};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Map = BTreeMap<Key, Bytes>;

/// Sizes at which a few commits fill a segment or call for a checkpoint.
pub fn tiny() -> Options {
    Options {
        segment_bytes: 512,
        checkpoint_memory_bytes: 4096,
        checkpoint_log_bytes: 900,
        table_bytes: 1024,
        reserve_bytes: 0,
        background: false,
        ..Options::default()
    }
}

pub fn open(disk: &SimDisk) -> Result<Store, StoreError> {
    disk.open_store(Arc::new(ManualClock::default()), tiny())
}

pub fn key(text: &str) -> Key {
    text.as_bytes().into()
}

pub fn value(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

pub fn batch(fill: impl FnOnce(&mut Batch)) -> Batch {
    let mut batch = Batch::new();
    fill(&mut batch);
    batch
}

pub fn put(store: &Store, name: &str, text: &str) -> Position {
    store.commit(batch(|batch| batch.put(key(name), value(text)))).unwrap()
}

pub fn entries(scan: Scan) -> Vec<(Key, Bytes)> {
    scan.collect::<Result<_, _>>().unwrap()
}

pub fn contents(store: &Store) -> Map {
    entries(store.snapshot().prefix(b"")).into_iter().collect()
}

pub struct Workload {
    pub random: Xoshiro256PlusPlus,
    /// What the store holds after the batches so far, once dropped prefixes are gone.
    pub expected: Map,
    /// The first bytes that keys may have. A dropped one is replaced by one never used.
    prefixes: [u8; 3],
    keys_in_prefix: u8,
}

impl Workload {
    pub fn new(seed: u64, keys_in_prefix: u8) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { random, expected: Map::new(), prefixes: [0, 1, 2], keys_in_prefix }
    }

    pub fn key(&mut self) -> Key {
        let prefix = self.prefixes[self.random.random_range(0..3)];
        let number = self.random.random_range(0..self.keys_in_prefix);
        // Some keys are too long to be held inline.
        let length = if number.is_multiple_of(7) { 45 } else { 1 };
        std::iter::once(prefix).chain(std::iter::repeat_n(0xFF - number, length)).collect()
    }

    fn value(&mut self) -> Bytes {
        let longest = if self.random.random_ratio(1, 30) { 900 } else { 30 };
        let length = self.random.random_range(0..longest);
        (0..length).map(|_| self.random.random::<u8>()).collect()
    }

    pub fn is_live(&self, key: &[u8]) -> bool {
        self.prefixes.contains(&key[0])
    }

    pub fn batch(&mut self) -> Batch {
        let mut batch = Batch::new();
        for _ in 0..self.random.random_range(1..5) {
            self.add_operation(&mut batch);
        }
        batch
    }

    fn add_operation(&mut self, batch: &mut Batch) {
        let (key, other, value) = (self.key(), self.key(), self.value());
        let old = self.expected.remove(&key);
        match (self.random.random_range(0..100), old) {
            (0, _) if self.prefixes[2] < 0xFE => {
                batch.drop_prefix(key[..1].into());
                self.expected.retain(|kept, _| kept[0] != key[0]);
                let unused = self.prefixes[2] + 1;
                self.prefixes = self.prefixes.map(|prefix| if prefix == key[0] { unused } else { prefix });
                self.prefixes.sort_unstable();
            }
            (..30, _) => batch.delete(key),
            (..60, Some(old)) if !self.expected.contains_key(&other) => {
                let skip = self.random.random_range(0..=old.len());
                self.expected.insert(other.clone(), [&value[..], &old[skip..]].concat().into());
                batch.transfer(key, other, skip, value);
            }
            (..85, None) => {
                self.expected.insert(key.clone(), value.clone());
                batch.insert(key, value);
            }
            _ => {
                self.expected.insert(key.clone(), value.clone());
                batch.put(key, value);
            }
        }
    }
}
