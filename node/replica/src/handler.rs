//! What a running member answers the others.

use duologue_store::{Landmark, Position, StoreError};
use openraft::Snapshot;
use tokio::time::{Instant, sleep};

use crate::consensus::{Consensus, Incoming};
use crate::format::{self, Label};
use crate::office::{Office, Petition};
use crate::raft::{self, SnapshotData};
use crate::settings::{Contact, HEARTBEAT};
use crate::wire::{Append, Message, Refusal, Response, SnapshotEnd, SnapshotPiece};

/// openraft reads all that is committed and not applied into memory at once, so a member takes no more than this.
const MOST_UNAPPLIED_BYTES: u64 = 16 << 20;

pub struct Handler<'a> {
    pub consensus: &'a Consensus,
    pub office: &'a Office,
    pub contact: Option<Contact>,
}

impl Handler<'_> {
    pub async fn answer(self, caller: &str, message: Message) -> Result<Response, Refusal> {
        let Self { consensus, office, contact } = &self;
        // A leader that hands over has given up its lease, so only a doubt still stands in the way.
        let is_refused = match &message {
            Message::Vote(ballot) | Message::PreVote(ballot) if ballot.invited_by.is_none() => consensus.abstains(),
            Message::Vote(_) | Message::PreVote(_) | Message::TakeOver { .. } => consensus.member.is_in_doubt(),
            _ => false,
        };
        match message {
            _ if is_refused => Err(Refusal::Abstains),
            Message::Append(append) => self.append(append).await,
            Message::Snapshot(piece) => self.load(piece).await,
            Message::Poll(bulletin) => {
                if consensus.link_to_leader().is_some_and(|leader| leader.seat.name == caller) {
                    *consensus.bulletin.lock() = Some((Instant::now(), bulletin));
                }
                Ok(Response::Report(consensus.report()))
            }
            Message::Join(id) if office.petition(Petition::Join(caller.into(), id)) => Ok(Response::Done),
            Message::Locate if office.serves(consensus).await => {
                contact.clone().map(Response::Located).ok_or(Refusal::NotLeading)
            }
            Message::Join(_) | Message::Locate => Err(Refusal::NotLeading),
            Message::Vote(_) | Message::PreVote(_) | Message::TakeOver { .. } => {
                raft::answer(&consensus.raft, message).await
            }
        }
    }

    async fn append(&self, append: Append) -> Result<Response, Refusal> {
        let Consensus { raft, member, must_reach, .. } = self.consensus;
        while !append.entries.is_empty() && self.unapplied_bytes() > MOST_UNAPPLIED_BYTES {
            sleep(HEARTBEAT / 10).await;
        }
        let leaders_last = append.leaders_last;
        let response = raft::answer(raft, Message::Append(append)).await?;
        if let Response::Appended(last) = &response
            && member.is_in_doubt()
            && let Some(leaders_last) = leaders_last
        {
            let mut goal = must_reach.lock();
            goal.take_if(|goal| (goal.term, goal.leader) != (leaders_last.term, leaders_last.leader));
            if *last >= Some(*goal.get_or_insert(leaders_last)) {
                member.end_doubt();
            }
        }
        Ok(response)
    }

    fn unapplied_bytes(&self) -> u64 {
        let [committed, applied] =
            self.consensus.metrics(|it| [it.local_committed, it.last_applied].map(|id| id.map(|id| id.index)));
        let index = self.consensus.peers.log.index();
        index.end_of(committed).saturating_sub(index.end_of(applied))
    }

    /// The lock is held until a snapshot is installed, since the beginning of another would throw its tables away.
    async fn load(&self, SnapshotPiece { transfer, offset, bytes, end }: SnapshotPiece) -> Result<Response, Refusal> {
        let Consensus { raft, member, incoming, .. } = self.consensus;
        let mut incoming = incoming.lock().await;
        let loader = match incoming.take_if(|it| offset == 0 || (it.transfer, it.offset) == (transfer, offset)) {
            _ if offset == 0 => member.loader().await.map_err(|_| Refusal::NotRunning)?,
            Some(Incoming { loader, .. }) => loader,
            None => return Err(Refusal::OutOfStep),
        };
        let loader = match loader.write(&bytes).await {
            Ok(loader) => loader,
            Err(error) => {
                member.loader().await.ok();
                return Err(if let StoreError::Full { .. } = error { Refusal::Full } else { Refusal::OutOfStep });
            }
        };
        let Some(SnapshotEnd { vote, position, label }) = end else {
            *incoming =
                Some(Incoming { transfer, offset: offset + bytes.len() as u64, loader, last_heard: Instant::now() });
            return Ok(Response::Done);
        };
        let meta = format::decode::<Label>(&label).filter(|_| loader.is_whole()).ok_or(Refusal::Unreadable)?.into();
        let snapshot = SnapshotData::Received(loader, Landmark { position: Position(position), label: Some(label) });
        let installed = raft.install_full_snapshot(vote.into(), Snapshot { meta, snapshot }).await;
        // Raft may have had no use for it.
        member.loader().await.ok();
        installed.map(|response| Response::Installed(response.vote.into())).map_err(|_| Refusal::NotRunning)
    }
}
