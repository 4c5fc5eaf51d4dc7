//! What members say to each other besides parcels. docs/protocol.md specifies it.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use duologue_transport::NodeName;
use duologue_transport::join::message::PublicKey;
use duologue_txn::record;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::listing::{Listing, Version};
use super::register::{Entry, Standing};

/// The first byte. Parcels, inquiries and prefaces have the lower ones.
const TAG: u8 = 3;

/// Decoded, a listing takes several times its size.
const MOST_DECODED_BYTES: usize = 16 << 20;

/// It is only appended to.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// It only opens a link.
    Ping,
    /// The response is the other's.
    Tell(Tidings),
    /// For the first node, which responds with [`News`]. If it has none and the caller `waits`, that is put off.
    Listen { after: Cursor, waits: bool },
    /// For the first node, which responds with a certificate.
    Renew(PublicKey),
    /// For the first node. The request to pass on follows, and the response begins with a [`Relayed`].
    Relay { to: NodeName, lane: (u128, u8) },
    /// From the first node. The request that it passes on follows.
    From(NodeName),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tidings {
    /// The speaker's own, unless the other has it.
    pub listing: Option<Arc<Listing>>,
    /// Which of the other's it has.
    pub has: Version,
    pub standings: Vec<Standing>,
}

/// A revision of the first node's register, which counts anew in each epoch.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub epoch: Uuid,
    pub revision: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct News {
    pub entries: Vec<Entry>,
    pub cursor: Cursor,
    /// Where the caller's packets come from.
    pub seen_at: Option<IpAddr>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Relayed {
    /// The response follows.
    Answered,
    Failed {
        reason: String,
        may_have_arrived: bool,
    },
    Full,
}

impl Request {
    pub fn with(&self, rest: &[u8]) -> Bytes {
        encode(&(TAG, self), rest)
    }

    /// Also gives what follows it.
    pub fn decode(payload: &Bytes) -> Option<(Self, Bytes)> {
        (payload.first() == Some(&TAG)).then(|| decode(&payload.slice(1..))).flatten()
    }
}

pub(super) fn encode(head: &impl Serialize, rest: &[u8]) -> Bytes {
    let mut bytes = Vec::with_capacity(128 + rest.len());
    record::append(head, &mut bytes);
    bytes.extend_from_slice(rest);
    bytes.into()
}

pub(super) fn decode<T: DeserializeOwned>(payload: &Bytes) -> Option<(T, Bytes)> {
    record::decode_bounded::<_, MOST_DECODED_BYTES>(payload).map(|(head, length)| (head, payload.slice(length..)))
}
