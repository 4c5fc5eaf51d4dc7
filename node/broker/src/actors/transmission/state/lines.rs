//! One line of ready dialogs for each destination. The lines take turns, and each has its own budget for runs in
//! flight, so a slow or dead destination delays no other.
//!
//! Lines of a higher level go first. They cannot starve the others, which go as soon as those have spent their budgets.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use crate::{BrokerGuid, Serial};

pub(super) const MAX_RUNS_PER_DESTINATION: usize = 512;
/// The run that passes it is the last.
pub(super) const MAX_BYTES_PER_DESTINATION: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Destination {
    pub service: Arc<str>,
    pub broker: Option<BrokerGuid>,
    /// The dialog's priority if its database honours that, and otherwise the default.
    pub level: u8,
}

#[derive(Default)]
pub(super) struct Line {
    /// May also list dialogs that have since been held or forgotten.
    pub ready: VecDeque<Serial>,
    /// Its runs were last seen to go to another node.
    pub is_remote: bool,
    dialogs: usize,
    runs_in_flight: usize,
    bytes_in_flight: usize,
    is_scheduled: bool,
}

impl Line {
    fn can_send(&self) -> bool {
        !self.ready.is_empty()
            && self.runs_in_flight < MAX_RUNS_PER_DESTINATION
            && self.bytes_in_flight < MAX_BYTES_PER_DESTINATION
    }
}

#[derive(Default)]
pub(super) struct Lines {
    lines: HashMap<Arc<Destination>, Line>,
    /// Every line that can send is in it, under its level.
    schedule: BTreeMap<u8, VecDeque<Arc<Destination>>>,
}

impl Lines {
    /// Counts one more dialog. Gives the line's own copy of the destination, to share.
    pub fn enter(&mut self, destination: Destination) -> Arc<Destination> {
        let known = self.lines.get_key_value(&destination).map(|(known, _)| known.clone());
        let destination = known.unwrap_or_else(|| Arc::new(destination));
        self.lines.entry(destination.clone()).or_default().dialogs += 1;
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

    pub fn push(&mut self, destination: &Arc<Destination>, serial: Serial) {
        self.change(destination, |line| line.ready.push_back(serial));
    }

    pub fn pop(&mut self) -> Option<Serial> {
        loop {
            let turns = self.schedule.values_mut().rfind(|turns| !turns.is_empty())?;
            let destination = turns.pop_front()?;
            let Some(line) = self.lines.get_mut(&destination) else { continue };
            line.is_scheduled = line.can_send();
            if line.is_scheduled {
                turns.push_back(destination);
                return line.ready.pop_front();
            }
        }
    }

    pub fn spend(&mut self, destination: &Destination, bytes: usize) {
        let line = self.of(destination);
        line.runs_in_flight += 1;
        line.bytes_in_flight += bytes;
    }

    pub fn refund(&mut self, destination: &Arc<Destination>, bytes: usize) {
        self.change(destination, |line| {
            line.runs_in_flight -= 1;
            line.bytes_in_flight -= bytes;
        });
    }

    fn change(&mut self, destination: &Arc<Destination>, change: impl FnOnce(&mut Line)) {
        let line = self.of(destination);
        change(line);
        if line.can_send() && !std::mem::replace(&mut line.is_scheduled, true) {
            self.schedule.entry(destination.level).or_default().push_back(destination.clone());
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.schedule.values().all(VecDeque::is_empty)
    }
}
