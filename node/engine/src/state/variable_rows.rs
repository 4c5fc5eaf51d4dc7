//! The entries of a table variable. No transaction covers them, and a copy is cheap.

use std::mem;
use std::rc::Rc;

use bytes::Bytes;
use duologue_governor::discard;
use duologue_store::Key;
use imbl::OrdMap;

#[derive(Default)]
pub(crate) struct VariableRows {
    entries: OrdMap<Key, Bytes>,
    pub rows_numbered: u64,
    pub last_identity: Option<i128>,
    /// Counts the copies, which share all but about `changes` of their entries.
    copies: Rc<()>,
    changes: usize,
}

impl VariableRows {
    pub fn entries(&self) -> &OrdMap<Key, Bytes> {
        &self.entries
    }

    /// For one change.
    pub fn entries_mut(&mut self) -> &mut OrdMap<Key, Bytes> {
        self.changes += 1;
        &mut self.entries
    }

    /// Takes the entries of a copy that a statement has changed.
    pub fn replace_by(&mut self, mut draft: Self) {
        mem::swap(&mut self.entries, &mut draft.entries);
        self.rows_numbered = draft.rows_numbered;
    }
}

impl Clone for VariableRows {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), copies: Rc::clone(&self.copies), changes: 0, ..*self }
    }
}

impl Drop for VariableRows {
    fn drop(&mut self) {
        let own = if Rc::strong_count(&self.copies) == 1 { self.entries.len() } else { self.changes };
        discard(own, mem::take(&mut self.entries));
    }
}
