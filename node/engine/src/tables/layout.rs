//! A table's keys and rows as bytes.
//!
//! ```text
//! every key       database or temporary table | storage id | index id | ...
//! a row           ... locator                              => the values, by column id
//! a locator       clustered key, and a row number unless that key is unique; a heap has only the number
//! unique entry    ... index key                            => locator
//! other entry     ... index key | locator                  => locator
//! ```
//!
//! A key is its columns' [`encode_key`]s in a row, so those of the leading columns are a prefix of it.

use duologue_governor::aside;
use duologue_store::Key;
use duologue_values::{Value, encode_key};

use super::storage::Storage;
use crate::catalog::table::{Index, Table};
use crate::catalog::table_edits::MAX_INDEX_ID;

/// In place of an index id: the last identity value.
const IDENTITY: u16 = MAX_INDEX_ID + 2;

/// In place of an index id: keys that are only ever locked.
const GUARDS: u16 = MAX_INDEX_ID + 1;

impl Storage {
    fn area(&self, id: u16) -> Key {
        let mut key = self.prefix.clone();
        key.extend_from_slice(&id.to_be_bytes());
        key
    }

    /// What all keys of an index begin with.
    pub fn index_prefix(&self, index: &Index) -> Key {
        self.area(index.id)
    }

    /// The key of the row that an entry of a secondary index leads to. `locator` is that entry's value.
    pub fn row_key(&self, table: &Table, locator: &[u8]) -> Key {
        let mut key = self.index_prefix(&table.indexes[0]);
        key.extend_from_slice(locator);
        key
    }

    pub(super) fn locator<'k>(&self, row_key: &'k [u8]) -> &'k [u8] {
        &row_key[self.prefix.len() + size_of::<u16>()..]
    }

    /// What the keys of an index begin with if their leading columns have these values.
    pub(super) fn key_of<'v>(&self, table: &Table, index: &Index, values: impl IntoIterator<Item = &'v Value>) -> Key {
        let mut bytes = self.index_prefix(index).to_vec();
        for (part, value) in index.key.iter().zip(values) {
            aside(value.size(), || encode_key(value, table.column(part.column).collation, part.direction, &mut bytes));
        }
        Key::from(&bytes[..])
    }

    /// The key of a row's entry. `tie_breaker` is the row's number in the first index, and its locator in the others.
    pub(super) fn entry_key(&self, table: &Table, index: &Index, row: &[Value], tie_breaker: &[u8]) -> Key {
        let mut key = self.key_of(table, index, table.key_values(index, row));
        if !index.is_unique {
            key.extend_from_slice(tie_breaker);
        }
        key
    }

    pub(super) fn identity_key(&self) -> Key {
        self.area(IDENTITY)
    }

    /// Stands for the presence of a unique entry, apart from the contents of its row.
    pub(super) fn guard(&self, entry_key: &[u8]) -> Key {
        let mut key = self.area(GUARDS);
        key.extend_from_slice(&entry_key[self.prefix.len()..]);
        key
    }
}
