//! The Queue actor's dealings with the [shelf], which has all but the head of a long line.
//!
//! A group that is called up says for itself what it has to offer. Readers wait until all that were called have.

use actix::{AsyncContext, Context};
use duologue_txn::fatal::Result;
use uuid::Uuid;

use super::{Queue, Request};
use crate::actors::{Pending, group};
use crate::dialog::Rank;
use crate::ids::GroupId;
use crate::limits::kept_in_memory;
use crate::records::shelf::{self, Place};

const MOST_FREE_GROUPS: usize = kept_in_memory(4096, 4);
/// Fewer than stay in memory, and than the directory keeps running.
const CALLED_AT_ONCE: usize = kept_in_memory(256, 3);

pub(super) const FRONT: Place = (Rank::FIRST, GroupId(Uuid::nil()));

impl Request {
    /// Whether it must wait while groups are being called up.
    pub(super) fn needs_head_of_line(&self) -> bool {
        matches!(
            self,
            Self::Take { .. }
                | Self::Declined { .. }
                | Self::Leave(_)
                | Self::RestsOver
                | Self::Report(_)
                | Self::ReportActivity(_)
        )
    }
}

impl Queue {
    /// Has the line no longer than it may be, and its head known or called for.
    pub(super) fn balance(&mut self, context: &Context<Self>) -> Result<()> {
        while let Some(group) = self.line.shed(MOST_FREE_GROUPS) {
            self.node.group((self.database, group)).tell(group::Request::Shelve);
        }
        while let Some(horizon) = self.line.wants_shelved().filter(|_| !self.is_calling) {
            let mut next = self.shelved_from(horizon, CALLED_AT_ONCE + 1)?;
            self.line.horizon = next.get(CALLED_AT_ONCE).copied();
            next.truncate(CALLED_AT_ONCE);
            next.retain(|(_, group)| !self.line.is_on_offer(*group));
            if !next.is_empty() {
                let ((pending, answered), address) = (Pending::awaited(), context.address());
                next.into_iter().for_each(|(_, group)| self.call(group, pending.clone()));
                self.is_calling = true;
                self.node.kernel.spawn(async move {
                    answered.await;
                    address.do_send(Request::Called);
                });
            }
        }
        Ok(())
    }

    /// Has the group say what it has to offer, to whichever queue is its own.
    pub(super) fn call(&self, group: GroupId, pending: Pending) {
        self.node.group((self.database, group)).tell(group::Request::Publish(pending));
    }

    /// The first group of each priority on the shelf.
    pub(super) fn oldest_shelved(&self) -> Result<Vec<GroupId>> {
        let (mut from, mut groups) = (self.line.horizon, Vec::new());
        while let Some(start) = from
            && let Some((rank, group)) = self.shelved_from(start, 1)?.pop()
        {
            groups.push(group);
            from = rank.below().map(|below| (below, FRONT.1));
        }
        Ok(groups)
    }

    fn shelved_from(&self, start: Place, most: usize) -> Result<Vec<Place>> {
        let (snapshot, mut places) = (self.node.store.snapshot(), Vec::new());
        for &service in self.services.iter().filter(|_| self.node.has_shelved()) {
            for place in shelf::groups(&snapshot, self.database, service, start).take(most) {
                places.push(place?);
            }
            places.sort_unstable();
            places.truncate(most);
        }
        Ok(places)
    }
}
