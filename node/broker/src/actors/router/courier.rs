//! Takes a run to the next node, whole or in pieces, and brings back its receipt.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_transport::{Circle, Lane, LinkError, Network, PeerAddress};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::Hop;
use crate::BrokerGuid;
use crate::chance::HashMap;
use crate::dialog::seal::SessionKey;
use crate::dialog::wire::{MAX_WHOLE_BODY, PIECE_BYTES, PIECES_IN_FLIGHT, Parcel, Response};
use crate::dialog::{HoldCause, Insecurity, Receipt, Run, Verdict};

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

    pub fn towards(&mut self, Hop { address, mirror, broker }: Hop, run: &Run, level: u8) -> Courier {
        let mirror = mirror.map(|mirror| (mirror, self.at_mirror.entry(broker).or_default().clone()));
        let (lane, service) =
            (Lane { id: run.envelope.conversation.0.as_u128(), weight: level }, run.envelope.to_service.clone());
        let widest = if run.envelope.wants_encryption && run.seal.is_none() { Circle::Cluster } else { Circle::Guests };
        Courier { network: self.network.clone(), lane, widest, service, address, mirror, broker }
    }
}

/// Its futures make their first requests when they are first polled, so runs leave in the order of their spawning.
pub(super) struct Courier {
    network: Arc<dyn Network>,
    lane: Lane,
    widest: Circle,
    service: Arc<str>,
    address: PeerAddress,
    mirror: Option<(PeerAddress, Rc<Cell<bool>>)>,
    broker: Option<BrokerGuid>,
}

impl Courier {
    pub fn first_choice(&self) -> &PeerAddress {
        self.mirror.as_ref().filter(|(_, is_there)| is_there.get()).map_or(&self.address, |(mirror, _)| mirror)
    }

    /// For a run of this node.
    pub async fn deliver(self, mut run: Run, key: Option<SessionKey>, is_retry: bool) -> Receipt {
        if let Some(key) = key {
            run = sealed(run, key).await;
        }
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
        if key.is_some_and(|key| !key.believes(&receipt)) {
            return self.insecure(Insecurity::Tampered);
        }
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
        let (mut next, mut window, mut widest) = (0, if is_retry { 1 } else { PIECES_IN_FLIGHT }, PIECES_IN_FLIGHT);
        let (mut unanswered, mut refused) = (FuturesUnordered::new(), Vec::new());
        loop {
            while unanswered.len() < window && (next < count || !refused.is_empty()) {
                let index = refused.pop().unwrap_or(next);
                next = next.max(index + 1);
                unanswered
                    .push(self.exchange(Parcel::piece(run, index).encode(), false).map(move |answer| (index, answer)));
            }
            match unanswered.next().await? {
                // The others have taken its room, so no more than those may be out from now on.
                (index, Response::Receipt(Receipt { verdict: Verdict::Held(HoldCause::ForwarderFull), .. }))
                    if !unanswered.is_empty() =>
                {
                    (window, widest) = (unanswered.len(), unanswered.len());
                    refused.push(index);
                }
                (_, Response::Receipt(receipt)) => return Some(receipt),
                (_, Response::PieceKept { first_missing }) => {
                    (next, window) = (next.max(first_missing), widest.min(window + 1));
                }
            }
        }
    }

    /// With a mirror, the node that has the database answers. If neither says so, the one that may have it does.
    async fn exchange(&self, payload: Bytes, is_forwarding: bool) -> Response {
        let Some((mirror, is_at_mirror)) = &self.mirror else {
            return self.ask(&self.address, payload, is_forwarding).await;
        };
        let (partners, first) = ([&self.address, mirror], is_at_mirror.get());
        let response = self.ask(partners[usize::from(first)], payload.clone(), is_forwarding).await;
        if Evidence::of(&response) == Evidence::Found {
            return response;
        }
        let other = self.ask(partners[usize::from(!first)], payload, is_forwarding).await;
        if Evidence::of(&other) == Evidence::Found {
            is_at_mirror.set(!first);
        }
        let (of_address, of_mirror) = if first { (other, response) } else { (response, other) };
        std::cmp::max_by_key(of_mirror, of_address, Evidence::of)
    }

    async fn ask(&self, peer: &PeerAddress, payload: Bytes, is_far: bool) -> Response {
        let reason = match self
            .network
            .request(self.lane, peer, self.widest, payload)
            .await
            .map(|payload| Response::decode(&payload))
        {
            Ok(Some(response)) => return response,
            Ok(None) => "it and this node do not understand each other".to_owned(),
            Err(LinkError::OutsideCluster) => return self.insecure(Insecurity::NoBinding).into(),
            Err(error) => error.to_string(),
        };
        Receipt::holding(HoldCause::Unreachable { address: peer.to_string(), reason, is_far }).into()
    }

    fn insecure(&self, why: Insecurity) -> Receipt {
        Receipt::holding(HoldCause::Insecure { service: self.service.clone(), why })
    }
}

/// A body that needs more than one window of pieces is sealed off the arbiter. No other run of its dialog can overtake it.
async fn sealed(mut run: Run, key: SessionKey) -> Run {
    let is_small = run.body_bytes() <= PIECES_IN_FLIGHT * PIECE_BYTES;
    let seal = move || {
        key.seal(&mut run);
        run
    };
    if is_small { seal() } else { actix_rt::task::spawn_blocking(seal).await.expect("sealing does not panic") }
}

/// How much a partner's response says that the database is there, from least to most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Absent,
    Unknown,
    Disabled,
    Found,
}

impl Evidence {
    fn of(response: &Response) -> Self {
        use HoldCause::*;
        let Response::Receipt(Receipt { verdict: Verdict::Held(cause), .. }) = response else { return Self::Found };
        match cause {
            BrokerMissing { .. } => Self::Absent,
            Unreachable { .. } | NoRoute { .. } | NotForwarded { .. } | OutOfHops { .. } => Self::Unknown,
            TargetDisabled { .. } => Self::Disabled,
            _ => Self::Found,
        }
    }
}
