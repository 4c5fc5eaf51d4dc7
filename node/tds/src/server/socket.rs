//! The two halves of a client's socket. Both can be dropped in the middle of a wait without losing their place.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use duologue_engine::Engine;
use duologue_governor::pause;
use duologue_values::ErrorKind;
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::Hangup;
use super::mars::Mars;
use crate::codec::{Assembler, Message, MessageLimits, Multiplexer, PacketError, PacketKind, Packetizer, Writer};
use crate::tls::{Framing, Tunnel};

const READ_AT_ONCE: usize = 128 << 10;
/// Buffers that grew past this are freed after the response, so that an idle connection holds little.
const KEEP_BUFFERS_UP_TO: usize = 2 << 10;
const MOST_EXPECTED_BYTES: usize = 64 << 10;
/// All that a client sends before it is logged in, with its TLS handshake, which could otherwise grow to 64 KiB.
const MAX_BEFORE_LOGIN: usize = 16 << 10;
const TLS_HANDSHAKE_RECORD: u8 = 0x16;

/// Both halves use it, and neither across a wait.
type SharedTunnel = Rc<RefCell<Tunnel>>;

thread_local! {
    /// All the connections of an arbiter read through one buffer. It is never held across a wait.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_AT_ONCE]);
}

pub struct Inbound {
    socket: OwnedReadHalf,
    pub limits: MessageLimits,
    assembler: Assembler,
    /// What was read beyond the end of the last message, decrypted.
    unread: Bytes,
    tunnel: Option<SharedTunnel>,
    read_before_login: usize,
    reads: u64,
    /// Under MARS this half does the writing too, since reads and writes then depend on one another.
    mars: Option<Mars>,
}

impl Inbound {
    pub fn new(socket: OwnedReadHalf, limits: MessageLimits) -> Self {
        Self {
            socket,
            limits,
            assembler: Assembler::default(),
            unread: Bytes::new(),
            tunnel: None,
            read_before_login: 0,
            reads: 0,
            mars: None,
        }
    }

    /// Waits for the connection's first byte, and leaves it unread.
    pub async fn opens_with_tls(&mut self) -> io::Result<bool> {
        let mut first = [0];
        self.socket.peek(&mut first).await?;
        Ok(first == [TLS_HANDSHAKE_RECORD])
    }

    /// From here on, all input goes through `tunnel`, which has already given `plain`.
    pub fn decrypt_with(&mut self, tunnel: SharedTunnel, mut plain: Vec<u8>) -> io::Result<()> {
        // What came behind the handshake must not pass for encrypted unless it is.
        tunnel.borrow_mut().decrypt(&self.unread, &mut plain)?;
        (self.unread, self.tunnel) = (plain.into(), Some(tunnel));
        Ok(())
    }

    pub fn stop_decrypting(&mut self) {
        self.tunnel = None;
    }

    /// From here on, both halves speak MARS.
    pub fn multiplex(&mut self, outbound: &mut Outbound) {
        outbound.mars = Some(self.mars.insert(Mars::default()).clone());
    }

    /// The node's own address.
    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Reads bytes that are not TDS.
    pub async fn next_bytes(&mut self) -> Result<Bytes, Hangup> {
        poll_fn(|task| {
            READ_BUFFER.with_borrow_mut(|buffer| self.poll_read(task, buffer).map_ok(Bytes::copy_from_slice))
        })
        .await
    }

    pub async fn next(&mut self) -> Result<Message, Hangup> {
        poll_fn(|task| self.poll_next(task)).await
    }

    /// A client may be silent for ever between requests, but only for `patience` inside one, which holds memory.
    /// A request that comes in one read sets no timer.
    pub async fn next_request(&mut self, patience: Duration) -> Result<Message, Hangup> {
        let whole_or_begun = poll_fn(|task| match self.poll_request(task) {
            Poll::Pending if self.is_inside_message() => Poll::Ready(None),
            other => other.map(Some),
        });
        match whole_or_begun.await {
            Some(whole) => whole,
            None => self.next_within(patience, Self::poll_request).await,
        }
    }

    fn is_inside_message(&self) -> bool {
        self.mars.as_ref().map_or(self.assembler.is_inside_message(), |mars| mars.with(|all| all.is_inside_message()))
    }

    /// Gives up if nothing at all arrives for so long.
    pub async fn next_within(
        &mut self,
        patience: Duration,
        poll: fn(&mut Self, &mut Context<'_>) -> Poll<Result<Message, Hangup>>,
    ) -> Result<Message, Hangup> {
        loop {
            let reads = self.reads;
            match tokio::time::timeout(patience, poll_fn(|task| poll(self, task))).await {
                Ok(message) => return message,
                Err(_) if self.reads != reads || !self.is_inside_message() => {}
                Err(_) => {
                    let message = format!("The connection is closed: a request stayed half sent for {patience:?}.");
                    return Err(ErrorKind::BrokenStream.with(message).into());
                }
            }
        }
    }

    fn poll_request(&mut self, task: &mut Context<'_>) -> Poll<Result<Message, Hangup>> {
        if self.mars.is_some() { self.poll_channels(task, Multiplexer::next_request) } else { self.poll_next(task) }
    }

    /// Under MARS, the next message on the channel of the last request.
    pub fn poll_next(&mut self, task: &mut Context<'_>) -> Poll<Result<Message, Hangup>> {
        if self.mars.is_some() {
            return self.poll_channels(task, Multiplexer::next_of_served);
        }
        loop {
            if !self.unread.is_empty() {
                let mut unread = std::mem::take(&mut self.unread);
                let mut rest = &unread[..];
                if let Some(message) = self.assembler.feed(&mut rest, self.limits)? {
                    if !rest.is_empty() {
                        unread.advance(unread.len() - rest.len());
                        self.unread = unread;
                    }
                    return Poll::Ready(Ok(message));
                }
            }
            if let Some(message) = ready!(READ_BUFFER.with_borrow_mut(|buffer| self.poll_more(task, buffer)))? {
                return Poll::Ready(Ok(message));
            }
        }
    }

    /// Keeps the frames of MARS flowing, and takes no message.
    pub fn poll_frames(&mut self, task: &mut Context<'_>) -> Poll<Result<Message, Hangup>> {
        self.poll_channels(task, |_| None)
    }

    /// Nothing is read while the client does not take what has been written, which bounds what waits for it.
    fn poll_channels(
        &mut self,
        task: &mut Context<'_>,
        take: fn(&mut Multiplexer) -> Option<Message>,
    ) -> Poll<Result<Message, Hangup>> {
        let Some(mars) = self.mars.clone() else { return Poll::Pending };
        loop {
            let unread = std::mem::take(&mut self.unread);
            let message = mars.with(|all| all.feed(&unread, self.limits).map(|()| take(all)))?;
            let written = mars.poll_write(task, self.socket.as_ref(), self.tunnel.as_deref())?;
            if let Some(message) = message {
                return Poll::Ready(Ok(message));
            }
            ready!(written);
            ready!(READ_BUFFER.with_borrow_mut(|buffer| self.poll_more(task, buffer)))?;
        }
    }

    /// Writes the frames of MARS that wait for nothing.
    pub async fn write_frames(&mut self) -> io::Result<()> {
        let Some(mars) = &self.mars else { return Ok(()) };
        poll_fn(|task| mars.poll_write(task, self.socket.as_ref(), self.tunnel.as_deref())).await
    }

    /// Reads once. Plain packets are assembled straight from `buffer`; any other input is left in `unread`.
    fn poll_more(&mut self, task: &mut Context<'_>, buffer: &mut [u8]) -> Poll<Result<Option<Message>, Hangup>> {
        if self.tunnel.as_ref().is_some_and(|tunnel| tunnel.borrow().peer_has_closed()) {
            return Poll::Ready(Err(Hangup::Closed));
        }
        let mut input = ready!(self.poll_read(task, buffer))?;
        if let Some(tunnel) = &self.tunnel {
            let mut plain = Vec::with_capacity(input.len());
            tunnel.borrow_mut().decrypt(input, &mut plain)?;
            self.unread = plain.into();
            return Poll::Ready(Ok(None));
        }
        let message = if self.mars.is_none() { self.assembler.feed(&mut input, self.limits)? } else { None };
        self.unread = Bytes::copy_from_slice(input);
        Poll::Ready(Ok(message))
    }

    fn poll_read<'b>(&mut self, task: &mut Context<'_>, buffer: &'b mut [u8]) -> Poll<Result<&'b [u8], Hangup>> {
        let size = match self.limits {
            MessageLimits::BeforeLogin(limit) => limit.min(MAX_BEFORE_LOGIN - self.read_before_login),
            MessageLimits::Session { .. } => READ_AT_ONCE,
        };
        if size == 0 {
            return Poll::Ready(Err(PacketError::LoginTooLarge(MAX_BEFORE_LOGIN).into()));
        }
        let mut space = ReadBuf::new(&mut buffer[..size]);
        ready!(Pin::new(&mut self.socket).poll_read(task, &mut space))?;
        let count = space.filled().len();
        self.reads += 1;
        if let MessageLimits::BeforeLogin(_) = self.limits {
            self.read_before_login += count;
        }
        Poll::Ready(if count == 0 { Err(Hangup::Closed) } else { Ok(&buffer[..count]) })
    }

    /// Reads until the client closes. Closing with input unread would reset the connection, and could destroy a last
    /// error on its way to the client.
    pub async fn drain(&mut self) -> io::Result<()> {
        tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await.map(drop)
    }
}

pub struct Outbound {
    socket: OwnedWriteHalf,
    /// Until it is known who serves the client, nothing is said of any store.
    pub engine: Option<Engine>,
    pub packetizer: Packetizer,
    /// Tokens that are not yet in packets.
    pub tokens: Writer,
    packets: Vec<u8>,
    /// Of the last response, if its buffers were freed.
    expected_bytes: usize,
    written: usize,
    tunnel: Option<SharedTunnel>,
    mars: Option<Mars>,
}

impl Outbound {
    pub fn new(socket: OwnedWriteHalf) -> Self {
        let packetizer = Packetizer::default();
        Self {
            socket,
            engine: None,
            packetizer,
            tokens: Writer::default(),
            packets: Vec::new(),
            expected_bytes: 0,
            written: 0,
            tunnel: None,
            mars: None,
        }
    }

    pub fn encrypt_with(&mut self, tunnel: SharedTunnel) {
        self.tunnel = Some(tunnel);
    }

    /// A response is mostly like the last. Making room for that at once spares it the copies of a growing buffer.
    pub fn expect_response(&mut self) {
        self.tokens.reserve(std::mem::take(&mut self.expected_bytes));
    }

    /// Sends all the tokens. If the response is `complete`, there must be at least one, and the last packet ends it.
    pub async fn send(&mut self, complete: bool) -> io::Result<()> {
        if self.mars.is_some() {
            return Box::pin(self.send_on_channel(complete)).await;
        }
        let bytes = self.tokens.len();
        self.write_packets().await?;
        while !self.tokens.is_empty() {
            self.packetizer.pack(PacketKind::Response, &mut self.tokens, complete, &mut self.packets);
            if let Some(tunnel) = &self.tunnel {
                tunnel.borrow_mut().encrypt(&mut self.packets, self.packetizer.size())?;
            }
            self.write_packets().await?;
            pause();
        }
        if complete && self.packets.capacity() > KEEP_BUFFERS_UP_TO {
            (self.packets, self.tokens) = Default::default();
            self.expected_bytes = bytes.next_power_of_two().min(MOST_EXPECTED_BYTES);
        }
        Ok(())
    }

    /// The end of a response does not wait for the client, who may first ask for something else.
    async fn send_on_channel(&mut self, complete: bool) -> io::Result<()> {
        if let Some(engine) = &self.engine {
            engine.settled().await;
        }
        while let Some(mars) = self.mars.as_ref().filter(|_| !self.tokens.is_empty()) {
            let mut packets = Vec::new();
            self.packetizer.pack(PacketKind::Response, &mut self.tokens, complete, &mut packets);
            mars.send(packets.into(), !complete || !self.tokens.is_empty()).await;
            pause();
        }
        if complete {
            self.tokens = Writer::default();
        }
        Ok(())
    }

    /// Sends one flight of a TLS handshake, if it is not empty. Drivers need all its records in one message.
    pub async fn send_flight(&mut self, flight: &[u8], framing: Framing) -> io::Result<()> {
        match framing {
            Framing::Bare => self.packets.extend_from_slice(flight),
            Framing::Prelogin => {
                self.tokens.raw(flight);
                while !self.tokens.is_empty() {
                    self.packetizer.pack(PacketKind::Prelogin, &mut self.tokens, true, &mut self.packets);
                }
            }
        }
        self.write_packets().await
    }

    pub async fn shut_down(&mut self) -> io::Result<()> {
        if let Some(tunnel) = &self.tunnel {
            tunnel.borrow_mut().close(&mut self.packets)?;
        }
        self.write_packets().await?;
        self.socket.shutdown().await
    }

    /// Without MARS, the only write to a client. Whatever the packets say of the node's state is on disk before they leave.
    async fn write_packets(&mut self) -> io::Result<()> {
        while self.written < self.packets.len() {
            if let Some(engine) = &self.engine {
                engine.settled().await;
            }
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
