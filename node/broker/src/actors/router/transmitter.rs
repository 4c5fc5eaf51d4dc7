//! Takes a run to the next node, whole or in pieces, and brings back its receipt.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_transport::{Lane, LinkError, PeerAddress, TrustLevel};
use duologue_txn::Timestamp;
use duologue_txn::random::HashMap;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::Hop;
use crate::cluster::Cluster;
use crate::dialog::seal::SessionKey;
use crate::dialog::wire::{MAX_WHOLE_BODY, PIECE_BYTES, PIECES_IN_FLIGHT, Parcel, Response};
use crate::dialog::{Envelope, HoldCause, Insecurity, Message, MessageKind, Preface, Receipt, Run, Verdict};
use crate::ids::BrokerGuid;

/// Keeps a peer that neither takes nor refuses a message from being sent it as fast as the network goes.
const FRUITLESS_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Transmitters {
    cluster: Arc<Cluster>,
    /// For each GUID that has a route with a mirror: whether it was last found there.
    at_mirror: HashMap<Option<BrokerGuid>, Rc<Cell<bool>>>,
}

impl Transmitters {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, at_mirror: HashMap::default() }
    }

    pub fn towards(&mut self, hop: Hop, run: &Run, level: u8) -> Transmitter {
        hop.address.member().inspect(|member| self.cluster.try_to_link(member));
        let widest =
            if run.envelope.wants_encryption && run.seal.is_none() { TrustLevel::Cluster } else { TrustLevel::Guests };
        Transmitter { widest, ..self.for_question(hop, &run.envelope, level) }
    }

    pub fn for_question(
        &mut self,
        Hop { address, mirror, broker, .. }: Hop,
        envelope: &Envelope,
        level: u8,
    ) -> Transmitter {
        Transmitter {
            cluster: self.cluster.clone(),
            lane: Lane { id: envelope.conversation.0.as_u128(), weight: level },
            widest: TrustLevel::Cluster,
            service: envelope.to_service.clone(),
            address,
            mirror: mirror.map(|mirror| (mirror, self.at_mirror.entry(broker).or_default().clone())),
            broker,
            has_lost_track: Cell::new(false),
        }
    }
}

/// Its futures make their first requests when they are first polled, so runs leave in the order of their spawning.
#[derive(Clone)]
pub(super) struct Transmitter {
    cluster: Arc<Cluster>,
    lane: Lane,
    widest: TrustLevel,
    service: Arc<str>,
    address: PeerAddress,
    mirror: Option<(PeerAddress, Rc<Cell<bool>>)>,
    broker: Option<BrokerGuid>,
    /// A request may have arrived without its response coming back.
    has_lost_track: Cell<bool>,
}

impl Transmitter {
    pub fn first_choice(&self) -> &PeerAddress {
        self.mirror.as_ref().filter(|(_, is_there)| is_there.get()).map_or(&self.address, |(mirror, _)| mirror)
    }

    /// For a run of this node.
    pub async fn deliver(&self, mut run: Run, key: Option<SessionKey>, is_retry: bool) -> Receipt {
        if let Some(key) = key {
            run = sealed(run, key).await;
        }
        run.envelope.to_broker = self.broker;
        let is_knock = run.envelope.is_knock;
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
        let mut receipt = receipt.unwrap_or(Receipt::refusing(Verdict::Resend));
        if key.is_some_and(|key| !key.believes(&receipt)) {
            receipt = self.insecure(Insecurity::Tampered);
            self.has_lost_track.set(true);
        }
        let is_lost_further_on = matches!(
            receipt.verdict,
            Verdict::Held(HoldCause::Unreachable { is_far: true, .. } | HoldCause::ForwardingTimedOut { .. })
        );
        receipt.postscript.is_unsettled = !is_knock && (self.has_lost_track.get() || is_lost_further_on);
        if oldest.is_some_and(|oldest| receipt.asks_again_for(oldest)) {
            tokio::time::sleep(FRUITLESS_PAUSE).await;
        }
        receipt
    }

    /// Only a node of the cluster is asked, or believed.
    pub async fn question(&self, envelope: Envelope) -> Receipt {
        let preface = Preface { is_question: true, ..envelope.preface };
        let envelope = Envelope {
            to_broker: self.broker,
            wants_encryption: true,
            is_knock: true,
            acknowledged: 0,
            preface,
            ..envelope
        };
        // A peer of version 1 takes it for a plain knock.
        let knock = Message {
            kind: MessageKind::EndDialog,
            stamp: Timestamp::default(),
            encoding: None,
            labels: Default::default(),
            body: Bytes::new(),
        };
        let run = Run { envelope, first: 0, follows: None, seal: None, messages: vec![knock] };
        match (Self { widest: TrustLevel::Cluster, ..self.clone() }).exchange(Parcel::whole(run).encode(), false).await
        {
            Response::Receipt(receipt) => receipt,
            Response::PieceKept { .. } => Receipt::refusing(Verdict::Resend),
        }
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
            .cluster
            .request(self.lane, peer, self.widest, payload)
            .await
            .map(|payload| Response::decode(&payload))
        {
            Ok(Some(response)) => return response,
            Ok(None) => {
                self.has_lost_track.set(true);
                "it and this node do not understand each other".to_owned()
            }
            Err(LinkError::RelayFull) => return Receipt::holding(HoldCause::ForwarderFull).into(),
            Err(LinkError::OutsideCluster) => return self.insecure(Insecurity::NoBinding).into(),
            Err(error) => {
                self.has_lost_track.set(self.has_lost_track.get() || matches!(error, LinkError::InFlight(_)));
                error.to_string()
            }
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
