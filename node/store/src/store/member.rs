//! The store of a member of a replica set.
//!
//! While the member follows, it is given groups of commits to apply. While it leads, a [`Store`] commits as any does,
//! and hands its groups to the set. Either way the owner gives a *label* with each group that a majority has. A
//! checkpoint keeps the label of its last group, and so says where in the set's log it was made.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::journal::Journal;
use super::maintenance::Maintenance;
use super::reign::{Group, Leadership, Lease, Reign};
use super::{MaintenanceThread, Shared, State, Store};
use crate::clock::Clock;
use crate::error::StoreError;
use crate::key::{LABEL, Position};
use crate::log::{self, Enlistment, HEADER_BYTES};
use crate::memory::latest::Latest;
use crate::memory::layers::Layers;
use crate::memory::snapshot::Snapshot;

/// A larger group is applied on a thread.
const MOST_APPLIED_IN_PLACE: usize = 256 << 10;

/// The end of a group that a majority has.
#[derive(Clone, Debug, Default)]
pub struct Landmark {
    pub position: Position,
    /// `None` before the first.
    pub label: Option<Bytes>,
}

/// How far a member's commits have come.
pub(crate) struct Standing {
    pub handed_on: Position,
    pub confirmed: Landmark,
    /// It follows `confirmed` until that has reached `frozen_at`.
    pub frozen: Landmark,
    frozen_at: Position,
}

impl Standing {
    pub fn at(landmark: Landmark) -> Self {
        let position = landmark.position;
        Self { handed_on: position, confirmed: landmark.clone(), frozen: landmark, frozen_at: position }
    }

    pub fn freeze_at(&mut self, position: Position) {
        (self.frozen, self.frozen_at) = (self.confirmed.clone(), position);
    }

    /// True if a checkpoint has been waiting for it.
    fn confirm(&mut self, landmark: Landmark) -> bool {
        let is_awaited = self.frozen.position < self.frozen_at && landmark.position == self.frozen_at;
        if is_awaited {
            self.frozen = landmark.clone();
        }
        self.confirmed = landmark;
        is_awaited
    }
}

/// Clones share it.
#[derive(Clone)]
pub struct Member {
    pub(super) shared: Arc<Shared>,
    thread: Arc<MaintenanceThread>,
}

impl Store {
    /// Whether the store has been a member's, or was about to be.
    pub fn has_label(&self) -> bool {
        self.shared.checkpointed.lock().label.is_some()
    }

    /// Makes the folder a member's, with all its data in a checkpoint under `label`. Nobody may be committing. It blocks.
    pub fn enlist(self, card: Bytes, label: Option<Bytes>) -> Result<Member, StoreError> {
        let shared = &*self.shared;
        shared.with_maintenance(|maintenance| {
            shared.checkpoint_all(maintenance)?;
            let landmark = Landmark { position: shared.tail(), label };
            shared.relabel(maintenance, &landmark)?;
            let since = landmark.position;
            maintenance.segments.set_enlistment(Some(Enlistment { since, is_in_doubt: false, card }))?;
            shared.journal.get_or_init(|| Journal::new(&maintenance.segments, since, Vec::new(), false));
            shared.state.lock().reign = None;
            shared.reset(maintenance, landmark);
            Ok(())
        })?;
        Ok(Member::of(self))
    }
}

impl Member {
    pub(super) fn of(Store { shared, thread, reign }: Store) -> Self {
        reign.end();
        Self { shared, thread }
    }

    /// The data directory.
    pub fn path(&self) -> &Path {
        self.shared.log_path.parent().unwrap_or(&self.shared.log_path)
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.shared.clock
    }

    /// What it was enlisted with. It blocks.
    pub fn card(&self) -> Result<Bytes, StoreError> {
        self.shared.with_maintenance(|maintenance| Ok(enlistment(maintenance).card))
    }

    /// It blocks.
    pub fn replace_card(&self, card: Bytes) -> Result<(), StoreError> {
        self.shared.with_maintenance(|maintenance| {
            maintenance.segments.set_enlistment(Some(Enlistment { card, ..enlistment(maintenance) }))
        })
    }

    /// Fails the store, over something in its log that its owner cannot use.
    pub fn report_damage(&self, detail: String) -> StoreError {
        let damage = StoreError::damaged(&self.shared.log_path, detail);
        self.shared.health.watch::<()>(Err(damage.clone())).ok();
        damage
    }

    /// As [`Store::failed`].
    pub async fn failed(&self) -> StoreError {
        self.shared.health.failure().await
    }

    /// As [`Store::maintain`].
    pub fn maintain(&self) -> Result<bool, StoreError> {
        self.shared.maintain()
    }

    /// The last commit that a majority is known to have.
    pub fn confirmed(&self) -> Position {
        self.shared.state.lock().standing.confirmed.position
    }

    pub fn last_checkpoint(&self) -> Landmark {
        self.shared.checkpointed.lock().clone()
    }

    /// Of all that has been applied. It must not be leading.
    pub async fn checkpoint(&self) -> Result<(), StoreError> {
        self.shared.on_thread(|shared| shared.with_maintenance(|maintenance| shared.checkpoint_all(maintenance))).await
    }

    /// What it has now, which may be out of date.
    pub fn snapshot(&self) -> Snapshot {
        let Snapshot { layers, position } = self.shared.snapshot();
        Snapshot { layers: Layers { gaps: Arc::default(), version: 0, ..layers }, position }
    }

    /// The free space above the reserve, which is less than nothing if the disk is nearly full.
    pub fn spare_room(&self) -> i64 {
        self.shared.spare_room.load(Ordering::Relaxed)
    }

    /// Has the reign take new data only as far as a majority has room for it.
    pub fn note_room_of_majority(&self, spare: i64) {
        let mut state = self.shared.state.lock();
        if state.reign.is_some() {
            state.space.share(Some(spare));
            self.shared.take_stock(&mut state);
        }
    }

    /// Applies a group that a majority has, once the checkpoints have made room. It must follow the last one.
    /// Its bytes may be in several pieces.
    pub async fn apply(&self, group: Group<Vec<Bytes>>, label: Bytes) -> Result<(), StoreError> {
        let shared = &self.shared;
        loop {
            let progress = shared.health.progress.notified();
            shared.health.check()?;
            if !shared.crowded.load(Ordering::Acquire) {
                break;
            }
            progress.await;
        }
        let Group { after, last, commits } = group;
        match &commits[..] {
            [only] if only.len() <= MOST_APPLIED_IN_PLACE => shared.apply(Group { after, last, commits: only }, label),
            _ => {
                shared
                    .on_thread(move |shared| {
                        let joined = commits.concat();
                        drop(commits);
                        shared.apply(Group { after, last, commits: &joined }, label)
                    })
                    .await
            }
        }
    }

    /// A majority has the commits up to `position`, which are in memory already.
    pub fn confirm(&self, position: Position, label: Bytes) {
        let (shared, mut state) = (&*self.shared, self.shared.state.lock());
        if state.standing.confirm(Landmark { position, label: Some(label) }) {
            shared.alarm.ring();
        }
        shared.syncer.note_synced(state.space.logged - (state.unsynced.len() - HEADER_BYTES) as u64);
        state.reign.iter().for_each(|reign| reign.advance(position));
        drop(state);
        shared.health.progress.notify_waiters();
    }

    /// Gives the handle that may commit from now on, and the groups that it makes. Nothing may be unconfirmed.
    pub fn begin_reign(&self, lease: Box<dyn Lease>) -> (Store, UnboundedReceiver<Group>) {
        let ((groups, made), mut state) = (unbounded_channel(), self.shared.state.lock());
        assert!(state.reign.is_none() && state.tail == state.standing.confirmed.position, "a reign starts afresh");
        let reign = Arc::new(Reign::new(state.tail, Some(Leadership { groups, lease })));
        // A follower keeps neither cache up to date.
        (state.latest, state.layers.gaps, state.layers.version) = Default::default();
        (state.reign, state.standing.handed_on) = (Some(reign.clone()), state.tail);
        (Store { shared: self.shared.clone(), thread: self.thread.clone(), reign }, made)
    }

    /// Refuses further commits, and waits until a majority has the others or the reign has ended.
    pub async fn drain_reign(&self) {
        let shared = &*self.shared;
        loop {
            let progress = shared.health.progress.notified();
            {
                let mut state = shared.state.lock();
                let Some(reign) = state.reign.clone() else { return };
                reign.wind_up();
                if !state.is_claimed && shared.hand_on(&mut state, &reign) <= reign.durable() {
                    return;
                }
            }
            progress.await;
        }
    }

    /// From here on its handle neither reads nor commits, and none of its waits succeeds.
    pub fn end_reign(&self) {
        let (shared, mut state) = (&*self.shared, self.shared.state.lock());
        let Some(reign) = state.reign.take() else { return };
        reign.end();
        state.unsynced.truncate(HEADER_BYTES);
        state.space.share(None);
        shared.syncer.note_synced(state.space.logged);
        shared.take_stock(&mut state);
        drop(state);
        shared.health.progress.notify_waiters();
    }

    /// After a reign, drops the changes in memory if they are not just those that were confirmed. It then gives the
    /// checkpoint that it has gone back to, from which the groups must be applied again.
    pub async fn rewind(&self) -> Result<Option<Landmark>, StoreError> {
        if self.shared.tail() == self.confirmed() {
            return Ok(None);
        }
        let rewind = |shared: &Shared| {
            shared.with_maintenance(|maintenance| {
                let checkpoint = shared.checkpointed.lock().clone();
                shared.reset(maintenance, checkpoint.clone());
                Ok(Some(checkpoint))
            })
        };
        self.shared.on_thread(rewind).await
    }

    /// Makes the folder a lone node's again, with all that has been confirmed, and closes it. It blocks.
    pub fn leave(self) -> Result<(), StoreError> {
        self.end_reign();
        let shared = &*self.shared;
        shared.with_maintenance(|maintenance| {
            shared.checkpoint_all(maintenance)?;
            // Records have counted themselves, and must now count commits again. Both jump to a common number.
            let mut output = shared.syncer.output.lock();
            let position = shared.tail().max(output.writer.durable()).next().next();
            shared.relabel(maintenance, &Landmark { position, ..self.last_checkpoint() })?;
            shared.write(&mut output, &mut vec![0; HEADER_BYTES + 1], position)?;
            maintenance.segments.set_enlistment(None)
        })?;
        self.close()
    }

    /// Syncs the log, and releases the directory. It blocks.
    pub fn close(&self) -> Result<(), StoreError> {
        self.end_reign();
        self.shared.close(&self.thread)
    }
}

fn enlistment(maintenance: &Maintenance) -> Enlistment {
    maintenance.segments.enlistment().cloned().expect("a member's manifest says so")
}

impl Shared {
    /// Makes a group of the commits that are in none yet, if the reign is a leader's. Gives the last commit.
    pub fn hand_on(&self, state: &mut State, reign: &Reign) -> Position {
        if let Some(leadership) = &reign.leadership
            && !reign.is_over()
            && state.unsynced.len() > HEADER_BYTES
        {
            let commits = Bytes::from(std::mem::replace(&mut state.unsynced, vec![0; HEADER_BYTES]));
            let after = std::mem::replace(&mut state.standing.handed_on, state.tail);
            leadership.groups.send(Group { after, last: state.tail, commits: commits.slice(HEADER_BYTES..) }).ok();
            self.take_stock(state);
        }
        state.tail
    }

    fn apply(&self, Group { after, last, commits }: Group<&[u8]>, label: Bytes) -> Result<(), StoreError> {
        let replay = |layers: &mut Layers| {
            let mut input = commits;
            let apply = |position| log::replay_commit(&mut input, layers, &self.log_path, Position(position));
            self.health.watch((after.next().0..=last.0).try_for_each(apply))
        };
        let (_claim, mut state) = (self.claim.lock(), self.state.lock());
        assert!(state.reign.is_none() && state.tail == after, "a group is applied once, and in its turn");
        let (was_due, mut old) = (self.checkpoint_is_due(&state), None);
        if commits.len() <= MOST_APPLIED_IN_PLACE {
            replay(&mut state.layers)?;
        } else {
            // Raft's thread takes the lock too, and must not miss its heartbeats.
            let mut layers = state.layers.clone();
            drop(state);
            replay(&mut layers)?;
            state = self.state.lock();
            old = Some(state.layers.replace_recent(layers));
        }
        self.advance(&mut state, last, commits.len());
        state.standing.confirm(Landmark { position: last, label: Some(label) });
        self.syncer.note_synced(state.space.logged);
        if !was_due && self.checkpoint_is_due(&state) {
            self.alarm.ring();
        }
        drop((state, old));
        Ok(())
    }

    fn relabel(&self, maintenance: &mut Maintenance, landmark: &Landmark) -> Result<(), StoreError> {
        maintenance.engine.checkpoint(&mut [(LABEL, landmark.label.as_ref())].into_iter(), landmark.position)
    }

    /// Makes the engine, which is at `landmark`, the whole of the store.
    pub fn reset(&self, maintenance: &mut Maintenance, landmark: Landmark) {
        maintenance.forget_work();
        let (_claim, mut state) = (self.claim.lock(), self.state.lock());
        let old = std::mem::replace(&mut state.layers, Layers::new(maintenance.engine.view(), self.health.clone()));
        (state.tail, state.log_bytes, state.latest) = (landmark.position, 0, Latest::default());
        self.tail.store(landmark.position.0, Ordering::Release);
        *self.checkpointed.lock() = landmark.clone();
        state.standing = Standing::at(landmark);
        self.take_stock(&mut state);
        drop((state, old));
    }
}
