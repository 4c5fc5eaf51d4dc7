//! What a Topic actor has a transaction do on one of its dialogs.

use std::sync::Arc;

use bytes::Bytes;
use duologue_governor::pause;
use duologue_txn::Timestamp;

use crate::dialog::{Bundler, Fault, OutboxHeader, Place};
use crate::ids::Handle;
use crate::topics::{Enrolment, Publication, SubscriberId};

pub(crate) struct Errand {
    pub handle: Handle,
    /// What to store of its subscriber, which without an enrolment is removed.
    pub subscriber: Option<(SubscriberId, Option<Enrolment>)>,
    pub task: Task,
}

pub(crate) enum Task {
    Feed(Arc<Parcel>),
    /// Receives the dialog's request, and ends the one whose place it takes.
    Accept {
        supersedes: Option<Handle>,
    },
    /// The Error moves the subscriber to that place, if there is one.
    End {
        fault: Option<(Fault, Option<Place>)>,
        supersedes: Option<Handle>,
    },
}

/// Bundles for a transmission queue, each with its number of messages. Subscribers that are sent the same share one.
pub(crate) type Parcel = [(usize, Bytes)];

pub(super) fn pack(messages: &[Arc<Publication>], now: Timestamp) -> Arc<Parcel> {
    let (mut parcel, mut rest) = (Vec::new(), messages.iter().map(Arc::as_ref).peekable());
    while let Some(&Publication { message_type, encoding, ref labels, ref body, .. }) = rest.next() {
        let mut bodies = Bundler::new(labels, body);
        while let Some(next) = rest.next_if(|next| {
            (next.message_type, next.encoding) == (message_type, encoding)
                && bodies.has_room_for(&next.labels, &next.body)
        }) {
            bodies.push(&next.labels, &next.body);
        }
        let header = OutboxHeader { message_type, encoding, enqueued: now, due: Timestamp::default() };
        parcel.push((bodies.count(), bodies.finish(|shape| header.encode(shape))));
        pause();
    }
    parcel.into()
}
