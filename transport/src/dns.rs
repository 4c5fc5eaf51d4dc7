//! From a peer's host name to its addresses. Nothing is cached here.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::{BoxFuture, PeerAddress};

/// Long enough for a resolver to give up on its first server and ask the second.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(7);
const RECHECK: Duration = Duration::from_secs(5);

type Lookup = dyn Fn(String, u16) -> BoxFuture<'static, Vec<SocketAddr>> + Send + Sync;

#[derive(Clone)]
pub struct Names {
    pub lookup: Arc<Lookup>,
    /// How often the name of a connected peer is looked up.
    pub recheck: Duration,
}

impl Names {
    pub fn of_the_system() -> Self {
        let lookup: Arc<Lookup> = Arc::new(|host, port| {
            Box::pin(
                async move { tokio::net::lookup_host((host, port)).await.map(Iterator::collect).unwrap_or_default() },
            )
        });
        Self { lookup, recheck: RECHECK }
    }

    /// Empty if the lookup fails.
    pub async fn addresses(&self, host: &str, port: u16) -> Vec<SocketAddr> {
        let found = match host.parse::<IpAddr>() {
            Ok(ip) => vec![SocketAddr::new(ip, port)],
            Err(_) => timeout(LOOKUP_TIMEOUT, (self.lookup)(host.to_owned(), port)).await.unwrap_or_default(),
        };
        found.into_iter().map(canonical).collect()
    }

    /// Resolves once the name leads only to other addresses. Otherwise a node that still answers at the old one would
    /// keep the connection for good. A failed lookup proves nothing, so an outage of DNS ends no connection.
    pub async fn moved_from(&self, peer: &PeerAddress, address: SocketAddr) {
        loop {
            sleep(self.recheck).await;
            let found = join_all(peer.places().map(|(host, port)| self.addresses(host, port))).await;
            if peer.member().is_none() && found.iter().all(|found| !found.is_empty() && !found.contains(&address)) {
                return;
            }
        }
    }
}

/// Turns the IPv6 spelling of an IPv4 address, which a dual-stack socket gives, into the plain one.
pub fn canonical(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}
