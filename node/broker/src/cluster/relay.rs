//! The way to a member: straight if a link with it is open, and otherwise through the first node, which has one with each.

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_transport::{BoxFuture, Lane, LinkError, NodeName, PeerAddress, TrustLevel};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::Cluster;
use super::wire::{self, Relayed, Request};
use crate::catalog::Priority;

/// What the first node holds for others. One member may have no more on its way to it than is still free.
const RELAY_BYTES: usize = 64 << 20;

/// What a request is taken to cost besides its payload.
const REQUEST_BYTES: usize = 1 << 10;

/// Between the tries to dial a member that is reached through the first node.
const DIAL_PAUSE: Duration = Duration::from_secs(10);

const OWN_LANE: Lane = Lane { id: 0, weight: Priority::DEFAULT_LEVEL };

type Response = BoxFuture<'static, Result<Bytes, LinkError>>;

#[derive(Default)]
pub(super) struct Ways {
    cut: BTreeSet<NodeName>,
    dialled: BTreeMap<NodeName, Instant>,
    relayed_bytes: BTreeMap<NodeName, usize>,
}

impl Ways {
    pub fn is_cut(&self, member: &NodeName) -> bool {
        self.cut.contains(member)
    }

    fn take_room(&mut self, to: &NodeName, bytes: usize) -> bool {
        let free = RELAY_BYTES.saturating_sub(self.relayed_bytes.values().sum());
        let has_room = bytes <= free && self.relayed_bytes.get(to).is_none_or(|taken| *taken <= free);
        if has_room {
            *self.relayed_bytes.entry(to.clone()).or_default() += bytes;
        }
        has_room
    }

    fn release(&mut self, to: NodeName, bytes: usize) {
        let left = self.relayed_bytes.remove(&to).map(|taken| taken - bytes).filter(|left| *left > 0);
        self.relayed_bytes.extend(Some(to).zip(left));
    }
}

impl Cluster {
    /// As [`duologue_transport::Network::request`], for any peer.
    pub(crate) fn request(&self, lane: Lane, to: &PeerAddress, widest: TrustLevel, payload: Bytes) -> Response {
        let Some(name) = to.member() else { return self.network.request(lane, to, widest, payload) };
        let register = self.register().filter(|its| its.listing_of(name).is_some() || its.own.first == *name);
        let Some(register) = register else { return Box::pin(ready(Err(LinkError::NoSuchMember))) };
        let first = &register.own.first;
        let is_straight = register.is_first()
            || name == first
            || self.ways.lock().is_cut(name)
            || self.contact.lock().failure.is_some()
            || self.network.is_linked(name);
        if is_straight {
            return self.send(lane, name, payload);
        }
        let response =
            self.send(lane, first, Request::Relay { to: name.clone(), lane: (lane.id, lane.weight) }.with(&payload));
        Box::pin(async move {
            match wire::decode(&response.await?).ok_or(LinkError::Protocol.in_flight())? {
                (Relayed::Answered, response) => Ok(response),
                (Relayed::Failed { reason, may_have_arrived: true }, _) => {
                    Err(LinkError::NotRelayed(reason).in_flight())
                }
                (Relayed::Failed { reason, .. }, _) => Err(LinkError::NotRelayed(reason)),
                (Relayed::Full, _) => Err(LinkError::RelayFull),
            }
        })
    }

    /// For a member that has messages coming. Once a link is open, they go by that.
    pub(crate) fn try_to_link(&self, member: &NodeName) {
        if self.network.is_linked(member)
            || self.register().is_none_or(|register| register.address_of(member).is_none())
        {
            return;
        }
        let (mut ways, now) = (self.ways.lock(), Instant::now());
        if ways.dialled.get(member).is_none_or(|last| now >= *last + DIAL_PAUSE) {
            ways.dialled.insert(member.clone(), now);
            drop(ways);
            drop(self.send(OWN_LANE, member, Request::Ping.with(&[])));
        }
    }

    /// For tests. While it is cut, nothing passes between this node and the member, by any way. A restart heals it.
    pub fn set_cut(&self, member: NodeName, is_cut: bool) {
        tracing::warn!(%member, is_cut, "a link is cut or healed, as for a test");
        let cut = &mut self.ways.lock().cut;
        _ = if is_cut { cut.insert(member) } else { cut.remove(&member) };
        self.interruption.notify_waiters();
    }

    pub(super) async fn ask<T: DeserializeOwned>(&self, member: &NodeName, request: &Request) -> Result<T, LinkError> {
        let response = self.send(OWN_LANE, member, request.with(&[])).await?;
        // A node that is stopping gives an empty one.
        wire::decode(&response).map(|(answer, _)| answer).ok_or(LinkError::ConnectionLost)
    }

    fn send(&self, lane: Lane, member: &NodeName, payload: Bytes) -> Response {
        if self.ways.lock().is_cut(member) {
            return Box::pin(ready(Err(LinkError::Cut)));
        }
        self.network.request(lane, &PeerAddress::of_member(member.clone()), TrustLevel::Cluster, payload)
    }

    /// The first node's part. Requests go on in the order in which they have come.
    pub(super) fn pass_on(
        self: &Arc<Self>,
        from: &NodeName,
        to: NodeName,
        lane: Lane,
        payload: &[u8],
    ) -> BoxFuture<'static, Bytes> {
        let bytes = REQUEST_BYTES + payload.len();
        if !self.ways.lock().take_room(&to, bytes) {
            return Box::pin(ready(wire::encode(&Relayed::Full, &[])));
        }
        let (address, cluster) = (PeerAddress::of_member(to.clone()), self.clone());
        let response = self.request(lane, &address, TrustLevel::Cluster, Request::From(from.clone()).with(payload));
        Box::pin(async move {
            let response = response.await;
            cluster.ways.lock().release(to, bytes);
            match response {
                Ok(response) if response.len() + REQUEST_BYTES <= duologue_transport::MAX_PAYLOAD => {
                    wire::encode(&Relayed::Answered, &response)
                }
                failed => {
                    let error = failed.err().unwrap_or(LinkError::TooLarge.in_flight());
                    let may_have_arrived = matches!(error, LinkError::InFlight(_));
                    wire::encode(&Relayed::Failed { reason: error.to_string(), may_have_arrived }, &[])
                }
            }
        })
    }
}
