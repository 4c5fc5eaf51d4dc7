//! How a database that has gone back in time is found out.
//!
//! Each start begins a *life*, and all that the database says to other nodes bears a *mark*: the life, and the position
//! of its log. Its *history* lists where each earlier life ended. A copy's history ends where the copy was made, so a
//! peer that has a later mark sees that something is forgotten, and by its endpoints' marks, what.

use std::sync::Arc;

use duologue_txn::{Serial, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ids::BrokerGuid;

/// Keeps a history within one request.
const MOST_LIVES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Life {
    began: Timestamp,
    /// Two copies of a machine may start with the same clock.
    nonce: u32,
    /// The endpoints below it are from before this life.
    first_serial: u64,
}

/// Within one history, later marks are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub life: Life,
    pub position: u64,
}

/// It has only the lives in which the database spoke to another node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct History {
    /// The last mark of each, oldest first.
    past: Vec<Mark>,
    present: Option<Life>,
}

impl History {
    pub fn present(&self) -> Option<Life> {
        self.present
    }

    pub fn begin_life(&mut self, now: Timestamp, first_serial: Serial) -> Life {
        let began = self.past.last().map_or(now, |last| now.max(Timestamp(last.life.began.0 + 1)));
        *self.present.insert(Life {
            began,
            nonce: duologue_txn::random::guid().as_u128() as u32,
            first_serial: first_serial.0,
        })
    }

    pub fn end_life(&mut self, position: u64) {
        self.past.extend(self.present.take().map(|life| Mark { life, position }));
        self.past.drain(..self.past.len().saturating_sub(MOST_LIVES));
    }

    /// Whether the database remembers all that it had committed at the mark.
    pub fn has(&self, mark: Mark) -> bool {
        match self.past.binary_search_by_key(&mark.life, |end| end.life) {
            Ok(place) => mark.position <= self.past[place].position,
            Err(0) if self.past.len() == MOST_LIVES => true,
            Err(_) => self.present == Some(mark.life),
        }
    }
}

/// Goes with each run between the nodes of a cluster, and with its receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub broker: BrokerGuid,
    pub mark: Mark,
    /// It knows the other in this life, has heard of another, and wants the history.
    pub asks_since: Option<Life>,
    /// The life that was asked about, so that a late copy of an answer is not taken for a new one.
    pub answer: Option<(Life, Arc<History>)>,
}

/// What a database knows of one on another node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Acquaintance {
    pub life: Life,
    /// The last mark that any dialog with it rests on.
    pub latest: Option<Mark>,
    /// Its dialogs below this serial may have been opened, closed and forgotten here in a time that it has lost.
    pub doubted_below: u64,
}

impl Acquaintance {
    pub fn new(life: Life) -> Self {
        Self { life, latest: None, doubted_below: 0 }
    }

    /// Follows the database into the life of `mark`. True if it has gone back.
    pub fn follow(&mut self, mark: Mark, history: &History) -> bool {
        let lost = self.latest.filter(|latest| !history.has(*latest));
        if let Some(lost) = lost {
            // A life that began after the lost mark's is one of the copy.
            let next = history.past.iter().map(|end| end.life).find(|life| life.began > lost.life.began);
            (self.latest, self.doubted_below) = (Some(mark), next.unwrap_or(mark.life).first_serial);
        }
        self.life = mark.life;
        lost.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restarted(history: &History, position: u64, first_serial: u64) -> (History, Mark) {
        let mut next = history.clone();
        next.end_life(position);
        // The clock stands still.
        let life = next.begin_life(Timestamp(5), Serial(first_serial));
        (next, Mark { life, position })
    }

    #[test]
    fn restarts_forget_nothing_and_a_copy_forgets_what_came_after_it() {
        let (first, start) = restarted(&History::default(), 0, 0);
        let (second, later) = restarted(&first, 100, 10);
        let (third, _) = restarted(&second, 150, 20);
        let marks = [Mark { position: 60, ..start }, Mark { position: 100, ..start }, Mark { position: 150, ..later }];
        assert!(marks.is_sorted() && marks.iter().all(|mark| third.has(*mark)));

        let (copy, _) = restarted(&first, 60, 10);
        assert_eq!(marks.map(|mark| copy.has(mark)), [true, false, false]);
        assert!(!restarted(&History::default(), 0, 0).0.has(marks[0]));
    }

    #[test]
    fn only_a_peer_that_knew_it_later_doubts_its_older_dialogs() {
        let (first, start) = restarted(&History::default(), 0, 0);
        let (copy, now) = restarted(&first, 60, 10);
        for (position, doubted_below) in [(60, 0), (61, 10)] {
            let mut peer = Acquaintance { latest: Some(Mark { position, ..start }), ..Acquaintance::new(start.life) };
            let mut late_peer = peer;
            assert_eq!(peer.follow(now, &copy), doubted_below > 0);
            let (next, now) = restarted(&copy, 90, 20);
            late_peer.follow(now, &next);
            assert_eq!(late_peer.doubted_below, doubted_below);
            assert!(!peer.follow(now, &next));
            assert_eq!((peer.life, peer.doubted_below), (now.life, doubted_below));
        }
    }

    #[test]
    fn a_life_that_has_been_cut_from_a_long_history_is_not_taken_for_lost() {
        let (mut history, start) = restarted(&History::default(), 0, 0);
        for position in 0..=MOST_LIVES as u64 {
            history.end_life(position);
            history.begin_life(Timestamp(5), Serial(0));
        }
        assert!(history.past.len() == MOST_LIVES && history.has(start));
    }
}
