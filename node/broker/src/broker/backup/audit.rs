//! Checks that the broker's records can be read, and agree with each other.

use duologue_store::Snapshot;
use duologue_txn::Fatal;
use duologue_txn::fatal::Result;

use crate::catalog::Catalog;
use crate::dialog::OutboxHeader;
use crate::records::keys::{self, Space};
use crate::records::topics::{StoredLog, TopicKey};
use crate::records::{DeadLetter, EndpointCache, NextBundle, StoredEndpoint};
use crate::topics::Log;

#[derive(Debug, Default)]
pub struct Contents {
    /// Without the system's.
    pub databases: u64,
    pub endpoints: u64,
    pub queued_messages: u64,
    pub outgoing_messages: u64,
}

/// It blocks.
pub fn audit(snapshot: &Snapshot) -> Result<Contents> {
    let (catalog, endpoints, mut contents) = (Catalog::load(snapshot)?, EndpointCache::default(), Contents::default());
    for database in catalog.databases().map(|database| database.id) {
        contents.databases += u64::from(!database.is_system());
        for row in snapshot.prefix(&keys::space(database, Space::Identity)) {
            let endpoint = endpoints.endpoint_of_serial(snapshot, database, endpoints.learn(database, &row?.1)?)?;
            let mut endpoint = endpoint.ok_or(Fatal::Damaged("endpoint"))?;
            contents.endpoints += u64::from(endpoint.is_visible());
            while endpoint.next_unread().is_some() {
                let NextBundle { lane, bodies, index, .. } =
                    endpoint.next_bundle(snapshot, database)?.ok_or(Fatal::Damaged("queue"))?;
                bodies.get(index)?;
                endpoint.receive(lane, index + 1 == bodies.count());
                contents.queued_messages += 1;
            }
        }
        snapshot
            .prefix(&keys::space(database, Space::Letter))
            .try_for_each(|row| DeadLetter::read(&row?.1).map(drop))?;
        for topic in catalog.database(database).iter().flat_map(|its| its.topics()) {
            StoredLog::of(snapshot.clone(), TopicKey { database, id: topic.id })?
                .messages_from(0)
                .try_for_each(|message| message.map(drop))?;
        }
        for row in snapshot.prefix(&keys::space(database, Space::Outbox)) {
            let (_, bodies) = OutboxHeader::split(row?.1)?;
            (0..bodies.count()).try_for_each(|index| bodies.get(index).map(drop))?;
            contents.outgoing_messages += bodies.count() as u64;
        }
    }
    Ok(contents)
}
