//! From a service name and a broker GUID to a database of this node or a peer, by SQL Server's matching steps.

use std::hash::Hash;
use std::sync::Arc;

use duologue_transport::PeerAddress;
use duologue_txn::names::fold;
use duologue_txn::random::HashSet;
use duologue_txn::{DatabaseId, Timestamp};
use smallvec::SmallVec;

use crate::catalog::{Address, Catalog, Database, Heading, RouteOptions};
use crate::cluster::Register;
use crate::dialog::{Envelope, HoldCause};
use crate::ids::{BrokerGuid, Role, ServiceId};

#[derive(Debug, PartialEq, Eq)]
pub enum Destination {
    Local(DatabaseId, ServiceId),
    Peer(Hop),
}

/// The next node on a run's way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hop {
    pub address: PeerAddress,
    pub mirror: Option<PeerAddress>,
    /// The GUID that the dialog or the route gives.
    pub broker: Option<BrokerGuid>,
    /// The cluster's register has given that GUID, and the dialog is not bound to it yet.
    pub is_guess: bool,
}

pub(super) struct Routing<'a> {
    pub catalog: &'a Catalog,
    pub envelope: &'a Envelope,
    pub now: Timestamp,
    /// The service of the receiving endpoint, if a database has one. It is asked only when the name finds no service
    /// there: the dialogs of one that has been dropped must still be able to close.
    pub service_of_endpoint: &'a dyn Fn(&Database) -> Option<ServiceId>,
    /// Asks the configuration service of a database that has no route by this name. True while that has yet to answer.
    pub awaits_route: &'a dyn Fn(&Database) -> bool,
    /// Of the cluster that the node has joined.
    pub register: Option<&'a Register>,
}

/// The node that a dialog's runs go to, if its database spreads the far service's dialogs over several routes.
pub(crate) fn spread_to(
    catalog: &Catalog,
    sender: &Database,
    envelope: &Envelope,
    now: Timestamp,
) -> Option<PeerAddress> {
    sender.routes_to(&envelope.to_service).nth(1)?;
    match (Routing { catalog, envelope, now, service_of_endpoint: &|_| None, awaits_route: &|_| false, register: None })
        .outgoing(sender)
    {
        Ok(Destination::Peer(hop)) => Some(hop.address),
        _ => None,
    }
}

type Matches<'a> = SmallVec<[&'a RouteOptions; 2]>;

impl Routing<'_> {
    /// For a run that `sender` sends.
    pub fn outgoing(&self, sender: &Database) -> Result<Destination, HoldCause> {
        if !sender.options.is_broker_enabled {
            return Err(HoldCause::SenderDisabled { database: sender.name.clone() });
        }
        let destination = self.by_routes(sender, false).or_else(|cause| self.by_register(sender, cause))?;
        let (Destination::Peer(hop), Some(register)) = (&destination, self.register) else { return Ok(destination) };
        register.check_unique(sender.options.broker)?;
        // A route that chooses among the members that have a service is for new dialogs.
        let Envelope { to_service: service, to_broker, preface, .. } = self.envelope;
        let is_astray = hop
            .address
            .member()
            .zip(*to_broker)
            .is_some_and(|(member, broker)| register.has_namesake(member, service, broker));
        Ok(match is_astray.then(|| register.find(service, *to_broker, preface.to_node.as_ref())) {
            Some(Ok(found)) => Destination::Peer(Hop {
                address: PeerAddress::of_member(found.name.clone()),
                mirror: None,
                ..hop.clone()
            }),
            _ => destination,
        })
    }

    /// For a run that no route has taken anywhere, and for whose service there is none.
    fn by_register(&self, sender: &Database, cause: HoldCause) -> Result<Destination, HoldCause> {
        use HoldCause::*;
        let Envelope { to_service: service, to_broker, preface, .. } = self.envelope;
        let is_here = match to_broker {
            Some(broker) => self.catalog.brokers_with(*broker).any(|its| its.options.is_broker_enabled),
            None => self.catalog.hosts_of(service.clone()).next().is_some(),
        };
        let is_lost =
            matches!(cause, NoRoute { .. } | ServiceMissing { .. } | BrokerMissing { .. } | TargetDisabled { .. });
        let is_routed = || self.matches(sender).iter().any(|route| route.service.is_some());
        let Some(register) = self.register.filter(|_| is_lost && !is_here && !is_routed()) else { return Err(cause) };
        match (register.find(service, *to_broker, preface.to_node.as_ref()), &cause) {
            // These say more.
            (
                Err(NoMemberHasIt { .. }),
                TargetDisabled { .. } | ServiceMissing { similar: Some(_), .. } | NoRoute { similar: Some(_), .. },
            ) => Err(cause),
            (Ok(found), TargetDisabled { .. }) if !found.is_enabled => Err(cause),
            (found, _) => found.map(|found| {
                let address = PeerAddress::of_member(found.name.clone());
                Destination::Peer(Hop {
                    address,
                    mirror: None,
                    broker: Some(found.broker),
                    is_guess: to_broker.is_none(),
                })
            }),
        }
    }

    /// A route to this very node by its name is a local one.
    fn address_of(&self, route: &RouteOptions) -> Option<Address> {
        match (Address::parse(&route.address)?, self.register) {
            (Address::Peer(peer), Some(register)) if peer.member() == Some(&register.own.name) => Some(Address::Local),
            (address, _) => Some(address),
        }
    }

    /// For a run from another node.
    pub fn incoming(&self, msdb: &Database) -> Result<Destination, HoldCause> {
        let Envelope { sender, to_broker, .. } = self.envelope;
        if *sender == Role::Target && to_broker.is_some_and(|guid| self.catalog.brokers_with(guid).next().is_some()) {
            return self.local(msdb, *to_broker, true);
        }
        self.by_routes(msdb, true)
    }

    fn by_routes(&self, table: &Database, is_far: bool) -> Result<Destination, HoldCause> {
        let matches = self.matches(table);
        if matches.iter().all(|route| route.service.is_none()) && (self.awaits_route)(table) {
            let (service, database) = (self.envelope.to_service.clone(), table.name.clone());
            return Err(HoldCause::RouteRequested { service, database });
        }
        let broker = self.envelope.to_broker.or_else(|| matches.first()?.broker);
        if let Some((address, mirror)) = self.pick(matches.iter().filter_map(|route| route.partners()).collect()) {
            return Ok(Destination::Peer(Hop { address, mirror: Some(mirror), broker, is_guess: false }));
        }
        let addresses: SmallVec<[Address; 2]> = matches.iter().filter_map(|route| self.address_of(route)).collect();
        let named_peers = addresses.iter().filter_map(|address| match address {
            Address::Peer(peer) => Some(peer.clone()),
            _ => None,
        });
        let peer = self.pick(named_peers.collect()).or_else(|| {
            addresses
                .contains(&Address::Transport)
                .then(|| Some(Address::leading_peer(&self.envelope.to_service)?.0))?
        });

        // With a GUID and no route at all, a database of this node is still found.
        let has_local_route = addresses.contains(&Address::Local);
        if has_local_route || (matches.is_empty() && broker.is_some()) {
            match self.local(table, broker, is_far) {
                Ok(destination) => return Ok(destination),
                Err(cause @ HoldCause::TargetDisabled { .. }) if peer.is_none() => return Err(cause),
                Err(cause) if has_local_route && peer.is_none() => return Err(self.with_route_hint(cause, table)),
                Err(_) => {}
            }
        }
        peer.map(|address| Destination::Peer(Hop { address, mirror: None, broker, is_guess: false })).ok_or_else(|| {
            HoldCause::NoRoute {
                service: self.envelope.to_service.clone(),
                database: table.name.clone(),
                similar: self.miscased_route(table),
            }
        })
    }

    /// The first step that yields any route wins.
    pub fn matches<'a>(&'a self, table: &'a Database) -> Matches<'a> {
        let with = |service, broker| -> Matches {
            let routes = table.routes.filed_under(Heading::Destination(service, broker)).map(|route| &route.options);
            routes.filter(|route| route.is_live(self.now)).collect()
        };
        let service = &*self.envelope.to_service;
        let mut named = table.routes_to(service).filter(|route| route.is_live(self.now)).peekable();

        let mut matches = Matches::new();
        if named.peek().is_some() {
            let named_with = |broker| with(Some(service), broker);
            matches = named_with(self.envelope.to_broker);
            if matches.is_empty() {
                matches = match self.envelope.to_broker {
                    Some(_) => named_with(None),
                    None => self.pick(named.map(|route| route.broker).collect()).map(named_with).unwrap_or_default(),
                };
            }
        }
        if matches.is_empty() { with(None, None) } else { matches }
    }

    /// Spreads dialogs over the candidates. One dialog always gets the same, over retries and restarts.
    fn pick<T: Clone + Eq + Hash>(&self, mut candidates: SmallVec<[T; 2]>) -> Option<T> {
        if candidates.len() > 1 {
            let mut seen = HashSet::default();
            candidates.retain(|candidate| seen.insert(candidate.clone()));
        }
        let index = self.envelope.conversation.0.as_u128().checked_rem(candidates.len() as u128)?;
        Some(candidates.swap_remove(index as usize))
    }

    /// Looks in `nearest` first, unless the run comes from another node.
    fn local(&self, nearest: &Database, broker: Option<BrokerGuid>, is_far: bool) -> Result<Destination, HoldCause> {
        let service = &self.envelope.to_service;
        let is_meant = |database: &&Database| broker.is_none_or(|broker| database.options.broker == broker);
        let first = (!is_far).then_some(nearest).filter(is_meant).into_iter();
        let with_guid = || broker.into_iter().flat_map(|broker| self.catalog.brokers_with(broker)).map(Arc::as_ref);
        let with_name = broker.is_none().then_some(service).into_iter();
        let with_name = with_name.flat_map(|service| self.catalog.hosts_of(service.clone())).map(Arc::as_ref);
        let with_name = with_name.filter(|database| !self.catalog.yields_to_original(database, service));

        let mut disabled = None;
        for database in first.clone().chain(with_guid()).chain(with_name) {
            let found = database.services.named(service).map(|service| service.id);
            match found.or_else(|| broker.and_then(|_| (self.service_of_endpoint)(database))) {
                Some(found) if database.options.is_broker_enabled => return Ok(Destination::Local(database.id, found)),
                None if database.options.is_broker_enabled || broker.is_none() => {}
                _ => disabled = disabled.or(Some(database)),
            }
        }
        Err(match (disabled, broker) {
            (Some(database), _) => HoldCause::TargetDisabled { database: database.name.clone() },
            (None, Some(broker)) if first.clone().chain(with_guid()).next().is_none() => {
                HoldCause::BrokerMissing { service: service.clone(), broker, is_far }
            }
            (None, _) => {
                let others = self.catalog.brokers().map(Arc::as_ref).filter(is_meant);
                let similar = first.chain(others).find_map(|database| database.services.similar_to(service));
                HoldCause::ServiceMissing { service: service.clone(), broker, is_far, similar }
            }
        })
    }

    fn with_route_hint(&self, mut cause: HoldCause, table: &Database) -> HoldCause {
        if let HoldCause::ServiceMissing { similar: similar @ None, .. } = &mut cause {
            *similar = self.miscased_route(table);
        }
        cause
    }

    fn miscased_route(&self, table: &Database) -> Option<String> {
        let wanted = &*self.envelope.to_service;
        let routes = table.routes.filed_under(Heading::FoldedFarService(fold(wanted)));
        routes.filter_map(|route| route.options.service.as_ref()).find(|service| *service != wanted).cloned()
    }
}

#[cfg(test)]
mod tests;
