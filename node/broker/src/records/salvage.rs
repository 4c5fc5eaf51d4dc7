//! Turns an endpoint's messages into dead letters. The key of a message that is stored alone is renamed, so no large
//! body is logged again.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use duologue_store::{Batch, Cost, Key, Need};
use duologue_txn::fatal::Result;
use duologue_txn::record;

use super::keys::{self, LetterCount};
use super::outbox::{Entry, Outbox};
use super::{DeadLetter, Dropped, LetterOrigin, StoredEndpoint, StoredState};
use crate::catalog::Database;
use crate::dialog::{Encoding, Endpoint, Failure, InboxHeader, Labels, Lane, OutboxHeader};
use crate::ids::{LetterId, MessageTypeId};

/// What one commit moves. It ends with the bundle that takes it past either.
const MESSAGES_PER_STEP: u64 = 256;
const BYTES_PER_STEP: usize = 1 << 20;

/// One commit's worth.
pub(crate) struct Salvage<'a> {
    state: &'a StoredState<'a>,
    database: &'a Database,
    endpoint: &'a Endpoint,
    failure: Failure,
    bytes: usize,
    /// Some of those bytes are logged again.
    has_copied: bool,
    pub dropped: Dropped,
}

/// A stored message, of either direction.
struct Stored {
    /// The key and the length of all before the body, if it is the only message of its record.
    alone: Option<(Key, usize)>,
    labels: Labels,
    body: Bytes,
    is_outgoing: bool,
    message_type: MessageTypeId,
    encoding: Option<Encoding>,
    sequence: u64,
}

impl<'a> Salvage<'a> {
    pub fn new(state: &'a StoredState<'a>, database: &'a Database, endpoint: &'a Endpoint, failure: Failure) -> Self {
        Self { state, database, endpoint, failure, bytes: 0, has_copied: false, dropped: Dropped::default() }
    }

    pub fn is_full(&self) -> bool {
        self.dropped.kept + self.dropped.discarded >= MESSAGES_PER_STEP || self.bytes >= BYTES_PER_STEP
    }

    /// A checkpoint writes the bodies again.
    pub fn fits_on_disk(&self) -> bool {
        let cost = if self.has_copied { Cost::of_values } else { Cost::of_transfer };
        self.bytes == 0 || self.state.store.has_room(Need::Relief, cost(self.bytes))
    }

    /// Takes the unread message and the rest of its bundle. Gives the sequence number after those.
    pub fn unread(&mut self, sequence: u64, batch: &mut Batch) -> Result<u64> {
        let first = self.endpoint.bundle_of(Lane::Sequenced, sequence);
        let key = self.endpoint.inbox_key(self.database.id, Lane::Sequenced, first);
        let Some(stored) = self.state.store.get(&key)? else { return Ok(sequence + 1) };
        let (InboxHeader { message_type, encoding, .. }, bodies) = InboxHeader::split(stored)?;
        let (end, kept) = (first + bodies.count() as u64, self.dropped.kept);
        for sequence in sequence..end {
            let (labels, body) = bodies.get((sequence - first) as usize)?;
            let alone = (bodies.count() == 1).then(|| (key.clone(), InboxHeader::BYTES + bodies.bytes() - body.len()));
            self.keep(
                Stored { alone, labels, body, is_outgoing: false, message_type, encoding, sequence },
                false,
                batch,
            )?;
        }
        if bodies.count() > 1 || self.dropped.kept == kept {
            batch.delete(key);
        }
        Ok(end)
    }

    /// Takes the entry's messages below `next`. One that the far side turns out to have taken is only deleted, and so
    /// are those below `delivered`.
    pub fn undelivered(
        &mut self,
        entry: &Entry,
        Range { start: delivered, end: next }: Range<u64>,
        doubted_below: u64,
        batch: &mut Batch,
    ) -> Result<()> {
        let (outbox, kept) =
            (Outbox { database: self.database.id, serial: self.endpoint.identity.serial }, self.dropped.kept);
        let (OutboxHeader { message_type, encoding, enqueued, .. }, taken) =
            (entry.header, self.endpoint.inbound.aftermath.far_taken);
        let is_alone = entry.bodies.count() == 1;
        for sequence in delivered.max(entry.first)..next.min(entry.end()) {
            if taken.is_none_or(|taken| !taken.includes(sequence, enqueued)) {
                let (labels, body) = entry.message(sequence)?;
                let alone =
                    is_alone.then(|| (outbox.key(sequence), OutboxHeader::BYTES + entry.bodies.bytes() - body.len()));
                let is_in_doubt = sequence < doubted_below && taken.is_none_or(|taken| sequence < taken.messages);
                self.keep(
                    Stored { alone, labels, body, is_outgoing: true, message_type, encoding, sequence },
                    is_in_doubt,
                    batch,
                )?;
            }
        }
        if is_alone && self.dropped.kept > kept { Ok(()) } else { outbox.let_go(entry, next, batch) }
    }

    /// The caller deletes what this has not renamed.
    fn keep(&mut self, message: Stored, may_have_arrived: bool, batch: &mut Batch) -> Result<()> {
        let (database, service) = (self.database.id, self.endpoint.identity.service);
        // What a topic has not delivered is still in its log.
        let is_of_topic = self.endpoint.identity.is_of_topic() || message.message_type == MessageTypeId::SUBSCRIBE;
        let is_brokers_own = message.message_type.is_system() || service.is_built_in() || is_of_topic;
        if is_brokers_own || self.endpoint.discards_outright(self.database) {
            self.dropped.discarded += u64::from(!is_brokers_own);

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
            labels: message.labels,
            body: Bytes::new(),
            bytes: 0,
        };
        let header = record::encode(&letter);
        let (key, bytes) = (keys::letter(database, letter.id), header.len() + message.body.len());
        if let Some((from, header_bytes)) = message.alone {
            batch.transfer(from, key, header_bytes, header);
            batch.expect_to_move(message.body.len());
        } else {
            batch.insert(key, [header, message.body].concat().into());
            self.has_copied = true;
        }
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
