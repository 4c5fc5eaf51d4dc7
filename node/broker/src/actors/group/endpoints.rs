//! The ConversationGroup actor's work on its endpoints: it commits their edits, and ranks those that have messages.

use duologue_governor::{pause, wait};
use duologue_store::Batch;
use duologue_txn::View;
use duologue_txn::fatal::Result;

use super::edit::{Edit, Effects, Remains};
use super::{ConversationGroup, Delivery, Event, Request};
use crate::actors::{Chore, Origin, Pending, queue, router, timers, topic, transmission};
use crate::dialog::{Alarm, Duty, Receipt, Verdict};
use crate::ids::{GroupId, Handle, ServiceId};
use crate::records::{StoredEndpoint, keys, members};

impl ConversationGroup {
    pub(super) fn arrive(&mut self, delivery: Box<Delivery>) -> Result<()> {
        let Delivery { handle, broker, envelope, mut admitted, opening, origin } = *delivery;
        let node = self.node.clone();
        let state = node.stored_state();
        let (mut edit, catalog_version) = match (Edit::of(&state, self.database, handle)?, opening) {
            (Some(edit), _) => (edit, None),
            (None, Some(opening)) => (Edit::opening(&state, self.database, opening.0), Some(opening.1)),
            (None, None) => {
                origin.answer(admitted.receipt_without_endpoint(&envelope));
                return Ok(());
            }
        };
        // It has been moved, opened or given a key since the service looked.
        if edit.endpoint.group() != self.id || !origin.has_shown(edit.endpoint.inbound.key) {
            origin.answer(Receipt::refusing(Verdict::Resend));
            return Ok(());
        }

        // Others may have taken the room that the service saw.
        admitted.fit_into(node.room(self.database, edit.endpoint.identity.service)?);
        if catalog_version.is_some() && admitted.messages.is_empty() && admitted.refusal.is_some() {
            origin.answer(admitted.receipt_without_endpoint(&envelope));
            return Ok(());
        }

        let outbox = match &origin {
            Origin::Here { flight, .. } => Some((flight.outbox(), &flight.entries[..])),
            Origin::Peer(_) | Origin::SecuredPeer(..) => None,
        };
        let (receipt, moved) = edit.arrive(&envelope, &admitted, broker, outbox)?;
        let Some(effects) = self.commit(&mut edit, catalog_version)? else {
            origin.answer(Receipt::refusing(Verdict::Resend));
            return Ok(());
        };
        self.take_in(handle, effects, &Pending::default())?;
        self.publish();
        origin.answer_having_moved(receipt, moved);
        Ok(())
    }

    pub(super) fn update(&mut self, handle: Handle, mut event: Event, pending: &Pending) -> Result<()> {
        let node = self.node.clone();
        loop {
            pause();
            let state = node.stored_state();
            let Some(mut edit) = Edit::of(&state, self.database, handle)? else {
                return self.forget(handle, None, &event);
            };
            if edit.endpoint.group() != self.id {
                self.service = Some(edit.endpoint.identity.service);
                self.forget(handle, Some(edit.endpoint.group()), &event)?;
                let group = node.group((self.database, edit.endpoint.group()));
                group.tell(Request::Update { handle, event, pending: pending.clone() });
                return Ok(());
            }
            edit.may_linger = self.may_linger(handle, &event);
            edit.apply(&event)?;
            let may_end = match event {
                Event::FarSideQuiet => self.is_idle(&mut edit)?,
                Event::Due(Alarm::Idle, _) => {
                    self.is_idle(&mut edit)? && router::is_far_side_quiet(&node, self.database, &edit.endpoint)?
                }
                _ => false,
            };
            let farewell = if may_end { edit.end() } else { None };
            let Some(effects) = self.commit(&mut edit, None)? else { continue };
            if effects.lingers && !self.lingering.contains(&handle) {
                self.lingering.push(handle);
            }
            if let Some(sequence) = farewell {
                let (serial, entries, pending) = (effects.serial, sequence..sequence + 1, pending.clone());
                let committed = transmission::Request::Committed { serial, entries, pending };
                node.transmission_queue(self.database).do_send(committed);
            }
            if effects.was_purged {
                self.unpark_if_empty(effects.service)?;
            }
            let remains = effects.remains;
            self.take_in(handle, effects, pending)?;
            if remains != Remains::Unread {
                return Ok(());
            }
            wait(node.store.room());
            event = Event::Refresh;
        }
    }

    fn is_idle(&self, edit: &mut Edit<'_>) -> Result<bool> {
        let room = self.node.room(self.database, edit.endpoint.identity.service)?;
        edit.is_idle(self.group.holder().is_some(), room.is_some_and(|room| room.messages == 0))
    }

    /// `None` if a transaction changed the endpoint meanwhile, or DDL the catalog that an opening was planned from.
    fn commit(&self, edit: &mut Edit<'_>, catalog_version: Option<u64>) -> Result<Option<Effects>> {
        let (node, (batch, effects)) = (&self.node, edit.finish()?);
        let is_current = || catalog_version.is_none_or(|version| version == node.catalogs.version());
        if !batch.is_empty() && !node.kernel.commit_if(batch, is_current)? {
            return Ok(None);
        }
        node.note_dropped(self.database, effects.dropped);
        if let Some(due) = effects.next_due {
            node.timers(self.database).do_send(timers::Scheduled(due));
        }
        Ok(Some(effects))
    }

    fn unpark_if_empty(&mut self, service: ServiceId) -> Result<()> {
        let (store, keys) =
            (&self.node.store, [keys::parked, keys::resting].map(|key| key(self.database, service, self.id)));
        if store.get(&keys[0])?.is_none() && store.get(&keys[1])?.is_none() {
            return Ok(());
        }
        let (view, catalog) = (View::of(store.snapshot()), self.node.catalog());
        for member in
            catalog.broker_of(self.database).into_iter().flat_map(|database| members(&view, database, self.id))
        {
            let endpoint = self.node.endpoints.endpoint(store, self.database, member?)?;
            if endpoint.is_some_and(|endpoint| !endpoint.is_ended()) {
                return Ok(());
            }
        }
        let mut batch = Batch::new();
        keys.into_iter().for_each(|key| batch.delete(key));
        self.node.kernel.commit(batch)?;
        self.service = Some(service);
        self.queue().inspect(|(_, queue)| queue.do_send(queue::Request::Resumed(self.id)));
        Ok(())
    }

    /// For an endpoint that has been removed, or has moved to another group.
    fn forget(&mut self, handle: Handle, moved_to: Option<GroupId>, event: &Event) -> Result<()> {
        if moved_to.is_some() {
            for waiter in self.group.dismiss_waiters(|waiter| waiter.sake == Some(handle)) {
                self.node.kernel.waits().unblock(waiter.ticket);
                drop(waiter.reply.send(Ok(None)));
            }
            self.load(None)?;
            self.unshelve(handle)?;
            self.group.doubt_published();
            // The holder may be moving it here.
            self.rank_from_store(handle)?;
            self.node.count_move();
            if let Some((service, queue)) = self.queue() {
                queue.do_send(queue::Request::Moved { group: self.id });
                self.unpark_if_empty(service)?;
            }
            return Ok(());
        }
        self.group.set_unread(handle, None);
        self.unshelve(handle)?;
        let mut leftovers = Batch::new();
        let attention = keys::attention(self.database, self.id, handle);
        if self.node.store.get(&attention)?.is_some() {
            // A WITH CLEANUP committed just after the endpoint had closed.
            leftovers.delete(attention);
            leftovers.delete(keys::outbound(self.database, handle));
        }
        if let Event::Due(alarm, due) = *event {
            leftovers.delete(keys::due(self.database, due, handle, alarm));
        }
        if !leftovers.is_empty() {
            self.node.kernel.commit(leftovers)?;
        }
        Ok(())
    }

    fn take_in(&mut self, handle: Handle, effects: Effects, pending: &Pending) -> Result<()> {
        match effects.duty {
            Some(Duty::Topic) => {
                _ = self
                    .node
                    .topic(self.database, effects.service)
                    .inspect(|topic| topic.do_send(topic::Request::Attend(handle)))
            }
            Some(Duty::Subscription(id)) => self.node.order(Chore::Resubscribe(self.database, id)),
            None => {}
        }
        if effects.affects_outbox {
            let is_awaited = effects.remains == Remains::Undelivered;
            let review = transmission::Request::Review { serial: effects.serial, is_awaited, pending: pending.clone() };
            self.node.transmission_queue(self.database).do_send(review);
        }
        if effects.has_dropped_unread {
            self.service = Some(effects.service);
            self.load(Some(handle))?;
            self.group.doubt_published();
        }
        if effects.was_purged {
            self.find_shelving(handle)?;
        }
        if effects.unread.is_none() {
            self.unshelve(handle)?;
        }
        match self.uncommitted.get(&handle) {
            Some(outbound) if outbound.group != self.id => {
                let request = Request::Rank(handle);
                self.node.group((self.database, outbound.group)).tell(request);
                self.rank_from_store(handle)
            }
            Some(_) => self.rank_from_store(handle),
            None => {
                // A new endpoint is most likely alone in its group. If not, that is found out when the group is read.
                if effects.unread.is_some() && effects.is_new {
                    self.service = Some(effects.service);
                } else if effects.unread.is_some() {
                    self.join(handle, effects.service)?;
                }
                self.group.set_unread(handle, effects.unread);
                Ok(())
            }
        }
    }

    /// Ranks an endpoint as the lock's holder sees it.
    pub(super) fn rank_from_store(&mut self, handle: Handle) -> Result<()> {
        let (endpoints, store) = (&self.node.endpoints, &self.node.store);
        let endpoint = match self.uncommitted.get(&handle) {
            Some(outbound) => endpoints.complete(store, self.database, outbound.clone())?,
            None => endpoints.endpoint(store, self.database, handle)?,
        };
        let mut rank = None;
        if let Some(endpoint) =
            endpoint.filter(|endpoint| endpoint.group() == self.id && endpoint.next_unread().is_some())
        {
            rank = endpoint.rank(store, self.database)?;
            self.join(handle, endpoint.identity.service)?;
        }
        self.group.set_unread(handle, rank);
        Ok(())
    }

    /// A conversation has something to read, so the group must know of any others before it makes its offer.
    fn join(&mut self, handle: Handle, service: ServiceId) -> Result<()> {
        self.service = Some(service);
        if self.group.has_unread(Some(handle)) { Ok(()) } else { self.load(Some(handle)) }
    }
}
