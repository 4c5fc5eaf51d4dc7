//! The one way to a store: commits, counters, locks, and the tasks that work with them.

pub(crate) mod counters;
mod tasks;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use counters::Serials;
use duologue_governor::Mutex;
use duologue_store::{Batch, CommitError, Store};
use tasks::Tasks;
use tokio::sync::{Notify, watch};

use crate::error::Error;
use crate::fatal::{Fatal, Result};
use crate::ids::TransactionId;
use crate::locks::{LockMode, LockTable, LockTarget, LockWait, WaitGraph};
use crate::time::Timestamp;

/// Owns a store for as long as it is open. Once it is closed, nothing that was built on it can commit, its tasks and
/// its waits have ended, and another kernel can be opened on the same store.
pub struct Kernel {
    store: Store,
    pub(crate) locks: Mutex<LockTable>,
    waits: WaitGraph,
    /// Those that have been taken from the stored counter, and not handed out.
    serials: Mutex<Range<u64>>,
    last_transaction: AtomicU64,
    tasks: Tasks,
    is_closed: AtomicBool,
    closing: Notify,
    failure: watch::Sender<Option<Fatal>>,
}

impl Kernel {
    /// No other may be open on the store.
    pub fn open(store: Store) -> Arc<Self> {
        Arc::new(Self {
            store,
            locks: Mutex::default(),
            waits: WaitGraph::default(),
            serials: Mutex::default(),
            last_transaction: AtomicU64::new(0),
            tasks: Tasks::default(),
            is_closed: AtomicBool::new(false),
            closing: Notify::new(),
            failure: watch::Sender::new(None),
        })
    }

    /// For reading, and for waiting until it is durable.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn now(&self) -> Timestamp {
        self.store.clock().now().into()
    }

    /// Whoever grants locks of its own enters its waits here, so that one graph finds every deadlock.
    pub fn waits(&self) -> &WaitGraph {
        &self.waits
    }

    /// Who is behind whom at this moment, over every kind of lock.
    pub fn lock_waits(&self) -> Vec<LockWait> {
        self.waits.report()
    }

    /// The locks on keys and ranges. Nobody can take one meanwhile, so only `most` are given for each transaction.
    pub fn held_locks(&self, most: usize) -> Vec<(TransactionId, LockTarget, LockMode)> {
        self.locks.lock().report(most)
    }

    pub(crate) fn next_transaction_id(&self) -> TransactionId {
        TransactionId(self.last_transaction.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// For the node's own records, which a full disk does not refuse. False if a precondition did not hold.
    pub fn commit(&self, batch: Batch) -> Result<bool> {
        self.commit_if(batch, || true)
    }

    /// `holds` is one more precondition. It is asked once no other commit can come first, and must not use the store.
    pub fn commit_if(&self, batch: Batch, holds: impl FnOnce() -> bool + Send) -> Result<bool> {
        match self.commit_with(batch, || holds().then_some(|| {})) {
            Ok(()) => Ok(true),
            Err(CommitError::Conflict | CommitError::Full) => self.check_open().map(|()| false),
            Err(CommitError::Store(error)) => Err(error.into()),
        }
    }

    /// For a batch that says what it is needed for.
    pub fn commit_work(&self, batch: Batch) -> Result<(), Error> {
        self.commit_work_with(batch, || Some(|| {}))
    }

    /// What `prepare` gives is called as the commit becomes visible, and `None` is a conflict. Neither may use the store.
    pub(crate) fn commit_work_with<P: FnOnce()>(
        &self,
        batch: Batch,
        prepare: impl FnOnce() -> Option<P> + Send,
    ) -> Result<(), Error> {
        match self.commit_with(batch, prepare) {
            Ok(()) => Ok(()),
            Err(CommitError::Conflict) => Err(self.check_open().map_or_else(Error::from, |()| Error::Conflict)),
            Err(CommitError::Full) => Err(self.check_open().map_or_else(Error::from, |()| Error::DiskFull)),
            Err(CommitError::Store(error)) => Err(error.into()),
        }
    }

    /// Whether the kernel is open is decided in the commit's turn, so none can slip in after [`Self::close`].
    #[expect(clippy::disallowed_methods, reason = "every commit goes through here")]
    fn commit_with<P: FnOnce()>(
        &self,
        batch: Batch,
        prepare: impl FnOnce() -> Option<P> + Send,
    ) -> Result<(), CommitError> {
        if self.is_closed() {
            return Err(CommitError::Conflict);
        }
        self.store.commit_with(batch, || if self.is_closed() { None } else { prepare() }).map(drop)
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    pub async fn closed(&self) {
        let closing = self.closing.notified();
        if !self.is_closed() {
            closing.await;
        }
    }

    pub fn check_open(&self) -> Result<()> {
        if self.is_closed() { Err(Fatal::Stopped) } else { Ok(()) }
    }

    /// When this returns, the store has had the kernel's last commit. Each task is dropped at its thread's next turn.
    pub fn close(&self) {
        let was_closed = self.is_closed.swap(true, Ordering::AcqRel);
        self.store.outwait_commits();
        if !was_closed {
            self.locks.lock().dismiss_waiters();
            self.tasks.end();
            self.closing.notify_waiters();
        }
    }

    /// For work that has nobody to return an error to, and cannot go on without the store: the node must stop.
    pub fn stop_if(&self, outcome: Result<()>) {
        if let Err(fatal) = outcome
            && !self.is_closed()
        {
            self.failure.send_replace(Some(fatal));
            self.close();
        }
    }

    /// Resolves with what [`Self::stop_if`] was given.
    pub async fn failure(&self) -> Fatal {
        let failure = self.failure.subscribe().wait_for(Option::is_some).await.map(|failure| failure.clone());
        failure.ok().flatten().unwrap_or(Fatal::Stopped)
    }
}

#[cfg(test)]
mod tests;
