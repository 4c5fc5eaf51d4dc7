//! A place in the index of what falls due, and the alarms that ring from there.

use std::ops::Bound;
use std::time::Duration;

use duologue_store::{Batch, Direction, Snapshot, prefix_end};
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Timestamp};

use crate::dialog::{Alarm, Outbound};
use crate::ids::{GroupId, Handle};
use crate::records::keys::{self, Space};

const ENTRIES_PER_STEP: usize = 256;

/// The index is in wall-clock time and sleep is not, so a clock that has been set is noticed within this.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub(super) struct Schedule {
    database: DatabaseId,
    /// No entry is earlier. Seeking from here passes over no deleted ones.
    next: Option<Timestamp>,
}

/// An entry that has fallen due. Its group deletes it.
#[derive(Debug, PartialEq)]
pub(super) struct Ringing {
    pub group: GroupId,
    pub handle: Handle,
    pub alarm: Alarm,
    pub due: Timestamp,
}

impl Schedule {
    pub fn new(database: DatabaseId) -> Self {
        Self { database, next: None }
    }

    /// For an entry that has been committed. True if it is now the first.
    pub fn add(&mut self, due: Timestamp) -> bool {
        let is_first = self.next.is_none_or(|next| due < next);
        if is_first {
            self.next = Some(due);
        }
        is_first
    }

    /// `None` if the index is empty.
    pub fn sleep(&self, now: Timestamp) -> Option<Duration> {
        self.next.map(|next| next.since(now).min(LONGEST_SLEEP))
    }

    /// Gives some of the entries that are due, and a batch that deletes those whose endpoints are gone.
    pub fn ring(&mut self, stored: &Snapshot, now: Timestamp) -> Result<(Batch, Vec<Ringing>)> {
        let (mut orphans, mut ringing) = (Batch::new(), Vec::new());
        let Some(from) = self.next.take() else { return Ok((orphans, ringing)) };
        let (start, end) = (keys::due_from(self.database, from), prefix_end(&keys::space(self.database, Space::Due)));
        let end = end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        for (count, entry) in stored.range(Bound::Included(&start), end, Direction::Forward).enumerate() {
            let (key, _) = entry?;
            let mut fields = Fields::of(&key);
            let (due, handle, alarm) =
                (Timestamp(fields.number()?), Handle(fields.guid()?), Alarm::from_code(fields.byte()?)?);
            if due > now || count == ENTRIES_PER_STEP {
                self.next = Some(due);
                break;
            }
            match stored.record::<Outbound>(&keys::outbound(self.database, handle))? {
                Some(Outbound { group, .. }) => ringing.push(Ringing { group, handle, alarm, due }),
                None => orphans.delete(key),
            }
        }
        Ok((orphans, ringing))
    }
}

#[cfg(test)]
mod tests;
