//! Committing a batch.
//!
//! A usual one is applied under the state's lock and synced later, with others. A large one would hold that lock, and
//! then every reply, for seconds. So it is prepared on a thread while other commits wait, and shows only once it is
//! durable. Readers never notice it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use duologue_governor::{MutexGuard, can_wait, off_arbiter, pause, wait};
use smallvec::SmallVec;

use super::reign::{Group, Reign};
use crate::batch::{Batch, Operation};
use crate::error::{CommitError, StoreError};
use crate::key::{Key, Position};
use crate::log::{self, HEADER_BYTES};
use crate::memory::latest::Latest;
use crate::memory::layers::{self, Layers, Lower};
use crate::memory::map_key::Head;
use crate::memory::snapshot::Snapshot;
use crate::store::{Shared, State, Store};

impl Store {
    /// Applies `batch` and appends it to the log's buffer. It is visible on return, but not yet [durable](Self::durable).
    ///
    /// A batch without changes logs nothing, and returns the tail.
    pub fn commit(&self, batch: Batch) -> Result<Position, CommitError> {
        self.shared.commit(&self.reign, batch)
    }

    /// For state that must change together with the store.
    ///
    /// `prepare` is called once no other commit can come first, and `None` makes this one a conflict. What it gives is
    /// called as the commit becomes visible. Neither may use the store.
    pub fn commit_with<P: FnOnce()>(
        &self,
        batch: Batch,
        prepare: impl FnOnce() -> Option<P> + Send,
    ) -> Result<Position, CommitError> {
        self.shared.commit_with(&self.reign, batch, prepare)
    }

    /// Has what leaves from now on wait until a majority has confirmed that this member still leads, as if something had
    /// been committed. The lease alone rests on clocks, which is not enough for an answer that cannot be taken back.
    pub fn require_confirmation(&self) {
        if self.reign.leadership.is_some() {
            let mut state = self.shared.take_turn();
            if !self.reign.is_ending() {
                log::encode_commit(&[], &mut state.unsynced);
                let position = state.tail.next();
                self.shared.advance(&mut state, position, 1);
                self.reign.dirtied.notify_one();
            }
        }
    }

    /// Returns once every commit that has been prepared has become visible, or has failed.
    pub fn outwait_commits(&self) {
        drop(self.shared.take_turn());
    }
}

impl Shared {
    pub fn commit(&self, reign: &Reign, batch: Batch) -> Result<Position, CommitError> {
        self.commit_with(reign, batch, || Some(|| {}))
    }

    fn commit_with<P: FnOnce()>(
        &self,
        reign: &Reign,
        batch: Batch,
        prepare: impl FnOnce() -> Option<P> + Send,
    ) -> Result<Position, CommitError> {
        batch.validate()?;
        // A commit may have to wait. This has a simulation try that at every one.
        pause();
        if batch.is_large() && can_wait() {
            return off_arbiter(|| self.commit_aside(reign, batch, prepare));
        }
        let mut fetched = Fetched::default();
        let (mut state, counts) = loop {
            let state = self.take_turn();
            self.admit(&state, reign, &batch)?;
            if let Some(counts) =
                batch.read(|key| Ok(state.latest.get(&Head::of(key)).or_else(|| fetched.get(&state.layers, key))))?
            {
                break (state, counts);
            }
            let lower = state.layers.lower.clone();
            drop(state);
            fetched = Fetched::read(lower, &batch)?;
        };
        let publish = prepare().ok_or(CommitError::Conflict)?;
        let Batch { mut operations, drops_a_prefix, .. } = batch;
        operations.extend(counts);
        if operations.is_empty() {
            publish();
            return Ok(state.tail);
        }

        let (was_due, start) = (self.checkpoint_is_due(&state), state.unsynced.len());
        log::encode_commit(&operations, &mut state.unsynced);
        state.layers.announce(&operations);
        state.latest.follow(&operations);
        if let Err(error) = state.layers.apply(operations, &fetched.values) {
            state.unsynced.truncate(start);
            state.latest = Latest::default();
            return Err(error);
        }
        let (position, logged) = (state.tail.next(), state.unsynced.len() - start);
        self.advance(&mut state, position, logged);
        publish();
        let became_due = !was_due && self.checkpoint_is_due(&state);
        drop(state);

        if start == HEADER_BYTES {
            reign.dirtied.notify_one();
        }
        if became_due || drops_a_prefix {
            self.alarm.ring();
        }
        Ok(position)
    }

    /// Locks the state, once no large commit is being prepared from it.
    fn take_turn(&self) -> MutexGuard<'_, State> {
        loop {
            let state = self.state.lock();
            if !state.is_claimed {
                return state;
            }
            let progress = self.health.progress.notified();
            drop(state);
            if wait(progress).is_none() {
                drop(self.claim.lock());
            }
        }
    }

    fn admit(&self, state: &State, reign: &Reign, batch: &Batch) -> Result<(), CommitError> {
        self.health.check()?;
        if reign.is_ending() {
            return Err(StoreError::Closed.into());
        }
        if !state.space.admits(batch.need, batch.cost(), self.syncer.log_room()) {
            self.order_reclaim();
            return Err(CommitError::Full);
        }
        Ok(())
    }

    pub fn advance(&self, state: &mut State, tail: Position, logged: usize) {
        state.log_bytes += logged as u64;
        state.space.logged += logged as u64;
        state.tail = tail;
        // Under the lock, so that whoever has seen this commit also sees a tail that covers it.
        self.tail.store(state.tail.0, Ordering::Release);
        self.take_stock(state);
    }

    fn commit_aside<P: FnOnce()>(
        &self,
        reign: &Reign,
        batch: Batch,
        prepare: impl FnOnce() -> Option<P>,
    ) -> Result<Position, CommitError> {
        let claim = self.claim.lock();
        self.state.lock().is_claimed = true;
        let outcome = self.commit_claimed(reign, batch, prepare);
        self.state.lock().is_claimed = false;
        drop(claim);
        self.health.progress.notify_waiters();
        self.alarm.ring();
        outcome.map_err(|error| match error {
            CommitError::Store(StoreError::Full { .. }) => CommitError::Full,
            other => other,
        })
    }

    fn commit_claimed<P: FnOnce()>(
        &self,
        reign: &Reign,
        batch: Batch,
        prepare: impl FnOnce() -> Option<P>,
    ) -> Result<Position, CommitError> {
        self.admit(&self.state.lock(), reign, &batch)?;
        self.make_durable(reign)?;
        let Snapshot { mut layers, position: after } = self.snapshot();
        let position = after.next();
        let counts = batch.read(|key| layers.get(key).map(Some))?.unwrap_or_default();
        let publish = prepare().ok_or(CommitError::Conflict)?;
        let mut record = Vec::with_capacity(batch.cost().log as usize + 2 * HEADER_BYTES);
        let mut operations = batch.operations;
        operations.extend(counts);
        record.resize(HEADER_BYTES, 0);
        log::encode_commit(&operations, &mut record);
        layers.apply(operations, &HashMap::new())?;
        let logged = record.len() - HEADER_BYTES;

        let output = if let Some(leadership) = &reign.leadership {
            let commits = Bytes::from(record).slice(HEADER_BYTES..);
            leadership.groups.send(Group { after, last: position, commits }).ok();
            reign.block_until(position)?;
            None
        } else {
            let mut output = self.syncer.output.lock();
            self.write_commits(&mut output, &mut record, position)?;
            Some(output)
        };
        let mut state = self.state.lock();
        if reign.is_over() {
            return Err(StoreError::Closed.into());
        }
        state.standing.handed_on = position;
        let old = state.layers.replace_recent(layers);
        state.latest = Latest::default();
        self.advance(&mut state, position, logged);
        self.syncer.note_synced(state.space.logged);
        publish();
        drop((state, output));
        drop(old);
        Ok(position)
    }
}

/// What a commit has read from the engine before it took the lock.
#[derive(Default)]
struct Fetched {
    from: Option<Arc<Lower>>,
    values: layers::Fetched,
}

impl Fetched {
    fn read(lower: Arc<Lower>, batch: &Batch) -> Result<Self, StoreError> {
        let values = batch.keys_read().map(|key| Ok((key.clone(), lower.get(key)?)));
        Ok(Self { values: values.collect::<Result<_, StoreError>>()?, from: Some(lower) })
    }

    /// `None` if only the engine knows.
    fn get(&mut self, layers: &Layers, key: &Key) -> Option<Option<Bytes>> {
        if self.from.take_if(|from| !Arc::ptr_eq(from, &layers.lower)).is_some() {
            self.values.clear();
        }
        layers.get_from_memory(key).or_else(|| self.values.get(key).cloned())
    }
}

type Counts = SmallVec<[Operation; 2]>;

impl Batch {
    fn transfer_sources(&self) -> impl Iterator<Item = &Key> {
        self.operations.iter().filter_map(|operation| match operation {
            Operation::Transfer { from, .. } => Some(from),
            _ => None,
        })
    }

    fn keys_read(&self) -> impl Iterator<Item = &Key> {
        let counts = self.additions.iter().map(|(key, _)| key);
        self.preconditions.iter().map(|(key, _)| key).chain(counts).chain(self.transfer_sources())
    }

    /// Checks the preconditions, and gives the additions as writes. `None` if `get` has no answer for a key.
    fn read(
        &self,
        mut get: impl FnMut(&Key) -> Result<Option<Option<Bytes>>, StoreError>,
    ) -> Result<Option<Counts>, CommitError> {
        // The first is the oldest, so the others are in memory if that is.
        if self.transfer_sources().next().map(&mut get).transpose()?.is_some_and(|known| known.is_none()) {
            return Ok(None);
        }
        for (key, expected) in &self.preconditions {
            let Some(found) = get(key)? else { return Ok(None) };
            if found != *expected {
                return Err(CommitError::Conflict);
            }
        }
        let mut counts = Counts::new();
        for (key, amount) in &self.additions {
            let Some(old) = get(key)? else { return Ok(None) };
            counts.push(Operation::adding(Key::from_slice(key), old.as_deref(), *amount));
        }
        Ok(Some(counts))
    }
}
