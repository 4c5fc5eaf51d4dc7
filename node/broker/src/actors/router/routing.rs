//! From a service name and a broker GUID to a database of this node or a peer, by SQL Server's matching steps.

use std::sync::Arc;

use duologue_transport::PeerAddress;
use smallvec::SmallVec;

use crate::catalog::{Address, Catalog, Database, RouteOptions, fold};
use crate::dialog::{Envelope, HoldCause};
use crate::{BrokerGuid, DatabaseId, Role, ServiceId, Timestamp};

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
}

/// The node that a dialog's runs go to, if its database spreads the far service's dialogs over several routes.
pub(crate) fn spread_to(
    catalog: &Catalog,
    sender: &Database,
    envelope: &Envelope,
    now: Timestamp,
) -> Option<PeerAddress> {
    sender.routes.iter().filter(|route| route.options.service.as_deref() == Some(&*envelope.to_service)).nth(1)?;
    match (Routing { catalog, envelope, now, service_of_endpoint: &|_| None, awaits_route: &|_| false })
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
        self.by_routes(sender, false)
    }

    /// For a run from another node.
    pub fn incoming(&self, msdb: &Database) -> Result<Destination, HoldCause> {
        let Envelope { sender, to_broker, .. } = self.envelope;
        if *sender == Role::Target && self.catalog.brokers().any(|each| Some(each.options.broker) == *to_broker) {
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
            return Ok(Destination::Peer(Hop { address, mirror: Some(mirror), broker }));
        }
        let addresses: SmallVec<[Address; 2]> =
            matches.iter().filter_map(|route| Address::parse(&route.address)).collect();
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
        peer.map(|address| Destination::Peer(Hop { address, mirror: None, broker })).ok_or_else(|| HoldCause::NoRoute {
            service: self.envelope.to_service.clone(),
            database: table.name.clone(),
            similar: self.miscased_route(table),
        })
    }

    /// The first step that yields any route wins.
    fn matches<'a>(&self, table: &'a Database) -> Matches<'a> {
        let live = || table.routes.iter().map(|route| &route.options).filter(|route| route.is_live(self.now));
        let named = || live().filter(|route| route.service.as_deref() == Some(&*self.envelope.to_service));
        let named_with = |broker| named().filter(|route| route.broker == broker).collect::<Matches>();

        let mut matches = named_with(self.envelope.to_broker);
        if matches.is_empty() {
            matches = match self.envelope.to_broker {
                Some(_) => named_with(None),
                None => self.pick(named().map(|route| route.broker).collect()).map(named_with).unwrap_or_default(),
            };
        }
        if matches.is_empty() {
            matches = live().filter(|route| route.service.is_none()).collect();
        }
        matches
    }

    /// Spreads dialogs over the candidates. One dialog always gets the same, over retries and restarts.
    fn pick<T: PartialEq>(&self, candidates: SmallVec<[T; 2]>) -> Option<T> {
        let mut distinct = SmallVec::<[T; 2]>::new();
        for candidate in candidates {
            if !distinct.contains(&candidate) {
                distinct.push(candidate);
            }
        }
        let index = self.envelope.conversation.0.as_u128().checked_rem(distinct.len() as u128)?;
        Some(distinct.swap_remove(index as usize))
    }

    /// Looks in `nearest` first, unless the run comes from another node.
    fn local(&self, nearest: &Database, broker: Option<BrokerGuid>, is_far: bool) -> Result<Destination, HoldCause> {
        let service = &self.envelope.to_service;
        let candidates = || {
            let all = (!is_far).then_some(nearest).into_iter().chain(self.catalog.brokers().map(Arc::as_ref));
            all.filter(|database| broker.is_none_or(|broker| database.options.broker == broker))
        };

        let mut disabled = None;
        for database in candidates() {
            let found = database.services.named(service).map(|service| service.id);
            match found.or_else(|| broker.and_then(|_| (self.service_of_endpoint)(database))) {
                Some(found) if database.options.is_broker_enabled => return Ok(Destination::Local(database.id, found)),
                None if database.options.is_broker_enabled || broker.is_none() => {}
                _ => disabled = disabled.or(Some(database)),
            }
        }
        Err(match (disabled, broker) {
            (Some(database), _) => HoldCause::TargetDisabled { database: database.name.clone() },
            (None, Some(broker)) if candidates().next().is_none() => {
                HoldCause::BrokerMissing { service: service.clone(), broker, is_far }
            }
            (None, _) => {
                let similar = candidates().find_map(|database| database.services.similar_to(service));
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
        let mut services = table.routes.iter().filter_map(|route| route.options.service.as_ref());
        services.find(|service| *service != wanted && fold(service) == fold(wanted)).cloned()
    }
}

#[cfg(test)]
mod tests;
