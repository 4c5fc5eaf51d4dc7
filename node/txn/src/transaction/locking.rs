//! A transaction's locks on keys and ranges. They last until it ends.

use std::time::Duration;

use duologue_governor::pause;
use duologue_store::Key;
use tokio::sync::oneshot;

use super::Transaction;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::fatal::Fatal;
use crate::kernel::Kernel;
use crate::locks::{Arrival, Deadlock, LockMode, LockTarget};

const LOCKS_PER_PAUSE: usize = 128;

impl<C: Catalog> Transaction<C> {
    /// How long to wait for any lock, a group's too. `None` is for ever.
    pub fn set_lock_timeout(&mut self, timeout: Option<Duration>) {
        self.lock_timeout = timeout;
    }

    pub fn lock_timeout(&self) -> Option<Duration> {
        self.lock_timeout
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
        let wait = self.kernel.waits().begin(self.id);
        let (place, granted) = self.kernel.locks.lock().enqueue(self.kernel.waits(), wait.ticket, target, mode);
        let mut place = PlaceInLine { kernel: &self.kernel, place, granted: Some(granted) };
        // A kernel that has closed by now has dismissed its waiters already.
        self.kernel.check_open()?;
        within_lock_timeout(self.lock_timeout, place.reached()).await?
    }

    /// Takes the lock only if that needs no wait.
    pub fn try_lock(&mut self, target: &LockTarget, mode: LockMode) -> bool {
        self.has_locks = true;
        self.kernel.locks.lock().try_acquire(self.id, target, mode)
    }

    /// Whether [`Self::try_lock`] would take it.
    pub fn could_lock(&self, target: &LockTarget, mode: LockMode) -> bool {
        self.kernel.locks.lock().is_free(self.id, target, mode)
    }

    pub fn held_mode(&self, key: &Key) -> Option<LockMode> {
        self.kernel.locks.lock().holds(self.id, key)
    }

    /// How many keys and ranges it has locked.
    pub fn locks_held(&self) -> usize {
        self.kernel.locks.lock().count_held(self.id)
    }

    /// Gives up a lock early, for a key that the transaction has turned out not to need.
    pub fn unlock(&mut self, key: &Key) {
        self.kernel.locks.lock().release(self.kernel.waits(), self.id, &key.clone().into());
    }

    /// Waits until the lock could be taken, and does not keep it.
    pub async fn outwait(&mut self, target: LockTarget, mode: LockMode) -> Result<()> {
        if !self.could_lock(&target, mode) {
            self.lock(target.clone(), mode).await?;
            self.kernel.locks.lock().release(self.kernel.waits(), self.id, &target);
        }
        Ok(())
    }

    pub fn unlock_all(&mut self) {
        if std::mem::take(&mut self.has_locks) {
            while !self.kernel.locks.lock().release_some(self.kernel.waits(), self.id, LOCKS_PER_PAUSE) {
                pause();
            }
        }
    }
}

/// Holds the locks that a client keeps from one of its transactions to the next. Dropping it releases them.
pub struct LastingLocks<C: Catalog>(Transaction<C>);

impl<C: Catalog> LastingLocks<C> {
    pub fn new(holder: Transaction<C>) -> Self {
        Self(holder)
    }

    /// Names the client's current transaction. The two never block each other, and count as one in a deadlock.
    pub fn accompany(&self, transaction: &Transaction<C>) {
        self.0.kernel.locks.lock().pair(self.0.kernel.waits(), self.0.id, Some(transaction.id));
    }

    /// For locking only: it is never committed.
    pub fn holder(&self) -> &Transaction<C> {
        &self.0
    }

    pub fn holder_mut(&mut self) -> &mut Transaction<C> {
        &mut self.0
    }
}

impl<C: Catalog> Drop for LastingLocks<C> {
    fn drop(&mut self) {
        self.0.kernel.locks.lock().pair(self.0.kernel.waits(), self.0.id, None);
    }
}

pub async fn within_lock_timeout<T>(lock_timeout: Option<Duration>, wait: impl Future<Output = T>) -> Result<T> {
    match lock_timeout {
        Some(timeout) => tokio::time::timeout(timeout, wait).await.map_err(|_| Error::LockTimeout),
        None => Ok(wait.await),
    }
}

/// Lets those behind it move up if it is dropped before its turn.
struct PlaceInLine<'a> {
    kernel: &'a Kernel,
    place: Arrival,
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
            self.kernel.locks.lock().leave(self.kernel.waits(), self.place);
        }
    }
}
