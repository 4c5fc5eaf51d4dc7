//! Background work: checkpoints, log segments, dropped prefixes, compaction and the free space.

use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::batch::Operation;
use crate::directory::Directory;
use crate::key::DROPPED_PREFIXES;
use crate::layers::Changes;
use crate::log::Segments;
use crate::store::Shared;
use crate::{Batch, CommitError, Direction, Engine, Key, KeyRange, Position, Store, StoreError};

/// The keys of a dropped prefix that one commit deletes. Other commits wait for it, so it is small.
const KEYS_PER_STEP: usize = 512;
/// How often a nearly full disk is measured, to notice that space was freed.
const FULL_DISK_INTERVAL: Duration = Duration::from_secs(1);
/// A compaction holds up checkpoints, so it waits until none was needed for this long.
const LULL: Duration = Duration::from_secs(5);

pub(crate) struct Maintenance {
    engine: Box<dyn Engine>,
    pub segments: Segments,
    /// The marker of the prefix being deleted, and the part of it that is left.
    dropping: Option<(Key, KeyRange)>,
    /// When the next lull begins, unless a checkpoint comes first.
    lull_at: Duration,
    /// The tail when compaction was last considered.
    considered: Position,
    /// Last, so that the lock outlives the engine.
    pub directory: Option<Directory>,
}

impl Maintenance {
    pub fn new(engine: Box<dyn Engine>, segments: Segments, now: Duration) -> Self {
        Self { engine, segments, dropping: None, lull_at: now + LULL, considered: Position(0), directory: None }
    }
}

impl Store {
    /// Does one round of the background work that is due, and returns whether more is waiting. It blocks.
    pub fn maintain(&self) -> Result<bool, StoreError> {
        self.shared.maintain()
    }

    /// Moves everything committed so far into the engine, and reclaims the log behind it. It blocks.
    pub fn checkpoint(&self) -> Result<(), StoreError> {
        self.shared.with_maintenance(|maintenance| self.shared.checkpoint(maintenance))
    }
}

impl Shared {
    /// The body of the maintenance thread.
    pub fn run_maintenance(&self) {
        while let Ok(more) = self.maintain() {
            let patience = if more {
                Some(Duration::ZERO)
            } else if self.nearly_full.load(Ordering::Relaxed) {
                Some(FULL_DISK_INTERVAL)
            } else {
                self.maintenance.lock().as_ref().filter(|work| work.considered != self.tail()).map(|_| LULL)
            };
            if !self.alarm.wait(patience) {
                break;
            }
        }
    }

    /// Runs `work` alone, on a store that is open and sound. If it fails, so does the store.
    pub fn with_maintenance<T>(
        &self,
        work: impl FnOnce(&mut Maintenance) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut maintenance = self.maintenance.lock();
        self.health.check()?;
        self.health.watch(work(maintenance.as_mut().ok_or(StoreError::Closed)?))
    }

    fn maintain(&self) -> Result<bool, StoreError> {
        self.with_maintenance(|maintenance| {
            maintenance.segments.prepare_spare()?;
            if self.checkpoint_is_due(&self.state.lock()) {
                self.checkpoint(maintenance)?;
            }
            let deleted = self.delete_dropped_keys(maintenance)?;
            if !deleted {
                self.compact_in_a_lull(maintenance)?;
            }
            let nearly_full = maintenance.segments.free_space()? < self.options.reserve_bytes;
            if !self.nearly_full.swap(nearly_full, Ordering::Relaxed) && nearly_full {
                tracing::warn!(reserve_bytes = self.options.reserve_bytes, "the data directory's disk is nearly full");
            }
            Ok(deleted || self.checkpoint_is_due(&self.state.lock()))
        })
    }

    fn checkpoint(&self, maintenance: &mut Maintenance) -> Result<(), StoreError> {
        let (frozen, position) = {
            let mut state = self.state.lock();
            let frozen = state.layers.freeze();
            state.log_bytes = 0;
            self.measure_crowding(&state);
            (frozen, state.tail)
        };
        self.health.progress.notify_waiters();
        // The engine must never be ahead of the log.
        self.sync()?;
        let mut changes = frozen.iter().map(|(key, entry)| (&key[..], entry.value()));
        maintenance.engine.checkpoint(&mut changes, position)?;
        let view = maintenance.engine.view();
        let replaced = self.state.lock().layers.replace_lower(Changes::new(), view);
        drop(replaced);
        maintenance.lull_at = self.clock.monotonic() + LULL;
        maintenance.segments.reclaim(position)
    }

    /// Gives back the space of a drained backlog, which the engine would keep until enough new writes came along.
    fn compact_in_a_lull(&self, maintenance: &mut Maintenance) -> Result<(), StoreError> {
        let now = self.clock.monotonic();
        if now < maintenance.lull_at || maintenance.considered == self.tail() {
            return Ok(());
        }
        maintenance.lull_at = now + LULL;
        maintenance.considered = self.tail();
        let pending_deletions =
            || self.snapshot().layers.recent.values().filter(|entry| entry.value().is_none()).count() as u64;
        if !maintenance.engine.is_worth_compacting(&pending_deletions) {
            return Ok(());
        }
        // The engine keeps what recent views can see, and checkpoints retire those views. So the first pass drops the
        // deleted entries, and the second, over what little is left, drops the files that held them.
        for _ in 0..2 {
            (0..3).try_for_each(|_| self.checkpoint(maintenance))?;
            maintenance.engine.compact()?;
        }
        Ok(())
    }

    /// Deletes some keys of a dropped prefix, and its marker with the last of them. Returns whether there was one.
    fn delete_dropped_keys(&self, maintenance: &mut Maintenance) -> Result<bool, StoreError> {
        let snapshot = self.snapshot();
        if maintenance.dropping.is_none() {
            let first = snapshot.scan(KeyRange::of_prefix(DROPPED_PREFIXES), Direction::Forward).next().transpose()?;
            maintenance.dropping = first.map(|(marker, _)| {
                let range = KeyRange::of_prefix(&marker[DROPPED_PREFIXES.len()..]);
                (marker, range)
            });
        }
        let Some((marker, mut range)) = maintenance.dropping.take() else { return Ok(false) };
        let entries = snapshot.scan(range.clone(), Direction::Forward).take(KEYS_PER_STEP);
        let mut keys = entries.map(|entry| entry.map(|(key, _)| key)).collect::<Result<Vec<_>, _>>()?;
        drop(snapshot);
        if let Some(last) = keys.get(KEYS_PER_STEP - 1) {
            range.advance_past(last.clone(), Direction::Forward);
            maintenance.dropping = Some((marker, range));
        } else {
            keys.push(marker);
        }

        let mut batch = Batch::new();
        batch.operations.extend(keys.into_iter().map(|key| Operation::Delete { key }));
        match self.commit(batch) {
            Err(CommitError::Store(error)) => Err(error),
            Ok(_) | Err(CommitError::Conflict) => Ok(true),
        }
    }
}

/// Wakes the maintenance thread.
#[derive(Default)]
pub(crate) struct Alarm {
    state: Mutex<AlarmState>,
    changed: Condvar,
}

#[derive(Default)]
struct AlarmState {
    rung: bool,
    stopped: bool,
}

impl Alarm {
    pub fn ring(&self) {
        self.state.lock().rung = true;
        self.changed.notify_one();
    }

    pub fn stop(&self) {
        self.state.lock().stopped = true;
        self.changed.notify_one();
    }

    /// Sleeps until it is rung or `patience` runs out. Returns whether to carry on.
    fn wait(&self, patience: Option<Duration>) -> bool {
        let mut state = self.state.lock();
        let is_quiet = |state: &mut AlarmState| !state.rung && !state.stopped;
        match patience {
            Some(patience) => _ = self.changed.wait_while_for(&mut state, is_quiet, patience),
            None => self.changed.wait_while(&mut state, is_quiet),
        }
        state.rung = false;
        !state.stopped
    }
}
