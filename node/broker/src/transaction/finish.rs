//! Commit and rollback.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Receipts, Transaction, Work};
use crate::actors::{queue, timers, transmission};
use crate::dialog::{Endpoint, OutboxHeader};
use crate::keys::{self, Space};
use crate::node::Pending;
use crate::{Catalog, DatabaseId, Kind, ObjectId, Result, sweep};

/// Each endpoint that a transaction has sent on, with the sequence number of the first message.
type Sends = Vec<(DatabaseId, u64, Endpoint)>;

impl Transaction {
    /// Appends one record to the log, and returns once the actors have taken in the outcome and the messages for this
    /// node have been delivered or held. It does not wait for the disk: nothing may be told to the outside until the
    /// store is durable up to its tail.
    ///
    /// Dropping the future after the append only gives up waiting.
    pub async fn commit(mut self) -> Result<()> {
        if self.work.writes.is_empty() && self.work.dropped_prefixes.is_empty() {
            self.rollback().await;
            return Ok(());
        }
        self.node.store.room().await;
        let (pending, settled) = Pending::awaited();
        let swept = self.order_sweeps_for_late_dialogs()?;
        // Read first: once an END is in the store, its group may remove the endpoint at any moment.
        let sends = self.sends()?;
        self.start_delays()?;
        self.append(&pending)?;
        // Before the groups are unlocked, so that the transmission queue hears of a dialog's commits in order.
        self.announce(sends, &pending);
        swept.into_iter().for_each(|database| sweep::start(&self.node, database, pending.clone()));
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

    fn start_delays(&mut self) -> Result<()> {
        for (key, delay) in std::mem::take(&mut self.work.delays) {
            let Some(entry) = self.work.writes.get(&key).flatten() else { continue };
            let (header, body) = OutboxHeader::split(entry.clone())?;
            self.work.writes.put(key, OutboxHeader { due: self.node.now().plus(delay), ..header }.with_body(&body));
        }
        Ok(())
    }

    fn append(&mut self, pending: &Pending) -> Result<()> {
        let mut batch = self.work.writes.to_batch();
        self.work.additions.drain(..).for_each(|(key, amount)| batch.add(key, amount));
        self.work.dropped_prefixes.iter().for_each(|prefix| batch.drop_prefix(prefix.clone()));
        if self.work.catalog_keys.is_empty() {
            return self.node.commit(batch).map(drop);
        }
        let before = self.node.commit_ddl(batch, |catalog| self.work.applied_to(catalog))?;
        let affected = self.work.databases_with_broker_ddl(&before, &self.node.catalog());
        if !affected.is_empty() {
            self.node.announce_catalog(pending);
        }
        for database in affected {
            if self.work.writes.get(&keys::space(database, Space::Sweep)).is_some() {
                sweep::start(&self.node, database, pending.clone());
            }
        }
        Ok(())
    }

    /// NEW_BROKER and ERROR_BROKER_CONVERSATIONS wait for nobody, so their sweep misses a dialog that commits later.
    fn order_sweeps_for_late_dialogs(&mut self) -> Result<Vec<DatabaseId>> {
        let mut late = Vec::new();
        for (database, serial) in std::mem::take(&mut self.holdings.first_begun) {
            let options = &self.database(database)?.options;
            if serial < options.cleaned_below.max(options.failed_below) {
                self.order_sweep(database)?;
                late.push(database);
            }
        }
        Ok(late)
    }

    fn sends(&self) -> Result<Sends> {
        let mut sent = Vec::with_capacity(self.holdings.first_sent.len());
        for (&(database, handle), &first) in &self.holdings.first_sent {
            let endpoint = self.node.identities.endpoint(self, database, handle)?;
            sent.extend(
                endpoint.filter(|endpoint| first < endpoint.send_sequence()).map(|each| (database, first, each)),
            );
        }
        // Order is promised only within a dialog, but users expect that of their BEGIN DIALOGs, and not a hash map's.
        sent.sort_unstable_by_key(|(_, _, endpoint)| endpoint.identity.serial);
        Ok(sent)
    }

    fn announce(&self, sends: Sends, pending: &Pending) {
        for (database, first, endpoint) in sends {
            let (entries, endpoint, pending) = (first..endpoint.send_sequence(), Box::new(endpoint), pending.clone());
            self.node.transmission_queue(database).do_send(transmission::Request::Committed {
                endpoint,
                entries,
                pending,
            });
        }
        for (&database, &due) in &self.holdings.earliest_due {
            self.node.timers(database).do_send(timers::Scheduled(due));
        }
    }

    fn release(&mut self, is_committed: bool, pending: Pending) {
        // The queues first, so that one that is to stop does not offer the poison message again.
        for Receipts { queue: key, first: (handle, sequence), messages } in std::mem::take(&mut self.work.received_from)
        {
            let groups = self.work.parkable.iter().filter(|(queue, ..)| *queue == key);
            let groups = groups.map(|&(_, group, service)| (group, service)).collect();
            if is_committed {
                self.node.queue(key).do_send(queue::Request::Committed { messages, groups });
            } else if !self.found_no_room {
                let suspect =
                    Box::new(queue::Suspect { handle, sequence, groups, last_error: self.last_error.clone() });
                self.node.queue(key).do_send(queue::Request::RolledBack { suspect, pending: pending.clone() });
            }
        }
        for (key, group) in std::mem::take(&mut self.work.resumed).into_iter().filter(|_| is_committed) {
            self.node.queue(key).do_send(queue::Request::Resumed(group));
        }
        for (_, mut held) in self.holdings.groups.drain() {
            held.changed.retain(|_| is_committed);
            held.changed.sort_unstable();
            held.changed.dedup();
            held.lock.release(held.changed, &pending);
        }
        self.settle_listener();
        self.unlock_all_keys();
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.release(false, Pending::default());
    }
}

impl Work {
    /// Tables and procedures are no concern of the actors.
    fn databases_with_broker_ddl(&self, before: &Arc<Catalog>, after: &Arc<Catalog>) -> BTreeSet<DatabaseId> {
        let changes = self.catalog_keys.iter().filter_map(|key| Catalog::parse_key(key).ok());
        let affected = changes.filter_map(|(owner, kind, id)| {
            let is_queue =
                |catalog: &Catalog| catalog.database(owner).is_ok_and(|owner| owner.queue(ObjectId(id)).is_ok());
            match kind {
                Kind::Database => Some(DatabaseId(id)),
                Kind::Object if !is_queue(before) && !is_queue(after) => None,
                _ => Some(owner),
            }
        });
        affected.collect()
    }
}
