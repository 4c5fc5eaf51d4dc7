//! When to activate: to start a queue's procedure, or to tell an application outside to start a reader.

use std::time::Duration;

use duologue_txn::Timestamp;

/// One more reader is started when those at work have not caught up for this long.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(5);
/// Enough for a poison message to stop its queue without a pause.
const FRUITLESS_RUNS_WITHOUT_PAUSE: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MonitorState {
    #[default]
    Inactive,
    /// A reader has been called, and no more are until somebody completes a RECEIVE.
    Notified,
    ReceivesOccurring,
}

impl MonitorState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Inactive => "INACTIVE",
            Self::Notified => "NOTIFIED",
            Self::ReceivesOccurring => "RECEIVES_OCCURRING",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Readers {
    Procedure {
        most: u16,
    },
    /// Called by an event notification. The monitor cannot see them start or end.
    External,
}

/// The queue as the monitor finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backlog {
    Empty,
    /// Transactions hold all the groups that have messages.
    Held,
    Ready,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Advice {
    Activate,
    LookAgainAt(Timestamp),
    Rest,
}

#[derive(Default)]
pub(super) struct Monitor {
    pub state: MonitorState,
    pub last_empty: Option<Timestamp>,
    pub last_activated: Option<Timestamp>,
    pub last_received: Timestamp,
    running: u16,
    /// The last time that a reader was added, waited or found nothing.
    caught_up: Timestamp,
    /// The procedures that have ended, and are each owed a successor if there is work.
    vacancies: u16,
    /// The procedures that have ended since a receive was last committed.
    fruitless_runs: u32,
    not_before: Timestamp,
}

impl Monitor {
    pub fn look(&mut self, readers: Readers, backlog: Backlog, now: Timestamp) -> Advice {
        if backlog != Backlog::Ready {
            let has_one_ended = std::mem::take(&mut self.vacancies) > 0;
            // While a reader runs, the queue may only seem empty: what it has received can yet be rolled back.
            if backlog == Backlog::Empty && (self.running == 0 || has_one_ended) {
                // Readers that end because the work has run out must not delay the next message.
                self.receive_committed();
            }
            if backlog == Backlog::Empty && self.running == 0 && self.state == MonitorState::ReceivesOccurring {
                self.state = MonitorState::Inactive;
            }
            return Advice::Rest;
        }
        let is_first = match readers {
            _ if self.state == MonitorState::Notified => return Advice::Rest,
            Readers::Procedure { most } if self.running >= most => return Advice::Rest,
            Readers::Procedure { .. } => self.running == 0 || self.vacancies > 0,
            Readers::External => false,
        };
        let is_urgent = is_first || self.state == MonitorState::Inactive;
        let due = if is_urgent { self.not_before } else { self.caught_up.plus(BACKLOG_PATIENCE) };
        // A clock that was set back must not put off the activation.
        if now < due && due.since(now) <= BACKLOG_PATIENCE.max(LONGEST_PAUSE) {
            return Advice::LookAgainAt(due);
        }
        self.running += u16::from(readers != Readers::External);
        // One that only takes the place of a reader at work has not caught up with anything.
        if self.vacancies == 0 || self.fruitless_runs > FRUITLESS_RUNS_WITHOUT_PAUSE {
            self.caught_up = now;
        }
        self.vacancies = self.vacancies.saturating_sub(1);
        (self.state, self.last_activated) = (MonitorState::Notified, Some(now));
        Advice::Activate
    }

    /// A RECEIVE has completed. `found_none` is for one that would have taken any group.
    pub fn received(&mut self, found_none: bool, now: Timestamp) {
        (self.state, self.last_received) = (MonitorState::ReceivesOccurring, now);
        if found_none {
            (self.last_empty, self.caught_up) = (Some(now), now);
        }
    }

    pub fn running(&self) -> u16 {
        self.running
    }

    /// When a reader was called, if none has received since.
    pub fn ignored_since(&self) -> Option<Timestamp> {
        self.last_activated.filter(|_| self.state == MonitorState::Notified)
    }

    pub fn reader_waits(&mut self, now: Timestamp) {
        self.caught_up = now;
    }

    pub fn receive_committed(&mut self) {
        (self.fruitless_runs, self.not_before) = (0, Timestamp::default());
    }

    /// A procedure that keeps ending with nothing done is started ever more slowly.
    pub fn procedure_ended(&mut self, has_run: bool, has_failed: bool, now: Timestamp) {
        self.running = self.running.checked_sub(1).expect("only a procedure that was ordered ends");
        self.vacancies = self.vacancies.saturating_add(1);
        self.fruitless_runs = self.fruitless_runs.saturating_add(1);
        // If it failed before any RECEIVE, nothing else would end the wait for one.
        if !has_run || (has_failed && self.state == MonitorState::Notified) {
            self.fruitless_runs = self.fruitless_runs.max(FRUITLESS_RUNS_WITHOUT_PAUSE + 1);
            self.state = MonitorState::Inactive;
        }
        if let Some(doublings) = self.fruitless_runs.checked_sub(FRUITLESS_RUNS_WITHOUT_PAUSE + 1) {
            self.not_before = now.plus((FIRST_PAUSE * (1 << doublings.min(8))).min(LONGEST_PAUSE));
        }
    }

    /// The queue has been altered. Procedures that are running are left alone.
    pub fn reset(&mut self) {
        self.state = MonitorState::Inactive;
        self.receive_committed();
    }
}

#[cfg(test)]
mod tests;
