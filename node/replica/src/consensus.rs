//! A member while its Raft runs: what its tasks share.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::{Duration, UNIX_EPOCH};

use duologue_store::{Loader, Member};
use duologue_transport::Network;
use openraft::async_runtime::watch::WatchReceiver;
use openraft::{LinearizerOption, RaftMetrics, ReadPolicy, ServerState};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::error::Error;
use crate::format::{Card, EntryId, Members};
use crate::link::Link;
use crate::raft::types::{self, Term, Types};
use crate::raft::{Log, Machine, Peers, Raft};
use crate::settings::{LEASE, Settings};
use crate::status::{Role, Status};
use crate::wire::{Bulletin, Membership, Report};

/// What a leader has said of the set counts for this long.
const BULLETIN_LIFE: Duration = LEASE.saturating_mul(2);

pub struct Consensus {
    pub raft: Raft,
    pub member: Member,
    pub card: Card,
    pub settings: Settings,
    pub peers: Peers,
    pub format: Arc<AtomicU32>,
    /// The names that other members have given for the set. This one may have missed their being added.
    pub heard_of: Mutex<BTreeSet<String>>,
    pub bulletin: Mutex<Option<(Instant, Bulletin)>>,
    pub leader_changes: AtomicU64,
    /// False just after a start, while a lease that the member gave before may still hold.
    pub may_vote: AtomicBool,
    /// While it is in doubt, the end of its leader's log when that was first heard.
    pub must_reach: Mutex<Option<EntryId>>,
    pub incoming: tokio::sync::Mutex<Option<Incoming>>,
}

/// A snapshot that is being received.
pub struct Incoming {
    pub transfer: u64,
    pub offset: u64,
    pub loader: Loader,
    pub last_heard: Instant,
}

impl Consensus {
    pub async fn start(
        (member, card, log): (Member, Card, Log),
        settings: Settings,
        network: Arc<dyn Network>,
    ) -> Result<Self, Error> {
        let machine = Machine::open(member.clone(), log.clone())?;
        let (format, piece_bytes) = (machine.format.clone(), settings.piece_bytes);
        check_format(&format, &settings)?;
        let peers = Peers { network, set: card.set, log: log.clone(), loads: Arc::default(), piece_bytes };
        let config = Arc::new(types::config());
        let raft = Raft::new(card.id, config, peers.clone(), log, machine).await;
        let raft = raft.map_err(|error| Error::Raft(error.to_string()))?;
        // Its metrics are empty until its task has run, and would say that this folder has never been a voter.
        raft.with_raft_state(|_| ()).await.map_err(|error| Error::Raft(error.to_string()))?;
        let (heard_of, bulletin, leader_changes, may_vote, must_reach, incoming) = Default::default();
        Ok(Self {
            raft,
            member,
            card,
            settings,
            peers,
            format,
            heard_of,
            bulletin,
            leader_changes,
            may_vote,
            must_reach,
            incoming,
        })
    }

    /// `look` must be quick, since Raft waits for it.
    pub fn metrics<T>(&self, look: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        look(&self.raft.metrics().borrow_watched())
    }

    /// The latest, committed or not, with the entry that gave them.
    pub fn members(&self) -> (Members, Option<EntryId>) {
        let stored = self.metrics(|metrics| metrics.membership_config.clone());
        (stored.membership().into(), stored.log_id().map(Into::into))
    }

    /// In which it leads, or believes that it does.
    pub fn own_term(&self) -> Option<Term> {
        let metrics = self.raft.server_metrics();
        let metrics = metrics.borrow_watched();
        let leads = metrics.state == ServerState::Leader && metrics.vote.committed;
        Some(metrics.vote.leader_id).filter(|term| leads && term.node_id == self.card.id)
    }

    /// To the member that it last knew to lead, unless that is itself.
    pub fn link_to_leader(&self) -> Option<Link> {
        self.metrics(|metrics| {
            let leader = metrics.current_leader.filter(|leader| *leader != self.card.id)?;
            Some(self.peers.link(leader, metrics.membership_config.get_node(&leader)?))
        })
    }

    /// Whether that member leads, and has lately been heard.
    pub fn fresh_leader_is(&self, name: &str) -> bool {
        let heard = self.metrics(|metrics| metrics.last_leader_contact);
        self.link_to_leader().is_some_and(|leader| leader.seat.name == name)
            && heard.is_some_and(|heard| openraft::Instant::elapsed(&*heard) < BULLETIN_LIFE)
    }

    pub fn admits(&self, name: &str) -> bool {
        self.metrics(|metrics| metrics.membership_config.nodes().any(|(_, seat)| seat.name == name))
            || self.heard_of.lock().contains(name)
    }

    pub fn fresh_bulletin(&self) -> Option<Bulletin> {
        self.bulletin.lock().as_ref().filter(|(heard, _)| heard.elapsed() < BULLETIN_LIFE).map(|(_, it)| it.clone())
    }

    pub fn membership(&self) -> Membership {
        let committed = self.metrics(|metrics| metrics.committed_membership_config.clone());
        let (members, members_since) = (committed.membership().into(), committed.log_id().map(Into::into));
        Membership { set: self.card.set, id: self.card.id, leads: self.own_term().is_some(), members, members_since }
    }

    pub fn report(&self) -> Report {
        let clock_ms = self.member.clock().now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let Settings { version, format, .. } = &self.settings;
        Report {
            version: version.clone(),
            format: *format,
            clock_ms,
            spare_room: self.member.spare_room(),
            peer_port: self.settings.peer_port,
        }
    }

    pub fn status(&self) -> Status {
        let Bulletin { members, tolerated_failures, .. } = self.fresh_bulletin().unwrap_or_default();
        let role = match self.own_term() {
            Some(_) if !members.is_empty() => Role::Leader,
            _ if self.members().0.is_voter(self.card.id) => Role::Follower,
            _ => Role::Learner,
        };
        let (leader_changes, format) = (self.leader_changes.load(Relaxed), self.format.load(Relaxed));
        Status { name: self.card.name.clone(), role, members, tolerated_failures, leader_changes, format }
    }

    /// Whether it abstains: it may have promised something that it no longer knows of.
    pub fn abstains(&self) -> bool {
        !self.may_vote.load(Relaxed) || self.member.is_in_doubt()
    }
}

pub fn check_format(format: &AtomicU32, settings: &Settings) -> Result<(), Error> {
    let (found, supported) = (format.load(Relaxed), settings.format);
    if found <= supported { Ok(()) } else { Err(Error::NewerFormat { found, supported }) }
}

/// Whether a majority has heard from this member as the leader of `term`, so lately that it cannot have elected another.
pub async fn lease_holds(raft: &Raft, term: Term) -> bool {
    let linearizer = raft.get_local_read_linearizer(LinearizerOption::from(ReadPolicy::LeaseRead)).await;
    linearizer.is_ok_and(|linearizer| *linearizer.read_log_id().committed_leader_id() == term)
}
