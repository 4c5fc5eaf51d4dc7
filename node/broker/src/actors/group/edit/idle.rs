//! Ending an endpoint for its service's idle timeout.

use duologue_txn::fatal::Result;
use duologue_txn::{Timestamp, record};

use super::Edit;
use crate::dialog::{Alarm, Ending, Farewell, Idleness, NO_LABELS, OutboxHeader};
use crate::ids::MessageTypeId;
use crate::records::{StoredEndpoint, keys};

impl Edit<'_> {
    /// Whether its idle timeout has run out, as far as this node can tell.
    pub fn is_idle(&mut self, is_locked: bool, is_queue_full: bool) -> Result<bool> {
        // Its far side may have messages that wait for room.
        if is_queue_full {
            self.touch();
        }
        Ok(self.idleness(is_locked || self.endpoint.is_sending(self.state.store, self.database)?) == Idleness::Expired)
    }

    /// As END CONVERSATION would. Here no message can arrive between a check and the commit. Gives the sequence number
    /// of the EndDialog, if there is one.
    pub fn end(&mut self) -> Option<u64> {
        let (database, serial) = (self.database, self.endpoint.identity.serial);
        let farewell = self.endpoint.bid_farewell(Farewell::EndDialog);
        if let Some(sequence) = farewell {
            let (message_type, due) = (MessageTypeId::END_DIALOG, Timestamp::default());
            let header = OutboxHeader { message_type, encoding: None, enqueued: self.now, due };
            self.batch.insert(keys::outbox(database, serial, sequence), header.with_body(&NO_LABELS, &[]));
        }
        self.endpoint.outbound.ending = Some(Ending::Ended);
        self.batch
            .put(keys::outbound(database, self.endpoint.identity.handle), record::encode(&self.endpoint.outbound));
        farewell
    }

    /// A new one is set at the finish, if one is needed.
    pub(super) fn cancel_idle_check(&mut self) {
        if let Some(check) = self.endpoint.inbound.idle_check.take() {
            self.batch.delete(keys::due(self.database, check, self.endpoint.identity.handle, Alarm::Idle));
        }
    }

    fn idleness(&self, is_busy: bool) -> Idleness {
        let catalog = &self.state.catalog;
        let service = catalog.broker_of(self.database).and_then(|its| its.services.get(self.endpoint.identity.service));
        let timeout =
            service.and_then(|service| service.idle_timeout).filter(|_| self.endpoint.identity.duty.is_none());
        timeout.map_or(Idleness::Spared, |timeout| {
            let since = self.state.histories.awake_since(self.database);
            self.endpoint.idleness(timeout, since, is_busy, self.now)
        })
    }

    pub(super) fn write_idle_check(&mut self) {
        if self.endpoint.is_ended() {
            self.cancel_idle_check();
        } else if self.endpoint.inbound.idle_check.is_none()
            && let Idleness::CheckAt(due) = self.idleness(true)
        {
            self.endpoint.inbound.idle_check = Some(due);
            self.schedule(keys::due(self.database, due, self.endpoint.identity.handle, Alarm::Idle), due);
        }
    }
}
