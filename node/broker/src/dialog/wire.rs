//! The payloads of the requests and responses between nodes. docs/protocol.md specifies them.
//!
//! bincode numbers variants by position, so the enums here, and those that they hold, are only ever appended to.

use bytes::Bytes;
use duologue_transport::preface;
use duologue_txn::{Timestamp, record};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::seal::{SEAL_BYTES, Seal};
use super::{Encoding, Envelope, Labels, Message, MessageKind, Preface, Receipt, Run};
use crate::limits::{MAX_BODY_BYTES, is_remote_name};

/// Bounds what decoding a peer's header can allocate. Bodies follow the header and are not copied.
const MAX_HEADER_BYTES: usize = 1 << 20;
/// The text of a receipt stays in memory while its dialog is held.
const MAX_RESPONSE_BYTES: usize = 16 << 10;

/// A larger body is alone in its run, and travels in pieces.
pub(crate) const MAX_WHOLE_BODY: usize = 256 << 10;
pub(crate) const PIECE_BYTES: usize = 64 << 10;
/// How many pieces of one body may be unanswered.
pub(crate) const PIECES_IN_FLIGHT: usize = 16;
/// How many nodes may pass a parcel on.
pub const MAX_HOPS: u8 = 16;

/// A run, or one piece of it, on its way between nodes.
#[derive(Clone, Debug)]
pub(crate) struct Parcel {
    pub run: Run,
    /// With it the run has one message, whose body is only that piece.
    pub piece: Option<Piece>,
    pub hops_left: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub index: u32,
    /// Of the whole body.
    pub body_bytes: u32,
}

impl Piece {
    pub fn count(self) -> usize {
        (self.body_bytes as usize).div_ceil(PIECE_BYTES)
    }

    /// Where it lies in the body.
    pub fn place(self) -> std::ops::Range<usize> {
        let start = self.index as usize * PIECE_BYTES;
        start..(start + PIECE_BYTES).min(self.body_bytes as usize)
    }

    fn fits(self, run: &Run) -> bool {
        self.body_bytes as usize <= MAX_BODY_BYTES + SEAL_BYTES * usize::from(run.seal.is_some())
            && (self.index as usize) < self.count()
            && matches!(&run.messages[..], [only] if only.body.len() == self.place().len())
    }
}

#[derive(Serialize, Deserialize)]
enum Request {
    Parcel {
        hops_left: u8,
        envelope: Box<Envelope>,
        first: u64,
        follows: Option<Timestamp>,
        seal: Option<Box<Seal>>,
        piece: Option<Piece>,
        /// Each one's kind, stamp and length.
        messages: Vec<(MessageKind, Timestamp, u32)>,
    },
    /// The rest of the payload, and all of the response, belong to the layer above.
    Inquiry,
}

/// With the encoding of each message, and the labels of each unless none has any.
type WholePreface = (Preface, Vec<Option<Encoding>>, Vec<Labels>);

pub(crate) fn encode_inquiry(question: &[u8]) -> Bytes {
    [&record::encode(&Request::Inquiry), question].concat().into()
}

pub(crate) fn decode_inquiry(payload: &Bytes) -> Option<Bytes> {
    const TAG: u8 = 1;
    (payload.first() == Some(&TAG)).then(|| payload.slice(1..))
}

impl Parcel {
    pub fn whole(run: Run) -> Self {
        Self { run, piece: None, hops_left: MAX_HOPS }
    }

    /// A piece of the body of the run's only message.
    pub fn piece(run: &Run, index: u32) -> Self {
        let mut run = run.clone();
        let body = &mut run.messages[0].body;
        let piece = Piece { index, body_bytes: body.len() as u32 };
        *body = body.slice(piece.place());
        Self { piece: Some(piece), ..Self::whole(run) }
    }

    pub fn encode(&self) -> Bytes {
        let Self { ref run, piece, hops_left } = *self;
        let mut bytes = Vec::with_capacity(256 + run.messages.len() * 32 + run.body_bytes());
        let encodings: Vec<_> = run.messages.iter().map(|each| each.encoding).collect();
        let has_labels = run.messages.iter().any(|each| !each.labels.is_empty());
        let labels: Vec<_> = run.messages.iter().filter(|_| has_labels).map(|each| &each.labels).collect();
        preface::write(&record::encode(&(&run.envelope.preface, encodings, labels)), &mut bytes);
        let messages =
            run.messages.iter().map(|each| (each.kind.clone(), each.stamp, each.body.len() as u32)).collect();
        let (envelope, first, follows, seal) =
            (Box::new(run.envelope.clone()), run.first, run.follows, run.seal.clone());
        record::append(&Request::Parcel { hops_left, envelope, first, follows, seal, piece, messages }, &mut bytes);
        run.messages.iter().for_each(|message| bytes.extend_from_slice(&message.body));
        bytes.into()
    }

    /// `None` for anything that a sender following the protocol would not have made.
    pub fn decode(mut payload: Bytes) -> Option<Self> {
        let (preface, encodings, labels): WholePreface = match preface::take(&mut payload) {
            Some(content) => decode_header(&content)?.0,
            None => Default::default(),
        };
        let (Request::Parcel { hops_left, envelope, first, follows, seal, piece, messages }, header_bytes) =
            decode_header(&payload)?
        else {
            return None;
        };
        let (mut bodies, mut encodings, mut labels) =
            (payload.split_off(header_bytes), encodings.into_iter(), labels.into_iter());
        let messages = messages.into_iter().map(|(kind, stamp, length)| {
            let length = usize::try_from(length).ok().filter(|length| *length <= bodies.len())?;
            let labels =
                Some(labels.next().unwrap_or_default()).filter(|labels| labels.0.len() <= Labels::MOST_BYTES)?;
            Some(Message { kind, stamp, encoding: encodings.next().flatten(), labels, body: bodies.split_to(length) })
        });
        let envelope = Envelope { preface, ..*envelope };
        let run = Run { envelope, first, follows, seal, messages: messages.collect::<Option<_>>()? };
        let is_sound = bodies.is_empty() && is_sound(&run) && piece.is_none_or(|piece| piece.fits(&run));
        is_sound.then_some(Self { run, piece, hops_left: hops_left.min(MAX_HOPS) })
    }
}

fn is_sound(Run { envelope, first, follows, messages, .. }: &Run) -> bool {
    let Some((_, before_last)) = messages.split_last() else { return false };
    let types = messages.iter().filter_map(|message| match &message.kind {
        MessageKind::Application { message_type, .. } => Some(message_type),
        _ => None,
    });
    let mut names = types.chain([&envelope.from_service, &envelope.to_service, &envelope.contract]);
    names.all(|name| is_remote_name(name))
        && before_last.len() < Run::MAX_MESSAGES
        && before_last.iter().all(|message| message.kind.farewell().is_none())
        && (envelope.acknowledged..1 << 62).contains(first)
        && (follows.is_none() || *first > 0)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Response {
    Receipt(Receipt),
    /// The piece is in the receiver's memory, and so are all before `first_missing`. That promises nothing.
    PieceKept {
        first_missing: u32,
    },
}

impl Response {
    pub fn encode(&self) -> Bytes {
        let mut bytes = Vec::new();
        record::append(self, &mut bytes);
        // Version 1 reads no further.
        if let Self::Receipt(receipt) = self {
            record::append(&receipt.postscript, &mut bytes);
        }
        bytes.into()
    }

    pub fn decode(payload: &[u8]) -> Option<Self> {
        let (mut response, bytes) = decode_header(payload).filter(|(_, bytes)| *bytes <= MAX_RESPONSE_BYTES)?;
        if let Self::Receipt(Receipt { postscript, .. }) = &mut response
            && bytes < payload.len()
        {
            *postscript = decode_header(&payload[bytes..])?.0;
        }
        Some(response)
    }
}

impl From<Receipt> for Response {
    fn from(receipt: Receipt) -> Self {
        Self::Receipt(receipt)
    }
}

fn decode_header<T: DeserializeOwned>(payload: &[u8]) -> Option<(T, usize)> {
    record::decode_bounded::<_, MAX_HEADER_BYTES>(payload)
}

#[cfg(test)]
mod tests;
