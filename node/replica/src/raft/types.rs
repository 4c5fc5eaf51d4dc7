//! openraft's types, its configuration, and the way between its types and those that are stored and sent.

use std::time::Duration;

use openraft::alias::{EntryOf, LeaderIdOf, LogIdOf, MembershipOf, SnapshotMetaOf, VoteOf};
use openraft::{Config, EntryPayload, SnapshotPolicy, StoredMembership};

use super::runtime::Runtime;
use crate::format::{Command, Entry, EntryId, Label, Members, Payload, Vote};
use crate::roster::{MemberId, Seat};
use crate::settings::{HEARTBEAT, LEASE, LEAST_ELECTION_TIMEOUT};

openraft::declare_raft_types!(pub Types: D = Command, R = (), NodeId = MemberId, Node = Seat, AsyncRuntime = Runtime);

/// A term, and who leads in it.
pub type Term = LeaderIdOf<Types>;

/// Elections are off until the member may vote.
pub fn config() -> Config {
    let milliseconds = |time: Duration| time.as_millis() as u64;
    Config {
        heartbeat_interval: milliseconds(HEARTBEAT),
        // Entries are heartbeats too.
        heartbeat_min_interval: Some(milliseconds(HEARTBEAT / 2)),
        election_timeout_min: milliseconds(LEAST_ELECTION_TIMEOUT),
        election_timeout_max: milliseconds(LEASE),
        enable_elect: false,
        // A restarted leader would stand with no pre-vote, and could unseat its successor.
        enable_leader_restore: Some(false),
        enable_pre_vote: Some(true),
        // A leader that can send and not hear would otherwise keep its followers from electing another.
        quorum_loss_probe_interval: Some(milliseconds(2 * LEASE)),
        enable_local_lease_read: Some(true),
        // A member that has cut a torn record may have acknowledged it.
        allow_log_reversion: Some(true),
        // The log is purged by its bytes, which openraft does not know.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        max_payload_entries: 4096,
        backoff: Some("50ms 100ms 200ms ...400ms".into()),
        ..Config::default()
    }
}

impl From<LogIdOf<Types>> for EntryId {
    fn from(id: LogIdOf<Types>) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<EntryId> for LogIdOf<Types> {
    fn from(id: EntryId) -> Self {
        Self { leader_id: Term { term: id.term, node_id: id.leader }, index: id.index }
    }
}

impl From<VoteOf<Types>> for Vote {
    fn from(vote: VoteOf<Types>) -> Self {
        Self { term: vote.leader_id.term, candidate: vote.leader_id.node_id, is_elected: vote.committed }
    }
}

impl From<Vote> for VoteOf<Types> {
    fn from(vote: Vote) -> Self {
        Self { leader_id: Term { term: vote.term, node_id: vote.candidate }, committed: vote.is_elected }
    }
}

impl From<&MembershipOf<Types>> for Members {
    fn from(membership: &MembershipOf<Types>) -> Self {
        let seats = membership.nodes().map(|(id, seat)| (*id, seat.clone())).collect();
        Self { voters: membership.get_joint_config().clone(), seats }
    }
}

impl From<Members> for MembershipOf<Types> {
    fn from(Members { voters, mut seats }: Members) -> Self {
        voters.iter().flatten().for_each(|voter| _ = seats.entry(*voter).or_default());
        Self::new(voters, seats).expect("each voter has a seat")
    }
}

impl From<EntryOf<Types>> for Entry {
    fn from(entry: EntryOf<Types>) -> Self {
        let payload = match entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(command) => Payload::Command(command),
            EntryPayload::Membership(membership) => Payload::Members((&membership).into()),
        };
        Self { id: entry.log_id.into(), payload }
    }
}

impl From<Entry> for EntryOf<Types> {
    fn from(entry: Entry) -> Self {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Command(command) => EntryPayload::Normal(command),
            Payload::Members(members) => EntryPayload::Membership(members.into()),
        };
        Self { log_id: entry.id.into(), payload }
    }
}

impl From<Label> for SnapshotMetaOf<Types> {
    fn from(Label { applied, members_since, members, .. }: Label) -> Self {
        let last_membership = StoredMembership::new(members_since.map(Into::into), members.into());
        Self { last_log_id: applied.map(Into::into), last_membership }
    }
}
