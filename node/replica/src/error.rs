//! Why a member stops, and why a leader refuses an operator's order.

use duologue_store::StoreError;

use crate::roster::{Roster, RosterError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("this node's certificate is that of {name}, who is not in --members {listed}")]
    NotListed { name: String, listed: Roster },
    #[error("the data directory belongs to the member {owner}, and this node's certificate is that of {name}")]
    OthersFolder { owner: String, name: String },
    #[error("--members is {listed}, but {other} was started with {theirs}: give all members the same list")]
    ListsDiffer { listed: Roster, other: String, theirs: Roster },
    #[error("--members is {listed}, but the set's members are {actual}; `duologue replicas` adds and removes members")]
    WrongList { listed: Roster, actual: Roster },
    #[error("--members is {listed}, but {other} takes this node for a member of its set: give that set's present list")]
    Claimed { other: String, listed: Roster },
    #[error("{expected} should be at {address}, but {found} answers there")]
    WrongAddress { expected: String, address: String, found: String },
    #[error("this node and {other} both have data, and a set can begin with only one's: empty the other's folder")]
    TwoHaveData { other: String },
    #[error("this node has data of its own, and {other} is in a set already: to join it, start with an empty folder")]
    OwnData { other: String },
    #[error("the data directory belongs to another set than {others} do: to join theirs, start with an empty folder")]
    ForeignSet { others: String },
    #[error("{name} has been removed from its set")]
    Removed { name: String },
    #[error("another data directory has taken the place of this one in its set: start with an empty folder")]
    Replaced,
    #[error("the data directory holds a recovery that did not finish: run `duologue replicas recover` again")]
    HalfRecovered,
    #[error("the data directory has not been filled yet, so it has nothing to recover")]
    NothingToRecover,
    #[error("the set has moved to format {found}, and this version of Duologue supports formats up to {supported}")]
    NewerFormat { found: u32, supported: u32 },
    #[error("Raft has stopped: {0}")]
    Raft(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OrderError {
    #[error(transparent)]
    Roster(#[from] RosterError),
    #[error("the set has no member named {0:?}")]
    Unknown(String),
    #[error("{0} leads the set: let another member lead first")]
    Leads(String),
    #[error("without {0}, too few members are connected to form a majority")]
    NoMajority(String),
    #[error("{0} cannot lead, since it is not connected or has not caught up")]
    Behind(String),
    #[error("the set's leader or members changed meanwhile, so look at them before you try again")]
    Interrupted,
}
