//! Reading the store as it was at one position.

use std::cmp::Ordering;
use std::ops::Bound;
use std::time::{Duration, Instant};

use bytes::Bytes;
use duologue_governor::pause;
use smallvec::SmallVec;

use super::gaps::{MaskId, Reader};
use super::layers::{Changes, Layers, RecentValue};
use super::map_key::{MapKey, Sought};
use crate::checkpoint::EngineScan;
use crate::error::StoreError;
use crate::key::{Direction, Key, KeyRange, Position, is_user_key};

/// A scan that takes this long to find its first entry has stepped over many deleted keys. The engine does not say so.
/// In a debug build every scan counts as slow, so that all tests put the gaps to use.
const SLOW_START: Duration = Duration::from_micros(if cfg!(debug_assertions) { 0 } else { 200 });

/// The store at one position. It is cheap to take, but keeps what it sees from being freed: hold it briefly.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) layers: Layers,
    pub(crate) position: Position,
}

impl Snapshot {
    /// The last commit that it includes.
    pub fn position(&self) -> Position {
        self.position
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        if is_user_key(key) { self.layers.get(key) } else { Ok(None) }
    }

    /// An estimate from above, for a display of progress.
    pub fn most_entries(&self) -> u64 {
        let Layers { recent, lower, .. } = &self.layers;
        (recent.len() + lower.frozen.len()) as u64 + lower.engine.most_entries()
    }

    /// The entries between two bounds.
    ///
    /// A scan steps over recently deleted keys one by one. Those before its first entry are stepped over
    /// only once, for the few ranges that were last found slow.
    pub fn range(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>, direction: Direction) -> Scan {
        self.scan(KeyRange::of_user_keys(lower, upper), direction)
    }

    /// The entries whose keys start with `prefix`, in key order.
    pub fn prefix(&self, prefix: &[u8]) -> Scan {
        let range = KeyRange::of_prefix(prefix);
        let (lower, upper) = range.bounds();
        self.range(lower, upper, Direction::Forward)
    }

    pub(crate) fn scan(&self, range: KeyRange, direction: Direction) -> Scan {
        Scan {
            layers: self.layers.clone(),
            recent: Cursor::default(),
            frozen: Cursor::default(),
            engine: None,
            engine_head: None,
            mask: None,
            finished: range.is_empty(),
            range,
            direction,
        }
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("position", &self.position).finish_non_exhaustive()
    }
}

type Hides = Box<dyn Fn(&[u8]) -> bool + Send>;

/// A lazy merge of a snapshot's layers over one range. It ends after an error.
pub struct Scan {
    layers: Layers,
    range: KeyRange,
    direction: Direction,
    recent: Cursor,
    frozen: Cursor,
    /// Opened by the first read.
    engine: Option<std::iter::Fuse<EngineScan>>,
    engine_head: Option<(Key, Option<Bytes>)>,
    mask: Option<(MaskId, Hides)>,
    finished: bool,
}

impl Scan {
    /// Leaves out the keys that `hides` picks, which a transaction has deleted. It must come before the first entry.
    pub fn masked(self, id: MaskId, hides: impl Fn(&[u8]) -> bool + Send + 'static) -> Self {
        Self { mask: Some((id, Box::new(hides))), ..self }
    }

    fn first_entry(&mut self) -> Result<Option<(Key, Bytes)>, StoreError> {
        let (range, started) = (self.range.clone(), Instant::now());
        let mask = self.mask.as_ref().map(|(id, _)| *id);
        let reader = Reader { version: self.layers.version, direction: self.direction, mask };
        let has_skipped = self.layers.gaps.lock().skip(&mut self.range, reader);
        if self.range.is_empty() {
            return Ok(None);
        }
        let entry = self.next_entry()?;
        if has_skipped || started.elapsed() >= SLOW_START {
            self.layers.gaps.lock().learn(&range, entry.as_ref().map(|(key, _)| key), reader);
        }
        Ok(entry)
    }

    fn next_entry(&mut self) -> Result<Option<(Key, Bytes)>, StoreError> {
        let (lower, direction) = (&self.layers.lower, self.direction);
        let engine = self.engine.get_or_insert_with(|| lower.engine.scan(&self.range, direction).fuse());
        loop {
            pause();
            self.recent.fill(&self.layers.recent, &self.range, direction);
            self.frozen.fill(&lower.frozen, &self.range, direction);
            if self.engine_head.is_none() {
                self.engine_head = lower.health.watch(engine.next().transpose())?;
            }
            // Of two equal keys, the one in the newer layer wins and the other is passed over.
            let newest = match compare(self.recent.key(), self.frozen.key(), direction) {
                Ordering::Less => &mut self.recent,
                Ordering::Greater => &mut self.frozen,
                Ordering::Equal => {
                    self.frozen.ahead.pop();
                    &mut self.recent
                }
            };
            let entry = match compare(newest.key(), self.engine_head.as_ref().map(|(key, _)| key), direction) {
                Ordering::Less => newest.ahead.pop(),
                Ordering::Greater => self.engine_head.take(),
                Ordering::Equal => {
                    self.engine_head = None;
                    newest.ahead.pop()
                }
            };
            match entry {
                Some((key, _)) if self.mask.as_ref().is_some_and(|(_, hides)| hides(&key)) => {}
                Some((key, Some(value))) => return Ok(Some((key, value))),
                Some((_, None)) => {}
                None => return Ok(None),
            }
        }
    }
}

impl Iterator for Scan {
    type Item = Result<(Key, Bytes), StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.finished {
            return None;
        }
        let entry = if self.engine.is_none() { self.first_entry() } else { self.next_entry() }.transpose();
        self.finished = !matches!(entry, Some(Ok(_)));
        entry
    }
}

/// Orders two heads by which a scan meets first. An exhausted source comes last.
fn compare(left: Option<&Key>, right: Option<&Key>, direction: Direction) -> Ordering {
    match (left, right, direction) {
        (Some(left), Some(right), Direction::Forward) => left.cmp(right),
        (Some(left), Some(right), Direction::Backward) => right.cmp(left),
        _ => left.is_none().cmp(&right.is_none()),
    }
}

const FIRST_CHUNK: usize = 2;
const LARGEST_CHUNK: usize = 128;

/// A place in a memory layer. The map's own iterator borrows it, so this copies out chunks instead: small at first,
/// because most scans want only an entry or two.
#[derive(Default)]
struct Cursor {
    /// The next entries, the nearest last.
    ahead: SmallVec<[(Key, Option<Bytes>); FIRST_CHUNK]>,
    last_copied: Option<Key>,
    chunk: usize,
    exhausted: bool,
}

impl Cursor {
    fn key(&self) -> Option<&Key> {
        self.ahead.last().map(|(key, _)| key)
    }

    fn fill(&mut self, changes: &Changes, range: &KeyRange, direction: Direction) {
        if !self.ahead.is_empty() || self.exhausted || changes.is_empty() {
            return;
        }
        self.chunk = (self.chunk * 4).clamp(FIRST_CHUNK, LARGEST_CHUNK);
        let (lower, upper) = range.bounds();
        let (lower, upper) = (lower.map(Sought::of), upper.map(Sought::of));
        let resume = self.last_copied.as_deref().map(Sought::of).map(Bound::Excluded);
        let copy = |(key, entry): (&MapKey, &RecentValue)| (Key::from_slice(key), entry.value().cloned());
        match direction {
            Direction::Forward => {
                let entries = changes.range((resume.unwrap_or(lower), upper));
                self.ahead.extend(entries.take(self.chunk).map(copy));
            }
            Direction::Backward => {
                let entries = changes.range((lower, resume.unwrap_or(upper)));
                self.ahead.extend(entries.rev().take(self.chunk).map(copy));
            }
        }
        self.exhausted = self.ahead.len() < self.chunk;
        self.last_copied = self.key().map(|key| Key::from_slice(key));
        self.ahead.reverse();
    }
}
