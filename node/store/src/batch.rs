//! The changes of one commit.

use bytes::Bytes;
use smallvec::SmallVec;

use crate::error::StoreError;
use crate::key::{DROPPED_PREFIXES, Key, is_user_key};
use crate::space::{Cost, Need};

/// The most that one commit may log: a transaction's 1 GiB of writes, with room for their keys.
pub const MAX_BATCH_BYTES: usize = 2 << 30;

/// What the log, or a table, spends on an entry besides its key and value.
pub(crate) const STORED_ENTRY_OVERHEAD: u64 = 16;
/// A batch with more takes milliseconds to apply or to write.
const LARGE_OPERATIONS: usize = 4096;
const LARGE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Put { key: Key, value: Bytes },
    Insert { key: Key, value: Bytes },
    Delete { key: Key },
    Transfer { from: Key, to: Key, skip: usize, header: Bytes },
}

/// Changes that take effect together and in order, if all the preconditions hold.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) operations: Vec<Operation>,
    pub(crate) preconditions: Vec<(Key, Option<Bytes>)>,
    /// In key order.
    pub(crate) additions: SmallVec<[(Key, i64); 2]>,
    pub(crate) drops_a_prefix: bool,
    pub(crate) need: Need,
    /// The length of the first key that was not allowed.
    invalid_key: Option<usize>,
    bytes: usize,
    moved_bytes: usize,
}

impl Batch {
    pub fn new() -> Self {
        Self::default()
    }

    /// A batch that a full disk may refuse.
    pub fn needed_for(need: Need) -> Self {
        Self { need, ..Self::default() }
    }

    /// The most memory that committing it takes.
    pub fn memory(&self) -> usize {
        self.cost().log as usize + self.operations.len() * crate::memory::layers::ENTRY_OVERHEAD as usize
    }

    pub(crate) fn cost(&self) -> Cost {
        let log = self.bytes as u64 + STORED_ENTRY_OVERHEAD * (self.operations.len() + self.additions.len()) as u64;
        Cost { log, checkpoint: log }
    }

    /// Whether it takes long to commit.
    pub fn is_large(&self) -> bool {
        self.operations.len() > LARGE_OPERATIONS || self.bytes + self.moved_bytes > LARGE_BYTES
    }

    /// Whether it has neither changes nor preconditions.
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty() && self.additions.is_empty() && self.preconditions.is_empty()
    }

    /// Sets `key`, whether or not it exists.
    pub fn put(&mut self, key: Key, value: Bytes) {
        self.admit(&key, value.len());
        self.operations.push(Operation::Put { key, value });
    }

    /// Sets a key that the caller knows not to exist. Deleted before the next checkpoint, it never reaches the engine.
    ///
    /// If the key did exist, its old value could return after the delete. Debug builds check the promise.
    pub fn insert(&mut self, key: Key, value: Bytes) {
        self.admit(&key, value.len());
        self.operations.push(Operation::Insert { key, value });
    }

    /// Removes `key`, if it exists.
    pub fn delete(&mut self, key: Key) {
        self.admit(&key, 0);
        self.operations.push(Operation::Delete { key });
    }

    /// For one of the store's own keys.
    pub(crate) fn delete_own(&mut self, key: Key) {
        self.operations.push(Operation::Delete { key });
    }

    /// Deletes `from` and [inserts](Self::insert) `to`, with `header` in place of the value's first `skip` bytes.
    ///
    /// The rest of the value is not logged again. If `from` does not exist, the commit is a conflict.
    pub fn transfer(&mut self, from: Key, to: Key, skip: usize, header: Bytes) {
        self.admit(&from, 0);
        self.admit(&to, header.len());
        self.operations.push(Operation::Transfer { from, to, skip, header });
    }

    /// Says how large the value of a transfer is, which takes as long to copy as to put.
    pub fn expect_to_move(&mut self, bytes: usize) {
        self.moved_bytes += bytes;
    }

    /// Changes the [count](count_in) at `key`, which no other operation may write. Additions never conflict.
    pub fn add(&mut self, key: Key, amount: i64) {
        self.admit(&key, 0);
        match self.additions.binary_search_by(|(known, _)| known.cmp(&key)) {
            Ok(place) => self.additions[place].1 += amount,
            Err(place) if amount != 0 => self.additions.insert(place, (key, amount)),
            Err(_) => {}
        }
    }

    /// Has every key that starts with `prefix` deleted in the background, also after a restart.
    ///
    /// The keys go in steps, so the caller must never read or write under the prefix again.
    pub fn drop_prefix(&mut self, prefix: Key) {
        self.admit(&prefix, 0);
        let mut key = Key::from_slice(DROPPED_PREFIXES);
        key.extend_from_slice(&prefix);
        self.operations.push(Operation::Put { key, value: Bytes::new() });
        self.drops_a_prefix = true;
    }

    /// Makes the commit a conflict unless `key` has this value, or is absent for `None`, just before it.
    pub fn require(&mut self, key: Key, value: Option<Bytes>) {
        self.admit(&key, 0);
        self.preconditions.push((key, value));
    }

    fn admit(&mut self, key: &[u8], value_bytes: usize) {
        if !is_user_key(key) {
            self.invalid_key.get_or_insert(key.len());
        }
        self.bytes = self.bytes.saturating_add(key.len()).saturating_add(value_bytes);
    }

    pub(crate) fn validate(&self) -> Result<(), StoreError> {
        match self.invalid_key {
            Some(length) => Err(StoreError::InvalidKey { length }),
            None if self.bytes > MAX_BATCH_BYTES => Err(StoreError::BatchTooLarge { bytes: self.bytes }),
            None => Ok(()),
        }
    }
}

/// Reads what [`Batch::add`] keeps. A count of 0 has no key.
pub fn count_in(value: Option<&[u8]>) -> u64 {
    value.and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

impl Operation {
    /// An addition is logged as its result, so that a replay needs no earlier value.
    pub(crate) fn adding(key: Key, old: Option<&[u8]>, amount: i64) -> Self {
        match count_in(old).checked_add_signed(amount).expect("no more is taken from a count than was added to it") {
            0 => Self::Delete { key },
            count => Self::Put { key, value: Bytes::from_owner(count.to_be_bytes()) },
        }
    }
}
