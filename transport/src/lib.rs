//! Requests and responses between nodes, over QUIC with mutual TLS. Internal to Duologue.
//!
//! Payloads are opaque here: this crate knows no dialog, and never sends a request twice. A request that failed may
//! or may not have arrived, so retries and duplicate removal are the caller's.
//!
//! Read [`Network`], [`Handler`] and [`Gate`] first, then [`Transport`], which joins them to sockets. [`frame`] is the
//! wire format, and `link::state` holds the rules for batching, flow control and reconnecting.

mod accept;
mod address;
pub mod certs;
mod connection;
mod dial;
mod dns;
mod error;
pub mod frame;
mod io_thread;
pub mod join;
mod link;
mod listener;
mod name;
pub mod preface;
mod quic;
mod stream;
#[cfg(test)]
mod tests;
mod transport;
mod trust;

use std::time::SystemTime;

pub use address::{AddressError, PeerAddress};
use bytes::Bytes;
pub use certs::{CertError, Identity};
pub use connection::{ConnectionReport, PeerReport, Totals, Traffic};
pub use error::{BindError, Flaw, LinkError};
pub use frame::MAX_PAYLOAD;
pub use futures_util::future::BoxFuture;
pub use link::Lane;
pub use listener::{ListenerStatus, Listening};
pub use name::{NameError, NodeName};
pub use transport::Transport;
pub use trust::{Admitted, EXPIRY_NOTICE, Guests, TrustLevel};

/// The way to other nodes.
pub trait Network: Send + Sync {
    /// Queues a request at once, whether or not the future is polled. The requests of one lane leave in call order, and
    /// a lane with much to send delays no other. The queue is not bounded: the caller limits what it has outstanding.
    ///
    /// The payload goes only to a peer whose trust level is no wider than `widest`.
    fn request(
        &self,
        lane: Lane,
        to: &PeerAddress,
        widest: TrustLevel,
        payload: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, LinkError>>;

    /// Moves, stops or starts the listener. Changes are made in call order, whether or not the future is polled. One that
    /// fails leaves things as they were. A network without a listener has nothing to do.
    fn listen(&self, _wanted: Listening) -> BoxFuture<'static, Result<(), BindError>> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Replaces the peers that are trusted besides the cluster.
    fn admit(&self, _guests: Option<Guests>) {}

    /// Replaces what is known of the cluster that the node has joined.
    fn enrol(&self, _membership: join::Membership) {}

    /// Whether a connection with the member is open, whichever of the two has made it.
    fn is_linked(&self, _member: &NodeName) -> bool {
        false
    }

    /// Puts a request to the first node that the token pins, with no certificate of its own.
    fn join(&self, _token: &join::Token, _request: Bytes) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        Box::pin(std::future::ready(Err(LinkError::Offline)))
    }

    /// When the cluster will stop trusting this node.
    fn certificate_expiry(&self) -> Option<SystemTime> {
        None
    }

    /// Whether the node's own copy of the revocation list has its certificate.
    fn is_revoked(&self) -> bool {
        false
    }

    fn listener(&self) -> ListenerStatus {
        ListenerStatus::Stopped
    }

    /// The open connections, dialled and accepted, oldest first.
    fn connections(&self) -> Vec<ConnectionReport> {
        Vec::new()
    }

    fn peers(&self) -> Vec<PeerReport> {
        Vec::new()
    }
}

/// The network of a node that has none.
pub struct Offline;

impl Network for Offline {
    fn request(
        &self,
        _: Lane,
        _: &PeerAddress,
        _: TrustLevel,
        _: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        Box::pin(std::future::ready(Err(LinkError::Offline)))
    }
}

/// Who has sent a request, as its certificate shows.
#[derive(Clone, Debug)]
pub struct Caller {
    pub level: TrustLevel,
    /// `None` for a guest.
    pub name: Option<NodeName>,
    /// That of its certificate, if it is a member of the joined cluster.
    pub serial: Option<u64>,
    /// Where it is seen from here.
    pub ip: Option<std::net::IpAddr>,
}

impl Caller {
    /// One of which no more is known.
    pub const fn unnamed(level: TrustLevel) -> Self {
        Self { level, name: None, serial: None, ip: None }
    }

    pub fn member(&self) -> Option<&NodeName> {
        self.serial.and(self.name.as_ref())
    }
}

/// Answers the requests of other nodes.
pub trait Handler: Send + Sync {
    /// Called in arrival order for each connection. Responses go back as they complete, in any order.
    /// The future runs to its end even if the connection is lost.
    fn handle(&self, from: &Caller, payload: Bytes) -> BoxFuture<'static, Bytes>;

    /// For a caller that has no certificate, and so may be anyone.
    fn handle_join(&self, _request: Bytes) -> BoxFuture<'static, Bytes> {
        Box::pin(std::future::ready(Bytes::new()))
    }
}

/// Holds back what is about to leave the node until the state that it speaks of is durable.
pub trait Gate: Send + Sync {
    /// Called after a batch of requests or responses has been collected. The batch is written once this resolves.
    fn open(&self) -> BoxFuture<'static, ()>;
}
