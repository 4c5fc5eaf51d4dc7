//! Stored values, in bincode. The order of a stored type's fields and variants is part of the data format.

use bytes::Bytes;
use duologue_store::{Snapshot, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::fatal::{Fatal, Result};

pub fn encode<T: Serialize>(value: &T) -> Bytes {
    // Most fit, and then take one allocation where a shared vector takes two.
    let mut short = [0; 70];
    if let Ok(length) = bincode::serde::encode_into_slice(value, &mut short, bincode::config::standard()) {
        let mut bytes = Bytes::from_owner(short);
        bytes.truncate(length);
        return bytes;
    }
    let mut bytes = Vec::with_capacity(2 * short.len());
    append(value, &mut bytes);
    bytes.into()
}

pub fn append<T: Serialize>(value: &T, bytes: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, bytes, bincode::config::standard())
        .expect("plain data always encodes into memory");
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    decode_start(bytes).map(|(value, _)| value)
}

/// Also gives the number of bytes that it took.
pub fn decode_start<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, usize)> {
    bincode::serde::borrow_decode_from_slice(bytes, bincode::config::standard())
        .map_err(|_| Fatal::Damaged(std::any::type_name::<T>()))
}

/// For bytes that another node has sent. It allocates no more than `MOST_BYTES`, whatever lengths they claim.
pub fn decode_bounded<T: DeserializeOwned, const MOST_BYTES: usize>(bytes: &[u8]) -> Option<(T, usize)> {
    bincode::serde::decode_from_slice(bytes, bincode::config::standard().with_limit::<MOST_BYTES>()).ok()
}

/// Reads a field that data format 2 has added at the end of a record. Those of format 1 end before it.
pub fn added<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(T::deserialize(from).unwrap_or_default())
}

/// A field that is stored as the bytes of a record of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Nested<T>(pub T);

impl<T: Serialize> Serialize for Nested<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        encode(&self.0).serialize(to)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Nested<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        decode(&Bytes::deserialize(from)?).map(Self).map_err(serde::de::Error::custom)
    }
}

/// Somewhere to read from: the latest committed state, or that under a transaction's own writes.
pub trait Source {
    fn fetch(&self, key: &[u8]) -> Result<Option<Bytes>>;

    fn record<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        self.fetch(key)?.map(|bytes| decode(&bytes)).transpose()
    }

    fn count(&self, key: &[u8]) -> Result<u64> {
        Ok(duologue_store::count_in(self.fetch(key)?.as_deref()))
    }
}

impl Source for Store {
    fn fetch(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.get(key)?)
    }
}

impl Source for Snapshot {
    fn fetch(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.get(key)?)
    }
}
