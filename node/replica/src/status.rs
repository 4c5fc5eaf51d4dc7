//! How a set is, for operators.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Timers follow the leader's clock, so a failover moves them by as much as the clocks differ.
const MOST_CLOCK_SKEW_MS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Leader,
    Follower,
    /// It is being filled, or has not come yet, and has no vote.
    Learner,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Learner => "learner",
        }
    }
}

/// As one member knows it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = SetStatus)]
pub struct Status {
    /// The member that answers.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// As the leader sees them. It is empty while no leader is heard.
    pub members: Vec<MemberStatus>,
    /// How many more members may fail with the set still serving.
    pub tolerated_failures: u32,
    /// How many leaders this process has seen elected.
    pub leader_changes: u64,
    /// The data format that the set writes.
    pub format: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MemberStatus {
    /// The member's name.
    pub name: String,
    /// Where the other members reach it.
    pub address: String,
    /// Its role.
    pub role: Role,
    /// It answers the leader.
    pub is_connected: bool,
    /// What the leader's log has that the member has not acknowledged.
    pub lag_bytes: u64,
    /// Of Duologue. This and the following are as the member last reported them to this leader.
    pub version: Option<String>,
    /// Where it listens for other nodes while it leads.
    pub peer_port: Option<u16>,
    /// How far its clock is surely ahead of the leader's.
    pub clock_skew_ms: i64,
    /// Its disk is.
    pub is_nearly_full: bool,
}

impl MemberStatus {
    pub fn has_wrong_clock(&self) -> bool {
        self.clock_skew_ms.unsigned_abs() >= MOST_CLOCK_SKEW_MS
    }
}
