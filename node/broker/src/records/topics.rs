//! A topic's log, which has each published message once, in the order of the commits.
//!
//! An entry is a bundle as in a transmission queue. What only its commit knows is in its key, so that no body is copied then.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use duologue_governor::pause;
use duologue_store::{Batch, Direction, Key, Snapshot};
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Serial, Timestamp};
use serde::{Deserialize, Serialize};

use super::keys::{self, Space};
use crate::dialog::{Bodies, OutboxHeader, Position};
use crate::ids::ServiceId;
use crate::topics::{Log, Publication, SubscriberId, position_at, time_of};

/// One trimming ends with the entry that takes it past either.
const ENTRIES_TRIMMED: usize = 1024;
const BYTES_TRIMMED: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TopicKey {
    pub database: DatabaseId,
    pub id: ServiceId,
}

/// The numbers are stored in keys.
#[derive(Clone, Copy)]
enum Part {
    Head,
    Floor,
    /// A count of the log's.
    Bytes,
    /// A [`Mark`], and a serial of its commit.
    Log,
    /// subject: the key and the size of the entry that is kept for it below the floor.
    Last,
    Subscriber,
}

/// A message, by its position and by how many the topic had with it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub position: Position,
    pub messages: u64,
}

impl Mark {
    /// That of the last of so many more.
    pub fn advanced(self, count: usize, now: Timestamp) -> Self {
        Self { position: self.position.max(position_at(now)) + count as u64, messages: self.messages + count as u64 }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Floor {
    /// The last message that has been trimmed.
    pub mark: Mark,
    /// How many of those are kept all the same, for KEEP_LAST.
    pub lasts: u64,
}

impl TopicKey {
    pub fn prefix(self) -> Key {
        keys::key(self.database, Space::Topic, [&self.id.0.to_be_bytes()])
    }

    fn key(self, part: Part, rest: &[u8]) -> Key {
        let mut key = self.prefix();
        key.push(part as u8);
        key.extend_from_slice(rest);
        key
    }

    /// It has the mark of the last message.
    pub fn head(self) -> Key {
        self.key(Part::Head, &[])
    }

    pub fn bytes(self) -> Key {
        self.key(Part::Bytes, &[])
    }

    pub fn entry(self, last: Mark, serial: Serial) -> Key {
        self.key(Part::Log, [last.position, last.messages, serial.0].map(u64::to_be_bytes).as_flattened())
    }

    pub fn subscribers(self) -> Key {
        self.key(Part::Subscriber, &[])
    }

    pub fn subscriber(self, id: SubscriberId) -> Key {
        self.key(Part::Subscriber, id.0.as_bytes())
    }

    fn entries_from(self, position: Position) -> Key {
        self.key(Part::Log, &position.to_be_bytes())
    }
}

struct Entry {
    key: Key,
    last: Mark,
    serial: Serial,
    bytes: usize,
    header: OutboxHeader,
    bodies: Bodies,
}

impl Entry {
    fn read((key, stored): (Key, Bytes)) -> Result<Self> {
        let mut fields = Fields::of(&key);
        let last = Mark { position: fields.int().and(fields.byte()).and(fields.number())?, messages: fields.number()? };
        let (serial, bytes, (header, bodies)) = (Serial(fields.number()?), stored.len(), OutboxHeader::split(stored)?);
        Ok(Self { key, last, serial, bytes, header, bodies })
    }

    fn mark_of(&self, index: usize) -> Mark {
        let later = (self.bodies.count() - 1 - index) as u64;
        Mark { position: self.last.position - later, messages: self.last.messages - later }
    }

    fn message(&self, index: usize) -> Result<Publication> {
        let (labels, body) = self.bodies.get(index)?;
        Ok(Publication {
            position: self.mark_of(index).position,
            message_type: self.header.message_type,
            encoding: self.header.encoding,
            labels,
            body,
        })
    }
}

/// As one snapshot has it.
pub(crate) struct StoredLog {
    pub snapshot: Snapshot,
    topic: TopicKey,
    pub head: Mark,
    pub floor: Floor,
}

impl Log for StoredLog {
    fn last_position(&self) -> Position {
        self.head.position
    }

    fn trimmed_through(&self) -> Position {
        self.floor.mark.position
    }

    fn messages_from(&self, position: Position) -> impl Iterator<Item = Result<Publication>> {
        let messages = self.entries_from(position).flat_map(|entry| {
            pause();
            (0..entry.as_ref().map_or(1, |entry| entry.bodies.count()))
                .map(move |index| entry.as_ref().map_err(Clone::clone)?.message(index))
        });
        messages.skip_while(move |message| message.as_ref().is_ok_and(|message| message.position < position))
    }

    fn last_before(&self, serial: Serial) -> Result<Position> {
        for entry in self.scan(self.trimmed_through() + 1, Direction::Backward) {
            match entry? {
                entry if entry.serial < serial => return Ok(entry.last.position),
                _ => pause(),
            }
        }
        Ok(self.trimmed_through())
    }
}

impl StoredLog {
    pub fn of(snapshot: Snapshot, topic: TopicKey) -> Result<Self> {
        let (head, floor) = (snapshot.record(&topic.head())?, snapshot.record(&topic.key(Part::Floor, &[]))?);
        Ok(Self { snapshot, topic, head: head.unwrap_or_default(), floor: floor.unwrap_or_default() })
    }

    /// Seeking from the floor passes over no deleted entries.
    fn entries_from(&self, position: Position) -> impl Iterator<Item = Result<Entry>> + use<> {
        self.scan(
            if self.floor.lasts == 0 { position.max(self.trimmed_through() + 1) } else { position },
            Direction::Forward,
        )
    }

    fn scan(&self, from: Position, direction: Direction) -> impl Iterator<Item = Result<Entry>> + use<> {
        let [start, end] = [from.min(self.head.position + 1), self.head.position + 1]
            .map(|position| self.topic.entries_from(position));
        self.snapshot.range(Bound::Included(&start), Bound::Excluded(&end), direction).map(|row| Entry::read(row?))
    }

    /// How many messages it has from that position on, of any subject, and when the first of them was published.
    pub fn extent_from(&self, position: Position) -> Result<(u64, Option<Timestamp>)> {
        let Some(entry) = self.entries_from(position).next().transpose()? else { return Ok((0, None)) };
        let first = entry.mark_of(position.saturating_sub(entry.mark_of(0).position) as usize);
        let is_below_floor = first.position <= self.trimmed_through();
        let count = if is_below_floor {
            self.head.messages - self.floor.mark.messages + self.floor.lasts
        } else {
            self.head.messages - first.messages + 1
        };
        Ok((count, Some(time_of(first.position))))
    }

    /// Removes some of the messages before that position. `None` if there are none.
    pub fn trim(&self, before: Position, keeps_last: bool) -> Result<Option<Batch>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for entry in self.scan(self.trimmed_through() + 1, Direction::Forward).take(ENTRIES_TRIMMED) {
            let Some(entry) = Some(entry?).filter(|entry| entry.last.position < before && bytes < BYTES_TRIMMED) else {
                break;
            };
            bytes += entry.bytes;
            entries.push(entry);
            pause();
        }
        let Some(last) = entries.last() else { return Ok(None) };
        let (mut floor, mut batch) = (Floor { mark: last.last, ..self.floor }, Batch::new());
        let mut changes: BTreeMap<_, _> = entries.iter().map(|entry| (entry.key.clone(), None)).collect();
        let mut growth = -(bytes as i64);
        for (index_key, (entry, index)) in self.newest_by_subject(if keeps_last { &entries } else { &[] })? {
            match self.snapshot.record::<(Vec<u8>, i64)>(&index_key)? {
                Some((former, bytes)) => {
                    batch.delete(Key::from_slice(&former));
                    growth -= bytes;
                }
                None => floor.lasts += 1,
            }
            let (key, (labels, body)) =
                (self.topic.entry(entry.mark_of(index), entry.serial), entry.bodies.get(index)?);
            let kept = (entry.bodies.count() > 1).then(|| entry.header.with_body(&labels, &body));
            let bytes = kept.as_ref().map_or(entry.bytes, Bytes::len) as i64;
            batch.put(index_key, record::encode(&(&key[..], bytes)));
            growth += bytes;
            _ = if kept.is_some() { changes.insert(key, kept) } else { changes.remove(&key) };
            pause();
        }
        for (key, change) in changes {
            match change {
                Some(kept) => batch.put(key, kept),
                None => batch.delete(key),
            }
        }
        batch.add(self.topic.bytes(), growth);
        batch.put(self.topic.key(Part::Floor, &[]), record::encode(&floor));
        Ok(Some(batch))
    }

    fn newest_by_subject<'e>(&self, entries: &'e [Entry]) -> Result<BTreeMap<Key, (&'e Entry, usize)>> {
        let mut newest = BTreeMap::new();
        for (entry, index) in
            entries.iter().flat_map(|entry| (0..entry.bodies.count()).map(move |index| (entry, index)))
        {
            newest.insert(
                self.topic.key(Part::Last, entry.bodies.get(index)?.0.subject().unwrap_or_default().as_bytes()),
                (entry, index),
            );
            pause();
        }
        Ok(newest)
    }
}
