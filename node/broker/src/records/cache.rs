//! Reading endpoints. The node keeps those in recent use decoded, for its transactions and all its actors.
//!
//! What is kept cannot go stale. An identity never changes, and a half serves only while the store has the very bytes
//! that it was decoded from. So nobody has to tell the cache of a commit, a rollback or a move.

use std::sync::Arc;

use bytes::Bytes;
use duologue_governor::Mutex;
use duologue_txn::fatal::Result;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Serial};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::keys;
use crate::dialog::{Endpoint, Identity, Inbound, Outbound};
use crate::ids::Handle;

/// A prime, since serials may be evenly spaced.
const IDENTITY_SLOTS: usize = 4093;
const HALF_SLOTS: usize = 1024;

/// Each entry has one slot, which it takes from whichever had it.
struct Slots<T, const COUNT: usize>(Box<[Mutex<Option<T>>]>);

impl<T, const COUNT: usize> Default for Slots<T, COUNT> {
    fn default() -> Self {
        Self((0..COUNT).map(|_| Mutex::new(None)).collect())
    }
}

impl<T, const COUNT: usize> Slots<T, COUNT> {
    fn of(&self, number: u64) -> &Mutex<Option<T>> {
        &self.0[(number % COUNT as u64) as usize]
    }
}

/// One kind of half, each with its record.
pub(crate) struct Halves<T>(Slots<Box<(Vec<u8>, T)>, HALF_SLOTS>);

impl<T> Default for Halves<T> {
    fn default() -> Self {
        Self(Slots::default())
    }
}

impl<T: Clone + Serialize + DeserializeOwned> Halves<T> {
    pub fn decode(&self, handle: Handle, stored: &[u8]) -> Result<T> {
        if let Some(known) = self.0.of(handle.0.as_u64_pair().1).lock().as_ref().filter(|known| known.0 == stored) {
            return Ok(known.1.clone());
        }
        record::decode(stored).inspect(|half| self.keep(handle, stored, half))
    }

    pub fn encode(&self, handle: Handle, half: &T) -> Bytes {
        let stored = record::encode(half);
        self.keep(handle, &stored, half);
        stored
    }

    fn keep(&self, handle: Handle, stored: &[u8], half: &T) {
        match &mut *self.0.of(handle.0.as_u64_pair().1).lock() {
            Some(known) => {
                stored.clone_into(&mut known.0);
                known.1 = half.clone();
            }
            empty => *empty = Some(Box::new((stored.to_vec(), half.clone()))),
        }
    }
}

#[derive(Default)]
pub(crate) struct EndpointCache {
    /// With the database, since a restored one's serials may be those of others too.
    identities: Slots<(DatabaseId, Arc<Identity>), IDENTITY_SLOTS>,
    pub outbound: Halves<Outbound>,
    pub inbound: Halves<Inbound>,
}

impl EndpointCache {
    pub fn identity(
        &self,
        source: &impl Source,
        database: DatabaseId,
        serial: Serial,
    ) -> Result<Option<Arc<Identity>>> {
        let is_meant = |(of, known): &&(DatabaseId, Arc<Identity>)| (*of, known.serial) == (database, serial);
        if let Some((_, identity)) = self.identities.of(serial.0).lock().as_ref().filter(is_meant) {
            return Ok(Some(identity.clone()));
        }
        let identity: Option<Arc<Identity>> = source.record(&keys::identity(database, serial))?;
        Ok(identity.inspect(|identity| self.keep(database, identity.clone())))
    }

    pub fn keep(&self, database: DatabaseId, identity: Arc<Identity>) {
        let slot = self.identities.of(identity.serial.0);
        *slot.lock() = Some((database, identity));
    }

    /// For an identity's record that a scan has found. Gives its serial.
    pub fn learn(&self, database: DatabaseId, record: &[u8]) -> Result<Serial> {
        let identity: Arc<Identity> = record::decode(record)?;
        let serial = identity.serial;
        self.keep(database, identity);
        Ok(serial)
    }

    pub fn outbound(&self, source: &impl Source, database: DatabaseId, handle: Handle) -> Result<Option<Outbound>> {
        source.fetch(&keys::outbound(database, handle))?.map(|stored| self.outbound.decode(handle, &stored)).transpose()
    }

    pub fn inbound(&self, source: &impl Source, database: DatabaseId, handle: Handle) -> Result<Option<Inbound>> {
        source.fetch(&keys::inbound(database, handle))?.map(|stored| self.inbound.decode(handle, &stored)).transpose()
    }

    pub fn endpoint(&self, source: &impl Source, database: DatabaseId, handle: Handle) -> Result<Option<Endpoint>> {
        self.outbound(source, database, handle)?.map_or(Ok(None), |outbound| self.complete(source, database, outbound))
    }

    pub fn endpoint_of_serial(
        &self,
        source: &impl Source,
        database: DatabaseId,
        serial: Serial,
    ) -> Result<Option<Endpoint>> {
        let Some(identity) = self.identity(source, database, serial)? else { return Ok(None) };
        let outbound = self.outbound(source, database, identity.handle)?.filter(|outbound| outbound.serial == serial);
        outbound.map_or(Ok(None), |outbound| self.with_inbound(source, database, identity, outbound))
    }

    #[inline]
    pub fn complete(&self, source: &impl Source, database: DatabaseId, outbound: Outbound) -> Result<Option<Endpoint>> {
        let Some(identity) = self.identity(source, database, outbound.serial)? else { return Ok(None) };
        self.with_inbound(source, database, identity, outbound)
    }

    /// The inbound half is read last, so that it is never behind what the outbound half has received.
    #[inline]
    fn with_inbound(
        &self,
        source: &impl Source,
        database: DatabaseId,
        identity: Arc<Identity>,
        outbound: Outbound,
    ) -> Result<Option<Endpoint>> {
        let Some(stored) = source.fetch(&keys::inbound(database, identity.handle))? else { return Ok(None) };
        Ok(Some(Endpoint { inbound: self.inbound.decode(identity.handle, &stored)?, identity, outbound }))
    }
}
