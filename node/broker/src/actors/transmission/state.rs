//! What a database has committed and not had acknowledged: which dialog sends next, why others wait, when they retry.
//!
//! Only sequence numbers are kept here. The messages stay in the store.

use std::collections::{BTreeSet, VecDeque};
use std::ops::{Bound, Range};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use smallvec::SmallVec;
use tokio::time::Instant;

use crate::dialog::{HoldCause, Verdict};
use crate::{BrokerGuid, Serial};

const MAX_RUNS_PER_DIALOG: u8 = 16;
const MAX_RUNS_PER_DESTINATION: usize = 512;
const MAX_BYTES_PER_DESTINATION: usize = 16 << 20;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);

/// Each has its own budget for runs in flight, so a slow or dead one delays no other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Destination {
    pub service: Arc<str>,
    pub broker: Option<BrokerGuid>,
}

/// A dialog's turn to send.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Turn {
    pub serial: Serial,
    pub acknowledged: u64,
    pub unsent: Range<u64>,
    pub has_runs_in_flight: bool,
    pub was_held: bool,
}

/// A run on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sent {
    pub serial: Serial,
    pub first: u64,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Standing {
    /// Waits for its runs in flight, or is having its turn.
    Busy,
    Ready,
    Held,
    Frozen,
}

struct Dialog<W> {
    destination: Arc<Destination>,
    acknowledged: u64,
    sent: u64,
    end: u64,
    runs_in_flight: u8,
    standing: Standing,
    /// The earliest run in flight that was not accepted whole, and the reason if it is to be held. No more is sent
    /// until all have been answered.
    setback: Option<Box<(u64, Option<HoldCause>)>>,
    /// Its endpoint has changed since its last turn.
    needs_review: bool,
    status: Option<Arc<HoldCause>>,
    /// Each is dropped once everything below its number has been delivered, has been held, or has left the node.
    watchers: SmallVec<[(u64, W); 1]>,
}

#[derive(Default)]
struct Lane {
    dialogs: usize,
    ready: VecDeque<Serial>,
    runs_in_flight: usize,
    bytes_in_flight: usize,
    is_remote: bool,
    is_scheduled: bool,
    holds: HashMap<Arc<HoldCause>, Hold>,
}

impl Lane {
    fn has_budget(&self) -> bool {
        self.runs_in_flight < MAX_RUNS_PER_DESTINATION && self.bytes_in_flight < MAX_BYTES_PER_DESTINATION
    }
}

/// The dialogs that wait for the same destination for the same reason. One at a time is tried for all.
struct Hold {
    dialogs: BTreeSet<Serial>,
    last_probe: Serial,
    pause: Duration,
    /// `None` while a probe is out.
    retry_at: Option<Instant>,
    /// The catalog changed while the probe was out, so its answer may be stale.
    retries_at_once: bool,
}

/// `W` is a token that someone awaits the dropping of.
pub(super) struct Transmissions<W> {
    dialogs: HashMap<Serial, Dialog<W>>,
    lanes: HashMap<Arc<Destination>, Lane>,
    /// The lanes that may have a ready dialog and budget for it.
    schedule: VecDeque<Arc<Destination>>,
    /// The lanes that have holds.
    holding: foldhash::HashSet<Arc<Destination>>,
}

impl<W> Default for Transmissions<W> {
    fn default() -> Self {
        Self {
            dialogs: HashMap::default(),
            lanes: HashMap::default(),
            schedule: VecDeque::new(),
            holding: Default::default(),
        }
    }
}

/// What comes from the store and from transactions.
impl<W> Transmissions<W> {
    pub fn committed(&mut self, serial: Serial, destination: Destination, entries: Range<u64>, watcher: Option<W>) {
        if !self.dialogs.contains_key(&serial) {
            let known = self.lanes.get_key_value(&destination).map(|(known, _)| known.clone());
            let destination = known.unwrap_or_else(|| Arc::new(destination));
            self.lanes.entry(destination.clone()).or_default().dialogs += 1;
            let dialog = Dialog {
                destination,
                acknowledged: entries.start,
                sent: entries.start,
                end: entries.end,
                runs_in_flight: 0,
                standing: Standing::Busy,
                setback: None,
                needs_review: false,
                status: None,
                watchers: SmallVec::new(),
            };
            self.dialogs.insert(serial, dialog);
        }
        let Some((dialog, lane)) = self.find(serial) else { return };
        dialog.end = dialog.end.max(entries.end);
        if matches!(dialog.standing, Standing::Busy | Standing::Ready) && !lane.is_remote {
            dialog.watchers.extend(watcher.map(|watcher| (entries.end, watcher)));
        }
        self.advance(serial);
    }

    /// The dialog's endpoint has been ended or has failed, so the dialog gets a turn even if it is held.
    pub fn review(&mut self, serial: Serial, watcher: Option<W>) {
        let Some((dialog, lane)) = self.find(serial) else { return };
        dialog.needs_review = true;
        if !lane.is_remote {
            dialog.watchers.extend(watcher.map(|watcher| (dialog.end, watcher)));
        }
        if dialog.standing == Standing::Held
            && let Some(hold) = dialog.status.as_ref().and_then(|cause| lane.holds.get_mut(cause))
        {
            hold.dialogs.remove(&serial);
        }
        if dialog.standing != Standing::Ready {
            dialog.standing = Standing::Busy;
        }
        self.advance(serial);
    }

    pub fn watchers(&self, serial: Serial) -> impl Iterator<Item = &W> {
        self.dialogs.get(&serial).into_iter().flat_map(|dialog| &dialog.watchers).map(|(_, watcher)| watcher)
    }

    pub fn status(&self, serial: Serial) -> Option<Arc<HoldCause>> {
        self.dialogs.get(&serial)?.status.clone()
    }

    pub fn statuses(&self) -> HashMap<Serial, Arc<HoldCause>> {
        self.dialogs.iter().filter_map(|(serial, dialog)| Some((*serial, dialog.status.clone()?))).collect()
    }
}

/// Sending. The shell takes a turn, and answers it with `sent`, `discarded` or `freeze`, or not at all if the dialog
/// must wait for its runs in flight.
impl<W> Transmissions<W> {
    pub fn next_turn(&mut self) -> Option<Turn> {
        loop {
            let destination = self.schedule.pop_front()?;
            let Some(lane) = self.lanes.get_mut(&destination) else { continue };
            let Some(serial) = lane.has_budget().then(|| lane.ready.pop_front()).flatten() else {
                lane.is_scheduled = false;
                continue;
            };
            self.schedule.push_back(destination);
            let Some(dialog) = self.dialogs.get_mut(&serial).filter(|dialog| dialog.standing == Standing::Ready) else {
                continue;
            };
            dialog.standing = Standing::Busy;
            if dialog.setback.is_some() {
                continue;
            }
            dialog.needs_review &= dialog.runs_in_flight > 0;
            return Some(Turn {
                serial,
                acknowledged: dialog.acknowledged,
                unsent: dialog.sent..dialog.end,
                has_runs_in_flight: dialog.runs_in_flight > 0,
                was_held: dialog.status.is_some(),
            });
        }
    }

    pub fn sent(&mut self, run: Sent, end: u64) {
        let Some((dialog, lane)) = self.find(run.serial) else { return };
        dialog.sent = end;
        dialog.runs_in_flight += 1;
        lane.runs_in_flight += 1;
        lane.bytes_in_flight += run.bytes;
        self.advance(run.serial);
    }

    pub fn discarded(&mut self, serial: Serial, below: u64) {
        let Some((dialog, _)) = self.find(serial) else { return };
        (dialog.acknowledged, dialog.sent) = (below, below);
        if below == dialog.end {
            self.abandon_probe(serial);
        }
        self.advance(serial);
    }

    pub fn freeze(&mut self, serial: Serial) {
        self.abandon_probe(serial);
        let Some((dialog, _)) = self.find(serial) else { return };
        dialog.standing = Standing::Frozen;
        dialog.status = Some(Arc::new(HoldCause::DialogFailed));
        dialog.watchers.clear();
    }

    /// A run has gone to another node. Commits do not wait for those.
    pub fn departed(&mut self, serial: Serial) {
        let Some((dialog, lane)) = self.find(serial) else { return };
        dialog.watchers.clear();
        if !std::mem::replace(&mut lane.is_remote, true) {
            for ready in lane.ready.clone() {
                self.dialogs.entry(ready).and_modify(|dialog| dialog.watchers.clear());
            }
        }
    }

    /// The sequence number after the dialog's last entry.
    pub fn end(&self, serial: Serial) -> Option<u64> {
        Some(self.dialogs.get(&serial)?.end)
    }

    /// Takes in the receipt for a run. Gives the sequence numbers that it newly acknowledges.
    pub fn answered(&mut self, run: Sent, next: u64, verdict: Verdict, was_local: bool, now: Instant) -> Range<u64> {
        let Some((dialog, lane)) = self.find(run.serial) else { return 0..0 };
        dialog.runs_in_flight -= 1;
        lane.runs_in_flight -= 1;
        lane.bytes_in_flight -= run.bytes;
        lane.is_remote &= !was_local;
        let acknowledged = dialog.acknowledged..next.clamp(dialog.acknowledged, dialog.end);
        dialog.acknowledged = acknowledged.end;
        dialog.sent = dialog.sent.max(acknowledged.end);
        dialog.watchers.retain(|(below, _)| *below > acknowledged.end);

        let is_failed = matches!(verdict, Verdict::Failed(_));
        let setback = match verdict {
            Verdict::Accepted if dialog.runs_in_flight > 0 || dialog.sent == dialog.acknowledged => None,
            Verdict::Accepted | Verdict::Resend => Some((run.first, None)),
            Verdict::Held(cause) => Some((run.first, Some(cause))),
            Verdict::Failed(_) => Some((run.first, Some(HoldCause::DialogFailed))),
        };
        if setback.as_ref().is_some_and(|new| dialog.setback.as_ref().is_none_or(|old| is_failed || new.0 < old.0)) {
            dialog.setback = setback.map(Box::new);
        }
        let (destination, is_settled) = (dialog.destination.clone(), dialog.runs_in_flight == 0);
        let setback = if is_settled { dialog.setback.take() } else { None };
        match setback.map(|setback| setback.1) {
            Some(cause) if dialog.acknowledged < dialog.end => {
                dialog.sent = dialog.acknowledged;
                match cause {
                    Some(cause) => self.hold(run.serial, cause, now),
                    None => self.advance(run.serial),
                }
            }
            _ => {
                if !acknowledged.is_empty() {
                    self.set_status(run.serial, None);
                }
                self.advance(run.serial);
            }
        }
        self.schedule_lane(&destination);
        acknowledged
    }

    /// Gives a busy dialog a place in its lane if it can send, and forgets it if it is done.
    fn advance(&mut self, serial: Serial) {
        let Some((dialog, _)) = self.find(serial) else { return };
        if dialog.acknowledged == dialog.end && dialog.runs_in_flight == 0 {
            return self.forget(serial);
        }
        // A probe sends one run, since more would most likely be refused too.
        let window = if dialog.status.is_some() { 1 } else { MAX_RUNS_PER_DIALOG };
        let can_send = dialog.sent < dialog.end && dialog.runs_in_flight < window && dialog.setback.is_none();
        if dialog.standing == Standing::Busy && can_send {
            self.make_ready(serial);
        }
    }

    fn make_ready(&mut self, serial: Serial) {
        let Some((dialog, lane)) = self.find(serial) else { return };
        dialog.standing = Standing::Ready;
        lane.ready.push_back(serial);
        let destination = dialog.destination.clone();
        self.schedule_lane(&destination);
    }

    fn schedule_lane(&mut self, destination: &Arc<Destination>) {
        if let Some(lane) = self.lanes.get_mut(destination)
            && !lane.ready.is_empty()
            && !std::mem::replace(&mut lane.is_scheduled, true)
        {
            self.schedule.push_back(destination.clone());
        }
    }

    fn forget(&mut self, serial: Serial) {
        self.set_status(serial, None);
        let Some(Dialog { destination, .. }) = self.dialogs.remove(&serial) else { return };
        let Some(lane) = self.lanes.get_mut(&destination) else { return };
        lane.dialogs -= 1;
        if lane.dialogs == 0 {
            self.lanes.remove(&destination);
            self.holding.remove(&destination);
        }
    }

    fn find(&mut self, serial: Serial) -> Option<(&mut Dialog<W>, &mut Lane)> {
        let dialog = self.dialogs.get_mut(&serial)?;
        let lane = self.lanes.get_mut(&dialog.destination)?;
        Some((dialog, lane))
    }
}

/// Holding and retrying.
impl<W> Transmissions<W> {
    pub fn next_retry(&self) -> Option<Instant> {
        let holds = self.holding.iter().filter_map(|destination| self.lanes.get(destination));
        holds.flat_map(|lane| lane.holds.values()).filter_map(|hold| hold.retry_at).min()
    }

    /// Readies one dialog of each hold that is due. They take turns, so that none can block the others for good.
    pub fn retry(&mut self, now: Instant) {
        let mut probes = Vec::new();
        self.holding.retain(|destination| {
            let Some(lane) = self.lanes.get_mut(destination) else { return false };
            lane.holds.retain(|_, hold| {
                if hold.retry_at.take_if(|due| *due <= now).is_none() {
                    return true;
                }
                let later = hold.dialogs.range((Bound::Excluded(hold.last_probe), Bound::Unbounded)).next();
                let Some(&probe) = later.or(hold.dialogs.first()) else { return false };
                hold.dialogs.remove(&probe);
                hold.last_probe = probe;
                probes.push(probe);
                true
            });
            !lane.holds.is_empty()
        });
        probes.sort_unstable();
        probes.into_iter().for_each(|probe| self.make_ready(probe));
    }

    /// Something may have been mended.
    pub fn hasten(&mut self, now: Instant) {
        for destination in &self.holding {
            for hold in self.lanes.get_mut(destination).into_iter().flat_map(|lane| lane.holds.values_mut()) {
                hold.retries_at_once = hold.retry_at.is_none();
                hold.retry_at = hold.retry_at.map(|_| now);
            }
        }
    }

    fn hold(&mut self, serial: Serial, cause: HoldCause, now: Instant) {
        let Some((dialog, lane)) = self.find(serial) else { return };
        let destination = dialog.destination.clone();
        let cause =
            lane.holds.get_key_value(&cause).map_or_else(|| Arc::new(cause.clone()), |(known, _)| known.clone());
        // When the budget is spent on a peer that does not answer, those behind need not each find that out.
        let is_swamped =
            matches!(*cause, HoldCause::Unreachable { .. }) && lane.ready.len() >= MAX_RUNS_PER_DESTINATION;
        let behind = if is_swamped { std::mem::take(&mut lane.ready) } else { VecDeque::new() };

        self.holding.insert(destination);
        self.join_hold(serial, &cause, now);
        for serial in behind {
            match self.dialogs.get_mut(&serial).filter(|dialog| dialog.standing == Standing::Ready) {
                Some(dialog) if dialog.runs_in_flight > 0 => dialog.standing = Standing::Busy,
                Some(_) => self.join_hold(serial, &cause, now),
                None => {}
            }
        }
    }

    fn join_hold(&mut self, serial: Serial, cause: &Arc<HoldCause>, now: Instant) {
        self.set_status(serial, Some(cause));
        let Some((dialog, lane)) = self.find(serial) else { return };
        let hold = lane.holds.entry(cause.clone()).or_insert_with(|| Hold {
            dialogs: BTreeSet::new(),
            last_probe: serial,
            pause: FIRST_RETRY / 2,
            retry_at: None,
            retries_at_once: false,
        });
        if hold.retry_at.is_none() && hold.last_probe == serial {
            hold.pause = (hold.pause * 2).min(SLOWEST_RETRY);
            hold.retry_at = Some(if std::mem::take(&mut hold.retries_at_once) { now } else { now + hold.pause });
        }
        if dialog.needs_review {
            return self.make_ready(serial);
        }
        hold.dialogs.insert(serial);
        dialog.standing = Standing::Held;
        dialog.watchers.clear();
    }

    /// When a probe's status changes, its cause is gone, and all that it stood for get a turn.
    fn set_status(&mut self, serial: Serial, status: Option<&Arc<HoldCause>>) {
        if self.dialogs.get(&serial).is_some_and(|dialog| dialog.status.as_ref() != status) {
            self.abandon_probe(serial);
            self.dialogs.entry(serial).and_modify(|dialog| dialog.status = status.cloned());
        }
    }

    /// Dissolves the hold that the dialog is the probe of, if any.
    fn abandon_probe(&mut self, serial: Serial) {
        let Some((dialog, lane)) = self.find(serial) else { return };
        let is_its_probe = |cause: &&Arc<HoldCause>| {
            lane.holds.get(*cause).is_some_and(|hold| hold.retry_at.is_none() && hold.last_probe == serial)
        };
        if let Some(hold) = dialog.status.as_ref().filter(is_its_probe).and_then(|cause| lane.holds.remove(cause)) {
            hold.dialogs.into_iter().for_each(|held| self.make_ready(held));
        }
    }
}

#[cfg(test)]
mod tests;
