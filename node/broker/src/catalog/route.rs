//! Routes and their addresses.

use std::sync::Arc;

use duologue_transport::PeerAddress;
use duologue_txn::Timestamp;
use duologue_txn::names::fold;
use serde::{Deserialize, Serialize};

use super::{Database, Heading};
use crate::ids::{BrokerGuid, RouteId};
use crate::limits::MAX_REMOTE_NAME_CHARS;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub id: RouteId,
    pub name: Arc<str>,
    pub options: RouteOptions,
}

impl Route {
    pub(super) fn destinations(&self) -> impl Iterator<Item = Heading<'_>> {
        let service = self.options.service.as_deref();
        let folded = service.into_iter().map(|service| Heading::FoldedFarService(fold(service)));
        let exact = std::iter::once(Heading::Destination(service, self.options.broker));
        exact.chain(service.map(Heading::FarService)).chain(folded)
    }
}

impl Database {
    /// The routes that name the service, expired ones too.
    pub fn routes_to<'a>(&'a self, service: &'a str) -> impl Iterator<Item = &'a RouteOptions> {
        self.routes.filed_under(Heading::FarService(service)).map(|route| &route.options)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RouteOptions {
    pub service: Option<String>,
    pub broker: Option<BrokerGuid>,
    /// From then on the route is still listed, but ignored.
    pub expires: Option<Timestamp>,
    /// As it was written.
    pub address: String,
    /// A second node that may have the database.
    pub mirror: Option<String>,
}

impl RouteOptions {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }

    pub(crate) fn check(&self) -> Result<(), RouteError> {
        for (option, text) in [
            ("SERVICE_NAME", self.service.as_ref()),
            ("ADDRESS", Some(&self.address)),
            ("MIRROR_ADDRESS", self.mirror.as_ref()),
        ] {
            match text.map(|text| text.chars().count()) {
                Some(0) => return Err(RouteError::Empty(option)),
                Some(length) if length > MAX_REMOTE_NAME_CHARS => return Err(RouteError::TooLong(option)),
                _ => {}
            }
        }
        if self.mirror.is_some() && (self.service.is_none() || self.broker.is_none()) {
            return Err(RouteError::MirrorWithoutBroker);
        }
        if self.broker.is_some() && self.service.is_none() {
            return Err(RouteError::BrokerWithoutService);
        }
        let parse = |text: &String| Address::parse(text).ok_or_else(|| RouteError::BadAddress(text.clone()));
        match (parse(&self.address)?, self.mirror.as_ref().map(parse).transpose()?) {
            (Address::Peer(peer), Some(Address::Peer(mirror))) if peer == mirror => Err(RouteError::MirrorIsAddress),
            (Address::Peer(_), Some(Address::Peer(_))) => Ok(()),
            (_, Some(_)) => Err(RouteError::MirrorOffNetwork),
            (Address::Transport, None) if self.service.is_some() => Err(RouteError::TransportWithService),
            (_, None) => Ok(()),
        }
    }

    /// The address and the mirror address, if the route has one.
    pub(crate) fn partners(&self) -> Option<(PeerAddress, PeerAddress)> {
        match (Address::parse(self.mirror.as_ref()?)?, Address::parse(&self.address)?) {
            (Address::Peer(mirror), Address::Peer(peer)) => Some((peer, mirror)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Local,
    Peer(PeerAddress),
    /// The service's name starts with its address.
    Transport,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("LOCAL") {
            Some(Self::Local)
        } else if text.eq_ignore_ascii_case("TRANSPORT") {
            Some(Self::Transport)
        } else if let Some((_, name)) = text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("NODE"))
        {
            Some(Self::Peer(PeerAddress::of_member(name.parse().ok()?)))
        } else {
            Self::leading_peer(&Self::with_one_scheme(text))
                .filter(|(_, path)| path.is_empty())
                .map(|(peer, _)| Self::Peer(peer))
        }
    }

    /// In a list, each address may repeat the scheme.
    fn with_one_scheme(text: &str) -> String {
        let later = text.split(',').skip(1).map(|part| Self::without_scheme(part.trim_start()).unwrap_or(part));
        text.split(',').take(1).chain(later).collect::<Vec<_>>().join(",")
    }

    fn without_scheme(text: &str) -> Option<&str> {
        let (scheme, rest) = text.split_once("://")?;
        (scheme.eq_ignore_ascii_case("QUIC") || scheme.eq_ignore_ascii_case("TCP")).then_some(rest)
    }

    /// Splits `QUIC://host:port/path`. `TCP://` names the same node, so that SQL Server's routes work unchanged.
    pub fn leading_peer(text: &str) -> Option<(PeerAddress, &str)> {
        let rest = Self::without_scheme(text)?;
        let (peer, path) = rest.split_once('/').unwrap_or((rest, ""));
        Some((peer.parse().ok()?, path))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    #[error("The route's {0} cannot be empty.")]
    Empty(&'static str),
    #[error("The route's {0} cannot be longer than {MAX_REMOTE_NAME_CHARS} characters.")]
    TooLong(&'static str),
    #[error("A route with a BROKER_INSTANCE needs a SERVICE_NAME.")]
    BrokerWithoutService,
    #[error(
        "'{0}' is not a route address. Write LOCAL, TRANSPORT, NODE://name, QUIC://host:port or TCP://host:port. For a replica set, list its members with commas."
    )]
    BadAddress(String),
    #[error("A route to TRANSPORT cannot have a SERVICE_NAME.")]
    TransportWithService,
    #[error("A route with a MIRROR_ADDRESS needs a SERVICE_NAME and a BROKER_INSTANCE.")]
    MirrorWithoutBroker,
    #[error("A route with a MIRROR_ADDRESS needs two network addresses, and takes neither LOCAL nor TRANSPORT.")]
    MirrorOffNetwork,
    #[error("A route's MIRROR_ADDRESS must differ from its ADDRESS.")]
    MirrorIsAddress,
}
