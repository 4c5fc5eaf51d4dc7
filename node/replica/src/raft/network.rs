//! openraft's calls between members, at both ends.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_store::Image;
use duologue_transport::Network;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use openraft::alias::{SnapshotOf, VoteOf};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::log::Log;
use super::machine::{Machine, SnapshotData};
use super::runtime::random;
use super::types::Types;
use crate::link::{Failure, Link};
use crate::roster::{MemberId, Seat, SetId};
use crate::wire::{Append, Ballot, Message, Refusal, Response, SnapshotEnd, SnapshotPiece};

/// How long the news of a commit waits for an entry to travel with.
const NEWS_DELAY: Duration = Duration::from_millis(20);
/// So that a member whose disk is too small is not sent the snapshot's beginning again and again.
const FULL_MEMBER_REST: Duration = Duration::from_secs(2);

/// The members that are loading a snapshot or catching up from one, with the index that it ends at.
pub type Loads = Arc<Mutex<BTreeMap<MemberId, u64>>>;

#[derive(Clone)]
pub struct Peers {
    pub network: Arc<dyn Network>,
    pub set: SetId,
    pub log: Log,
    pub loads: Loads,
    pub piece_bytes: usize,
}

impl Peers {
    pub fn link(&self, to: MemberId, seat: &Seat) -> Link {
        Link { network: self.network.clone(), set: self.set, to, seat: seat.clone() }
    }
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Peer;

    async fn new_client(&mut self, target: MemberId, seat: &Seat) -> Peer {
        Peer { link: self.link(target, seat), peers: self.clone() }
    }
}

pub struct Peer {
    link: Link,
    peers: Peers,
}

type Outcome<T> = Result<T, RPCError<Types>>;

impl From<Failure> for RPCError<Types> {
    fn from(failure: Failure) -> Self {
        Self::Unreachable(Unreachable::new(&failure))
    }
}

impl Peer {
    async fn append(&self, request: AppendEntriesRequest<Types>) -> Outcome<AppendResult<Types>> {
        let append = Append {
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Into::into),
            committed: request.leader_commit.map(Into::into),
            leaders_last: self.peers.log.index().last(),
            entries: request.entries.into_iter().map(Into::into).collect(),
        };
        match self.link.ask(Message::Append(append)).await? {
            Response::Appended(last) => Ok(Ok(last.map(Into::into))),
            Response::Outvoted(vote) => Ok(Err(AppendError::HigherVote(vote.into()))),
            Response::Conflict { at, hint } => {
                let hint = hint.map(|ids| ConflictHint::new(ids.into_iter().map(Into::into).collect()));
                Ok(Err(AppendError::Conflict { log_id: at.into(), hint }))
            }
            _ => Err(Failure::Garbled.into()),
        }
    }

    async fn canvass(&self, kind: fn(Ballot) -> Message, request: VoteRequest<Types>) -> Outcome<VoteResponse<Types>> {
        let (last, invited_by) =
            (request.last_log_id.map(Into::into), request.leadership_transfer_from.map(Into::into));
        match self.link.ask(kind(Ballot { vote: request.vote.into(), last, invited_by })).await? {
            Response::Voted { vote, is_granted, last } => {
                Ok(VoteResponse { vote: vote.into(), vote_granted: is_granted, last_log_id: last.map(Into::into) })
            }
            _ => Err(Failure::Garbled.into()),
        }
    }

    async fn send_image(&self, vote: VoteOf<Types>, mut image: Image) -> Result<VoteOf<Types>, Failure> {
        let (transfer, mut offset, mut block) = (random(), 0, Bytes::new());
        loop {
            let started = Instant::now();
            if block.is_empty() {
                (image, block) = image.read().await.map_err(|_| Refusal::NotRunning)?;
            }
            let bytes = block.split_to(block.len().min(self.peers.piece_bytes));
            let end = image.landmark.label.clone().filter(|_| bytes.is_empty());
            let end = end.map(|label| SnapshotEnd { vote: vote.into(), position: image.landmark.position.0, label });
            let next = offset + bytes.len() as u64;
            match self.link.ask(Message::Snapshot(SnapshotPiece { transfer, offset, bytes, end })).await? {
                Response::Done => offset = next,
                Response::Installed(vote) => return Ok(vote.into()),
                _ => return Err(Failure::Garbled),
            }
            // It takes half of the time, and leaves the rest to the clients.
            sleep(started.elapsed()).await;
        }
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = SnapshotData;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Outcome<AppendResult<Types>> {
        self.append(request).await
    }

    /// After each commit openraft sends a request that only says so, and the next entry would wait behind it. Under
    /// load that entry comes at once, and says the same. So it is sent in the other's place, and answers for both.
    fn stream_append<'s, S>(
        &'s mut self,
        input: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Outcome<BoxStream<'s, Outcome<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let peer = &*self;
        let rounds = stream::unfold(Some((input.fuse(), false)), move |state| async move {
            let (mut input, is_in_step) = state?;
            let (mut request, mut outcomes) = (input.next().await?, VecDeque::new());
            while is_in_step
                && request.entries.is_empty()
                && let Ok(Some(next)) = timeout(NEWS_DELAY, input.next()).await
            {
                outcomes.push_back(Ok(Ok(std::mem::replace(&mut request, next).prev_log_id)));
            }
            let last = request.last_log_id();
            let outcome = peer.append(request).await;
            let goes_on = matches!(outcome, Ok(Ok(acknowledged)) if acknowledged == last);
            // An acknowledgement prolongs the lease, so none is given that the member has not earned.
            outcomes.truncate(if goes_on { usize::MAX } else { 0 });
            outcomes.push_back(outcome);
            Some((stream::iter(outcomes), goes_on.then_some((input, true))))
        });
        Box::pin(async { Ok(rounds.flatten().boxed()) })
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Outcome<VoteResponse<Types>> {
        self.canvass(Message::Vote, request).await
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Outcome<VoteResponse<Types>> {
        self.canvass(Message::PreVote, request).await
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, SnapshotData>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let SnapshotData::Stored(image) = snapshot.snapshot else { unreachable!("a leader sends its own checkpoint") };
        let (member, index) = (&self.link.seat.name, snapshot.meta.last_log_id.map_or(0, |last| last.index));
        self.peers.loads.lock().insert(self.link.to, index);
        let sent = tokio::select! {
            biased;
            closed = cancel => return Err(closed.into()),
            sent = self.send_image(vote, image) => sent,
        };
        match &sent {
            Ok(_) => tracing::info!(member, "a member has been sent a snapshot"),
            Err(_) => _ = self.peers.loads.lock().remove(&self.link.to),
        }
        if sent == Err(Refusal::Full.into()) {
            tracing::error!(member, "a member has no room for a snapshot, which it needs beside what it has");
            sleep(FULL_MEMBER_REST).await;
        }
        sent.map(SnapshotResponse::new).map_err(|failure| Unreachable::new(&failure).into())
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Outcome<TransferLeaderResponse<Types>> {
        let (from, last) = ((*request.from_leader()).into(), request.last_log_id().copied().map(Into::into));
        self.link.ask(Message::TakeOver { from, to: *request.to_node_id(), last }).await?;
        Ok(Ok(()))
    }
}

/// Passes an append, a ballot or a handover to openraft.
pub async fn answer(raft: &openraft::Raft<Types, Machine>, message: Message) -> Result<Response, Refusal> {
    let request = |Ballot { vote, last, invited_by }| VoteRequest {
        vote: vote.into(),
        last_log_id: last.map(Into::into),
        leadership_transfer_from: invited_by.map(Into::into),
    };
    let voted = |VoteResponse { vote, vote_granted, last_log_id }: VoteResponse<Types>| Response::Voted {
        vote: vote.into(),
        is_granted: vote_granted,
        last: last_log_id.map(Into::into),
    };
    let response = match message {
        Message::Append(Append { vote, previous, committed, entries, .. }) => {
            let request = AppendEntriesRequest {
                vote: vote.into(),
                prev_log_id: previous.map(Into::into),
                entries: entries.into_iter().map(Into::into).collect(),
                leader_commit: committed.map(Into::into),
            };
            raft.append_entries(request).await.ok().map(|appended| match appended {
                Ok(last) => Response::Appended(last.map(Into::into)),
                Err(AppendError::HigherVote(vote)) => Response::Outvoted(vote.into()),
                Err(AppendError::Conflict { log_id, hint }) => {
                    let hint = hint.map(|hint| hint.log_ids.into_iter().map(Into::into).collect());
                    Response::Conflict { at: log_id.into(), hint }
                }
            })
        }
        Message::Vote(ballot) => raft.vote(request(ballot)).await.ok().map(voted),
        Message::PreVote(ballot) => raft.pre_vote(request(ballot)).await.ok().map(voted),
        Message::TakeOver { from, to, last } => {
            match raft.handle_transfer_leader(TransferLeaderRequest::new(from.into(), to, last.map(Into::into))).await {
                Ok(Err(_)) => return Err(Refusal::OutOfStep),
                taken => taken.ok().map(|_| Response::Done),
            }
        }
        _ => return Err(Refusal::Unreadable),
    };
    response.ok_or(Refusal::NotRunning)
}
