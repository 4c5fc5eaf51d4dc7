//! A member's time as leader: its reigns, and the care of the other members.

mod council;
mod reign;
mod steward;

use std::time::Duration;

use openraft::async_runtime::watch::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::consensus::{Consensus, lease_holds};
use crate::error::{Error, OrderError};
use crate::raft::types::Term;
use crate::roster::{MemberId, Seat};
use crate::settings::{HEARTBEAT, LEASE};
pub use reign::Reign;
use reign::Stage;
use steward::Steward;

/// A reign ends after this long without a majority. An isolated leader is never told that it has been deposed.
const PATIENCE: Duration = Duration::from_secs(3);
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// For the replies that the drain has let through to be written.
const LAST_WORDS: Duration = Duration::from_millis(10);

/// What an operator asks of the leader.
#[derive(Clone, Debug)]
pub enum Order {
    /// Keeps a seat for a process that is started with an empty folder. It gets a vote once it has caught up.
    Add(Seat),
    Remove(String),
    /// The answer comes before the handover, which ends the reign that it is given in.
    Lead(String),
}

pub(crate) enum Petition {
    Order(Order, oneshot::Sender<Result<(), OrderError>>),
    Join(String, MemberId),
}

/// What passes between the member's thread and those that serve its clients.
pub(crate) struct Office {
    pub reigns: mpsc::UnboundedSender<Reign>,
    /// While it leads.
    pub petitions: Mutex<Option<mpsc::UnboundedSender<Petition>>>,
    /// The present reign.
    pub stage: Mutex<Option<(Term, Stage)>>,
    /// When the threads that serve last showed that they run.
    pub pulse: Mutex<Instant>,
    pub stop: CancellationToken,
}

impl Office {
    pub fn new(reigns: mpsc::UnboundedSender<Reign>) -> Self {
        let (petitions, stage, stop) = Default::default();
        Self { reigns, petitions, stage, pulse: Mutex::new(Instant::now()), stop }
    }

    /// False unless it leads.
    pub fn petition(&self, petition: Petition) -> bool {
        self.petitions.lock().as_ref().is_some_and(|petitions| petitions.send(petition).is_ok())
    }

    /// Whether a client that comes now is served here.
    pub async fn serves(&self, consensus: &Consensus) -> bool {
        let term = self.stage.lock().as_ref().filter(|(_, stage)| stage.is_serving()).map(|(term, _)| *term);
        match term {
            Some(term) => lease_holds(&consensus.raft, term).await,
            None => false,
        }
    }

    /// Leads whenever it is elected, until it is told to stop.
    pub async fn run(&self, consensus: &Consensus) -> Result<(), Error> {
        while !self.stop.is_cancelled() {
            let term = tokio::select! {
                biased;
                () = self.stop.cancelled() => break,
                term = until(consensus, |term| term) => term,
            };
            self.hold(consensus, term).await?;
        }
        Ok(())
    }

    async fn hold(&self, consensus: &Consensus, term: Term) -> Result<(), Error> {
        let (petitions, asked) = mpsc::unbounded_channel();
        *self.petitions.lock() = Some(petitions);
        let mut steward = Steward::new(consensus, self, term, asked);
        let deposed = || until(consensus, |now| (now != Some(term)).then_some(()));
        let reign = async {
            loop {
                tokio::select! {
                    biased;
                    () = majority_lost(consensus, term) => {}
                    ended = reign::hold(consensus, self, term) => return ended,
                }
            }
        };
        let handover = async {
            let successor = steward.run().await;
            // Clients that come now are held for the successor.
            self.stage.lock().iter_mut().for_each(|(_, stage)| *stage = Stage::default());
            timeout(DRAIN_TIMEOUT, consensus.member.drain_reign()).await.ok();
            sleep(LAST_WORDS).await;
            successor
        };
        let successor = tokio::select! {
            biased;
            () = deposed() => Ok(None),
            ended = reign => ended.map(|()| None),
            successor = handover => Ok(successor),
        };
        *self.petitions.lock() = None;
        consensus.peers.loads.lock().clear();
        if let Some(successor) = successor? {
            consensus.raft.trigger().transfer_leader(successor).await.ok();
            // Its vote may be needed.
            let succeeded = until(consensus, |_| consensus.link_to_leader());
            timeout(LEASE, succeeded).await.ok();
        }
        Ok(())
    }
}

/// Waits until `pick` makes something of the term in which the member leads.
async fn until<T>(consensus: &Consensus, pick: impl Fn(Option<Term>) -> Option<T>) -> T {
    let mut changes = consensus.raft.server_metrics();
    loop {
        if let Some(picked) = pick(consensus.own_term()) {
            return picked;
        }
        if changes.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

async fn majority_lost(consensus: &Consensus, term: Term) {
    while !lease_holds(&consensus.raft, term).await {
        sleep(HEARTBEAT).await;
    }
    let mut held = Instant::now();
    while held.elapsed() < PATIENCE - LEASE {
        sleep(HEARTBEAT).await;
        if let Ok(true) = timeout(HEARTBEAT, lease_holds(&consensus.raft, term)).await {
            held = Instant::now();
        }
    }
    tracing::warn!("no majority of the set has answered for {PATIENCE:?}");
}
