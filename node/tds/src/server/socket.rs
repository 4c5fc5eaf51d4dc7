//! The two halves of a client's socket. Both can be dropped in the middle of a wait without losing their place.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use duologue_engine::Engine;
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::Hangup;
use crate::codec::{Assembler, Message, MessageLimits, PacketKind, Packetizer, Writer};

const READ_AT_ONCE: usize = 128 << 10;
/// Buffers that grew past this are freed after the response, so that an idle connection holds little.
const KEEP_BUFFERS_UP_TO: usize = 2 << 10;

thread_local! {
    /// All the connections of an arbiter read through one buffer. It is never held across a wait.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_AT_ONCE]);
}

pub struct Inbound {
    socket: OwnedReadHalf,
    pub limits: MessageLimits,
    assembler: Assembler,
    /// What was read beyond the end of the last message.
    unread: Bytes,
}

impl Inbound {
    pub fn new(socket: OwnedReadHalf, limits: MessageLimits) -> Self {
        Self { socket, limits, assembler: Assembler::default(), unread: Bytes::new() }
    }

    pub async fn next(&mut self) -> Result<Message, Hangup> {
        poll_fn(|task| self.poll_next(task)).await
    }

    pub fn poll_next(&mut self, task: &mut Context<'_>) -> Poll<Result<Message, Hangup>> {
        if !self.unread.is_empty() {
            let mut unread = std::mem::take(&mut self.unread);
            let mut rest = &unread[..];
            if let Some(message) = self.assembler.feed(&mut rest, self.limits)? {
                unread.advance(unread.len() - rest.len());
                self.unread = unread;
                return Poll::Ready(Ok(message));
            }
        }
        let size = match self.limits {
            MessageLimits::BeforeLogin(limit) => limit.min(READ_AT_ONCE),
            MessageLimits::Session { .. } => READ_AT_ONCE,
        };
        READ_BUFFER.with_borrow_mut(|buffer| {
            loop {
                let mut buffer = ReadBuf::new(&mut buffer[..size]);
                ready!(Pin::new(&mut self.socket).poll_read(task, &mut buffer))?;
                let mut rest = buffer.filled();
                if rest.is_empty() {
                    return Poll::Ready(Err(Hangup::Closed));
                }
                if let Some(message) = self.assembler.feed(&mut rest, self.limits)? {
                    self.unread = Bytes::copy_from_slice(rest);
                    return Poll::Ready(Ok(message));
                }
            }
        })
    }

    /// Reads until the client closes. Closing with input unread would reset the connection, and could destroy a last
    /// error on its way to the client.
    pub async fn drain(&mut self) -> io::Result<()> {
        tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await.map(drop)
    }
}

pub struct Outbound {
    socket: OwnedWriteHalf,
    engine: Engine,
    pub packetizer: Packetizer,
    /// Tokens that are not yet in packets.
    pub tokens: Writer,
    packets: Vec<u8>,
    written: usize,
}

impl Outbound {
    pub fn new(socket: OwnedWriteHalf, engine: Engine) -> Self {
        let packetizer = Packetizer::default();
        Self { socket, engine, packetizer, tokens: Writer::default(), packets: Vec::new(), written: 0 }
    }

    /// Sends all the tokens. If the response is `complete`, there must be at least one, and the last packet ends it.
    pub async fn send(&mut self, complete: bool) -> io::Result<()> {
        self.write_packets().await?;
        while !self.tokens.is_empty() {
            self.packetizer.pack(PacketKind::Response, &mut self.tokens, complete, &mut self.packets);
            self.write_packets().await?;
        }
        if complete && self.packets.capacity() > KEEP_BUFFERS_UP_TO {
            (self.packets, self.tokens) = Default::default();
        }
        Ok(())
    }

    /// Sends bytes that are not TDS.
    pub async fn send_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.packets.extend_from_slice(bytes);
        self.write_packets().await
    }

    pub async fn shut_down(&mut self) -> io::Result<()> {
        self.socket.shutdown().await
    }

    /// The only write to a client. Whatever the packets say of the node's state is on disk before they leave.
    async fn write_packets(&mut self) -> io::Result<()> {
        while self.written < self.packets.len() {
            self.engine.settled().await;
            match self.socket.write(&self.packets[self.written..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => self.written += count,
            }
        }
        self.packets.clear();
        self.written = 0;
        Ok(())
    }
}
