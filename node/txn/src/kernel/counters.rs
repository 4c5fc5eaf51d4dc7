//! Numbers that are handed out once, whatever becomes of the transaction that took them.
//!
//! Taking one appends to the log without waiting. Whatever uses the number is later in the log, so a crash that loses
//! the taking loses every use too.

use std::ops::Range;

use bytes::Bytes;
use duologue_store::{Batch, Key};

use super::Kernel;
use crate::fatal::{Fatal, Result};
use crate::ids::Serial;
use crate::keys::serial_counter;
use crate::record;

impl Kernel {
    /// Replaces the value at `key` by what `step` makes of it, atomically and outside any transaction. `step` may be
    /// called again. It gives the new value, or `None` to leave the old one, and the result.
    pub fn advance<T, E>(
        &self,
        key: &Key,
        mut step: impl FnMut(Option<&Bytes>) -> Result<(Option<Bytes>, T), E>,
    ) -> Result<Result<T, E>> {
        loop {
            let stored = self.store.get(key)?;
            let (value, outcome) = match step(stored.as_ref()) {
                Ok((Some(value), outcome)) => (value, outcome),
                unchanged => return Ok(unchanged.map(|(_, outcome)| outcome)),
            };
            let mut batch = Batch::new();
            batch.require(key.clone(), stored);
            batch.put(key.clone(), value);
            if self.commit(batch)? {
                return Ok(Ok(outcome));
            }
        }
    }

    /// Takes the next `count` numbers of the counter at `key`, which starts at 0.
    pub(crate) fn take_numbers(&self, key: &Key, count: u64) -> Result<Range<u64>> {
        self.advance(key, |stored| {
            let first: u64 = stored.map(|stored| record::decode(stored)).transpose()?.unwrap_or(0);
            Ok::<_, Fatal>((Some(record::encode(&(first + count))), first..first + count))
        })?
    }

    pub fn serials(&self) -> Serials<'_> {
        Serials(self)
    }
}

/// The node's rising numbers, for endpoints, queuing order and the like. A new kernel skips the rest of a block.
#[derive(Clone, Copy)]
pub struct Serials<'k>(&'k Kernel);

impl Serials<'_> {
    const BLOCK: u64 = 1 << 16;

    pub fn take_one(self) -> Result<Serial> {
        self.take(1).map(Serial)
    }

    /// The first of `count` consecutive numbers.
    pub fn take(self, count: u64) -> Result<u64> {
        loop {
            let mut block = self.0.serials.lock();
            if block.end - block.start >= count {
                block.start += count;
                return Ok(block.start - count);
            }
            // The commit may wait, and another may take a later block meanwhile.
            drop(block);
            let next = self.0.take_numbers(&serial_counter(), count.max(Self::BLOCK))?;
            let mut block = self.0.serials.lock();
            if next.start >= block.end {
                *block = next;
            }
        }
    }

    /// Makes every later number greater than this one.
    pub fn pass(self, serial: Serial) -> Result<()> {
        let next = self.take(1)?;
        self.take(serial.0.saturating_sub(next)).map(drop)
    }
}
