//! What a sender and a receiver exchange: a run of one dialog's messages, and a receipt for it. Within a node they are
//! passed as they are. Between nodes they are the payloads of a request and its response.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Far, Fault, HoldCause, check_remote_name};
use crate::catalog::ValidationClass;
use crate::{BrokerGuid, ConversationId, Role, Timestamp, record};

/// Bounds what decoding a peer's header can allocate. Bodies follow the header and are not copied.
const MAX_HEADER_BYTES: usize = 1 << 20;
/// The text of a receipt stays in memory while its dialog is held.
const MAX_RECEIPT_BYTES: usize = 16 << 10;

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
    /// The sender has durably let go of every message below it.
    pub acknowledged: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum MessageKind {
    Application { message_type: Arc<str>, validation: ValidationClass },
    EndDialog,
    Error,
}

impl MessageKind {
    pub fn farewell(&self) -> Option<Far> {
        match self {
            Self::Application { .. } => None,
            Self::EndDialog => Some(Far::Ended),
            Self::Error => Some(Far::Failed),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Message {
    pub kind: MessageKind,
    pub body: Bytes,
}

/// Messages with consecutive sequence numbers. Only the last can be an EndDialog or an Error.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub envelope: Envelope,
    pub first: u64,
    pub messages: Vec<Message>,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Run { envelope: Envelope, first: u64, kinds_and_lengths: Vec<(MessageKind, u32)> },
}

impl Run {
    pub const MAX_MESSAGES: usize = 256;

    pub fn end(&self) -> u64 {
        self.first + self.messages.len() as u64
    }

    pub fn body_bytes(&self) -> usize {
        self.messages.iter().map(|message| message.body.len()).sum()
    }

    pub fn encode(self) -> Bytes {
        let mut bytes = Vec::with_capacity(256 + self.messages.len() * 32 + self.body_bytes());
        let kinds_and_lengths = self.messages.iter().map(|each| (each.kind.clone(), each.body.len() as u32)).collect();
        record::append(&Request::Run { envelope: self.envelope, first: self.first, kinds_and_lengths }, &mut bytes);
        self.messages.iter().for_each(|message| bytes.extend_from_slice(&message.body));
        bytes.into()
    }

    /// `None` for anything that a sender following the protocol would not have made.
    pub fn decode(mut payload: Bytes) -> Option<Self> {
        let (Request::Run { envelope, first, kinds_and_lengths }, header_bytes) = decode_header(&payload)?;
        let (_, before_last) = kinds_and_lengths.split_last()?;
        let types = kinds_and_lengths.iter().filter_map(|(kind, _)| match kind {
            MessageKind::Application { message_type, .. } => Some(message_type),
            _ => None,
        });
        let is_sound = types
            .chain([&envelope.from_service, &envelope.to_service, &envelope.contract])
            .all(|name| check_remote_name(name).is_ok())
            && before_last.len() < Self::MAX_MESSAGES
            && before_last.iter().all(|(kind, _)| kind.farewell().is_none())
            && (envelope.acknowledged..1 << 62).contains(&first);
        let mut bodies = payload.split_off(header_bytes);
        let messages = kinds_and_lengths.into_iter().map(|(kind, length)| {
            let length = usize::try_from(length).ok().filter(|length| *length <= bodies.len())?;
            Some(Message { kind, body: bodies.split_to(length) })
        });
        let messages = messages.collect::<Option<_>>()?;
        (is_sound && bodies.is_empty()).then_some(Self { envelope, first, messages })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// The database that has the far endpoint, and that every message below `next` is done with.
    pub acknowledged: Option<Acknowledged>,
    pub verdict: Verdict,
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
        Self { acknowledged: (next > 0).then_some(Acknowledged { by, next }), verdict }
    }

    pub fn refusing(verdict: Verdict) -> Self {
        Self { acknowledged: None, verdict }
    }

    pub fn holding(cause: HoldCause) -> Self {
        Self::refusing(Verdict::Held(cause))
    }

    pub fn asks_again_for(&self, sequence: u64) -> bool {
        matches!(self.verdict, Verdict::Accepted | Verdict::Resend)
            && self.acknowledged.is_none_or(|acknowledged| acknowledged.next <= sequence)
    }

    pub fn encode(&self) -> Bytes {
        record::encode(self)
    }

    pub fn decode(payload: &[u8]) -> Option<Self> {
        decode_header(payload).filter(|(_, bytes)| *bytes <= MAX_RECEIPT_BYTES).map(|(receipt, _)| receipt)
    }
}

fn decode_header<T: DeserializeOwned>(payload: &[u8]) -> Option<(T, usize)> {
    bincode::serde::decode_from_slice(payload, bincode::config::standard().with_limit::<MAX_HEADER_BYTES>()).ok()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::dialog::testing::{TARGET_BROKER, end_dialog, envelope, message, run};

    #[test]
    fn a_run_survives_encoding() {
        let sent = run(7, vec![message("order", b"one"), message("order", b""), end_dialog()]);
        let received = Run::decode(sent.clone().encode()).unwrap();
        assert_eq!((received.first, &received.messages), (7, &sent.messages));
        assert_eq!(received.envelope.conversation, sent.envelope.conversation);
    }

    #[test]
    fn runs_that_break_the_protocol_are_refused() {
        let too_many = vec![message("order", b""); Run::MAX_MESSAGES + 1];
        for unsound in [
            run(0, vec![]),
            run(0, too_many),
            run(0, vec![end_dialog(), message("order", b"")]),
            run(u64::MAX, vec![end_dialog()]),
            run(0, vec![message(&"x".repeat(257), b"")]),
            Run {
                envelope: Envelope { from_service: "x".repeat(257).into(), ..envelope() },
                ..run(0, vec![end_dialog()])
            },
        ] {
            assert!(Run::decode(unsound.encode()).is_none());
        }
    }

    #[test]
    fn a_receipt_is_small_whatever_the_validator_says() {
        let text = "\u{10000}".repeat(MAX_RECEIPT_BYTES);
        let decoded = |fault| Receipt::decode(&Receipt::refusing(Verdict::Failed(fault)).encode());
        assert!(decoded(Fault::invalid_body("order", &text)).is_some());
        assert!(decoded(Fault { code: 1, description: text }).is_none());
    }

    #[test]
    fn a_receipt_asks_again_for_what_it_neither_takes_nor_refuses() {
        let asks = |next, verdict| Receipt::new(TARGET_BROKER, next, verdict).asks_again_for(3);
        assert!(asks(0, Verdict::Resend) && asks(3, Verdict::Accepted));
        assert!(!asks(4, Verdict::Resend) && !asks(3, Verdict::Held(HoldCause::DiskFull)));
    }

    #[test]
    fn a_cut_run_is_refused_and_a_mangled_one_stays_within_its_payload() {
        let whole = run(0, vec![message("order", b"one"), end_dialog()]).encode();
        assert!((0..whole.len()).all(|length| Run::decode(whole.slice(..length)).is_none()));
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..5000 {
            let mut mangled = whole.to_vec();
            mangled[random.random_range(..whole.len())] = random.random();
            assert!(Run::decode(mangled.into()).is_none_or(|run| run.body_bytes() < whole.len()));
        }
    }
}
