//! Reads and writes a table's rows, wherever they are kept.

use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use duologue_broker::{DatabaseId, LockMode, ObjectId, foreign_prefix};
use duologue_store::Key;
use duologue_tsql::ast::{ObjectName, TableName};
use duologue_values::{ErrorKind, Result, Value, decode_row, encode_row};
use imbl::OrdMap;

use super::Table;
use crate::binder::Binder;
use crate::messaging::Numbered;
use crate::names;
use crate::objects::SchemaObject;
use crate::program::TableSlot;
use crate::query::{Query, Relation, Rows, iterate};
use crate::run::{Context, ENTRY_OVERHEAD, MAX_BUFFERED_BYTES};

/// Follows the database's prefix in the keys of all tables.
const TABLES: u8 = b't';

/// The number of the index that holds the rows.
const ROWS: u16 = 0;

/// The rows of a table variable. No transaction covers them, and a copy is cheap.
#[derive(Clone, Default)]
pub(crate) struct VariableRows {
    entries: OrdMap<Key, Bytes>,
    bytes: usize,
    rows_numbered: u64,
}

/// A table that a statement names.
#[derive(Clone)]
pub(crate) struct TableRef {
    pub definition: Arc<Table>,
    /// As it was written.
    pub name: Arc<str>,
    home: Home,
}

#[derive(Clone, Copy)]
enum Home {
    Store(DatabaseId, ObjectId),
    Variable(TableSlot),
}

/// What all keys of a stored table begin with.
pub(super) fn table_prefix(database: DatabaseId, table: ObjectId) -> Key {
    let mut key = foreign_prefix(database);
    key.push(TABLES);
    key.extend_from_slice(&table.0.to_be_bytes());
    key
}

impl Binder<'_> {
    /// `None` if no object has the name, or one that is not a table.
    pub fn find_table(&mut self, name: &ObjectName) -> Result<Option<TableRef>> {
        let Some((database, object)) = self.find_object(name) else { return Ok(None) };
        let Some(SchemaObject::Table(definition)) = SchemaObject::of(&object)? else { return Ok(None) };
        Ok(Some(TableRef { definition, name: name.to_string().into(), home: Home::Store(database, object.id) }))
    }

    pub fn table_variable(&self, name: &str) -> Result<TableRef> {
        let (slot, definition) = self.variables.table(name)?;
        Ok(TableRef { definition: Arc::clone(definition), name: name.into(), home: Home::Variable(slot) })
    }

    /// The table that a statement writes to.
    pub fn writable_table(&mut self, name: &TableName) -> Result<TableRef> {
        match name {
            TableName::Variable(name) => self.table_variable(name),
            TableName::Object(name) => self.find_table(name)?.ok_or_else(|| match self.find_object(name) {
                Some(_) => ErrorKind::QueueIsReadOnly.with(format!("Only the broker writes to the queue '{name}'.")),
                None if crate::views::find(name).is_some() => {
                    ErrorKind::SystemViewIsReadOnly.with(format!("The system view '{name}' can only be read."))
                }
                None => names::unknown_object(name),
            }),
        }
    }
}

impl TableRef {
    pub fn scan(self) -> Query {
        Query { fields: self.definition.fields(), relation: Box::new(self) }
    }

    fn index_prefix(&self, index: u16) -> Key {
        let mut key = match self.home {
            Home::Store(database, table) => table_prefix(database, table),
            Home::Variable(_) => Key::new(),
        };
        key.extend_from_slice(&index.to_be_bytes());
        key
    }

    /// Makes ready to write. `None` means that the catalog changed meanwhile, so the statement must be bound again.
    pub async fn writer(&self, cx: &mut Context<'_>) -> Result<Option<Writer<'_>>> {
        let draft = match self.home {
            Home::Variable(slot) => Some((slot, cx.frame.tables[slot.0].clone())),
            Home::Store(database, table) => {
                let locked = cx.transaction().lock_object(database, table, LockMode::Shared).await;
                if matches!(locked, Ok(_) | Err(duologue_broker::Error::Dropped(_))) && !cx.plan_is_current() {
                    return Ok(None);
                }
                locked.numbered()?;
                // Taken now, so that a subquery that first runs half way does not see the statement's own rows.
                cx.view();
                None
            }
        };
        Ok(Some(Writer { table: self, draft }))
    }
}

impl Relation for TableRef {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        let prefix = self.index_prefix(ROWS);
        Ok(match self.home {
            Home::Store(..) => iterate(cx.view().prefix(&prefix).map(|entry| decode_row(&entry.numbered()?.1))),
            Home::Variable(slot) => {
                let entries = cx.frame.tables[slot.0].entries.clone();
                let mut from = Bound::Included(prefix.clone());
                iterate(std::iter::from_fn(move || {
                    let next = entries.range::<_, Key>((from.as_ref(), Bound::Unbounded)).next();
                    let (key, row) = next.filter(|(key, _)| key.starts_with(&prefix))?;
                    from = Bound::Excluded(key.clone());
                    Some(decode_row(row))
                }))
            }
        })
    }
}

/// One statement's writes to one table. Its own reads do not see them.
pub(crate) struct Writer<'t> {
    table: &'t TableRef,
    /// A table variable is changed in a copy, so that a statement that fails or is cancelled leaves no trace.
    draft: Option<(TableSlot, VariableRows)>,
}

impl Writer<'_> {
    /// Adds a row whose values have their columns' types.
    pub fn insert(&mut self, cx: &mut Context<'_>, row: &[Value]) -> Result<()> {
        let table = &self.table.name;
        let columns = self.table.definition.columns.iter();
        if let Some((column, _)) = columns.zip(row).find(|(column, value)| value.is_null() && !column.nullable) {
            return Err(
                ErrorKind::NullNotAllowed.with(format!("The column '{}' of '{table}' cannot be NULL.", column.name))
            );
        }
        let mut encoded = Vec::new();
        encode_row(row, &mut encoded);
        let mut key = self.table.index_prefix(ROWS);
        let Some((_, rows)) = &mut self.draft else {
            key.extend_from_slice(&cx.session.engine.broker().next_serial().numbered()?.to_be_bytes());
            return cx.transaction().insert(key, encoded.into()).numbered();
        };
        rows.rows_numbered += 1;
        key.extend_from_slice(&rows.rows_numbered.to_be_bytes());
        rows.bytes += ENTRY_OVERHEAD + key.len() + encoded.len();
        if rows.bytes > MAX_BUFFERED_BYTES {
            let limit = MAX_BUFFERED_BYTES >> 20;
            return Err(
                ErrorKind::OutOfMemory.with(format!("The table variable {table} would pass its limit of {limit} MiB."))
            );
        }
        rows.entries.insert(key, encoded.into());
        Ok(())
    }

    /// Called once nothing else in the statement can fail.
    pub fn finish(self, cx: &mut Context<'_>) {
        if let Some((slot, rows)) = self.draft {
            cx.frame.tables[slot.0] = rows;
        }
    }
}
