//! A node's listener and its links.

use std::collections::HashMap;
use std::future::ready;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::SystemTime;

use actix::{Actor, Addr};
use actix_rt::{Arbiter, ArbiterHandle};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use crate::connection::Connections;
use crate::dial::Dialer;
use crate::dns::Names;
use crate::io_thread::IoThread;
use crate::join::{Membership, Token};
use crate::link::{Event, Link, LinkKey};
use crate::listener::{Listener, Order, Setup};
use crate::name::NodeName;
use crate::quic::{self, ListenerKey};
use crate::trust::{Badge, Trust};
use crate::{
    BindError, BoxFuture, Caller, ConnectionReport, Gate, Guests, Handler, Identity, Lane, LinkError, ListenerStatus,
    Listening, MAX_PAYLOAD, Network, PeerAddress, PeerReport, TrustLevel,
};

/// The real [`Network`]. It can be used from any thread; dropping the last clone closes it.
#[derive(Clone)]
pub struct Transport(Arc<Shared>);

pub(crate) struct Shared {
    arbiter: ArbiterHandle,
    listener: Arc<Listener>,
    open: Mutex<Option<Open>>,
}

struct Open {
    orders: mpsc::UnboundedSender<Order>,
    is_stopped: bool,
    dialer: Dialer,
    links: HashMap<LinkKey, LinkEntry>,
}

struct LinkEntry {
    link: Addr<Link>,
    requests_sent: u64,
}

impl Transport {
    /// Must be called on an arbiter. The links, the handler and the gate run there.
    pub fn open(
        default: SocketAddr,
        listening: Listening,
        identity: &Identity,
        gate: Arc<dyn Gate>,
    ) -> Result<Self, BindError> {
        Self::open_with(default, listening, identity, gate, Names::of_the_system())
    }

    pub(crate) fn open_with(
        default: SocketAddr,
        listening: Listening,
        identity: &Identity,
        gate: Arc<dyn Gate>,
        names: Names,
    ) -> Result<Self, BindError> {
        let trust = Trust::new(identity.clone());
        let server = quic::server_config(&trust).map_err(BindError::Tls)?;
        let config = |badge| quic::client_config(&trust, badge).map_err(BindError::Tls);
        let configs = [config(Badge::Folder)?, config(Badge::Member)?, config(Badge::Endpoint)?];
        let (thread, connections) = (IoThread::start().map_err(BindError::Thread)?, Connections::new(trust));
        let (key, handler) = (ListenerKey::of(identity), watch::Sender::new(None));
        let dialer = Dialer {
            configs,
            thread: thread.clone(),
            names,
            connections: connections.clone(),
            handler: handler.subscribe(),
        };
        let setup = Setup { server, key, thread, gate, handler, connections };
        let listener = Arc::new(Listener::start(setup, default, listening)?);

        let (orders, ordered) = mpsc::unbounded_channel();
        let open = Open { orders, is_stopped: listening == Listening::Stopped, dialer, links: HashMap::new() };
        let shared =
            Arc::new(Shared { arbiter: Arbiter::current(), listener: listener.clone(), open: Mutex::new(Some(open)) });
        let transport = Arc::downgrade(&shared);
        actix_rt::spawn(async move {
            let connections = listener.setup.connections.clone();
            let obey = listener.obey(ordered, move |listening| {
                if let Some(transport) = transport.upgrade() {
                    transport.set_stopped(listening == Listening::Stopped);
                }
            });
            tokio::select! {
                () = obey => {}
                () = connections.trust.keep_current(&connections) => {}
            }
        });
        Ok(Self(shared))
    }

    /// Starts accepting connections, wherever the listener is now or later.
    pub fn serve(&self, handler: Arc<dyn Handler>) {
        self.0.listener.setup.handler.send_replace(Some(handler));
    }

    fn trust(&self) -> &Trust {
        &self.0.listener.setup.connections.trust
    }

    /// Has the certificate files read now. They are also read whenever they change.
    pub fn reload_certificates(&self) {
        self.trust().reload.notify_one();
    }

    /// Closes every connection. Outstanding and later requests fail, and the port is freed shortly after.
    pub fn close(&self) {
        self.0.open.lock().take();
        self.0.listener.close();
        // The handler may hold this transport.
        self.0.listener.setup.handler.send_replace(None);
    }
}

impl Network for Transport {
    fn request(
        &self,
        lane: Lane,
        to: &PeerAddress,
        widest: TrustLevel,
        payload: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        if payload.len() > MAX_PAYLOAD {
            return Box::pin(ready(Err(LinkError::TooLarge)));
        }
        let (caller, response) = oneshot::channel();
        if let Some(Open { is_stopped, dialer, links, .. }) = &mut *self.0.open.lock() {
            if *is_stopped {
                return Box::pin(ready(Err(LinkError::EndpointStopped)));
            }
            // A node without guests needs only one link to each peer.
            let has_guests = to.member().is_none() && self.trust().credentials(Badge::Endpoint).is_some();
            let entry = links
                .entry((to.clone(), if has_guests { widest } else { TrustLevel::Cluster }))
                .or_insert_with_key(|key| {
                    let gate = self.0.listener.setup.gate.clone();
                    let link = Link::new(key.clone(), dialer.clone(), gate, Arc::downgrade(&self.0));
                    LinkEntry { link: Link::start_in_arbiter(&self.0.arbiter, |_| link), requests_sent: 0 }
                });
            entry.requests_sent += 1;
            entry.link.do_send(Event::Request(lane, payload, caller));
        }
        Box::pin(async { response.await.unwrap_or_else(|_| Err(LinkError::Closed.in_flight())) })
    }

    fn listener(&self) -> ListenerStatus {
        self.0.listener.status()
    }

    fn listen(&self, wanted: Listening) -> BoxFuture<'static, Result<(), BindError>> {
        let (done, outcome) = oneshot::channel();
        if let Some(open) = &*self.0.open.lock() {
            let _ = open.orders.send((wanted, done));
        }
        Box::pin(async { outcome.await.unwrap_or(Err(BindError::Closed)) })
    }

    fn admit(&self, guests: Option<Guests>) {
        self.trust().admit(guests);
        self.0.listener.setup.connections.close_untrusted();
    }

    fn enrol(&self, membership: Membership) {
        let (certificate, valid_from) = (membership.certificate.clone(), membership.valid_from.clone());
        let (Some(former), connections) = (self.trust().enrol(membership), &self.0.listener.setup.connections) else {
            return;
        };
        if former.certificate != certificate {
            connections.close_where(|each| each.caller.member().is_some());
        } else if former.valid_from != valid_from {
            let least = |caller: &Caller| caller.member().and_then(|name| valid_from.get(name)).copied();
            connections.close_where(|each| each.caller.serial < least(&each.caller));
        }
    }

    fn is_linked(&self, member: &NodeName) -> bool {
        self.0.listener.setup.connections.has_one_with(member)
    }

    fn join(&self, token: &Token, request: Bytes) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        let ((answer, response), token) = (oneshot::channel(), token.clone());
        if let Some(Open { is_stopped, dialer, .. }) = &*self.0.open.lock() {
            if *is_stopped {
                return Box::pin(ready(Err(LinkError::EndpointStopped)));
            }
            let dialer = dialer.clone();
            self.0
                .arbiter
                .spawn_fn(|| drop(actix_rt::spawn(async move { answer.send(dialer.join(token, request).await) })));
        }
        Box::pin(async { response.await.unwrap_or(Err(LinkError::Closed)) })
    }

    fn certificate_expiry(&self) -> Option<SystemTime> {
        Some(self.trust().expires())
    }

    fn is_revoked(&self) -> bool {
        self.trust().is_revoked()
    }

    fn peers(&self) -> Vec<PeerReport> {
        self.0.listener.setup.connections.peers()
    }

    fn connections(&self) -> Vec<ConnectionReport> {
        self.0.listener.setup.connections.reports()
    }
}

impl Shared {
    /// Forgets an idle link, unless a request is on its way to it. Returns whether the link may stop.
    pub fn retire(&self, peer: &LinkKey, requests_seen: u64) -> bool {
        let Some(Open { links, .. }) = &mut *self.open.lock() else { return true };
        let mailbox_empty = links.get(peer).is_none_or(|entry| entry.requests_sent == requests_seen);
        if mailbox_empty {
            links.remove(peer);
        }
        mailbox_empty
    }

    fn set_stopped(&self, is_stopped: bool) {
        if let Some(open) = &mut *self.open.lock() {
            open.is_stopped = is_stopped;
            if is_stopped {
                open.close_links(&LinkError::EndpointStopped);
            }
        }
    }
}

impl Open {
    fn close_links(&mut self, reason: &LinkError) {
        self.links.drain().for_each(|(_, entry)| entry.link.do_send(Event::Close(reason.clone())));
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.close_links(&LinkError::Closed);
    }
}
