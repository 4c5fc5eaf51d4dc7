//! Checks that the broker's records can be read, and agree with each other.

use duologue_store::Snapshot;
use duologue_txn::Fatal;
use duologue_txn::fatal::Result;

use crate::catalog::Catalog;
use crate::dialog::{InboxHeader, Lane, OutboxHeader};
use crate::records::keys::{self, Space};
use crate::records::{DeadLetter, IdentityCache, StoredEndpoint};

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
    let (catalog, identities, mut contents) = (Catalog::load(snapshot)?, IdentityCache::default(), Contents::default());
    for database in catalog.databases().map(|database| database.id) {
        contents.databases += u64::from(!database.is_system());
        for row in snapshot.prefix(&keys::space(database, Space::Identity)) {
            let endpoint = identities.endpoint_of_serial(snapshot, database, identities.learn(database, &row?.1)?)?;
            let endpoint = endpoint.ok_or(Fatal::Damaged("endpoint"))?;
            contents.endpoints += u64::from(endpoint.is_visible());
            for lane in Lane::READABLE.into_iter().filter(|_| !endpoint.is_ended()) {
                for number in endpoint.unread(lane) {
                    let message = snapshot.get(&endpoint.inbox_key(database, lane, number))?;
                    InboxHeader::of(&message.ok_or(Fatal::Damaged("queue"))?)?;
                    contents.queued_messages += 1;
                }
            }
        }
        snapshot
            .prefix(&keys::space(database, Space::Letter))
            .try_for_each(|row| DeadLetter::read(&row?.1).map(drop))?;
        for row in snapshot.prefix(&keys::space(database, Space::Outbox)) {
            OutboxHeader::split(row?.1)?;
            contents.outgoing_messages += 1;
        }
    }
    Ok(contents)
}
