//! Reading endpoints from the store, and the records that come and go with one.

use std::borrow::Borrow;
use std::sync::Arc;

use bytes::Bytes;
use duologue_governor::Mutex;
use duologue_store::Key;
use duologue_txn::fatal::Result;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Serial};
use serde::{Deserialize, Serialize};

use super::keys;
use crate::catalog::Database;
use crate::dialog::{Alarm, Ending, Endpoint, Identity, Lane, Outbound, Rank};
use crate::ids::{Handle, ServiceId};

/// Tells a node that has just started which groups have work, so that it need not read their messages. It may outlast
/// its reason, but never the other way round.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attention {
    pub service: ServiceId,
    /// `None` if an END or a MOVE has yet to be finished.
    pub rank: Option<Rank>,
}

/// The identities in recent use, one in each slot. They never change, so none goes stale.
pub(crate) struct IdentityCache(Box<[Slot]>);

/// A restored database's serials may be those of others too.
type Slot = Mutex<Option<(DatabaseId, Arc<Identity>)>>;

impl Default for IdentityCache {
    fn default() -> Self {
        Self((0..4093).map(|_| Mutex::new(None)).collect())
    }
}

impl IdentityCache {
    pub fn identity(
        &self,
        source: &impl Source,
        database: DatabaseId,
        serial: Serial,
    ) -> Result<Option<Arc<Identity>>> {
        let slot = self.slot(serial);
        if let Some((_, identity)) =
            slot.lock().as_ref().filter(|(of, known)| (*of, known.serial) == (database, serial))
        {
            return Ok(Some(identity.clone()));
        }
        let identity: Option<Arc<Identity>> = source.record(&keys::identity(database, serial))?;
        *slot.lock() = identity.clone().map(|identity| (database, identity));
        Ok(identity)
    }

    /// For a record that a scan has found. Gives its serial.
    pub fn learn(&self, database: DatabaseId, record: &[u8]) -> Result<Serial> {
        let identity: Arc<Identity> = record::decode(record)?;
        let serial = identity.serial;
        *self.slot(serial).lock() = Some((database, identity));
        Ok(serial)
    }

    fn slot(&self, serial: Serial) -> &Slot {
        &self.0[(serial.0 % self.0.len() as u64) as usize]
    }

    pub fn endpoint(&self, source: &impl Source, database: DatabaseId, handle: Handle) -> Result<Option<Endpoint>> {
        match source.record(&keys::outbound(database, handle))? {
            Some(outbound) => self.complete(source, database, outbound),
            None => Ok(None),
        }
    }

    pub fn endpoint_of_serial(
        &self,
        source: &impl Source,
        database: DatabaseId,
        serial: Serial,
    ) -> Result<Option<Endpoint>> {
        let Some(identity) = self.identity(source, database, serial)? else { return Ok(None) };
        Ok(self.endpoint(source, database, identity.handle)?.filter(|endpoint| endpoint.outbound.serial == serial))
    }

    /// The inbound half is read last, so that it is never behind what the outbound half has received.
    pub fn complete(&self, source: &impl Source, database: DatabaseId, outbound: Outbound) -> Result<Option<Endpoint>> {
        let Some(identity) = self.identity(source, database, outbound.serial)? else { return Ok(None) };
        let inbound = source.record(&keys::inbound(database, identity.handle))?;
        Ok(inbound.map(|inbound| Endpoint { identity, outbound, inbound }))
    }
}

/// An endpoint's keys, and what the store says of it.
pub(crate) trait StoredEndpoint: Borrow<Endpoint> {
    /// The records of a new endpoint.
    fn records(&self, database: DatabaseId) -> [(Key, Bytes); 5] {
        let endpoint = self.borrow();
        let [identity, outbound, inbound, member, roll] = self.record_keys(database);
        [
            (identity, record::encode(&endpoint.identity)),
            (outbound, record::encode(&endpoint.outbound)),
            (inbound, record::encode(&endpoint.inbound)),
            (member, record::encode(&endpoint.identity.service)),
            (roll, Bytes::new()),
        ]
    }

    fn record_keys(&self, database: DatabaseId) -> [Key; 5] {
        let endpoint = self.borrow();
        let handle = endpoint.identity.handle;
        [
            keys::identity(database, endpoint.identity.serial),
            keys::outbound(database, handle),
            keys::inbound(database, handle),
            keys::member(database, endpoint.outbound.group, handle),
            keys::roll(database, endpoint.identity.service, endpoint.identity.serial),
        ]
    }

    /// Whether the last message that it sent is still in the transmission queue.
    fn is_sending(&self, source: &impl Source, database: DatabaseId) -> Result<bool> {
        let endpoint = self.borrow();
        let Some(last) = endpoint.send_sequence().checked_sub(1) else { return Ok(false) };
        Ok(source.fetch(&keys::outbox(database, endpoint.identity.serial, last))?.is_some())
    }

    /// Whether an application message of its own is still in the transmission queue.
    fn has_undelivered(&self, source: &impl Source, database: DatabaseId) -> Result<bool> {
        let endpoint = self.borrow();
        let Some(last) = endpoint.last_sent() else { return Ok(false) };
        Ok(source.fetch(&keys::outbox(database, endpoint.identity.serial, last))?.is_some())
    }

    /// WITH CLEANUP, NEW_BROKER and DROP DATABASE leave no dead letters.
    fn discards_outright(&self, database: &Database) -> bool {
        let endpoint = self.borrow();
        endpoint.outbound.ending == Some(Ending::Cleaned)
            || endpoint.identity.serial < database.options.cleaned_below
            || database.options.dropped.is_some()
    }

    fn inbox_key(&self, database: DatabaseId, lane: Lane, number: u64) -> Key {
        let endpoint = self.borrow();
        keys::inbox(database, endpoint.identity.service, endpoint.identity.serial, lane, number)
    }

    fn attention_key(&self, database: DatabaseId) -> Key {
        let endpoint = self.borrow();
        keys::attention(database, endpoint.outbound.group, endpoint.identity.handle)
    }

    /// `None` for the default lifetime, which is too long to be worth an entry in the index of what falls due.
    fn lifetime_key(&self, database: DatabaseId) -> Option<Key> {
        let endpoint = self.borrow();
        let Identity { expires, handle, has_lifetime, .. } = *endpoint.identity;
        has_lifetime.then(|| keys::due(database, expires, handle, Alarm::Lifetime))
    }

    fn reap_key(&self, database: DatabaseId) -> Option<Key> {
        let endpoint = self.borrow();
        Some(keys::due(database, endpoint.reaped_at()?, endpoint.identity.handle, Alarm::Reap))
    }

    fn timer_key(&self, database: DatabaseId) -> Option<Key> {
        let endpoint = self.borrow();
        Some(keys::due(database, endpoint.outbound.timer?, endpoint.identity.handle, Alarm::Timer))
    }
}

impl StoredEndpoint for Endpoint {}
