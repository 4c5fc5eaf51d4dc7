//! What a member stores. The order of fields and variants is part of the data format, so no type here is openraft's.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bincode::config::{Config, standard};
use bytes::Bytes;
use duologue_transport::MAX_PAYLOAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::roster::{MemberId, Roster, Seat, SetId};

/// Who a data folder is. It is in the log's manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub set: SetId,
    pub id: MemberId,
    pub name: String,
    /// What it was last started with, which may since have been overtaken.
    pub listed: Roster,
    pub is_recovering: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EntryId {
    pub term: u64,
    pub leader: MemberId,
    pub index: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vote {
    pub term: u64,
    pub candidate: MemberId,
    pub is_elected: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Members {
    /// Two while they are being changed, and each must then have a majority.
    pub voters: Vec<BTreeSet<MemberId>>,
    /// Of voters and learners. While a member is refilled, its name has two.
    pub seats: BTreeMap<MemberId, Seat>,
}

impl Members {
    pub fn is_voter(&self, id: MemberId) -> bool {
        self.voters.iter().any(|voters| voters.contains(&id))
    }

    pub fn roster(&self) -> Roster {
        self.seats.values().cloned().collect()
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = MemberId> {
        self.seats.iter().filter(move |(_, seat)| seat.name == name).map(|(id, _)| *id)
    }
}

/// Some bytes of a group of commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// The position that the group follows.
    pub after: u64,
    pub offset: u64,
    /// On the last piece, the group's last position.
    pub last: Option<u64>,
    pub bytes: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Piece(Piece),
    /// All members can read this format, so it may be written from here on.
    RaiseFormat(u32),
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Piece(piece) => write!(f, "{} bytes after commit {}", piece.bytes.len(), piece.after),
            Self::RaiseFormat(format) => write!(f, "format {format}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payload {
    Blank,
    Command(Command),
    Members(Members),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    pub payload: Payload,
}

/// A record of the log is a run of these. Nothing is overwritten, so only the last record can be torn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Item {
    Entry(Entry),
    Vote(Vote),
    TruncateAfter(Option<u64>),
    PurgeTo(EntryId),
}

/// What a checkpoint says of the entries that it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub applied: Option<EntryId>,
    /// The entry that gave the members.
    pub members_since: Option<EntryId>,
    pub members: Members,
    pub format: u32,
}

/// The limit keeps a wrong length from taking the memory.
fn encoding() -> impl Config {
    standard().with_limit::<{ 4 * MAX_PAYLOAD }>()
}

/// Gives the bytes that it has added.
pub fn append(value: &impl Serialize, out: &mut Vec<u8>) -> usize {
    bincode::serde::encode_into_std_write(value, out, encoding()).expect("these types can be written to memory")
}

pub fn encode(value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::new();
    append(value, &mut bytes);
    bytes.into()
}

/// Takes one value off the front of `input`.
pub fn take<T: DeserializeOwned>(input: &mut &[u8]) -> Option<T> {
    let (value, length) = bincode::serde::decode_from_slice(input, encoding()).ok()?;
    *input = &input[length..];
    Some(value)
}

/// Fields that a later version has added at the end are passed over.
pub fn decode<T: DeserializeOwned>(mut input: &[u8]) -> Option<T> {
    take(&mut input)
}
