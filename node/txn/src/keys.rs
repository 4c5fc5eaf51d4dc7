//! How the store's keys are laid out. Each is a database id, one byte for its space, and big-endian fields.

use duologue_store::Key;
use uuid::Uuid;

use crate::error::Kind;
use crate::fatal::{Fatal, Result};
use crate::ids::DatabaseId;

/// The kernel's own spaces. The broker numbers the others below 0x80.
#[derive(Clone, Copy)]
enum Space {
    /// kind, id: one catalog entry.
    Catalog = 1,
    /// kind: how many ids have been taken. Under the node's id and with no kind, how many serials have.
    Counter = 2,
    /// kind, name: locked, never stored.
    Name = 12,
    /// Whatever the engine lays out: rows, and the counters of tables.
    Rows = 0x80,
}

/// The bytes before a key's first field.
const HEAD: usize = 5;

/// Inlined, the fields' lengths are constants and the key is a few stores. They must fit the key's inline space.
#[inline(always)]
pub fn key<const N: usize>(database: DatabaseId, space: u8, fields: [&[u8]; N]) -> Key {
    let (mut bytes, mut length) = ([0; 40], HEAD);
    bytes[..4].copy_from_slice(&database.0.to_be_bytes());
    bytes[4] = space;
    for field in fields {
        bytes[length..length + field.len()].copy_from_slice(field);
        length += field.len();
    }
    Key::from_buf_and_len(bytes, length)
}

/// The prefix of all the database's keys.
pub fn whole_database(database: DatabaseId) -> Key {
    Key::from(&database.0.to_be_bytes()[..])
}

/// The prefix under which the engine keeps a database's rows.
pub fn rows_prefix(database: DatabaseId) -> Key {
    key(database, Space::Rows as u8, [])
}

pub fn catalog_prefix(database: DatabaseId) -> Key {
    key(database, Space::Catalog as u8, [])
}

pub fn catalog_entry(database: DatabaseId, kind: Kind, id: i32) -> Key {
    key(database, Space::Catalog as u8, [&[kind as u8], &id.to_be_bytes()])
}

/// A database's own record is in the node's catalog.
pub fn database_entry(id: DatabaseId) -> Key {
    catalog_entry(DatabaseId::NODE, Kind::Database, id.0)
}

pub fn name_lock(database: DatabaseId, kind: Kind, name: &str) -> Key {
    let mut key = key(database, Space::Name as u8, [&[kind as u8]]);
    key.extend_from_slice(name.as_bytes());
    key
}

pub(crate) fn id_counter(database: DatabaseId, kind: Kind) -> Key {
    key(database, Space::Counter as u8, [&[kind as u8]])
}

pub(crate) fn serial_counter() -> Key {
    key(DatabaseId::NODE, Space::Counter as u8, [])
}

/// Reads big-endian fields back, in order.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn of(key: &'a [u8]) -> Self {
        Self(key.get(HEAD..).unwrap_or_default())
    }

    pub fn database(key: &[u8]) -> Result<DatabaseId> {
        Fields(key).int().map(DatabaseId)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.take().map(u8::from_be_bytes)
    }

    pub fn int(&mut self) -> Result<i32> {
        self.take().map(i32::from_be_bytes)
    }

    pub fn number(&mut self) -> Result<u64> {
        self.take().map(u64::from_be_bytes)
    }

    pub fn guid(&mut self) -> Result<Uuid> {
        self.take().map(Uuid::from_bytes)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Fatal::Damaged("message or key"))?;
        self.0 = rest;
        Ok(*field)
    }
}
