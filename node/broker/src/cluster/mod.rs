//! The cluster that this node has founded or joined: its members, their services, and the way to each.
//!
//! [`register`] is what a member knows, and [`authority`] what the first node decides. Neither does any I/O. [`herald`] keeps
//! the register current, [`answers`] serves the other members, and [`relay`] takes a request to one of them.

mod answers;
mod authority;
mod error;
mod herald;
mod joining;
mod listing;
mod register;
mod relay;
mod stored;
#[cfg(test)]
mod tests;
mod wire;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};

use duologue_governor::Mutex;
use duologue_transport::{LinkError, Network, NodeName, PeerAddress};
use duologue_txn::catalog::CommittedCatalog;
use duologue_txn::fatal::Result;
use duologue_txn::{Kernel, Timestamp};
use tokio::sync::Notify;
use uuid::Uuid;

pub(crate) use self::answers::Heard;
pub use self::error::ClusterError;
pub use self::listing::Places;
pub(crate) use self::register::Register;
use crate::catalog::Catalog;

/// What only the process knows of its node.
pub struct Site {
    /// It counts until the node founds or joins a cluster, which fixes the name.
    pub name: NodeName,
    /// Where other members reach it, unless its listener shows that.
    pub advertised: Box<dyn Fn() -> Option<PeerAddress> + Send + Sync>,
    /// The addresses of its machine.
    pub interfaces: fn() -> Vec<IpAddr>,
    pub sql: SocketAddr,
    pub http: SocketAddr,
    pub is_https: bool,
}

pub struct Member {
    pub name: NodeName,
    pub is_first: bool,
    pub is_local: bool,
    pub places: Places,
    pub services: usize,
}

/// What keeps this node from taking its full part.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Ailment {
    #[error(
        "This node has been restored, and a backup has no member's key. Remove it from the cluster, and invite it again."
    )]
    NoKey,
    #[error("This node has been removed from its cluster, or its certificate has expired. It needs a new token.")]
    Refused,
    #[error(
        "The first node, {0}, cannot be reached: {1}. Until it can, members talk only where one can dial the other."
    )]
    FirstOutOfReach(NodeName, LinkError),
    #[error("This node has more services than it can list. The others need a route or a GUID for the rest.")]
    ListingCutShort,
}

impl Ailment {
    /// It then exchanges nothing with any member.
    pub fn is_grave(&self) -> bool {
        matches!(self, Self::NoKey | Self::Refused)
    }
}

pub struct Cluster {
    kernel: Arc<Kernel>,
    network: Arc<dyn Network>,
    catalogs: Arc<CommittedCatalog<Catalog>>,
    /// `None` until the node founds or joins one.
    register: Mutex<Option<Arc<Register>>>,
    /// Not a `watch`, which wakes in a random order that no simulation could replay.
    has_changed: Notify,
    /// Held to change the register.
    turn: tokio::sync::Mutex<()>,
    site: OnceLock<Site>,
    epoch: OnceLock<Uuid>,
    contact: Mutex<herald::Contact>,
    ways: Mutex<relay::Ways>,
    /// There may be something to tell the others.
    has_news: Notify,
    /// What has been asked of the first node is to be asked again.
    interruption: Notify,
}

impl Cluster {
    pub(crate) fn open(
        kernel: Arc<Kernel>,
        network: Arc<dyn Network>,
        catalogs: Arc<CommittedCatalog<Catalog>>,
    ) -> Result<Arc<Self>> {
        let register = stored::load(&kernel.store().snapshot())?;
        register.iter().filter_map(Register::membership).for_each(|membership| network.enrol(membership));
        let (has_changed, turn, site, epoch, contact, ways, has_news, interruption) = Default::default();
        let register = Mutex::new(register.map(Arc::new));
        Ok(Arc::new(Self {
            kernel,
            network,
            catalogs,
            register,
            has_changed,
            turn,
            site,
            epoch,
            contact,
            ways,
            has_news,
            interruption,
        }))
    }

    pub(crate) fn register(&self) -> Option<Arc<Register>> {
        self.register.lock().clone()
    }

    pub(crate) async fn register_when(&self, is_ready: impl Fn(&Register) -> bool) -> Arc<Register> {
        loop {
            let changed = self.has_changed.notified();
            match self.register().filter(|register| is_ready(register)) {
                Some(register) => return register,
                None => changed.await,
            }
        }
    }

    pub(crate) fn note_catalog_change(&self) {
        self.has_news.notify_one();
    }

    /// `None` for a node that has no network and has never joined.
    pub fn name(&self) -> Option<NodeName> {
        self.register().map(|register| register.own.name.clone()).or_else(|| Some(self.site.get()?.name.clone()))
    }

    /// By name. There are none unless the node has founded or joined a cluster.
    pub fn members(&self) -> Vec<Member> {
        let Some(register) = self.register() else { return Vec::new() };
        let member = |(name, listing): (&NodeName, &listing::Listing)| Member {
            name: name.clone(),
            is_first: *name == register.own.first,
            is_local: *name == register.own.name,
            places: Places { address: register.address_of(name), ..listing.places.clone() },
            services: listing.offer.services.len(),
        };
        register.members().map(member).collect()
    }

    pub fn certificate_expiry(&self) -> Option<Timestamp> {
        Some(self.register()?.own.certificate.facts().expires.into())
    }

    pub fn ailment(&self) -> Option<Ailment> {
        let register = self.register()?;
        let is_cut_short = register.listing_of(&register.own.name).is_some_and(|own| own.offer.is_cut_short);
        match self.contact.lock().failure.clone() {
            _ if register.key.is_none() && !register.is_first() => Some(Ailment::NoKey),
            Some(LinkError::OwnCertificateRefused(_)) => Some(Ailment::Refused),
            Some(failure) => Some(Ailment::FirstOutOfReach(register.own.first.clone(), failure)),
            None => is_cut_short.then_some(Ailment::ListingCutShort),
        }
    }

    /// Stores and publishes what `change` makes of the register.
    async fn replace<T>(&self, change: impl FnOnce(&mut Option<Register>) -> T) -> Result<T> {
        let _turn = self.turn.lock().await;
        let old = self.register();
        let mut new = old.as_deref().cloned();
        let outcome = change(&mut new);
        let Some((batch, new)) = new.map(|new| (stored::changes(old.as_deref(), &new), new)) else {
            return Ok(outcome);
        };
        if !batch.is_empty() {
            self.kernel.commit(batch)?;
            new.membership().into_iter().for_each(|membership| self.network.enrol(membership));
            *self.register.lock() = Some(Arc::new(new));
            self.has_changed.notify_waiters();
        }
        Ok(outcome)
    }

    /// Likewise. `None` if the node is in no cluster.
    async fn change<T>(&self, change: impl FnOnce(&mut Register) -> T) -> Result<Option<T>> {
        self.replace(|register| register.as_mut().map(change)).await
    }
}
