//! MARS: several channels over one connection, each with its own messages and its own flow control.
//!
//! The framing is that of MC-SMP, which calls a channel a session. A frame of data holds one TDS packet, and each side
//! tells the other the number of the last one that it may send.

use std::collections::{BTreeMap, VecDeque};

use bytes::{Buf, BufMut, Bytes};

use super::packet::{
    Assembler, Header, Message, MessageLimits, PacketError, PacketKind, Packetizer, Status, take_up_to,
};
use super::tokens::{DoneStatus, DoneToken};
use super::writer::Writer;

const SIGNATURE: u8 = 0x53;
const HEADER_LEN: usize = 16;
const MAX_CHANNELS: usize = 4096;

/// How many packets a client may send on a channel ahead of those that have been dealt with.
const WINDOW: u32 = 8;

/// What each side takes the other's window to be, until it is told.
const FIRST_WINDOW: u32 = 4;

mod flag {
    pub const OPEN: u8 = 0x01;
    pub const ACKNOWLEDGE: u8 = 0x02;
    pub const CLOSE: u8 = 0x04;
    pub const DATA: u8 = 0x08;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ChannelId(u16);

/// Joins frames into the messages of their channels, and frames the answers as the windows allow.
#[derive(Default)]
pub struct Multiplexer {
    header: Vec<u8>,
    /// The frame of data that is arriving, and how much of it is still to come.
    payload: Option<(ChannelId, usize)>,
    channels: BTreeMap<ChannelId, Channel>,
    /// In the order of their arrival.
    messages: VecDeque<(ChannelId, Message)>,
    /// The one whose request is being answered. `None` once the client has closed it.
    served: Option<ChannelId>,
    frames: VecDeque<Vec<u8>>,
}

struct Channel {
    assembler: Assembler,
    /// How many of the multiplexer's messages are its own.
    messages: u32,
    received: u32,
    may_receive: u32,
    sent: u32,
    may_send: u32,
    /// Packets that wait for the client's window.
    spool: VecDeque<Bytes>,
}

/// Numbers wrap around.
fn is_after(one: u32, other: u32) -> bool {
    one.wrapping_sub(other).cast_signed() > 0
}

impl Channel {
    fn frame(&self, flag: u8, id: ChannelId, payload: &[u8]) -> Vec<u8> {
        let mut frame = Vec::with_capacity(HEADER_LEN + payload.len());
        frame.extend([SIGNATURE, flag]);
        frame.put_u16_le(id.0);
        frame.put_u32_le((HEADER_LEN + payload.len()) as u32);
        frame.put_u32_le(self.sent);
        frame.put_u32_le(self.may_receive);
        frame.extend_from_slice(payload);
        frame
    }
}

impl Multiplexer {
    /// Takes bytes from the client, split anywhere.
    pub fn feed(&mut self, mut input: &[u8], limits: MessageLimits) -> Result<(), PacketError> {
        while !input.is_empty() {
            let Some((id, left)) = self.payload.take() else {
                let missing = HEADER_LEN - self.header.len();
                self.header.extend_from_slice(take_up_to(&mut input, missing));
                if self.header.len() == HEADER_LEN {
                    self.begin_frame()?;
                }
                continue;
            };
            let mut part = take_up_to(&mut input, left);
            self.payload = Some((id, left - part.len())).filter(|(_, left)| *left > 0);
            let channel = self.channels.get_mut(&id).ok_or(PacketError::Multiplexing("its channel is not open"))?;
            while !part.is_empty() {
                let Some(message) = channel.assembler.feed(&mut part, limits)? else { continue };
                if channel.messages == WINDOW {
                    return Err(PacketError::Multiplexing("it holds more than one packet"));
                }
                channel.messages += 1;
                self.messages.push_back((id, message));
            }
            if self.payload.is_none() {
                self.advance(id);
            }
        }
        Ok(())
    }

    fn begin_frame(&mut self) -> Result<(), PacketError> {
        let mut header = &self.header[..];
        let (signature, flag, id) = (header.get_u8(), header.get_u8(), ChannelId(header.get_u16_le()));
        let (len, number, window) = (header.get_u32_le() as usize, header.get_u32_le(), header.get_u32_le());
        self.header.clear();
        let broken = |why| Err(PacketError::Multiplexing(why));
        let lengths = if flag == flag::DATA { Header::LEN..=u16::MAX.into() } else { 0..=0 };
        let Some(payload) = len.checked_sub(HEADER_LEN).filter(|len| signature == SIGNATURE && lengths.contains(len))
        else {
            return broken("its signature or its length is wrong");
        };
        let is_full = self.channels.len() == MAX_CHANNELS;
        match (flag, self.channels.get_mut(&id)) {
            (flag::OPEN, None) if is_full => return broken("it opens more than 4096 channels"),
            (flag::OPEN, None) => {
                let (assembler, messages, received, sent, spool) = Default::default();
                let channel =
                    Channel { assembler, messages, received, may_receive: FIRST_WINDOW, sent, may_send: window, spool };
                self.channels.insert(id, channel);
            }
            (flag::DATA, Some(channel)) => {
                channel.received = channel.received.wrapping_add(1);
                if number != channel.received || is_after(number, channel.may_receive) {
                    return broken("it is out of order, or beyond the window");
                }
                (channel.may_send, self.payload) = (window, Some((id, payload)));
            }
            (flag::ACKNOWLEDGE, Some(channel)) => {
                channel.may_send = window;
                self.advance(id);
            }
            (flag::CLOSE, Some(channel)) => {
                self.frames.push_back(channel.frame(flag::CLOSE, id, &[]));
                self.channels.remove(&id);
                self.messages.retain(|(own, _)| *own != id);
                self.served.take_if(|served| *served == id);
            }
            // A reader may acknowledge what it had in hand when its channel was closed.
            (flag::ACKNOWLEDGE, None) => {}
            _ => return broken("its kind does not fit the state of its channel"),
        }
        Ok(())
    }

    /// Frames what the client's window admits, and widens our own. That stays as it is while answers wait, so a client
    /// that does not read cannot ask for ever more.
    fn advance(&mut self, id: ChannelId) {
        let Some(channel) = self.channels.get_mut(&id) else { return };
        while is_after(channel.may_send, channel.sent)
            && let Some(packet) = channel.spool.pop_front()
        {
            channel.sent = channel.sent.wrapping_add(1);
            self.frames.push_back(channel.frame(flag::DATA, id, &packet));
        }
        let arriving = u32::from(self.payload.is_some_and(|(own, _)| own == id));
        let wider = channel.received.wrapping_add(WINDOW).wrapping_sub(channel.messages + arriving);
        if channel.spool.is_empty() && is_after(wider, channel.may_receive.wrapping_add(WINDOW / 2 - 1)) {
            channel.may_receive = wider;
            self.frames.push_back(channel.frame(flag::ACKNOWLEDGE, id, &[]));
        }
    }

    fn take(&mut self, place: usize) -> Option<(ChannelId, Message)> {
        let (id, message) = self.messages.remove(place)?;
        self.channels.entry(id).and_modify(|channel| channel.messages -= 1);
        self.advance(id);
        Some((id, message))
    }

    /// The oldest message of any channel. That channel is served from now on.
    pub fn next_request(&mut self) -> Option<Message> {
        let (id, message) = self.take(0)?;
        self.served = Some(id);
        Some(message)
    }

    /// The next message of the channel that is being served. To close that channel is to cancel its request.
    pub fn next_of_served(&mut self) -> Option<Message> {
        self.cancel_waiting_requests();
        let Some(served) = self.served else {
            return Some(Message { kind: PacketKind::Attention, status: Status::END_OF_MESSAGE, body: None });
        };
        self.take(self.messages.iter().position(|(id, _)| *id == served)?).map(|(_, message)| message)
    }

    /// An attention on another channel needs no session to answer it, and drivers hang up if the answer is late.
    fn cancel_waiting_requests(&mut self) {
        let is_attention =
            |(id, message): &&(ChannelId, Message)| message.kind == PacketKind::Attention && Some(*id) != self.served;
        let cancelled: Vec<_> = self.messages.iter().filter(is_attention).map(|(id, _)| *id).collect();
        for id in cancelled {
            // A reset must take place even if its request is cancelled.
            while let Some(place) = self.messages.iter().position(|(own, _)| *own == id)
                && !self.messages[place].1.status.resets()
                && let Some((_, Message { kind, status, .. })) = self.take(place)
            {
                let is_last = kind == PacketKind::Attention;
                if status.has(Status::END_OF_MESSAGE) {
                    let (mut tokens, mut packet) = (Writer::default(), Vec::new());
                    tokens.done(DoneToken::bare(if is_last { DoneStatus::ATTENTION } else { DoneStatus::ERROR }));
                    Packetizer::default().pack(PacketKind::Response, &mut tokens, true, &mut packet);
                    self.spool(id, packet.into());
                }
                if is_last {
                    break;
                }
            }
        }
    }

    /// Takes whole packets for the channel that is being served.
    pub fn send(&mut self, packets: Bytes) {
        if let Some(served) = self.served {
            self.spool(served, packets);
        }
    }

    fn spool(&mut self, id: ChannelId, mut packets: Bytes) {
        if let Some(channel) = self.channels.get_mut(&id) {
            while let [_, _, high, low, ..] = packets[..] {
                channel.spool.push_back(packets.split_to(u16::from_be_bytes([high, low]).into()));
            }
        }
        self.advance(id);
    }

    pub fn next_frame(&mut self) -> Option<Vec<u8>> {
        self.frames.pop_front()
    }

    /// Whether some of what the served channel was given has not yet been taken as frames.
    pub fn is_backed_up(&self) -> bool {
        let served = self.served.and_then(|id| self.channels.get(&id));
        !self.frames.is_empty() || served.is_some_and(|channel| !channel.spool.is_empty())
    }

    /// Whether another channel has a request.
    pub fn others_wait(&self) -> bool {
        self.messages.iter().any(|(id, _)| Some(*id) != self.served)
    }

    pub fn is_inside_message(&self) -> bool {
        !self.header.is_empty()
            || self.payload.is_some()
            || self.channels.values().any(|channel| channel.assembler.is_inside_message())
    }
}
