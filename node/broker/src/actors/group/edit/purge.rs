//! What becomes of the messages that an ended endpoint still has.

use std::time::Duration;

use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;

use super::{Edit, Remains};
use crate::catalog::Database;
use crate::dialog::{Alarm, Ending, InboxHeader, Lane};
use crate::records::{Salvage, StoredEndpoint, keys};

/// With more keys than this, its part of the queue is deleted in the background.
const MAX_DELETED_AT_ONCE: usize = 256;
const FULL_DISK_PAUSE: Duration = Duration::from_secs(1);

impl Edit<'_> {
    /// Empties its part of the queue, messages that arrived before the commit of its END included.
    pub(super) fn purge(&mut self, is_first: bool) -> Result<Remains> {
        let unread = self.endpoint.unread(Lane::Sequenced);
        let salvage_from = self.endpoint.inbound.aftermath.salvage_from;
        let Some(from) = salvage_from.or(is_first.then_some(unread.start)) else { return Ok(Remains::Nothing) };
        if is_first {
            self.delete_if_some(self.endpoint.timer_key(self.database));
        }
        let (end, catalog) = (self.end_of_application_messages()?, &self.state.catalog);
        match catalog.broker_of(self.database).filter(|_| from < end) {
            Some(database) if self.endpoint.discards_outright(database) => self.dropped.discarded += end - from,
            Some(database) => {
                let next = self.salvage(database, from..end)?;
                if next < end {
                    self.endpoint.inbound.aftermath.salvage_from = Some(next);
                    return Ok(if next > from { Remains::Unread } else { self.await_room() });
                }
            }
            None => {}
        }
        self.endpoint.inbound.aftermath.salvage_from = None;
        self.clear_inbox();
        Ok(Remains::Nothing)
    }

    /// For an endpoint that is about to be removed.
    pub(super) fn let_go_of_outbox(&mut self) -> Result<Remains> {
        let (endpoint, store) = (&self.endpoint, self.state.store);
        if !endpoint.has_undelivered(store, self.database)? {
            return Ok(Remains::Nothing);
        }
        if endpoint.outbound.ending != Some(Ending::Cleaned) {
            return Ok(Remains::Undelivered);
        }
        let first = store.snapshot().prefix(&keys::endpoint_outbox(self.database, endpoint.identity.serial)).next();
        if let Some(((key, _), last)) = first.transpose()?.zip(endpoint.last_sent()) {
            let mut fields = Fields::of(&key);
            self.dropped.discarded += (last + 1).saturating_sub(fields.number().and(fields.number())?);
        }
        Ok(Remains::Nothing)
    }

    /// Only the last of its unread messages can be an EndDialog.
    fn end_of_application_messages(&self) -> Result<u64> {
        let unread = self.endpoint.unread(Lane::Sequenced);
        let Some(last) = unread.clone().next_back() else { return Ok(unread.end) };
        let stored = self.state.store.get(&self.endpoint.inbox_key(self.database, Lane::Sequenced, last))?;
        let header = stored.map(InboxHeader::split).transpose()?;
        Ok(unread.end - u64::from(header.is_some_and(|(header, _)| header.message_type.is_system())))
    }

    /// Gives the first sequence number that it has not come to.
    fn salvage(&mut self, database: &Database, mut sequences: std::ops::Range<u64>) -> Result<u64> {
        let mut salvage = Salvage::new(self.state, database, &self.endpoint, self.endpoint.failure_to_read());
        let (first, mut batch) = (sequences.start, self.batch.clone());
        while !salvage.is_full() && !sequences.is_empty() {
            sequences.start = salvage.unread(sequences.start, &mut batch)?;
        }
        if !salvage.fits_on_disk() {
            return Ok(first);
        }
        self.dropped += salvage.dropped;
        self.batch = batch;
        Ok(sequences.start)
    }

    fn await_room(&mut self) -> Remains {
        let due = self.now.plus(FULL_DISK_PAUSE);
        self.schedule(keys::due(self.database, due, self.endpoint.identity.handle, Alarm::Reap), due);
        Remains::UnreadOnFullDisk
    }

    fn clear_inbox(&mut self) {
        let (endpoint, database) = (&self.endpoint, self.database);
        let unread =
            Lane::READABLE.into_iter().flat_map(|lane| endpoint.unread(lane).map(move |number| (lane, number)));
        if endpoint.outbound.has_retained || unread.clone().nth(MAX_DELETED_AT_ONCE).is_some() {
            self.batch.drop_prefix(keys::endpoint_inbox(database, endpoint.identity.service, endpoint.identity.serial));
        } else {
            unread.for_each(|(lane, number)| {
                self.batch.delete(endpoint.inbox_key(database, lane, endpoint.bundle_of(lane, number)))
            });
        }
    }
}
