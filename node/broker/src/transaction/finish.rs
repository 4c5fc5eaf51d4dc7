//! Commit and rollback.

use std::ops::Range;

use duologue_governor::{aside, pause, pause_now};
use duologue_txn::{CatalogCommit, DatabaseId, Error as TxnError, Serial};
use smallvec::SmallVec;

use super::Transaction;
use super::journal::{Receipts, Stretch};
use super::subscribers::Fired;
use crate::actors::{Chore, Pending, group, queue, timers, topic, transmission};
use crate::catalog::{Catalog, CatalogChanges};
use crate::dialog::OutboxHeader;
use crate::error::Result;

/// Each endpoint that a transaction has sent on, with the sequence numbers.
type Sends = SmallVec<[(DatabaseId, Serial, Range<u64>); 1]>;

/// Each is a task, and whatever else is ready on the arbiter waits behind all of them.
const GROUPS_WOKEN_AT_ONCE: usize = 32;

impl Transaction {
    /// Appends one record to the log, and returns once the actors have taken in the outcome and the messages for this
    /// node have been delivered or held. It does not wait for the disk: nothing may be told to the outside until the
    /// store is durable up to its tail.
    ///
    /// Dropping the future after the append only gives up waiting.
    pub async fn commit(mut self) -> Result<()> {
        if self.journal.server_events().next().is_some() {
            Box::pin(self.send_server_events()).await?;
        }
        if !self.has_writes() {
            self.rollback().await;
            return Ok(());
        }
        let (sends, ddl) = self.append().await?;
        let (pending, settled) = Pending::awaited();
        if let Some(CatalogCommit { before, after, keys }) = ddl {
            self.node.announce_catalog(&CatalogChanges::of(keys.iter().map(|key| &key[..]), &before, &after), &pending);
        }
        // Before the groups are unlocked, so that the transmission queue hears of a dialog's commits in order.
        self.announce(sends, &pending);
        // Again, since the commit may have waited.
        let late = self.late_dialogs().into_iter().map(|database| (database, None));
        self.work.sweeps.extend(late);
        self.work.sweeps.iter().for_each(|scope| self.node.order(Chore::Sweep(*scope, pending.clone())));
        self.release(true, pending);
        settled.await;
        Ok(())
    }

    /// Returns once what it received can be received again.
    pub async fn rollback(mut self) {
        if !self.holdings.groups.is_empty() {
            let (pending, settled) = Pending::awaited();
            self.release(false, pending);
            settled.await;
        }
    }

    /// It begins again if a subscription, or a change to a borrowed endpoint, has come in between.
    async fn append(&mut self) -> Result<(Sends, Option<CatalogCommit<Catalog>>)> {
        let node = self.node.clone();
        let (mut fired, mut gate) = (Vec::new(), None);
        loop {
            node.store.room().await;
            let additions = node.subscribers.additions();
            if let Some(index) = node.subscribers.index() {
                fired.extend(Box::pin(self.fire_subscriptions(index)).await?);
            }
            self.file_draft();
            self.late_dialogs().into_iter().try_for_each(|database| self.order_sweep((database, None)))?;
            // Read first: once an END is in the store, its group may remove the endpoint at any moment.
            let sends = self.sends()?;
            self.start_delays()?;
            let is_publishing = self.work.publishing.is_any();
            let unmerged = (self.work.early.is_some() || is_publishing).then(|| Box::new(self.base.savepoint()));
            let turn = if is_publishing { Some(Box::pin(node.publishing.lock()).await) } else { None };
            let (conditions, topics) = (self.merge_borrowed()?, self.write_publications()?);
            let appended = self.base.append_if(conditions, || node.subscribers.additions() == additions).await;
            drop(turn);
            match appended {
                Err(TxnError::Conflict) => unmerged.iter().for_each(|unmerged| self.base.rollback_to(unmerged)),
                appended => {
                    let ddl = appended?;
                    fired.into_iter().for_each(Fired::committed);
                    topics
                        .iter()
                        .filter_map(|topic| node.topic(topic.database, topic.id))
                        .for_each(|topic| topic.do_send(topic::Request::Published));
                    return Ok((sends, ddl));
                }
            }
            if gate.is_none() {
                gate = Some(Box::pin(node.subscribers.gate.read()).await);
            }
        }
    }

    fn start_delays(&mut self) -> Result<()> {
        for (key, delay) in std::mem::take(&mut self.work.delays) {
            let Some(entry) = self.base.writes().get(&key).flatten() else { continue };
            let (header, bodies) = OutboxHeader::split(entry.clone())?;
            let (labels, body) = bodies.get(0)?;
            self.base
                .writes_mut()
                .put(key, OutboxHeader { due: self.node.now().plus(delay), ..header }.with_body(&labels, &body));
        }
        Ok(())
    }

    /// NEW_BROKER and ERROR_BROKER_CONVERSATIONS wait for nobody, so their sweep misses a dialog that commits later. Gives
    /// the databases in which this transaction has begun one.
    fn late_dialogs(&self) -> Vec<DatabaseId> {
        let is_late = |&(&database, &serial): &(&DatabaseId, &Serial)| {
            self.database(database).is_ok_and(|its| serial < its.options.cleaned_below.max(its.options.failed_below))
        };
        self.holdings.first_begun.iter().filter(is_late).map(|(database, _)| *database).collect()
    }

    fn sends(&self) -> Result<Sends> {
        let mut sent = Sends::with_capacity(self.holdings.first_sent.len());
        for (&(database, handle), &first) in &self.holdings.first_sent {
            pause();
            let first = if self.work.early.is_some() {
                self.first_undelivered((database, handle)).unwrap_or(first)
            } else {
                first
            };
            let outbound = self.node.endpoints.outbound(&self.base, database, handle)?;
            sent.extend(
                outbound.filter(|its| first < its.next_send).map(|its| (database, its.serial, first..its.next_send)),
            );
        }
        // Order is promised only within a dialog, but users expect that of their BEGIN DIALOGs, and not a hash map's.
        aside(size_of_val(&sent[..]), || sent.sort_unstable_by_key(|(_, serial, _)| *serial));
        Ok(sent)
    }

    fn announce(&self, sends: Sends, pending: &Pending) {
        for (count, (database, serial, entries)) in (1usize..).zip(sends) {
            if count.is_multiple_of(GROUPS_WOKEN_AT_ONCE) {
                pause_now();
            }
            let committed = transmission::Request::Committed { serial, entries, pending: pending.clone() };
            self.node.transmission_queue(database).do_send(committed);
        }
        for (&database, &due) in &self.holdings.earliest_due {
            self.node.timers(database).do_send(timers::Scheduled(due));
        }
    }

    fn release(&mut self, is_committed: bool, pending: Pending) {
        // Its rollback then says nothing about the messages that it received.
        let was_refused_room = self.found_disk_full() || self.found_backlog_full;
        // The queues first, so that one that is to stop does not offer the poison message again.
        for receipts in self.journal.take_receipts() {
            let (Receipts { queue: key, first, messages, .. }, groups) = (&receipts, receipts.groups());
            let (database, queue) = (key.0, self.node.queue(*key));
            if is_committed {
                queue.do_send(queue::Request::Committed { messages: *messages, groups });
                continue;
            }
            if let Some((handle, sequence)) = first.filter(|_| !was_refused_room) {
                let failed = queue::FailedReceive {
                    handle,
                    sequence,
                    groups,
                    retry_after: self.retry_after,
                    last_error: self.last_error.clone(),
                };
                queue.do_send(queue::Request::RolledBack { failed: Box::new(failed), pending: pending.clone() });
            }
            for Stretch { group, handle, orders, .. } in receipts.into_stretches() {
                let event = group::Event::PutBack(orders);
                self.node.group((database, group)).tell(group::Request::Update {
                    handle,
                    event,
                    pending: Pending::default(),
                });
            }
        }
        for (key, group) in std::mem::take(&mut self.work.resumed).into_iter().filter(|_| is_committed) {
            self.node.queue(key).do_send(queue::Request::Resumed(group));
        }
        for (count, (_, mut held)) in (1usize..).zip(self.holdings.groups.drain()) {
            held.changed.retain(|_| is_committed);
            held.changed.sort_unstable();
            held.changed.dedup();
            held.lock.release(held.changed, &pending);
            if count.is_multiple_of(GROUPS_WOKEN_AT_ONCE) {
                pause_now();
            }
        }
        self.settle_listener();
        self.unlock_all();
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.release(false, Pending::default());
    }
}
