//! One line of ready dialogs for each destination. The lines take turns, and each has its own budget for runs in
//! flight, so a slow or dead destination delays no other.
//!
//! Lines of a higher level go first, and have budgets in proportion to their levels, which is how they share a link that
//! is full. They cannot starve the others, which go as soon as those have spent their budgets.
//!
//! *Bulk* runs, whose body needs more than one window of pieces, have a budget of their own, so that they hold up no others.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use duologue_transport::PeerAddress;
use duologue_txn::Serial;
use duologue_txn::random::HashMap;
use foldhash::fast::FixedState;

use crate::catalog::Priority;
use crate::dialog::wire::{PIECE_BYTES, PIECES_IN_FLIGHT};
use crate::dialog::{HoldCause, Verdict};
use crate::ids::BrokerGuid;

/// The budgets at the default level. The run that passes a number of bytes is the last.
pub(super) const MAX_RUNS_PER_DESTINATION: usize = 512;
pub(super) const MAX_BYTES_PER_DESTINATION: usize = 16 << 20;
pub(super) const MAX_BULK_RUNS: usize = 4;
const MAX_BULK_BYTES: usize = 64 << 20;

pub(super) fn is_bulk(body_bytes: usize) -> bool {
    body_bytes > PIECES_IN_FLIGHT * PIECE_BYTES
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Destination {
    pub far_side: Arc<FarSide>,
    /// The dialog's priority if its database honours that, and otherwise the default.
    pub level: u8,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct FarSide {
    /// Of the other fields. A dialog's line is looked up several times for each run.
    digest: u64,
    service: Arc<str>,
    broker: Option<BrokerGuid>,
    /// Keeps the nodes of a load-balanced service apart, before their dialogs know their GUIDs.
    via: Option<PeerAddress>,
}

impl FarSide {
    pub fn new(service: Arc<str>, broker: Option<BrokerGuid>, via: Option<PeerAddress>) -> Self {
        Self { digest: FixedState::default().hash_one((&service, broker, &via)), service, broker, via }
    }
}

impl Hash for FarSide {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.digest);
    }
}

#[derive(Default)]
struct InFlight {
    runs: usize,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Line {
    /// May also list dialogs that have since been held or forgotten.
    pub ready: VecDeque<Serial>,
    /// Likewise, those that have found no room for a bulk run.
    pub bulky: VecDeque<Serial>,
    /// Its runs were last seen to go to another node.
    pub is_remote: bool,
    /// The bytes in flight that a forwarder on the way is thought to have room for, once it has been full.
    forwarder_room: Option<usize>,
    level: u8,
    dialogs: usize,
    ordinary: InFlight,
    bulk: InFlight,
    is_scheduled: bool,
}

impl Line {
    /// Takes in the verdict on a run that is still counted as in flight. As in TCP, an overflow halves what may be,
    /// and each round without one adds a piece.
    pub fn adapt(&mut self, run_bytes: usize, verdict: &Verdict) {
        match (verdict, &mut self.forwarder_room) {
            (Verdict::Held(HoldCause::ForwarderFull), room) if !is_bulk(run_bytes) => {
                *room = Some(room.unwrap_or(usize::MAX).min(self.ordinary.bytes / 2).max(PIECE_BYTES));
            }
            (Verdict::Accepted, Some(room)) => *room += PIECE_BYTES * run_bytes.min(*room) / *room,
            _ => {}
        }
    }

    pub fn is_idle(&self) -> bool {
        self.ready.is_empty() && self.ordinary.runs == 0
    }

    pub fn has_room_for_bulk(&self) -> bool {
        self.bulk.runs < MAX_BULK_RUNS && self.bulk.bytes < MAX_BULK_BYTES
    }

    fn share_of(&self, budget: usize) -> usize {
        budget * usize::from(self.level) / usize::from(Priority::DEFAULT_LEVEL)
    }

    /// The dialogs whose turn is next, if the line can send.
    fn next_up(&mut self) -> Option<&mut VecDeque<Serial>> {
        let max_bytes = self.share_of(MAX_BYTES_PER_DESTINATION).min(self.forwarder_room.unwrap_or(usize::MAX));
        if self.ordinary.runs >= self.share_of(MAX_RUNS_PER_DESTINATION) || self.ordinary.bytes >= max_bytes {
            None
        } else if !self.bulky.is_empty() && self.has_room_for_bulk() {
            Some(&mut self.bulky)
        } else {
            Some(&mut self.ready).filter(|ready| !ready.is_empty())
        }
    }

    fn in_flight(&mut self, body_bytes: usize) -> &mut InFlight {
        if is_bulk(body_bytes) { &mut self.bulk } else { &mut self.ordinary }
    }
}

#[derive(Default)]
pub(super) struct Lines {
    lines: HashMap<Destination, Line>,
    /// Every line that can send is in it, under its level.
    schedule: BTreeMap<u8, VecDeque<Destination>>,
}

impl Lines {
    /// Counts one more dialog. Gives the line's own copy of the destination, to share.
    pub fn enter(&mut self, destination: Destination) -> Destination {
        let known = self.lines.get_key_value(&destination).map(|(known, _)| known.clone());
        let destination = known.unwrap_or(destination);
        let new = || Line { level: destination.level, ..Line::default() };
        self.lines.entry(destination.clone()).or_insert_with(new).dialogs += 1;
        destination
    }

    pub fn leave(&mut self, destination: &Destination) {
        let line = self.of(destination);
        line.dialogs -= 1;
        if line.dialogs == 0 {
            self.lines.remove(destination);
        }
    }

    pub fn of(&mut self, destination: &Destination) -> &mut Line {
        self.lines.get_mut(destination).expect("a line lasts as long as it has a dialog")
    }

    pub fn get(&self, destination: &Destination) -> Option<&Line> {
        self.lines.get(destination)
    }

    pub fn push(&mut self, destination: &Destination, serial: Serial) {
        self.change(destination, |line| line.ready.push_back(serial));
    }

    pub fn pop(&mut self) -> Option<Serial> {
        loop {
            let turns = self.schedule.values_mut().rfind(|turns| !turns.is_empty())?;
            let destination = turns.pop_front()?;
            let Some(line) = self.lines.get_mut(&destination) else { continue };
            if let Some(dialogs) = line.next_up() {
                turns.push_back(destination);
                return dialogs.pop_front();
            }
            line.is_scheduled = false;
        }
    }

    pub fn spend(&mut self, destination: &Destination, bytes: usize) {
        let in_flight = self.of(destination).in_flight(bytes);
        in_flight.runs += 1;
        in_flight.bytes += bytes;
    }

    pub fn refund(&mut self, destination: &Destination, bytes: usize) {
        self.change(destination, |line| {
            let in_flight = line.in_flight(bytes);
            in_flight.runs -= 1;
            in_flight.bytes -= bytes;
        });
    }

    fn change(&mut self, destination: &Destination, change: impl FnOnce(&mut Line)) {
        let line = self.of(destination);
        change(line);
        if line.next_up().is_some() && !std::mem::replace(&mut line.is_scheduled, true) {
            self.schedule.entry(destination.level).or_default().push_back(destination.clone());
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.schedule.values().all(VecDeque::is_empty)
    }
}
