//! The node's sessions, as they see one another: their numbers, where they are, and a way to end them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::task::Poll;

use duologue_broker::DatabaseId;
use duologue_values::{ErrorKind, Result};
use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::sync::Notify;

const MAX_SESSIONS: usize = 10_000;

/// Tools take the numbers up to 50 for those of the server's own tasks.
const FIRST_SESSION_ID: u16 = 51;

#[derive(Default)]
pub(crate) struct Roster {
    members: Mutex<Members>,
    /// Rung when a session ends or changes its database.
    moved: Notify,
}

#[derive(Default)]
struct Members {
    by_number: BTreeMap<u16, Arc<Presence>>,
    returned_numbers: Vec<u16>,
}

/// What others can see of a session, and do to it.
#[derive(Default)]
pub(crate) struct Presence {
    /// The one that the client chose. A call into another does not count.
    database: AtomicI32,
    /// It runs a request, or has a transaction open.
    is_busy: AtomicBool,
    is_killed: AtomicBool,
    waker: AtomicWaker,
}

impl Presence {
    pub fn is_busy(&self) -> bool {
        self.is_busy.load(Ordering::Relaxed)
    }

    /// Asks the session's owner to drop it.
    pub fn kill(&self) {
        self.is_killed.store(true, Ordering::Release);
        self.waker.wake();
    }
}

impl Roster {
    pub fn join(self: &Arc<Self>, database: DatabaseId) -> Result<SessionId> {
        let mut members = self.members.lock();
        let count = members.by_number.len();
        if count >= MAX_SESSIONS {
            return Err(
                ErrorKind::TooManyConnections.with(format!("The node has its limit of {MAX_SESSIONS} sessions."))
            );
        }
        let number = members.returned_numbers.pop().unwrap_or(FIRST_SESSION_ID + count as u16);
        let presence = Arc::new(Presence { database: database.0.into(), ..Presence::default() });
        members.by_number.insert(number, Arc::clone(&presence));
        Ok(SessionId { number, presence, roster: Arc::clone(self) })
    }

    /// The sessions in a database, but for the one that asks.
    pub fn others_in(&self, database: DatabaseId, asker: Option<&SessionId>) -> Vec<Arc<Presence>> {
        let members = self.members.lock();
        let others = members.by_number.iter().filter(|(number, _)| asker.is_none_or(|asker| asker.number != **number));
        others
            .map(|(_, other)| other)
            .filter(|other| other.database.load(Ordering::Relaxed) == database.0)
            .cloned()
            .collect()
    }

    /// Waits until the condition holds, testing it whenever a session ends or changes its database.
    pub async fn wait_until(&self, mut condition: impl FnMut() -> bool) {
        loop {
            let moved = self.moved.notified();
            if condition() {
                return;
            }
            moved.await;
        }
    }
}

/// A session's place in the roster, which is free again once this is dropped.
pub(crate) struct SessionId {
    number: u16,
    presence: Arc<Presence>,
    roster: Arc<Roster>,
}

impl SessionId {
    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn moved_to(&self, database: DatabaseId) {
        self.presence.database.store(database.0, Ordering::Relaxed);
        self.roster.moved.notify_waiters();
    }

    pub fn set_busy(&self, is_busy: bool) {
        self.presence.is_busy.store(is_busy, Ordering::Relaxed);
    }

    pub fn killed(&self) -> impl Future<Output = ()> + use<> {
        let presence = Arc::clone(&self.presence);
        poll_fn(move |task| {
            presence.waker.register(task.waker());
            if presence.is_killed.load(Ordering::Acquire) { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}

impl Drop for SessionId {
    fn drop(&mut self) {
        let mut members = self.roster.members.lock();
        members.by_number.remove(&self.number);
        members.returned_numbers.push(self.number);
        drop(members);
        self.roster.moved.notify_waiters();
    }
}
