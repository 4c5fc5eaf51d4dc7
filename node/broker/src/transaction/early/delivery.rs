//! Moving a transaction's own messages from the transmission queue to their receivers, within its write set.

use std::collections::BTreeSet;
use std::iter::once;
use std::ops::Range;

use bytes::Bytes;
use duologue_governor::{can_afford, pause};
use duologue_txn::LockMode::Shared;
use duologue_txn::{DatabaseId, Error as TxnError, Fatal};
use tokio::sync::oneshot;

use super::EndpointKey;
use crate::actors::service::{Vet, Vetted};
use crate::actors::transmission::{self, envelope, is_silenced, kind_of};
use crate::actors::{Pending, QueueKey, router};
use crate::catalog::{Contract, Service};
use crate::dialog::seal::Seal;
use crate::dialog::security::make_offer;
use crate::dialog::wire::MAX_WHOLE_BODY;
use crate::dialog::{
    Admitted, AdmittedMessage, Bundler, Dispatch, Endpoint, Envelope, Far, InboxHeader, Lane, Message, OutboxHeader,
    Preface, Room, Run, State,
};
use crate::error::{Error, Result};
use crate::ids::{BrokerGuid, MessageTypeId, ServiceId};
use crate::records::{Entry, Outbox, StoredEndpoint, keys};
use crate::transaction::Transaction;
use crate::transaction::dialogs::ENDPOINT_BYTES;

enum Outcome {
    Delivered,
    /// The next look tries again.
    GroupIsHeld,
    LeftToCommit,
}

/// A sender's next entries, and where they go.
struct Shipment {
    from: DatabaseId,
    sender: Endpoint,
    entries: Vec<Entry>,
    run: Run,
    to: DatabaseId,
    service: ServiceId,
}

impl Transaction {
    pub(super) async fn deliver_early(&mut self, queue: Option<QueueKey>) -> Result<()> {
        self.file_draft();
        self.route_new_sends()?;
        for entry @ (_, _, sender) in self.early().senders_to_try(queue) {
            loop {
                pause();
                match self.deliver_run(sender, queue.is_some()).await? {
                    Outcome::Delivered => continue,
                    Outcome::GroupIsHeld => {}
                    Outcome::LeftToCommit => drop(self.early().bound.remove(&entry)),
                }
                break;
            }
        }
        Ok(())
    }

    fn route_new_sends(&mut self) -> Result<()> {
        let (catalog, routed) = (self.catalog(), self.early().routed);
        let senders: BTreeSet<_> = self.holdings.sent_on[routed..].iter().copied().collect();
        for key @ (database, handle) in senders {
            pause();
            let Some((sender, home)) = self.any_endpoint(database, handle)?.zip(catalog.database(database).ok()) else {
                continue;
            };
            let queue = router::local_service(&self.node, &catalog, home, &envelope(home, &sender, 0))
                .and_then(|(to, service)| Some((to, catalog.database(to).ok()?.services.get(service)?.queue)));
            let entry = queue.map(|queue| (queue, sender.identity.serial, key));
            self.early().bound.extend(entry);
            self.early().untried.extend(entry);
        }
        self.early().routed = self.holdings.sent_on.len();
        Ok(())
    }

    /// Without `may_lock`, it keeps nobody from a group that exists already.
    async fn deliver_run(&mut self, sender: EndpointKey, may_lock: bool) -> Result<Outcome> {
        let Some(shipment) = self.next_shipment(sender)? else { return Ok(Outcome::LeftToCommit) };
        if shipment.run.first > 0 && !self.has_delivered_earlier_commits(&shipment).await? {
            return Ok(Outcome::LeftToCommit);
        }
        let Envelope { conversation, sender: role, .. } = shipment.run.envelope;
        let (to, broker) = (shipment.to, self.database(shipment.to)?.options.broker);
        let handle = conversation.handle(role.other(), broker);
        let existing = self.any_endpoint(to, handle)?.map(|its| its.group());
        let group = existing.unwrap_or(conversation.first_group(role.other(), broker));
        let was_held = self.holds_group((to, group));
        if !was_held && (may_lock || existing.is_none()) {
            self.lock_free_groups(to, once(group)).await?;
        }
        let receiver = self.any_endpoint(to, handle)?;
        let outcome = if !self.holds_group((to, group)) || receiver.as_ref().is_some_and(|its| its.group() != group) {
            Outcome::GroupIsHeld
        } else {
            self.hand_over(shipment, receiver).await?
        };
        if !was_held && !matches!(outcome, Outcome::Delivered) {
            self.unlock_group((to, group));
        }
        Ok(outcome)
    }

    fn next_shipment(&self, key @ (from, handle): EndpointKey) -> Result<Option<Shipment>> {
        let catalog = self.catalog();
        let (Some(sender), Some(first), Ok(home)) =
            (self.any_endpoint(from, handle)?, self.first_undelivered(key), catalog.database(from))
        else {
            return Ok(None);
        };
        let (serial, now) = (sender.identity.serial, self.node.now());
        let awaits_key = sender.can_yet_be_secured(first) && home.binding_to(&sender.identity.far_service).is_some();
        let may_repeat = first == 0 && home.settings.restored.is_some_and(|its| its.may_repeat(serial, now));
        let Dispatch::SendBelow(limit) = sender.dispatch(first, false) else { return Ok(None) };
        let needs_grant = sender.opener().is_some_and(|opener| first == 0 && opener.needs_grant(&catalog, home));
        let preface = Preface { needs_grant, serial: serial.0, taken: sender.taken(), ..Preface::default() };
        let envelope = Envelope { preface, ..envelope(home, &sender, first) };
        let destination = router::local_service(&self.node, &catalog, home, &envelope);
        let Some((to, service)) = destination
            .filter(|_| !(awaits_key || may_repeat || sender.identity.duty.is_some() || is_silenced(home, &sender)))
        else {
            return Ok(None);
        };
        let (mut run, mut entries) =
            (Run { envelope, first, follows: None, seal: None, messages: Vec::new() }, Vec::new());
        if let Some(key) = sender.inbound.key.filter(|_| to != from && run.would_open_dialog()) {
            let Ok(offer) = make_offer(home, sender.identity.service, &run.envelope, key, now) else { return Ok(None) };
            let mut seal = Seal::default();
            seal.offer = Some(offer);
            run.seal = Some(Box::new(seal));
        }
        let outbox = Outbox { database: from, serial };
        while run.end() < limit
            && run.messages.len() < Run::MAX_MESSAGES
            && run.body_bytes() < MAX_WHOLE_BODY
            && !self.work.delays.contains_key(&outbox.key(run.end()))
            && let Some(entry) = outbox.entry(&self.base, run.end())?
            && let Some(kind) = kind_of(entry.header.message_type, home)
        {
            let OutboxHeader { enqueued: stamp, encoding, .. } = entry.header;
            for sequence in entry.first..entry.end() {
                let (labels, body) = entry.message(sequence)?;
                run.messages.push(Message { kind: kind.clone(), stamp, encoding, labels, body });
            }
            entries.push(entry);
        }
        let is_possible = !entries.is_empty() && can_afford(run.body_bytes());
        Ok(is_possible.then_some(Shipment { from, sender, entries, run, to, service }))
    }

    /// A commit unlocks the sender's group before its messages are delivered, so this may take a moment.
    async fn has_delivered_earlier_commits(&self, shipment: &Shipment) -> Result<bool> {
        let (queue, serial) = (self.node.transmission_queue(shipment.from), shipment.sender.identity.serial);
        let ((pending, settled), (reply, is_done)) = (Pending::awaited(), oneshot::channel());
        queue.do_send(transmission::Request::Watch(serial, pending));
        settled.await;
        queue.do_send(transmission::Request::IsDone(serial, reply));
        Ok(is_done.await.map_err(|_| Fatal::Stopped)?)
    }

    async fn hand_over(&mut self, shipment: Shipment, receiver: Option<Endpoint>) -> Result<Outcome> {
        let Shipment { from, sender, entries, run, to, service } = shipment;
        let is_next = |its: &Endpoint| {
            (its.identity.conversation, its.receive_sequence()) == (run.envelope.conversation, run.first)
                && its.far_broker().is_none_or(|far| far == run.envelope.from_broker)
                && its.state() == State::Conversing
        };
        if !receiver.as_ref().is_none_or(is_next) {
            return Ok(Outcome::LeftToCommit);
        }
        let is_opening = receiver.is_none();
        if is_opening && !self.keep_terms(to, &run.envelope).await? {
            return Ok(Outcome::LeftToCommit);
        }
        let service = receiver.as_ref().map_or(service, |its| its.identity.service);
        let (reply, vetted) = oneshot::channel();
        // A service that this transaction has made has no actor yet.
        let is_committed = self.node.catalog().database(to).is_ok_and(|its| its.services.get(service).is_some());
        let vet = Vet { run, opener: sender.opener().cloned(), catalog: self.catalog(), service, receiver, reply };
        self.node.service(to, if is_committed { service } else { ServiceId::BROKER }).do_send(vet);
        let Some(Vetted { envelope, mut admitted, mut receiver }) = vetted.await.map_err(|_| Fatal::Stopped)? else {
            return Ok(Outcome::LeftToCommit);
        };
        admitted.fit_into(self.room_in(to, service)?);
        admitted.refusal = None;
        let accepted = receiver.arrive(&envelope, &admitted).accepted;
        if accepted.is_empty() {
            return Ok(Outcome::LeftToCommit);
        }
        self.check_room(2 * admitted.messages.len(), 4 * ENDPOINT_BYTES)?;
        let first_order = self.node.kernel.serials().take(accepted.end - accepted.start)?;
        if is_opening {
            self.write_target(to, &receiver);
        }
        self.move_entries(Outbox { database: from, serial: sender.identity.serial }, &entries, accepted.end)?;
        self.enqueue(to, &receiver, &admitted, &entries, first_order);
        self.write_receiver(to, receiver, first_order)?;
        let by = self.database(to)?.options.broker;
        self.write_sender((from, sender.identity.handle), by, accepted)?;
        Ok(Outcome::Delivered)
    }

    /// Dropping the service or the contract must not miss an endpoint that has yet to commit. False if one is gone.
    async fn keep_terms(&mut self, database: DatabaseId, envelope: &Envelope) -> Result<bool> {
        let mut kept = self.lock_named::<Service>(database, &envelope.to_service, Shared).await.map(drop);
        if kept.is_ok() {
            kept = self.lock_named::<Contract>(database, &envelope.contract, Shared).await.map(drop);
        }
        match kept {
            Err(TxnError::NotFound { .. } | TxnError::Dropped(_)) => Ok(false),
            kept => Ok(kept.map(|()| true)?),
        }
    }

    /// `None` if the service's queue has no limit.
    fn room_in(&self, database: DatabaseId, service: ServiceId) -> Result<Option<Room>> {
        let home = self.database(database)?;
        let Some((queue, options)) = home.services.get(service).and_then(|its| home.queue(its.queue).ok()) else {
            return Ok(None);
        };
        let Some(limit) = options.max_messages else { return Ok(None) };
        let own = home.services_of(queue.id).map(|its| self.added_to(&keys::ready_count(database, its.id))).sum();
        let waiting = self.node.ready_messages(&home, queue.id)?.saturating_add_signed(own);
        Ok(Some(Room { queue: queue.name.name.clone(), messages: limit.saturating_sub(waiting) }))
    }

    fn write_target(&mut self, database: DatabaseId, target: &Endpoint) {
        self.holdings.first_begun.entry(database).or_insert(target.identity.serial);
        target.write_records(database, &self.node.endpoints, |key, value| self.base.writes_mut().insert(key, value));
        if let Some(key) = target.lifetime_key(database) {
            self.base.writes_mut().insert(key, Bytes::new());
            self.note_due(database, target.identity.expires);
        }
    }

    /// Takes the messages below `next` out of the transmission queue.
    fn move_entries(&mut self, outbox: Outbox, entries: &[Entry], next: u64) -> Result<()> {
        for entry in entries.iter().take_while(|entry| entry.first < next) {
            self.base.writes_mut().delete(outbox.key(entry.first));
            for sequence in next..entry.end() {
                self.base.writes_mut().insert(outbox.key(sequence), entry.record_of(sequence)?);
            }
        }
        Ok(())
    }

    /// Each entry becomes one bundle.
    fn enqueue(
        &mut self,
        database: DatabaseId,
        receiver: &Endpoint,
        admitted: &Admitted,
        entries: &[Entry],
        first_order: u64,
    ) {
        let (count, enqueued) = (admitted.messages.len(), self.node.now());
        let end = admitted.first + count as u64;
        for entry in entries.iter().take_while(|entry| entry.first < end) {
            let AdmittedMessage { message_type, validation, encoding, ref labels, ref body } =
                *admitted.message(entry.first);
            let mut bodies = Bundler::new(labels, body);
            (entry.first + 1..entry.end().min(end))
                .map(|sequence| admitted.message(sequence))
                .for_each(|next| bodies.push(&next.labels, &next.body));
            let is_error = message_type == MessageTypeId::ERROR;
            let (lane, number) = if is_error { (Lane::Error, 0) } else { (Lane::Sequenced, entry.first) };
            let (sequence, order) = (lane.sequence(number), first_order + entry.first - admitted.first);
            let header = InboxHeader { message_type, validation, sequence, order, encoding, enqueued };
            let (key, record) =
                (receiver.inbox_key(database, lane, number), bodies.finish(|shape| header.encode(shape)));
            // The group's actor may store an Error of its own under that key before the commit.
            if is_error { self.base.writes_mut().put(key, record) } else { self.base.writes_mut().insert(key, record) }
        }
        self.add(keys::ready_count(database, receiver.identity.service), count as i64);
    }

    fn write_receiver(&mut self, database: DatabaseId, mut receiver: Endpoint, first_order: u64) -> Result<()> {
        receiver.outbound.early_deliveries += 1;
        (receiver.inbound.is_replay_impossible, receiver.inbound.touched) = (true, self.node.now());
        let was_given_error = receiver.inbound.far == Far::Failed;
        self.early().received.entry((database, receiver.identity.handle)).or_insert(first_order);
        self.write_both_halves(database, &mut receiver, was_given_error)?;
        self.note_unread(database, &receiver)
    }

    fn write_sender(&mut self, key @ (database, handle): EndpointKey, by: BrokerGuid, sent: Range<u64>) -> Result<()> {
        let mut sender = self.any_endpoint(database, handle)?.ok_or(Error::UnknownHandle(handle))?;
        let covers_farewell = sender.end_sequence().is_some_and(|farewell| sent.contains(&farewell));
        sender.acknowledged(by, covers_farewell);
        self.early().delivered.insert(key, sent.end);
        if let Some(held) = self.work.limited_sends.get_mut(&database) {
            *held = held.saturating_sub(sent.end - sent.start - u64::from(covers_farewell));
        }
        self.write_both_halves(database, &mut sender, false)
    }

    /// Counting, ranking and closing are left to the group's actor, as after an END.
    fn write_both_halves(
        &mut self,
        database: DatabaseId,
        endpoint: &mut Endpoint,
        was_given_error: bool,
    ) -> Result<()> {
        let (handle, key) = (endpoint.identity.handle, keys::inbound(database, endpoint.identity.handle));
        if self.node.store.get(&key)?.is_some() {
            *self.early().borrowed.entry((database, handle)).or_default() |= was_given_error;
        }
        self.base.writes_mut().put(key, self.node.endpoints.inbound.encode(handle, &endpoint.inbound));
        self.hand_to_group(database, endpoint);
        Ok(())
    }
}
