//! The node's TCP ports.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Result, anyhow};
use tokio::net::{TcpListener, TcpSocket};

/// Room for the connection pools of many clients that come back at once after a restart.
const BACKLOG: u32 = 4096;

/// A port that is bound, and still refuses connections.
pub struct Port {
    socket: TcpSocket,
    flag: &'static str,
    address: SocketAddr,
}

impl Port {
    pub fn claim(flag: &'static str, address: SocketAddr) -> Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // The connections of a killed node linger, and must not keep it from starting again.
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Ok(Self { socket, flag, address })
        };
        bind().map_err(|cause| unusable(flag, address, cause))
    }

    pub fn listen(self) -> Result<TcpListener> {
        self.socket.listen(BACKLOG).map_err(|cause| unusable(self.flag, self.address, cause))
    }
}

fn unusable(flag: &str, address: SocketAddr, cause: io::Error) -> anyhow::Error {
    anyhow!("cannot listen on TCP {address}: {cause}; {flag} gives another address")
}

/// Reads `HOST:PORT`. Of a name's addresses it prefers one of IPv4, which more clients try.
pub fn resolve(text: &str) -> io::Result<SocketAddr> {
    text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("the name has no address"))
}

/// Where a client on this machine finds a listener, which may be on every interface.
pub fn reachable(mut listener: SocketAddr) -> SocketAddr {
    if listener.ip().is_unspecified() {
        listener.set_ip(if listener.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    listener
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn a_claimed_port_takes_connections_only_once_it_listens() {
        let port = Port::claim("--sql", resolve("127.0.0.1:0").unwrap()).unwrap();
        let address = port.socket.local_addr().unwrap();
        assert!(TcpStream::connect(address).await.is_err());
        let _listener = port.listen().unwrap();
        assert!(TcpStream::connect(address).await.is_ok());
    }
}
