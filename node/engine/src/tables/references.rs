//! Foreign keys, which a writer enforces when its statement ends.
//!
//! Each referenced key has a guard. Whoever adds or removes the key locks it exclusively, and whoever makes a row refer
//! to it locks it shared and then looks for the key. Since the guard is not the row's own lock, the parent's other
//! columns can change meanwhile.

use std::collections::BTreeMap;
use std::mem;

use duologue_governor::Bulk;
use duologue_store::Key;
use duologue_txn::{DatabaseId, LockMode, ObjectId, View};
use duologue_values::{Result, SqlError, Value};

use super::modify::trigger::{Cascade, Triggers, bind_triggers};
use super::storage::{Storage, TableRef, stored_table};
use super::target::{Target, bind_target};
use super::writer::Writer;
use crate::catalog::errors::Numbered;
use crate::catalog::table::{Action, ColumnId, Enforcement, ForeignKey, Index, Operation, Table};
use crate::query::Row;
use crate::query::binder::Binder;
use crate::query::context::Context;

/// A foreign key of the table that is written.
pub(super) struct Parent {
    pub key: ForeignKey,
    pub table: TableRef,
}

/// A foreign key to the table that is written.
pub(super) struct Child {
    key: ForeignKey,
    table: TableRef,
    action: Action,
    /// Unless the action is to refuse.
    target: Option<(Target, Triggers)>,
}

/// By their keys in the referenced index.
#[derive(Default)]
pub(super) struct Pending {
    /// For each parent, the values that rows now refer to.
    needed: Vec<Bulk<BTreeMap<Key, Row>>>,
    /// For each child, the values that have gone.
    departed: Vec<Departures>,
}

type Departures = Bulk<BTreeMap<Key, Departure>>;

struct Departure {
    old: Row,
    /// `None` if the row was deleted.
    new: Option<Row>,
}

impl Pending {
    pub fn for_target(target: &Target) -> Self {
        Self {
            needed: target.parents.iter().map(|_| Bulk::default()).collect(),
            departed: target.children.iter().map(|_| Bulk::default()).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.needed.iter().all(|keys| keys.is_empty()) && self.departed.iter().all(|keys| keys.is_empty())
    }
}

fn enabled_keys(table: &Table) -> impl Iterator<Item = &ForeignKey> {
    table.foreign_keys.iter().filter(|key| key.enforcement != Enforcement::Disabled)
}

pub(super) fn bind_parents(binder: &mut Binder<'_>, database: DatabaseId, table: &Table) -> Result<Vec<Parent>> {
    let catalog = binder.catalog().0;
    let parent =
        |key: &ForeignKey| Ok(Parent { key: key.clone(), table: stored_table(catalog, database, key.parent)? });
    enabled_keys(table).map(parent).collect()
}

/// The actions form a tree, since DDL allows no cycle among them.
pub(super) fn bind_children(
    binder: &mut Binder<'_>,
    database: DatabaseId,
    parent: ObjectId,
    table: &Table,
    operation: Operation,
) -> Result<Vec<Child>> {
    let mut children = Vec::new();
    for id in &table.referenced_by {
        let table = stored_table(binder.catalog().0, database, *id)?;
        for key in enabled_keys(&table.definition).filter(|key| key.parent == parent) {
            let action = key.action(operation);
            let target = match action.operation_on_child(operation) {
                Some(operation) => {
                    binder.count_source()?;
                    Some((bind_target(binder, table.clone(), operation)?, bind_triggers(binder, &table, operation)?))
                }
                None => None,
            };
            children.push(Child { key: key.clone(), table: table.clone(), action, target });
        }
    }
    Ok(children)
}

impl Target {
    /// Its own table, and all that its foreign keys make it read or write.
    pub(super) fn tables(&self) -> Vec<&TableRef> {
        let mut tables = vec![&self.table];
        tables.extend(self.parents.iter().map(|parent| &parent.table));
        for child in &self.children {
            tables.extend(child.target.as_ref().map_or_else(|| vec![&child.table], |(target, _)| target.tables()));
        }
        tables
    }
}

impl Parent {
    fn entry_key(&self, cx: &Context<'_>, values: &[Value]) -> Result<Key> {
        let parent = &self.table.definition;
        Ok(self.table.storage(cx)?.key_of(parent, self.key.index(parent)?, values))
    }

    fn require(&self, cx: &mut Context<'_>, entry_key: &Key, values: &[Value]) -> Result<()> {
        if cx.transaction().get(entry_key).numbered()?.is_some() {
            return Ok(());
        }
        let shown = self.table.definition.show_key(self.key.index(&self.table.definition)?, values);
        Err(self.key.violation(format!("'{}' has no row with the key ({shown})", self.table.name)))
    }

    /// For DDL, which keeps all writers out of both tables.
    pub fn verify(&self, cx: &mut Context<'_>, child: &Table, row: &[Value]) -> Result<()> {
        let Some(values) = self.key.values(child, row) else { return Ok(()) };
        let entry_key = self.entry_key(cx, &values)?;
        self.require(cx, &entry_key, &values)
    }
}

impl<'t> Writer<'t> {
    /// A row that moves to another key counts too, or a parent's delete could look for it in the wrong place.
    pub(super) fn note_references(&mut self, cx: &Context<'_>, old: Option<&[Value]>, new: &[Value]) -> Result<()> {
        let table = self.table();
        let changes = |column: &ColumnId| old.is_none_or(|old| old[table.place(*column)] != new[table.place(*column)]);
        for (parent, needed) in self.target.parents.iter().zip(&mut self.references.needed) {
            let clustered = table.indexes[0].key.iter().map(|part| &part.column);
            if parent.key.columns.iter().chain(clustered).any(changes)
                && let Some(values) = parent.key.values(table, new)
            {
                needed.entry(parent.entry_key(cx, &values)?).or_insert(values);
            }
        }
        Ok(())
    }

    pub(super) fn note_departure(&mut self, old: &[Value], new: Option<&[Value]>) -> Result<()> {
        let table = self.table();
        for (child, departed) in self.target.children.iter().zip(&mut self.references.departed) {
            let index = child.key.index(table)?;
            let values = |row| table.key_values(index, row).cloned().collect::<Row>();
            let (old, new) = (values(old), new.map(values));
            if new.as_ref() != Some(&old) && !old.iter().any(Value::is_null) {
                let key = self.storage.key_of(table, index, &old);
                departed.insert(key, Departure { old, new });
            }
        }
        Ok(())
    }

    /// Actions come first, since they may remove rows that would stand in the way.
    pub(super) async fn enforce_references(&mut self, cx: &mut Context<'_>) -> Result<Vec<Cascade<'t>>> {
        let mut cascades = Vec::new();
        let Pending { needed, departed } = mem::take(&mut self.references);
        let mut children: Vec<_> = self.target.children.iter().zip(departed).collect();
        children.sort_by_key(|(child, _)| child.action == Action::Refuse);
        for (child, mut departed) in children {
            if child.action == Action::Refuse {
                departed = still_absent(cx, departed).await?;
            }
            if !departed.is_empty() {
                let orphans = Orphans { parent: self, child, storage: child.table.storage(cx)?, departed };
                cascades.extend(orphans.settle(cx).await?);
            }
        }
        for (parent, needed) in self.target.parents.iter().zip(needed) {
            let storage = parent.table.storage(cx)?;
            for (key, values) in needed {
                cx.transaction().lock(storage.guard(&key), LockMode::Shared).await.numbered()?;
                parent.require(cx, &key, &values)?;
                cx.pause().await?;
            }
        }
        Ok(cascades)
    }
}

/// Leaves out the keys that another row of the same statement has taken over.
async fn still_absent(cx: &mut Context<'_>, departed: Departures) -> Result<Departures> {
    let mut absent = Departures::default();
    for (key, departure) in departed {
        if cx.transaction().get(&key).numbered()?.is_none() {
            absent.insert(key, departure);
        }
        cx.pause().await?;
    }
    Ok(absent)
}

/// The rows of one child that refer to keys that have gone.
struct Orphans<'a, 't> {
    parent: &'a Writer<'t>,
    child: &'t Child,
    storage: Storage,
    departed: Departures,
}

/// Carries out an action on a child.
type Acting<'t> = (Writer<'t>, Cascade<'t>);

impl<'t> Orphans<'_, 't> {
    async fn settle(&self, cx: &mut Context<'_>) -> Result<Vec<Cascade<'t>>> {
        let table = &self.child.table.definition;
        // The guards are held, so this view has every row that refers to the keys.
        let view = cx.transaction().view();
        let mut writer = self.child.target.as_ref().map(|(target, triggers)| {
            let deletes = self.child.action == Action::Cascade && self.departed.values().all(|gone| gone.new.is_none());
            let written = self.child.key.columns.iter().filter(|_| !deletes).map(|column| table.place(*column));
            (Writer::new(target, self.storage.clone(), cx), Cascade::new(triggers, written.collect()))
        });
        match self.index_on_key() {
            Some((index, order)) => {
                for departure in self.departed.values() {
                    let prefix = self.storage.key_of(table, index, order.iter().map(|place| &departure.old[*place]));
                    self.visit(cx, &view, index, &prefix, &mut writer).await?;
                    cx.pause().await?;
                }
            }
            None => {
                let rows = &table.indexes[0];
                self.visit(cx, &view, rows, &self.storage.index_prefix(rows), &mut writer).await?;
            }
        }
        let Some((writer, own)) = writer else { return Ok(Vec::new()) };
        let mut cascades = writer.finish(cx).await?;
        cascades.push(own);
        Ok(cascades)
    }

    /// An index that begins with the foreign key's columns, and the place of each of them in the foreign key.
    fn index_on_key(&self) -> Option<(&Index, Vec<usize>)> {
        let columns = &self.child.key.columns;
        self.child.table.definition.indexes.iter().filter(|index| index.filter.is_none()).find_map(|index| {
            let leading = index.key.get(..columns.len())?.iter();
            let order = leading.map(|part| columns.iter().position(|column| *column == part.column));
            Some((index, order.collect::<Option<_>>()?))
        })
    }

    async fn visit(
        &self,
        cx: &mut Context<'_>,
        view: &View,
        index: &Index,
        prefix: &[u8],
        writer: &mut Option<Acting<'_>>,
    ) -> Result<()> {
        let table = &self.child.table.definition;
        for entry in view.prefix(prefix) {
            let (key, value) = entry.numbered()?;
            if index.id != table.indexes[0].id {
                self.settle_row(cx, self.storage.row_key(table, &value), writer).await?;
            } else if self.departure_of(&table.decode(&value)?)?.is_some() {
                self.settle_row(cx, key, writer).await?;
            }
            cx.pause().await?;
        }
        Ok(())
    }

    fn departure_of(&self, row: &[Value]) -> Result<Option<&Departure>> {
        let (key, parent) = (&self.child.key, self.parent.table());
        let Some(values) = key.values(&self.child.table.definition, row) else { return Ok(None) };
        Ok(self.departed.get(&self.parent.storage.key_of(parent, key.index(parent)?, &values)))
    }

    /// Waits for whoever is changing the row, who may be deleting it or pointing it elsewhere.
    async fn settle_row(&self, cx: &mut Context<'_>, key: Key, writer: &mut Option<Acting<'_>>) -> Result<()> {
        let table = &self.child.table.definition;
        let mode = if writer.is_some() { LockMode::Exclusive } else { LockMode::Shared };
        cx.transaction().lock(key.clone(), mode).await.numbered()?;
        let Some(stored) = cx.transaction().get(&key).numbered()? else { return Ok(()) };
        let old = table.decode(&stored)?;
        let Some(departure) = self.departure_of(&old)? else { return Ok(()) };
        let Some((writer, cascade)) = writer else { return Err(self.refusal(departure)?) };
        let mut new = old.clone();
        for (part, column) in self.child.key.columns.iter().enumerate() {
            let place = table.place(*column);
            new[place] = match (self.child.action, &departure.new) {
                (Action::Cascade, None) => {
                    writer.delete(cx, &key, &old).await?;
                    cascade.note(old, None);
                    return Ok(());
                }
                (Action::Cascade, Some(values)) => values[part].clone(),
                (Action::SetDefault, _) => writer.target.default_value(cx, place).await?,
                (Action::SetNull | Action::Refuse, _) => Value::Null,
            };
        }
        if self.child.action == Action::SetDefault {
            // The default may be the very key that has gone.
            writer.note_references(cx, None, &new)?;
        }
        writer.update(cx, &key, &old, &mut new).await?;
        cascade.note(old, Some(new));
        Ok(())
    }

    fn refusal(&self, departure: &Departure) -> Result<SqlError> {
        let (key, parent) = (&self.child.key, self.parent.table());
        let shown = parent.show_key(key.index(parent)?, &departure.old);
        Ok(key.violation(format!("a row of '{}' still refers to the key ({shown})", self.child.table.name)))
    }
}
