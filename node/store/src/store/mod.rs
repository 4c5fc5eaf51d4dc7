//! The store's handle: opening, reading and closing. The files beside this one commit, sync and maintain it.

mod alarm;
mod commit;
pub(crate) mod directory;
mod maintenance;
mod room;
mod syncer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::JoinHandle;

use bytes::Bytes;
use duologue_governor::Mutex;

use crate::checkpoint::tree::Tree;
use crate::checkpoint::{ClosedView, Engine};
use crate::clock::{Clock, SystemClock};
use crate::disk::{Disk, RealDisk};
use crate::error::StoreError;
use crate::health::Health;
use crate::key::{Position, is_user_key};
use crate::log::{self, HEADER_BYTES, Recovered};
use crate::memory::latest::Latest;
use crate::memory::layers::Layers;
use crate::memory::map_key::Sought;
use crate::memory::snapshot::Snapshot;
use crate::options::Options;
use crate::space::Space;
use alarm::Alarm;
use directory::Directory;
use maintenance::Maintenance;
use syncer::Syncer;

/// A durable ordered map. Clones share it.
///
/// Dropping the last clone without [`Store::close`] is like a kill: commits that were not yet durable are lost.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    thread: Arc<MaintenanceThread>,
}

/// Locks are taken in this order: `maintenance`, `claim`, the syncer's, `state`. A usual commit takes only `state`.
pub(crate) struct Shared {
    pub state: Mutex<State>,
    /// Held by a large commit, and by whatever must not come between its start and its end.
    pub claim: Mutex<()>,
    pub syncer: Syncer,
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
    pub log_path: PathBuf,
    cut: Option<PathBuf>,
}

pub(crate) struct State {
    pub layers: Layers,
    pub latest: Latest,
    pub tail: Position,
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
    /// Opens the data directory `dir` and recovers it, or creates it if it is absent or empty.
    pub fn open(dir: &Path, options: Options) -> Result<Self, StoreError> {
        Self::open_in(Directory::acquire(dir)?, options, |_| Ok(()))?.finish()
    }

    /// Begins a store that the caller is to fill, in a directory that holds none.
    pub fn begin_restore(dir: &Path, options: Options) -> Result<Unfinished, StoreError> {
        Self::open_in(Directory::acquire_to_restore(dir)?, options, |_| Ok(()))
    }

    /// Opens a store that must exist, once it has checked all of its files in full.
    pub fn open_verified(dir: &Path, options: Options) -> Result<Self, StoreError> {
        Self::require(dir)?;
        Self::open_in(Directory::acquire(dir)?, options, Tree::verify)?.finish()
    }

    /// Fails unless `dir` is a data directory already.
    pub fn require(dir: &Path) -> Result<(), StoreError> {
        Directory::require(dir)
    }

    fn open_in(
        directory: Directory,
        options: Options,
        check: fn(&Tree) -> Result<(), StoreError>,
    ) -> Result<Unfinished, StoreError> {
        let engine = Tree::open(directory.checkpoint_path(), &options)?;
        check(&engine)?;
        let disk = RealDisk::new(directory.log_path());
        let store = Self::open_with(Arc::new(disk), Box::new(engine), Arc::new(SystemClock), options)?;
        Ok(Unfinished { store, directory })
    }

    /// Opens a store on the given parts and recovers it, or creates it if they are empty.
    pub fn open_with(
        disk: Arc<dyn Disk>,
        engine: Box<dyn Engine>,
        clock: Arc<dyn Clock>,
        options: Options,
    ) -> Result<Self, StoreError> {
        let health = Arc::new(Health::default());
        let mut layers = Layers::new(engine.view(), health.clone());
        let Recovered { writer, segments, tail, replayed_bytes, cut } =
            log::recover(disk.clone(), &*engine, &mut layers, &options)?;
        let state = State {
            layers,
            latest: Latest::default(),
            tail,
            unsynced: vec![0; HEADER_BYTES],
            log_bytes: replayed_bytes,
            space: Space::new(options.reserve_bytes, disk.free_space()?),
            checkpoint_lacks_space: false,
            reclaims_begun: 0,
            reclaims_ended: 0,
            is_claimed: false,
            closed: false,
        };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            claim: Mutex::default(),
            syncer: Syncer::new(writer, tail),
            maintenance: Mutex::new(Some(Maintenance::new(engine, segments, clock.monotonic()))),
            alarm: Alarm::default(),
            tail: AtomicU64::new(tail.0),
            nearly_full: AtomicBool::new(false),
            crowded: AtomicBool::new(false),
            reclaim_is_wanted: AtomicBool::new(false),
            health,
            clock,
            options,
            log_path: disk.path().into(),
            cut,
        });
        shared.take_stock(&mut shared.state.lock());
        let thread = MaintenanceThread::start(&shared)
            .map_err(|error| StoreError::io("start the thread that maintains", disk.path(), error))?;
        Ok(Self { shared, thread: Arc::new(thread) })
    }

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
        let mut state = self.shared.state.lock();
        if let Some(known) = state.latest.get(key) {
            return Ok(known);
        }
        if let Some(value) = state.layers.recent.get(&Sought(key)).map(|entry| entry.value().cloned()) {
            state.latest.set(key, value.as_ref());
            return Ok(value);
        }
        let (lower, tail) = (state.layers.lower.clone(), state.tail);
        drop(state);
        let value = lower.get(key)?;
        // A value of the engine's would keep its whole block in memory.
        if value.is_none() {
            let mut state = self.shared.state.lock();
            if state.tail == tail && !state.closed {
                state.latest.set(key, None);
            }
        }
        Ok(value)
    }

    /// The latest state, durable or not.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.snapshot()
    }

    /// The position of the last commit.
    pub fn tail(&self) -> Position {
        self.shared.tail()
    }

    /// Resolves when a write, a sync, a checkpoint or a read of the engine has failed. The process should then exit.
    pub async fn failed(&self) -> StoreError {
        self.shared.health.failure().await
    }

    /// Syncs every commit, ends the syncer and the maintenance, and releases the directory. It blocks.
    ///
    /// Later reads and commits fail. A snapshot that is still held keeps the engine's files open.
    pub fn close(&self) -> Result<(), StoreError> {
        let shared = &*self.shared;
        let claim = shared.claim.lock();
        shared.state.lock().closed = true;
        drop(claim);
        let synced = shared.sync();
        self.thread.stop();
        let Some(mut maintenance) = shared.maintenance.lock().take() else { return synced };
        {
            let mut state = shared.state.lock();
            state.layers = Layers::new(Arc::new(ClosedView), shared.health.clone());
            state.latest = Latest::default();
            shared.take_stock(&mut state);
        }
        shared.syncer.stop();
        shared.health.progress.notify_waiters();
        synced?;
        maintenance.segments.save(self.tail())
    }
}

/// A store that cannot be opened again until it is finished, so that one which is only half filled is never served.
pub struct Unfinished {
    pub store: Store,
    directory: Directory,
}

impl Unfinished {
    pub fn finish(self) -> Result<Store, StoreError> {
        let Self { store, directory } = self;
        store.sync()?;
        directory.finish_creation()?;
        store.shared.with_maintenance(|maintenance| {
            maintenance.directory = Some(directory);
            Ok(())
        })?;
        Ok(store)
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("tail", &self.tail()).finish_non_exhaustive()
    }
}

impl Shared {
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
