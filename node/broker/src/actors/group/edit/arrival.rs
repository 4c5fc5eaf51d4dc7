//! Enqueuing a run.

use std::ops::Range;

use bytes::Bytes;
use duologue_txn::fatal::Result;
use duologue_txn::record;

use super::Edit;
use crate::dialog::history::{Acquaintance, Mark};
use crate::dialog::{
    Admitted, AdmittedMessage, Bundler, Duty, Envelope, InboxHeader, Lane, OutboxHeader, Postscript, Receipt,
};
use crate::ids::{BrokerGuid, MessageTypeId};
use crate::records::{Entry, Outbox, StoredEndpoint, acquaintance, is_remembered, keys};

impl Edit<'_> {
    /// `broker` is that of this database, and `outbox` has the sender's entries if they are on this node. Gives the
    /// receipt, and the range of those entries that the batch moves.
    pub fn arrive(
        &mut self,
        envelope: &Envelope,
        admitted: &Admitted,
        broker: BrokerGuid,
        outbox: Option<(Outbox, &[Entry])>,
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
            self.endpoint.inbound.far_node.clone_from(&envelope.preface.from_node);
            if let Some(Duty::Subscription(id)) = self.endpoint.identity.duty
                && let Some(place) =
                    arrival.accepted.clone().rev().find_map(|sequence| admitted.message(sequence).labels.place())
            {
                self.batch.put(keys::subscription_place(self.database, id), record::encode(&place));
            }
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
        outbox: Option<(Outbox, &[Entry])>,
    ) -> Result<Range<u64>> {
        let (first_order, mut moved) = (self.take_orders(accepted.end - accepted.start)?, None);
        let mut first = accepted.start;
        while first < accepted.end {
            let message = admitted.message(first);
            let (lane, number) =
                if message.message_type == MessageTypeId::ERROR { (Lane::Error, 0) } else { (Lane::Sequenced, first) };
            let key = self.endpoint.inbox_key(self.database, lane, number);
            let header = self.header(
                message.message_type,
                message.validation,
                lane.sequence(number),
                first_order + first - accepted.start,
            );
            let header = InboxHeader { encoding: message.encoding, ..header };
            // A farewell stays with its sender until the batch that closes the sender's endpoint.
            let source = outbox.filter(|_| !message.message_type.is_system());
            let source = source.and_then(|(outbox, entries)| {
                Some((outbox, entries.get(entries.partition_point(|entry| entry.end() <= first))?))
            });
            let end = match source {
                Some((outbox, entry)) if entry.first == first && entry.end() <= accepted.end => {
                    let header = Bytes::from_owner(header.encode(entry.bodies.shape()));
                    self.batch.transfer(outbox.key(first), key, OutboxHeader::BYTES, header);
                    self.batch.expect_to_move(entry.bodies.bytes());
                    entry.end()
                }
                _ => {
                    let end = source.map_or(accepted.end, |(_, entry)| entry.end().min(accepted.end));
                    let bundler = bundle(admitted, first..end);
                    let count = bundler.count();
                    self.batch.insert(key, bundler.finish(|shape| header.encode(shape)));
                    if let Some((outbox, entry)) = source {
                        assert_eq!(first + count as u64, end, "a part of a bundle fits a bundle");
                        // As for a transfer, it is a conflict if the entry has gone with its database.
                        let stored = self.state.store.get(&outbox.key(entry.first))?.unwrap_or_default();
                        self.batch.require(outbox.key(entry.first), Some(stored));
                        outbox.let_go(entry, end, &mut self.batch)?;
                    }
                    first + count as u64
                }
            };
            if let Some((_, entry)) = source {
                moved.get_or_insert(entry.first..end).end = end;
            }
            first = end;
        }
        Ok(moved.unwrap_or_default())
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

/// The first of these messages, and as many of the next as can be stored with it.
fn bundle(admitted: &Admitted, mut sequences: Range<u64>) -> Bundler<{ InboxHeader::BYTES }> {
    let kind = |message: &AdmittedMessage| (message.message_type, message.validation, message.encoding);
    let first = admitted.message(sequences.start);
    let mut bundler = Bundler::new(&first.labels, &first.body);
    sequences.start += 1;
    for next in sequences.map(|sequence| admitted.message(sequence)) {
        if kind(next) != kind(first) || !bundler.has_room_for(&next.labels, &next.body) {
            break;
        }
        bundler.push(&next.labels, &next.body);
    }
    bundler
}
