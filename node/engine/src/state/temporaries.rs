//! `#local` and `##global` tables and procedures.
//!
//! They are not in the catalog, so making one rebinds nobody's plans. Each has a root key in `tempdb`, which holds its
//! definition and begins the keys of its rows. Writing that key in the transaction makes CREATE and DROP transactional.
//! A plan remembers the name and the definition that it was bound to, and serves any session that has the same.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Bound;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use duologue_broker::Broker;
use duologue_governor::Mutex;
use duologue_store::{Batch, Direction, Key, prefix_end};
use duologue_tsql::ast::ObjectName;
use duologue_txn::keys::rows_prefix;
use duologue_txn::names::fold;
use duologue_txn::{DatabaseId, LockMode, ObjectId, View, record};
use duologue_values::{ErrorKind, Result, SqlError};
use serde::Serialize;

use super::{Latest, State};
use crate::catalog::errors::Numbered;
use crate::catalog::module::{Module, ModuleRef};
use crate::catalog::names::unknown_object;
use crate::catalog::table::Table;

/// Follows the prefix of `tempdb` in the keys of all temporary tables.
const TEMPORARIES: u8 = b'#';

/// So many keys are cheaper to delete one by one than as a prefix.
pub(crate) const FEW_KEYS: usize = 256;

/// In place of a storage id, it marks a procedure.
const PROCEDURE: u64 = u64::MAX;

const PROCEDURES_KEPT: usize = 32;

fn is_global(name: &str) -> bool {
    name.starts_with("##")
}

fn all_roots() -> Key {
    let mut key = rows_prefix(DatabaseId::TEMPDB);
    key.push(TEMPORARIES);
    key
}

/// The label is a global table's name, or a serial for a local one. Its length keeps one root from starting another.
fn root(label: &[u8]) -> Key {
    let mut key = all_roots();
    key.extend_from_slice(&u16::try_from(label.len()).unwrap_or(u16::MAX).to_be_bytes());
    key.extend_from_slice(label);
    key
}

/// The first root in the store from this key on.
fn root_from(view: &View, from: Option<Key>) -> Result<Option<Key>> {
    let all = all_roots();
    let Some((start, end)) = from.zip(prefix_end(&all)) else { return Ok(None) };
    let Some(entry) = view.range(Bound::Included(&start), Bound::Excluded(&end), Direction::Forward).next() else {
        return Ok(None);
    };
    let key = entry.numbered()?.0;
    let mut label = &key[all.len()..];
    let length = label.try_get_u16().map_err(|_| damaged())?;
    Ok(Some(root(label.get(..length.into()).ok_or_else(damaged)?)))
}

/// A temporary table's record.
#[derive(Clone)]
pub(crate) struct Temporary {
    pub root: Key,
    pub id: u64,
    /// The [`Temporaries::owner`] that made it.
    owner: u64,
    pub storage: u64,
    /// Without the storage id, so that it is the same in all sessions that ran the same DDL.
    definition: Bytes,
    pub is_global: bool,
}

impl Temporary {
    pub fn is_made_by(&self, session: &State) -> bool {
        session.temporaries.owner == Some(self.owner)
    }

    fn read(root: Key, is_global: bool, mut record: Bytes) -> Result<Self> {
        let mut number = || record.try_get_u64().map_err(|_| damaged());
        let (id, owner, storage) = (number()?, number()?, number()?);
        Ok(Self { root, id, owner, storage, definition: record, is_global })
    }

    pub fn definition(&self) -> Result<Table> {
        Ok(Table { storage: self.storage, ..record::decode(&self.definition).map_err(|_| damaged())? })
    }

    pub fn used_as(&self, name: &str) -> TemporaryUse {
        TemporaryUse { name: fold(name).into(), definition: self.definition.clone() }
    }

    /// What its root holds once it has this definition.
    pub fn record_with(&self, table: &Table) -> Bytes {
        self.record(table.storage, &Table { storage: 0, ..table.clone() })
    }

    /// Likewise for a procedure, whose names are looked up in `database`.
    pub fn record_with_procedure(&self, database: DatabaseId, module: &Module) -> Bytes {
        self.record(PROCEDURE, &(database, module))
    }

    fn record(&self, storage: u64, definition: &impl Serialize) -> Bytes {
        let mut record = Vec::new();
        [self.id, self.owner, storage].into_iter().for_each(|number| record.put_u64(number));
        record::append(definition, &mut record);
        record.into()
    }

    /// These ids are negative, apart from those of the catalog.
    pub fn object_id(&self) -> ObjectId {
        ObjectId(-1 - (self.id % (1 << 31)) as i32)
    }
}

fn damaged() -> SqlError {
    ErrorKind::DamagedData.with("The definition of a temporary table is damaged.")
}

/// What a plan assumes of a temporary table.
#[derive(Clone)]
pub(crate) struct TemporaryUse {
    pub name: Arc<str>,
    definition: Bytes,
}

impl TemporaryUse {
    pub fn find(&self, session: &State) -> Result<Temporary> {
        let found = find(session, &self.name)?.filter(|found| found.definition == self.definition);
        found.ok_or_else(|| unknown_object(&ObjectName::bare(&*self.name)))
    }

    pub fn holds(&self, session: &State) -> bool {
        self.find(session).is_ok()
    }
}

/// Those that a session can name. Unlike the session, it can go to another thread.
#[derive(Clone, Copy)]
pub(crate) struct TemporaryTables<'a>(&'a Temporaries, Latest<'a>);

impl<'a> TemporaryTables<'a> {
    pub fn of(session: &'a State) -> Self {
        Self(&session.temporaries, session.latest())
    }

    /// Of several local ones with the name, that of the innermost call.
    pub fn find(self, name: &str) -> Result<Option<Temporary>> {
        self.find_either(name, false)
    }

    fn find_either(self, name: &str, is_procedure: bool) -> Result<Option<Temporary>> {
        let (Self(temporaries, latest), name) = (self, fold(name));
        let read = |root, is_global| {
            Ok(read(latest, root, is_global)?.filter(|found| (found.storage == PROCEDURE) == is_procedure))
        };
        if is_global(&name) {
            temporaries.abandoned.sweep();
            return read(root(name.as_bytes()), true);
        }
        let named = temporaries.made.iter().rev().filter(|made| made.name == name);
        named.filter_map(|made| read(made.root.clone(), false).transpose()).next().transpose()
    }
}

pub(crate) fn find_procedure(session: &State, name: &str) -> Result<Option<Temporary>> {
    TemporaryTables::of(session).find_either(name, true)
}

/// A procedure, ready to be called.
pub(crate) fn procedure(session: &mut State, name: &str) -> Result<Option<ModuleRef>> {
    let Some(found) = find_procedure(session, name)? else { return Ok(None) };
    let called = &mut session.temporaries.called;
    if let Some((_, module)) =
        called.iter().find(|(known, its)| *known == found.definition && its.object.id == found.object_id())
    {
        return Ok(Some(module.clone()));
    }
    let (database, module): (DatabaseId, Module) = record::decode(&found.definition).map_err(|_| damaged())?;
    let module = ModuleRef::temporary(database, found.object_id(), name, module);
    called.truncate(PROCEDURES_KEPT - 1);
    called.insert(0, (found.definition, module.clone()));
    Ok(Some(module))
}

pub(crate) fn find(session: &State, name: &str) -> Result<Option<Temporary>> {
    TemporaryTables::of(session).find(name)
}

fn read(latest: Latest<'_>, root: Key, is_global: bool) -> Result<Option<Temporary>> {
    latest.get(&root)?.map(|record| Temporary::read(root, is_global, record)).transpose()
}

/// Whether the session can still reach the table with this id, as far as it made the table itself.
pub(crate) fn exists(session: &State, id: u64) -> Result<bool> {
    for made in &session.temporaries.made {
        if read(session.latest(), made.root.clone(), false)?.is_some_and(|table| table.id == id) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The tables that the session can name, with their names in lower case.
pub(crate) fn all_tables(session: &State) -> Result<Vec<(String, Temporary)>> {
    let mut names: BTreeSet<_> = session.temporaries.made.iter().map(|made| made.name.clone()).collect();
    let (view, mut from) = (session.node.broker().begin().view(), Some(all_roots()));
    while let Some(root) = root_from(&view, from)? {
        let label = str::from_utf8(&root[all_roots().len() + size_of::<u16>()..]);
        names.extend(label.ok().filter(|name| is_global(name)).map(str::to_owned));
        from = prefix_end(&root);
    }
    names.into_iter().filter_map(|name| Some(find(session, &name).transpose()?.map(|table| (name, table)))).collect()
}

/// `OBJECT_ID`, with the object's type.
pub(crate) fn temporary_object_id(session: &State, name: &ObjectName) -> Result<Option<(i32, &'static str)>> {
    let in_tempdb = match &name.database {
        Some(database) => fold(database) == "tempdb",
        None => session.database.id == DatabaseId::TEMPDB,
    };
    if !in_tempdb {
        return Ok(None);
    }
    let (table, procedure) = (find(session, &name.name)?, find_procedure(session, &name.name)?);
    Ok(table.zip(Some("U")).or(procedure.zip(Some("P"))).map(|(found, code)| (found.object_id().0, code)))
}

/// The temporary tables that a session has made. Dropping it drops them.
pub(crate) struct Temporaries {
    abandoned: Abandoned,
    /// Tells this session from all others, once it has made a table.
    owner: Option<u64>,
    /// By rising depth. The store says which of them exist.
    made: Vec<Made>,
    /// The roots of tables that are out of scope, and that the open transaction may have written.
    ended: Vec<Key>,
    /// The procedures that it has lately called, by their records. Each keeps its program while it is the same module.
    called: Vec<(Bytes, ModuleRef)>,
}

struct Made {
    name: String,
    /// Of the call that it ends with.
    depth: u8,
    root: Key,
}

impl Temporaries {
    pub fn new(abandoned: Abandoned) -> Self {
        Self { abandoned, owner: None, made: Vec::new(), ended: Vec::new(), called: Vec::new() }
    }

    /// Drops them all.
    pub fn clear(&mut self) {
        self.ended.extend(self.made.drain(..).map(|made| made.root));
        self.release();
    }

    fn release(&mut self) {
        if let Some(owner) = self.owner.filter(|_| !self.ended.is_empty()) {
            self.abandoned.roots.lock().extend(self.ended.drain(..).map(|root| (root, owner)));
            self.abandoned.sweep();
        }
    }
}

impl Drop for Temporaries {
    fn drop(&mut self) {
        self.clear();
    }
}

impl State {
    /// Chooses the root for a new table. The caller locks it, and sees that it is free.
    pub fn place_temporary(&mut self, name: &str, outlives_call: bool) -> Result<Temporary> {
        self.forget_dropped_temporaries()?;
        let (name, id) = (fold(name), self.node.kernel().serials().take(1).numbered()?);
        let is_global = is_global(&name);
        let depth = if is_global || outlives_call { 0 } else { self.depth };
        let temporaries = &mut self.temporaries;
        let owner = *temporaries.owner.get_or_insert(id);
        let root = match temporaries.made.iter().find(|made| made.depth == depth && made.name == name) {
            Some(made) => made.root.clone(),
            None => {
                let root = if is_global { root(name.as_bytes()) } else { root(&id.to_be_bytes()) };
                let place = temporaries.made.partition_point(|made| made.depth <= depth);
                temporaries.made.insert(place, Made { name, depth, root: root.clone() });
                root
            }
        };
        Ok(Temporary { root, id, owner, storage: 0, definition: Bytes::new(), is_global })
    }

    /// Drops the temporary tables, and forgets the identity values, of the calls that have ended.
    pub fn close_table_scopes(&mut self) {
        self.identities.return_to(self.depth);
        let is_idle = self.transaction_count() == 0;
        let temporaries = &mut self.temporaries;
        while let Some(made) = temporaries.made.pop_if(|made| made.depth > self.depth) {
            temporaries.ended.push(made.root);
        }
        if is_idle {
            temporaries.release();
        }
    }

    /// Inside a transaction a rollback could bring them back.
    fn forget_dropped_temporaries(&mut self) -> Result<()> {
        if self.transaction_count() == 0 {
            let exists = self.temporaries.made.iter().map(|made| Ok(self.latest().get(&made.root)?.is_some()));
            let mut exists = exists.collect::<Result<Vec<_>>>()?.into_iter();
            let Temporaries { made, ended, .. } = &mut self.temporaries;
            ended.extend(made.extract_if(.., |_| exists.next() == Some(false)).map(|made| made.root));
            self.temporaries.release();
        }
        Ok(())
    }
}

/// The node's temporary tables that their makers are done with. Each is deleted once no transaction is using it.
#[derive(Clone)]
pub(crate) struct Abandoned {
    broker: Broker,
    /// With their owners.
    roots: Arc<Mutex<Vec<(Key, u64)>>>,
}

impl Abandoned {
    /// Deletes the tables of the node's last run.
    pub fn at_start(broker: Broker) -> Self {
        let abandoned = Self { broker, roots: Arc::default() };
        // This fails only if the store has, which stops the node.
        let _ = abandoned.delete_all();
        abandoned
    }

    fn delete_all(&self) -> Result<()> {
        let (view, mut from) = (self.broker.begin().view(), Some(all_roots()));
        while let Some(root) = root_from(&view, from)? {
            self.delete(&root)?;
            from = prefix_end(&root);
        }
        Ok(())
    }

    fn sweep(&self) {
        let roots = mem::take(&mut *self.roots.lock());
        let in_use = roots.into_iter().filter(|(root, owner)| self.try_delete(root, *owner).is_ok_and(|done| !done));
        let in_use: Vec<_> = in_use.collect();
        self.roots.lock().extend(in_use);
    }

    fn try_delete(&self, root: &Key, owner: u64) -> Result<bool> {
        let mut transaction = self.broker.begin();
        if !transaction.try_lock(&root.clone().into(), LockMode::Exclusive) {
            return Ok(false);
        }
        let record = transaction.get(root).numbered()?;
        let table = record.map(|record| Temporary::read(root.clone(), true, record)).transpose()?;
        if table.is_none_or(|table| table.owner == owner) {
            self.delete(root)?;
        }
        Ok(true)
    }

    /// A root can be used again, so only the storage ids below it are dropped as prefixes.
    fn delete(&self, root: &Key) -> Result<()> {
        let (view, mut batch) = (self.broker.begin().view(), Batch::new());
        let (mut from, end) = (Some(root.clone()), prefix_end(root));
        while let Some((start, end)) = from.take().zip(end.as_ref()) {
            let entries = view.range(Bound::Included(&start), Bound::Excluded(end), Direction::Forward);
            for (count, entry) in entries.enumerate() {
                let key = entry.numbered()?.0;
                if let Some(storage) = key.get(..root.len() + size_of::<u64>()).filter(|_| count >= FEW_KEYS) {
                    batch.drop_prefix(storage.into());
                    from = prefix_end(storage);
                    break;
                }
                batch.delete(key);
            }
        }
        if batch.is_empty() { Ok(()) } else { self.broker.kernel().commit_work(batch).numbered() }
    }
}
