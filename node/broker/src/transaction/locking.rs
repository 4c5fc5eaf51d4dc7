//! A transaction's locks on keys and ranges. They last until it ends.

use std::time::Duration;

use duologue_governor::pause;
use duologue_store::Key;
use tokio::sync::oneshot;

use super::Transaction;
use crate::locks::{Deadlock, Place};
use crate::node::Node;
use crate::{Error, Fatal, LockMode, LockTarget, Result};

const LOCKS_PER_PAUSE: usize = 128;

impl Transaction {
    /// How long to wait for any lock, a group's too. `None` is for ever.
    pub fn set_lock_timeout(&mut self, timeout: Option<Duration>) {
        self.lock_timeout = timeout;
    }

    /// After [`Error::Deadlock`] the caller must roll back, or the others in the cycle go on waiting.
    pub async fn lock(&mut self, target: impl Into<LockTarget>, mode: LockMode) -> Result<()> {
        let target = target.into();
        if self.try_lock(&target, mode) {
            return Ok(());
        }
        if self.lock_timeout == Some(Duration::ZERO) {
            return Err(Error::LockTimeout);
        }
        let wait = self.node.waits.begin(self.id);
        let (place, granted) = self.node.locks.lock().enqueue(&self.node.waits, wait.ticket, target, mode);
        let mut place = PlaceInLine { node: &self.node, place, granted: Some(granted) };
        within(self.lock_timeout, place.reached()).await?
    }

    /// Takes the lock only if that needs no wait.
    pub fn try_lock(&mut self, target: &LockTarget, mode: LockMode) -> bool {
        self.has_key_locks = true;
        self.node.locks.lock().try_acquire(self.id, target, mode)
    }

    /// Whether [`Self::try_lock`] would take it.
    pub fn could_lock(&self, target: &LockTarget, mode: LockMode) -> bool {
        self.node.locks.lock().is_free(self.id, target, mode)
    }

    pub fn held_mode(&self, key: &Key) -> Option<LockMode> {
        self.node.locks.lock().holds(self.id, key)
    }

    /// How many keys and ranges it has locked.
    pub fn locks_held(&self) -> usize {
        self.node.locks.lock().count_held(self.id)
    }

    /// Gives up a lock early, for a key that the transaction has turned out not to need.
    pub fn unlock(&mut self, key: &Key) {
        self.node.locks.lock().release(&self.node.waits, self.id, &key.clone().into());
    }

    /// Waits until the lock could be taken, and does not keep it.
    pub async fn outwait(&mut self, target: LockTarget, mode: LockMode) -> Result<()> {
        if !self.could_lock(&target, mode) {
            self.lock(target.clone(), mode).await?;
            self.node.locks.lock().release(&self.node.waits, self.id, &target);
        }
        Ok(())
    }

    pub(super) fn unlock_all_keys(&mut self) {
        if std::mem::take(&mut self.has_key_locks) {
            while !self.node.locks.lock().release_some(&self.node.waits, self.id, LOCKS_PER_PAUSE) {
                pause();
            }
        }
    }
}

/// Holds the locks that a client keeps from one of its transactions to the next. Dropping it releases them.
pub struct LastingLocks(Transaction);

impl LastingLocks {
    pub(crate) fn new(holder: Transaction) -> Self {
        Self(holder)
    }

    /// Names the client's current transaction. The two never block each other, and count as one in a deadlock.
    pub fn accompany(&self, transaction: &Transaction) {
        self.0.node.locks.lock().pair(&self.0.node.waits, self.0.id, Some(transaction.id));
    }

    /// For locking only: it is never committed.
    pub fn holder(&self) -> &Transaction {
        &self.0
    }

    pub fn holder_mut(&mut self) -> &mut Transaction {
        &mut self.0
    }
}

impl Drop for LastingLocks {
    fn drop(&mut self) {
        self.0.node.locks.lock().pair(&self.0.node.waits, self.0.id, None);
    }
}

pub(super) async fn within<T>(lock_timeout: Option<Duration>, wait: impl Future<Output = T>) -> Result<T> {
    match lock_timeout {
        Some(timeout) => tokio::time::timeout(timeout, wait).await.map_err(|_| Error::LockTimeout),
        None => Ok(wait.await),
    }
}

/// Lets those behind it move up if it is dropped before its turn.
struct PlaceInLine<'a> {
    node: &'a Node,
    place: Place,
    granted: Option<oneshot::Receiver<Result<(), Deadlock>>>,
}

impl PlaceInLine<'_> {
    async fn reached(&mut self) -> Result<()> {
        let answer = self.granted.as_mut().ok_or(Fatal::Stopped)?.await;
        self.granted = None;
        answer.map_err(|_| Fatal::Stopped)?.map_err(|Deadlock| Error::Deadlock)
    }
}

impl Drop for PlaceInLine<'_> {
    fn drop(&mut self) {
        if self.granted.take().is_some() {
            self.node.locks.lock().leave(&self.node.waits, self.place);
        }
    }
}
