//! The actors. Each is a thin shell, which does the I/O, around a plain struct, which decides.
//!
//! They never wait for each other. A message carries where its answer is to go, and moves on from mailbox to mailbox.
//! Mailboxes are unbounded, but what is put in them is not: a transaction has one request out at a time, a transmission
//! queue has a budget for each destination, and the transport has one for each peer.

mod chore;
mod directory;
pub(crate) mod group;
mod letter_notices;
mod node;
mod pending;
pub(crate) mod queue;
pub(crate) mod router;
pub(crate) mod service;
mod subscribers;
pub(crate) mod timers;
pub(crate) mod topic;
pub(crate) mod transmission;

use std::ops::Range;

pub(crate) use chore::{Chore, SweepScope};
pub(crate) use directory::{Address, GroupKey, GroupRef, QueueKey};
pub(crate) use node::{Node, NodeParts};
pub(crate) use pending::Pending;
use tokio::sync::oneshot;
use transmission::{Flight, TransmissionQueue};

use crate::dialog::seal::SessionKey;
use crate::dialog::wire::Response;
use crate::dialog::{Opener, Receipt};

/// Where a run comes from, and so where its receipt goes.
pub(crate) enum Origin {
    Here {
        sender: Address<TransmissionQueue>,
        flight: Box<Flight>,
    },
    Peer(oneshot::Sender<Response>),
    /// A peer that has proved that it has the dialog's key.
    SecuredPeer(oneshot::Sender<Response>, SessionKey),
}

impl Origin {
    pub fn secured_by(self, key: Option<SessionKey>) -> Self {
        match (self, key) {
            (Self::Peer(reply), Some(key)) => Self::SecuredPeer(reply, key),
            (origin, _) => origin,
        }
    }

    /// Who began the dialog, if that was on this node.
    pub fn opener(&self) -> Option<&Opener> {
        let Self::Here { flight, .. } = self else { return None };
        flight.identity.opening.as_ref().map(|opening| &opening.by)
    }

    /// Whether it has shown what an endpoint with this key, or with none, asks of its far side.
    pub fn has_shown(&self, key: Option<SessionKey>) -> bool {
        match self {
            Self::Here { .. } => true,
            Self::Peer(_) => key.is_none(),
            Self::SecuredPeer(_, shown) => key == Some(*shown),
        }
    }

    pub fn answer(self, receipt: Receipt) {
        self.answer_having_moved(receipt, 0..0);
    }

    /// The entries in `moved` have left the sender's transmission queue in the batch that enqueued them.
    pub fn answer_having_moved(self, mut receipt: Receipt, moved: Range<u64>) {
        match self {
            Self::Here { sender, flight } => sender.do_send(transmission::Request::Answered { flight, receipt, moved }),
            // A peer that has gone will send the run again.
            Self::Peer(reply) => drop(reply.send(receipt.into())),
            Self::SecuredPeer(reply, key) => {
                key.prove(&mut receipt);
                drop(reply.send(receipt.into()));
            }
        }
    }
}
