//! Background work: checkpoints, log segments, dropped prefixes, compaction and the free space.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::directory::Directory;
use super::member::Landmark;
use crate::batch::Batch;
use crate::checkpoint::Engine;
use crate::error::{CommitError, StoreError};
use crate::key::{DROPPED_PREFIXES, Direction, Key, KeyRange, LABEL, Position};
use crate::log::Segments;
use crate::memory::latest::Latest;
use crate::memory::layers::Lower;
use crate::space::{CHECKPOINT_OVERHEAD, Cost, Need};
use crate::store::{Shared, Store};

/// The keys of a dropped prefix that one commit deletes. Other commits wait for it, so it is small.
const KEYS_PER_STEP: usize = 512;
/// So many such commits take about as long as a step of compaction.
const STEPS_BESIDE_COMPACTION: usize = 32;
/// How often the free space is measured, since others take and free it too.
const IDLE_ROUND: Duration = Duration::from_millis(500);
/// The least time between two reclaims of a nearly full disk that nobody waits for.
const RECLAIM_REST: Duration = Duration::from_millis(200);
/// A disk with room is reclaimed only once no checkpoint was needed for this long.
const LULL: Duration = Duration::from_secs(5);

pub(crate) struct Maintenance {
    pub engine: Box<dyn Engine>,
    pub segments: Segments,
    /// The marker of the prefix being deleted, and the part of it that is left.
    dropping: Option<(Key, KeyRange)>,
    /// The last commit of a checkpoint that has begun. It outlasts a round on a full disk, or until a majority has it.
    frozen_at: Option<Position>,
    /// The lower layers from before and during each checkpoint, by its position. Snapshots share its changes through
    /// either, and the last to let go of those must be this thread.
    spent: BTreeMap<Position, Vec<Arc<Lower>>>,
    /// When the next lull begins, unless a checkpoint comes first.
    lull_at: Duration,
    /// The tail when a reclaim in a lull was last considered.
    considered: Position,
    is_reclaiming: bool,
    /// The tail and the time at which the last reclaim began.
    last_reclaim: Option<(Position, Duration)>,
    was_nearly_full: bool,
    /// Last, so that the lock outlives the engine.
    pub directory: Option<Directory>,
}

impl Maintenance {
    pub fn new(engine: Box<dyn Engine>, segments: Segments, now: Duration) -> Self {
        Self {
            engine,
            segments,
            dropping: None,
            frozen_at: None,
            spent: BTreeMap::new(),
            lull_at: now + LULL,
            considered: Position(0),
            is_reclaiming: false,
            last_reclaim: None,
            was_nearly_full: false,
            directory: None,
        }
    }

    /// For when the changes in memory are thrown away.
    pub fn forget_work(&mut self) {
        (self.dropping, self.frozen_at) = (None, None);
    }
}

impl Store {
    /// Does one round of the background work that is due, and returns whether more is waiting. It blocks.
    pub fn maintain(&self) -> Result<bool, StoreError> {
        self.shared.maintain()
    }

    /// Moves everything committed so far into the engine, and reclaims the log behind it. It blocks.
    pub fn checkpoint(&self) -> Result<(), StoreError> {
        self.shared.with_maintenance(|maintenance| self.shared.checkpoint_all(maintenance))
    }
}

impl Shared {
    /// The body of the maintenance thread.
    pub fn run_maintenance(&self) {
        while let Ok(more) = self.maintain() {
            let rest = if self.nearly_full.load(Ordering::Relaxed) { RECLAIM_REST } else { IDLE_ROUND };
            if !self.alarm.wait(if more { Duration::ZERO } else { rest }) {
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

    pub fn maintain(&self) -> Result<bool, StoreError> {
        self.with_maintenance(|maintenance| {
            let room = self.measure(maintenance)?;
            maintenance.segments.prepare_spare(room)?;
            if let Some(journal) = self.journal.get() {
                journal.tend(&mut maintenance.segments)?;
            }
            let reclaims = self.reclaim_is_due(maintenance);
            if reclaims {
                self.state.lock().reclaims_begun += 1;
            }
            let has_checkpointed = self.checkpoint_if_due(maintenance, reclaims)?;
            if reclaims {
                maintenance.engine.order_reclaim();
                (maintenance.is_reclaiming, maintenance.last_reclaim) =
                    (true, Some((self.tail(), self.clock.monotonic())));
            }
            let has_compacted = self.compact(maintenance)?;
            let mut has_deleted = self.delete_dropped_keys(maintenance)?;
            for _ in 1..if has_compacted { STEPS_BESIDE_COMPACTION } else { 0 } {
                has_deleted = has_deleted && self.delete_dropped_keys(maintenance)?;
            }

            self.measure(maintenance)?;
            if maintenance.is_reclaiming && !maintenance.engine.is_reclaiming() {
                let mut state = self.state.lock();
                (maintenance.is_reclaiming, state.reclaims_ended) = (false, state.reclaims_begun);
                state.space.reclaimed();
            }
            self.health.progress.notify_waiters();
            Ok(has_compacted || has_deleted || (has_checkpointed && self.checkpoint_is_due(&self.state.lock())))
        })
    }

    /// Frees what is no longer in use, and takes the free space anew. Gives what is promised to nothing.
    fn measure(&self, maintenance: &mut Maintenance) -> Result<u64, StoreError> {
        maintenance.spent.retain(|_, layers| layers.iter().any(|lower| Arc::strong_count(lower) > 1));
        maintenance.engine.free_replaced();
        let synced = self.syncer.synced_bytes();
        let free = maintenance.segments.free_space()?;
        let mut state = self.state.lock();
        state.space.measured(free, synced);
        self.take_stock(&mut state);
        let (room, is_nearly_full) = (state.space.room(), state.space.spare() < 0);
        self.spare_room.store(state.space.spare(), Ordering::Relaxed);
        drop(state);
        if !std::mem::replace(&mut maintenance.was_nearly_full, is_nearly_full) && is_nearly_full {
            tracing::warn!(reserve_bytes = self.options.reserve_bytes, "the data directory's disk is nearly full");
        }
        Ok(room)
    }

    /// Whether to give back all the space of what has been deleted, which usual compaction gets to only in its own time.
    fn reclaim_is_due(&self, maintenance: &mut Maintenance) -> bool {
        let (now, tail) = (self.clock.monotonic(), self.tail());
        if maintenance.is_reclaiming {
            return false;
        }
        let is_rested = maintenance.last_reclaim.is_none_or(|(then, at)| then != tail && now >= at + RECLAIM_REST);
        if self.reclaim_is_wanted.swap(false, Ordering::Relaxed) || (maintenance.was_nearly_full && is_rested) {
            return true;
        }
        if now < maintenance.lull_at || std::mem::replace(&mut maintenance.considered, tail) == tail {
            return false;
        }
        maintenance.lull_at = now + LULL;
        let recent = self.snapshot().layers.recent;
        let mut deleted = recent.iter().filter(|(_, entry)| entry.value().is_none()).map(|(key, _)| &key[..]);
        maintenance.engine.is_worth_reclaiming(&mut deleted)
    }

    /// False also if it must wait for compaction, for space or for a majority.
    fn checkpoint_if_due(&self, maintenance: &mut Maintenance, is_forced: bool) -> Result<bool, StoreError> {
        let state = self.state.lock();
        let is_due = self.checkpoint_is_due(&state) || (is_forced && state.log_bytes > 0);
        let fits = state.space.unlogged() >= state.space.owed + CHECKPOINT_OVERHEAD.min(self.options.reserve_bytes);
        drop(state);
        if (!is_due && maintenance.frozen_at.is_none()) || (maintenance.engine.is_deep() && !is_forced) {
            return Ok(false);
        }
        let is_done = if fits { unless_full(self.checkpoint(maintenance))? } else { None };
        let mut state = self.state.lock();
        state.checkpoint_lacks_space = is_done.is_none();
        self.take_stock(&mut state);
        Ok(is_done == Some(true))
    }

    /// Finishes a checkpoint that has begun, and makes one of what has come since.
    pub fn checkpoint_all(&self, maintenance: &mut Maintenance) -> Result<(), StoreError> {
        if maintenance.frozen_at.is_some() {
            self.checkpoint(maintenance)?;
        }
        self.checkpoint(maintenance).map(drop)
    }

    /// False if its last commit is not yet known to be on a majority. A checkpoint cannot be taken back.
    fn checkpoint(&self, maintenance: &mut Maintenance) -> Result<bool, StoreError> {
        let position = match maintenance.frozen_at {
            Some(position) => position,
            None => self.freeze(maintenance),
        };
        let (lower, landmark) = {
            let state = self.state.lock();
            (state.layers.lower.clone(), state.standing.frozen.clone())
        };
        if landmark.position != position && self.is_member() {
            return Ok(false);
        }
        self.sync()?;
        assert!(self.is_member() || position <= self.lone_reign.durable(), "a checkpoint is never ahead of the log");
        let changes = lower.frozen.iter().map(|(key, entry)| (&key[..], entry.value()));
        let label = landmark.label.iter().filter(|_| self.is_member()).map(|label| (LABEL, Some(label)));
        maintenance.engine.checkpoint(&mut changes.chain(label), position)?;
        let view = maintenance.engine.view();
        // Before the changes stop counting as owed.
        self.measure(maintenance)?;
        let mut state = self.state.lock();
        // A commit takes what it finds there to be in memory.
        state.latest = Latest::default();
        let frozen = state.layers.thaw(view);
        *self.checkpointed.lock() = Landmark { position, ..landmark };
        drop(state);
        maintenance.spent.entry(position).or_default().push(frozen);
        (maintenance.frozen_at, maintenance.lull_at) = (None, self.clock.monotonic() + LULL);
        if !self.is_member() {
            maintenance.segments.reclaim(position, position)?;
        }
        Ok(true)
    }

    fn freeze(&self, maintenance: &mut Maintenance) -> Position {
        let _claim = self.claim.lock();
        self.syncer.output.lock().writer.leave_outgrown_segment();
        let mut state = self.state.lock();
        maintenance.spent.entry(state.tail).or_default().push(state.layers.freeze());
        state.log_bytes = 0;
        if let Some(reign) = state.reign.clone() {
            self.hand_on(&mut state, &reign);
        }
        let tail = state.tail;
        state.standing.freeze_at(tail);
        self.take_stock(&mut state);
        self.health.progress.notify_waiters();
        *maintenance.frozen_at.insert(state.tail)
    }

    fn compact(&self, maintenance: &mut Maintenance) -> Result<bool, StoreError> {
        self.measure(maintenance)?;
        // What a checkpoint is owed can be lent: a step frees more than it takes, and a checkpoint can wait.
        let room = self.state.lock().space.unlogged();
        let has_compacted = unless_full(maintenance.engine.compact(room))? == Some(true);
        if has_compacted {
            let view = maintenance.engine.view();
            let old = self.state.lock().layers.replace_view(view);
            drop(old);
        }
        Ok(has_compacted)
    }

    /// Deletes some keys of a dropped prefix, and its marker with the last of them. Returns whether it did.
    fn delete_dropped_keys(&self, maintenance: &mut Maintenance) -> Result<bool, StoreError> {
        // A follower must not commit. It hears of its leader's deletions.
        let Some(reign) = self.state.lock().reign.clone() else { return Ok(false) };
        let snapshot = self.snapshot();
        if maintenance.dropping.is_none() {
            let first = snapshot.scan(KeyRange::of_prefix(DROPPED_PREFIXES), Direction::Forward).next().transpose()?;
            maintenance.dropping = first.map(|(marker, _)| {
                let range = KeyRange::of_prefix(&marker[DROPPED_PREFIXES.len()..]);
                (marker, range)
            });
        }
        let Some((marker, mut range)) = maintenance.dropping.clone() else { return Ok(false) };
        let entries = snapshot.scan(range.clone(), Direction::Forward).take(KEYS_PER_STEP);
        let keys = entries.map(|entry| entry.map(|(key, _)| key)).collect::<Result<Vec<_>, _>>()?;
        drop(snapshot);
        let mut batch = Batch::new();
        let rest = if let Some(last) = keys.get(KEYS_PER_STEP - 1) {
            range.advance_past(last.clone(), Direction::Forward);
            Some((marker, range))
        } else {
            batch.delete_own(marker);
            None
        };
        keys.into_iter().for_each(|key| batch.delete(key));

        let state = self.state.lock();
        let (fits, calls_for_reclaim) =
            (state.space.admits(Need::Relief, batch.cost(), 0), state.space.calls_for_reclaim(Cost::default()));
        drop(state);
        if calls_for_reclaim {
            self.order_reclaim();
        }
        if calls_for_reclaim || !fits {
            return Ok(false);
        }
        match self.commit(&reign, batch) {
            Err(CommitError::Full | CommitError::Conflict | CommitError::Store(StoreError::Closed)) => Ok(false),
            Err(CommitError::Store(error)) => Err(error),
            Ok(_) => {
                maintenance.dropping = rest;
                Ok(true)
            }
        }
    }
}

fn unless_full<T>(outcome: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match outcome {
        Err(StoreError::Full { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}
