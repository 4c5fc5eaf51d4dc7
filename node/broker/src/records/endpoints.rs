//! The records that come and go with an endpoint.

use std::borrow::Borrow;

use bytes::Bytes;
use duologue_store::Key;
use duologue_txn::fatal::Result;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, View};
use serde::{Deserialize, Serialize};

use super::cache::EndpointCache;
use super::keys;
use crate::catalog::Database;
use crate::dialog::Identity;
use crate::dialog::{Alarm, Bodies, Ending, Endpoint, InboxHeader, Lane, Outbound, Rank};
use crate::ids::{BrokerGuid, ConversationId, GroupId, Handle, Role, ServiceId};

/// Tells a node that has just started which groups have work, so that it need not read their messages. It may outlast
/// its reason, but never the other way round.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attention {
    pub service: ServiceId,
    /// `None` if an END or a MOVE has yet to be finished.
    pub rank: Option<Rank>,
}

/// The bundle that has an endpoint's next message.
pub(crate) struct NextBundle {
    pub lane: Lane,
    pub key: Key,
    pub stored: Bytes,
    pub header: InboxHeader,
    pub bodies: Bodies,
    /// The place of that message in it.
    pub index: usize,
}

/// The endpoint that the group was made for, if that is still in it. `broker` is the database's GUID.
pub(crate) fn founder(
    source: &impl Source,
    (database, broker): (DatabaseId, BrokerGuid),
    group: GroupId,
) -> Result<Option<Handle>> {
    for role in [Role::Target, Role::Initiator] {
        let handle = ConversationId::founder_of(group, role, broker).handle(role, broker);
        let outbound: Option<Outbound> = source.record(&keys::outbound(database, handle))?;
        if outbound.is_some_and(|outbound| outbound.is_founder && outbound.group == group) {
            return Ok(Some(handle));
        }
    }
    Ok(None)
}

/// A group's endpoints, in no order.
pub(crate) fn members(
    view: &View,
    database: &Database,
    group: GroupId,
) -> impl Iterator<Item = Result<Handle>> + Send + use<> {
    let founder = founder(view, (database.id, database.options.broker), group).transpose();
    let listed = view.prefix(&keys::members(database.id, group)).map(|row| keys::handle_in_group(&row?.0));
    founder.into_iter().chain(listed)
}

/// An endpoint's keys, and what the store says of it.
pub(crate) trait StoredEndpoint: Borrow<Endpoint> {
    /// Gives `insert` the records of a new endpoint.
    fn write_records(&self, database: DatabaseId, cache: &EndpointCache, mut insert: impl FnMut(Key, Bytes)) {
        let Endpoint { identity, outbound, inbound } = self.borrow();
        cache.keep(database, identity.clone());
        insert(keys::identity(database, identity.serial), record::encode(identity));
        insert(keys::outbound(database, identity.handle), cache.outbound.encode(identity.handle, outbound));
        insert(keys::inbound(database, identity.handle), cache.inbound.encode(identity.handle, inbound));
        insert(keys::roll(database, identity.service, identity.serial), Bytes::new());
        self.member_key(database).into_iter().for_each(|key| insert(key, record::encode(&identity.service)));
    }

    fn record_keys(&self, database: DatabaseId) -> impl Iterator<Item = Key> {
        let identity = &self.borrow().identity;
        let of_all = [
            keys::identity(database, identity.serial),
            keys::outbound(database, identity.handle),
            keys::inbound(database, identity.handle),
            keys::roll(database, identity.service, identity.serial),
        ];
        of_all.into_iter().chain(self.member_key(database))
    }

    fn member_key(&self, database: DatabaseId) -> Option<Key> {
        let Endpoint { identity, outbound, .. } = self.borrow();
        (!outbound.is_founder).then(|| keys::member(database, outbound.group, identity.handle))
    }

    /// Whether the last message that it sent is still in the transmission queue.
    fn is_sending(&self, source: &impl Source, database: DatabaseId) -> Result<bool> {
        let endpoint = self.borrow();
        let Some(farewell) = endpoint.end_sequence() else { return self.has_undelivered(source, database) };
        Ok(source.fetch(&keys::outbox(database, endpoint.identity.serial, farewell))?.is_some())
    }

    /// Whether an application message of its own is still in the transmission queue.
    fn has_undelivered(&self, source: &impl Source, database: DatabaseId) -> Result<bool> {
        let endpoint = self.borrow();
        let Some(last) = endpoint.last_sent() else { return Ok(false) };
        let has = |first| {
            Ok::<_, duologue_txn::Fatal>(
                source.fetch(&keys::outbox(database, endpoint.identity.serial, first))?.is_some(),
            )
        };
        // The last message is in the bundle that it was sent in, or by itself if a part of that has been delivered.
        let further = u64::from(endpoint.outbound.sent_in_bundle);
        Ok(has(last - further)? || (further > 0 && has(last)?))
    }

    /// `None` if it has nothing to read, or if that has been received since the endpoint was read.
    fn next_bundle(&self, source: &impl Source, database: DatabaseId) -> Result<Option<NextBundle>> {
        let endpoint = self.borrow();
        let Some((lane, number)) = endpoint.next_unread() else { return Ok(None) };
        let first = endpoint.bundle_of(lane, number);
        let key = self.inbox_key(database, lane, first);
        let Some(stored) = source.fetch(&key)? else { return Ok(None) };
        let (header, bodies) = InboxHeader::split(stored.clone())?;
        Ok(Some(NextBundle { lane, key, stored, header, bodies, index: (number - first) as usize }))
    }

    /// `None` if it has nothing to read.
    fn rank(&self, source: &impl Source, database: DatabaseId) -> Result<Option<Rank>> {
        let endpoint = self.borrow();
        // The message is gone if its reader has just committed, and then the group is about to hear of that.
        let order = self.next_bundle(source, database)?.map_or(u64::MAX, |next| next.header.nth(next.index).order);
        Ok(endpoint.next_unread().map(|_| Rank::new(endpoint.identity.priority, order)))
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
