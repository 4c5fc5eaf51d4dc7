//! Remembers the latest values of the small records that were last written or read.
//!
//! A statement and the actors that it wakes read the same few records many times. Finding one here takes a fraction of
//! a search of the recent changes.

use bytes::Bytes;

use crate::batch::Operation;
use crate::memory::map_key::Head;

/// Few slots, so that they stay in the processor's cache.
const SLOT_BITS: u32 = 10;
/// More is most likely a message, which is read once.
const MOST_VALUE_BYTES: usize = 160;

/// Each short key has one slot, which it takes from whichever had it. An empty slot says that the empty key has no value.
pub(crate) struct Latest(Box<[(Head, Option<Bytes>)]>);

const EMPTY: (Head, Option<Bytes>) = (Head::EMPTY, None);

impl Default for Latest {
    fn default() -> Self {
        Self(vec![EMPTY; 1 << SLOT_BITS].into())
    }
}

#[inline]
fn slot_of(key: &Head) -> usize {
    (key.digest() >> (u64::BITS - SLOT_BITS)) as usize
}

impl Latest {
    /// `None` if it is not known.
    #[inline]
    pub fn get(&self, key: &Head) -> Option<Option<Bytes>> {
        let (known, value) = &self.0[slot_of(key)];
        (known == key).then(|| value.clone())
    }

    pub fn set(&mut self, key: &Head, value: Option<&Bytes>) {
        if key.whole().is_none() || value.is_some_and(|value| value.len() > MOST_VALUE_BYTES) {
            return self.forget(key);
        }
        self.0[slot_of(key)] = (*key, value.cloned());
    }

    /// For a batch that is about to be applied. If that fails, all must be forgotten.
    pub fn follow(&mut self, operations: &[Operation]) {
        for operation in operations {
            match operation {
                Operation::Put { key, value } | Operation::Insert { key, value } => {
                    self.set(&Head::of(key), Some(value))
                }
                Operation::Delete { key } => self.set(&Head::of(key), None),
                Operation::Transfer { from, to, .. } => {
                    [from, to].into_iter().for_each(|key| self.forget(&Head::of(key)))
                }
            }
        }
    }

    fn forget(&mut self, key: &Head) {
        let slot = &mut self.0[slot_of(key)];
        if slot.0 == *key {
            *slot = EMPTY;
        }
    }
}
