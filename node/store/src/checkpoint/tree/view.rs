//! Reading the runs as they were at one moment. A view keeps its own tables from being deleted, and no others.

use std::ops::{Bound, Range};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use duologue_governor::{Interrupt, off_arbiter, overdraw, sized};

use super::run::{Piece, Run, covering, overlapping};
use super::table::{self, Entries, Table};
use crate::checkpoint::{EngineScan, EngineView, KeyChange};
use crate::error::StoreError;
use crate::key::{Direction, KeyRange};

/// Decides where reads run. The page cache answers sooner than a thread starts, so they stay on the arbiter until
/// several in close succession have had to wait for the disk.
#[derive(Default)]
pub(super) struct ReadPace(AtomicU32);

impl ReadPace {
    const SLOW: Duration = Duration::from_millis(1);
    /// A slow read adds this to the score, and a quick one takes off 1.
    const PENALTY: u32 = 8;
    const MOST_IN_PLACE: u32 = 2 * Self::PENALTY;
    const HIGHEST: u32 = 8 * Self::PENALTY;
    const LARGE_ENTRY_BYTES: u64 = 2 << 20;

    fn read<T: Send>(&self, table: &Table, read: impl FnOnce() -> T + Send) -> Result<T, Interrupt> {
        if table.entry_bytes() >= Self::LARGE_ENTRY_BYTES {
            // Whatever is stored must be readable, if only by one at a time.
            let bytes = table.entry_bytes() as usize;
            return overdraw(bytes).and_then(|()| sized(bytes, bytes, read));
        }
        let score = self.0.load(Relaxed);
        let timed = || {
            let (started, result) = (Instant::now(), read());
            if started.elapsed() >= Self::SLOW {
                self.0.store((score + Self::PENALTY).min(Self::HIGHEST), Relaxed);
            } else if score > 0 {
                self.0.store(score - 1, Relaxed);
            }
            result
        };
        Ok(if score > Self::MOST_IN_PLACE { off_arbiter(timed) } else { timed() })
    }
}

pub(super) struct View {
    /// The newest first.
    runs: Vec<Run>,
    pace: Arc<ReadPace>,
}

impl View {
    pub fn new(oldest_first: &[Run], pace: Arc<ReadPace>) -> Self {
        Self { runs: oldest_first.iter().rev().filter(|run| !run.is_empty()).cloned().collect(), pace }
    }

    fn tables(&self) -> impl Iterator<Item = &Table> {
        self.runs.iter().flat_map(|run| run.iter()).map(|piece| &*piece.table)
    }
}

impl EngineView for View {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        let hash = table::hash(key);
        for Piece { table, .. } in self.runs.iter().filter_map(|run| covering(run, key)) {
            if let Some(value) = self.pace.read(table, || table.get(key, hash))?? {
                return Ok(value);
            }
        }
        Ok(None)
    }

    fn most_entries(&self) -> u64 {
        self.tables().map(|table| table.entries() - table.deletions()).sum()
    }

    fn replaced_bytes(&self) -> u64 {
        self.tables().filter(|table| table.is_replaced()).map(Table::bytes_on_disk).sum()
    }

    fn scan(&self, range: &KeyRange, direction: Direction) -> EngineScan {
        let cursor = |run: &Run| {
            let left = overlapping(run, range);
            (!left.is_empty()).then(|| Cursor { run: run.clone(), left, open: None, head: None })
        };
        let cursors = self.runs.iter().filter_map(cursor).collect();
        Box::new(Scan { cursors, range: range.clone(), direction, pace: self.pace.clone() })
    }
}

struct Scan {
    /// The newest first.
    cursors: Vec<Cursor>,
    range: KeyRange,
    direction: Direction,
    pace: Arc<ReadPace>,
}

impl Iterator for Scan {
    type Item = Result<KeyChange, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut cursors = self.cursors.iter_mut();
        if let Err(error) = cursors.try_for_each(|cursor| cursor.fill(&self.range, self.direction, &self.pace)) {
            return Some(Err(error));
        }
        let heads = self.cursors.iter().enumerate().filter_map(|(age, cursor)| Some((&cursor.head.as_ref()?.0, age)));
        let (_, newest) = match self.direction {
            Direction::Forward => heads.min(),
            Direction::Backward => heads.max_by_key(|&(key, age)| (key, std::cmp::Reverse(age))),
        }?;
        let entry = self.cursors[newest].head.take()?;
        for older in &mut self.cursors[newest + 1..] {
            older.head.take_if(|(key, _)| *key == entry.0);
        }
        Some(Ok(entry))
    }
}

struct Cursor {
    /// With the place of its piece. Before `run`, so that its file is closed before it can be deleted.
    open: Option<(Entries, usize)>,
    run: Run,
    /// The places of the pieces that have not been opened.
    left: Range<usize>,
    head: Option<KeyChange>,
}

impl Cursor {
    fn fill(&mut self, range: &KeyRange, direction: Direction, pace: &ReadPace) -> Result<(), StoreError> {
        while self.head.is_none() {
            let Some((entries, place)) = &mut self.open else {
                let Some(place) = direction.next_of(&mut self.left) else { return Ok(()) };
                let (piece, (lower, upper)) = (&self.run[place], range.bounds());
                let lower = match (lower, piece.rest.as_deref()) {
                    (Bound::Included(key) | Bound::Excluded(key), Some(rest)) if key >= rest => lower,
                    (_, rest) => rest.map_or(lower, Bound::Included),
                };
                self.open = Some((piece.table.range(lower, upper), place));
                continue;
            };
            let table = &self.run[*place].table;
            match pace.read(table, || direction.next_of(entries))? {
                Some(entry) => self.head = Some(table.decode(entry)?),
                None => self.open = None,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::thread;

    use duologue_governor::Fiber;

    use super::super::tests::Sample;
    use super::*;

    #[tokio::test]
    async fn reads_leave_the_arbiter_while_they_are_slow() {
        let mut sample = Sample::new();
        sample.checkpoint([(b"a".into(), Some(Bytes::new()))].into());
        let (table, pace, arbiter) = (&sample.tree.runs[0][0].table, ReadPace::default(), thread::current().id());
        let is_in_place = |time| pace.read(table, || (thread::sleep(time), thread::current().id()).1) == Ok(arbiter);
        let reads = async {
            assert_eq!([(); 5].map(|()| is_in_place(ReadPace::SLOW)), [true, true, true, false, false]);
            assert!((0..10_000).any(|_| is_in_place(Duration::ZERO)));
        };
        Fiber::new(pin!(reads)).await;
    }
}
