//! What a transaction has done besides writing, in order. A savepoint is a place in it, and costs nothing to take.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::actors::queue::Groups;
use crate::actors::{GroupKey, QueueKey};
use crate::catalog::Listeners;
use crate::ids::{GroupId, Handle, ServiceId};
use crate::records::topics::TopicKey;

pub(super) enum Step {
    /// A change to an endpoint that bears on what its group has to offer.
    Changed(GroupKey, Handle),
    Received(Receipts),
    /// A bundle that is to go into a topic's log.
    Published(TopicKey, Bytes),
    Raised(Arc<ServerEvent>),
}

/// It is sent at the commit.
pub(super) struct ServerEvent {
    pub listeners: Listeners,
    pub elements: String,
}

/// What has been received from one queue.
pub(super) struct Receipts {
    pub queue: QueueKey,
    /// The handle and the sequence number of the first message that a rollback would put back.
    pub first: Option<(Handle, i64)>,
    pub messages: u64,
    pub stretches: SmallVec<[Stretch; 1]>,
}

/// What has been received from one endpoint.
pub(super) struct Stretch {
    pub group: GroupId,
    pub service: ServiceId,
    pub handle: Handle,
    pub orders: RangeInclusive<u64>,
}

impl Receipts {
    pub fn groups(&self) -> Groups {
        let mut groups: Groups = self.stretches.iter().map(|stretch| (stretch.group, stretch.service)).collect();
        groups.sort_unstable();
        groups.dedup();
        groups
    }

    /// One for each endpoint.
    pub fn into_stretches(mut self) -> SmallVec<[Stretch; 1]> {
        self.stretches.sort_by_key(|stretch| (stretch.handle, *stretch.orders.start()));
        self.stretches.dedup_by(|later, first| {
            if later.handle == first.handle {
                first.orders = *first.orders.start()..=*first.orders.end().max(later.orders.end());
            }
            later.handle == first.handle
        });
        self.stretches
    }
}

#[derive(Default)]
pub(super) struct Journal(SmallVec<[Step; 4]>);

impl Journal {
    pub fn note(&mut self, step: Step) {
        self.0.push(step);
    }

    pub fn place(&self) -> usize {
        self.0.len()
    }

    /// Gives the endpoints whose changes are undone.
    pub fn undo_from(&mut self, place: usize) -> impl Iterator<Item = (GroupKey, Handle)> {
        self.0.drain(place.min(self.0.len())..).filter_map(|step| match step {
            Step::Changed(group, handle) => Some((group, handle)),
            Step::Received(_) | Step::Raised(_) | Step::Published(..) => None,
        })
    }

    pub fn server_events(&self) -> impl Iterator<Item = &Arc<ServerEvent>> {
        self.0.iter().filter_map(|step| if let Step::Raised(event) = step { Some(event) } else { None })
    }

    pub fn publications(&self) -> impl Iterator<Item = (TopicKey, &Bytes)> {
        self.0
            .iter()
            .filter_map(|step| if let Step::Published(topic, bundle) = step { Some((*topic, bundle)) } else { None })
    }

    /// Empties the journal. Gives one for each queue.
    pub fn take_receipts(&mut self) -> SmallVec<[Receipts; 1]> {
        let each = self.0.drain(..).filter_map(|step| match step {
            Step::Received(receipts) => Some(receipts),
            Step::Changed(..) | Step::Raised(_) | Step::Published(..) => None,
        });
        let mut all: SmallVec<[Receipts; 1]> = each.collect();
        all.sort_by_key(|receipts| receipts.queue);
        all.dedup_by(|later, first| {
            if later.queue == first.queue {
                (first.first, first.messages) = (first.first.or(later.first), first.messages + later.messages);
                first.stretches.append(&mut later.stretches);
            }
            later.queue == first.queue
        });
        all
    }
}
