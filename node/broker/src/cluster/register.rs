//! All that a member knows of its cluster, as a plain value: who belongs to it, and what each has listed.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use duologue_transport::join::message::Digest;
use duologue_transport::join::{Certificate, Membership, PrivateKey};
use duologue_transport::{NodeName, PeerAddress};
use duologue_txn::record;
use serde::{Deserialize, Serialize};

use super::authority::Authority;
use super::listing::{Listing, Version};
use crate::dialog::HoldCause;
use crate::ids::BrokerGuid;

/// So many of the members that have one service are named in a status.
const MOST_NAMED: usize = 20;

#[derive(Clone)]
pub(crate) struct Register {
    pub own: Own,
    /// `None` after a restore, since no backup has it.
    pub key: Option<PrivateKey>,
    /// Removed members too.
    pub entries: BTreeMap<NodeName, Entry>,
    /// Counts the changes to the entries since the node started.
    pub revision: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Own {
    pub name: NodeName,
    pub first: NodeName,
    /// As the token gave it. At the first node, as its latest token did.
    pub first_address: PeerAddress,
    pub authority_certificate: Certificate,
    pub certificate: Certificate,
    /// Of the token that it has joined with.
    pub token: Option<Digest>,
    /// Only the first node has it.
    pub authority: Option<Authority>,
}

/// The CA's word on a name. It is signed, so any member can pass it on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub name: NodeName,
    /// Certificates with a lower serial are revoked. Of two standings, the one with the greater counts.
    pub valid_from: u64,
    pub is_removed: bool,
    pub signature: Bytes,
}

impl Standing {
    pub fn signed_part(&self) -> Bytes {
        record::encode(&("duologue standing", &self.name, self.valid_from, self.is_removed))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub standing: Standing,
    pub listing: Arc<Listing>,
    /// The register's, when this last changed.
    #[serde(skip)]
    pub revision: u64,
}

impl Register {
    pub fn is_first(&self) -> bool {
        self.own.authority.is_some()
    }

    pub fn members(&self) -> impl Iterator<Item = (&NodeName, &Listing)> + Clone {
        self.entries
            .values()
            .filter(|entry| !entry.standing.is_removed)
            .map(|entry| (&entry.standing.name, &*entry.listing))
    }

    pub fn listing_of(&self, name: &NodeName) -> Option<&Arc<Listing>> {
        self.entries.get(name).filter(|entry| !entry.standing.is_removed).map(|entry| &entry.listing)
    }

    pub fn version_of(&self, name: &NodeName) -> Version {
        self.listing_of(name).map(|listing| listing.version).unwrap_or_default()
    }

    pub fn address_of(&self, name: &NodeName) -> Option<PeerAddress> {
        let listed = self.listing_of(name).and_then(|listing| listing.places.address.as_ref());
        PeerAddress::union(listed.into_iter().chain((*name == self.own.first).then_some(&self.own.first_address)))
    }

    /// Ignores one that is old, or that the CA has not signed.
    pub fn take_standing(&mut self, standing: Standing) {
        let known = self.entries.get(&standing.name);
        if known.is_none_or(|known| known.standing.valid_from < standing.valid_from)
            && self.own.authority_certificate.verifies(&standing.signed_part(), &standing.signature)
        {
            let listing = known.filter(|_| !standing.is_removed).map(|known| known.listing.clone()).unwrap_or_default();
            self.revision += 1;
            self.entries.insert(standing.name.clone(), Entry { standing, listing, revision: self.revision });
        }
    }

    /// Ignores one that is old, or is of no member.
    pub fn take_listing(&mut self, name: &NodeName, listing: Arc<Listing>) {
        let entry = self.entries.get_mut(name);
        if let Some(entry) = entry.filter(|entry| !entry.standing.is_removed && entry.listing.version < listing.version)
        {
            self.revision += 1;
            (entry.listing, entry.revision) = (listing, self.revision);
        }
    }

    /// `None` if it has no key.
    pub fn membership(&self) -> Option<Membership> {
        let names = self.members().map(|(name, _)| name).chain([&self.own.first]);
        Some(Membership {
            authority: self.own.authority_certificate.clone(),
            certificate: self.own.certificate.clone(),
            key: self.key.clone()?,
            is_first: self.is_first(),
            valid_from: self.entries.iter().map(|(name, entry)| (name.clone(), entry.standing.valid_from)).collect(),
            addresses: names.filter_map(|name| Some((name.clone(), self.address_of(name)?))).collect(),
        })
    }

    /// For a database of this node. Its peers would take it and a running copy for one that keeps going back in time.
    pub fn check_unique(&self, broker: BrokerGuid) -> Result<(), HoldCause> {
        let others = self
            .members()
            .filter(|(name, listing)| **name != self.own.name && listing.offer.brokers.get(&broker) == Some(&true));
        let mut nodes: Vec<_> = others.take(MOST_NAMED).map(|(name, _)| name.clone()).collect();
        if nodes.is_empty() {
            return Ok(());
        }
        nodes.insert(0, self.own.name.clone());
        Err(HoldCause::GuidShared { broker, nodes })
    }

    /// Whether the member has a service of that name, and not the database.
    pub fn has_namesake(&self, member: &NodeName, service: &str, broker: BrokerGuid) -> bool {
        self.listing_of(member)
            .is_some_and(|its| its.offer.services.contains_key(service) && !its.offer.brokers.contains_key(&broker))
    }

    /// The other member that has the service, or else the database with this GUID. `last` is the node that the dialog has
    /// heard from, which counts unless the database has moved.
    pub fn find(
        &self,
        service: &Arc<str>,
        broker: Option<BrokerGuid>,
        last: Option<&NodeName>,
    ) -> Result<Found<'_>, HoldCause> {
        let found = |(name, listing): (_, &Listing)| {
            let broker = broker.or_else(|| listing.offer.services.get(service).copied())?;
            Some(Found { name, broker, is_enabled: *listing.offer.brokers.get(&broker)? })
        };
        let last = last.filter(|last| **last != self.own.name).and_then(|last| self.entries.get(last));
        let last = last.filter(|entry| !entry.standing.is_removed).map(|entry| (&entry.standing.name, &*entry.listing));
        if let Some(found) = last.and_then(found).filter(|found| found.is_enabled) {
            return Ok(found);
        }
        let mut hosts: Vec<_> = self.members().filter(|(name, _)| **name != self.own.name).filter_map(found).collect();
        if hosts.iter().any(|host| host.is_enabled) {
            hosts.retain(|host| host.is_enabled);
        }
        match (&hosts[..], last.zip(broker)) {
            ([only], _) => Ok(*only),
            // Its listing has yet to come.
            ([], Some(((name, _), broker))) => Ok(Found { name, broker, is_enabled: false }),
            ([], None) => Err(HoldCause::NoMemberHasIt { service: service.clone(), broker }),
            (several, _) => {
                let nodes = several.iter().take(MOST_NAMED).map(|host| host.name.clone()).collect();
                if several.iter().all(|host| host.broker == several[0].broker) {
                    return Err(HoldCause::GuidShared { broker: several[0].broker, nodes });
                }
                Err(HoldCause::SeveralMembersHaveIt { service: service.clone(), nodes, count: several.len() })
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Found<'a> {
    pub name: &'a NodeName,
    pub broker: BrokerGuid,
    pub is_enabled: bool,
}
