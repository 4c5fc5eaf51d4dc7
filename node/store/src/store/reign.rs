//! The time in which one handle may commit, and how far its commits are durable.
//!
//! A store by itself has one reign. A member has one each time that it leads. The next leader uses the same positions
//! for other commits, so all that a waiter looks at is here, and stands still once the reign is over.

use std::pin::Pin;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use crate::error::StoreError;
use crate::key::Position;

/// Commits that a leader hands to its set together.
#[derive(Clone, Debug)]
pub struct Group<Commits = Bytes> {
    /// The commit before the first.
    pub after: Position,
    pub last: Position,
    pub commits: Commits,
}

/// A leader's assurance that no other has been elected.
pub trait Lease: Send + Sync {
    /// Resolves at a moment at which it holds.
    fn held(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;
}

pub(crate) struct Leadership {
    pub groups: UnboundedSender<Group>,
    pub lease: Box<dyn Lease>,
}

#[derive(Default)]
pub(crate) struct Reign {
    pub leadership: Option<Leadership>,
    durable: AtomicU64,
    /// The highest position that someone waits for.
    wanted: AtomicU64,
    /// It takes no commit and no new waiter, and those that wait already may yet succeed.
    is_ending: AtomicBool,
    is_over: AtomicBool,
    pub requested: Notify,
    pub dirtied: Notify,
    /// For a thread that waits.
    advanced: (Mutex<()>, Condvar),
}

impl Reign {
    pub fn new(durable: Position, leadership: Option<Leadership>) -> Self {
        Self { leadership, durable: AtomicU64::new(durable.0), ..Self::default() }
    }

    pub fn durable(&self) -> Position {
        Position(self.durable.load(Acquire))
    }

    pub fn advance(&self, durable: Position) {
        self.durable.store(durable.0, Release);
        if self.leadership.is_some() {
            self.wake_threads();
        }
    }

    pub fn wanted(&self) -> Position {
        Position(self.wanted.load(Acquire))
    }

    pub fn request(&self, position: Position) {
        self.wanted.fetch_max(position.0, AcqRel);
        self.requested.notify_one();
    }

    /// Call this and [`Self::end`] under the state's lock, so that no commit is half way.
    pub fn wind_up(&self) {
        self.is_ending.store(true, Release);
    }

    pub fn end(&self) {
        self.wind_up();
        self.is_over.store(true, Release);
        self.requested.notify_one();
        self.wake_threads();
    }

    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Acquire)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Acquire)
    }

    pub fn block_until(&self, position: Position) -> Result<(), StoreError> {
        let (lock, advanced) = &self.advanced;
        advanced.wait_while(&mut lock.lock(), |()| self.durable() < position && !self.is_over());
        if self.is_over() { Err(StoreError::Closed) } else { Ok(()) }
    }

    fn wake_threads(&self) {
        let (lock, advanced) = &self.advanced;
        drop(lock.lock());
        advanced.notify_all();
    }
}
