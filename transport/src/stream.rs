//! Frames over the two halves of a QUIC stream.

use bytes::Bytes;
use quinn::{RecvStream, SendStream};

use crate::frame::{self, Frame, FrameBuffer, Header, Versions};
use crate::{Gate, LinkError};

/// A chunk is about one packet's worth of the stream.
const CHUNKS_PER_READ: usize = 32;

pub struct FrameReader {
    stream: RecvStream,
    buffer: FrameBuffer,
}

impl FrameReader {
    pub async fn next(&mut self) -> Result<Frame, LinkError> {
        loop {
            if let Some(frame) = self.buffered()? {
                return Ok(frame);
            }
            let mut chunks = [const { Bytes::new() }; CHUNKS_PER_READ];
            let count = self.stream.read_chunks(&mut chunks).await?.ok_or(LinkError::ConnectionLost)?;
            chunks[..count].iter().for_each(|chunk| self.buffer.push(chunk));
            // quinn never yields while it has data, and a large payload must not hold up the arbiter.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// The next frame, if it has been read already.
    pub fn buffered(&mut self) -> Result<Option<Frame>, LinkError> {
        Ok(self.buffer.pop()?)
    }
}

pub struct FrameWriter(SendStream);

impl FrameWriter {
    /// The only way out for requests and responses, so none can pass the gate.
    pub async fn write(&mut self, batch: Vec<Frame>, gate: &dyn Gate) -> Result<(), LinkError> {
        let mut chunks = frame::encode(batch)?;
        gate.open().await;
        Ok(self.0.write_all_chunks(&mut chunks).await?)
    }
}

/// Exchanges hellos. TLS 1.3 lets a client finish before the server has judged its certificate, so only the answering
/// hello shows that a connection is up.
pub async fn greet((mut send, stream): (SendStream, RecvStream)) -> Result<(FrameWriter, FrameReader), LinkError> {
    let ours = Versions::SUPPORTED;
    let hello = Frame { header: Header::Hello(ours), payload: Bytes::new() };
    send.write_all_chunks(&mut frame::encode([hello])?).await?;
    let mut reader = FrameReader { stream, buffer: FrameBuffer::default() };
    let Header::Hello(theirs) = reader.next().await?.header else { return Err(LinkError::Protocol) };
    if ours.agree(theirs).is_none() {
        // Closing discards what is unsent, and the peer needs our hello to explain the mismatch.
        if send.finish().is_ok() {
            let _ = send.stopped().await;
        }
        return Err(LinkError::VersionMismatch { ours, theirs });
    }
    Ok((FrameWriter(send), reader))
}
