//! Why a request failed, or a listener could not start.

use std::io;
use std::net::SocketAddr;

use quinn::{ConnectionError, ReadError, TransportErrorCode, WriteError};

use crate::frame::{FrameError, MAX_PAYLOAD, Versions};

/// Why a request got no response. One cause always has the same text, which leaves the address to the caller.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum LinkError {
    #[error("the peer does not answer: check that it is running and that its UDP port can be reached")]
    NoAnswer,
    #[error("the peer's host name was not found")]
    NameNotFound,
    #[error("this node cannot open a UDP socket towards the peer: {0}")]
    Socket(io::ErrorKind),
    #[error("this node refused the peer's certificate, which {0}")]
    PeerCertificateRefused(Flaw),
    #[error("the peer refused this node's certificate, which {0}")]
    OwnCertificateRefused(Flaw),
    #[error("the peer is outside the cluster CA")]
    OutsideCluster,
    #[error("the peer speaks protocol version {theirs} and this node {ours}: upgrade the older one")]
    VersionMismatch { ours: Versions, theirs: Versions },
    #[error("the peer does not follow Duologue's node protocol: check the address")]
    Protocol,
    #[error("the connection to the peer was lost")]
    ConnectionLost,
    #[error("the request is larger than the limit of {} MiB", MAX_PAYLOAD >> 20)]
    TooLarge,
    #[error("the peer's host name has moved to another address")]
    Moved,
    #[error("this node's endpoint is stopped: start it with ALTER ENDPOINT ... STATE = STARTED")]
    EndpointStopped,
    #[error("this node's transport is closed")]
    Closed,
    #[error("this node is embedded in a command and has no network: start it with `duologue serve`")]
    Offline,
    #[error("it is not connected, and has no address at which it can be dialled")]
    NotLinked,
    #[error("another node answers at its address")]
    OtherNode,
    #[error("the cluster has no member of that name")]
    NoSuchMember,
    #[error("the link has been cut for a test: `duologue.heal_link` mends it")]
    Cut,
    #[error("the first node cannot pass the request on: {0}")]
    NotRelayed(String),
    #[error("the first node has too much to pass on")]
    RelayFull,
    /// It had been written when the link failed, so it may have arrived. After any other error it has not.
    #[error(transparent)]
    InFlight(Box<Self>),
}

impl LinkError {
    pub fn in_flight(self) -> Self {
        Self::InFlight(Box::new(self))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("cannot listen for other nodes on UDP {address}: {cause}")]
    Socket { address: SocketAddr, cause: io::Error },
    #[error("cannot use the node's certificate: {0}")]
    Tls(rustls::Error),
    #[error("cannot start the network thread: {0}")]
    Thread(io::Error),
    #[error("cannot listen for other nodes while it is stopping")]
    Closed,
}

/// What is wrong with a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Flaw {
    #[error("is not trusted: it is neither from the same cluster CA nor admitted by the endpoint")]
    Untrusted,
    #[error("has expired, or is not yet valid")]
    Expired,
    #[error("has been revoked")]
    Revoked,
}

impl Flaw {
    /// QUIC carries a TLS alert as 0x100 plus its number. These are the alerts about certificates and their signatures.
    fn of_alert(code: TransportErrorCode) -> Option<Self> {
        match u64::from(code).checked_sub(0x100)? {
            44 => Some(Self::Revoked),
            45 => Some(Self::Expired),
            42 | 43 | 46 | 48 | 49 | 51 | 116 => Some(Self::Untrusted),
            _ => None,
        }
    }
}

impl From<ConnectionError> for LinkError {
    fn from(error: ConnectionError) -> Self {
        use ConnectionError::*;
        match error {
            TransportError(ours) if let Some(flaw) = Flaw::of_alert(ours.code) => Self::PeerCertificateRefused(flaw),
            ConnectionClosed(theirs) if let Some(flaw) = Flaw::of_alert(theirs.error_code) => {
                Self::OwnCertificateRefused(flaw)
            }
            ConnectionClosed(theirs) if theirs.error_code == TransportErrorCode::CONNECTION_REFUSED => Self::NoAnswer,
            ConnectionClosed(theirs) if u64::from(theirs.error_code) >= 0x100 => Self::Protocol,
            TransportError(_) | VersionMismatch => Self::Protocol,
            TimedOut => Self::NoAnswer,
            ConnectionClosed(_) | ApplicationClosed(_) | Reset | LocallyClosed | CidsExhausted => Self::ConnectionLost,
        }
    }
}

impl From<ReadError> for LinkError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::ConnectionLost(cause) => cause.into(),
            _ => Self::ConnectionLost,
        }
    }
}

impl From<WriteError> for LinkError {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::ConnectionLost(cause) => cause.into(),
            _ => Self::ConnectionLost,
        }
    }
}

impl From<FrameError> for LinkError {
    fn from(_: FrameError) -> Self {
        Self::Protocol
    }
}
