//! Enqueuing a run.

use std::ops::Range;

use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, Serial, record};

use super::Edit;
use crate::dialog::history::{Acquaintance, Mark};
use crate::dialog::{Admitted, Envelope, InboxHeader, Lane, OutboxHeader, Postscript, Receipt};
use crate::ids::{BrokerGuid, MessageTypeId};
use crate::records::{StoredEndpoint, acquaintance, is_remembered, keys};

impl Edit<'_> {
    /// `broker` is that of this database, and `outbox` names the sender's entries if they are on this node. Gives the
    /// receipt, and the range of those entries that the batch moves.
    pub fn arrive(
        &mut self,
        envelope: &Envelope,
        admitted: &Admitted,
        broker: BrokerGuid,
        outbox: Option<(DatabaseId, Serial)>,
    ) -> Result<(Receipt, Range<u64>)> {
        if admitted.refusal.is_some() {
            self.touch();
        }
        let mark = envelope.preface.greeting.as_ref().map(|greeting| greeting.mark);
        let is_own_far_side = self.endpoint.far_broker().is_none_or(|far| far == envelope.from_broker);
        let arrival = match mark.filter(|_| is_own_far_side) {
            Some(mark) if !self.hear(envelope.from_broker, mark)? => self.endpoint.meet_older_copy(),
            _ => self.endpoint.arrive(envelope, admitted),
        };
        if !arrival.accepted.is_empty() {
            self.endpoint.inbound.far_mark = self.endpoint.inbound.far_mark.max(mark);
        }
        let (taken, failure) = (self.endpoint.taken(), self.endpoint.inbound.aftermath.failure.clone());
        let postscript = is_own_far_side.then(|| Postscript { taken, failure, ..Postscript::default() });
        let moved = self.enqueue(admitted, arrival.accepted, outbox)?;
        // What has been moved is gone from the sender.
        self.endpoint.inbound.is_replay_impossible |= !moved.is_empty();
        arrival.fault.map(|fault| self.enqueue_error(&fault)).transpose()?;

        let receipt = Receipt::new(broker, arrival.next, arrival.verdict);
        Ok((Receipt { postscript: postscript.unwrap_or_default(), ..receipt }, moved))
    }

    /// Enqueues the messages that the endpoint has accepted. Those from a transmission queue of this node are moved,
    /// so that they leave it in the same batch and their bodies are not written again.
    fn enqueue(
        &mut self,
        admitted: &Admitted,
        accepted: Range<u64>,
        outbox: Option<(DatabaseId, Serial)>,
    ) -> Result<Range<u64>> {
        let mut moved = accepted.start..accepted.start;
        let first_order = self.take_orders(accepted.end - accepted.start)?;
        for (sequence, order) in accepted.zip(first_order..) {
            let message = admitted.message(sequence);
            let (lane, number) = if message.message_type == MessageTypeId::ERROR {
                (Lane::Error, 0)
            } else {
                (Lane::Sequenced, sequence)
            };
            let key = self.endpoint.inbox_key(self.database, lane, number);
            let header = self.header(message.message_type, message.validation, lane.sequence(number), order);
            let header = InboxHeader { encoding: message.encoding, ..header };
            match outbox {
                // A farewell stays with its sender until the batch that closes the sender's endpoint.
                Some((database, serial)) if !message.message_type.is_system() => {
                    self.batch.transfer(
                        keys::outbox(database, serial, sequence),
                        key,
                        OutboxHeader::BYTES,
                        header.with_body(&[]),
                    );
                    self.batch.expect_to_move(message.body.len());
                    moved.end = sequence + 1;
                }
                _ => self.batch.insert(key, header.with_body(&message.body)),
            }
        }
        Ok(moved)
    }

    /// Takes in the mark that the far database has put on a run or a receipt. False if it has since lost that mark, or
    /// the one that the endpoint rests on.
    pub(super) fn hear(&mut self, far: BrokerGuid, mark: Mark) -> Result<bool> {
        let Some((known, stored)) = acquaintance(self.state.store, self.database, far)? else { return Ok(true) };
        for mark in self.endpoint.inbound.far_mark.into_iter().chain([mark]) {
            if !is_remembered(self.state.store, self.database, far, &known, mark)? {
                return Ok(false);
            }
        }
        let key = keys::acquaintance(self.database, far);
        self.batch.require(key.clone(), Some(stored));
        if known.latest < Some(mark) {
            self.batch.put(key, record::encode(&Acquaintance { latest: Some(mark), ..known }));
        }
        Ok(true)
    }
}
