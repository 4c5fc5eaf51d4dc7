//! A transaction: a private write set with savepoints, and the locks that it holds.
//!
//! Every `async` method can be cancelled by dropping its future. Each waits for its locks first and writes afterwards,
//! so one that is cancelled or fails has changed nothing.

mod databases;
mod ddl;
mod dialogs;
mod endpoint;
mod entries;
mod finish;
mod groups;
mod locking;
mod notifications;
mod receive;
mod security;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_store::{Key, MAX_KEY_BYTES};
use imbl::{OrdMap, OrdSet};
use parking_lot::Mutex;
use smallvec::SmallVec;

pub use databases::DatabaseChange;
pub use ddl::{ContractChange, PriorityChange};
pub use dialogs::{NewDialog, Related};
use groups::Holdings;
pub use locking::LastingLocks;
pub use receive::{Filter, Patience, Peeked};
pub use security::SecurityEntry;
use writes::WriteSet;
pub use writes::{Scan, View};

use crate::actors::QueueKey;
use crate::limits::MAX_TRANSACTION_BYTES;
use crate::node::Node;
use crate::record::Source;
use crate::{Catalog, DatabaseId, Error, GroupId, Handle, Inspector, Result, ServiceId, TransactionId};

/// Dropping it rolls it back.
pub struct Transaction {
    node: Arc<Node>,
    id: TransactionId,
    work: Work,
    holdings: Holdings,
    has_key_locks: bool,
    has_moved_listener: bool,
    lock_timeout: Option<Duration>,
    /// A full disk or transmission queue refused it something, so its rollback says nothing about the messages that it received.
    found_no_room: bool,
    last_error: Option<Arc<str>>,
    /// The committed catalog's version, and that catalog under this transaction's DDL.
    own_catalog: Mutex<Option<(u64, Arc<Catalog>)>>,
}

/// Everything that a rollback to a savepoint undoes.
#[derive(Clone, Default)]
struct Work {
    writes: WriteSet,
    catalog_keys: OrdSet<Key>,
    dropped_prefixes: OrdSet<Key>,
    received_from: SmallVec<[Receipts; 1]>,
    /// The groups received from, of queues that park.
    parkable: OrdSet<(QueueKey, GroupId, ServiceId)>,
    resumed: OrdSet<(QueueKey, GroupId)>,
    /// By how much the counts at these keys change.
    additions: SmallVec<[(Key, i64); 1]>,
    /// The entries of the transmission queue whose delay starts with the commit.
    delays: OrdMap<Key, Duration>,
    /// The messages sent from each database that has MAX_HELD_MESSAGES.
    limited_sends: OrdMap<DatabaseId, u64>,
}

/// What has been received from one queue.
#[derive(Clone, Copy)]
struct Receipts {
    queue: QueueKey,
    /// The handle and the sequence number of the first message.
    first: (Handle, i64),
    messages: u64,
}

/// A transaction's work at some moment. Taking one costs no copying.
#[derive(Clone)]
pub struct Savepoint(Work);

impl Transaction {
    pub(crate) fn new(node: Arc<Node>) -> Self {
        Self {
            id: node.next_transaction_id(),
            node,
            work: Work::default(),
            holdings: Holdings::default(),
            has_key_locks: false,
            has_moved_listener: false,
            lock_timeout: None,
            found_no_room: false,
            last_error: None,
            own_catalog: Mutex::new(None),
        }
    }

    pub fn id(&self) -> TransactionId {
        self.id
    }

    /// The latest committed catalog, under this transaction's own DDL.
    pub fn catalog(&self) -> Arc<Catalog> {
        let committed = self.node.catalog();
        if self.work.catalog_keys.is_empty() {
            return committed;
        }
        let mut own = self.own_catalog.lock();
        match &*own {
            Some((base, catalog)) if *base == committed.version() => catalog.clone(),
            _ => own.insert((committed.version(), Arc::new(self.work.applied_to(&committed)))).1.clone(),
        }
    }

    /// The latest committed value, under this transaction's own writes. Call it again once the key is locked.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match self.work.writes.get(key) {
            Some(written) => Ok(written.cloned()),
            None => Ok(self.node.store.get(key)?),
        }
    }

    /// What one statement reads: later writes, this transaction's too, do not show in it.
    pub fn view(&self) -> View {
        View { snapshot: self.node.store.snapshot(), own: self.work.writes.clone() }
    }

    /// The latest commits, under the same writes of this transaction as `view` has.
    pub fn refreshed(&self, view: &View) -> View {
        View { snapshot: self.node.store.snapshot(), own: view.own.clone() }
    }

    pub fn inspect(&self, database: DatabaseId) -> Inspector {
        self.inspect_in(self.view(), database)
    }

    /// For a statement that reads tables from the same view.
    pub fn inspect_in(&self, view: View, database: DatabaseId) -> Inspector {
        Inspector { node: self.node.clone(), view, database }
    }

    /// Writes a key that the caller knows, under a lock or by construction, not to exist.
    pub fn insert(&mut self, key: Key, value: Bytes) -> Result<()> {
        self.check_disk()?;
        self.check_entry(&key, value.len())?;
        self.work.writes.insert(key, value);
        Ok(())
    }

    pub fn put(&mut self, key: Key, value: Bytes) -> Result<()> {
        self.check_entry(&key, value.len())?;
        self.work.writes.put(key, value);
        Ok(())
    }

    pub fn delete(&mut self, key: Key) -> Result<()> {
        self.check_entry(&key, 0)?;
        self.work.writes.delete(key);
        Ok(())
    }

    /// Has the keys under `prefix` deleted in the background after the commit. They must never be used again.
    pub fn drop_prefix(&mut self, prefix: Key) {
        self.work.dropped_prefixes.insert(prefix);
    }

    /// Shown if the transaction's rollback stops a queue or parks a group.
    pub fn note_error(&mut self, describe: impl FnOnce() -> String) {
        if !self.work.received_from.is_empty() {
            self.last_error = Some(describe().into());
        }
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.work.clone())
    }

    /// Undoes the work since the savepoint. Locks are kept.
    pub fn rollback_to(&mut self, savepoint: &Savepoint) {
        self.work = savepoint.0.clone();
        *self.own_catalog.get_mut() = None;
        self.holdings.rewound();
    }

    fn check_entry(&self, key: &Key, value_bytes: usize) -> Result<()> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::KeyTooLong(key.len()));
        }
        self.check_room(1, key.len() + value_bytes)
    }

    /// Statements that make several writes call this once, before the first.
    fn check_room(&self, entries: usize, bytes: usize) -> Result<()> {
        let total = self.work.writes.bytes().saturating_add(entries * WriteSet::ENTRY_BYTES).saturating_add(bytes);
        if total > MAX_TRANSACTION_BYTES { Err(Error::TransactionTooLarge) } else { Ok(()) }
    }

    fn check_disk(&mut self) -> Result<()> {
        if self.node.store.is_nearly_full() {
            self.found_no_room = true;
            return Err(Error::DiskFull);
        }
        Ok(())
    }
}

impl Source for Transaction {
    fn fetch(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.get(key)
    }
}

impl Work {
    fn add(&mut self, key: Key, amount: i64) {
        match self.additions.iter_mut().find(|(known, _)| *known == key) {
            Some((_, sum)) => *sum += amount,
            None => self.additions.push((key, amount)),
        }
    }

    fn applied_to(&self, catalog: &Catalog) -> Catalog {
        let mut catalog = catalog.clone();
        self.catalog_keys.iter().for_each(|key| self.apply(key, &mut catalog));
        catalog
    }

    fn apply(&self, catalog_key: &Key, catalog: &mut Catalog) {
        let value = self.writes.get(catalog_key).flatten().map(|bytes| &bytes[..]);
        catalog.apply(catalog_key, value).expect("a transaction can read the catalog records that it wrote");
    }
}
