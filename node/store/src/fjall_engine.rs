//! Checkpoints in fjall, a log-structured merge tree.
//!
//! A checkpoint is ingested as sorted tables, which bypasses fjall's journal and memtable. fjall syncs the tables, then
//! publishes them all by replacing one version file, so a checkpoint is atomic and a reopen has nothing to replay.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use fjall::config::{HashRatioPolicy, PartitioningPolicy, RestartIntervalPolicy};
use fjall::{AbstractTree, Database, Guard, Keyspace, KeyspaceCreateOptions, LsmError, PersistMode, Readable};

use crate::key::CHECKPOINT_POSITION;
use crate::{Change, Direction, Engine, EngineScan, EngineView, Key, KeyRange, Position, StoreError, fjall_folder};

/// A smaller engine is left to fjall's own compactions.
const LEAST_BYTES_TO_COMPACT: u64 = 16 << 20;

/// The engine of a real data directory.
pub struct FjallEngine {
    keyspace: Keyspace,
    database: Database,
    path: Arc<Path>,
}

impl FjallEngine {
    /// Opens the engine in the folder `path`, or makes an empty one there.
    pub fn open(path: PathBuf, cache_bytes: u64) -> Result<Self, StoreError> {
        let open = || {
            // Of several workers fjall keeps one for memtable flushes, which never happen here.
            let database = Database::builder(&path).cache_size(cache_bytes).worker_threads(1).open()?;
            let keyspace = database.keyspace("data", keyspace_options)?;
            Ok((database, keyspace))
        };
        let (database, keyspace) = open().map_err(|error| translate("open", &path, error))?;
        Ok(Self { keyspace, database, path: path.into() })
    }

    fn ingest(&self, changes: &mut dyn Iterator<Item = Change<'_>>, position: Position) -> fjall::Result<()> {
        // The journal is empty. This is for the error that a failed compaction leaves, which ingestion ignores.
        self.database.persist(PersistMode::Buffer)?;
        let mut ingestion = self.keyspace.start_ingestion()?;
        for (key, value) in changes {
            match value {
                Some(value) => ingestion.write(key, value.clone())?,
                None => ingestion.write_tombstone(key)?,
            }
        }
        ingestion.write(CHECKPOINT_POSITION, &position.0.to_le_bytes()[..])?;
        ingestion.finish()
    }
}

impl Engine for FjallEngine {
    fn path(&self) -> &Path {
        &self.path
    }

    fn position(&self) -> Result<Position, StoreError> {
        let Some(value) = self.view().get(CHECKPOINT_POSITION)? else { return Ok(Position(0)) };
        let bytes = value[..].try_into().map_err(|_| StoreError::damaged(&*self.path, "its position is malformed"))?;
        Ok(Position(u64::from_le_bytes(bytes)))
    }

    fn view(&self) -> Arc<dyn EngineView> {
        let snapshot = self.database.snapshot();
        Arc::new(FjallView { snapshot, keyspace: self.keyspace.clone(), path: self.path.clone() })
    }

    fn checkpoint(
        &mut self,
        changes: &mut dyn Iterator<Item = Change<'_>>,
        position: Position,
    ) -> Result<(), StoreError> {
        self.ingest(changes, position).map_err(|error| translate("write a checkpoint to", &self.path, error))
    }

    fn is_worth_compacting(&self, pending_deletions: &dyn Fn() -> u64) -> bool {
        if self.keyspace.disk_space() < LEAST_BYTES_TO_COMPACT {
            return false;
        }
        let tombstones = self.keyspace.tree.tombstone_count();
        let values = (self.keyspace.approximate_len() as u64).saturating_sub(tombstones);
        (tombstones + pending_deletions()) * 3 > values * 2
    }

    fn compact(&mut self) -> Result<(), StoreError> {
        self.keyspace.major_compact().map_err(|error| translate("compact", &self.path, error))
    }
}

fn keyspace_options() -> KeyspaceCreateOptions {
    KeyspaceCreateOptions::default()
        // A large table's whole filter or index would not fit in the cache, and so be read again for each key.
        .filter_block_partitioning_policy(PartitioningPolicy::all(true))
        .index_block_partitioning_policy(PartitioningPolicy::all(true))
        // Nearly all reads are of one key, and these spare them most of the search within a block.
        .data_block_hash_ratio_policy(HashRatioPolicy::all(1.5))
        .data_block_restart_interval_policy(RestartIntervalPolicy::all(4))
}

struct FjallView {
    snapshot: fjall::Snapshot,
    keyspace: Keyspace,
    path: Arc<Path>,
}

impl EngineView for FjallView {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        match self.snapshot.get(&self.keyspace, key) {
            Ok(value) => Ok(value.map(Bytes::from)),
            Err(error) => Err(translate("read", &self.path, error)),
        }
    }

    fn most_entries(&self) -> u64 {
        (self.keyspace.approximate_len() as u64).saturating_sub(self.keyspace.tree.tombstone_count())
    }

    fn scan(&self, range: &KeyRange, direction: Direction) -> EngineScan {
        let path = self.path.clone();
        let load = move |guard: Guard| match guard.into_inner() {
            Ok((key, value)) => Ok((Key::from_slice(&key), Bytes::from(value))),
            Err(error) => Err(translate("read", &path, error)),
        };
        let entries = self.snapshot.range::<&[u8], _>(&self.keyspace, range.bounds());
        match direction {
            Direction::Forward => Box::new(entries.map(load)),
            Direction::Backward => Box::new(entries.rev().map(load)),
        }
    }
}

fn translate(action: &'static str, path: &Path, error: fjall::Error) -> StoreError {
    let vague = match error {
        fjall::Error::Locked => return StoreError::Locked { path: path.into() },
        fjall::Error::Io(cause) | fjall::Error::Storage(LsmError::Io(cause)) => StoreError::io(action, path, cause),
        fjall::Error::Poisoned => StoreError::io(action, path, std::io::Error::other("a compaction failed")),
        other => StoreError::damaged(path, other.to_string()),
    };
    if vague.is_disk_full() { vague } else { fjall_folder::find_damaged_table(path).unwrap_or(vague) }
}
