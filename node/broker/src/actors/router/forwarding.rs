//! What this node passes on for others. It is only in memory, and only until the next node answers: the sender keeps
//! its copy, so a parcel that is dropped here comes again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use duologue_transport::PeerAddress;
use tokio::time::Instant;

use crate::dialog::wire::Parcel;
use crate::dialog::{Envelope, HoldCause};
use crate::ids::{BrokerGuid, ConversationId, Role};

/// What a parcel, and each of its messages, is taken to cost besides the bodies.
const PARCEL_BYTES: usize = 1 << 10;
const MESSAGE_BYTES: usize = 64;

/// A row of `sys.dm_broker_forwarded_messages`.
pub struct ForwardedMessage {
    pub conversation: ConversationId,
    pub sender: Role,
    pub from_service: Arc<str>,
    pub from_broker: BrokerGuid,
    pub to_service: Arc<str>,
    pub to_broker: Option<BrokerGuid>,
    pub next_hop: PeerAddress,
    pub sequence: u64,
    pub piece: u32,
    pub hops_left: u8,
    pub waited: Duration,
}

impl ForwardedMessage {
    /// How long the next node may take to answer before the sender is told.
    pub const TIME_TO_LIVE: Duration = Duration::from_secs(30);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

struct InTransit {
    envelope: Envelope,
    sequences: Range<u64>,
    piece: u32,
    hops_left: u8,
    next_hop: PeerAddress,
    bytes: usize,
    since: Instant,
}

#[derive(Default)]
pub(super) struct Forwarding {
    entries: BTreeMap<Ticket, InTransit>,
    bytes: usize,
    bytes_by_hop: BTreeMap<PeerAddress, usize>,
    tickets: u64,
}

impl Forwarding {
    /// Takes a hop off the parcel, and room for it. `capacity` is `None` if this node does not forward.
    ///
    /// A next node may have no more than is still free, so one that is dead leaves room for the others.
    pub fn take(
        &mut self,
        parcel: &mut Parcel,
        next_hop: &PeerAddress,
        capacity: Option<usize>,
        now: Instant,
    ) -> Result<Ticket, HoldCause> {
        let Parcel { run, piece, hops_left } = parcel;
        let service = || run.envelope.to_service.clone();
        let capacity = capacity.ok_or_else(|| HoldCause::NotForwarded { service: service() })?;
        *hops_left = hops_left.checked_sub(1).ok_or_else(|| HoldCause::OutOfHops { service: service() })?;
        let bytes = PARCEL_BYTES + run.messages.len() * MESSAGE_BYTES + run.body_bytes();
        let free = capacity.saturating_sub(self.bytes);
        if bytes > free || self.bytes_by_hop.get(next_hop).is_some_and(|taken| *taken > free) {
            return Err(HoldCause::ForwarderFull);
        }

        self.bytes += bytes;
        *self.bytes_by_hop.entry(next_hop.clone()).or_default() += bytes;
        self.tickets += 1;
        let entry = InTransit {
            envelope: run.envelope.clone(),
            sequences: run.first..run.end(),
            piece: piece.map_or(0, |piece| piece.index),
            hops_left: *hops_left,
            next_hop: next_hop.clone(),
            bytes,
            since: now,
        };
        self.entries.insert(Ticket(self.tickets), entry);
        Ok(Ticket(self.tickets))
    }

    pub fn release(&mut self, ticket: Ticket) {
        let Some(InTransit { bytes, next_hop, .. }) = self.entries.remove(&ticket) else { return };
        self.bytes -= bytes;
        if let Some(left) = self.bytes_by_hop.remove(&next_hop).map(|taken| taken - bytes).filter(|left| *left > 0) {
            self.bytes_by_hop.insert(next_hop, left);
        }
    }

    /// The oldest first.
    pub fn messages(&self, now: Instant) -> Vec<ForwardedMessage> {
        let row = |entry: &InTransit, sequence| ForwardedMessage {
            conversation: entry.envelope.conversation,
            sender: entry.envelope.sender,
            from_service: entry.envelope.from_service.clone(),
            from_broker: entry.envelope.from_broker,
            to_service: entry.envelope.to_service.clone(),
            to_broker: entry.envelope.to_broker,
            next_hop: entry.next_hop.clone(),
            sequence,
            piece: entry.piece,
            hops_left: entry.hops_left,
            waited: now.saturating_duration_since(entry.since),
        };
        let rows = self.entries.values().flat_map(|entry| entry.sequences.clone().map(move |each| row(entry, each)));
        rows.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialog::testing::large_run;
    use crate::dialog::wire::MAX_HOPS;

    const MEGABYTE: Option<usize> = Some(1 << 20);

    fn take(forwarding: &mut Forwarding, next_hop: &str) -> Result<Ticket, HoldCause> {
        forwarding.take(&mut Parcel::whole(large_run(100_000)), &next_hop.parse().unwrap(), MEGABYTE, Instant::now())
    }

    #[test]
    fn a_next_node_that_does_not_answer_leaves_room_for_others_and_all_stay_within_the_limit() {
        let mut forwarding = Forwarding::default();
        let mut fill = |next_hop| std::iter::from_fn(|| take(&mut forwarding, next_hop).ok()).collect::<Vec<_>>();
        let tickets = ["one", "two", "three", "four"].map(&mut fill);
        assert_eq!(tickets.each_ref().map(Vec::len), [6, 3, 1, 0]);
        assert_eq!(forwarding.messages(Instant::now()).len(), 10);
        tickets.into_iter().flatten().for_each(|ticket| forwarding.release(ticket));
        assert_eq!((forwarding.bytes, forwarding.bytes_by_hop.len()), (0, 0));
    }

    #[test]
    fn a_parcel_that_goes_round_runs_out_of_hops() {
        let (mut parcel, next_hop) = (Parcel::whole(large_run(1)), "next".parse().unwrap());
        let mut pass = || Forwarding::default().take(&mut parcel, &next_hop, MEGABYTE, Instant::now());
        assert!((0..MAX_HOPS).all(|_| pass().is_ok()));
        assert!(matches!(pass(), Err(HoldCause::OutOfHops { .. })));
    }
}
