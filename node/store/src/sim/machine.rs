//! What outlives a simulated process: the page cache, the disk under it, and the faults to come.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::engine::{Checkpoint, MemoryEngine};
use crate::checkpoint::Engine;
use crate::clock::Clock;
use crate::disk::Disk;
use crate::error::StoreError;
use crate::options::Options;
use crate::store::{Folder, Store};

/// Far smaller than a real sector, so that small records tear too.
const SECTOR_BYTES: usize = 32;

/// A seeded fake disk, with an engine on it. Clones share it.
///
/// A *step* is an operation that changes something: a write, a sync, a rename, or half of a checkpoint.
#[derive(Clone)]
pub struct SimDisk {
    machine: Arc<Mutex<Machine>>,
    seed: u64,
}

impl SimDisk {
    pub fn new(seed: u64) -> Self {
        let machine = Machine {
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            life: 0,
            steps: 0,
            last_step: u64::MAX,
            fail_next_sync: false,
            capacity: u64::MAX,
            files: BTreeMap::new(),
            next_file: 0,
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            checkpoint: Checkpoint::default(),
        };
        Self { machine: Arc::new(Mutex::new(machine)), seed }
    }

    /// The log's folder, as seen by a process that lives until the next crash or kill.
    pub fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(self.process())
    }

    /// The engine, as seen by a process that lives until the next crash or kill.
    pub fn engine(&self) -> Box<dyn Engine> {
        Box::new(MemoryEngine(self.process(), Checkpoint::default()))
    }

    /// Opens or recovers the store on this disk.
    pub fn open_store(&self, clock: Arc<dyn Clock>, options: Options) -> Result<Store, StoreError> {
        self.open_folder(clock, options)?.lone()
    }

    /// Likewise, whether or not it is a member's.
    pub fn open_folder(&self, clock: Arc<dyn Clock>, mut options: Options) -> Result<Folder, StoreError> {
        options.seed.get_or_insert(self.seed);
        Folder::open_with(self.disk(), self.engine(), clock, options)
    }

    /// Cuts the power. Of what was not synced, a random part reaches the disk, in a random order.
    pub fn crash(&self) {
        let mut machine = self.machine.lock();
        machine.end_process();
        machine.lose_power();
    }

    /// Ends the process. What it did not sync stays in the page cache, for a later crash to lose.
    pub fn kill(&self) {
        self.machine.lock().end_process();
    }

    /// What a snapshot of the machine's disk and page cache would hold.
    pub fn image(&self) -> Image {
        Image(self.machine.lock().clone())
    }

    /// Ends the process, and goes back to the image.
    pub fn put_back(&self, image: &Image) {
        let mut machine = self.machine.lock();
        *machine = Machine { life: machine.life, capacity: machine.capacity, ..image.0.clone() };
        machine.end_process();
    }

    /// Lets `steps` more steps succeed. All later ones fail with `BrokenPipe`, until [`SimDisk::crash`] or [`SimDisk::kill`].
    pub fn stop_after(&self, steps: u64) {
        let mut machine = self.machine.lock();
        machine.last_step = machine.steps.saturating_add(steps);
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.machine.lock().steps
    }

    /// Fails the next sync of a file. As on Linux, the writes that it lost can still be read, and are never retried.
    pub fn fail_next_sync(&self) {
        self.machine.lock().fail_next_sync = true;
    }

    /// Sets the size of the disk, which the log's files and the engine share.
    pub fn set_capacity(&self, bytes: u64) {
        self.machine.lock().capacity = bytes;
    }

    /// The bytes that the log's files and the engine take.
    pub fn used_bytes(&self) -> u64 {
        self.machine.lock().used_bytes()
    }

    fn process(&self) -> Process {
        Process { machine: self.machine.clone(), life: self.machine.lock().life }
    }
}

/// A copy of a [`SimDisk`].
pub struct Image(Machine);

/// One process's access to the machine.
#[derive(Clone)]
pub(super) struct Process {
    machine: Arc<Mutex<Machine>>,
    life: u64,
}

impl Process {
    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock()
    }

    pub fn read(&self, path: &Path) -> Result<MutexGuard<'_, Machine>, StoreError> {
        let machine = self.machine();
        if machine.life == self.life { Ok(machine) } else { Err(crashed("use", path)) }
    }

    pub fn step(&self, action: &'static str, path: &Path) -> Result<MutexGuard<'_, Machine>, StoreError> {
        let mut machine = self.read(path)?;
        if machine.steps >= machine.last_step {
            return Err(crashed(action, path));
        }
        machine.steps += 1;
        Ok(machine)
    }
}

fn crashed(action: &'static str, path: &Path) -> StoreError {
    StoreError::io(action, path, io::Error::new(io::ErrorKind::BrokenPipe, "simulated crash"))
}

pub(super) type FileId = u64;

/// One atomic change to the folder: each name comes to mean a file, or nothing.
pub(super) type NameChange = Vec<(String, Option<FileId>)>;

#[derive(Clone)]
pub(super) struct Machine {
    pub random: Xoshiro256PlusPlus,
    life: u64,
    steps: u64,
    last_step: u64,
    pub fail_next_sync: bool,
    capacity: u64,
    pub files: BTreeMap<FileId, FileState>,
    pub next_file: FileId,
    pub names: BTreeMap<String, FileId>,
    durable_names: BTreeMap<String, FileId>,
    unsynced_names: Vec<NameChange>,
    pub checkpoint: Checkpoint,
}

impl Machine {
    fn used_bytes(&self) -> u64 {
        self.checkpoint.bytes + self.names.values().map(|id| self.files[id].cached.len() as u64).sum::<u64>()
    }

    pub fn free_bytes(&self) -> u64 {
        self.capacity.saturating_sub(self.used_bytes())
    }

    pub fn check_space(&self, bytes: u64, path: &Path) -> Result<(), StoreError> {
        if bytes > 0 && bytes > self.free_bytes() {
            return Err(StoreError::Full { path: path.into() });
        }
        Ok(())
    }

    pub fn change_names(&mut self, change: NameChange) {
        apply_name_change(&mut self.names, &change);
        self.unsynced_names.push(change);
    }

    pub fn sync_names(&mut self) {
        self.unsynced_names.clear();
        self.durable_names = self.names.clone();
        self.files.retain(|id, _| self.names.values().any(|named| named == id));
    }

    fn end_process(&mut self) {
        self.life += 1;
        self.last_step = u64::MAX;
        self.fail_next_sync = false;
    }

    fn lose_power(&mut self) {
        for change in &self.unsynced_names {
            if self.random.random() {
                apply_name_change(&mut self.durable_names, change);
            }
        }
        self.names = self.durable_names.clone();
        self.sync_names();
        for file in self.files.values_mut() {
            file.persist_some(&mut self.random);
            file.cached = file.durable.clone();
        }
    }
}

fn apply_name_change(names: &mut BTreeMap<String, FileId>, change: &NameChange) {
    for (name, file) in change {
        match file {
            Some(file) => names.insert(name.clone(), *file),
            None => names.remove(name),
        };
    }
}

#[derive(Clone, Default)]
pub(super) struct FileState {
    pub cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<FileChange>,
}

#[derive(Clone)]
pub(super) enum FileChange {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
}

impl FileChange {
    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            Self::Write { offset, bytes } => {
                contents.resize(contents.len().max(offset + bytes.len()), 0);
                contents[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
            Self::Resize(length) => contents.resize(*length, 0),
        }
    }

    fn into_sectors(self) -> Vec<Self> {
        let Self::Write { mut offset, bytes } = self else { return vec![self] };
        let (first, rest) = bytes.split_at(bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
        let mut sectors = Vec::new();
        for sector in std::iter::once(first).chain(rest.chunks(SECTOR_BYTES)) {
            sectors.push(Self::Write { offset, bytes: sector.to_vec() });
            offset += sector.len();
        }
        sectors
    }
}

impl FileState {
    pub fn change(&mut self, change: FileChange) {
        change.apply(&mut self.cached);
        self.unsynced.push(change);
    }

    pub fn persist_all(&mut self) {
        self.unsynced.drain(..).for_each(|change| change.apply(&mut self.durable));
    }

    /// Lets none, some, most or all of the unsynced sectors reach the disk, and forgets the rest.
    pub fn persist_some(&mut self, random: &mut Xoshiro256PlusPlus) {
        let share = [0.0, 0.5, 0.9, 1.0][random.random_range(0..4)];
        let mut sectors: Vec<_> = self.unsynced.drain(..).flat_map(FileChange::into_sectors).collect();
        sectors.shuffle(random);
        sectors.iter().filter(|_| random.random_bool(share)).for_each(|sector| sector.apply(&mut self.durable));
    }
}
