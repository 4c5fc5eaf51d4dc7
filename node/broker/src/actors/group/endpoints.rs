//! The ConversationGroup actor's work on its endpoints: it commits their edits, and ranks those that have messages.

use duologue_governor::{pause, wait};
use duologue_store::Batch;
use duologue_txn::fatal::Result;

use super::edit::{Edit, Effects, Remains};
use super::{ConversationGroup, Delivery, Event, Request};
use crate::actors::{Origin, Pending, queue, router, timers, transmission};
use crate::dialog::{Alarm, Endpoint, InboxHeader, Rank, Receipt, Verdict};
use crate::ids::{GroupId, Handle, ServiceId};
use crate::records::{StoredEndpoint, keys};

impl ConversationGroup {
    /// Leaves out the endpoint that the caller has in hand.
    pub(super) fn load(&mut self, in_hand: Option<Handle>) -> Result<()> {
        if std::mem::replace(&mut self.is_loaded, true) {
            return Ok(());
        }
        let marked = self.node.store.snapshot().prefix(&keys::group_attention(self.database, self.id));
        for row in marked {
            let handle = keys::handle_in_group(&row?.0)?;
            if Some(handle) != in_hand {
                self.update(handle, Event::Refresh, &Pending::default())?;
            }
        }
        Ok(())
    }

    pub(super) fn arrive(&mut self, delivery: Delivery) -> Result<()> {
        let Delivery { handle, broker, envelope, mut admitted, opening, origin } = delivery;
        let node = self.node.clone();
        let state = node.stored_state();
        let (mut edit, catalog_version) = match (Edit::of(&state, self.database, handle)?, opening) {
            (Some(edit), _) => (edit, None),
            (None, Some((endpoint, version))) => (Edit::opening(&state, self.database, endpoint), Some(version)),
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
            Origin::Here { flight, .. } => Some((flight.database, flight.serial)),
            Origin::Peer(_) | Origin::SecuredPeer(..) => None,
        };
        let (receipt, moved) = edit.arrive(&envelope, &admitted, broker, outbox)?;
        let Some(effects) = self.commit(edit, catalog_version)? else {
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
            edit.apply(&event)?;
            let may_end = match event {
                Event::FarSideQuiet => self.is_idle(&mut edit)?,
                Event::Due(Alarm::Idle, _) => {
                    self.is_idle(&mut edit)? && router::is_far_side_quiet(&node, self.database, &edit.endpoint)?
                }
                _ => false,
            };
            let farewell = if may_end { edit.end() } else { None };
            let Some(effects) = self.commit(edit, None)? else { continue };
            if let Some((sequence, endpoint)) = farewell.zip(effects.endpoint.as_ref()) {
                let (endpoint, entries, pending) =
                    (Box::new(endpoint.clone()), sequence..sequence + 1, pending.clone());
                let committed = transmission::Request::Committed { endpoint, entries, pending };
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
    fn commit(&self, edit: Edit<'_>, catalog_version: Option<u64>) -> Result<Option<Effects>> {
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
        let (store, key) = (&self.node.store, keys::parked(self.database, service, self.id));
        if store.get(&key)?.is_none() {
            return Ok(());
        }
        for member in store.snapshot().prefix(&keys::members(self.database, self.id)) {
            let endpoint = self.node.identities.endpoint(store, self.database, keys::handle_in_group(&member?.0)?)?;
            if endpoint.is_some_and(|endpoint| !endpoint.is_ended()) {
                return Ok(());
            }
        }
        let mut batch = Batch::new();
        batch.delete(key);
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
        match self.uncommitted.get(&handle) {
            Some(outbound) if outbound.group != self.id => {
                let request = Request::Rank(handle);
                self.node.group((self.database, outbound.group)).tell(request);
                self.rank_from_store(handle)
            }
            Some(_) => self.rank_from_store(handle),
            None => self.rank(handle, effects.endpoint),
        }
    }

    /// Ranks an endpoint as the lock's holder sees it.
    pub(super) fn rank_from_store(&mut self, handle: Handle) -> Result<()> {
        let (identities, store) = (&self.node.identities, &self.node.store);
        let endpoint = match self.uncommitted.get(&handle) {
            Some(outbound) => identities.complete(store, self.database, outbound.clone())?,
            None => identities.endpoint(store, self.database, handle)?,
        };
        self.rank(handle, endpoint)
    }

    fn rank(&mut self, handle: Handle, endpoint: Option<Endpoint>) -> Result<()> {
        let mut rank = None;
        if let Some(endpoint) = endpoint.filter(|endpoint| endpoint.group() == self.id)
            && let Some((lane, number)) = endpoint.next_unread()
        {
            self.service = Some(endpoint.identity.service);
            self.load(Some(handle))?;
            // It is gone if the holder has just committed, and then its release is on the way.
            let head = self.node.store.get(&endpoint.inbox_key(self.database, lane, number))?;
            let order = head.map(|head| InboxHeader::of(&head)).transpose()?.map_or(u64::MAX, |header| header.order);
            rank = Some(Rank::new(endpoint.identity.priority, order));
        }
        self.group.set_unread(handle, rank);
        Ok(())
    }
}
