//! What a database has committed and not had acknowledged: which dialog sends next, why others wait, when they retry.
//!
//! Only sequence numbers are kept here. The messages stay in the store. A dialog sends runs without waiting for their
//! receipts. Once one is refused it sends no more until all are answered, and then goes back or is held.

mod census;
mod dormant;
mod holds;
mod lines;
mod sleep;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dormant::{Numbers, Ward};
use duologue_txn::random::HashMap;
use duologue_txn::{Serial, Timestamp};
use smallvec::SmallVec;
use tokio::time::Instant;

use crate::dialog::{HoldCause, Verdict};
use census::Census;
use holds::Holds;
use lines::{Lines, is_bulk};

pub(super) use lines::{Destination, FarSide};

const MAX_RUNS_PER_DIALOG: u8 = 16;
/// A full queue seldom has room for all who wait for it, so only so many dialogs try after each one that got in.
const FREED_BY_ROOM: usize = 64;

/// Trying more holds after each of many statements would cost the square. They come round by themselves soon enough.
const HOLDS_ALWAYS_HASTENED: usize = 32;
const REST_PER_HOLD: Duration = Duration::from_micros(200);

/// A dialog's turn to send.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Turn {
    pub serial: Serial,
    pub acknowledged: u64,
    pub unsent: Range<u64>,
    /// The stamp of the message before those, unless it has been acknowledged.
    pub follows: Option<Timestamp>,
    pub has_runs_in_flight: bool,
    /// Its next message has been held, or those before it have been discarded.
    pub is_stuck: bool,
    /// Nothing is known to have been mended, so it is only to ask.
    pub is_knock: bool,
    pub level: u8,
}

/// A run on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sent {
    pub serial: Serial,
    pub first: u64,
    pub end: u64,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// Waits for its runs in flight, or is having its turn.
    Busy,
    Ready,
    Held,
    Frozen,
}

struct Dialog<W> {
    destination: Destination,
    acknowledged: u64,
    sent: u64,
    last_stamp: Timestamp,
    /// The entries below it have left the node, and no receipt has settled them.
    doubted_below: u64,
    end: u64,
    runs_in_flight: u8,
    standing: Standing,
    /// It sends no more until its runs have landed: one was not accepted, or is so large that the next would overtake it.
    is_draining: bool,
    /// The end of the earliest of those runs that is to be held, and why.
    refusal: Option<Box<(u64, HoldCause)>>,
    /// Its endpoint has changed since its last turn with nothing in flight.
    needs_review: bool,
    has_discarded: bool,
    knocks_next: bool,
    status: Option<Arc<HoldCause>>,
    /// Each is dropped once everything below its number has been delivered, has been held, or has left the node.
    watchers: SmallVec<[(u64, W); 1]>,
}

impl<W> Dialog<W> {
    fn new(destination: Destination, first: u64) -> Self {
        Self {
            destination,
            acknowledged: first,
            sent: first,
            last_stamp: Timestamp::default(),
            doubted_below: 0,
            end: first,
            runs_in_flight: 0,
            standing: Standing::Busy,
            is_draining: false,
            refusal: None,
            needs_review: false,
            has_discarded: false,
            knocks_next: false,
            status: None,
            watchers: SmallVec::new(),
        }
    }

    fn can_send(&self) -> bool {
        // One that has been held sends one run, since more would most likely be refused too.
        let window = if self.status.is_some() { 1 } else { MAX_RUNS_PER_DIALOG };
        self.sent < self.end && self.runs_in_flight < window && !self.is_draining
    }

    /// Gives the sequence numbers that are newly done with.
    fn let_go_below(&mut self, next: u64) -> Range<u64> {
        let done = self.acknowledged..next.clamp(self.acknowledged, self.end);
        (self.acknowledged, self.sent) = (done.end, self.sent.max(done.end));
        self.watchers.retain(|(below, _)| *below > done.end);
        done
    }

    /// Takes in a run's verdict. After the last one in flight, gives the cause if the dialog is to be held.
    fn land(&mut self, run: Sent, verdict: Verdict) -> Option<HoldCause> {
        self.runs_in_flight -= 1;
        self.is_draining |= verdict != Verdict::Accepted;
        let cause = match verdict {
            Verdict::Accepted | Verdict::Resend => None,
            Verdict::Held(cause) => Some(cause),
            Verdict::Failed(_) => Some(HoldCause::DialogFailed),
        };
        if let Some(cause) = cause
            && self.refusal.as_ref().is_none_or(|earliest| run.end < earliest.0)
        {
            self.refusal = Some(Box::new((run.end, cause)));
        }
        if self.runs_in_flight > 0 {
            return None;
        }
        (self.sent, self.is_draining) = (self.acknowledged, false);
        // A later receipt can show that a run was delivered, and only its own receipt was lost.
        self.refusal.take().filter(|refusal| refusal.0 > self.acknowledged).map(|refusal| refusal.1)
    }
}

#[derive(Default)]
struct Tally {
    messages: u64,
    held: Census,
}

impl Tally {
    /// Every change to a dialog's status, or to the range of its entries, is made through this.
    fn change<W, T>(&mut self, serial: Serial, dialog: &mut Dialog<W>, change: impl FnOnce(&mut Dialog<W>) -> T) -> T {
        let before = dialog.end - dialog.acknowledged;
        dialog.status.iter().for_each(|cause| self.held.leave(&dialog.destination.far_side, cause, serial, before));
        let outcome = change(dialog);
        let after = dialog.end - dialog.acknowledged;
        dialog.status.iter().for_each(|cause| self.held.enter(&dialog.destination.far_side, cause, serial, after));
        self.messages = self.messages + after - before;
        outcome
    }
}

/// The dialogs to one far side that wait for the same cause.
pub(super) struct Held {
    pub oldest: Serial,
    pub cause: Arc<HoldCause>,
    pub dialogs: usize,
    pub messages: u64,
}

/// `W` is a token that someone awaits the dropping of.
pub(super) struct Transmissions<W> {
    /// Boxed, since the table has up to twice as many slots as entries.
    dialogs: HashMap<Serial, Box<Dialog<W>>>,
    /// The dialogs that are not among those. No ward is empty.
    wards: Vec<Ward>,
    /// Of those that wait for the same thing.
    most_awake: usize,
    lines: Lines,
    holds: Holds<(Arc<FarSide>, Arc<HoldCause>)>,
    hastened_again: Option<Instant>,
    tally: Tally,
}

impl<W> Transmissions<W> {
    pub fn new(most_awake: usize) -> Self {
        Self {
            dialogs: HashMap::default(),
            wards: Vec::new(),
            most_awake,
            lines: Lines::default(),
            holds: Holds::default(),
            hastened_again: None,
            tally: Tally::default(),
        }
    }
}

/// What comes from the store and from transactions.
impl<W> Transmissions<W> {
    pub fn committed(
        &mut self,
        serial: Serial,
        destination: impl FnOnce() -> Destination,
        entries: Range<u64>,
        watcher: Option<W>,
    ) {
        if self.change_dormant(serial, |old| Some(Numbers { end: old.end.max(entries.end.try_into().ok()?), ..old })) {
            return;
        }
        self.rouse(serial);
        let mut is_new = false;
        let dialog = self.dialogs.entry(serial).or_insert_with(|| {
            is_new = true;
            Box::new(Dialog::new(self.lines.enter(destination()), entries.start))
        });
        self.tally.change(serial, dialog, |dialog| dialog.end = dialog.end.max(entries.end));
        let line = self.lines.of(&dialog.destination);
        let (ahead, may_sleep) = (line.ready.len(), is_new && (watcher.is_none() || line.is_remote));
        if may_sleep && self.falls_asleep(serial, None, ahead) {
            return;
        }
        watcher.into_iter().for_each(|watcher| self.watch(serial, watcher));
        self.advance(serial);
    }

    /// Keeps the watcher while the dialog's present entries are on their way within the node.
    pub fn watch(&mut self, serial: Serial, watcher: W) {
        let Some(dialog) = self.dialogs.get_mut(&serial) else { return };
        if matches!(dialog.standing, Standing::Busy | Standing::Ready) && !self.lines.of(&dialog.destination).is_remote
        {
            dialog.watchers.push((dialog.end, watcher));
        }
    }

    /// The dialog's endpoint has been ended or has failed, so the dialog gets a turn even if it is held.
    pub fn review(&mut self, serial: Serial, watcher: Option<W>) {
        self.rouse(serial);
        let Some(dialog) = self.dialogs.get_mut(&serial) else { return };
        dialog.needs_review = true;
        if !self.lines.of(&dialog.destination).is_remote {
            dialog.watchers.extend(watcher.map(|watcher| (dialog.end, watcher)));
        }
        if matches!(dialog.standing, Standing::Held | Standing::Frozen) {
            self.leave_hold(serial);
            self.wake(serial);
        }
    }

    pub fn watchers(&self, serial: Serial) -> impl Iterator<Item = &W> {
        self.dialogs.get(&serial).into_iter().flat_map(|dialog| &dialog.watchers).map(|(_, watcher)| watcher)
    }

    /// The sequence number after the dialog's last entry.
    pub fn end(&self, serial: Serial) -> Option<u64> {
        self.dialogs.get(&serial).map(|dialog| dialog.end).or_else(|| Some(self.dormant(serial)?.1.end.into()))
    }

    pub fn doubted_below(&self, serial: Serial) -> u64 {
        self.dialogs.get(&serial).map_or(0, |dialog| dialog.doubted_below)
    }

    /// The entries below `end` may have arrived.
    pub fn doubt(&mut self, serial: Serial, end: u64) {
        self.change_dormant(serial, |old| {
            Some(Numbers { doubted_below: end.clamp(old.doubted_below.into(), old.end.into()) as u16, ..old })
        });
        self.dialogs.entry(serial).and_modify(|dialog| dialog.doubted_below = dialog.doubted_below.max(end));
    }

    pub fn status(&self, serial: Serial) -> Option<Arc<HoldCause>> {
        self.dialogs
            .get(&serial)
            .map(|dialog| &dialog.status)
            .or_else(|| Some(&self.dormant(serial)?.0.status))?
            .clone()
    }

    pub fn messages(&self) -> u64 {
        self.tally.messages
    }

    pub fn held(&self) -> impl Iterator<Item = Held> {
        let awake = self.tally.held.counts().filter_map(|(key, count)| {
            let oldest = *count.dialogs.first()?;
            let held =
                Held { oldest, cause: self.status(oldest)?, dialogs: count.dialogs.len(), messages: count.messages };
            Some((key.clone(), held))
        });
        let mut all: HashMap<_, _> = awake.collect();
        for ward @ Ward { dialogs, messages, .. } in &self.wards {
            let Some((cause, oldest)) = ward.status.clone().zip(ward.first_from(Serial(0))) else { continue };
            let key = (ward.destination.far_side.clone(), HoldCause::clone(&cause));
            let held = all.entry(key).or_insert(Held { oldest, cause, dialogs: 0, messages: 0 });
            (held.oldest, held.dialogs, held.messages) =
                (held.oldest.min(oldest), held.dialogs + dialogs, held.messages + messages);
        }
        all.into_values()
    }

    /// The dialog's destination, if it has just one run in flight.
    pub fn after_last_run(&self, serial: Serial) -> Option<Destination> {
        self.dialogs.get(&serial).filter(|dialog| dialog.runs_in_flight == 1).map(|dialog| dialog.destination.clone())
    }

    pub fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }
}

/// Sending. The shell takes a turn, and answers it with `sent`, `discarded` or `freeze`, or not at all if the dialog
/// must wait for its runs in flight.
impl<W> Transmissions<W> {
    pub fn next_turn(&mut self) -> Option<Turn> {
        loop {
            self.top_up_lines();
            let serial = self.lines.pop()?;
            let Some(dialog) = self.dialogs.get_mut(&serial).filter(|dialog| dialog.standing == Standing::Ready) else {
                continue;
            };
            dialog.standing = Standing::Busy;
            if dialog.can_send() {
                dialog.needs_review &= dialog.runs_in_flight > 0;
                return Some(Turn {
                    serial,
                    acknowledged: dialog.acknowledged,
                    unsent: dialog.sent..dialog.end,
                    follows: (dialog.sent > dialog.acknowledged).then_some(dialog.last_stamp),
                    has_runs_in_flight: dialog.runs_in_flight > 0,
                    is_stuck: dialog.status.is_some() || dialog.has_discarded,
                    is_knock: std::mem::take(&mut dialog.knocks_next),
                    level: dialog.destination.level,
                });
            }
        }
    }

    /// If there is none, the dialog gets another turn when there is.
    pub fn has_room_for(&mut self, serial: Serial, bytes: usize) -> bool {
        let Some(dialog) = self.dialogs.get_mut(&serial).filter(|_| is_bulk(bytes)) else { return true };
        let line = self.lines.of(&dialog.destination);
        if line.has_room_for_bulk() {
            return true;
        }
        dialog.standing = Standing::Ready;
        line.bulky.push_back(serial);
        false
    }

    pub fn sent(&mut self, run: Sent, last_stamp: Timestamp) {
        let Some(dialog) = self.dialogs.get_mut(&run.serial) else { return };
        if matches!(dialog.status.as_deref(), Some(HoldCause::Delayed { .. })) {
            self.tally.change(run.serial, dialog, |dialog| dialog.status = None);
        }
        (dialog.sent, dialog.last_stamp) = (run.end, last_stamp);
        dialog.is_draining |= is_bulk(run.bytes);
        dialog.runs_in_flight += 1;
        self.lines.spend(&dialog.destination, run.bytes);
        self.advance(run.serial);
    }

    /// Gives the sequence numbers that are to be deleted.
    pub fn discarded(&mut self, serial: Serial, below: u64) -> Range<u64> {
        let Some(dialog) = self.dialogs.get_mut(&serial) else { return 0..0 };
        let void = self.tally.change(serial, dialog, |dialog| dialog.let_go_below(below));
        dialog.has_discarded = true;
        self.advance(serial);
        void
    }

    /// It is not tried again until it is reviewed.
    pub fn freeze(&mut self, serial: Serial, cause: HoldCause) {
        self.leave_hold(serial);
        self.rest(serial, Standing::Frozen, Arc::new(cause));
    }

    /// A run has gone to another node. Commits do not wait for those.
    pub fn departed(&mut self, serial: Serial) {
        let Some(dialog) = self.dialogs.get_mut(&serial) else { return };
        dialog.watchers.clear();
        let line = self.lines.of(&dialog.destination);
        if !std::mem::replace(&mut line.is_remote, true) {
            for &ready in line.ready.iter().chain(&line.bulky) {
                self.dialogs.entry(ready).and_modify(|dialog| dialog.watchers.clear());
            }
        }
    }

    /// Takes in the receipt for a run. Gives the sequence numbers that it newly acknowledges.
    pub fn answered(&mut self, run: Sent, next: u64, verdict: Verdict, was_local: bool, now: Instant) -> Range<u64> {
        let Some(dialog) = self.dialogs.get_mut(&run.serial) else { return 0..0 };
        self.lines.of(&dialog.destination).adapt(run.bytes, &verdict);
        self.lines.refund(&dialog.destination, run.bytes);
        self.lines.of(&dialog.destination).is_remote &= !was_local;
        let acknowledged = self.tally.change(run.serial, dialog, |dialog| dialog.let_go_below(next));
        match dialog.land(run, verdict) {
            Some(cause) => {
                // A queue that is being drained is worth another try soon.
                if matches!(cause, HoldCause::QueueFull { .. }) && !acknowledged.is_empty() {
                    self.clear_status(run.serial);
                }
                self.hold(run.serial, Arc::new(cause), now);
            }
            None => {
                if !acknowledged.is_empty() {
                    self.clear_status(run.serial);
                }
                self.advance(run.serial);
            }
        }
        acknowledged
    }

    /// Gives a busy dialog a place in its line if it can send, and forgets it if it is done.
    fn advance(&mut self, serial: Serial) {
        let Some(dialog) = self.dialogs.get_mut(&serial) else { return };
        if dialog.acknowledged == dialog.end && dialog.runs_in_flight == 0 {
            self.clear_status(serial);
            self.dialogs.remove(&serial).inspect(|dialog| self.lines.leave(&dialog.destination));
        } else if dialog.standing == Standing::Busy && dialog.can_send() {
            self.wake(serial);
        }
    }

    fn wake(&mut self, serial: Serial) {
        let Some(dialog) = self.dialogs.get_mut(&serial) else { return };
        dialog.standing = Standing::Ready;
        self.lines.push(&dialog.destination, serial);
    }
}

/// Holding and retrying. A dialog's hold is that of its far side and its status. Dialogs of all levels share it, so
/// they are set free together, and the highest go first.
impl<W> Transmissions<W> {
    pub fn next_retry(&self) -> Option<Instant> {
        self.holds.next_retry()
    }

    /// Readies one dialog of each hold that is due.
    pub fn retry(&mut self, now: Instant) {
        while let Some(probe) = self.holds.next_probe(now) {
            self.dialogs.entry(probe).and_modify(|dialog| dialog.knocks_next = true);
            self.wake(probe);
            self.rouse_beside(probe);
        }
    }

    /// Something may have been mended.
    pub fn hasten(&mut self, now: Instant) {
        self.hasten_where(now, |_| true);
    }

    pub fn hasten_where(&mut self, now: Instant, is_mended: fn(&HoldCause) -> bool) {
        let holds = self.holds.len();
        if holds > HOLDS_ALWAYS_HASTENED {
            if self.hastened_again.is_some_and(|again| now < again) {
                return;
            }
            self.hastened_again = Some(now + REST_PER_HOLD * holds.try_into().unwrap_or(u32::MAX));
        }
        self.holds.hasten(now, |(_, cause)| is_mended(cause));
        while let Some(probe) = self.holds.next_probe(now) {
            self.wake(probe);
        }
    }

    pub fn hold(&mut self, serial: Serial, cause: Arc<HoldCause>, now: Instant) {
        let Some(dialog) = self.dialogs.get(&serial) else { return };
        // Those that wait for the budget of a peer that does not answer need not each find that out.
        let (destination, mut behind) = (dialog.destination.clone(), Vec::new());
        if matches!(*cause, HoldCause::Unreachable { .. }) {
            let line = self.lines.of(&destination);
            behind.extend(line.ready.drain(..).chain(line.bulky.drain(..)));
            self.hold_dormant(&destination, &cause);
        }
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
        if self.status(serial).as_ref() != Some(cause) {
            self.leave_hold(serial);
        }
        let Some(dialog) = self.dialogs.get(&serial) else { return };
        let needs_review = dialog.needs_review;
        let Destination { far_side, level } = &dialog.destination;
        let (key, place) = ((far_side.clone(), cause.clone()), (Reverse(*level), serial));
        if self.falls_asleep(serial, Some(cause), self.holds.ahead_of(&key, place)) {
            return;
        }
        let (_, cause) = self.holds.join(key, place, now);
        self.rest(serial, Standing::Held, cause);
        if needs_review {
            self.review(serial, None);
        }
    }

    fn rest(&mut self, serial: Serial, standing: Standing, status: Arc<HoldCause>) {
        let Some(dialog) = self.dialogs.get_mut(&serial) else { return };
        self.tally.change(serial, dialog, |dialog| (dialog.standing, dialog.status) = (standing, Some(status)));
        if !dialog.needs_review {
            dialog.watchers.clear();
        }
    }

    fn clear_status(&mut self, serial: Serial) {
        self.leave_hold(serial);
        self.dialogs
            .entry(serial)
            .and_modify(|dialog| self.tally.change(serial, dialog, |dialog| dialog.status = None));
    }

    fn leave_hold(&mut self, serial: Serial) {
        if let Some(Dialog { destination, status: Some(cause), .. }) = self.dialogs.get(&serial).map(Box::as_ref) {
            let most = if matches!(**cause, HoldCause::QueueFull { .. }) { FREED_BY_ROOM } else { usize::MAX };
            let place = (Reverse(destination.level), serial);
            let freed = self.holds.leave(&(destination.far_side.clone(), cause.clone()), place, most);
            freed.into_iter().for_each(|(_, held)| self.wake(held));
        }
    }
}

#[cfg(test)]
mod tests;
