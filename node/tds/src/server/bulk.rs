//! Passes the packets of a bulk load to the statement that inserts its rows, no faster than that takes them.

use std::time::Duration;

use duologue_engine::{BulkRow, BulkRows};
use duologue_governor::Interrupt;
use duologue_values::Result;
use futures_util::stream;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::Hangup;
use super::socket::Inbound;
use crate::codec::{BulkReader, Message, PacketKind, Status};

/// How the client has ended its message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Complete,
    Abandoned,
    Attention,
}

/// The rows end only if the last packet has come, so a load that is cut short fails.
pub fn channel(max_row_bytes: usize) -> (Sender<Message>, BulkRows) {
    let (sender, packets) = mpsc::channel(4);
    let rows = stream::try_unfold((BulkReader::new(max_row_bytes), packets), async |(mut reader, mut packets)| {
        Ok(next_row(&mut reader, &mut packets).await?.map(|row| (row, (reader, packets))))
    });
    (sender, Box::pin(rows))
}

async fn next_row(reader: &mut BulkReader, packets: &mut Receiver<Message>) -> Result<Option<BulkRow>> {
    loop {
        let row = reader.pop()?;
        if row.is_some() || reader.is_complete() {
            return Ok(row);
        }
        let packet = packets.recv().await.ok_or(Interrupt::Cancelled)?;
        reader.push(&packet.body.ok_or(Interrupt::OutOfMemory)?, packet.status.has(Status::END_OF_MESSAGE))?;
    }
}

/// Reads the message to its end even if the statement has failed, since the client does not listen until then.
pub async fn feed(
    mut packet: Message,
    inbound: &mut Inbound,
    patience: Duration,
    statement: &Sender<Message>,
) -> Result<Ending, Hangup> {
    loop {
        let is_last = packet.status.has(Status::END_OF_MESSAGE);
        match packet.kind {
            PacketKind::Attention => return Ok(Ending::Attention),
            _ if is_last && packet.status.has(Status::IGNORE) => return Ok(Ending::Abandoned),
            _ => drop(statement.send(packet).await),
        }
        if is_last {
            return Ok(Ending::Complete);
        }
        packet = inbound.next_within(patience, Inbound::poll_next).await?;
    }
}
