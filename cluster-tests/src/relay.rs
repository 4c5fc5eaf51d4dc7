//! A bad network on loopback: a UDP relay that loses, doubles, delays and so reorders what it carries.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::net::UdpSocket;
use tokio::task::JoinSet;

const LOST: f64 = 0.03;
const DOUBLED: f64 = 0.03;
/// A late datagram is overtaken by those behind it.
const LATE: f64 = 0.05;
const LATE_MS: Range<u64> = 1..30;
/// A node calls from a new port after each restart, so those that have been silent for longest are forgotten.
const MOST_CALLERS: usize = 16;
const LARGEST_DATAGRAM: usize = 1 << 16;

/// Stands in front of one node, until it is dropped.
pub struct Relay {
    pub address: SocketAddr,
    _task: JoinSet<io::Result<()>>,
}

impl Relay {
    pub async fn start(node: SocketAddr, seed: u64) -> io::Result<Self> {
        Self::start_with(node, Weather::Bad(seed)).await
    }

    /// One that harms no datagram, but drops those that `is_cut` picks: by their caller, and whether they come from it.
    pub async fn cutting(
        node: SocketAddr,
        is_cut: impl Fn(SocketAddr, bool) -> bool + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::start_with(node, Weather::Cut(Arc::new(is_cut))).await
    }

    async fn start_with(node: SocketAddr, weather: Weather) -> io::Result<Self> {
        let front = bind().await?;
        let address = front.local_addr()?;
        Ok(Self { address, _task: JoinSet::from_iter([carry_to(node, front, weather)]) })
    }
}

struct Caller {
    address: SocketAddr,
    /// Its own socket behind the relay, by which the node's answers find their way back.
    back: Arc<UdpSocket>,
    _task: JoinSet<io::Result<()>>,
}

async fn carry_to(node: SocketAddr, front: Arc<UdpSocket>, weather: Weather) -> io::Result<()> {
    let mut callers: VecDeque<Caller> = VecDeque::new();
    let seed = if let Weather::Bad(seed) = weather { seed } else { 0 };
    let (mut rng, mut buffer) = (StdRng::seed_from_u64(seed), vec![0; LARGEST_DATAGRAM]);
    loop {
        let (length, address) = front.recv_from(&mut buffer).await?;
        let caller = match callers.iter().position(|caller| caller.address == address).and_then(|at| callers.remove(at))
        {
            Some(known) => known,
            None => {
                let back = bind().await?;
                let task = JoinSet::from_iter([carry_back(
                    back.clone(),
                    front.clone(),
                    address,
                    weather.clone(),
                    rng.random(),
                )]);
                Caller { address, back, _task: task }
            }
        };
        weather.pass(&buffer[..length], (address, true), &caller.back, node, &mut rng).await;
        callers.push_front(caller);
        callers.truncate(MOST_CALLERS);
    }
}

async fn carry_back(
    back: Arc<UdpSocket>,
    front: Arc<UdpSocket>,
    caller: SocketAddr,
    weather: Weather,
    seed: u64,
) -> io::Result<()> {
    let (mut rng, mut buffer) = (StdRng::seed_from_u64(seed), vec![0; LARGEST_DATAGRAM]);
    loop {
        let length = back.recv(&mut buffer).await?;
        weather.pass(&buffer[..length], (caller, false), &front, caller, &mut rng).await;
    }
}

/// A failed send is one more loss.
async fn mistreat(datagram: &[u8], socket: &Arc<UdpSocket>, to: SocketAddr, rng: &mut StdRng) {
    let copies = if rng.random_bool(LOST) { 0 } else { 1 + usize::from(rng.random_bool(DOUBLED)) };
    for _ in 0..copies {
        if rng.random_bool(LATE) {
            let (socket, datagram, delay) = (socket.clone(), datagram.to_vec(), rng.random_range(LATE_MS));
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis(delay)).await;
                socket.send_to(&datagram, to).await.ok();
            });
        } else {
            socket.send_to(datagram, to).await.ok();
        }
    }
}

#[derive(Clone)]
enum Weather {
    /// With its seed.
    Bad(u64),
    Cut(Arc<dyn Fn(SocketAddr, bool) -> bool + Send + Sync>),
}

impl Weather {
    async fn pass(
        &self,
        datagram: &[u8],
        (caller, is_its): (SocketAddr, bool),
        socket: &Arc<UdpSocket>,
        to: SocketAddr,
        rng: &mut StdRng,
    ) {
        match self {
            Self::Bad(_) => mistreat(datagram, socket, to, rng).await,
            Self::Cut(is_cut) if is_cut(caller, is_its) => {}
            Self::Cut(_) => _ = socket.send_to(datagram, to).await,
        }
    }
}

async fn bind() -> io::Result<Arc<UdpSocket>> {
    UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await.map(Arc::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_loses_doubles_and_reorders_on_the_way_back_too() -> io::Result<()> {
        let (caller, node) = (bind().await?, bind().await?);
        let relay = Relay::start(node.local_addr()?, 1).await?;
        for _ in 0..10 {
            caller.send_to(&[0], relay.address).await?;
        }
        let (_, back) = node.recv_from(&mut [0]).await?;

        let (mut heard, mut buffer) = (Vec::new(), [0; 2]);
        for number in 0..2000_u16 {
            node.send_to(&number.to_le_bytes(), back).await?;
            tokio::task::yield_now().await;
            while caller.try_recv(&mut buffer).is_ok() {
                heard.push(u16::from_le_bytes(buffer));
            }
        }
        let times = |number| heard.iter().filter(|its| **its == number).count();
        assert!(heard.len() > 1500 && !heard.is_sorted());
        assert!((0..1000).any(|number| times(number) == 0) && (0..1000).any(|number| times(number) == 2));
        Ok(())
    }
}
