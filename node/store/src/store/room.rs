//! What writers wait for before they commit: a sync, a checkpoint, or space to be reclaimed.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::batch::Batch;
use crate::log::HEADER_BYTES;
use crate::memory::snapshot::Snapshot;
use crate::space::{Cost, Need};
use crate::store::{Shared, State, Store};

/// A stalled reader may keep this much of the disk, and of the memory, from being freed. Less if either is short.
const MOST_PINNED_DISK: u64 = 256 << 20;
const MOST_PINNED_MEMORY: u64 = 128 << 20;
const NEGLIGIBLE_PIN: u64 = 1 << 20;

impl Store {
    /// Waits while the commits not yet synced or not yet checkpointed are over their bounds.
    ///
    /// Writers await this before they commit. It also resolves if the disk is too full for the wait to end, and once the
    /// store has failed or closed.
    pub async fn room(&self) {
        let shared = &*self.shared;
        while shared.crowded.load(Acquire) {
            let progress = shared.health.progress.notified();
            if !shared.crowded.load(Acquire) || shared.health.check().is_err() || self.reign.is_over() {
                return;
            }
            self.reign.request(self.tail());
            progress.await;
        }
    }

    /// Like [`Self::room`]. A batch of relief also waits for a reclaim, if it would take the space that this needs.
    pub async fn room_for(&self, batch: &Batch) {
        self.room().await;
        let shared = &*self.shared;
        if batch.need != Need::Relief || !(self.is_nearly_full() || batch.is_large()) {
            return;
        }
        let awaited = shared.state.lock().reclaims_begun + 1;
        loop {
            let progress = shared.health.progress.notified();
            let is_over = {
                let state = shared.state.lock();
                self.reign.is_over() || state.reclaims_ended >= awaited || !state.space.calls_for_reclaim(batch.cost())
            };
            if is_over || shared.health.check().is_err() {
                return;
            }
            shared.order_reclaim();
            progress.await;
        }
    }

    /// Whether less than the reserve is left, once all that has been committed is written.
    pub fn is_nearly_full(&self) -> bool {
        self.shared.nearly_full.load(Relaxed)
    }

    /// For one who cannot wait: whether a commit would be let in now, and take nothing that compaction needs.
    pub fn has_room(&self, need: Need, cost: Cost) -> bool {
        if !self.is_nearly_full() && cost.total() <= self.shared.options.reserve_bytes / 64 {
            return true;
        }
        let state = self.shared.state.lock();
        let has_room =
            state.space.admits(need, cost, self.shared.syncer.log_room()) && !state.space.calls_for_reclaim(cost);
        if !has_room && (need == Need::Relief || !self.is_nearly_full()) {
            self.shared.order_reclaim();
        }
        has_room
    }

    /// Whether so much is kept only for this snapshot that a reader who has stalled must give it up.
    pub fn is_burdened_by(&self, snapshot: &Snapshot) -> bool {
        let (memory, room) = {
            let state = self.shared.state.lock();
            (snapshot.layers.memory_not_in(&state.layers), state.space.room())
        };
        let usage = duologue_governor::usage();
        let most_memory = if usage.used > usage.budget / 2 { NEGLIGIBLE_PIN } else { MOST_PINNED_MEMORY };
        let spare_disk = room.saturating_sub(self.shared.options.reserve_bytes);
        let most_disk = (spare_disk / 4).clamp(NEGLIGIBLE_PIN, MOST_PINNED_DISK);
        memory > most_memory || snapshot.layers.lower.engine.replaced_bytes() > most_disk
    }
}

impl Shared {
    pub fn checkpoint_is_due(&self, state: &State) -> bool {
        state.layers.recent_bytes > self.options.checkpoint_memory_bytes
            || state.log_bytes > self.options.checkpoint_log_bytes
    }

    /// Works out whether writers must wait, and whether the disk is nearly full. Call it after every change to the sizes
    /// in `state`.
    pub fn take_stock(&self, state: &mut State) {
        let is_behind = state.layers.recent_bytes / 2 > self.options.checkpoint_memory_bytes
            || state.log_bytes / 2 > self.options.checkpoint_log_bytes;
        let is_crowded = (state.unsynced.len() - HEADER_BYTES) as u64 > self.options.unsynced_bytes
            || (is_behind && !state.checkpoint_lacks_space);
        self.crowded.store(is_crowded && !state.closed, Release);

        state.space.owed = state.layers.checkpoint_bytes();
        let is_nearly_full = state.space.is_nearly_full();
        if self.nearly_full.load(Relaxed) != is_nearly_full {
            self.nearly_full.store(is_nearly_full, Relaxed);
            self.alarm.ring();
        }
    }

    pub fn order_reclaim(&self) {
        if !self.reclaim_is_wanted.swap(true, Relaxed) {
            self.alarm.ring();
        }
    }
}
