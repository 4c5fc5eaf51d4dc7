//! The group fsync.
//!
//! On a quick disk, waking a thread and being woken by it costs about as much as the sync. So the syncer is a task on
//! the event loop: it lets the other tasks add their commits, then syncs in place. It hands the work to a thread when
//! the record is large or the disk has been slow, since the loop would stall for too long.
//!
//! On the leader of a set it gathers commits in the same way, and then hands them to the set instead.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use duologue_governor::Mutex;

use super::reign::Reign;
use crate::error::StoreError;
use crate::key::Position;
use crate::log::{HEADER_BYTES, Place, Writer};
use crate::store::{Shared, Store};

/// How long a commit that nobody waits for may stay unsynced.
const LINGER: Duration = Duration::from_millis(10);
/// A group closes after this many turns of the event loop without a commit. One is too few: in the turn that reads a
/// request from its socket, the syncer can run before the actors that will commit it.
const QUIET_TURNS: u32 = 2;
const MOST_TURNS: u32 = 16;
/// Once so many groups in a row have gained nothing by waiting, only one in so many waits, to see whether that has changed.
const LONELY_GROUPS: u32 = 16;
/// Turns are long while large requests run, and small ones must not wait for sixteen of those.
const LONGEST_GATHERING: Duration = Duration::from_millis(5);
const MOST_INLINE_BYTES: usize = 256 * 1024;
/// A buffer that grew beyond this is freed, not used again.
const MOST_KEPT_BYTES: usize = 4 << 20;
/// How often a record is tried again that the disk had no room for.
const FULL_DISK_RETRY: Duration = Duration::from_millis(100);

pub(crate) struct Syncer {
    pub output: Mutex<Output>,
    /// How much of all that was ever logged has been written, and what the files have left.
    synced_bytes: AtomicU64,
    log_room: AtomicU64,
    /// A moving average over small records.
    sync_nanos: AtomicU64,

    observer: OnceLock<Box<dyn Fn(Duration) + Send + Sync>>,
}

pub(crate) struct Output {
    pub writer: Writer,
    /// Swapped with the buffer that commits append to.
    buffer: Vec<u8>,
}

impl Syncer {
    pub fn new(writer: Writer) -> Self {
        Self {
            synced_bytes: AtomicU64::new(0),
            log_room: AtomicU64::new(writer.room()),
            output: Mutex::new(Output { writer, buffer: Vec::new() }),

            sync_nanos: AtomicU64::new(0),

            observer: OnceLock::new(),
        }
    }

    pub fn note_synced(&self, logged_bytes: u64) {
        let before = self.synced_bytes.swap(logged_bytes, Ordering::AcqRel);
        assert!(before <= logged_bytes, "records are synced in the order in which they were logged");
    }

    pub fn synced_bytes(&self) -> u64 {
        self.synced_bytes.load(Ordering::Acquire)
    }

    pub fn log_room(&self) -> u64 {
        self.log_room.load(Ordering::Relaxed)
    }

    fn record_sync_time(&self, elapsed: Duration) {
        let sample = u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX);
        let average = self.sync_nanos.load(Ordering::Relaxed);
        self.sync_nanos.store(average - average / 8 + sample / 8, Ordering::Relaxed);
    }
}

impl Store {
    /// The position up to which commits survive a power cut or, in a set, the loss of a minority.
    pub fn durable_position(&self) -> Position {
        self.reign.durable()
    }

    /// Waits until the commits up to `position` are durable, and no other member can have begun to lead. If the store
    /// fails or the handle's reign ends first, it never resolves.
    ///
    /// Someone must be running [`Store::run_syncer`] or calling [`Store::sync`].
    pub async fn durable(&self, position: Position) {
        let Some(leadership) = &self.reign.leadership else { return self.synced(position).await };
        if !self.reign.is_ending() {
            self.synced(position).await;
            leadership.lease.held().await;
            if !self.reign.is_over() {
                return;
            }
        }
        std::future::pending().await
    }

    async fn synced(&self, position: Position) {
        while self.durable_position() < position {
            let progress = self.shared.health.progress.notified();
            if self.durable_position() >= position {
                return;
            }
            self.reign.request(position);
            progress.await;
        }
    }

    /// Waits until everything committed so far is durable.
    pub async fn settled(&self) {
        self.durable(self.tail()).await;
    }

    /// Makes everything committed so far durable. It blocks.
    pub fn sync(&self) -> Result<(), StoreError> {
        self.shared.make_durable(&self.reign)
    }

    /// Has `observe` told how long each group of commits took to become durable. Only the first call counts.
    pub fn observe_syncs(&self, observe: impl Fn(Duration) + Send + Sync + 'static) {
        self.shared.syncer.observer.get_or_init(|| Box::new(observe));
    }

    /// Syncs the log until the reign ends or the store fails. Spawn it once, on the runtime that makes most of the commits.
    pub async fn run_syncer(self) {
        let (syncer, reign) = (&self.shared.syncer, &*self.reign);
        // Requests do not cancel this timer, so a busy store sets one for each `LINGER` and not one for each commit.
        let linger = || async {
            reign.dirtied.notified().await;
            tokio::time::sleep(LINGER).await;
        };
        let (mut lingered, mut lonely) = (pin!(linger()), 0u32);
        while !reign.is_over() && self.shared.health.check().is_ok() {
            let due = tokio::select! {
                biased;
                () = reign.requested.notified() => reign.wanted(),
                () = &mut lingered => {
                    lingered.set(linger());
                    self.tail()
                }
            };
            if due > reign.durable() && !reign.is_over() {
                let started = self.shared.clock.monotonic();
                let before = self.tail();
                if lonely < LONELY_GROUPS || lonely.is_multiple_of(LONELY_GROUPS) {
                    self.gather(started).await;
                }
                lonely = if self.tail() == before { lonely.wrapping_add(1) } else { 0 };
                while let Err(StoreError::Full { path }) = self.sync_group().await {
                    tracing::error!(file = %path.display(), "the log cannot grow, and all replies wait for free space");
                    tokio::time::sleep(FULL_DISK_RETRY).await;
                }
                syncer.observer.get().inspect(|observe| observe(self.shared.clock.monotonic().saturating_sub(started)));
            }
        }
    }

    /// Lets the event loop turn while its tasks keep adding commits.
    async fn gather(&self, started: Duration) {
        let mut quiet_turns = 0;
        for _ in 0..MOST_TURNS {
            let before = self.tail();
            tokio::task::yield_now().await;
            quiet_turns = if self.tail() == before { quiet_turns + 1 } else { 0 };
            if quiet_turns == QUIET_TURNS || self.shared.clock.monotonic() >= started + LONGEST_GATHERING {
                break;
            }
        }
    }

    /// Any failure but a full disk has poisoned the store, which ends the syncer.
    async fn sync_group(&self) -> Result<(), StoreError> {
        if self.reign.leadership.is_none() {
            let bytes = self.shared.state.lock().unsynced.len();
            return self.shared.sync_from_event_loop(bytes).await;
        }
        let last = self.shared.hand_on(&mut self.shared.state.lock(), &self.reign);
        loop {
            let progress = self.shared.health.progress.notified();
            if self.reign.durable() >= last || self.reign.is_over() {
                return Ok(());
            }
            progress.await;
        }
    }
}

impl Shared {
    /// Makes the reign's commits so far durable. It blocks.
    pub fn make_durable(&self, reign: &Reign) -> Result<(), StoreError> {
        if reign.leadership.is_none() {
            return self.sync();
        }
        let last = self.hand_on(&mut self.state.lock(), reign);
        reign.block_until(last)
    }

    /// Syncs about so many bytes: in place if that will be quick, and otherwise on a thread.
    pub async fn sync_from_event_loop(self: &Arc<Self>, bytes: usize) -> Result<(), StoreError> {
        let usual_time = Duration::from_nanos(self.syncer.sync_nanos.load(Ordering::Relaxed));
        if usual_time < self.options.inline_sync_limit
            && bytes <= MOST_INLINE_BYTES
            && let Some(mut output) = self.syncer.output.try_lock()
        {
            return self.sync_to(&mut output);
        }
        self.on_thread(|shared| shared.sync()).await
    }

    /// A simulation has no other thread, so there the work is done in place.
    pub async fn on_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        if self.options.inline_sync_limit == Duration::MAX {
            return work(self);
        }
        let shared = self.clone();
        tokio::task::spawn_blocking(move || work(&shared)).await.unwrap_or(Err(StoreError::Closed))
    }

    /// Syncs this store's own log.
    pub fn sync(&self) -> Result<(), StoreError> {
        self.sync_to(&mut self.syncer.output.lock())
    }

    fn sync_to(&self, output: &mut Output) -> Result<(), StoreError> {
        self.health.check()?;
        if let Some(journal) = self.journal.get() {
            return journal.write_with(|record, number| self.write(output, record, number));
        }
        let mut buffer = std::mem::take(&mut output.buffer);
        if let Some((last, logged_bytes)) = self.take_unsynced(&mut buffer) {
            if let Err(error) = self.write_commits(output, &mut buffer, last) {
                self.put_back(buffer);
                return Err(error);
            }
            self.syncer.note_synced(logged_bytes);
        }
        if buffer.capacity() <= MOST_KEPT_BYTES {
            output.buffer = buffer;
        }
        Ok(())
    }

    /// Makes a record durable that has the commits up to `last`.
    pub fn write_commits(&self, output: &mut Output, record: &mut Vec<u8>, last: Position) -> Result<(), StoreError> {
        self.write(output, record, last)?;
        self.lone_reign.advance(last);
        self.health.progress.notify_waiters();
        Ok(())
    }

    pub fn write(&self, output: &mut Output, record: &mut Vec<u8>, last: Position) -> Result<Place, StoreError> {
        let (writer, started) = (&mut output.writer, self.clock.monotonic());
        let place = self.health.watch(writer.append(record, last))?;
        if record.len() <= MOST_INLINE_BYTES {
            self.syncer.record_sync_time(self.clock.monotonic().saturating_sub(started));
        }
        self.syncer.log_room.store(writer.room(), Ordering::Relaxed);
        if writer.request_spare() {
            self.alarm.ring();
        }
        Ok(place)
    }

    /// Moves the unsynced commits into `buffer`. Gives the position of the last, and how much has been logged up to it.
    fn take_unsynced(&self, buffer: &mut Vec<u8>) -> Option<(Position, u64)> {
        buffer.resize(HEADER_BYTES, 0);
        let mut state = self.state.lock();
        if state.unsynced.len() == HEADER_BYTES {
            return None;
        }
        std::mem::swap(&mut state.unsynced, buffer);
        self.take_stock(&mut state);
        Some((state.tail, state.space.logged))
    }

    fn put_back(&self, mut buffer: Vec<u8>) {
        let mut state = self.state.lock();
        buffer.extend_from_slice(&state.unsynced[HEADER_BYTES..]);
        state.unsynced = buffer;
        self.take_stock(&mut state);
    }
}
