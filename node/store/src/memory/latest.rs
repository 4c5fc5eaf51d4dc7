//! Remembers the latest values of the small records that were last written or read.
//!
//! A statement and the actors that it wakes read the same few records many times. Finding one here takes a fraction of
//! a search of the recent changes.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::batch::Operation;
use crate::key::Key;

/// Few, so that they stay in the processor's cache.
const SLOTS: usize = 1024;
/// More is most likely a message, which is read once.
const MOST_VALUE_BYTES: usize = 160;

/// Each key has one slot, which it takes from whichever had it. An empty slot says that the empty key has no value.
pub(crate) struct Latest(Box<[(Key, Option<Bytes>)]>);

impl Default for Latest {
    fn default() -> Self {
        Self(vec![Default::default(); SLOTS].into())
    }
}

fn slot_of(key: &[u8]) -> usize {
    xxh3_64(key) as usize % SLOTS
}

impl Latest {
    /// `None` if it is not known.
    pub fn get(&self, key: &[u8]) -> Option<Option<Bytes>> {
        let (known, value) = &self.0[slot_of(key)];
        (known[..] == *key).then(|| value.clone())
    }

    pub fn set(&mut self, key: &[u8], value: Option<&Bytes>) {
        if value.is_some_and(|value| value.len() > MOST_VALUE_BYTES) {
            return self.forget(key);
        }
        self.0[slot_of(key)] = (Key::from_slice(key), value.cloned());
    }

    /// For a batch that is about to be applied. If that fails, all must be forgotten.
    pub fn follow(&mut self, operations: &[Operation]) {
        for operation in operations {
            match operation {
                Operation::Put { key, value } | Operation::Insert { key, value } => self.set(key, Some(value)),
                Operation::Delete { key } => self.set(key, None),
                Operation::Transfer { from, to, .. } => [from, to].into_iter().for_each(|key| self.forget(key)),
            }
        }
    }

    fn forget(&mut self, key: &[u8]) {
        let slot = &mut self.0[slot_of(key)];
        if slot.0[..] == *key {
            *slot = Default::default();
        }
    }
}
