//! The socket on which a node takes connections, and how it is moved.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use quinn::{AsyncUdpSocket, Endpoint, Runtime, ServerConfig};
use socket2::{Domain, Socket, Type};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::connection::Connections;
use crate::io_thread::IoThread;
use crate::quic::ListenerKey;
use crate::{BindError, Gate, Handler, accept};

/// How often a port that was taken is tried again.
const RETRY: Duration = Duration::from_secs(1);
/// QUIC keeps a socket for a few round trips after closing its connections, to tell the peers.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);
const RELEASE_POLL: Duration = Duration::from_millis(2);

/// Where a node is to take connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listening {
    /// At the address that the node was started with.
    Default,
    /// `None` keeps the host of the default address. `::` is every address, of IPv4 too.
    At { ip: Option<IpAddr>, port: u16 },
    /// Nothing enters the node, and nothing leaves it.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListenerStatus {
    At(SocketAddr),
    /// The address cannot be bound, and is tried again and again. Requests still leave.
    WaitingFor(SocketAddr),
    Stopped,
}

pub type Order = (Listening, oneshot::Sender<Result<(), BindError>>);

/// What every socket of the listener is set up with.
pub struct Setup {
    pub server: ServerConfig,
    pub key: ListenerKey,
    pub thread: Arc<IoThread>,
    pub gate: Arc<dyn Gate>,
    /// Callers wait until there is one.
    pub handler: watch::Sender<Option<Arc<dyn Handler>>>,
    pub connections: Connections,
}

pub struct Listener {
    pub setup: Setup,
    state: Mutex<State>,
}

struct State {
    default: SocketAddr,
    /// Where it is meant to be, whether or not it is.
    wanted: Option<SocketAddr>,
    port: Option<Port>,
}

impl Listener {
    /// Only a default address that cannot be bound is an error. Any other was stored, and the node must come up so that it
    /// can be changed.
    pub fn start(setup: Setup, default: SocketAddr, listening: Listening) -> Result<Self, BindError> {
        let listener = Self { setup, state: Mutex::new(State { default, wanted: None, port: None }) };
        let wanted = listener.address_for(listening);
        listener.state.lock().wanted = wanted;
        match wanted.map(|address| listener.bind(address)) {
            Some(Err(error)) if listening == Listening::Default => return Err(error),
            Some(Err(error)) => tracing::error!("{error}; free the port, or move the endpoint with ALTER ENDPOINT"),
            Some(Ok(_)) | None => {}
        }
        Ok(listener)
    }

    pub fn status(&self) -> ListenerStatus {
        let state = self.state.lock();
        match (&state.port, state.wanted) {
            (Some(port), _) => ListenerStatus::At(port.local),
            (None, Some(wanted)) => ListenerStatus::WaitingFor(wanted),
            (None, None) => ListenerStatus::Stopped,
        }
    }

    /// Closes its connections at once. The port is freed shortly after.
    pub fn close(&self) {
        let mut state = self.state.lock();
        (state.wanted, state.port) = (None, None);
    }

    /// Carries out one order at a time, until their sender is gone. `changed` hears of each that succeeds.
    pub async fn obey(self: Arc<Self>, mut orders: mpsc::UnboundedReceiver<Order>, changed: impl Fn(Listening)) {
        loop {
            let status = self.status();
            let missing = if let ListenerStatus::WaitingFor(address) = status { Some(address) } else { None };
            tokio::select! {
                biased;
                order = orders.recv() => {
                    let Some((listening, done)) = order else { return self.close() };
                    let _ = done.send(self.change(listening, &changed).await);
                }
                () = sleep(RETRY), if missing.is_some() => drop(missing.map(|address| self.bind(address))),
            }
            match self.status() {
                now if now == status => {}
                ListenerStatus::At(address) => tracing::info!(%address, "listening for other nodes"),
                ListenerStatus::WaitingFor(address) => tracing::error!(%address, "the port for other nodes is taken"),
                ListenerStatus::Stopped => tracing::info!("the endpoint is stopped"),
            }
        }
    }

    async fn change(&self, listening: Listening, changed: impl Fn(Listening)) -> Result<(), BindError> {
        let old = match self.address_for(listening) {
            Some(address) => self.move_to(address).await?,
            None => {
                let mut state = self.state.lock();
                state.wanted = None;
                state.port.take()
            }
        };
        changed(listening);
        release(old).await;
        Ok(())
    }

    /// Gives the port that it has left.
    async fn move_to(&self, address: SocketAddr) -> Result<Option<Port>, BindError> {
        let held = {
            let state = self.state.lock();
            state.wanted.filter(|_| state.port.is_some())
        };
        if held == Some(address) {
            return Ok(None);
        }
        match (self.bind(address), held) {
            // What stands in the way may be this listener, on an address that overlaps.
            (Err(BindError::Socket { cause, .. }), Some(held))
                if cause.kind() == io::ErrorKind::AddrInUse && held.port() == address.port() =>
            {
                let own = self.state.lock().port.take();
                release(own).await;
                self.bind(address).inspect_err(|_| drop(self.bind(held)))
            }
            (outcome, _) => outcome,
        }
    }

    /// Gives the port that the new one replaces.
    fn bind(&self, mut address: SocketAddr) -> Result<Option<Port>, BindError> {
        let port = Port::open(address, &self.setup).map_err(|cause| BindError::Socket { address, cause })?;
        let mut state = self.state.lock();
        // "Any port" is drawn once, so that the node returns to where it said that it was.
        if address.port() == 0 {
            address.set_port(port.local.port());
            state.default = address;
        }
        state.wanted = Some(address);
        Ok(state.port.replace(port))
    }

    fn address_for(&self, listening: Listening) -> Option<SocketAddr> {
        let mut address = self.state.lock().default;
        match listening {
            Listening::Default => {}
            Listening::At { ip: Some(ip), port } => address = SocketAddr::new(ip, port),
            Listening::At { ip: None, port } => address.set_port(port),
            Listening::Stopped => return None,
        }
        Some(address)
    }
}

/// A bound socket. Dropping it closes its connections.
struct Port {
    local: SocketAddr,
    endpoint: Endpoint,
    socket: Weak<dyn AsyncUdpSocket>,
    accepting: JoinHandle<()>,
}

impl Port {
    fn open(address: SocketAddr, setup: &Setup) -> io::Result<Self> {
        let socket = setup.thread.wrap_udp_socket(bind_socket(address)?)?;
        let (local, weak) = (socket.local_addr()?, Arc::downgrade(&socket));
        let (config, server) = (setup.key.config(local.port()), Some(setup.server.clone()));
        let endpoint = Endpoint::new_with_abstract_socket(config, server, socket, setup.thread.clone())?;
        let (taking, mut handler) = (endpoint.clone(), setup.handler.subscribe());
        let (gate, connections) = (setup.gate.clone(), setup.connections.clone());
        let accepting = actix_rt::spawn(async move {
            let handler = handler.wait_for(Option::is_some).await.ok().and_then(|handler| handler.clone());
            if let Some(handler) = handler {
                accept::run(taking, handler, gate, connections).await;
            }
        });
        Ok(Self { local, endpoint, socket: weak, accepting })
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.endpoint.close(0u32.into(), b"");
        self.accepting.abort();
    }
}

/// Closes a port, and waits until it can be bound again.
async fn release(port: Option<Port>) {
    let Some(socket) = port.map(|port| port.socket.clone()) else { return };
    let freed = async {
        while socket.strong_count() > 0 {
            sleep(RELEASE_POLL).await;
        }
        // The count falls just before the socket is closed, on another thread.
        sleep(RELEASE_POLL).await;
    };
    let _ = timeout(RELEASE_TIMEOUT, freed).await;
}

/// `::` takes IPv4 too, whatever the system's default is, and only IPv4 on a system without IPv6.
fn bind_socket(address: SocketAddr) -> io::Result<UdpSocket> {
    if address.ip() != Ipv6Addr::UNSPECIFIED {
        return UdpSocket::bind(address);
    }
    let Ok(socket) = Socket::new(Domain::IPV6, Type::DGRAM, None) else {
        return UdpSocket::bind((Ipv4Addr::UNSPECIFIED, address.port()));
    };
    socket.set_only_v6(false)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}
