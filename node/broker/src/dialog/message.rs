//! Messages as they are stored: a header of fixed size, then a [bundle](super::bundle) of bodies. Delivery swaps the
//! header and keeps the rest.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use duologue_transport::NodeName;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::{Fatal, Timestamp};
use serde::{Deserialize, Serialize};

use super::bundle::{Bodies, Bundler};
use super::endpoint::Endpoint;
use super::{Identity, Labels, Shape};
use crate::catalog::ValidationClass;
use crate::ids::{GroupId, MessageTypeId};

/// An endpoint's messages lie in lanes, each numbered from 0. A reader empties one before it looks at the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Timer,
    Error,
    Sequenced,
    /// The retained lanes are never read, and are numbered by queuing order.
    Received,
    Sent,
}

impl Lane {
    pub const READABLE: [Self; 3] = [Self::Timer, Self::Error, Self::Sequenced];

    pub fn status(code: u8) -> MessageStatus {
        match code {
            _ if code == Self::Received as u8 => MessageStatus::RetainedReceived,
            _ if code == Self::Sent as u8 => MessageStatus::RetainedSent,
            _ => MessageStatus::Ready,
        }
    }

    /// What `message_sequence_number` shows for the lane's message with this number.
    pub fn sequence(self, number: u64) -> i64 {
        match self {
            Self::Timer => -2,
            Self::Error => -1,
            _ => number.cast_signed(),
        }
    }
}

/// A count for each readable lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marks([u64; 3]);

impl Index<Lane> for Marks {
    type Output = u64;

    fn index(&self, lane: Lane) -> &u64 {
        &self.0[lane as usize]
    }
}

impl IndexMut<Lane> for Marks {
    fn index_mut(&mut self, lane: Lane) -> &mut u64 {
        &mut self.0[lane as usize]
    }
}

/// The place of a conversation or group in its queue's line. The least is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Rank(pub u64);

/// It is one word: four bits of priority, then the order.
impl Rank {
    pub const FIRST: Self = Self(0);
    const ORDERS: u64 = 1 << 60;

    pub fn new(priority: u8, queuing_order: u64) -> Self {
        Self(u64::from(15u8.saturating_sub(priority)) * Self::ORDERS + queuing_order.min(Self::ORDERS - 1))
    }

    /// The first rank of the next lower priority.
    pub fn below(self) -> Option<Self> {
        (self.0 / Self::ORDERS + 1).checked_mul(Self::ORDERS).map(Self)
    }

    pub fn queuing_order(self) -> u64 {
        self.0 % Self::ORDERS
    }
}

/// How a SEND turned text into a body. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    Utf8 = 1,
    Utf16,
    Windows1252,
}

impl Encoding {
    const ALL: [Self; 3] = [Self::Utf8, Self::Utf16, Self::Windows1252];

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "utf-8",
            Self::Utf16 => "utf-16le",
            Self::Windows1252 => "windows-1252",
        }
    }
}

const TIME_BITS: u32 = 48;
const IS_LABELLED: u8 = 0x80;

/// The time's first byte has the encoding and [`IS_LABELLED`], and its second the number of further messages. Data format 1 left both at 0.
fn pack(encoding: Option<Encoding>, Shape { count, is_labelled }: Shape, time: Timestamp) -> u64 {
    let further = u8::try_from(count - 1).expect("a bundle has no more than a header can count");
    let high = u16::from_be_bytes([
        encoding.map_or(0, |encoding| encoding as u8) | if is_labelled { IS_LABELLED } else { 0 },
        further,
    ]);
    u64::from(high) << TIME_BITS | time.0.min((1 << TIME_BITS) - 1)
}

fn unpack(packed: u64) -> (Option<Encoding>, Shape, Timestamp) {
    let [code, further, ..] = packed.to_be_bytes();
    let encoding = Encoding::ALL.into_iter().find(|encoding| *encoding as u8 == code & !IS_LABELLED);
    (
        encoding,
        Shape { count: usize::from(further) + 1, is_labelled: code & IS_LABELLED != 0 },
        Timestamp(packed % (1 << TIME_BITS)),
    )
}

#[derive(Clone, Copy)]
pub(crate) struct OutboxHeader {
    pub message_type: MessageTypeId,
    pub encoding: Option<Encoding>,
    pub enqueued: Timestamp,
    /// It is not sent before this. The default is for a message without a delay.
    pub due: Timestamp,
}

impl OutboxHeader {
    pub const BYTES: usize = 20;

    pub fn encode(self, shape: Shape) -> [u8; Self::BYTES] {
        let mut header = [0; _];
        let mut rest = &mut header[..];
        rest.put_i32(self.message_type.0);
        rest.put_u64(pack(self.encoding, shape, self.enqueued));
        rest.put_u64(self.due.0);
        header
    }

    pub fn with_body(self, labels: &Labels, body: &[u8]) -> Bytes {
        Bundler::new(labels, body).finish(|shape| self.encode(shape))
    }

    pub fn split(mut stored: Bytes) -> Result<(Self, Bodies)> {
        let mut fields = Fields(&stored);
        let (message_type, (encoding, shape, enqueued)) = (MessageTypeId(fields.int()?), unpack(fields.number()?));
        let header = Self { message_type, encoding, enqueued, due: Timestamp(fields.number()?) };
        stored.advance(Self::BYTES);
        Ok((header, Bodies::new(stored, shape)))
    }
}

/// Its numbers are those of its bundle's first message.
#[derive(Clone, Copy)]
pub(crate) struct InboxHeader {
    pub message_type: MessageTypeId,
    pub validation: ValidationClass,
    pub sequence: i64,
    pub order: u64,
    pub encoding: Option<Encoding>,
    pub enqueued: Timestamp,
}

impl InboxHeader {
    pub const BYTES: usize = 29;

    pub fn encode(self, shape: Shape) -> [u8; Self::BYTES] {
        let mut header = [0; _];
        let mut rest = &mut header[..];
        rest.put_i32(self.message_type.0);
        rest.put_u8(self.validation as u8);
        rest.put_i64(self.sequence);
        rest.put_u64(self.order);
        rest.put_u64(pack(self.encoding, shape, self.enqueued));
        header
    }

    pub fn with_body(self, labels: &Labels, body: &[u8]) -> Bytes {
        Bundler::new(labels, body).finish(|shape| self.encode(shape))
    }

    /// That of one of its bundle's messages.
    pub fn nth(self, index: usize) -> Self {
        Self { sequence: self.sequence + index as i64, order: self.order + index as u64, ..self }
    }

    pub fn split(mut stored: Bytes) -> Result<(Self, Bodies)> {
        use ValidationClass as Class;
        const CLASSES: [Class; 4] = [Class::None, Class::Empty, Class::Xml, Class::Json];
        let mut fields = Fields(&stored);
        let message_type = MessageTypeId(fields.int()?);
        let validation = *CLASSES.get(usize::from(fields.byte()?)).ok_or(Fatal::Damaged("message"))?;
        let (sequence, order) = (fields.number()?.cast_signed(), fields.number()?);
        let (encoding, shape, enqueued) = unpack(fields.number()?);
        stored.advance(Self::BYTES);
        Ok((Self { message_type, validation, sequence, order, encoding, enqueued }, Bodies::new(stored, shape)))
    }
}

/// The numbers are those of a queue's `status` column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageStatus {
    RetainedReceived = 0,
    Ready = 1,
    RetainedSent = 3,
}

/// A row of a queue.
#[derive(Clone, Debug)]
pub struct QueuedMessage {
    pub status: MessageStatus,
    pub endpoint: Arc<Identity>,
    pub group: GroupId,
    /// The node that its dialog has last heard from, unless that is this one.
    pub far_node: Option<NodeName>,
    pub queuing_order: u64,
    pub sequence: i64,
    pub message_type: MessageTypeId,
    pub validation: ValidationClass,
    pub enqueued: Timestamp,
    /// If it was sent as text.
    pub encoding: Option<Encoding>,
    pub labels: Labels,
    /// One more than the times that it has been received and put back.
    pub delivery_count: u32,
    /// Empty if there is none.
    pub body: Bytes,
}

impl QueuedMessage {
    pub(crate) fn new(
        status: MessageStatus,
        owner: &Endpoint,
        header: InboxHeader,
        (labels, body): (Labels, Bytes),
    ) -> Self {
        let InboxHeader { message_type, validation, sequence, order: queuing_order, encoding, enqueued } = header;
        let (endpoint, group) = (owner.identity.clone(), owner.group());
        let far_node = owner.far_node().cloned();
        Self {
            status,
            endpoint,
            group,
            far_node,
            queuing_order,
            sequence,
            message_type,
            validation,
            enqueued,
            encoding,
            labels,
            delivery_count: owner.inbound.put_back.deliveries(queuing_order),
            body,
        }
    }
}
