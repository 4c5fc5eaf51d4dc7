//! Numbers that are handed out once, whatever becomes of the transaction that took them.
//!
//! Taking one appends to the log without waiting. Whatever uses the number is later in the log, so a crash that loses
//! the taking loses every use too.

use std::ops::Range;

use duologue_governor::Mutex;
use duologue_store::{Batch, Key, Store};

use crate::fatal::Result;
use crate::keys::{self, Space};
use crate::node::try_commit;
use crate::{DatabaseId, Serial, record};

/// Takes the next `count` numbers of the counter at `key`, which starts at 0.
pub(crate) fn take(store: &Store, key: &Key, count: u64) -> Result<Range<u64>> {
    loop {
        let stored = store.get(key)?;
        let first: u64 = stored.as_deref().map(record::decode).transpose()?.unwrap_or(0);
        let mut batch = Batch::new();
        batch.require(key.clone(), stored);
        batch.put(key.clone(), record::encode(&(first + count)));
        if try_commit(store, batch)? {
            return Ok(first..first + count);
        }
    }
}

/// The node's rising numbers, for endpoint serials and queuing order. A restart skips the rest of a block.
#[derive(Default)]
pub(crate) struct Serials(Mutex<Range<u64>>);

impl Serials {
    const BLOCK: u64 = 1 << 16;

    /// Makes every later number greater than this one.
    pub fn pass(&self, store: &Store, serial: Serial) -> Result<()> {
        let next = self.take(store, 1)?;
        self.take(store, serial.0.saturating_sub(next)).map(drop)
    }

    /// The first of `count` consecutive numbers.
    pub fn take(&self, store: &Store, count: u64) -> Result<u64> {
        loop {
            let mut block = self.0.lock();
            if block.end - block.start >= count {
                block.start += count;
                return Ok(block.start - count);
            }
            // The commit may wait, and another may take a later block meanwhile.
            drop(block);
            let next = take(store, &keys::space(DatabaseId::NODE, Space::Counter), count.max(Self::BLOCK))?;
            let mut block = self.0.lock();
            if next.start >= block.end {
                *block = next;
            }
        }
    }
}
