//! The transport's part in a joined cluster: who can be dialled, which links are open, and what certificates show.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::OnceLock;

use bytes::Bytes;
use duologue_broker::{Broker, Site};
use duologue_transport::join::Membership;
use duologue_transport::{Caller, Handler, LinkError, TrustLevel};
use parking_lot::Mutex;

use crate::node::{Life, NodeId};
use crate::trace::Event;
use crate::world::World;

/// How a request begins that the first node passes on in another's name.
const PASSED_ON: [u8; 2] = [3, 5];

#[derive(Default)]
pub struct Members {
    /// The nodes that are not behind NAT. It is set only if they are to join.
    pub dialable: OnceLock<Vec<NodeId>>,
    enrolled: Mutex<BTreeMap<usize, Membership>>,
    /// Each lasts as long as both of its processes.
    links: Mutex<BTreeMap<[usize; 2], [Life; 2]>>,
}

fn pair(one: NodeId, other: NodeId) -> [usize; 2] {
    [(one as usize).min(other as usize), (one as usize).max(other as usize)]
}

impl Members {
    pub fn are_joined(&self) -> bool {
        self.dialable.get().is_some()
    }

    pub fn serve(&self, node: NodeId, broker: &Broker) {
        if let Some(dialable) = self.dialable.get() {
            let (address, unused) =
                (dialable.contains(&node).then(|| node.address()), SocketAddr::from((Ipv4Addr::LOCALHOST, 1)));
            let advertised = Box::new(move || address.clone());
            broker.cluster().serve(Site {
                name: node.name(),
                advertised,
                interfaces: Vec::new,
                sql: unused,
                http: unused,
                is_https: false,
            });
        }
    }

    pub fn enrol(&self, node: NodeId, membership: Membership) {
        self.enrolled.lock().insert(node as usize, membership);
    }

    pub fn link(&self, [(one, life), (other, far_life)]: [(NodeId, &Life); 2]) {
        self.links.lock().insert(pair(one, other), [life.clone(), far_life.clone()]);
    }

    pub fn are_linked(&self, one: NodeId, other: NodeId) -> bool {
        self.links.lock().get(&pair(one, other)).is_some_and(|lives| !lives.iter().any(Life::has_ended))
    }

    /// As `to` would see it, if there is a way there.
    pub fn caller(&self, from: NodeId, to: NodeId) -> Result<Caller, LinkError> {
        let can_dial =
            self.enrolled.lock().get(&(from as usize)).is_some_and(|own| own.addresses.contains_key(&to.name()));
        self.certified(from).filter(|_| can_dial || self.are_linked(from, to)).ok_or(LinkError::NotLinked)
    }

    fn certified(&self, node: NodeId) -> Option<Caller> {
        let serial = self.enrolled.lock().get(&(node as usize))?.certificate.serial();
        Some(Caller { level: TrustLevel::Cluster, name: Some(node.name()), serial: Some(serial), ip: None })
    }
}

/// Now and then a member that is not the first sends what only the first may: a request in another's name.
pub async fn try_imposture(world: &World, handler: &dyn Handler, at: NodeId, payload: &Bytes) {
    let impostor = if at == NodeId::West { NodeId::East } else { NodeId::West };
    if payload.starts_with(&PASSED_ON)
        && let Some(caller) = world.weather.members.certified(impostor)
    {
        world.record(Event::RequestRelayed, at);
        if world.strikes(0.05) && !handler.handle(&caller, payload.clone()).await.is_empty() {
            world.complain(format!("{at:?} has believed {impostor:?} to speak for another"));
        }
    }
}
