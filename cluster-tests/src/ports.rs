//! Loopback ports that stay a node's own while it is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

const BLOCK_SIZE: u16 = 4;

/// The ports from 20,000 to 32,000, below those that the system hands to outgoing sockets.
const BLOCKS: Range<u16> = 5000..8000;

/// Three ports in a row.
pub struct Ports {
    pub sql: SocketAddr,
    pub quic: SocketAddr,
    pub http: SocketAddr,
    /// For the other members of a replica set.
    pub members: SocketAddr,
    /// The UDP twin of the SQL port, which no node uses. Holding it keeps other tests, in any process, off the block.
    _claim: UdpSocket,
}

impl Ports {
    pub fn reserve() -> Result<Self> {
        (0..100).find_map(|_| Self::claim(rand::random_range(BLOCKS) * BLOCK_SIZE)).context("no ports are free")
    }

    fn claim(first: u16) -> Option<Self> {
        let [sql, quic, http, members] =
            [0, 1, 2, 3].map(|offset| SocketAddr::from((Ipv4Addr::LOCALHOST, first + offset)));
        let claim = UdpSocket::bind(sql).ok()?;
        let is_free = [sql, http].iter().all(|tcp| TcpListener::bind(tcp).is_ok())
            && [quic, members].iter().all(|udp| UdpSocket::bind(udp).is_ok());
        is_free.then_some(Self { sql, quic, http, members, _claim: claim })
    }

    /// The flags of `duologue serve` for these ports.
    pub fn flags(&self) -> [String; 3] {
        [format!("--sql={}", self.sql), format!("--quic={}", self.quic), format!("--http={}", self.http)]
    }
}
