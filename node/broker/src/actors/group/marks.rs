//! The records by which a group is found to have messages. An endpoint that has any has an attention record, or is shelved.
//!
//! Most endpoints that have been read empty soon get their next message. So their attention records linger until the
//! group's actor stops, which saves a commit for each message.

use duologue_store::Batch;
use duologue_txn::fatal::Result;
use duologue_txn::record::{self, Source};

use super::{ConversationGroup, Event};
use crate::actors::Pending;
use crate::ids::Handle;
use crate::records::keys;
use crate::records::shelf::Shelving;

/// In one group. They are all read again at the next start.
const MOST_LINGERING: usize = 4;

impl ConversationGroup {
    /// Finds the conversations with unread messages. It leaves out the one that the caller has in hand.
    pub(super) fn load(&mut self, in_hand: Option<Handle>) -> Result<()> {
        if std::mem::replace(&mut self.is_loaded, true) {
            return Ok(());
        }
        let snapshot = self.node.store.snapshot();
        let shelved = self.node.has_shelved().then(|| snapshot.prefix(&keys::group_shelved(self.database, self.id)));
        let shelved = shelved.into_iter().flatten().map(|row| (row, true));
        let marked = snapshot.prefix(&keys::group_attention(self.database, self.id)).map(|row| (row, false));
        for (row, is_shelved) in shelved.chain(marked) {
            let (key, value) = row?;
            let handle = keys::handle_in_group(&key)?;
            if is_shelved {
                self.group.shelved.insert(handle, record::decode(&value)?);
            }
            if Some(handle) != in_hand {
                self.update(handle, Event::Refresh, &Pending::default())?;
            }
        }
        Ok(())
    }

    pub(super) fn may_linger(&self, handle: Handle, event: &Event) -> bool {
        self.lingering.contains(&handle) || (matches!(event, Event::Released) && self.lingering.len() < MOST_LINGERING)
    }

    pub(super) fn tidy(&mut self) -> Result<()> {
        let lingering = std::mem::take(&mut self.lingering);
        lingering.into_iter().try_for_each(|handle| self.update(handle, Event::Refresh, &Pending::default()))
    }

    /// The queue then hears of the group again, as one that it may forget. One that is held stays in the queue's memory.
    pub(super) fn shelve(&mut self) -> Result<()> {
        if self.group.unread() == 0 {
            self.load(None)?;
        }
        self.group.forget_published();
        let free = self.group.first().zip(self.service).filter(|_| self.group.holder().is_none());
        let Some(((rank, handle), service)) = free else { return Ok(()) };
        let (shelving, mut batch) = (Shelving { service, rank }, Batch::new());
        let earlier = self.group.shelved.insert(handle, shelving);
        if earlier != Some(shelving) {
            earlier.into_iter().for_each(|earlier| earlier.delete(self.database, self.id, handle, &mut batch));
            shelving.put(self.database, self.id, handle, &mut batch);
            self.node.note_shelving();
            self.node.kernel.commit(batch)?;
        }
        Ok(())
    }

    /// An endpoint may be ended before its group has had a reason to be loaded.
    pub(super) fn find_shelving(&mut self, handle: Handle) -> Result<()> {
        if !self.is_loaded && self.node.has_shelved() {
            let shelving = self.node.store.record(&keys::shelved(self.database, self.id, handle))?;
            self.group.shelved.extend(shelving.map(|shelving| (handle, shelving)));
        }
        Ok(())
    }

    /// For an endpoint that has nothing more to read in this group.
    pub(super) fn unshelve(&mut self, handle: Handle) -> Result<()> {
        let Some(shelving) = self.group.shelved.remove(&handle) else { return Ok(()) };
        let mut batch = Batch::new();
        shelving.delete(self.database, self.id, handle, &mut batch);
        self.node.kernel.commit(batch).map(drop)
    }
}
