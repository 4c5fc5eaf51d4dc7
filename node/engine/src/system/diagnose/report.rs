//! What a probe brings back, and whose word counts where a route has a mirror.

use std::cmp::Ordering;

use duologue_broker::{ConversationId, HoldCause};
use serde::{Deserialize, Serialize};

use super::finding::Finding;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub findings: Vec<Finding>,
    pub sighting: Sighting,
    /// Some of the probe's conversations whose far ends are gone.
    pub forgotten: Vec<ConversationId>,
    /// Why the node that answers is the wrong one. The node that asked it has the route to blame.
    pub dead_end: Option<String>,
}

/// Whether the database that the dialog is for lies that way, with its broker enabled.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Sighting {
    Absent,
    #[default]
    Unsure,
    Found,
}

impl Sighting {
    pub fn of(cause: &HoldCause) -> Self {
        match cause {
            HoldCause::BrokerMissing { .. } => Self::Absent,
            HoldCause::ServiceMissing { .. } => Self::Found,
            _ => Self::Unsure,
        }
    }
}

impl Report {
    pub fn unsure(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }

    /// Only one partner is meant to have the database, so that the other lacks it is no fault.
    pub fn or_mirror(mut self, mirror: Self) -> Self {
        match self.sighting.cmp(&mirror.sighting) {
            Ordering::Greater => self,
            Ordering::Less => mirror,
            Ordering::Equal => {
                self.findings.extend(mirror.findings);
                self
            }
        }
    }
}
