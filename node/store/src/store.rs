//! The store's handle: opening, reading, committing and closing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::JoinHandle;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::batch::Operation;
use crate::directory::Directory;
use crate::engine::ClosedView;
use crate::health::Health;
use crate::key::is_user_key;
use crate::layers::Layers;
use crate::log::{self, HEADER_BYTES, Recovered};
use crate::maintenance::{Alarm, Maintenance};
use crate::syncer::Syncer;
use crate::{
    Batch, Clock, CommitError, Disk, Engine, FjallEngine, Options, Position, RealDisk, Snapshot, Sought, StoreError,
    SystemClock, fjall_folder,
};

/// A durable ordered map. Clones share it.
///
/// Dropping the last clone without [`Store::close`] is like a kill: commits that were not yet durable are lost.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    thread: Arc<MaintenanceThread>,
}

/// Locks are taken in this order: `maintenance`, the syncer's, `state`. Only `state` is on the path of a commit.
pub(crate) struct Shared {
    pub state: Mutex<State>,
    pub syncer: Syncer,
    /// `None` once the store is closed.
    pub maintenance: Mutex<Option<Maintenance>>,
    pub alarm: Alarm,
    pub health: Arc<Health>,
    pub clock: Arc<dyn Clock>,
    pub options: Options,
    pub nearly_full: AtomicBool,
    /// Copies of what `state` says, to be read without its lock.
    pub tail: AtomicU64,
    crowded: AtomicBool,
    cut: Option<PathBuf>,
}

pub(crate) struct State {
    pub layers: Layers,
    pub tail: Position,
    /// The next record: room for its header, then the commits not yet handed to the disk.
    pub unsynced: Vec<u8>,
    /// What was logged since the last checkpoint began.
    pub log_bytes: u64,
    pub closed: bool,
}

impl Store {
    /// Opens the data directory `dir` and recovers it, or creates it if it is absent or empty.
    pub fn open(dir: &Path, options: Options) -> Result<Self, StoreError> {
        Self::open_in(Directory::acquire(dir)?, options)?.finish()
    }

    /// Begins a store that the caller is to fill, in a directory that holds none.
    pub fn begin_restore(dir: &Path, options: Options) -> Result<Unfinished, StoreError> {
        Self::open_in(Directory::acquire_to_restore(dir)?, options)
    }

    /// Opens a store that must exist, once it has checked all of its files in full.
    pub fn open_verified(dir: &Path, options: Options) -> Result<Self, StoreError> {
        Self::require(dir)?;
        let directory = Directory::acquire(dir)?;
        fjall_folder::find_damaged_table(&directory.checkpoint_path()).map_or(Ok(()), Err)?;
        Self::open_in(directory, options)?.finish()
    }

    /// Fails unless `dir` is a data directory already.
    pub fn require(dir: &Path) -> Result<(), StoreError> {
        Directory::require(dir)
    }

    fn open_in(directory: Directory, options: Options) -> Result<Unfinished, StoreError> {
        let engine = FjallEngine::open(directory.checkpoint_path(), options.cache_bytes)?;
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
        let state = State { layers, tail, unsynced: vec![0; HEADER_BYTES], log_bytes: replayed_bytes, closed: false };
        let shared = Arc::new(Shared {
            nearly_full: AtomicBool::new(disk.free_space()? < options.reserve_bytes),
            state: Mutex::new(state),
            syncer: Syncer::new(writer, tail),
            maintenance: Mutex::new(Some(Maintenance::new(engine, segments, clock.monotonic()))),
            alarm: Alarm::default(),
            tail: AtomicU64::new(tail.0),
            crowded: AtomicBool::new(false),
            health,
            clock,
            options,
            cut,
        });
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
        let state = self.shared.state.lock();
        if let Some(entry) = state.layers.recent.get(&Sought(key)) {
            return Ok(entry.value().cloned());
        }
        let lower = state.layers.lower.clone();
        drop(state);
        lower.get(key)
    }

    /// The latest state, durable or not.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.snapshot()
    }

    /// Applies `batch` and appends it to the log's buffer. It is visible on return, but not yet [durable](Self::durable).
    ///
    /// A batch without changes logs nothing, and returns the tail.
    pub fn commit(&self, batch: Batch) -> Result<Position, CommitError> {
        self.shared.commit(batch)
    }

    /// The position of the last commit.
    pub fn tail(&self) -> Position {
        self.shared.tail()
    }

    /// Waits while the commits not yet synced or not yet checkpointed are over their bounds.
    ///
    /// Writers await this before they commit. It also resolves once the store has failed or closed.
    pub async fn room(&self) {
        let shared = &*self.shared;
        while shared.crowded.load(Ordering::Acquire) {
            let progress = shared.health.progress.notified();
            if !shared.crowded.load(Ordering::Acquire) || shared.health.check().is_err() {
                return;
            }
            shared.syncer.request(self.tail());
            progress.await;
        }
    }

    /// Whether the disk's free space was below the reserve when it was last measured.
    pub fn is_nearly_full(&self) -> bool {
        self.shared.nearly_full.load(Ordering::Relaxed)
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
        shared.state.lock().closed = true;
        let synced = shared.sync();
        self.thread.stop();
        let Some(mut maintenance) = shared.maintenance.lock().take() else { return synced };
        {
            let mut state = shared.state.lock();
            state.layers = Layers::new(Arc::new(ClosedView), shared.health.clone());
            shared.measure_crowding(&state);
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

    pub fn commit(&self, mut batch: Batch) -> Result<Position, CommitError> {
        batch.validate()?;
        self.health.check()?;
        let mut state = self.state.lock();
        if state.closed {
            return Err(StoreError::Closed.into());
        }
        for (key, expected) in &batch.preconditions {
            if state.layers.get(key)? != *expected {
                return Err(CommitError::Conflict);
            }
        }
        for (key, amount) in batch.additions {
            let old = state.layers.get(&key)?;
            batch.operations.push(Operation::adding(key, old.as_deref(), amount));
        }
        if batch.operations.is_empty() {
            return Ok(state.tail);
        }

        let was_due = self.checkpoint_is_due(&state);
        let start = state.unsynced.len();
        log::encode_commit(&batch.operations, &mut state.unsynced);
        if let Err(error) = state.layers.apply(batch.operations) {
            state.unsynced.truncate(start);
            return Err(error);
        }
        state.log_bytes += (state.unsynced.len() - start) as u64;
        let position = state.tail.next();
        state.tail = position;
        // Under the lock, so that whoever has seen this commit also sees a tail that covers it.
        self.tail.store(position.0, Ordering::Release);
        self.measure_crowding(&state);
        let became_due = !was_due && self.checkpoint_is_due(&state);
        drop(state);

        if start == HEADER_BYTES {
            self.syncer.note_first_unsynced();
        }
        if became_due || batch.drops_a_prefix {
            self.alarm.ring();
        }
        Ok(position)
    }

    pub fn checkpoint_is_due(&self, state: &State) -> bool {
        state.layers.recent_bytes > self.options.checkpoint_memory_bytes
            || state.log_bytes > self.options.checkpoint_log_bytes
    }

    /// Works out whether writers must wait. Call it after every change to the sizes in `state`.
    pub fn measure_crowding(&self, state: &State) {
        let over_a_bound = (state.unsynced.len() - HEADER_BYTES) as u64 > self.options.unsynced_bytes
            || state.layers.recent_bytes / 2 > self.options.checkpoint_memory_bytes
            || state.log_bytes / 2 > self.options.checkpoint_log_bytes;
        self.crowded.store(over_a_bound && !state.closed, Ordering::Release);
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
