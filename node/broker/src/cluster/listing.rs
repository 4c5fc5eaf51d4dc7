//! What a member tells the others of itself: where it is, and which services it has.

use std::collections::BTreeMap;
use std::sync::Arc;

use duologue_governor::pause;
use duologue_transport::PeerAddress;
use duologue_txn::Timestamp;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::ids::BrokerGuid;

/// It must fit a request. Services beyond it can be reached by a route or a GUID.
pub(super) const MOST_BYTES: usize = 1 << 20;

/// What a name or a database takes besides its text.
const ITEM_BYTES: usize = 24;

/// The serial of the member's certificate, and then its own time.
pub(super) type Version = (u64, Timestamp);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub version: Version,
    pub places: Places,
    pub offer: Offer,
}

impl Listing {
    /// With room for its places.
    pub fn is_within_limit(&self) -> bool {
        duologue_txn::record::encode(self).len() <= MOST_BYTES + (8 << 10)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    /// Where other members can dial it.
    pub address: Option<PeerAddress>,
    /// As `HOST:PORT`.
    pub sql: Option<String>,
    /// As a URL.
    pub console: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offer {
    /// Each with whether it is enabled.
    pub brokers: BTreeMap<BrokerGuid, bool>,
    /// Each with the database that a dialog with no GUID would reach there.
    pub services: BTreeMap<Arc<str>, BrokerGuid>,
    pub is_cut_short: bool,
}

impl Offer {
    pub fn of(catalog: &Catalog) -> Self {
        let (mut offer, mut databases) = (Self::default(), Vec::from_iter(catalog.brokers()));
        databases.sort_by_key(|database| !database.options.is_broker_enabled);
        databases.truncate(MOST_BYTES / ITEM_BYTES);
        let mut bytes = databases.len() * ITEM_BYTES;
        for database in databases {
            let broker = database.options.broker;
            offer.brokers.entry(broker).or_insert(database.options.is_broker_enabled);
            for service in database.services.iter().filter(|service| !service.id.is_built_in()) {
                pause();
                if !offer.services.contains_key(&service.name) && !catalog.yields_to_original(database, &service.name) {
                    bytes += service.name.len() + ITEM_BYTES;
                    offer.is_cut_short = bytes > MOST_BYTES;
                    offer.services.extend((!offer.is_cut_short).then(|| (service.name.clone(), broker)));
                }
            }
        }
        offer
    }
}
