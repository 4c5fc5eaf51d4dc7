//! What becomes of the entries that will never be delivered.

use std::ops::Range;
use std::sync::Arc;

use duologue_store::Batch;
use duologue_txn::Serial;
use duologue_txn::fatal::Result;
use tokio::time::Instant;

use super::Flight;
use super::state::Turn;
use super::{ENTRIES_PER_STEP, TransmissionQueue, envelope};
use crate::actors::Pending;
use crate::actors::group::Event;
use crate::actors::router::{self, Destination};
use crate::catalog::Database;
use crate::dialog::{Cause, Endpoint, Failure, HoldCause, Postscript};
use crate::records::Salvage;

impl TransmissionQueue {
    /// Takes some of the dialog's entries below `limit`, and gives their number. Only an endpoint that has been cleaned
    /// up is gone before its entries.
    pub(super) fn discard(&mut self, turn: &Turn, limit: u64, owner: Option<(&Endpoint, &Database)>) -> Result<u64> {
        let (serial, first) = (turn.serial, turn.acknowledged);
        let mut rest = first..limit.min(turn.unsent.end).min(first + ENTRIES_PER_STEP);
        let pending: Pending = self.transmissions.watchers(serial).cloned().collect();
        if let Some((endpoint, database)) = owner {
            let failure = endpoint.failure();
            // What a restored database holds may have been delivered by its original, even within this node.
            let is_from_backup = database.settings.restored.is_some_and(|its| its.is_alone && serial < its.serial);
            let is_restored = (is_from_backup || failure.cause == Cause::Restore)
                && endpoint.far_broker() != Some(database.options.broker);
            let doubted_below = if is_restored { u64::MAX } else { self.transmissions.doubted_below(serial) };
            let state = self.node.stored_state();
            let (mut salvage, mut batch) = (Salvage::new(&state, database, endpoint, failure), Batch::new());
            while !salvage.is_full() && !rest.is_empty() {
                let Some(entry) = self.outbox(serial).entry(&self.node.store, rest.start)? else {
                    rest.start += 1;
                    continue;
                };
                salvage.undelivered(&entry, entry.first..entry.end(), doubted_below, &mut batch)?;
                rest.start = entry.end();
            }
            if !salvage.fits_on_disk() {
                self.transmissions.hold(serial, Arc::new(HoldCause::DiskFull), Instant::now());
                return Ok(0);
            }
            self.commit_salvage(batch, &salvage)?;
        } else {
            self.delete(serial, &mut rest)?;
        }
        self.transmissions.discarded(serial, rest.start);
        self.large_heads.remove(&serial);
        self.report_if_done(serial, &pending)?;
        Ok(rest.start - first)
    }

    /// For entries that a receipt has acknowledged. A far side that has ended does so without taking them.
    pub(super) fn let_go(&self, flight: &Flight, mut sequences: Range<u64>, receipt: &Postscript) -> Result<()> {
        if sequences.is_empty() {
            return Ok(());
        }
        let (outbox, taken) = (flight.outbox(), receipt.taken.map_or(u64::MAX, |taken| taken.messages));
        let endpoint = (taken < sequences.end).then(|| self.endpoint(flight.serial)).transpose()?.flatten();
        let (state, mut batch) = (self.node.stored_state(), Batch::new());
        let mut salvage = endpoint.as_ref().zip(state.catalog.broker_of(self.database)).map(|(endpoint, database)| {
            let failure = receipt.failure.clone().filter(|its| its.cause.is_shared());
            Salvage::new(&state, database, endpoint, failure.unwrap_or_else(Failure::far_side_ended))
        });
        while let Some(first) = sequences.next() {
            let carried =
                flight.entries.binary_search_by_key(&first, |entry| entry.first).map(|at| &flight.entries[at]);
            let stored = carried.is_err().then(|| outbox.entry(&self.node.store, first)).transpose()?.flatten();
            let Some(entry) = carried.ok().or(stored.as_ref()) else { continue };
            match &mut salvage {
                Some(salvage) => salvage.undelivered(entry, taken..sequences.end, 0, &mut batch)?,
                None => outbox.let_go(entry, sequences.end, &mut batch)?,
            }
            sequences.start = entry.end();
        }
        match &salvage {
            Some(salvage) => self.commit_salvage(batch, salvage),
            None => self.node.kernel.commit(batch).map(drop),
        }
    }

    /// Lets the group remove an endpoint that has waited for its entries to go.
    pub(super) fn report_if_done(&mut self, serial: Serial, pending: &Pending) -> Result<()> {
        if self.awaited.is_empty() || self.transmissions.end(serial).is_some() || !self.awaited.remove(&serial) {
            return Ok(());
        }
        self.endpoint(serial)?.map_or(Ok(()), |endpoint| self.tell_group(&endpoint.identity, Event::Refresh, pending))
    }

    /// For entries that were there when the node started, of which no more is known than where they go.
    pub(super) fn may_have_left_node(&self, endpoint: &Endpoint) -> bool {
        let catalog = self.node.catalog();
        match (endpoint.far_broker(), catalog.broker_of(self.database)) {
            (Some(far), _) => catalog.brokers_with(far).next().is_none(),
            // Its routes may have been others then.
            (None, _) if self.node.histories.has_met_other_nodes(self.database) => true,
            (None, Some(database)) => matches!(
                router::trace(&self.node, &envelope(database, endpoint, 0), Some(self.database)),
                Ok(Destination::Peer(_))
            ),
            (None, None) => false,
        }
    }

    fn commit_salvage(&self, batch: Batch, salvage: &Salvage<'_>) -> Result<()> {
        if !batch.is_empty() && self.node.kernel.commit(batch)? {
            self.node.note_dropped(self.database, salvage.dropped);
        }
        Ok(())
    }
}
