//! What a node is given to join a cluster with, and what it exchanges with the first node. Anyone can send a request.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bincode::config::standard;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::address::PeerAddress;
use crate::name::NodeName;

/// Of a token, a request or a response.
pub const MAX_BYTES: usize = 4 << 10;

const TOKEN_PREFIX: &str = "duologue-join-";

/// Begins each of the three.
const FORMAT: u8 = 1;

pub type Digest = [u8; 32];

/// An Ed25519 key.
pub type PublicKey = [u8; 32];

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// Of the node that it is for.
    pub name: NodeName,
    pub first: NodeName,
    /// Of the first node.
    pub address: PeerAddress,
    /// The SHA-256 of the CA's certificate.
    pub authority: Digest,
    pub secret: [u8; 16],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is no token of `duologue invite`, or has been changed or cut short")]
pub struct BadToken;

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub name: NodeName,
    pub secret: [u8; 16],
    pub key: PublicKey,
}

/// The node's certificate, and the CA's.
pub type Response = Result<[Vec<u8>; 2], Refusal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the first node does not know the token: it is wrong, long expired, or has been replaced or withdrawn")]
    Unknown,
    #[error("the token has been used")]
    Used,
    #[error("the token has expired")]
    Expired,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec((FORMAT, message), standard()).expect("plain data always encodes into memory")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let bytes = bytes.strip_prefix(&[FORMAT]).filter(|_| bytes.len() <= MAX_BYTES)?;
    let (message, length) = bincode::serde::decode_from_slice(bytes, standard().with_limit::<MAX_BYTES>()).ok()?;
    (length == bytes.len()).then_some(message)
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{TOKEN_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(encode(self)))
    }
}

impl FromStr for Token {
    type Err = BadToken;

    fn from_str(text: &str) -> Result<Self, BadToken> {
        let encoded = text.trim().strip_prefix(TOKEN_PREFIX).ok_or(BadToken)?;
        BASE64_URL_SAFE_NO_PAD.decode(encoded).ok().and_then(|bytes| decode(&bytes)).ok_or(BadToken)
    }
}
