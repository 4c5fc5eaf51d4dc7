//! The engine's records that belong to no database.

use bytes::Bytes;
use duologue_broker::{DatabaseId, foreign_prefix};
use duologue_store::Key;
use duologue_values::{ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The numbers are stored in keys.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// The digest of the secret.
    Token,
    /// The day, and the digest of the login and the key.
    Idempotency,
}

pub(crate) fn key(kind: Kind, fields: &[&[u8]]) -> Key {
    let mut key = foreign_prefix(DatabaseId::NODE);
    key.push(kind as u8);
    fields.iter().for_each(|field| key.extend_from_slice(field));
    key
}

pub(crate) fn encode(record: &impl Serialize) -> Bytes {
    let encoded = bincode::serde::encode_to_vec(record, bincode::config::standard());
    encoded.expect("plain data always encodes into memory").into()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let decoded = bincode::serde::decode_from_slice(bytes, bincode::config::standard());
    decoded
        .map(|(record, _)| record)
        .map_err(|_| ErrorKind::DamagedData.with("A stored record of the node is damaged."))
}
