//! The store's handle: reading and closing. The files beside this one open, commit, sync and maintain it, and `member`
//! has what differs in a replica set.

mod alarm;
mod commit;
pub(crate) mod directory;
mod folder;
mod journal;
mod maintenance;
mod member;
mod reign;
mod room;
mod syncer;
mod transfer;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use bytes::Bytes;
use duologue_governor::Mutex;

use crate::checkpoint::ClosedView;
use crate::clock::Clock;
use crate::error::StoreError;
use crate::health::Health;
use crate::key::{Position, is_user_key};
use crate::memory::latest::Latest;
use crate::memory::layers::Layers;
use crate::memory::map_key::Sought;
use crate::memory::snapshot::Snapshot;
use crate::options::Options;
use crate::space::Space;
use alarm::Alarm;
pub use folder::{Folder, Unfinished};
use journal::Journal;
pub use journal::RecordNumber;
use maintenance::Maintenance;
use member::Standing;
pub use member::{Landmark, Member};
use reign::Reign;
pub use reign::{Group, Lease};
use syncer::Syncer;
pub use transfer::{Image, Loader};

/// A durable ordered map. Clones share it.
///
/// Dropping the last clone without [`Store::close`] is like a kill: commits that were not yet durable are lost.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    thread: Arc<MaintenanceThread>,
    reign: Arc<Reign>,
}

/// Locks are taken in this order: `maintenance`, `claim`, the syncer's, `state`. A usual commit takes only `state`.
pub(crate) struct Shared {
    pub state: Mutex<State>,
    /// Held by a large commit, and by whatever must not come between its start and its end.
    pub claim: Mutex<()>,
    pub syncer: Syncer,
    /// It ends if the store becomes a member's.
    pub lone_reign: Arc<Reign>,
    /// Only a member has one.
    pub journal: OnceLock<Journal>,
    /// The last checkpoint. It changes under the lock of `state`, and can be read without.
    pub checkpointed: Mutex<Landmark>,
    /// `None` once the store is closed.
    pub maintenance: Mutex<Option<Maintenance>>,
    pub alarm: Alarm,
    pub health: Arc<Health>,
    pub clock: Arc<dyn Clock>,
    pub options: Options,
    pub reclaim_is_wanted: AtomicBool,
    /// Copies of what `state` says, to be read without its lock.
    pub tail: AtomicU64,
    pub nearly_full: AtomicBool,
    pub crowded: AtomicBool,
    pub spare_room: AtomicI64,
    pub log_path: PathBuf,
    cut: Option<PathBuf>,
}

pub(crate) struct State {
    pub layers: Layers,
    pub latest: Latest,
    pub tail: Position,
    /// A follower has none.
    pub reign: Option<Arc<Reign>>,
    pub standing: Standing,
    /// The next record: room for its header, then the commits not yet handed to the disk.
    pub unsynced: Vec<u8>,
    /// What was logged since the last checkpoint began.
    pub log_bytes: u64,
    pub space: Space,
    pub checkpoint_lacks_space: bool,
    pub reclaims_begun: u64,
    pub reclaims_ended: u64,
    /// A large commit is being prepared from these layers, so no other may change them.
    pub is_claimed: bool,
    pub closed: bool,
}

impl Store {
    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.shared.clock
    }

    /// The log segment from which a torn record was cut when the store was opened, if any.
    pub fn torn_segment(&self) -> Option<&Path> {
        self.shared.cut.as_deref()
    }

    /// The latest value of `key`, durable or not.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        if !is_user_key(key) {
            return Ok(None);
        }
        let (sought, mut state) = (Sought::of(key), self.shared.state.lock());
        if self.reign.is_over() {
            return Err(StoreError::Closed);
        }
        if let Some(known) = state.latest.get(&sought.head) {
            return Ok(known);
        }
        if let Some(value) = state.layers.recent.get(&sought).map(|entry| entry.value().cloned()) {
            state.latest.set(&sought.head, value.as_ref());
            return Ok(value);
        }
        let (lower, tail) = (state.layers.lower.clone(), state.tail);
        drop(state);
        let value = lower.get(key)?;
        // A value of the engine's would keep its whole block in memory.
        if value.is_none() {
            let mut state = self.shared.state.lock();
            if state.tail == tail && !self.reign.is_over() {
                state.latest.set(&sought.head, None);
            }
        }
        Ok(value)
    }

    /// The latest state, durable or not.
    pub fn snapshot(&self) -> Snapshot {
        let snapshot = self.shared.snapshot();
        if self.reign.is_over() { Snapshot { layers: self.shared.closed_layers(), ..snapshot } } else { snapshot }
    }

    /// The position of the last commit.
    pub fn tail(&self) -> Position {
        self.shared.tail()
    }

    /// Whether the handle takes no more commits, since the store is being closed or its reign is at an end.
    pub fn is_closing(&self) -> bool {
        self.reign.is_ending()
    }

    /// Resolves when a write, a sync, a checkpoint or a read of the engine has failed. The process should then exit.
    pub async fn failed(&self) -> StoreError {
        self.shared.health.failure().await
    }

    /// Syncs every commit, ends the syncer and the maintenance, and releases the directory. It blocks.
    ///
    /// Later reads and commits fail. A snapshot that is still held keeps the engine's files open.
    pub fn close(&self) -> Result<(), StoreError> {
        self.shared.close(&self.thread)
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("tail", &self.tail()).finish_non_exhaustive()
    }
}

impl Shared {
    pub fn is_member(&self) -> bool {
        self.journal.get().is_some()
    }

    fn closed_layers(&self) -> Layers {
        Layers::new(Arc::new(ClosedView), self.health.clone())
    }

    fn close(&self, thread: &MaintenanceThread) -> Result<(), StoreError> {
        let claim = self.claim.lock();
        let mut state = self.state.lock();
        state.closed = true;
        self.lone_reign.wind_up();
        drop((state, claim));
        let synced = self.sync();
        thread.stop();
        let Some(mut maintenance) = self.maintenance.lock().take() else { return synced };
        {
            let mut state = self.state.lock();
            self.lone_reign.end();
            (state.layers, state.latest) = (self.closed_layers(), Latest::default());
            self.take_stock(&mut state);
        }
        self.health.progress.notify_waiters();
        synced?;
        let durable = self.syncer.output.lock().writer.durable();
        maintenance.segments.save(durable)
    }

    pub fn tail(&self) -> Position {
        Position(self.tail.load(Ordering::Acquire))
    }

    pub fn snapshot(&self) -> Snapshot {
        let state = self.state.lock();
        Snapshot { layers: state.layers.clone(), position: state.tail }
    }
}

/// Stops the thread when the last handle goes.
struct MaintenanceThread {
    shared: Arc<Shared>,
    handle: Mutex<Option<JoinHandle<()>>>,
}

impl MaintenanceThread {
    fn start(shared: &Arc<Shared>) -> std::io::Result<Self> {
        let spawn = || {
            let shared = shared.clone();
            std::thread::Builder::new().name("store".into()).spawn(move || shared.run_maintenance())
        };
        let handle = shared.options.background.then(spawn).transpose()?;
        Ok(Self { shared: shared.clone(), handle: Mutex::new(handle) })
    }

    fn stop(&self) {
        self.shared.alarm.stop();
        if let Some(Err(panic)) = self.handle.lock().take().map(JoinHandle::join)
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
    }
}

impl Drop for MaintenanceThread {
    fn drop(&mut self) {
        self.stop();
    }
}
