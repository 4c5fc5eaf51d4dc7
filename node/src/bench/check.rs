//! Each body says which stream it belongs to and its number there, so that its arrival can be checked.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::{Buf, BufMut};
use duologue_values::Value;

pub const HEADER_BYTES: u32 = 12;
/// Far more than the store compresses at a time, and than the largest body.
const NOISE_BYTES: usize = 4 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("a body came that nobody sent")]
    Foreign,
    #[error("message {1} of stream {0} came twice")]
    Repeated(u32, u64),
    #[error("message {1} of stream {0} came out of order")]
    OutOfOrder(u32, u64),
    #[error("messages that did not arrive: {0}")]
    Missing(u64),
}

/// Bytes that do not compress.
pub fn noise(bytes: usize) -> &'static [u8] {
    static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| rand::random_iter().take(NOISE_BYTES).collect());
    &NOISE[rand::random_range(0..=NOISE_BYTES - bytes)..][..bytes]
}

pub fn body(stream: u32, number: u64, bytes: u32) -> Value {
    let mut body = Vec::with_capacity(bytes as usize);
    body.put_u32(stream);
    body.put_u64(number);
    body.put_slice(noise((bytes - HEADER_BYTES) as usize));
    body.into()
}

#[derive(Clone, Default)]
struct Stream {
    sent: u64,
    /// All below it have come.
    next: u64,
    /// Those above it that have. The answers to several receivers can pass each other.
    ahead: BTreeMap<u64, Arrival>,
}

#[derive(Clone, Copy)]
struct Arrival {
    receiver: usize,
    /// How many messages of all streams had come before it.
    place: u64,
}

#[derive(Default)]
pub struct Check {
    streams: Vec<Stream>,
    /// For each receiver, how many messages had come when it last asked.
    asked_at: BTreeMap<usize, u64>,
    pub sent: u64,
    pub received: u64,
}

impl Check {
    pub fn new_stream(&mut self) -> u32 {
        self.streams.push(Stream::default());
        self.streams.len() as u32 - 1
    }

    /// Gives the numbers of the stream's next messages.
    pub fn send(&mut self, stream: u32, count: u64) -> std::ops::Range<u64> {
        let sent = &mut self.streams[stream as usize].sent;
        (*sent, self.sent) = (*sent + count, self.sent + count);
        *sent - count..*sent
    }

    /// The receiver is about to RECEIVE, and so must get nothing older than what has come so far.
    pub fn ask(&mut self, receiver: usize) {
        self.asked_at.insert(receiver, self.received);
    }

    /// `row` is a body and, if its stream is one dialog, its sequence number there.
    pub fn receive(&mut self, receiver: usize, row: &[Value]) -> Result<(), Violation> {
        let Some(Value::Binary(body)) = row.first() else { return Err(Violation::Foreign) };
        let mut header = &body[..];
        let (id, number) = header.try_get_u32().ok().zip(header.try_get_u64().ok()).ok_or(Violation::Foreign)?;
        let stream =
            self.streams.get_mut(id as usize).filter(|stream| number < stream.sent).ok_or(Violation::Foreign)?;
        if number < stream.next || stream.ahead.contains_key(&number) {
            return Err(Violation::Repeated(id, number));
        }
        let asked_at = self.asked_at.get(&receiver).copied().unwrap_or(0);
        let is_overtaken =
            stream.ahead.range(number..).any(|(_, later)| later.receiver == receiver || later.place < asked_at);
        if row.get(1).is_some_and(|sequence| sequence.as_int() != Some(number.cast_signed()) || is_overtaken) {
            return Err(Violation::OutOfOrder(id, number));
        }
        if number == stream.next {
            stream.next += 1;
            while stream.ahead.remove(&stream.next).is_some() {
                stream.next += 1;
            }
        } else {
            stream.ahead.insert(number, Arrival { receiver, place: self.received });
        }
        self.received += 1;
        Ok(())
    }

    pub fn outstanding(&self) -> u64 {
        self.sent - self.received
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_is_repeated_out_of_order_foreign_or_missing() {
        let mut check = Check::default();
        let stream = check.new_stream();
        check.send(stream, 4);
        let mut receive =
            |receiver, number, sequence: i64| check.receive(receiver, &[body(0, number, 20), sequence.into()]);
        assert_eq!([receive(0, 1, 1), receive(1, 0, 0), receive(1, 3, 3)], [Ok(()), Ok(()), Ok(())]);
        assert_eq!(receive(0, 1, 1), Err(Violation::Repeated(0, 1)));
        assert_eq!(
            [receive(1, 2, 2), receive(0, 2, 5)],
            [Err(Violation::OutOfOrder(0, 2)), Err(Violation::OutOfOrder(0, 2))]
        );
        assert_eq!(receive(0, 4, 4), Err(Violation::Foreign));
        check.ask(2);
        assert_eq!(check.receive(2, &[body(0, 2, 20), 2i64.into()]), Err(Violation::OutOfOrder(0, 2)));
        assert_eq!(check.outstanding(), 1);
    }
}
