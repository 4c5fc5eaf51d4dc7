//! Making a run of a dialog's next entries.

use std::ops::Range;

use bytes::Bytes;
use duologue_store::Batch;
use duologue_txn::fatal::Result;
use duologue_txn::{Fatal, Timestamp};
use smallvec::SmallVec;

use super::flight::{EndDialog, Flight};
use super::state::{Sent, Turn};
use super::{TransmissionQueue, envelope};
use crate::actors::{Address, Origin, router, timers};
use crate::catalog::{Catalog, Database};
use crate::dialog::wire::MAX_WHOLE_BODY;
use crate::dialog::{Alarm, Dispatch, Endpoint, Farewell, HoldCause, Message, MessageKind, OutboxHeader, Preface, Run};
use crate::ids::MessageTypeId;
use crate::records::{Entry, keys};

/// A run ends with the bundle that takes it past this size.
const RUN_BYTES: usize = MAX_WHOLE_BODY;

#[derive(Default)]
struct Cargo {
    messages: Vec<Message>,
    entries: SmallVec<[Entry; 1]>,
    bytes: usize,
}

impl TransmissionQueue {
    pub(super) fn send(
        &mut self,
        (catalog, database): (&Catalog, &Database),
        endpoint: &Endpoint,
        turn: &Turn,
        sequences: Range<u64>,
        sender: Address<Self>,
    ) -> Result<()> {
        let (identity, first) = (&endpoint.identity, sequences.start);
        let Cargo { messages, entries, bytes } = self.load_cargo(database, endpoint, turn, sequences)?;
        let Some(last_stamp) = messages.last().map(|message| message.stamp) else { return Ok(()) };
        if !self.transmissions.has_room_for(turn.serial, bytes) {
            return Ok(());
        }
        let opening = identity.opening.as_ref().filter(|_| first == 0);
        let needs_grant = opening.is_some_and(|opening| opening.by.needs_grant(catalog, database));
        let mut envelope = envelope(database, endpoint, turn.acknowledged);
        envelope.is_knock = turn.is_knock;
        envelope.preface = Preface { needs_grant, serial: turn.serial.0, taken: endpoint.taken(), ..envelope.preface };
        let run = Run { envelope, first, follows: turn.follows, seal: None, messages };
        let sent = Sent { serial: turn.serial, first, end: run.end(), bytes };
        let flight = Box::new(Flight {
            end_dialog: self.end_dialog_after(&run, endpoint, turn)?,
            database: self.database,
            serial: turn.serial,
            is_retry: turn.is_stuck,
            level: turn.level,
            identity: identity.clone(),
            key: endpoint.inbound.key,
            catalog_version: catalog.version(),
            entries,
            pass: None,
            run: sent,
            knows_far_broker: endpoint.far_broker().is_some(),
            farewell: endpoint.end_sequence(),
        });
        self.transmissions.sent(sent, last_stamp);
        self.bytes_in_flight += bytes;
        match self.passes.get(&turn.serial) {
            Some((pass, _)) if !turn.is_knock && pass.covers(&self.node, catalog.version(), &flight.entries, bytes) => {
                pass.deliver(&self.node, run, Origin::Here { sender, flight });
            }
            _ => {
                self.passes.remove(&turn.serial);
                self.node.router_of(self.database).do_send(router::Request::Outgoing { run, sender, flight });
            }
        }
        Ok(())
    }

    /// It takes whole bundles, so that the next run begins with one too. A knock has one message, without its body.
    fn load_cargo(
        &mut self,
        database: &Database,
        endpoint: &Endpoint,
        turn: &Turn,
        mut sequences: Range<u64>,
    ) -> Result<Cargo> {
        let mut cargo = Cargo::default();
        while !sequences.is_empty() && cargo.bytes < RUN_BYTES {
            let (header, entry) = self.read(turn, sequences.start)?;
            let (count, bytes) = entry.as_ref().map_or((1, 0), |entry| (entry.bodies.count(), entry.bodies.bytes()));
            let (is_first, may_rest) =
                (cargo.messages.is_empty(), cargo.messages.is_empty() && !turn.has_runs_in_flight);
            if !is_first && (bytes > MAX_WHOLE_BODY || cargo.messages.len() + count > Run::MAX_MESSAGES) {
                break;
            }
            if header.due != Timestamp::default() && header.due > self.node.now() {
                if may_rest {
                    self.delay(endpoint, sequences.start, header.due)?;
                }
                break;
            }
            let Some(kind) = kind_of(header.message_type, database) else {
                // Its contract has been dropped too, and the dialog is about to be failed for that.
                if may_rest {
                    self.transmissions.freeze(turn.serial, HoldCause::DialogFailed);
                }
                break;
            };
            let message = |(labels, body)| Message {
                kind: kind.clone(),
                stamp: header.enqueued,
                encoding: header.encoding,
                labels,
                body,
            };
            let Some(entry) = entry else {
                cargo.messages.push(message(Default::default()));
                break;
            };
            cargo.messages.reserve(count);
            for index in 0..count {
                cargo.messages.push(message(entry.bodies.get(index)?));
            }
            (sequences.start, cargo.bytes) = (entry.end(), cargo.bytes + bytes);
            cargo.entries.push(entry);
        }
        Ok(cargo)
    }

    fn end_dialog_after(&self, run: &Run, endpoint: &Endpoint, turn: &Turn) -> Result<EndDialog> {
        let may_board = run.would_open_dialog()
            && endpoint.outbound.farewell == Some(Farewell::EndDialog)
            && endpoint.end_sequence() == Some(run.end())
            && turn.unsent.contains(&run.end())
            && !turn.is_knock
            && !endpoint.is_secured();
        let entry = may_board.then(|| self.outbox(turn.serial).entry(&self.node.store, run.end())).transpose()?;
        Ok(entry.flatten().map_or(EndDialog::Stays, |entry| EndDialog::MayBoard(entry.header.enqueued)))
    }

    /// The dialog rests until the Timers have its group ask for a review.
    fn delay(&mut self, endpoint: &Endpoint, sequence: u64, until: Timestamp) -> Result<()> {
        self.transmissions.freeze(endpoint.identity.serial, HoldCause::Delayed { until });
        if matches!(endpoint.dispatch(sequence, true), Dispatch::DiscardBelow(_)) {
            self.transmissions.review(endpoint.identity.serial, None);
            return Ok(());
        }
        let mut batch = Batch::new();
        batch.put(keys::due(self.database, until, endpoint.identity.handle, Alarm::Delay), Bytes::new());
        self.node.kernel.commit(batch)?;
        self.node.timers(self.database).do_send(timers::Scheduled(until));
        Ok(())
    }

    /// A knock needs only the header.
    fn read(&mut self, turn: &Turn, first: u64) -> Result<(OutboxHeader, Option<Entry>)> {
        if let Some(&(_, header)) = self.large_heads.get(&turn.serial).filter(|head| turn.is_knock && head.0 == first) {
            return Ok((header, None));
        }
        let entry =
            self.outbox(turn.serial).entry(&self.node.store, first)?.ok_or(Fatal::Damaged("transmission queue"))?;
        if entry.bodies.bytes() > MAX_WHOLE_BODY && first == turn.acknowledged {
            self.large_heads.insert(turn.serial, (first, entry.header));
        }
        Ok((entry.header, (!turn.is_knock).then_some(entry)))
    }
}

/// `None` if the type has been dropped.
pub(crate) fn kind_of(message_type: MessageTypeId, database: &Database) -> Option<MessageKind> {
    match message_type {
        MessageTypeId::END_DIALOG => Some(MessageKind::EndDialog),
        MessageTypeId::ERROR => Some(MessageKind::Error),
        MessageTypeId::SUBSCRIBE => Some(MessageKind::Subscribe),
        _ => database
            .message_types
            .get(message_type)
            .map(|own| MessageKind::Application { message_type: own.name.clone(), validation: own.validation.class() }),
    }
}
