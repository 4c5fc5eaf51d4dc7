//! Asking another member, and waiting only so long for its answer.

use std::sync::Arc;
use std::time::Duration;

use duologue_transport::{Lane, LinkError, Network, TrustLevel};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::format;
use crate::roster::{MemberId, Seat, SetId};
use crate::settings::LEASE;
use crate::wire::{Message, Refusal, Request, Response, Survey};

/// For what a member must write before it answers.
const DISK_PATIENCE: Duration = Duration::from_secs(5);
/// A table may have one value of a gigabyte.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("it has not joined yet")]
    Vacant,
    #[error("its answer cannot be read: check that the address is that of a member")]
    Garbled,
}

/// To one data folder of a set.
#[derive(Clone)]
pub struct Link {
    pub network: Arc<dyn Network>,
    pub set: SetId,
    pub to: MemberId,
    pub seat: Seat,
}

impl Link {
    pub async fn ask(&self, message: Message) -> Result<Response, Failure> {
        if self.to.is_vacancy() {
            return Err(Failure::Vacant);
        }
        // Each has its own lane, so that neither entries nor a snapshot hold up a heartbeat.
        let (lane, patience) = match &message {
            Message::Append(append) if !append.entries.is_empty() => (1, DISK_PATIENCE),
            Message::Snapshot(_) => (2, SNAPSHOT_PATIENCE),
            _ => (0, LEASE),
        };
        let request = Request::Addressed { set: self.set, to: self.to, message };
        exchange(&*self.network, &self.seat, lane, patience, &request).await
    }
}

/// Asks all at once.
pub async fn survey<'a>(
    network: &dyn Network,
    seats: impl Iterator<Item = &'a Seat>,
    is_from_member: bool,
    patience: Duration,
) -> Vec<(&'a Seat, Result<Survey, Failure>)> {
    let ask = |seat| async move {
        match exchange(network, seat, 0, patience, &Request::Survey { is_from_member }).await {
            Ok(Response::Survey(survey)) => (seat, Ok(survey)),
            other => (seat, Err(other.err().unwrap_or(Failure::Garbled))),
        }
    };
    join_all(seats.map(ask)).await
}

async fn exchange(
    network: &dyn Network,
    seat: &Seat,
    lane: u128,
    patience: Duration,
    request: &Request,
) -> Result<Response, Failure> {
    let response =
        network.request(Lane { id: lane, weight: 5 }, &seat.address(), TrustLevel::Cluster, request.encode());
    match format::decode(&timeout(patience, response).await.unwrap_or(Err(LinkError::NoAnswer))?) {
        Some(Response::Refused(refusal)) => Err(refusal.into()),
        response => response.ok_or(Failure::Garbled),
    }
}
