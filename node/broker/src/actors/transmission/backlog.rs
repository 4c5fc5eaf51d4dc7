//! What a transmission queue held when the node started. It is read a step at a time while the node serves, and out of
//! turn for a dialog that is used.

use std::iter::Peekable;
use std::ops::{Bound, Range};

use bytes::Bytes;
use duologue_store::Key;
use duologue_store::{Direction, Scan, Snapshot, prefix_end};
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::random::HashMap;
use duologue_txn::{DatabaseId, Serial};

use crate::records::Entry;
use crate::records::keys::{self, Space};

/// A crash can leave gaps among a dialog's entries, but only as far as its runs in flight reached.
const ENTRIES_THAT_MAY_HAVE_GAPS: u64 = 8192;

/// A dialog's stored entries.
pub(crate) struct Found {
    pub serial: Serial,
    /// From the first. Those below `waiting` have been delivered.
    pub first: u64,
    pub waiting: Range<u64>,
}

pub(crate) struct Backlog {
    snapshot: Snapshot,
    database: DatabaseId,
    scan: Peekable<Scan>,
    /// The dialogs that the scan has yet to come to lie in here.
    unread: Range<Serial>,
    read_out_of_turn: HashMap<Serial, ()>,
}

impl Backlog {
    /// `None` if the queue is empty.
    pub fn of(snapshot: &Snapshot, database: DatabaseId) -> Result<Option<Self>> {
        let all = keys::space(database, Space::Outbox);
        Ok(last_entry(snapshot, &all)?.map(|(last, _)| Self {
            snapshot: snapshot.clone(),
            database,
            scan: snapshot.prefix(&all).peekable(),
            unread: Serial(0)..Serial(last.0 + 1),
            read_out_of_turn: HashMap::default(),
        }))
    }

    pub fn next_dialog(&mut self) -> Result<Option<Found>> {
        while let Some(found) = read_dialog(&self.snapshot, self.database, &mut self.scan)? {
            self.unread.start = Serial(found.serial.0 + 1);
            if found.waiting.end - found.first >= ENTRIES_THAT_MAY_HAVE_GAPS {
                let [from, to] =
                    [self.unread.start, self.unread.end].map(|its| keys::endpoint_outbox(self.database, its));
                self.scan =
                    self.snapshot.range(Bound::Included(&from), Bound::Excluded(&to), Direction::Forward).peekable();
            }
            if self.read_out_of_turn.remove(&found.serial).is_none() {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// `None` if it has been read, or has no entries.
    pub fn dialog(&mut self, serial: Serial) -> Result<Option<Found>> {
        if !self.unread.contains(&serial) || self.read_out_of_turn.insert(serial, ()).is_some() {
            return Ok(None);
        }
        let entries = self.snapshot.prefix(&keys::endpoint_outbox(self.database, serial));
        read_dialog(&self.snapshot, self.database, &mut entries.peekable())
    }
}

/// The scan is left at the next dialog, unless this one is so long that its end is looked up.
fn read_dialog(snapshot: &Snapshot, database: DatabaseId, scan: &mut Peekable<Scan>) -> Result<Option<Found>> {
    let Some(entry) = scan.next().transpose()? else { return Ok(None) };
    let (serial, mut waiting) = place(entry)?;
    let (own, first) = (keys::endpoint_outbox(database, serial), waiting.start);
    while let Some(entry) = scan.next_if(|entry| entry.as_ref().map_or(true, |(key, _)| key.starts_with(&own))) {
        let (_, next) = place(entry?)?;
        waiting = if next.start == waiting.end { waiting.start } else { next.start }..next.end;
        if waiting.end - waiting.start >= ENTRIES_THAT_MAY_HAVE_GAPS {
            waiting.end = last_entry(snapshot, &own)?.map_or(next.end, |(_, last)| last.end);
            break;
        }
    }
    Ok(Some(Found { serial, first, waiting }))
}

fn last_entry(snapshot: &Snapshot, prefix: &[u8]) -> Result<Option<(Serial, Range<u64>)>> {
    let end = prefix_end(prefix);
    let end = end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
    let last = snapshot.range(Bound::Included(prefix), end, Direction::Backward).next().transpose()?;
    last.map(place).transpose()
}

/// With the sequence numbers in its bundle.
fn place((key, stored): (Key, Bytes)) -> Result<(Serial, Range<u64>)> {
    let mut fields = Fields::of(&key);
    let (serial, entry) = (Serial(fields.number()?), Entry::new(fields.number()?, stored)?);
    Ok((serial, entry.first..entry.end()))
}
