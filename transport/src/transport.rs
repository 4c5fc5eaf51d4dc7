//! A node's listener and its links.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use actix::{Actor, Addr};
use actix_rt::{Arbiter, ArbiterHandle};
use bytes::Bytes;
use parking_lot::Mutex;
use quinn::Endpoint;
use tokio::sync::oneshot;

use crate::dial::Dialer;
use crate::io_thread::IoThread;
use crate::link::{Event, Link};
use crate::{BindError, BoxFuture, Gate, Handler, Identity, LinkError, MAX_PAYLOAD, Network, PeerAddress};
use crate::{accept, quic};

/// The real [`Network`]. It can be used from any thread; dropping the last clone closes it.
#[derive(Clone)]
pub struct Transport(Arc<Shared>);

pub(crate) struct Shared {
    local_addr: SocketAddr,
    arbiter: ArbiterHandle,
    gate: Arc<dyn Gate>,
    open: Mutex<Option<Open>>,
}

struct Open {
    listener: Endpoint,
    dialer: Dialer,
    links: HashMap<PeerAddress, LinkEntry>,
}

struct LinkEntry {
    link: Addr<Link>,
    requests_sent: u64,
}

impl Transport {
    /// Must be called on an arbiter. The links, the handler and the gate run there.
    pub fn bind(address: SocketAddr, identity: &Identity, gate: Arc<dyn Gate>) -> Result<Self, BindError> {
        let socket_error = |cause| BindError::Socket { address, cause };
        let server = quic::server_config(identity).map_err(BindError::Tls)?;
        let client = quic::client_config(identity).map_err(BindError::Tls)?;
        let socket = UdpSocket::bind(address).map_err(socket_error)?;
        let local_addr = socket.local_addr().map_err(socket_error)?;
        let thread = IoThread::start().map_err(BindError::Thread)?;
        let config = quic::listener_config(identity, local_addr.port());
        let listener = Endpoint::new(config, Some(server), socket, thread.clone()).map_err(socket_error)?;
        let open = Open { listener, dialer: Dialer { config: client, thread }, links: HashMap::new() };
        Ok(Self(Arc::new(Shared { local_addr, arbiter: Arbiter::current(), gate, open: Mutex::new(Some(open)) })))
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.0.local_addr
    }

    /// Starts accepting connections, until the transport is closed.
    pub fn serve(&self, handler: Arc<dyn Handler>) {
        if let Some(open) = &*self.0.open.lock() {
            self.0.arbiter.spawn(accept::run(open.listener.clone(), handler, self.0.gate.clone()));
        }
    }

    /// Closes every connection. Outstanding and later requests fail, and the port is freed shortly after.
    pub fn close(&self) {
        self.0.open.lock().take();
    }
}

impl Network for Transport {
    fn request(&self, to: &PeerAddress, payload: Bytes) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        if payload.len() > MAX_PAYLOAD {
            return Box::pin(std::future::ready(Err(LinkError::TooLarge)));
        }
        let (caller, response) = oneshot::channel();
        if let Some(Open { dialer, links, .. }) = &mut *self.0.open.lock() {
            let entry = links.entry(to.clone()).or_insert_with(|| {
                let link = Link::new(to.clone(), dialer.clone(), self.0.gate.clone(), Arc::downgrade(&self.0));
                LinkEntry { link: Link::start_in_arbiter(&self.0.arbiter, |_| link), requests_sent: 0 }
            });
            entry.requests_sent += 1;
            entry.link.do_send(Event::Request(payload, caller));
        }
        Box::pin(async { response.await.unwrap_or(Err(LinkError::Closed)) })
    }
}

impl Shared {
    /// Forgets an idle link, unless a request is on its way to it. Returns whether the link may stop.
    pub fn retire(&self, peer: &PeerAddress, requests_seen: u64) -> bool {
        let Some(Open { links, .. }) = &mut *self.open.lock() else { return true };
        let mailbox_empty = links.get(peer).is_none_or(|entry| entry.requests_sent == requests_seen);
        if mailbox_empty {
            links.remove(peer);
        }
        mailbox_empty
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.listener.close(0u32.into(), b"");
        self.links.values().for_each(|entry| entry.link.do_send(Event::Close));
    }
}
