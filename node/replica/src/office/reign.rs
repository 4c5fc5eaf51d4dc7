//! One reign: it opens once the member has applied all that came before, and its groups then become entries.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use duologue_store::{Lease, Position, Store};
use openraft::errors::ClientWriteError;
use openraft::impls::ProgressResponder;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Office;
use crate::consensus::{Consensus, lease_holds};
use crate::error::Error;
use crate::format::Command;
use crate::raft::types::Term;
use crate::raft::{Raft, pieces};

/// Between two tries while the lease has lapsed.
const RETRY: Duration = Duration::from_millis(10);

/// The right to commit. All that is built on its store must be dropped when it ends, and every client's connection
/// closed without a word: nobody knows yet what has become of the last commits.
pub struct Reign {
    pub store: Store,
    stage: Stage,
    end: CancellationToken,
}

impl Reign {
    /// Has the other members send clients here.
    pub fn serve(&self) {
        self.stage.0.store(Stage::SERVING, Relaxed);
    }

    pub async fn ended(&self) {
        self.end.cancelled().await;
    }

    pub(crate) fn take_up(self) -> Self {
        self.stage.0.store(Stage::OPENING, Relaxed);
        self
    }
}

/// How far the reign's owner has come with it.
#[derive(Clone, Default)]
pub(crate) struct Stage(Arc<AtomicU8>);

impl Stage {
    const OPENING: u8 = 1;
    const SERVING: u8 = 2;

    /// That may take long, and keep the owner's thread busy.
    pub fn is_opening(&self) -> bool {
        self.0.load(Relaxed) == Self::OPENING
    }

    pub fn is_serving(&self) -> bool {
        self.0.load(Relaxed) == Self::SERVING
    }
}

struct TermLease(Raft, Term);

impl Lease for TermLease {
    fn held(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async {
            while !lease_holds(&self.0, self.1).await {
                sleep(RETRY).await;
            }
        })
    }
}

/// Ends the reign when it is dropped.
struct Crown<'a> {
    consensus: &'a Consensus,
    office: &'a Office,
    end: CancellationToken,
}

impl Drop for Crown<'_> {
    fn drop(&mut self) {
        self.consensus.member.end_reign();
        self.end.cancel();
        if self.office.stage.lock().take().is_some() {
            tracing::info!("this member no longer leads");
        }
    }
}

/// Goes on until it is dropped, or finds that the term is over.
pub async fn hold(consensus: &Consensus, office: &Office, term: Term) -> Result<(), Error> {
    let Consensus { raft, member, settings, .. } = consensus;
    // It comes after any entry of an earlier reign, and discards a group that was left unfinished.
    while is_forming(consensus) || raft.write_blank().await.is_err() {
        sleep(RETRY).await;
    }
    let (crown, lease) = (Crown { consensus, office, end: CancellationToken::new() }, TermLease(raft.clone(), term));
    let end = crown.end.clone();
    let begun = raft.with_state_machine(move |machine| Box::pin(machine.begin_reign(term, Box::new(lease), end)));
    let Some((store, mut groups)) = begun.await.unwrap_or(Ok(None))? else { return Ok(()) };
    tracing::info!(term = term.term, position = member.confirmed().0, "this member leads");
    let stage = Stage::default();
    *office.stage.lock() = Some((term, stage.clone()));
    office.reigns.send(Reign { store, stage, end: crown.end.clone() }).ok();
    while let Some(group) = groups.recv().await {
        for piece in pieces(&group, settings.piece_bytes) {
            if !propose(raft, term, Command::Piece(piece)).await {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// A new set waits for all its members. One that has data serves while they are filled.
fn is_forming(consensus: &Consensus) -> bool {
    let has_learners =
        consensus.metrics(|metrics| metrics.membership_config.membership().non_write_voter_ids().next().is_some());
    has_learners && consensus.member.confirmed() == Position(0)
}

/// Waits until the entry is applied, so that only one is in flight. A leader whose lease has lapsed refuses an entry, and
/// may accept the next in the same term, which would then follow a hole. False if the term is over.
pub async fn propose(raft: &Raft, term: Term, command: Command) -> bool {
    loop {
        let (responder, outcome) = ProgressResponder::complete_only();
        if raft.write(command.clone()).with_leader(term).responder(responder).await.is_err() {
            return false;
        }
        match outcome.await {
            Ok(Ok(_)) => return true,
            Ok(Err(ClientWriteError::ForwardToLeader(_))) => sleep(RETRY).await,
            Ok(Err(_)) | Err(_) => return false,
        }
    }
}
