//! One attempt to reach a peer.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use quinn::{ClientConfig, Connection, Endpoint, EndpointConfig};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::connection::{Connections, name_of};
use crate::dns::Names;
use crate::io_thread::IoThread;
use crate::join::{Token, message};
use crate::name::NodeName;
use crate::quic::{joining_config, server_name};
use crate::stream::{FrameReader, FrameWriter, Side, greet};
use crate::trust::Badge;
use crate::{Flaw, Handler, LinkError, PeerAddress, TrustLevel};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// QUIC doubles its wait after each unanswered packet. Starting fresh handshakes beside the first keeps the gaps short,
/// so a peer that comes up during an attempt is found quickly.
const HANDSHAKE_STARTS_MS: [u64; 3] = [0, 1200, 2400];
const MAX_ADDRESSES: usize = 8;

type Halves = (FrameWriter, FrameReader);

/// How to shake hands, and which of the peer's certificates to ask for.
type Manner<'a> = (&'a ClientConfig, Badge);

#[derive(Clone)]
pub struct Dialer {
    /// For each badge.
    pub configs: [ClientConfig; 3],
    pub thread: Arc<IoThread>,
    pub names: Names,
    pub connections: Connections,
    /// For what a member asks on a connection that this node has made.
    pub handler: watch::Receiver<Option<Arc<dyn Handler>>>,
}

impl Dialer {
    /// Shows one certificate after another, for as long as the peer turns out to be a stranger.
    pub async fn dial(&self, peer: &PeerAddress, widest: TrustLevel) -> Result<Halves, LinkError> {
        use LinkError::{OwnCertificateRefused, PeerCertificateRefused};
        if let Some(member) = peer.member() {
            return self.reach(member).await;
        }
        let mut outcome = self.dial_as(Badge::Folder, peer, None).await;
        for badge in [Badge::Member, Badge::Endpoint] {
            let is_stranger = matches!(
                outcome,
                Err(PeerCertificateRefused(Flaw::Untrusted) | OwnCertificateRefused(Flaw::Untrusted))
            );
            if is_stranger && self.connections.trust.credentials(badge).is_some() {
                outcome = self.dial_as(badge, peer, None).await;
                if outcome.is_ok() && badge == Badge::Endpoint && widest != TrustLevel::Guests {
                    return Err(LinkError::OutsideCluster);
                }
            }
        }
        outcome
    }

    /// A member behind NAT can be reached only on a connection that it has made.
    async fn reach(&self, member: &NodeName) -> Result<Halves, LinkError> {
        let dial = async {
            let address = self.connections.trust.address_of(member).ok_or(LinkError::NotLinked)?;
            self.dial_as(Badge::Member, &address, Some(member)).await
        };
        let quic = tokio::select! {
            biased;
            quic = self.connections.made_by(member) => quic,
            dialled = dial => return dialled,
        };
        timeout(HANDSHAKE_TIMEOUT, greet(quic, &self.connections, Side::Asking))
            .await
            .map_err(|_| LinkError::NoAnswer)?
    }

    async fn dial_as(&self, badge: Badge, peer: &PeerAddress, name: Option<&NodeName>) -> Result<Halves, LinkError> {
        let open = async |quic: Connection| {
            if name.is_some_and(|name| name_of(&quic).as_ref() != Some(name)) {
                return Err(LinkError::OtherNode);
            }
            greet(quic, &self.connections, Side::Asking).await
        };
        self.dial_any(peer, (&self.configs[badge as usize], badge), &open).await
    }

    /// Puts one request to the first node that the token pins.
    pub async fn join(&self, token: Token, request: Bytes) -> Result<Bytes, LinkError> {
        let ask = async |quic: Connection| {
            let (mut send, mut receive) = quic.open_bi().await?;
            send.write_all(&request).await?;
            send.finish().map_err(|_| LinkError::ConnectionLost)?;
            receive.read_to_end(message::MAX_BYTES).await.map(Bytes::from).map_err(|_| LinkError::ConnectionLost)
        };
        let config = joining_config(&self.connections.trust, token.clone()).map_err(|_| LinkError::Protocol)?;
        self.dial_any(&token.address, (&config, Badge::Member), &ask).await
    }

    /// Tries all the hosts of a list at once. The name of one that is down may take long not to be found.
    async fn dial_any<T>(
        &self,
        peer: &PeerAddress,
        manner: Manner<'_>,
        open: &impl AsyncFn(Connection) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        let mut attempts: FuturesUnordered<_> =
            peer.places().map(|(host, port)| self.dial_host((host, port), manner, open)).collect();
        let mut failure = LinkError::NameNotFound;
        while let Some(attempt) = attempts.next().await {
            match attempt {
                Ok(halves) => return Ok(halves),
                // A refusal says more than silence, and silence more than a name that is not found.
                Err(LinkError::NameNotFound) => {}
                Err(error) if matches!(failure, LinkError::NameNotFound | LinkError::NoAnswer) => failure = error,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    /// Tries all the host's addresses at once, and takes the first that says hello.
    async fn dial_host<T>(
        &self,
        (host, port): (&str, u16),
        (config, badge): Manner<'_>,
        open: &impl AsyncFn(Connection) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        let found = self.names.addresses(host, port).await;
        let mut failure = LinkError::NameNotFound;
        let mut handshakes = FuturesUnordered::new();
        for address in found.into_iter().take(MAX_ADDRESSES) {
            match self.endpoint_towards(address) {
                Ok(endpoint) => handshakes.extend(HANDSHAKE_STARTS_MS.map(|delay| {
                    let endpoint = endpoint.clone();
                    async move {
                        if delay > 0 {
                            sleep(Duration::from_millis(delay)).await;
                        }
                        let connecting = endpoint.connect_with(config.clone(), address, server_name(badge));
                        open(connecting.map_err(|_| LinkError::Socket(std::io::ErrorKind::AddrNotAvailable))?.await?)
                            .await
                    }
                })),
                Err(error) => failure = LinkError::Socket(error.kind()),
            }
        }
        let deadline = Instant::now() + HANDSHAKE_TIMEOUT;
        let several_addresses = handshakes.len() > HANDSHAKE_STARTS_MS.len();
        let mut refusal = None;
        loop {
            match timeout_at(deadline, handshakes.next()).await {
                Ok(Some(Ok(halves))) => return Ok(halves),
                Ok(Some(Err(LinkError::NoAnswer))) => failure = LinkError::NoAnswer,
                // A stranger at one address must not hide the peer at another.
                Ok(Some(Err(error))) if several_addresses => refusal = refusal.or(Some(error)),
                Ok(Some(Err(error))) => return Err(error),
                Ok(None) => return Err(refusal.unwrap_or(failure)),
                Err(_) => return Err(refusal.unwrap_or(LinkError::NoAnswer)),
            }
        }
    }

    /// Each connection has a socket of its own, so what a node can reach does not depend on where it listens.
    fn endpoint_towards(&self, address: SocketAddr) -> std::io::Result<Endpoint> {
        let local: IpAddr = match address.ip() {
            IpAddr::V4(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_loopback() => Ipv6Addr::LOCALHOST.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        Endpoint::new(EndpointConfig::default(), None, UdpSocket::bind((local, 0))?, self.thread.clone())
    }
}
