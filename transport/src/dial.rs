//! One attempt to reach a peer.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use quinn::{ClientConfig, Connection, Endpoint, EndpointConfig};
use tokio::time::{Instant, sleep, timeout_at};

use crate::connection::Connections;
use crate::io_thread::IoThread;
use crate::names::Names;
use crate::quic::server_name;
use crate::stream::{FrameReader, FrameWriter, greet};
use crate::{Flaw, LinkError, PeerAddress, TrustLevel};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// QUIC doubles its wait after each unanswered packet. Starting fresh handshakes beside the first keeps the gaps short,
/// so a peer that comes up during an attempt is found quickly.
const HANDSHAKE_STARTS_MS: [u64; 3] = [0, 1200, 2400];
const MAX_ADDRESSES: usize = 8;

#[derive(Clone)]
pub struct Dialer {
    /// For each trust level.
    pub configs: [ClientConfig; 2],
    pub thread: Arc<IoThread>,
    pub names: Names,
    pub connections: Connections,
}

impl Dialer {
    /// Calls as a member of the cluster, and then as a guest if the peer turns out to be a stranger.
    pub async fn dial(&self, peer: &PeerAddress, widest: TrustLevel) -> Result<(FrameWriter, FrameReader), LinkError> {
        use LinkError::{OwnCertificateRefused, PeerCertificateRefused};
        let is_stranger = |error: &_| {
            matches!(error, PeerCertificateRefused(Flaw::Untrusted) | OwnCertificateRefused(Flaw::Untrusted))
        };
        match self.dial_in(TrustLevel::Cluster, peer).await {
            Err(error) if is_stranger(&error) && self.connections.trust.credentials(TrustLevel::Guests).is_some() => {
                let halves = self.dial_in(TrustLevel::Guests, peer).await?;
                if widest == TrustLevel::Guests { Ok(halves) } else { Err(LinkError::OutsideCluster) }
            }
            outcome => outcome,
        }
    }

    /// Tries all the hosts of a list at once. The name of one that is down may take long not to be found.
    async fn dial_in(&self, level: TrustLevel, peer: &PeerAddress) -> Result<(FrameWriter, FrameReader), LinkError> {
        let mut attempts: FuturesUnordered<_> =
            peer.places().map(|(host, port)| self.dial_host(level, host, port)).collect();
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
    async fn dial_host(
        &self,
        level: TrustLevel,
        host: &str,
        port: u16,
    ) -> Result<(FrameWriter, FrameReader), LinkError> {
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
                        greet(self.connect(level, &endpoint, address).await?, &self.connections).await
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

    async fn connect(
        &self,
        level: TrustLevel,
        endpoint: &Endpoint,
        address: SocketAddr,
    ) -> Result<Connection, LinkError> {
        let connecting = endpoint.connect_with(self.configs[level as usize].clone(), address, server_name(level));
        Ok(connecting.map_err(|_| LinkError::Socket(std::io::ErrorKind::AddrNotAvailable))?.await?)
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
