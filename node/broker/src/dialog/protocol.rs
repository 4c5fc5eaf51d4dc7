//! What a sender and a receiver exchange: a run of one dialog's messages, and a receipt for it. Within a node they are
//! passed as they are. [`super::wire`] carries them between nodes.

use std::sync::Arc;

use bytes::Bytes;
use duologue_transport::NodeName;
use duologue_txn::Timestamp;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::history::Greeting;
use super::seal::{Seal, Tag};
use super::{Encoding, Failure, Far, Fault, HoldCause, Labels};
use crate::catalog::ValidationClass;
use crate::ids::{BrokerGuid, ConversationId, Role};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub conversation: ConversationId,
    pub sender: Role,
    pub from_service: Arc<str>,
    pub from_broker: BrokerGuid,
    pub to_service: Arc<str>,
    pub to_broker: Option<BrokerGuid>,
    pub contract: Arc<str>,
    pub expires: Timestamp,
    pub has_lifetime: bool,
    /// The sending database has BROKER_MISMATCH ERROR.
    pub fails_on_mismatch: bool,
    /// `ENCRYPTION = ON`: unless it is sealed, it must stay in the cluster.
    pub wants_encryption: bool,
    /// Set by the first node that takes it from a peer outside its cluster.
    pub has_left_cluster: bool,
    /// It only asks whether its one message would still be held, and has left out the body.
    pub is_knock: bool,
    /// The sender has durably let go of every message below it.
    pub acknowledged: u64,
    #[serde(skip)]
    pub preface: Preface,
}

/// What version 2 adds to a run. The default is what a run of version 1 means.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Preface {
    /// Neither a `sysadmin` nor a trusted database vouches for the dialog that it would open.
    pub needs_grant: bool,
    /// Of the sender's endpoint.
    pub serial: u64,
    pub taken: Option<Taken>,
    pub greeting: Option<Box<Greeting>>,
    /// It is a knock that wants only the postscript.
    pub is_question: bool,
    /// The node that has sent it, as the first node on its way found in its certificate.
    pub from_node: Option<NodeName>,
    /// The node that the sender's endpoint has last heard from.
    #[serde(skip)]
    pub to_node: Option<NodeName>,
}

/// What version 2 adds to a receipt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Postscript {
    pub taken: Option<Taken>,
    /// Why the receiver's endpoint has failed.
    pub failure: Option<Failure>,
    pub greeting: Option<Box<Greeting>>,
    /// For a question: the receiver has messages on their way in this dialog.
    pub is_sending: bool,
    /// The run may have arrived, though this receipt does not say so. It is the sender's own knowledge.
    #[serde(skip)]
    pub is_unsettled: bool,
}

/// All that an endpoint has enqueued, once it takes no more. It acknowledges the rest only to be rid of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Taken {
    pub messages: u64,
    pub last_stamp: Timestamp,
}

impl Taken {
    /// A sender that has gone back in time may have given the number to another, later message.
    pub fn includes(self, sequence: u64, stamp: Timestamp) -> bool {
        sequence < self.messages && stamp <= self.last_stamp
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum MessageKind {
    Application {
        message_type: Arc<str>,
        validation: ValidationClass,
    },
    EndDialog,
    Error,
    /// Asks a topic for its messages.
    Subscribe,
}

impl MessageKind {
    pub fn farewell(&self) -> Option<Far> {
        match self {
            Self::Application { .. } | Self::Subscribe => None,
            Self::EndDialog => Some(Far::Ended),
            Self::Error => Some(Far::Failed),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Message {
    pub kind: MessageKind,
    /// When it was sent. It tells a duplicate from a new message of a sender that has been restored to an earlier
    /// time, and so uses its sequence numbers again.
    pub stamp: Timestamp,
    pub encoding: Option<Encoding>,
    pub labels: Labels,
    pub body: Bytes,
}

/// Messages with consecutive sequence numbers. Only the last can be an EndDialog or an Error.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub envelope: Envelope,
    pub first: u64,
    /// The stamp of the message before the first, unless that has been acknowledged.
    pub follows: Option<Timestamp>,
    pub seal: Option<Box<Seal>>,
    pub messages: Vec<Message>,
}

impl Run {
    pub const MAX_MESSAGES: usize = 256;

    pub fn end(&self) -> u64 {
        self.first + self.messages.len() as u64
    }

    /// If the receiver has no endpoint for it.
    pub fn would_open_dialog(&self) -> bool {
        self.envelope.sender == Role::Initiator && self.first == 0
    }

    pub fn body_bytes(&self) -> usize {
        self.messages.iter().map(|message| message.body.len()).sum()
    }

    pub fn stamps(&self) -> Stamps {
        let stamps = self.follows.into_iter().chain(self.messages.iter().map(|message| message.stamp));
        Stamps { first: self.first - u64::from(self.follows.is_some()), stamps: stamps.collect() }
    }
}

/// The stamps that a run shows, by sequence number.
#[derive(Debug, Default)]
pub(crate) struct Stamps {
    first: u64,
    stamps: SmallVec<[Timestamp; 2]>,
}

impl Stamps {
    pub fn of(&self, sequence: u64) -> Option<Timestamp> {
        self.stamps.get(usize::try_from(sequence.checked_sub(self.first)?).ok()?).copied()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// The database that has the far endpoint, and that every message below `next` is done with.
    pub acknowledged: Option<Acknowledged>,
    pub verdict: Verdict,
    /// Of the acknowledgement, in a dialog that has a key.
    pub proof: Option<Box<Tag>>,
    #[serde(skip)]
    pub postscript: Postscript,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Acknowledged {
    pub by: BrokerGuid,
    pub next: u64,
}

/// What the sender is to do about the messages that the receipt does not acknowledge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Accepted,
    /// Go back to the first of them, at once.
    Resend,
    Held(HoldCause),
    Failed(Fault),
}

impl Receipt {
    pub fn new(by: BrokerGuid, next: u64, verdict: Verdict) -> Self {
        Self { acknowledged: (next > 0).then_some(Acknowledged { by, next }), ..Self::refusing(verdict) }
    }

    pub fn refusing(verdict: Verdict) -> Self {
        Self { acknowledged: None, verdict, proof: None, postscript: Postscript::default() }
    }

    pub fn holding(cause: HoldCause) -> Self {
        Self::refusing(Verdict::Held(cause))
    }

    pub fn asks_again_for(&self, sequence: u64) -> bool {
        matches!(self.verdict, Verdict::Accepted | Verdict::Resend)
            && self.acknowledged.is_none_or(|acknowledged| acknowledged.next <= sequence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialog::testing::TARGET_BROKER;

    #[test]
    fn a_receipt_asks_again_for_what_it_neither_takes_nor_refuses() {
        let asks = |next, verdict| Receipt::new(TARGET_BROKER, next, verdict).asks_again_for(3);
        assert!(asks(0, Verdict::Resend) && asks(3, Verdict::Accepted));
        assert!(!asks(4, Verdict::Resend) && !asks(3, Verdict::Held(HoldCause::DiskFull)));
    }
}
