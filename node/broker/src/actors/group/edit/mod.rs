//! One atomic change to an endpoint by its group's actor. It reads the stored state, and gives a batch with its effects.
//! Committing the one and carrying out the others is left to the actor.

mod arrival;
mod event;
mod idle;
mod purge;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use duologue_store::{Batch, Key};
use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, Fatal, Serial, Timestamp, record};
pub(crate) use event::Event;

use crate::catalog::ValidationClass;
use crate::dialog::{Alarm, Duty, Endpoint, Fate, Fault, Inbound, InboxHeader, Lane, NO_LABELS, Rank};
use crate::ids::{Handle, MessageTypeId, ServiceId};
use crate::records::{Attention, Dropped, StoredEndpoint, StoredState, keys};

pub(super) struct Edit<'a> {
    state: &'a StoredState<'a>,
    database: DatabaseId,
    now: Timestamp,
    pub endpoint: Endpoint,
    /// The halves as they were read. `None` for an endpoint that this edit opens.
    stored: Option<(Bytes, Inbound)>,
    /// Its attention record may stay, though it has nothing to read.
    pub may_linger: bool,
    had_unread: bool,
    batch: Batch,
    /// The queuing order of the first message that this edit enqueues.
    first_enqueued: Option<u64>,
    next_due: Option<Timestamp>,
    /// What its service's count of waiting messages has of it so far.
    counted_messages: i64,
    is_delay_over: bool,
    dropped: Dropped,
}

/// What follows once an edit's batch is committed.
pub(super) struct Effects {
    /// Its rank, if it has something to read.
    pub unread: Option<Rank>,
    pub is_new: bool,
    /// It has kept its attention record with nothing to read.
    pub lingers: bool,
    pub serial: Serial,
    /// Its entries in the transmission queue may have to be frozen or discarded.
    pub affects_outbox: bool,
    pub service: ServiceId,
    pub was_purged: bool,
    /// Of an end of a subscription's dialog, which the broker is to look at.
    pub duty: Option<Duty>,
    pub has_dropped_unread: bool,
    pub remains: Remains,
    pub dropped: Dropped,
    /// The earliest alarm that it has set.
    pub next_due: Option<Timestamp>,
}

/// What keeps an ended endpoint from being removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Remains {
    Nothing,
    /// The next edit goes on making dead letters of its unread messages.
    Unread,
    /// An alarm is set for going on with that.
    UnreadOnFullDisk,
    /// The transmission queue needs it, to make dead letters.
    Undelivered,
}

impl<'a> Edit<'a> {
    pub fn of(state: &'a StoredState<'a>, database: DatabaseId, handle: Handle) -> Result<Option<Self>> {
        let key = keys::outbound(database, handle);
        let Some(outbound) = state.store.get(&key)? else { return Ok(None) };
        let decoded = state.endpoints.outbound.decode(handle, &outbound)?;
        let Some(endpoint) = state.endpoints.complete(state.store, database, decoded)? else { return Ok(None) };
        // While a read waited for the disk, the endpoint may have been moved to another group and ended there.
        if endpoint.is_purged_but_not_ended() && state.store.get(&key)?.as_ref() != Some(&outbound) {
            return Self::of(state, database, handle);
        }
        let stored = (outbound, endpoint.inbound.clone());
        Ok(Some(Self::new(state, database, endpoint, Some(stored))))
    }

    pub fn opening(state: &'a StoredState<'a>, database: DatabaseId, endpoint: Endpoint) -> Self {
        Self::new(state, database, endpoint, None)
    }

    #[inline]
    fn new(
        state: &'a StoredState<'a>,
        database: DatabaseId,
        endpoint: Endpoint,
        stored: Option<(Bytes, Inbound)>,
    ) -> Self {
        Self {
            state,
            database,
            now: state.now,
            counted_messages: endpoint.counted_messages(),
            may_linger: false,
            had_unread: endpoint.next_unread().is_some(),
            endpoint,
            stored,
            batch: Batch::new(),
            first_enqueued: None,
            next_due: None,
            is_delay_over: false,
            dropped: Dropped::default(),
        }
    }

    fn enqueue_error(&mut self, fault: &Fault) -> Result<()> {
        self.enqueue_own(Lane::Error, MessageTypeId::ERROR, ValidationClass::Xml, &fault.to_body())
    }

    fn touch(&mut self) {
        self.endpoint.inbound.touched = self.now;
    }

    fn write_counts(&mut self, fate: Fate) {
        let (database, service) = (self.database, self.endpoint.identity.service);
        self.batch.add(keys::ready_count(database, service), self.endpoint.counted_messages() - self.counted_messages);
        let state = (fate != Fate::Removed && self.endpoint.is_visible()).then(|| self.endpoint.state());
        let old = std::mem::replace(&mut self.endpoint.inbound.counted_as, state);
        if old != state {
            old.into_iter().for_each(|old| self.batch.add(keys::endpoint_count(database, service, old), -1));
            state.into_iter().for_each(|new| self.batch.add(keys::endpoint_count(database, service, new), 1));
        }
    }

    fn delete_farewell(&mut self) {
        if let Some(sequence) = self.endpoint.end_sequence() {
            self.batch.delete(keys::outbox(self.database, self.endpoint.identity.serial, sequence));
        }
    }

    /// The batch is a conflict if a transaction has changed the endpoint meanwhile.
    pub fn finish(&mut self) -> Result<(Batch, Effects)> {
        let was_purged = self.endpoint.begin_purge();
        let mut remains = self.purge(was_purged)?;
        let mut fate = self.endpoint.fate(self.now);
        if fate == Fate::Removed && remains == Remains::Nothing {
            remains = self.let_go_of_outbox()?;
        }
        if fate == Fate::Removed && remains != Remains::Nothing {
            fate = Fate::Stays;
        }
        self.write_idle_check();
        self.write_counts(fate);
        self.write_endpoint(fate);
        let unread = self.rank()?;
        let lingers = self.write_attention(remains, unread)?;

        let (handle, serial) = (self.endpoint.identity.handle, self.endpoint.identity.serial);
        let (old_outbound, old_inbound) = self.stored.as_ref().map(|(outbound, inbound)| (outbound, inbound)).unzip();
        if !self.batch.is_empty() {
            self.batch.require(keys::outbound(self.database, handle), old_outbound.cloned());
        }
        self.endpoint.assert_follows(old_inbound.unwrap_or(&self.endpoint.inbound));
        let Inbound { far, key, .. } = self.endpoint.inbound;
        let has_changed = old_inbound.is_some_and(|old| (old.far, old.key) != (far, key));
        let affects_outbox = self.endpoint.outbound.next_send > 0
            && (was_purged
                || has_changed
                || self.is_delay_over
                || fate != Fate::Stays
                || remains == Remains::Undelivered);
        let (service, has_dropped_unread) = (self.endpoint.identity.service, was_purged && self.counted_messages > 0);
        let (is_new, dropped, next_due) = (self.stored.is_none(), self.dropped, self.next_due);
        let duty = self
            .endpoint
            .identity
            .duty
            .filter(|duty| was_purged || has_changed || (*duty == Duty::Topic && unread.is_some()));
        let effects = Effects {
            duty,
            unread,
            is_new,
            lingers,
            serial,
            affects_outbox,
            service,
            was_purged,
            has_dropped_unread,
            remains,
            dropped,
            next_due,
        };
        Ok((std::mem::take(&mut self.batch), effects))
    }

    fn rank(&self) -> Result<Option<Rank>> {
        let Some((lane, number)) = self.endpoint.next_unread() else { return Ok(None) };
        let was_there = self.stored.as_ref().is_some_and(|(_, old)| number < old.arrived[lane]);
        match self.first_enqueued.filter(|_| !was_there) {
            Some(order) => Ok(Some(Rank::new(self.endpoint.identity.priority, order))),
            None => self.endpoint.rank(self.state.store, self.database),
        }
    }

    fn enqueue_own(
        &mut self,
        lane: Lane,
        message_type: MessageTypeId,
        validation: ValidationClass,
        body: &[u8],
    ) -> Result<()> {
        let (number, order) = (self.endpoint.inbound.arrived[lane], self.take_orders(1)?);
        self.endpoint.inbound.arrived[lane] += 1;
        let header = self.header(message_type, validation, lane.sequence(number), order);
        self.batch.insert(self.endpoint.inbox_key(self.database, lane, number), header.with_body(&NO_LABELS, body));
        Ok(())
    }

    fn take_orders(&mut self, count: u64) -> Result<u64> {
        let first = self.state.serials.take(count)?;
        if count > 0 {
            self.first_enqueued.get_or_insert(first);
            self.touch();
        }
        Ok(first)
    }

    fn header(
        &self,
        message_type: MessageTypeId,
        validation: ValidationClass,
        sequence: i64,
        order: u64,
    ) -> InboxHeader {
        InboxHeader { message_type, validation, sequence, order, encoding: None, enqueued: self.now }
    }

    fn write_endpoint(&mut self, fate: Fate) {
        let (database, handle) = (self.database, self.endpoint.identity.handle);
        match &self.stored {
            None => {
                self.endpoint.write_records(database, self.state.endpoints, |key, value| self.batch.insert(key, value));
                if let Some((key, due)) = self.endpoint.reap_key(database).zip(self.endpoint.reaped_at()) {
                    self.schedule(key, due);
                } else if let Some(key) = self.endpoint.lifetime_key(database) {
                    self.schedule(key, self.endpoint.identity.expires);
                }
            }
            Some(_) if fate == Fate::Removed => {
                self.endpoint.record_keys(database).for_each(|key| self.batch.delete(key));
                self.delete_if_some(self.endpoint.reap_key(database));
            }
            Some((_, old)) if *old != self.endpoint.inbound => {
                self.batch.put(
                    keys::inbound(database, handle),
                    self.state.endpoints.inbound.encode(handle, &self.endpoint.inbound),
                );
            }
            Some(_) => {}
        }
        if fate != Fate::Stays {
            self.delete_if_some(self.endpoint.lifetime_key(database));
            // The transmission queue leaves an acknowledged farewell to this actor, which may hear of that too late.
            self.delete_farewell();
        }
        if let Fate::ReapedAt(due) = fate {
            self.schedule(keys::due(database, due, handle, Alarm::Reap), due);
        }
    }

    /// True if the record lingers.
    fn write_attention(&mut self, remains: Remains, rank: Option<Rank>) -> Result<bool> {
        let (key, service) = (self.endpoint.attention_key(self.database), self.endpoint.identity.service);
        let has_record = || Ok::<_, Fatal>(self.stored.is_some() && self.state.store.get(&key)?.is_some());
        match rank {
            _ if remains != Remains::Nothing => self.batch.put(key, record::encode(&Attention { service, rank: None })),
            Some(_) if !self.had_unread && !has_record()? => {
                self.batch.insert(key, record::encode(&Attention { service, rank }))
            }
            None if has_record()? => {
                if self.may_linger && !self.endpoint.is_ended() {
                    return Ok(true);
                }
                self.batch.delete(key);
            }
            _ => {}
        }
        Ok(false)
    }

    fn schedule(&mut self, key: Key, due: Timestamp) {
        self.batch.put(key, Bytes::new());
        self.next_due = Some(self.next_due.map_or(due, |other| other.min(due)));
    }

    fn delete_if_some(&mut self, key: Option<Key>) {
        key.into_iter().for_each(|key| self.batch.delete(key));
    }
}
