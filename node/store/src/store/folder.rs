//! Opening a store, which is either a node's own or a member's copy of its set's.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use duologue_governor::Mutex;

use super::alarm::Alarm;
use super::directory::Directory;
use super::journal::Journal;
use super::maintenance::Maintenance;
use super::member::{Landmark, Member, Standing};
use super::reign::Reign;
use super::syncer::Syncer;
use super::{MaintenanceThread, Shared, State, Store};
use crate::checkpoint::Engine;
use crate::checkpoint::tree::Tree;
use crate::clock::{Clock, SystemClock};
use crate::disk::{Disk, RealDisk};
use crate::error::StoreError;
use crate::health::Health;
use crate::key::LABEL;
use crate::log::{self, HEADER_BYTES, Recovered};
use crate::memory::latest::Latest;
use crate::memory::layers::Layers;
use crate::options::Options;
use crate::space::Space;

/// What a data directory turns out to hold.
pub enum Folder {
    Lone(Store),
    Member(Member),
}

impl Folder {
    /// Opens the data directory `dir` and recovers it, or creates it if it is absent or empty.
    pub fn open(dir: &Path, options: Options) -> Result<Self, StoreError> {
        Unfinished::open(Directory::acquire(dir)?, options, |_| Ok(()))?.finish().map(Self::of)
    }

    /// Opens one that must exist, once it has checked all of its files in full.
    pub fn open_verified(dir: &Path, options: Options) -> Result<Self, StoreError> {
        Store::require(dir)?;
        Unfinished::open(Directory::acquire(dir)?, options, Tree::verify)?.finish().map(Self::of)
    }

    /// Opens a store on the given parts and recovers it, or creates it if they are empty.
    pub fn open_with(
        disk: Arc<dyn Disk>,
        engine: Box<dyn Engine>,
        clock: Arc<dyn Clock>,
        options: Options,
    ) -> Result<Self, StoreError> {
        assemble(disk, engine, clock, options).map(Self::of)
    }

    /// What a member's folder was enlisted with. It changes nothing, and leaves any fault for the opening to find.
    pub fn card_in(dir: &Path) -> Option<Bytes> {
        log::enlistment_in(&RealDisk::new(Directory::log_in(dir))).map(|enlistment| enlistment.card)
    }

    fn of(store: Store) -> Self {
        if store.shared.is_member() { Self::Member(Member::of(store)) } else { Self::Lone(store) }
    }

    pub fn close(&self) -> Result<(), StoreError> {
        match self {
            Self::Lone(store) => store.close(),
            Self::Member(member) => member.close(),
        }
    }

    /// Refuses a member's folder, whose commits must go through its set.
    pub fn lone(self) -> Result<Store, StoreError> {
        match self {
            Self::Lone(store) => Ok(store),
            Self::Member(member) => Err(StoreError::MembersFolder { path: member.path().into() }),
        }
    }
}

impl Store {
    /// Opens a [folder](Folder::open) that is no member's.
    pub fn open(dir: &Path, options: Options) -> Result<Self, StoreError> {
        if Folder::card_in(dir).is_some() {
            return Err(StoreError::MembersFolder { path: dir.into() });
        }
        Folder::open(dir, options)?.lone()
    }

    /// Begins a store that the caller is to fill, in a directory that holds none.
    pub fn begin_restore(dir: &Path, options: Options) -> Result<Unfinished, StoreError> {
        Unfinished::open(Directory::acquire_to_restore(dir)?, options, |_| Ok(()))
    }

    /// Fails unless `dir` is a data directory already.
    pub fn require(dir: &Path) -> Result<(), StoreError> {
        Directory::require(dir)
    }
}

/// A store that cannot be opened again until it is finished, so that one which is only half filled is never served.
pub struct Unfinished {
    pub store: Store,
    directory: Directory,
}

impl Unfinished {
    fn open(
        directory: Directory,
        options: Options,
        check: fn(&Tree) -> Result<(), StoreError>,
    ) -> Result<Self, StoreError> {
        let engine = Tree::open(directory.checkpoint_path(), &options)?;
        check(&engine)?;
        let disk = RealDisk::new(directory.log_path());
        Ok(Self { store: assemble(Arc::new(disk), Box::new(engine), Arc::new(SystemClock), options)?, directory })
    }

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

fn assemble(
    disk: Arc<dyn Disk>,
    engine: Box<dyn Engine>,
    clock: Arc<dyn Clock>,
    options: Options,
) -> Result<Store, StoreError> {
    let health = Arc::new(Health::default());
    let mut layers = Layers::new(engine.view(), health.clone());
    let Recovered { writer, segments, tail, places, replayed_bytes, cut } =
        log::recover(disk.clone(), &*engine, &mut layers, &options)?;
    let checkpointed = Landmark { position: engine.position()?, label: engine.view().get(LABEL)? };
    let journal = places.map(|places| Journal::new(&segments, writer.durable(), places, cut.is_some()));
    let (reign, space) = (Arc::new(Reign::new(tail, None)), Space::new(options.reserve_bytes, disk.free_space()?));
    let spare_room = AtomicI64::new(space.spare());
    let state = State {
        layers,
        latest: Latest::default(),
        tail,
        reign: journal.is_none().then(|| reign.clone()),
        standing: Standing::at(checkpointed.clone()),
        unsynced: vec![0; HEADER_BYTES],
        log_bytes: replayed_bytes,
        space,
        checkpoint_lacks_space: false,
        reclaims_begun: 0,
        reclaims_ended: 0,
        is_claimed: false,
        closed: false,
    };
    let shared = Arc::new(Shared {
        state: Mutex::new(state),
        claim: Mutex::default(),
        syncer: Syncer::new(writer),
        lone_reign: reign.clone(),
        journal: journal.map_or_else(OnceLock::new, OnceLock::from),
        checkpointed: Mutex::new(checkpointed),
        maintenance: Mutex::new(Some(Maintenance::new(engine, segments, clock.monotonic()))),
        alarm: Alarm::default(),
        tail: AtomicU64::new(tail.0),
        nearly_full: AtomicBool::new(false),
        crowded: AtomicBool::new(false),
        spare_room,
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
    Ok(Store { shared, thread: Arc::new(thread), reign })
}
