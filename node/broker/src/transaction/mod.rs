//! What a transaction may ask of the broker. Each file adds one family of statements to the kernel's transaction.
//!
//! Every `async` method can be cancelled by dropping its future. Each waits for its locks first and writes afterwards,
//! so one that is cancelled or fails has changed nothing.

mod ddl;
mod dialogs;
mod draft;
mod early;
mod events;
mod finish;
mod groups;
mod journal;
mod letters;
mod publish;
mod receive;
mod serving;
mod subscribers;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

pub use ddl::{ContractChange, DatabaseChange, NewSubscription, PriorityChange};
pub use dialogs::{Body, NewDialog, Related};
use duologue_governor::discard;
use duologue_store::Key;
use duologue_txn::{DatabaseId, View};
use groups::Holdings;
use imbl::{OrdMap, OrdSet};
use journal::Journal;
pub use receive::{Filter, Patience, Peeked};

use crate::actors::{Node, QueueKey, SweepScope};
use crate::catalog::Catalog;
use crate::dialog::TraceParent;
use crate::error::{Error, Result};
use crate::ids::GroupId;
use crate::inspect::Inspector;
use crate::limits::is_remote_name;

type Base = duologue_txn::Transaction<Catalog>;
pub type LastingLocks = duologue_txn::LastingLocks<Catalog>;

/// The kernel's transaction, which it dereferences to, with dialogs. Dropping it rolls it back.
pub struct Transaction {
    base: Base,
    node: Arc<Node>,
    work: Work,
    journal: Journal,
    holdings: Holdings,
    has_moved_listener: bool,
    /// A full transmission queue has refused it a message.
    found_backlog_full: bool,
    last_error: Option<Arc<str>>,
    retry_after: Option<Duration>,
}

/// What a rollback to a savepoint puts back, besides the kernel's part.
#[derive(Clone, Default)]
struct Work {
    draft: Option<Arc<draft::Draft>>,
    early: Option<Arc<early::Early>>,
    sweeps: OrdSet<SweepScope>,
    has_received: bool,
    /// That of the first message of its latest RECEIVE.
    trace: Option<TraceParent>,
    publishing: publish::Publishing,
    resumed: OrdSet<(QueueKey, GroupId)>,
    /// The entries of the transmission queue whose delay starts with the commit.
    delays: OrdMap<Key, Duration>,
    /// The messages sent from each database that has MAX_HELD_MESSAGES.
    limited_sends: OrdMap<DatabaseId, u64>,
}

/// A transaction's work at some moment. Taking one costs no copying.
#[derive(Clone)]
pub struct Savepoint {
    base: duologue_txn::Savepoint<Catalog>,
    work: Work,
    steps: usize,
}

impl Transaction {
    pub(crate) fn new(node: Arc<Node>) -> Self {
        Self {
            base: Base::begin(node.kernel.clone(), node.catalogs.clone()),
            node,
            work: Work::default(),
            journal: Journal::default(),
            holdings: Holdings::default(),
            has_moved_listener: false,
            found_backlog_full: false,
            last_error: None,
            retry_after: None,
        }
    }

    /// No limit on new messages applies to it.
    pub(crate) fn for_chore(node: Arc<Node>) -> Self {
        let mut transaction = Self::new(node);
        transaction.set_upkeep(true);
        transaction
    }

    pub fn inspect(&self, database: DatabaseId) -> Inspector {
        self.inspect_in(self.view(), database)
    }

    /// For a statement that reads tables from the same view.
    pub fn inspect_in(&self, mut view: View, database: DatabaseId) -> Inspector {
        self.work.draft.iter().for_each(|draft| draft::Draft::clone(draft).write(&self.node, view.writes_mut()));
        Inspector { node: self.node.clone(), view, database }
    }

    pub fn has_writes(&self) -> bool {
        self.work.draft.is_some() || self.work.publishing.is_any() || self.base.has_writes()
    }

    /// Shown if the transaction's rollback stops a queue or parks a group.
    pub fn note_error(&mut self, describe: impl FnOnce() -> String) {
        if self.work.has_received {
            self.last_error = Some(describe().into());
        }
    }

    /// If it rolls back, the groups that it has received from rest for so long, and their queue stays on.
    pub fn retry_after(&mut self, rest: Duration) {
        self.retry_after = Some(rest);
    }

    /// For what it sends, unless the caller has a trace of its own.
    pub fn inherited_trace(&self) -> Option<TraceParent> {
        self.work.trace
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { base: self.base.savepoint(), work: self.work.clone(), steps: self.journal.place() }
    }

    /// Undoes the work since the savepoint. Locks are kept.
    pub fn rollback_to(&mut self, savepoint: &Savepoint) {
        self.base.rollback_to(&savepoint.base);
        let undone = std::mem::replace(&mut self.work, savepoint.work.clone());
        discard(undone.delays.len().saturating_sub(self.work.delays.len()), undone);
        self.holdings.rewound(self.journal.undo_from(savepoint.steps));
    }
}

impl Deref for Transaction {
    type Target = Base;

    fn deref(&self) -> &Base {
        &self.base
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Base {
        &mut self.base
    }
}

pub(crate) fn check_remote_name(name: &str) -> Result<()> {
    if is_remote_name(name) { Ok(()) } else { Err(Error::RemoteNameLength) }
}
