//! What is known of each open connection.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use tokio::sync::Notify;

use crate::certs::Facts;
use crate::dns::canonical;
use crate::name::NodeName;
use crate::trust::Trust;
use crate::{Caller, LinkError, TrustLevel};

#[derive(Clone, Debug)]
pub struct ConnectionReport {
    /// The same at both ends.
    pub id: [u8; 16],
    pub peer_address: SocketAddr,
    /// The name in the peer's certificate.
    pub peer_name: Option<String>,
    pub level: TrustLevel,
    /// Whether the peer is the one that sends requests. A connection between members that carries both ways has two reports.
    pub is_accepted: bool,
    /// The protocol version that the hellos agreed on.
    pub version: u16,
    pub connected: SystemTime,
    pub greeted: SystemTime,
    pub traffic: Traffic,
}

/// What has passed since the hellos.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub sent: Totals,
    pub received: Totals,
    pub last_activity: SystemTime,
    /// A batch has passed the gate, and QUIC has not yet taken all of it.
    pub is_writing: bool,
    /// The peer has a full window of requests unanswered.
    pub is_reading_paused: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Of the frames' payloads.
    pub bytes: u64,
    pub frames: u64,
    /// Writes to the stream, or reads from it.
    pub calls: u64,
}

/// What all connections with one peer have carried in one role since the start, the closed ones too.
#[derive(Clone, Debug)]
pub struct PeerReport {
    /// The name in its certificate, or else its IP address.
    pub peer: String,
    pub is_accepted: bool,
    pub open_connections: usize,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

/// Sent and received.
type PeerBytes = Arc<Mutex<(u64, u64)>>;

/// The peer, and whether it dialled.
type PeerKey = (String, bool);

impl ConnectionReport {
    fn peer_key(&self) -> PeerKey {
        (self.peer_name.clone().unwrap_or_else(|| self.peer_address.ip().to_string()), self.is_accepted)
    }
}

/// A connection whose hellos have agreed. Dropping it and its stream closes it.
pub struct Connection {
    pub quic: quinn::Connection,
    pub caller: Caller,
    report: Mutex<ConnectionReport>,
    peer_bytes: PeerBytes,
}

impl Connection {
    /// `is_accepted` is for the side that answers requests.
    pub fn new(
        quic: quinn::Connection,
        trust: &Trust,
        connected: SystemTime,
        version: u16,
        is_accepted: bool,
    ) -> Result<Self, LinkError> {
        let (level, chain) = level_of(&quic, trust).zip(chain_of(&quic)).ok_or(LinkError::ConnectionLost)?;
        let (facts, peer_address) = (Facts::of(&chain[0]), canonical(quic.remote_address()));
        // A guest's certificate says whatever its holder likes.
        let name = facts.as_ref().filter(|_| level == TrustLevel::Cluster).and_then(Facts::node_name);
        let serial = trust.judge_member(&chain[0]).and_then(Result::ok);
        let (mut id, now) = ([0; 16], SystemTime::now());
        let direction: &[u8] = if is_accepted == quic.side().is_server() { b"" } else { b"back" };
        quic.export_keying_material(&mut id, b"duologue connection id", direction).map_err(|_| LinkError::Protocol)?;
        let (sent, received) = Default::default();
        let report = ConnectionReport {
            id,
            peer_address,
            peer_name: facts.and_then(|facts| facts.name),
            level,
            is_accepted,
            version,
            connected,
            greeted: now,
            traffic: Traffic { sent, received, last_activity: now, is_writing: false, is_reading_paused: false },
        };
        let caller = Caller { level, name, serial, ip: Some(peer_address.ip()) };
        Ok(Self { quic, caller, report: Mutex::new(report), peer_bytes: PeerBytes::default() })
    }

    pub fn note(&self, change: impl FnOnce(&mut Traffic)) {
        let traffic = &mut self.report.lock().traffic;
        let before = *traffic;
        change(traffic);
        let (sent, received) = &mut *self.peer_bytes.lock();
        *sent += traffic.sent.bytes - before.sent.bytes;
        *received += traffic.received.bytes - before.received.bytes;
    }
}

fn chain_of(quic: &quinn::Connection) -> Option<Vec<CertificateDer<'static>>> {
    quic.peer_identity()?.downcast().ok().map(|chain| *chain)
}

pub fn name_of(quic: &quinn::Connection) -> Option<NodeName> {
    Facts::of(chain_of(quic)?.first()?)?.node_name()
}

fn level_of(quic: &quinn::Connection, trust: &Trust) -> Option<TrustLevel> {
    let chain = chain_of(quic)?;
    let (certificate, intermediates) = chain.split_first()?;
    trust.judge(certificate, intermediates, TrustLevel::Guests).ok()
}

/// All of a node's connections. Being listed keeps none of them open.
#[derive(Clone)]
pub struct Connections {
    pub trust: Arc<Trust>,
    arrival: Arc<Notify>,
    all: Arc<Mutex<Vec<Weak<Connection>>>>,
    peers: Arc<Mutex<BTreeMap<PeerKey, PeerBytes>>>,
}

impl Connections {
    pub fn new(trust: Arc<Trust>) -> Self {
        Self { trust, arrival: Arc::default(), all: Arc::default(), peers: Arc::default() }
    }

    pub fn add(&self, mut connection: Connection) -> Arc<Connection> {
        connection.peer_bytes = self.peers.lock().entry(connection.report.get_mut().peer_key()).or_default().clone();
        let (connection, mut all) = (Arc::new(connection), self.all.lock());
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&connection));
        self.arrival.notify_waiters();
        connection
    }

    fn newest_with(&self, member: &NodeName, is_fit: fn(&quinn::Connection) -> bool) -> Option<quinn::Connection> {
        let all = self.all.lock();
        let mut its = all.iter().rev().filter_map(Weak::upgrade).filter(|each| each.caller.member() == Some(member));
        its.find(|each| is_fit(&each.quic) && each.quic.close_reason().is_none()).map(|each| each.quic.clone())
    }

    pub fn has_one_with(&self, member: &NodeName) -> bool {
        self.newest_with(member, |_| true).is_some()
    }

    /// Resolves once the member has dialled this node, if it has not already.
    pub async fn made_by(&self, member: &NodeName) -> quinn::Connection {
        loop {
            let arrival = self.arrival.notified();
            match self.newest_with(member, |quic| quic.side().is_server()) {
                Some(quic) => return quic,
                None => arrival.await,
            }
        }
    }

    /// The next handshake tells the peer why.
    pub fn close_untrusted(&self) {
        self.close_where(|each| level_of(&each.quic, &self.trust) != Some(each.caller.level));
    }

    pub fn close_where(&self, is_picked: impl Fn(&Connection) -> bool) {
        let all: Vec<_> = self.all.lock().iter().filter_map(Weak::upgrade).collect();
        all.iter().filter(|each| is_picked(each)).for_each(|connection| connection.quic.close(0u32.into(), b""));
    }

    pub fn reports(&self) -> Vec<ConnectionReport> {
        let all = self.all.lock();
        let open = all.iter().filter_map(Weak::upgrade).filter(|connection| connection.quic.close_reason().is_none());
        open.map(|connection| connection.report.lock().clone()).collect()
    }

    pub fn peers(&self) -> Vec<PeerReport> {
        let mut open = BTreeMap::new();
        self.reports().iter().for_each(|report| *open.entry(report.peer_key()).or_default() += 1);
        let report = |(key, bytes): (&PeerKey, &PeerBytes)| {
            let ((peer, is_accepted), (sent_bytes, received_bytes)) = (key.clone(), *bytes.lock());
            let open_connections = open.get(key).copied().unwrap_or(0);
            PeerReport { peer, is_accepted, open_connections, sent_bytes, received_bytes }
        };
        self.peers.lock().iter().map(report).collect()
    }
}
