//! What every member does, whether or not it leads.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use openraft::async_runtime::watch::WatchReceiver;
use tokio::time::{Instant, sleep};

use crate::consensus::{Consensus, check_format};
use crate::enlist::check_set;
use crate::error::Error;
use crate::link::survey;
use crate::raft::label_in;
use crate::roster::Roster;
use crate::settings::{HEARTBEAT, LEASE, ROUND};
use crate::wire::{Affiliation, Membership, Message};

/// How long a member that has cut a torn record waits for a leader to catch it up.
const DOUBT: Duration = Duration::from_secs(10);
const ABANDONED_SNAPSHOT: Duration = Duration::from_secs(60);

/// Ends only with an error.
pub async fn run(consensus: &Consensus) -> Error {
    let ended = tokio::try_join!(biased; tend(consensus), search(consensus), follow_elections(consensus), begin_to_vote(consensus));
    ended.expect_err("only the last of them ends")
}

async fn tend(consensus: &Consensus) -> Result<(), Error> {
    loop {
        let applied = consensus.metrics(|metrics| metrics.last_applied.map(|applied| applied.index));
        sleep(ROUND).await;
        consensus.peers.log.uncache_up_to(applied);
        if let Some(bulletin) = consensus.fresh_bulletin() {
            *consensus.heard_of.lock() = bulletin.members.into_iter().map(|member| member.name).collect();
        }
        check_format(&consensus.format, &consensus.settings)?;
        purge(consensus).await?;
        drop_abandoned_snapshot(consensus).await?;
    }
}

async fn search(consensus: &Consensus) -> Result<(), Error> {
    loop {
        // A leader polls all that it counts as members.
        if consensus.fresh_bulletin().is_none() {
            look_for_leader(consensus).await?;
        }
        sleep(ROUND).await;
    }
}

/// A restart forgets the lease that the member gave its leader. A torn record may have been a promise too.
async fn begin_to_vote(consensus: &Consensus) -> Result<(), Error> {
    let Consensus { raft, member, card, .. } = consensus;
    let (started, vote) = (Instant::now(), consensus.peers.log.index().vote);
    if vote.is_some_and(|vote| vote.is_elected && vote.candidate != card.id) {
        sleep(LEASE).await;
    }
    consensus.may_vote.store(true, Relaxed);
    while member.is_in_doubt() && started.elapsed() < DOUBT {
        sleep(HEARTBEAT).await;
    }
    member.end_doubt();
    raft.runtime_config().elect(true);
    if consensus.members().0.voters.iter().flatten().eq([&card.id]) && consensus.own_term().is_none() {
        raft.trigger().elect(false).await.ok();
    }
    Ok(())
}

/// Counts them, and reports it if Raft stops.
async fn follow_elections(consensus: &Consensus) -> Result<(), Error> {
    let mut changes = consensus.raft.server_metrics();
    let mut last = changes.borrow_watched().vote;
    while changes.changed().await.is_ok() {
        let vote = changes.borrow_watched().vote;
        if vote.committed && std::mem::replace(&mut last, vote) != vote {
            consensus.leader_changes.fetch_add(1, Relaxed);
        }
    }
    let cause = consensus.metrics(|metrics| metrics.running_state.clone()).err();
    Err(Error::Raft(cause.map(|cause| cause.to_string()).unwrap_or_default()))
}

/// Asks to be filled if the folder is new, and finds out whether it is still wanted.
async fn look_for_leader(consensus: &Consensus) -> Result<(), Error> {
    let Consensus { card, settings, peers, .. } = consensus;
    let (members, members_since) = consensus.members();
    let known: Roster = settings.roster.seats().chain(members.seats.values()).cloned().collect();
    let answers = survey(&*peers.network, known.seats().filter(|seat| seat.name != card.name), true, LEASE).await;
    check_set(card, &answers)?;
    let own_set = answers.iter().filter_map(|(seat, survey)| match &survey.as_ref().ok()?.affiliation {
        Affiliation::Member(membership) if membership.set == card.set => Some((seat, membership)),
        _ => None,
    });
    let Some((seat, newest)) = own_set.max_by_key(|(_, other)| (other.members_since, other.leads)) else {
        return Ok(());
    };
    let Membership { id, leads, members: theirs, .. } = newest;
    if newest.members_since < members_since {
        return Ok(());
    }
    *consensus.heard_of.lock() = theirs.seats.values().map(|seat| seat.name.clone()).collect();
    if !leads || theirs.seats.contains_key(&card.id) {
        Ok(())
    } else if theirs.named(&card.name).next().is_none() {
        Err(Error::Removed { name: card.name.clone() })
    } else if members.is_voter(card.id) {
        Err(Error::Replaced)
    } else {
        peers.link(*id, seat).ask(Message::Join(card.id)).await.ok();
        Ok(())
    }
}

/// Lets the log go that the checkpoint has, as far as no member needs it. One that is too far behind gets a snapshot.
async fn purge(consensus: &Consensus) -> Result<(), Error> {
    let Consensus { raft, member, settings, peers, .. } = consensus;
    let checkpoint = label_in(member, &member.last_checkpoint())?.applied.map(|applied| applied.index);
    let (snapshot, purged) =
        consensus.metrics(|metrics| (metrics.snapshot.map(|id| id.index), metrics.purged.map(|id| id.index)));
    if snapshot < checkpoint {
        raft.trigger().snapshot().await.ok();
    }
    let everywhere = consensus.fresh_bulletin().and_then(|bulletin| bulletin.everywhere);
    let last = {
        let index = peers.log.index();
        let affordable = (index.end() - index.end_of(None)).saturating_add_signed(member.spare_room()) / 2;
        let affordable = affordable.max(2 * settings.piece_bytes as u64);
        let usual = index.excess_over(settings.kept_log_bytes.min(affordable)).max(everywhere);
        // A member that loads a snapshot would otherwise need the next when it has finished.
        let loaded = peers
            .loads
            .lock()
            .values()
            .min()
            .map(|loaded| index.excess_over(affordable).max(everywhere).max(Some(*loaded)));
        usual.min(loaded.unwrap_or(usual)).min(snapshot)
    };
    if let Some(last) = last.filter(|_| last > purged) {
        raft.trigger().purge_log(last).await.ok();
    }
    Ok(())
}

async fn drop_abandoned_snapshot(consensus: &Consensus) -> Result<(), Error> {
    if let Ok(mut incoming) = consensus.incoming.try_lock()
        && incoming.take_if(|incoming| incoming.last_heard.elapsed() > ABANDONED_SNAPSHOT).is_some()
    {
        consensus.member.loader().await?;
    }
    Ok(())
}
