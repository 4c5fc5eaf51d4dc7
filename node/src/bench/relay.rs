//! A stand-in for distance: a UDP relay on loopback that delays each datagram.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

pub struct Relay(UdpSocket);

impl Relay {
    pub async fn bind() -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        // It shares a thread with the clients, and must not lose what comes while they work.
        socket2::SockRef::from(&socket).set_recv_buffer_size(16 << 20)?;
        Ok(Self(socket))
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Passes datagrams between `target` and whoever else last sent one. It ends only with an error.
    pub async fn run(&self, target: SocketAddr, delay: Duration) -> io::Error {
        let (under_way, mut arriving) = mpsc::unbounded_channel::<(Instant, SocketAddr, Vec<u8>)>();
        let take = async {
            let (mut buffer, mut client) = (vec![0; 1 << 16], target);
            loop {
                let (length, from) = self.0.recv_from(&mut buffer).await?;
                client = if from == target { client } else { from };
                let to = if from == target { client } else { target };
                under_way.send((Instant::now() + delay, to, buffer[..length].to_vec())).map_err(io::Error::other)?;
            }
        };
        let give = async {
            while let Some((due, to, datagram)) = arriving.recv().await {
                if due > Instant::now() {
                    sleep_until(due).await;
                }
                self.0.send_to(&datagram, to).await?;
            }
            io::Result::Ok(())
        };
        let ended: io::Result<()> = tokio::select! { ended = take => ended, ended = give => ended };
        ended.err().unwrap_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}
