//! The bound on the rows that a statement holds in memory.

use std::cell::Cell;
use std::rc::Rc;

use duologue_values::{ErrorKind, Result, Value};

/// The most that one statement may buffer to sort, group and join, and the most that one table variable may hold.
pub(crate) const MAX_BUFFERED_BYTES: usize = 512 << 20;

/// What a map or list spends on an entry, beside the entry's contents.
pub(crate) const ENTRY_OVERHEAD: usize = 64;

/// One buffer's share of its statement's memory, which it gives back when dropped.
pub(crate) struct Allowance {
    statement: Rc<Cell<usize>>,
    own: usize,
}

impl Allowance {
    pub(super) fn new(statement: Rc<Cell<usize>>) -> Self {
        Self { statement, own: 0 }
    }

    /// Accounts for an entry that is about to be buffered.
    pub fn take(&mut self, key: &[u8], row: &[Value]) -> Result<()> {
        self.take_bytes(entry_bytes(key, row))
    }

    pub fn take_bytes(&mut self, bytes: usize) -> Result<()> {
        if self.statement.get() + bytes > MAX_BUFFERED_BYTES {
            return Err(ErrorKind::OutOfMemory.with(format!(
                "The statement needs more than the {} MiB of memory that it may use to sort, group and join rows.",
                MAX_BUFFERED_BYTES >> 20
            )));
        }
        self.statement.set(self.statement.get() + bytes);
        self.own += bytes;
        Ok(())
    }

    /// Undoes the [`Allowance::take`] of an entry that has left the buffer.
    pub fn give_back(&mut self, key: &[u8], row: &[Value]) {
        let bytes = entry_bytes(key, row);
        self.statement.set(self.statement.get() - bytes);
        self.own -= bytes;
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.statement.set(self.statement.get() - self.own);
    }
}

pub(crate) fn entry_bytes(key: &[u8], row: &[Value]) -> usize {
    let contents = row.iter().map(|value| match value {
        Value::Text(text) | Value::Xml(text) => text.len(),
        Value::Binary(bytes) => bytes.len(),
        Value::Node(node) => node.size(),
        _ => 0,
    });
    ENTRY_OVERHEAD + key.len() + size_of_val(row) + contents.sum::<usize>()
}
