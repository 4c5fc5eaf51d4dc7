//! What a leader knows of its members, and what it decides from that. It has no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use openraft::ChangeMembers;
use tokio::time::Instant;

use crate::error::OrderError;
use crate::format::Members;
use crate::link::Failure;
use crate::roster::{MemberId, Seat};
use crate::status::{MemberStatus, Role};
use crate::wire::Report;

pub type Change = ChangeMembers<MemberId, Seat>;

/// A member that has not reported for this long is not connected.
const SILENCE: Duration = Duration::from_millis(1250);

#[derive(Clone, Default)]
pub struct Knowledge {
    /// With when it came.
    pub report: Option<(Instant, Report)>,
    pub clock_skew_ms: i64,
    /// Of the last poll.
    pub failure: Option<Failure>,
    /// The index of the last entry that it has, if it has answered this leader.
    pub matched: Option<u64>,
    pub lag_bytes: u64,
    /// It has had all that was in the log a round ago.
    pub keeps_up: bool,
}

pub struct Council {
    pub me: MemberId,
    pub members: Members,
    /// They differ from the latest while a change is under way, which a new leader may not have.
    pub committed_voters: Vec<BTreeSet<MemberId>>,
    pub known: BTreeMap<MemberId, Knowledge>,
    pub now: Instant,
}

impl Council {
    pub fn is_connected(&self, id: MemberId) -> bool {
        self.report_of(id).is_some()
    }

    fn report_of(&self, id: MemberId) -> Option<&Report> {
        let known = self.known.get(&id).filter(|known| known.failure.is_none())?;
        known.report.as_ref().filter(|(heard, _)| self.now - *heard < SILENCE).map(|(_, report)| report)
    }

    fn is_current(&self, id: MemberId) -> bool {
        self.is_connected(id) && self.known[&id].keeps_up
    }

    fn voters(&self) -> BTreeSet<MemberId> {
        self.members.voters.last().cloned().unwrap_or_default()
    }

    /// How many more of them are connected than a majority needs.
    fn surplus(&self, voters: &BTreeSet<MemberId>) -> Option<usize> {
        voters.iter().filter(|voter| self.is_connected(**voter)).count().checked_sub(voters.len() / 2 + 1)
    }

    pub fn tolerated_failures(&self) -> u32 {
        self.members
            .voters
            .iter()
            .chain(&self.committed_voters)
            .map(|voters| self.surplus(voters).unwrap_or(0))
            .min()
            .unwrap_or(0) as u32
    }

    /// One for each name. Of a member that is being refilled, it is the new folder's.
    pub fn statuses(&self) -> Vec<MemberStatus> {
        let status = |seat: &Seat| {
            let id = self.members.named(&seat.name).max_by_key(|id| (self.is_connected(*id), !id.is_vacancy()))?;
            let Knowledge { report, clock_skew_ms, lag_bytes, .. } = self.known.get(&id).cloned().unwrap_or_default();
            let role = match id {
                _ if id == self.me => Role::Leader,
                _ if self.members.is_voter(id) => Role::Follower,
                _ => Role::Learner,
            };
            Some(MemberStatus {
                name: seat.name.clone(),
                address: seat.address().to_string(),
                role,
                is_connected: self.is_connected(id),
                lag_bytes,
                clock_skew_ms,
                is_nearly_full: report.as_ref().is_some_and(|(_, report)| report.spare_room < 0),
                peer_port: report.as_ref().map(|(_, report)| report.peer_port),
                version: report.map(|(_, report)| report.version),
            })
        };
        self.members.roster().seats().filter_map(status).collect()
    }

    /// The last index that every member has which the log can bring up to date.
    pub fn everywhere(&self) -> Option<u64> {
        let seated = self.members.seats.keys().filter(|id| !id.is_vacancy());
        seated.map(|id| self.known.get(id).and_then(|known| known.matched)).min().flatten()
    }

    /// The most that a majority has, of the voters that are heard. `None` while too few are.
    pub fn spare_room_of_majority(&self) -> Option<i64> {
        let voters = self.voters();
        let mut rooms: Vec<_> = voters.iter().filter_map(|id| self.report_of(*id)).map(|it| it.spare_room).collect();
        rooms.sort_unstable_by(|one, other| other.cmp(one));
        rooms.get(voters.len() / 2).copied()
    }

    /// The newest that every member reads. `None` unless all are heard.
    pub fn common_format(&self) -> Option<u32> {
        self.members.seats.keys().map(|id| self.report_of(*id).map(|report| report.format)).min().flatten()
    }

    /// The best member to lead instead.
    pub fn successor(&self) -> Option<MemberId> {
        let others = self.voters().into_iter().filter(|id| *id != self.me && self.is_connected(*id));
        others.max_by_key(|id| (self.report_of(*id).is_some_and(|it| it.spare_room >= 0), self.known[id].matched))
    }

    pub fn named_successor(&self, name: &str) -> Result<MemberId, OrderError> {
        let mut ids = self.members.named(name).peekable();
        ids.peek().ok_or_else(|| OrderError::Unknown(name.into()))?;
        ids.find(|id| self.members.is_voter(*id) && self.is_current(*id)).ok_or_else(|| OrderError::Behind(name.into()))
    }

    /// The change that is due with no order.
    pub fn next_change(&self) -> Option<Change> {
        let mut voters = self.voters();
        // The leader that began this change did not finish it.
        if self.members.voters.len() > 1 {
            return Some(Change::ReplaceAllVoters(voters));
        }
        for (&learner, seat) in self.members.seats.iter().filter(|(id, _)| !self.members.is_voter(**id)) {
            let namesake = self.members.named(&seat.name).find(|id| voters.contains(id));
            let is_gone = self.known.get(&learner).is_some_and(|known| known.failure.is_some());
            if is_gone && namesake.is_some_and(|voter| self.is_connected(voter)) {
                return Some(Change::RemoveNodes([learner].into()));
            }
            // In one change, so that the set never has more voters than names.
            if self.is_current(learner) && namesake != Some(self.me) {
                voters.retain(|voter| Some(*voter) != namesake);
                voters.insert(learner);
                return Some(Change::ReplaceAllVoters(voters));
            }
        }
        None
    }

    /// Gives a folder the seat of its name, as a learner.
    pub fn join(&self, name: &str, id: MemberId) -> Option<Change> {
        let seat = self.members.roster().seat(name).filter(|_| !self.members.seats.contains_key(&id))?.clone();
        let learners = self.members.named(name).filter(|other| !self.members.is_voter(*other)).collect();
        Some(Change::Batch(vec![Change::RemoveNodes(learners), Change::AddNodes([(id, seat)].into())]))
    }

    pub fn add(&self, seat: Seat, vacancy: MemberId) -> Result<Change, OrderError> {
        self.members.roster().add(seat.clone())?;
        Ok(Change::AddNodes([(vacancy, seat)].into()))
    }

    /// Learners first, then the voter. Each is a change of its own.
    pub fn remove(&self, name: &str) -> Result<Vec<Change>, OrderError> {
        let (voters, learners): (BTreeSet<_>, BTreeSet<_>) =
            self.members.named(name).partition(|id| self.members.is_voter(*id));
        if voters.is_empty() && learners.is_empty() {
            return Err(OrderError::Unknown(name.into()));
        }
        if voters.contains(&self.me) {
            return Err(OrderError::Leads(name.into()));
        }
        let others = &self.voters() - &voters;
        self.surplus(&others).ok_or_else(|| OrderError::NoMajority(name.into()))?;
        let unseat = (!learners.is_empty()).then_some(Change::RemoveNodes(learners));
        Ok(unseat.into_iter().chain((!voters.is_empty()).then_some(Change::ReplaceAllVoters(others))).collect())
    }
}

#[cfg(test)]
mod tests;
