//! A service's leave for a dialog of this node to go straight to its group.
//!
//! While the catalog stays the same, the router and the service would decide the same for every message of one type
//! that needs no validation. What depends on the endpoint or on the queue's length is decided by the group in any case.

use std::sync::Arc;

use duologue_store::{Cost, Need};
use duologue_txn::DatabaseId;
use futures_util::FutureExt;

use crate::actors::{Node, Origin, group};
use crate::catalog::ValidationClass;
use crate::dialog::{Admitted, AdmittedMessage, Run};
use crate::ids::{BrokerGuid, GroupId, Handle, MessageTypeId};
use crate::records::Entry;

#[derive(Clone, Copy)]
pub(crate) struct Pass {
    pub(super) catalog_version: u64,
    /// In the sender's database, and in the receiver's.
    pub(super) sent_type: MessageTypeId,
    pub(super) received_type: MessageTypeId,
    pub(super) database: DatabaseId,
    pub(super) broker: BrokerGuid,
    pub(super) group: GroupId,
    pub(super) handle: Handle,
}

impl Pass {
    /// It is the service that waits for a checkpoint, or refuses for a full disk.
    pub fn covers(&self, node: &Node, catalog_version: u64, entries: &[Entry], bytes: usize) -> bool {
        self.catalog_version == catalog_version
            && entries.iter().all(|entry| entry.header.message_type == self.sent_type)
            && node.store.room().now_or_never().is_some()
            && node.store.has_room(Need::Relief, Cost::of_transfer(bytes))
    }

    pub fn deliver(&self, node: &Arc<Node>, run: Run, origin: Origin) {
        let (first, run_end, stamps) = (run.first, run.end(), run.stamps());
        let (message_type, validation) = (self.received_type, ValidationClass::None);
        let messages = run.messages.into_iter().map(|it| AdmittedMessage {
            message_type,
            validation,
            encoding: it.encoding,
            labels: it.labels,
            body: it.body,
        });
        let admitted = Admitted {
            first,
            messages: messages.collect(),
            refusal: None,
            run_end,
            farewell: None,
            failure: None,
            stamps,
        };
        let Self { handle, broker, .. } = *self;
        let delivery = group::Delivery { handle, broker, envelope: run.envelope, admitted, opening: None, origin };
        node.group((self.database, self.group)).tell(group::Request::Arrive(Box::new(delivery)));
    }
}
