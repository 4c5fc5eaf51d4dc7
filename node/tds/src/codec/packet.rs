//! Packets, and the messages that they add up to.

use bytes::Bytes;
use duologue_governor::reserve;

use super::Writer;

/// The most that one call of [`Packetizer::pack`] produces, give or take a packet.
const PACK_AT_ONCE: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum PacketKind {
    Batch = 1,
    /// The login of TDS 4.2 and 5.0.
    OldLogin = 2,
    Rpc = 3,
    Response = 4,
    Attention = 6,
    BulkLoad = 7,
    TransactionManager = 14,
    Login = 16,
    Prelogin = 18,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status(u8);

impl Status {
    pub const END_OF_MESSAGE: Self = Self(0x01);
    /// The client gave up on the message while sending it.
    pub const IGNORE: Self = Self(0x02);
    pub const RESET: Self = Self(0x08);
    pub const RESET_KEEPING_TRANSACTION: Self = Self(0x10);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn resets(self) -> bool {
        self.has(Self::RESET) || self.has(Self::RESET_KEEPING_TRANSACTION)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PacketError {
    #[error("0x{0:02X} is not a known packet type")]
    UnknownKind(u8),
    #[error("a packet is shorter than its header")]
    TooShort,
    #[error("the packets of one message differ in type")]
    MixedKinds,
    #[error("a message before login is larger than the limit of {0} bytes")]
    LoginTooLarge(usize),
    #[error("a MARS frame is not valid: {0}")]
    Multiplexing(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: PacketKind,
    pub status: Status,
    pub payload_len: usize,
}

impl Header {
    pub const LEN: usize = 8;

    pub fn decode(&[kind, status, high, low, ..]: &[u8; Self::LEN]) -> Result<Self, PacketError> {
        use PacketKind::*;
        let kinds = [Rpc, Batch, Response, Attention, TransactionManager, Login, Prelogin, BulkLoad, OldLogin];
        let kind = kinds.into_iter().find(|&known| known as u8 == kind).ok_or(PacketError::UnknownKind(kind))?;
        let payload_len = usize::from(u16::from_be_bytes([high, low])).checked_sub(Self::LEN);
        Ok(Self { kind, status: Status(status), payload_len: payload_len.ok_or(PacketError::TooShort)? })
    }
}

/// A bulk load has no limit on its size, so each of its packets is passed on as one of these.
#[derive(Debug, PartialEq, Eq)]
pub struct Message {
    pub kind: PacketKind,
    /// The flags of all its packets.
    pub status: Status,
    /// `None` if it was larger than its limit or than the memory allows, and was thrown away as it arrived.
    pub body: Option<Bytes>,
}

/// The largest messages to keep, in bytes.
#[derive(Clone, Copy, Debug)]
pub enum MessageLimits {
    /// A larger message is an error at once.
    BeforeLogin(usize),
    /// A larger message is read to its end, so that the connection stays usable.
    Session { rpc: usize, other: usize },
}

/// Joins packets into messages, however the bytes are split. It holds no memory between messages.
#[derive(Default)]
pub struct Assembler {
    header: [u8; Header::LEN],
    header_len: usize,
    payload_left: usize,
    kind: Option<PacketKind>,
    status: Status,
    body: Vec<u8>,
    oversized: bool,
}

impl Assembler {
    pub fn is_inside_message(&self) -> bool {
        self.header_len > 0 || self.kind.is_some()
    }

    /// Consumes `input` up to the end of the next message, or all of it.
    pub fn feed(&mut self, input: &mut &[u8], limits: MessageLimits) -> Result<Option<Message>, PacketError> {
        loop {
            if self.header_len < Header::LEN {
                let part = take_up_to(input, Header::LEN - self.header_len);
                self.header[self.header_len..][..part.len()].copy_from_slice(part);
                self.header_len += part.len();
                if self.header_len < Header::LEN {
                    return Ok(None);
                }
                self.begin_packet(Header::decode(&self.header)?, limits)?;
            }
            let part = take_up_to(input, self.payload_left);
            self.payload_left -= part.len();
            if !self.oversized {
                self.body.extend_from_slice(part);
            }
            if self.payload_left > 0 {
                return Ok(None);
            }
            self.header_len = 0;
            let is_last = self.status.has(Status::END_OF_MESSAGE);
            if is_last || self.kind == Some(PacketKind::BulkLoad) {
                let Self { kind, status, body, oversized, .. } = std::mem::take(self);
                self.kind = kind.filter(|_| !is_last);
                return Ok(kind.map(|kind| Message { kind, status, body: (!oversized).then(|| body.into()) }));
            }
        }
    }

    fn begin_packet(&mut self, header: Header, limits: MessageLimits) -> Result<(), PacketError> {
        // SqlClient gives up a bulk load in this way.
        if header.kind == PacketKind::Attention {
            (self.kind, self.body) = Default::default();
        }
        if *self.kind.get_or_insert(header.kind) != header.kind {
            return Err(PacketError::MixedKinds);
        }
        self.status.0 |= header.status.0;
        self.payload_left = header.payload_len;
        let len = self.body.len() + header.payload_len;
        let is_refused = || !self.body.is_empty() && reserve(header.payload_len).is_err();
        match limits {
            MessageLimits::BeforeLogin(limit) if len > limit => return Err(PacketError::LoginTooLarge(limit)),
            MessageLimits::Session { rpc, other }
                if len > if header.kind == PacketKind::Rpc { rpc } else { other } || is_refused() =>
            {
                self.oversized = true;
                self.body = Vec::new();
            }
            _ if self.oversized => {}
            _ => self.body.reserve(header.payload_len),
        }
        Ok(())
    }
}

pub(super) fn take_up_to<'a>(input: &mut &'a [u8], len: usize) -> &'a [u8] {
    let (part, rest) = input.split_at(len.min(input.len()));
    *input = rest;
    part
}

/// Cuts outgoing messages into packets.
pub struct Packetizer {
    size: u16,
    session_id: u16,
    number: u8,
}

impl Default for Packetizer {
    /// What holds until a login has agreed on a size.
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl Packetizer {
    /// Takes the legal packet size that is nearest to `wanted`, where 0 leaves the choice to us.
    pub fn new(wanted: u32, session_id: u16) -> Self {
        let size = if wanted == 0 { 4096 } else { wanted.clamp(512, 32767) as u16 };
        Self { size, session_id, number: 0 }
    }

    pub fn size(&self) -> u16 {
        self.size
    }

    /// Moves the start of `body` to `out`, as at least one packet. Call it again while `body` has more. If the
    /// message is `complete`, the packet that empties `body` ends it.
    pub fn pack(&mut self, kind: PacketKind, body: &mut Writer, complete: bool, out: &mut Vec<u8>) {
        let room = usize::from(self.size) - Header::LEN;
        let packets = body.len().min(PACK_AT_ONCE).div_ceil(room).max(1);
        out.reserve(packets * Header::LEN + body.len().min(packets * room));
        for _ in 0..packets {
            let len = body.len().min(room);
            let last = complete && len == body.len();
            let number = self.number.wrapping_add(1);
            self.number = if last { 0 } else { number };
            let status = if last { Status::END_OF_MESSAGE } else { Status::default() };
            let ([len_high, len_low], [id_high, id_low]) =
                (((len + Header::LEN) as u16).to_be_bytes(), self.session_id.to_be_bytes());
            out.extend_from_slice(&[kind as u8, status.0, len_high, len_low, id_high, id_low, number, 0]);
            body.drain_into(len, out);
        }
    }
}
