//! The current state, in three layers: recent changes, changes on their way to the engine, and the engine.
//!
//! The maps are persistent. A clone costs a reference count, and a write copies only the nodes that a clone shares.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use duologue_governor::Mutex;

use super::gaps::Gaps;
use super::lookups::Lookups;
use super::map_key::{MapKey, Sought};
use crate::batch::{Operation, STORED_ENTRY_OVERHEAD};
use crate::checkpoint::EngineView;
use crate::error::{CommitError, StoreError};
use crate::health::Health;
use crate::key::Key;

pub(crate) type Changes = imbl::OrdMap<MapKey, RecentValue>;

/// What the map spends on an entry, in nodes that are about half full.
pub(crate) const ENTRY_OVERHEAD: u64 = 2 * size_of::<(MapKey, RecentValue)>() as u64;

#[derive(Clone)]
pub(crate) enum RecentValue {
    /// The layers below have no value for this key, so a delete can simply forget it.
    Fresh(Bytes),
    /// Hides whatever the layers below have.
    Written(Bytes),
    Deleted,
}

impl RecentValue {
    pub fn value(&self) -> Option<&Bytes> {
        match self {
            Self::Fresh(value) | Self::Written(value) => Some(value),
            Self::Deleted => None,
        }
    }

    fn cost(&self, key_bytes: usize) -> u64 {
        ENTRY_OVERHEAD + (key_bytes + self.value().map_or(0, Bytes::len)) as u64
    }
}

/// The two layers that change only at a checkpoint.
pub(crate) struct Lower {
    pub frozen: Changes,
    /// An estimate of the memory that `frozen` takes.
    frozen_bytes: u64,
    pub engine: Arc<dyn EngineView>,
    pub health: Arc<Health>,
    lookups: Lookups,
    /// Counts the checkpoints begun.
    generation: u64,
}

impl Lower {
    fn new(
        (frozen, frozen_bytes): (Changes, u64),
        engine: Arc<dyn EngineView>,
        health: Arc<Health>,
        generation: u64,
    ) -> Arc<Self> {
        Arc::new(Self { frozen, frozen_bytes, engine, health, lookups: Lookups::default(), generation })
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        match self.frozen.get(&Sought::of(key)) {
            Some(entry) => Ok(entry.value().cloned()),
            None => self.lookups.get_or_read(key, || self.health.watch(self.engine.get(key))),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Layers {
    pub recent: Changes,
    /// An estimate of the memory that `recent` takes.
    pub recent_bytes: u64,
    pub lower: Arc<Lower>,
    pub gaps: Arc<Mutex<Gaps>>,
    /// Counts the batches applied, for `gaps`.
    pub version: u64,
}

impl Layers {
    pub fn new(engine: Arc<dyn EngineView>, health: Arc<Health>) -> Self {
        let lower = Lower::new(Default::default(), engine, health, 0);
        Self { recent: Changes::new(), recent_bytes: 0, lower, gaps: Arc::default(), version: 0 }
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        match self.recent.get(&Sought::of(key)) {
            Some(entry) => Ok(entry.value().cloned()),
            None => self.lower.get(key),
        }
    }

    /// `None` if only the engine knows.
    pub fn get_from_memory(&self, key: &[u8]) -> Option<Option<Bytes>> {
        let sought = Sought::of(key);
        match self.recent.get(&sought).or_else(|| self.lower.frozen.get(&sought)) {
            Some(entry) => Some(entry.value().cloned()),
            None => self.lower.lookups.get(key),
        }
    }

    /// The most that the changes in memory will take in the engine.
    pub fn checkpoint_bytes(&self) -> u64 {
        let entries = (self.recent.len() + self.lower.frozen.len()) as u64;
        let bytes = self.recent_bytes + self.lower.frozen_bytes - entries * (ENTRY_OVERHEAD - STORED_ENTRY_OVERHEAD);
        // For the blocks' headers, the index, and what compression adds to noise.
        bytes + bytes / 32
    }

    /// The memory of changes that a checkpoint has since taken from the `current` layers.
    pub fn memory_not_in(&self, current: &Self) -> u64 {
        if self.lower.generation == current.lower.generation { 0 } else { self.recent_bytes + self.lower.frozen_bytes }
    }

    /// Tells the gaps of the operations that are about to be applied.
    pub fn announce(&mut self, operations: &[Operation]) {
        self.version = self.gaps.lock().advance(operations.iter().filter_map(|operation| match operation {
            Operation::Put { key, .. } | Operation::Insert { key, .. } | Operation::Transfer { to: key, .. } => {
                Some(key)
            }
            Operation::Delete { .. } => None,
        }));
    }

    /// Takes the recent changes of a copy that a large commit was applied to. Gives the old ones, to be freed elsewhere.
    pub fn replace_recent(&mut self, changed: Self) -> impl Sized + use<> {
        (self.version, self.recent_bytes) = (self.gaps.lock().advance_past_unknown_writes(), changed.recent_bytes);
        (std::mem::replace(&mut self.recent, changed.recent), changed.lower)
    }

    /// Applies all of the operations, or none. `fetched` has what is known of the lower layers without a read.
    pub fn apply(&mut self, operations: Vec<Operation>, fetched: &Fetched) -> Result<(), CommitError> {
        // Only a transfer can fail, so only what comes before the last one may have to be undone.
        let last_transfer = operations.iter().rposition(|operation| matches!(operation, Operation::Transfer { .. }));
        let mut undo = Vec::new();
        for (index, operation) in operations.into_iter().enumerate() {
            let undo_log = last_transfer.is_some_and(|last| index < last).then_some(&mut undo);
            if let Err(error) = self.apply_one(operation, fetched, undo_log) {
                for (key, entry) in undo.into_iter().rev() {
                    self.replace(&Sought::of(&key), entry, None);
                }
                return Err(error);
            }
        }
        Ok(())
    }

    fn apply_one(
        &mut self,
        operation: Operation,
        fetched: &Fetched,
        mut undo: Option<&mut Undo>,
    ) -> Result<(), CommitError> {
        match operation {
            Operation::Put { key, value } => self.put(&Sought::of(&key), value, undo),
            Operation::Insert { key, value } => self.insert(&Sought::of(&key), value, undo),
            Operation::Delete { key } => self.delete(&Sought::of(&key), undo),
            Operation::Transfer { from, to, skip, header } => {
                let source = Sought::of(&from);
                let known = self.recent.get(&source).map(|entry| entry.value().cloned());
                let known = known.or_else(|| fetched.get(&from).cloned());
                let old = known.map_or_else(|| self.lower.get(&from), Ok)?.ok_or(CommitError::Conflict)?;
                let body = old.get(skip..).ok_or(StoreError::InvalidTransfer { skip, length: old.len() })?;
                let value = if header.is_empty() { old.slice(skip..) } else { [&header[..], body].concat().into() };
                self.delete(&source, undo.as_deref_mut());
                self.insert(&Sought::of(&to), value, undo);
            }
        }
        Ok(())
    }

    fn put(&mut self, key: &Sought<'_>, value: Bytes, undo: Option<&mut Undo>) {
        let Some(entry) = self.recent.get_mut(key) else {
            self.replace(key, Some(RecentValue::Written(value)), undo);
            return;
        };
        let new = if matches!(entry, RecentValue::Fresh(_)) {
            RecentValue::Fresh(value)
        } else {
            RecentValue::Written(value)
        };
        self.recent_bytes += new.cost(key.len());
        let old = std::mem::replace(entry, new);
        self.recent_bytes -= old.cost(key.len());
        if let Some(undo) = undo {
            undo.push((Key::from_slice(key), Some(old)));
        }
    }

    fn insert(&mut self, key: &Sought<'_>, value: Bytes, undo: Option<&mut Undo>) {
        debug_assert!(!matches!(self.get(key), Ok(Some(_))), "insert of the existing key {:02x?}", &key[..]);
        // A deletion marker here may be hiding a value below, which a later delete must go on hiding.
        if self.replace(key, Some(RecentValue::Fresh(value)), undo).is_some()
            && let Some(entry) = self.recent.get_mut(key)
        {
            *entry = RecentValue::Written(entry.value().cloned().unwrap_or_default());
        }
    }

    fn delete(&mut self, key: &Sought<'_>, undo: Option<&mut Undo>) {
        if self.replace(key, None, undo) != Some(Was::Fresh) {
            self.replace(key, Some(RecentValue::Deleted), None);
        }
    }

    /// Gives what the recent changes had for the key.
    fn replace(&mut self, key: &Sought<'_>, entry: Option<RecentValue>, undo: Option<&mut Undo>) -> Option<Was> {
        let old = match entry {
            Some(entry) => {
                self.recent_bytes += entry.cost(key.len());
                self.recent.insert(key.to_key(), entry)
            }
            None => self.recent.remove(key),
        };
        self.recent_bytes -= old.as_ref().map_or(0, |old| old.cost(key.len()));
        let was = old.as_ref().map(|old| if matches!(old, RecentValue::Fresh(_)) { Was::Fresh } else { Was::Hiding });
        if let Some(undo) = undo {
            undo.push((Key::from_slice(key), old));
        }
        was
    }

    /// Begins a checkpoint: the recent changes become the frozen layer. Gives the old lower layers.
    pub fn freeze(&mut self) -> Arc<Lower> {
        debug_assert!(self.lower.frozen.is_empty(), "checkpoints run one at a time");
        let frozen = (std::mem::take(&mut self.recent), std::mem::take(&mut self.recent_bytes));
        self.replace_lower(frozen, self.lower.engine.clone(), self.lower.generation + 1)
    }

    /// Ends a checkpoint, with a view that has the frozen layer.
    pub fn thaw(&mut self, engine: Arc<dyn EngineView>) -> Arc<Lower> {
        self.replace_lower(Default::default(), engine, self.lower.generation)
    }

    /// Takes a view that has the same contents in other files.
    pub fn replace_view(&mut self, engine: Arc<dyn EngineView>) -> Arc<Lower> {
        self.replace_lower((self.lower.frozen.clone(), self.lower.frozen_bytes), engine, self.lower.generation)
    }

    /// Gives the old lower layers, so that the caller can free them outside its lock.
    fn replace_lower(&mut self, frozen: (Changes, u64), engine: Arc<dyn EngineView>, generation: u64) -> Arc<Lower> {
        let lower = Lower::new(frozen, engine, self.lower.health.clone(), generation);
        std::mem::replace(&mut self.lower, lower)
    }
}

pub(crate) type Fetched = HashMap<Key, Option<Bytes>>;

/// The entries that a batch has replaced so far.
type Undo = Vec<(Key, Option<RecentValue>)>;

#[derive(PartialEq)]
enum Was {
    Fresh,
    Hiding,
}
