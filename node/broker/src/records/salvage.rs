//! Turns an endpoint's messages into dead letters. Their keys are renamed, so no body is logged again.

use std::sync::Arc;

use bytes::Bytes;
use duologue_store::{Batch, Cost, Key, Need};
use duologue_txn::fatal::Result;
use duologue_txn::record;

use super::keys::{self, LetterCount};
use super::{DeadLetter, Dropped, LetterOrigin, StoredEndpoint, StoredState};
use crate::catalog::Database;
use crate::dialog::{Encoding, Endpoint, Failure, InboxHeader, Lane, OutboxHeader};
use crate::ids::{LetterId, MessageTypeId};

/// What one commit moves. It ends with the message that takes it past either.
const MESSAGES_PER_STEP: u64 = 256;
const BYTES_PER_STEP: usize = 1 << 20;

/// One commit's worth.
pub(crate) struct Salvage<'a> {
    state: &'a StoredState<'a>,
    database: &'a Database,
    endpoint: &'a Endpoint,
    failure: Failure,
    bytes: usize,
    pub dropped: Dropped,
}

/// A stored message, of either direction.
struct Stored {
    key: Key,
    header_bytes: usize,
    body_bytes: usize,
    is_outgoing: bool,
    message_type: MessageTypeId,
    encoding: Option<Encoding>,
    sequence: u64,
}

impl<'a> Salvage<'a> {
    pub fn new(state: &'a StoredState<'a>, database: &'a Database, endpoint: &'a Endpoint, failure: Failure) -> Self {
        Self { state, database, endpoint, failure, bytes: 0, dropped: Dropped::default() }
    }

    pub fn is_full(&self) -> bool {
        self.dropped.kept + self.dropped.discarded >= MESSAGES_PER_STEP || self.bytes >= BYTES_PER_STEP
    }

    /// A checkpoint writes the bodies again.
    pub fn fits_on_disk(&self) -> bool {
        self.bytes == 0 || self.state.store.has_room(Need::Relief, Cost::of_transfer(self.bytes))
    }

    pub fn unread(&mut self, sequence: u64, batch: &mut Batch) -> Result<()> {
        let key = self.endpoint.inbox_key(self.database.id, Lane::Sequenced, sequence);
        let Some(stored) = self.state.store.get(&key)? else { return Ok(()) };
        let InboxHeader { message_type, encoding, .. } = InboxHeader::of(&stored)?;
        let (header_bytes, body_bytes) = (InboxHeader::BYTES, stored.len() - InboxHeader::BYTES);
        let message = Stored { key, header_bytes, body_bytes, is_outgoing: false, message_type, encoding, sequence };
        self.keep(message, false, batch)
    }

    /// One that the far side turns out to have taken is only deleted.
    pub fn undelivered(&mut self, sequence: u64, is_in_doubt: bool, batch: &mut Batch) -> Result<()> {
        let key = keys::outbox(self.database.id, self.endpoint.identity.serial, sequence);
        let Some(stored) = self.state.store.get(&key)? else { return Ok(()) };
        let (OutboxHeader { message_type, encoding, enqueued, .. }, body) = OutboxHeader::split(stored)?;
        let taken = self.endpoint.inbound.aftermath.far_taken;
        if taken.is_some_and(|taken| taken.includes(sequence, enqueued)) {
            batch.delete(key);
            return Ok(());
        }
        let (header_bytes, body_bytes) = (OutboxHeader::BYTES, body.len());
        let message = Stored { key, header_bytes, body_bytes, is_outgoing: true, message_type, encoding, sequence };
        self.keep(message, is_in_doubt && taken.is_none_or(|taken| sequence < taken.messages), batch)
    }

    fn keep(&mut self, message: Stored, may_have_arrived: bool, batch: &mut Batch) -> Result<()> {
        let (database, service) = (self.database.id, self.endpoint.identity.service);
        let is_brokers_own = message.message_type.is_system() || service.is_built_in();
        if is_brokers_own || self.endpoint.discards_outright(self.database) {
            self.dropped.discarded += u64::from(!is_brokers_own);
            batch.delete(message.key);
            return Ok(());
        }
        let letter = DeadLetter {
            id: LetterId(self.state.serials.take(1)?),
            dropped: self.state.now,
            failure: self.failure.clone(),
            origin: origin(self.endpoint),
            is_outgoing: message.is_outgoing,
            message_type: self.database.message_types.get(message.message_type).map(|its| Arc::clone(&its.name)),
            sequence: message.sequence,
            may_have_arrived,
            encoding: message.encoding,
            body: Bytes::new(),
            bytes: 0,
        };
        let header = record::encode(&letter);
        let bytes = header.len() + message.body_bytes;
        batch.transfer(message.key, keys::letter(database, letter.id), message.header_bytes, header);
        batch.expect_to_move(message.body_bytes);
        batch.add(keys::letters_kept(database, service), 1);
        batch.add(keys::letter_count(database, LetterCount::Bytes), bytes as i64);
        self.bytes += bytes;
        self.dropped.kept += 1;
        Ok(())
    }
}

fn origin(endpoint: &Endpoint) -> LetterOrigin {
    let identity = &endpoint.identity;
    LetterOrigin {
        conversation: identity.conversation,
        role: identity.role,
        service: identity.service,
        service_name: identity.service_name.clone(),
        far_service: identity.far_service.clone(),
        far_broker: endpoint.far_broker().filter(|_| identity.opening.as_ref().is_none_or(|its| its.names_broker)),
        contract: identity.contract_name.clone(),
        wants_encryption: identity.wants_encryption,
    }
}
