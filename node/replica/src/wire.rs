//! What members say to each other. Members of two versions talk during an upgrade, so variants are only appended.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::format::{self, Entry, EntryId, Members, Vote};
use crate::roster::{MemberId, Roster, SetId};
use crate::settings::Contact;
use crate::status::MemberStatus;

/// Begins each request, so that a route to a member's port gets no answer that means something.
const MARK: u8 = b'R';

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Any node of the CA may ask.
    Survey { is_from_member: bool },
    /// Only a member may ask, and only this very folder answers.
    Addressed { set: SetId, to: MemberId, message: Message },
}

impl Request {
    pub fn encode(&self) -> Bytes {
        format::encode(&(MARK, self))
    }

    pub fn decode(payload: &[u8]) -> Option<Self> {
        format::decode(payload.strip_prefix(&[MARK])?)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Append(Append),
    Vote(Ballot),
    PreVote(Ballot),
    TakeOver {
        from: Vote,
        to: MemberId,
        last: Option<EntryId>,
    },
    Snapshot(SnapshotPiece),
    Poll(Bulletin),
    /// Asks a leader to fill this folder, under the caller's name.
    Join(MemberId),
    /// Asks a leader where its clients are, if it serves.
    Locate,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Survey(Survey),
    Appended(Option<EntryId>),
    Conflict {
        at: EntryId,
        hint: Option<Vec<EntryId>>,
    },
    /// The member has voted for a later leader.
    Outvoted(Vote),
    Voted {
        vote: Vote,
        is_granted: bool,
        last: Option<EntryId>,
    },
    Installed(Vote),
    Report(Report),
    Located(Contact),
    Done,
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("it cannot read the request")]
    Unreadable,
    #[error("it does not know this node as a member")]
    Stranger,
    #[error("it belongs to another set")]
    ForeignSet,
    #[error("it has another data folder by now")]
    OtherFolder,
    #[error("it is starting or stopping")]
    NotRunning,
    #[error("it has only just started, and does not vote yet")]
    Abstains,
    #[error("it does not lead")]
    NotLeading,
    #[error("it has no room on its disk")]
    Full,
    #[error("it has missed something that came before")]
    OutOfStep,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Append {
    pub vote: Vote,
    pub previous: Option<EntryId>,
    pub committed: Option<EntryId>,
    /// The end of the leader's log, by which a member in doubt sees that it has caught up.
    pub leaders_last: Option<EntryId>,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ballot {
    pub vote: Vote,
    pub last: Option<EntryId>,
    /// The leader that has asked the candidate to take over.
    pub invited_by: Option<Vote>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SnapshotPiece {
    /// Random for each attempt.
    pub transfer: u64,
    pub offset: u64,
    pub bytes: Bytes,
    /// With the last piece.
    pub end: Option<SnapshotEnd>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SnapshotEnd {
    pub vote: Vote,
    pub position: u64,
    pub label: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub name: String,
    pub affiliation: Affiliation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Affiliation {
    None(Applicant),
    Member(Membership),
}

/// A process whose folder is in no set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Applicant {
    pub listed: Roster,
    pub has_data: bool,
    /// Of two that contradict each other, the one that came later gives way.
    pub waited: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub set: SetId,
    pub id: MemberId,
    pub leads: bool,
    /// As far as it knows them to be committed, with the entry that gave them.
    pub members: Members,
    pub members_since: Option<EntryId>,
}

/// What a leader tells its members in each round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bulletin {
    pub members: Vec<MemberStatus>,
    pub tolerated_failures: u32,
    /// All members have the entries up to this index. A follower keeps the later ones, since it may lead next.
    pub everywhere: Option<u64>,
}

/// What each answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub version: String,
    pub format: u32,
    /// Since the Unix epoch.
    pub clock_ms: i64,
    pub spare_room: i64,
    pub peer_port: u16,
}
