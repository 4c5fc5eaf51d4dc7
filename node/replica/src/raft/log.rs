//! The member's log, as openraft uses it. Entries, votes and truncations are appended alike, and one fsync covers all
//! that has come since the last.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;
use std::time::Duration;

use duologue_store::{Member, RecordNumber, StoreError};
use openraft::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};

use super::index::{Index, Slot};
use super::runtime::random;
use super::types::Types;
use crate::format::{self, Entry, Item, Members, Payload};
use crate::roster::MemberId;
use crate::settings::Settings;

/// How often a record is tried again that the disk had no room for.
const FULL_DISK_RETRY: Duration = Duration::from_millis(100);
/// A start reads the log in steps of this size.
const READ_AT_ONCE: usize = 4 << 20;

/// Clones share it.
#[derive(Clone)]
pub struct Log(Arc<Shared>);

struct Shared {
    member: Member,
    me: MemberId,
    piece_bytes: u64,
    most_cached_bytes: usize,
    index: Mutex<Index>,
    tail: Mutex<Tail>,
    appended: Notify,
}

#[derive(Default)]
struct Tail {
    /// The last entries, each with its record and its size. It has all that are not durable.
    cache: VecDeque<(Entry, RecordNumber, usize)>,
    cached_bytes: usize,
    waiters: VecDeque<(RecordNumber, Waiter)>,
    syncing_since: Option<Instant>,
}

impl Tail {
    fn evict(&mut self, durable: RecordNumber, is_due: impl Fn(&Entry, usize) -> bool) {
        while let Some((.., bytes)) =
            self.cache.pop_front_if(|(entry, record, _)| *record <= durable && is_due(entry, self.cached_bytes))
        {
            self.cached_bytes -= bytes;
        }
    }
}

enum Waiter {
    Raft(IOFlushed<Types>),
    Task(oneshot::Sender<()>),
}

impl Log {
    /// Also gives the last members that it has an entry for, which may not be committed.
    pub async fn open(
        member: Member,
        me: MemberId,
        settings: &Settings,
    ) -> Result<(Self, Option<Members>), StoreError> {
        let (mut index, mut members, mut records) = (Index::default(), None, member.records().into_iter());
        loop {
            let mut bytes = 0;
            let next = std::iter::from_fn(|| {
                if bytes < READ_AT_ONCE { records.next().inspect(|(_, size)| bytes += size) } else { None }
            });
            let numbers: Vec<_> = next.map(|(number, _)| number).collect();
            if numbers.is_empty() {
                break;
            }
            for (record, payload) in numbers.iter().zip(member.read(numbers.clone()).await?.unwrap_or_default()) {
                for (item, bytes) in items_in(&member, &payload)? {
                    index.follow(&item, *record, bytes);
                    if let Item::Entry(Entry { payload: Payload::Members(listed), .. }) = item {
                        members = Some(listed);
                    }
                }
            }
        }
        let (piece_bytes, most_cached_bytes) = (settings.piece_bytes as u64, settings.cached_log_bytes);
        let (index, tail, appended) = (Mutex::new(index), Mutex::default(), Notify::new());
        Ok((Self(Arc::new(Shared { member, me, piece_bytes, most_cached_bytes, index, tail, appended })), members))
    }

    pub fn index(&self) -> MutexGuard<'_, Index> {
        self.0.index.lock()
    }

    /// How long the disk has been at the present sync.
    pub fn stalled_for(&self) -> Duration {
        self.0.tail.lock().syncing_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Makes what is appended durable, until the store fails.
    pub async fn run_syncer(&self, slowest_sync: Duration) -> StoreError {
        let Shared { member, me, tail, appended, .. } = &*self.0;
        loop {
            appended.notified().await;
            tail.lock().syncing_since = Some(Instant::now());
            if !slowest_sync.is_zero() {
                sleep(slowest_sync / (1 + random() as u32 % 32)).await;
            }
            // A leader's thread must send the entry meanwhile, and notice if its disk hangs.
            let leads = self.index().vote.is_some_and(|vote| vote.is_elected && vote.candidate == *me);
            let mut has_warned = false;
            while let Err(error) = member.sync(!leads).await {
                let StoreError::Full { path } = error else { return error };
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::error!(file = %path.display(), "the log cannot grow, and this member waits for free space");
                }
                sleep(FULL_DISK_RETRY).await;
            }
            let (durable, mut tail) = (member.last_durable_record(), tail.lock());
            tail.syncing_since = None;
            while let Some((_, waiter)) = tail.waiters.pop_front_if(|(record, _)| *record <= durable) {
                match waiter {
                    Waiter::Raft(callback) => callback.io_completed(Ok(())),
                    Waiter::Task(task) => _ = task.send(()),
                }
            }
            tail.evict(durable, |_, cached_bytes| cached_bytes > self.0.most_cached_bytes);
        }
    }

    /// Frees the memory of entries that are unlikely to be read again. One may be a part of a far larger commit.
    pub fn uncache_up_to(&self, index: Option<u64>) {
        self.0.tail.lock().evict(self.0.member.last_durable_record(), |entry, _| Some(entry.id.index) <= index);
    }

    /// The first entries of the range that fit into `most_bytes`, and at least one if it has any.
    pub async fn read(&self, range: Range<u64>, most_bytes: u64) -> Result<Vec<Entry>, StoreError> {
        loop {
            let (mut stored, mut cached) = (Vec::<Slot>::new(), Vec::new());
            {
                let (index, cache) = (self.index(), &self.0.tail.lock().cache);
                for slot in index.slots(range.clone(), most_bytes) {
                    match cache.binary_search_by_key(&slot.id.index, |(entry, ..)| entry.id.index) {
                        Ok(place) => cached.push(cache[place].0.clone()),
                        Err(_) => stored.push(slot),
                    }
                }
            }
            if stored.is_empty() {
                return Ok(cached);
            }
            if let Some(mut entries) = self.read_stored(&stored).await? {
                entries.extend(cached);
                return Ok(entries);
            }
        }
    }

    /// `None` if some have been purged meanwhile.
    async fn read_stored(&self, slots: &[Slot]) -> Result<Option<Vec<Entry>>, StoreError> {
        let (member, mut records): (_, Vec<_>) = (&self.0.member, slots.iter().map(|slot| slot.record).collect());
        records.dedup();
        let Some(payloads) = member.read(records).await? else { return Ok(None) };
        let mut entries = Vec::with_capacity(slots.len());
        for payload in payloads {
            for (item, _) in items_in(member, &payload)? {
                // A record may also have entries that were truncated.
                if let Item::Entry(entry) = item
                    && slots.get(entries.len()).is_some_and(|wanted| wanted.id == entry.id)
                {
                    entries.push(entry);
                }
            }
        }
        assert_eq!(entries.len(), slots.len(), "an entry is in the record that the index has for it");
        Ok(Some(entries))
    }

    fn write(&self, item: Item) -> RecordNumber {
        let (mut index, mut tail, mut bytes) = (self.index(), self.0.tail.lock(), 0);
        let record = self.0.member.append(|record| bytes = format::append(&item, record));
        index.follow(&item, record, bytes);
        if let Item::Entry(entry) = item {
            tail.cache.push_back((entry, record, bytes));
            tail.cached_bytes += bytes;
        } else if let Item::TruncateAfter(last) = item {
            tail.cache.retain(|(entry, ..)| Some(entry.id.index) <= last);
            tail.cached_bytes = tail.cache.iter().map(|(.., bytes)| bytes).sum();
        }
        record
    }

    fn when_durable(&self, record: RecordNumber, waiter: Waiter) {
        self.0.tail.lock().waiters.push_back((record, waiter));
        self.0.appended.notify_one();
    }

    async fn durable(&self, record: RecordNumber) -> io::Result<()> {
        let (task, synced) = oneshot::channel();
        self.when_durable(record, Waiter::Task(task));
        synced.await.map_err(io::Error::other)
    }

    async fn read_for_raft(&self, range: Range<u64>, most_bytes: u64) -> io::Result<Vec<EntryOf<Types>>> {
        Ok(self.read(range, most_bytes).await.map_err(io::Error::other)?.into_iter().map(Into::into).collect())
    }
}

/// Each with its size.
fn items_in(member: &Member, mut payload: &[u8]) -> Result<Vec<(Item, usize)>, StoreError> {
    let mut items = Vec::new();
    while !payload.is_empty() {
        let left = payload.len();
        let item = format::take(&mut payload).ok_or_else(|| member.report_damage("a record cannot be read".into()))?;
        items.push((item, left - payload.len()));
    }
    Ok(items)
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<EntryOf<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => u64::MAX,
        };
        self.read_for_raft(start..end, u64::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<EntryOf<Types>>> {
        self.read_for_raft(start..end, self.0.piece_bytes).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.index().vote.map(Into::into))
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let index = self.index();
        Ok(LogState { last_purged_log_id: index.purged.map(Into::into), last_log_id: index.last().map(Into::into) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.durable(self.write(Item::Vote((*vote).into()))).await
    }

    /// It returns before the fsync, so that a leader sends the entries while it writes them.
    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>, IntoIter: Send> + Send,
    {
        let record = entries.into_iter().map(|entry| self.write(Item::Entry(entry.into()))).max();
        self.when_durable(record.unwrap_or_default(), Waiter::Raft(callback));
        Ok(())
    }

    /// It becomes durable with the entries that follow.
    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.write(Item::TruncateAfter(last.map(|last| last.index)));
        Ok(())
    }

    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        // The record that has the vote may be among those that go.
        let vote = self.index().vote;
        let restated = vote.map(|vote| self.write(Item::Vote(vote)));
        let record = self.write(Item::PurgeTo(last.into()));
        self.durable(record).await?;
        let first_entry = self.index().first_record();
        self.0.member.release_before([restated, first_entry].into_iter().flatten().fold(record, Ord::min));
        Ok(())
    }
}
