//! Takes a run to the next node, whole or in pieces, and brings back its receipt.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_transport::{Lane, Network, PeerAddress};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Hop;
use crate::chance::HashMap;
use crate::dialog::wire::{MAX_WHOLE_BODY, PIECE_BYTES, PIECES_IN_FLIGHT, Parcel, Response};
use crate::dialog::{HoldCause, Receipt, Run, Verdict};
use crate::{BrokerGuid, ConversationId};

/// Keeps a peer that neither takes nor refuses a message from being sent it as fast as the network goes.
const FRUITLESS_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Couriers {
    network: Arc<dyn Network>,
    /// For each GUID that has a route with a mirror: whether it was last found there.
    at_mirror: HashMap<Option<BrokerGuid>, Rc<Cell<bool>>>,
}

impl Couriers {
    pub fn new(network: Arc<dyn Network>) -> Self {
        Self { network, at_mirror: HashMap::default() }
    }

    pub fn towards(&mut self, Hop { address, mirror, broker }: Hop, conversation: ConversationId) -> Courier {
        let mirror = mirror.map(|mirror| (mirror, self.at_mirror.entry(broker).or_default().clone()));
        Courier { network: self.network.clone(), lane: Lane(conversation.0.as_u128()), address, mirror, broker }
    }
}

/// Its futures make their first requests when they are first polled, so runs leave in the order of their spawning.
pub(super) struct Courier {
    network: Arc<dyn Network>,
    lane: Lane,
    address: PeerAddress,
    mirror: Option<(PeerAddress, Rc<Cell<bool>>)>,
    broker: Option<BrokerGuid>,
}

impl Courier {
    pub fn first_choice(&self) -> &PeerAddress {
        self.mirror.as_ref().filter(|(_, is_there)| is_there.get()).map_or(&self.address, |(mirror, _)| mirror)
    }

    /// For a run of this node.
    pub async fn deliver(self, mut run: Run, is_retry: bool) -> Receipt {
        run.envelope.to_broker = self.broker;
        let oldest = (run.first == run.envelope.acknowledged).then_some(run.first);
        let receipt = if matches!(&run.messages[..], [only] if only.body.len() > MAX_WHOLE_BODY) {
            self.send_pieces(&run, is_retry).await
        } else {
            let payload = Parcel::whole(run).encode();
            match self.exchange(payload, false).await {
                Response::Receipt(receipt) => Some(receipt),
                Response::PieceKept { .. } => None,
            }
        };
        let receipt = receipt.unwrap_or(Receipt::refusing(Verdict::Resend));
        if oldest.is_some_and(|oldest| receipt.asks_again_for(oldest)) {
            tokio::time::sleep(FRUITLESS_PAUSE).await;
        }
        receipt
    }

    /// For a parcel of another node.
    pub async fn forward(self, mut parcel: Parcel) -> Response {
        parcel.run.envelope.to_broker = self.broker;
        let payload = parcel.encode();
        drop(parcel);
        self.exchange(payload, true).await
    }

    /// Only a window of pieces is out at a time, so other dialogs' runs get in between. A retry begins with one piece,
    /// whose response says which are still needed. `None` if the receiver has forgotten some.
    async fn send_pieces(&self, run: &Run, is_retry: bool) -> Option<Receipt> {
        let count = run.body_bytes().div_ceil(PIECE_BYTES) as u32;
        let (mut next, mut window) = (0, if is_retry { 1 } else { PIECES_IN_FLIGHT });
        let mut unanswered = FuturesUnordered::new();
        loop {
            while next < count && unanswered.len() < window {
                unanswered.push(self.exchange(Parcel::piece(run, next).encode(), false));
                next += 1;
            }
            match unanswered.next().await? {
                Response::Receipt(receipt) => return Some(receipt),
                Response::PieceKept { first_missing } => {
                    (next, window) = (next.max(first_missing), PIECES_IN_FLIGHT.min(window + 1));
                }
            }
        }
    }

    /// With a mirror, the node that has the database answers. If neither has, the route's own address does.
    async fn exchange(&self, payload: Bytes, is_forwarding: bool) -> Response {
        let Some((mirror, is_at_mirror)) = &self.mirror else {
            return self.ask(&self.address, payload, is_forwarding).await;
        };
        let (partners, first) = ([&self.address, mirror], is_at_mirror.get());
        let response = self.ask(partners[usize::from(first)], payload.clone(), is_forwarding).await;
        if has_found_database(&response) {
            return response;
        }
        let other = self.ask(partners[usize::from(!first)], payload, is_forwarding).await;
        if has_found_database(&other) {
            is_at_mirror.set(!first);
            return other;
        }
        if first { other } else { response }
    }

    async fn ask(&self, peer: &PeerAddress, payload: Bytes, is_far: bool) -> Response {
        let reason =
            match self.network.request(self.lane, peer, payload).await.map(|payload| Response::decode(&payload)) {
                Ok(Some(response)) => return response,
                Ok(None) => "it and this node do not understand each other".to_owned(),
                Err(error) => error.to_string(),
            };
        Receipt::holding(HoldCause::Unreachable { address: peer.to_string(), reason, is_far }).into()
    }
}

fn has_found_database(response: &Response) -> bool {
    use HoldCause::*;
    let Response::Receipt(Receipt { verdict: Verdict::Held(cause), .. }) = response else { return true };
    !matches!(
        cause,
        Unreachable { .. }
            | NoRoute { .. }
            | BrokerMissing { .. }
            | TargetDisabled { .. }
            | NotForwarded { .. }
            | OutOfHops { .. }
    )
}
