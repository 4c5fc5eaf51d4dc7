//! What a member is told at its start, and the times that all members share.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::roster::Roster;

pub(crate) const HEARTBEAT: Duration = Duration::from_millis(100);
pub(crate) const LEAST_ELECTION_TIMEOUT: Duration = Duration::from_millis(500);
/// A member that has heard its leader votes for no other for this long. It is also the longest election timeout.
pub(crate) const LEASE: Duration = Duration::from_millis(1000);
/// How often a leader asks how its members are, and each member looks after its log.
pub(crate) const ROUND: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Settings {
    /// That of the member's certificate.
    pub name: String,
    pub roster: Roster,
    /// Of the program, for operators.
    pub version: String,
    /// Where it listens for other nodes while it leads.
    pub peer_port: u16,
    /// The newest format of records that it can read. The set's format rises to the lowest of its members'.
    pub format: u32,
    /// The most that an entry has of a group, and a request of a snapshot.
    pub piece_bytes: usize,
    /// How much of the log is kept for a member that is behind.
    pub kept_log_bytes: u64,
    /// How much of the log's end is kept in memory.
    pub cached_log_bytes: usize,
    /// Fixes all that is random, for a simulation.
    pub seed: Option<u64>,
    /// A simulated disk takes no time, so a simulation has each sync wait for up to this long.
    pub slowest_sync: Duration,
}

impl Settings {
    pub fn new(name: String, roster: Roster, version: String, format: u32) -> Self {
        let (piece_bytes, kept_log_bytes, cached_log_bytes) = (1 << 20, 1 << 30, 8 << 20);
        Self {
            name,
            roster,
            version,
            peer_port: 0,
            format,
            piece_bytes,
            kept_log_bytes,
            cached_log_bytes,
            seed: None,
            slowest_sync: Duration::ZERO,
        }
    }
}

/// Where a leader's clients are. Only members are told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    /// This and `http` are `None` if the leader listens where other machines cannot reach it.
    pub sql: Option<(String, u16)>,
    /// As `HOST:PORT`.
    pub http: Option<String>,
    /// What its HTTP listener shows, if that speaks HTTPS.
    pub certificate: Option<Bytes>,
    /// Shows the leader that a request was forwarded by a member, which may then say whose it is.
    pub pass: String,
}
