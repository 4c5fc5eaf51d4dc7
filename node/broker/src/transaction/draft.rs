//! The last SENDs of a transaction, while they go on one dialog and fit one bundle.
//!
//! They enter the write set together, with their endpoint's outbound half, when the transaction commits or turns to
//! something else.

use std::sync::Arc;
use std::time::Duration;

use duologue_store::Position;
use duologue_txn::{DatabaseId, WriteSet};

use super::Transaction;
use super::dialogs::Body;
use crate::actors::Node;
use crate::catalog::{Catalog, MessageType};
use crate::dialog::{Action, Bundler, Endpoint, OutboxHeader};
use crate::error::Result;
use crate::ids::Handle;
use crate::records::keys;

/// A bundle has one time of sending, which is right for each of its messages to within this.
const LONGEST_GATHERING: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Draft {
    pub database: DatabaseId,
    /// With the sequence numbers of these messages taken.
    pub endpoint: Endpoint,
    /// The log's tail when its inbound half was known to be current.
    pub seen: Option<Position>,
    /// The one in which the first message was found to be allowed.
    pub catalog: Arc<Catalog>,
    pub message_type: Arc<MessageType>,
    pub header: OutboxHeader,
    pub bodies: Bundler<{ OutboxHeader::BYTES }>,
}

impl Draft {
    pub fn is_on(&self, database: DatabaseId, handle: Handle) -> bool {
        (self.database, self.endpoint.identity.handle) == (database, handle)
    }

    pub fn write(mut self, node: &Node, writes: &mut WriteSet) {
        let (Endpoint { identity, outbound, .. }, count) = (&mut self.endpoint, self.bodies.count());
        (outbound.sent_in_bundle, outbound.touched) = ((count - 1) as u8, node.now());
        let key = keys::outbox(self.database, identity.serial, outbound.next_send - count as u64);
        writes.insert(key, self.bodies.finish(|shape| self.header.encode(shape)));
        writes.put(
            keys::outbound(self.database, identity.handle),
            node.endpoints.outbound.encode(identity.handle, outbound),
        );
    }
}

impl Transaction {
    /// It changes nothing that a statement can see.
    pub(super) fn file_draft(&mut self) {
        if let Some(draft) = self.work.draft.take() {
            Arc::unwrap_or_clone(draft).write(&self.node, self.base.writes_mut());
        }
    }

    /// False if the message must be checked in full, or begin another bundle.
    pub(super) fn add_to_draft(
        &mut self,
        database: DatabaseId,
        handle: Handle,
        message_type: &str,
        body: Body<'_>,
    ) -> Result<bool> {
        // One that a savepoint shares stays as it is.
        let Some(draft) = self.work.draft.as_mut().and_then(Arc::get_mut) else { return Ok(false) };
        let is_alike = draft.is_on(database, handle)
            && *draft.message_type.name == *message_type
            && draft.header.encoding == body.encoding
            && draft.bodies.has_room_for(body.labels, body.bytes)
            && Arc::ptr_eq(&draft.catalog, &self.base.catalog())
            && self.node.now().since(draft.header.enqueued) <= LONGEST_GATHERING;
        if !is_alike {
            return Ok(false);
        }
        let tail = Some(self.node.store.tail());
        if draft.seen != tail {
            let Some(inbound) = self.node.endpoints.inbound(&self.base, database, handle)? else { return Ok(false) };
            draft.endpoint.inbound = inbound;
            if draft.endpoint.allows(Action::Send).is_err() {
                return Ok(false);
            }
            draft.seen = tail;
        }
        self.base.check_disk()?;
        draft.endpoint.take_sequence();
        draft.bodies.push(body.labels, body.bytes);
        Ok(true)
    }
}
