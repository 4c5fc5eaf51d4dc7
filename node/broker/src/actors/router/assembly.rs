//! Joins the pieces of large bodies. They are only in memory: nothing is acknowledged until a message is whole and stored.

use std::time::Duration;

use bytes::Bytes;
use duologue_txn::Timestamp;
use duologue_txn::random::HashMap;
use tokio::time::Instant;

use crate::dialog::Run;
use crate::dialog::wire::{PIECE_BYTES, Piece};
use crate::ids::{BrokerGuid, ConversationId, Role};
use crate::limits::MAX_BODY_BYTES;

/// A body takes its whole size with its first piece, so those that have begun can all finish.
const MAX_BYTES: usize = 2 * MAX_BODY_BYTES;
/// A body of which no piece has come for this long is dropped.
pub(super) const KEPT_IDLE: Duration = Duration::from_secs(30);
/// The same, when another needs its room.
const KEPT_IDLE_IF_CROWDED: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct BodyId {
    conversation: ConversationId,
    sender: (Role, BrokerGuid),
    sequence: u64,
    stamp: Timestamp,
    bytes: usize,
}

impl BodyId {
    pub fn of(Run { envelope, first, messages, .. }: &Run, piece: Piece) -> Self {
        Self {
            conversation: envelope.conversation,
            sender: (envelope.sender, envelope.from_broker),
            sequence: *first,
            stamp: messages[0].stamp,
            bytes: piece.body_bytes as usize,
        }
    }

    /// The floor bounds the number of bodies.
    fn cost(&self) -> usize {
        self.bytes.max(PIECE_BYTES)
    }
}

#[derive(Debug)]
pub(super) enum Assembled {
    Partly { first_missing: u32 },
    Wholly(Box<Run>),
    NoRoom,
}

enum Body {
    Partial { bytes: Vec<u8>, has_piece: Vec<bool>, first_missing: usize },
    Whole(Bytes),
}

#[derive(Default)]
pub(super) struct Assemblies {
    /// Each with the time of its latest piece.
    bodies: HashMap<BodyId, (Body, Instant)>,
    bytes: usize,
}

impl Assemblies {
    /// `run` is that of the piece's parcel.
    pub fn add(&mut self, mut run: Run, piece: Piece, now: Instant) -> Assembled {
        let id = BodyId::of(&run, piece);
        if !self.bodies.contains_key(&id) && !self.take_room(id.cost(), now) {
            return Assembled::NoRoom;
        }
        let (body, touched) = self.bodies.entry(id).or_insert_with(|| (Body::awaiting(piece), now));
        *touched = now;
        match body.add(piece, &run.messages[0].body) {
            Ok(whole) => {
                run.messages[0].body = whole;
                Assembled::Wholly(Box::new(run))
            }
            Err(first_missing) => Assembled::Partly { first_missing },
        }
    }

    pub fn remove(&mut self, id: &BodyId) {
        self.bytes -= self.bodies.remove(id).map_or(0, |_| id.cost());
    }

    pub fn drop_idle(&mut self, idle_for: Duration, now: Instant) {
        self.bodies.retain(|_, (_, touched)| now < *touched + idle_for);
        self.bytes = self.bodies.keys().map(BodyId::cost).sum();
    }

    pub fn is_empty(&self) -> bool {
        self.bodies.is_empty()
    }

    fn take_room(&mut self, bytes: usize, now: Instant) -> bool {
        if self.bytes + bytes > MAX_BYTES {
            self.drop_idle(KEPT_IDLE_IF_CROWDED, now);
        }
        if self.bytes + bytes > MAX_BYTES {
            // These are held for some other cause, and are kept only to save sending them again.
            self.bodies.retain(|_, (body, _)| matches!(body, Body::Partial { .. }));
            self.bytes = self.bodies.keys().map(BodyId::cost).sum();
        }
        let has_room = self.bytes + bytes <= MAX_BYTES;
        self.bytes += if has_room { bytes } else { 0 };
        has_room
    }
}

impl Body {
    fn awaiting(piece: Piece) -> Self {
        let (bytes, has_piece) = (vec![0; piece.body_bytes as usize], vec![false; piece.count()]);
        Self::Partial { bytes, has_piece, first_missing: 0 }
    }

    /// Gives the whole body, or else the first piece that is missing.
    fn add(&mut self, piece: Piece, content: &[u8]) -> Result<Bytes, u32> {
        let whole = match self {
            Self::Whole(whole) => return Ok(whole.clone()),
            Self::Partial { bytes, has_piece, first_missing } => {
                bytes[piece.place()].copy_from_slice(content);
                has_piece[piece.index as usize] = true;
                *first_missing += has_piece[*first_missing..].iter().take_while(|has| **has).count();
                if *first_missing < has_piece.len() {
                    return Err(*first_missing as u32);
                }
                Bytes::from(std::mem::take(bytes))
            }
        };
        *self = Self::Whole(whole.clone());
        Ok(whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialog::testing::large_run;
    use crate::dialog::wire::Parcel;

    fn add(assemblies: &mut Assemblies, run: &Run, index: u32) -> Result<Bytes, u32> {
        let Parcel { run, piece, .. } = Parcel::piece(run, index);
        match assemblies.add(run, piece.unwrap(), Instant::now()) {
            Assembled::Wholly(run) => Ok(run.messages[0].body.clone()),
            Assembled::Partly { first_missing } => Err(first_missing),
            Assembled::NoRoom => panic!("there is room"),
        }
    }

    #[test]
    fn pieces_join_in_any_order_and_a_repeated_one_gives_the_whole_again() {
        let (run, mut assemblies) = (large_run(3 * PIECE_BYTES + 1), Assemblies::default());
        let body = || Ok(run.messages[0].body.clone());
        let outcomes = [1, 0, 1, 3, 2, 0].map(|index| add(&mut assemblies, &run, index));
        assert!(outcomes == [Err(0), Err(2), Err(2), Err(2), body(), body()]);
    }

    #[test]
    fn pieces_of_two_messages_with_one_number_do_not_mix() {
        let (run, mut assemblies) = (large_run(2 * PIECE_BYTES), Assemblies::default());
        let mut later = run.clone();
        later.messages[0].stamp = Timestamp(1);
        assert_eq!((add(&mut assemblies, &run, 0), add(&mut assemblies, &later, 1)), (Err(1), Err(0)));
    }

    #[test]
    fn a_body_waits_for_room_until_another_has_been_idle() {
        let (start, mut assemblies) = (Instant::now(), Assemblies::default());
        let mut has_room = |first, now| {
            let piece = Piece { index: 0, body_bytes: MAX_BODY_BYTES as u32 };
            !matches!(assemblies.add(Run { first, ..large_run(PIECE_BYTES) }, piece, now), Assembled::NoRoom)
        };
        assert_eq!([0, 1, 2, 1].map(|first| has_room(first, start)), [true, true, false, true]);
        assert!(has_room(2, start + KEPT_IDLE_IF_CROWDED));
    }
}
