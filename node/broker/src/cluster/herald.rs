//! Keeps the register current. A member tells the first node of itself, and hears from it of the others. While that is out
//! of reach, members tell each other.
//!
//! The request for news is always out, which also keeps the link open for the first node to use.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use duologue_transport::{LinkError, ListenerStatus, NodeName, PeerAddress};
use duologue_txn::fatal::Result;
use tokio::time::{Instant, sleep, timeout};

use super::listing::{Listing, Offer, Places, Version};
use super::register::Register;
use super::wire::{Cursor, News, Request, Tidings};
use super::{Cluster, ClusterError, Site};

/// A script's DDL is told together.
const BURST: Duration = Duration::from_millis(50);

const RETRY: Duration = Duration::from_millis(250);
const RETRY_IF_REFUSED: Duration = Duration::from_secs(30);

/// Shorter than an unused link stays open, so that a member behind NAT can still be reached by those that it can dial.
const ROUND_WITHOUT_FIRST: Duration = Duration::from_secs(10);

/// Nothing says when a set's addresses change.
const LONGEST_REST: Duration = Duration::from_secs(60);
const RENEWAL_LOOK: Duration = Duration::from_hours(1);
const INTRODUCTION: Duration = Duration::from_secs(2);

/// Each has its signature checked.
const MOST_NEW_STANDINGS: usize = super::authority::MOST_MEMBERS;

/// How this node stands with the others.
#[derive(Default)]
pub(super) struct Contact {
    /// Why the first node is out of reach.
    pub failure: Option<LinkError>,
    seen_at: Option<IpAddr>,
    /// Which of this node's listings each has.
    told: BTreeMap<NodeName, Version>,
}

impl Cluster {
    /// Until this is called, the node tells and asks nothing.
    pub fn serve(self: &Arc<Self>, site: Site) {
        if self.site.set(site).is_ok() {
            self.ailment().inspect(|ailment| tracing::warn!("{ailment}"));
            let cluster = self.clone();
            self.kernel.spawn(async move {
                let ended = tokio::try_join!(biased; cluster.keep_key(), cluster.announce(), cluster.listen());
                cluster.kernel.stop_if(ended.map(drop));
            });
        }
    }

    /// Waits, for a short while at most, until the first node has this node's listing, and has sent the others'.
    pub async fn until_introduced(&self) {
        let is_unknown = |register: Arc<Register>| {
            register.version_of(&register.own.name) == Version::default() || !self.has_told(&register.own.first)
        };
        let deadline = Instant::now() + INTRODUCTION;
        while self.register().is_some_and(is_unknown) && Instant::now() < deadline {
            sleep(BURST / 5).await;
        }
    }

    async fn keep_key(&self) -> Result<()> {
        loop {
            let register = self.register_when(|register| register.key.is_some() || register.is_first()).await;

            if register.key.is_none() || register.own.certificate.is_due_for_renewal(self.kernel.store().clock().now())
            {
                match self.renew().await {
                    Ok(()) => tracing::info!("the node has a new key and certificate for its cluster"),
                    Err(ClusterError::Fatal(fatal)) => return Err(fatal),
                    Err(error) => tracing::warn!(%error, "the node's certificate for its cluster is not renewed yet"),
                }
            }
            sleep(RENEWAL_LOOK).await;
        }
    }

    async fn announce(self: &Arc<Self>) -> Result<()> {
        let mut rest = RETRY;
        loop {
            let register = self.register_when(|register| register.key.is_some()).await;
            let (Some(site), own) = (self.site.get(), &register.own) else { return Ok(()) };
            let known = register.listing_of(&own.name).cloned().unwrap_or_default();
            let (places, offer) = (self.places(site, &register, &known), Offer::of(&self.catalogs.get()));
            if (&places, &offer, own.certificate.serial()) != (&known.places, &known.offer, known.version.0) {
                let version =
                    (own.certificate.serial(), self.kernel.now().max(known.version.1.plus(Duration::from_millis(1))));
                self.change(|register| register.take_listing(&own.name, Arc::new(Listing { version, places, offer })))
                    .await?;
            }
            rest = LONGEST_REST.min(2 * rest);
            let wait = if register.is_first() {
                rest
            } else if self.contact.lock().failure.is_some() {
                self.tell_the_others(&register);
                ROUND_WITHOUT_FIRST
            } else if self.has_told(&own.first) || self.tell(&own.first).await? {
                rest
            } else {
                RETRY
            };
            timeout(wait, self.has_news.notified()).await.ok();
            sleep(BURST).await;
        }
    }

    fn places(&self, site: &Site, register: &Register, known: &Listing) -> Places {
        let seen_at = self.contact.lock().seen_at;
        let address = (site.advertised)().or_else(|| match (self.network.listener(), seen_at) {
            (ListenerStatus::At(listener), Some(ip)) if listener.ip().is_unspecified() => {
                Some(SocketAddr::new(ip, listener.port()).into())
            }
            (ListenerStatus::At(listener), None) if listener.ip().is_unspecified() => known.places.address.clone(),
            (ListenerStatus::At(listener), Some(ip)) if listener.ip().is_loopback() && !ip.is_loopback() => None,
            (ListenerStatus::At(listener), _) => Some(listener.into()),
            (ListenerStatus::WaitingFor(_) | ListenerStatus::Stopped, _) => None,
        });
        let own = address.as_ref().or(register.is_first().then_some(&register.own.first_address));
        let host = own.and_then(|own| Some(own.places().next()?.0.to_owned())).or(seen_at.map(|ip| ip.to_string()));
        let shown = |listener: SocketAddr| match &host {
            Some(host) if listener.ip().is_unspecified() => PeerAddress::new(host, listener.port()).to_string(),
            _ => listener.to_string(),
        };
        let console = format!("{}://{}", if site.is_https { "https" } else { "http" }, shown(site.http));
        Places { sql: Some(shown(site.sql)), console: Some(console), address }
    }

    fn has_told(&self, peer: &NodeName) -> bool {
        let version = self.register().map(|register| register.version_of(&register.own.name));
        self.contact.lock().told.get(peer).copied() >= version
    }

    fn tell_the_others(self: &Arc<Self>, register: &Register) {
        for (name, _) in
            register.members().filter(|(name, _)| ![&register.own.name, &register.own.first].contains(name))
        {
            let (cluster, name) = (self.clone(), name.clone());
            self.kernel.spawn(async move { cluster.kernel.stop_if(cluster.tell(&name).await.map(drop)) });
        }
    }

    /// False if it has not got through.
    async fn tell(&self, peer: &NodeName) -> Result<bool> {
        let Some(tidings) = self.tidings_for(peer) else { return Ok(false) };
        let Ok(theirs) = self.ask(peer, &Request::Tell(tidings)).await else { return Ok(false) };
        self.take_tidings(peer, theirs).await.map(|()| self.has_told(peer))
    }

    pub(super) fn tidings_for(&self, peer: &NodeName) -> Option<Tidings> {
        let register = self.register()?;
        Some(Tidings {
            listing: register.listing_of(&register.own.name).filter(|_| !self.has_told(peer)).cloned(),
            has: register.version_of(peer),
            standings: register.entries.values().map(|entry| entry.standing.clone()).collect(),
        })
    }

    /// A member speaks only for itself.
    pub(super) async fn take_tidings(
        &self,
        peer: &NodeName,
        Tidings { listing, has, standings }: Tidings,
    ) -> Result<()> {
        self.contact.lock().told.insert(peer.clone(), has);
        let take = |register: &mut Register| {
            standings
                .into_iter()
                .take(register.entries.len() + MOST_NEW_STANDINGS)
                .for_each(|standing| register.take_standing(standing));
            listing
                .filter(|listing| listing.is_within_limit())
                .into_iter()
                .for_each(|listing| register.take_listing(peer, listing));
        };
        self.change(take).await.map(drop)
    }

    async fn listen(&self) -> Result<()> {
        let (mut after, mut waits) = (Cursor::default(), false);
        loop {
            let register = self.register_when(|register| register.key.is_some() && !register.is_first()).await;
            let (own, request) = (&register.own, Request::Listen { after, waits });
            let answer = tokio::select! {
                biased;
                () = self.interruption.notified() => { waits = false; continue }
                answer = self.ask(&own.first, &request) => answer,
            };
            match answer {
                Ok(News { entries, cursor, seen_at }) => {
                    self.change(|register| {
                        for entry in entries {
                            let name = entry.standing.name.clone();
                            register.take_standing(entry.standing);
                            register.take_listing(&name, entry.listing);
                        }
                    })
                    .await?;
                    self.note_answer(&own.first, seen_at, cursor.epoch != after.epoch);
                    (after, waits) = (cursor, true);
                }
                // A link that has merely been lost is tried once more before the first node is given up.
                Err(_) if std::mem::take(&mut waits) => {}
                Err(failure) => {
                    let pause =
                        if matches!(failure, LinkError::OwnCertificateRefused(_)) { RETRY_IF_REFUSED } else { RETRY };
                    self.note_failure(failure);
                    timeout(pause, self.interruption.notified()).await.ok();
                }
            }
        }
    }

    /// A first node that has started anew may have been restored, and so is told all again.
    fn note_answer(&self, first: &NodeName, seen_at: Option<IpAddr>, is_new_epoch: bool) {
        let mut contact = self.contact.lock();
        let is_back = contact.failure.take().is_some();
        if is_new_epoch {
            contact.told.remove(first);
        }
        if is_back {
            tracing::info!(%first, "the first node answers again");
        }
        if std::mem::replace(&mut contact.seen_at, seen_at) != seen_at || is_new_epoch || is_back {
            self.has_news.notify_one();
        }
    }

    fn note_failure(&self, failure: LinkError) {
        let was_refused = self.ailment() == Some(super::Ailment::Refused);
        let is_new = self.contact.lock().failure.replace(failure).is_none();
        if let Some(ailment) = self.ailment().filter(|now| is_new || (*now == super::Ailment::Refused && !was_refused))
        {
            tracing::warn!("{ailment}");
            self.has_news.notify_one();
        }
    }
}
