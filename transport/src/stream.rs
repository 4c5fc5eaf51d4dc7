//! Frames over the two halves of a QUIC stream.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use quinn::{RecvStream, SendStream};

use crate::connection::{Connection, Connections};
use crate::frame::{self, Frame, FrameBuffer, Header, Versions};
use crate::quic::Pace;
use crate::{Caller, Gate, LinkError, preface};

/// A chunk is about one packet's worth of the stream.
const CHUNKS_PER_READ: usize = 32;

pub struct FrameReader {
    stream: RecvStream,
    buffer: FrameBuffer,
    connection: Arc<Connection>,
}

impl FrameReader {
    pub async fn next(&mut self) -> Result<Frame, LinkError> {
        loop {
            if let Some(frame) = self.buffered()? {
                return Ok(frame);
            }
            read_more(&mut self.stream, &mut self.buffer).await?;
            self.connection.note(|traffic| {
                traffic.received.calls += 1;
                traffic.last_activity = SystemTime::now();
            });
        }
    }

    /// The next frame, if it has been read already.
    pub fn buffered(&mut self) -> Result<Option<Frame>, LinkError> {
        Ok(self.buffer.pop()?.inspect(|frame| {
            self.connection.note(|traffic| {
                traffic.received.frames += 1;
                traffic.received.bytes += frame.payload.len() as u64;
            });
        }))
    }

    /// Reads nothing until `room` resolves.
    pub async fn pause_for<T>(&mut self, room: impl Future<Output = T>) -> T {
        self.connection.note(|traffic| traffic.is_reading_paused = true);
        let room = room.await;
        self.connection.note(|traffic| traffic.is_reading_paused = false);
        room
    }

    pub fn peer(&self) -> &Caller {
        &self.connection.caller
    }

    pub fn quic(&self) -> &quinn::Connection {
        &self.connection.quic
    }

    pub fn peer_address(&self) -> SocketAddr {
        self.connection.quic.remote_address()
    }
}

async fn read_more(stream: &mut RecvStream, buffer: &mut FrameBuffer) -> Result<(), LinkError> {
    let mut chunks = [const { Bytes::new() }; CHUNKS_PER_READ];
    let count = stream.read_chunks(&mut chunks).await?.ok_or(LinkError::ConnectionLost)?;
    chunks[..count].iter().for_each(|chunk| buffer.push(chunk));
    // quinn never yields while it has data, and a bulk transfer must not hold up the arbiter.
    tokio::task::coop::consume_budget().await;
    Ok(())
}

pub struct FrameWriter {
    stream: SendStream,
    version: u16,
    connection: Arc<Connection>,
}

impl FrameWriter {
    /// The only way out for requests and responses, so none can pass the gate.
    pub async fn write(&mut self, mut batch: Vec<Frame>, gate: &dyn Gate) -> Result<(), LinkError> {
        if self.version < preface::SINCE_VERSION {
            batch.iter_mut().for_each(|frame| drop(preface::take(&mut frame.payload)));
        }
        let (frames, bytes) = (batch.len(), batch.iter().map(|frame| frame.payload.len()).sum::<usize>());
        let mut chunks = frame::encode(batch)?;
        gate.open().await;
        self.connection.note(|traffic| traffic.is_writing = true);
        let mut unwritten = &mut chunks[..];
        while !unwritten.is_empty() {
            self.connection.quic.set_send_window(self.pace().send_window);
            let written = self.stream.write_chunks(unwritten).await?;
            unwritten = &mut unwritten[written.chunks..];
        }
        self.connection.note(|traffic| {
            traffic.sent.calls += 1;
            traffic.sent.frames += frames as u64;
            traffic.sent.bytes += bytes as u64;
            (traffic.is_writing, traffic.last_activity) = (false, SystemTime::now());
        });
        Ok(())
    }

    pub fn pace(&self) -> Pace {
        let path = self.connection.quic.stats().path;
        Pace::of(path.cwnd, path.rtt)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Asking,
    Answering,
}

/// Opens or accepts the connection's stream, and exchanges hellos. TLS 1.3 lets a client finish before the server has
/// judged its certificate, so only the answering hello shows that a connection is up.
pub async fn greet(
    quic: quinn::Connection,
    all: &Connections,
    side: Side,
) -> Result<(FrameWriter, FrameReader), LinkError> {
    let (connected, ours) = (SystemTime::now(), Versions::SUPPORTED);
    let (mut send, mut receive) = if side == Side::Asking { quic.open_bi().await? } else { quic.accept_bi().await? };
    let hello = Frame { header: Header::Hello(ours), payload: Bytes::new() };
    send.write_all_chunks(&mut frame::encode([hello])?).await?;
    let mut buffer = FrameBuffer::default();
    let theirs = loop {
        match buffer.pop()? {
            // The payload is left for later versions to use.
            Some(Frame { header: Header::Hello(theirs), .. }) => break theirs,
            Some(_) => return Err(LinkError::Protocol),
            None => read_more(&mut receive, &mut buffer).await?,
        }
    };
    let Some(version) = ours.agree(theirs) else {
        // Closing discards what is unsent, and the peer needs our hello to explain the mismatch.
        if send.finish().is_ok() {
            let _ = send.stopped().await;
        }
        return Err(LinkError::VersionMismatch { ours, theirs });
    };
    let connection = all.add(Connection::new(quic, &all.trust, connected, version, side == Side::Answering)?);
    let writer = FrameWriter { stream: send, version, connection: connection.clone() };
    Ok((writer, FrameReader { stream: receive, buffer, connection }))
}
