//! A leader's rounds: it polls the members, carries out what the council decides, and watches over itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{LocalBoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use openraft::Precondition;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::council::{Change, Council, Knowledge};
use super::reign::propose;
use super::{Office, Order, Petition};
use crate::consensus::Consensus;
use crate::error::OrderError;
use crate::format::{Command, EntryId};
use crate::link::Failure;
use crate::raft::random;
use crate::raft::types::Term;
use crate::roster::MemberId;
use crate::settings::{LEASE, ROUND};
use crate::wire::{Bulletin, Message, Report, Response};

const STUCK_DISK: Duration = Duration::from_secs(5);
const STUCK_ARBITER: Duration = Duration::from_secs(10);
/// A broker with very many dialogs may keep its arbiter busy for long while it opens.
const LONGEST_OPENING: Duration = Duration::from_secs(300);
/// A leader whose own disk is nearly full hands over only to members with this much to spare, lest it come back at once.
const AMPLE_ROOM: i64 = 1 << 30;
/// For the answer to an order to leave, before the handover that it has ordered.
const ANSWER_TIME: Duration = Duration::from_millis(50);

/// Who was asked, this member's clock at the time, and the answer.
type Poll = (MemberId, i64, Result<Report, Failure>);
type Reply = oneshot::Sender<Result<(), OrderError>>;

pub struct Steward<'a> {
    consensus: &'a Consensus,
    office: &'a Office,
    term: Term,
    petitions: UnboundedReceiver<Petition>,
    council: Council,
    members_since: Option<EntryId>,
    polls: FuturesUnordered<LocalBoxFuture<'a, Poll>>,
    polled: BTreeSet<MemberId>,
    /// How much of the log each has acknowledged. One that has not answered lacks at least this term's entries.
    acknowledged_bytes: BTreeMap<MemberId, u64>,
    bytes_before_term: u64,
    /// The last index of the log a round ago.
    earlier_end: Option<u64>,
    /// Members are changed one step at a time.
    task: Option<LocalBoxFuture<'a, (Option<Reply>, bool)>>,
    began: Instant,
    /// Its arbiters ran when it was elected.
    was_lively: bool,
}

impl<'a> Steward<'a> {
    pub fn new(
        consensus: &'a Consensus,
        office: &'a Office,
        term: Term,
        petitions: UnboundedReceiver<Petition>,
    ) -> Self {
        let (began, index) = (Instant::now(), consensus.peers.log.index());
        let (members, known, polls, polled, acknowledged_bytes, task) = Default::default();
        Self {
            consensus,
            office,
            term,
            petitions,
            council: Council { me: consensus.card.id, members, committed_voters: Vec::new(), known, now: began },
            members_since: None,
            polls,
            polled,
            acknowledged_bytes,
            bytes_before_term: index.end(),
            earlier_end: index.last().map(|last| last.index),
            task,
            began,
            was_lively: office.pulse.lock().elapsed() < STUCK_ARBITER,
        }
    }

    /// Goes on until the member is to stop leading, and gives who should then lead.
    pub async fn run(&mut self) -> Option<MemberId> {
        let mut rounds = interval(ROUND);
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                () = self.office.stop.cancelled() => return self.review().successor(),
                Some(poll) = self.polls.next() => self.hear(poll),
                Some((reply, has_succeeded)) = OptionFuture::from(self.task.as_mut()) => {
                    self.task = None;
                    self.publish();
                    reply.map(|reply| reply.send(if has_succeeded { Ok(()) } else { Err(OrderError::Interrupted) }));
                }
                Some(petition) = self.petitions.recv(), if self.task.is_none() => {
                    if let Some(successor) = self.consider(petition) {
                        sleep(ANSWER_TIME).await;
                        return Some(successor);
                    }
                }
                _ = rounds.tick() => {
                    self.round();
                    if let Some((ailment, successor)) = self.ailment().zip(self.council.successor()) {
                        tracing::warn!("{ailment}, so this member hands over");
                        return Some(successor);
                    }
                }
            }
        }
    }

    /// Brings the council up to date.
    fn review(&mut self) -> &Council {
        let Self { consensus, council, .. } = self;
        ((council.members, self.members_since), council.now) = (consensus.members(), Instant::now());
        council.committed_voters =
            consensus.metrics(|metrics| metrics.committed_membership_config.get_joint_config().clone());
        let progress = consensus.metrics(|metrics| metrics.replication.clone()).unwrap_or_default();
        let index = consensus.peers.log.index();
        council.known.retain(|id, _| council.members.seats.contains_key(id));
        for &id in council.members.seats.keys() {
            let known = council.known.entry(id).or_default();
            known.matched = progress.get(&id).copied().flatten().map(|matched| matched.index);
            if id == council.me {
                (known.report, known.matched) =
                    (Some((council.now, consensus.report())), index.last().map(|last| last.index));
            }
            let acknowledged = self.acknowledged_bytes.entry(id).or_insert(self.bytes_before_term);
            if known.matched.is_some() && known.matched >= index.purged.map(|purged| purged.index) {
                *acknowledged = index.end_of(known.matched);
            }
            known.lag_bytes = index.end().saturating_sub(*acknowledged);
            known.keeps_up = known.matched.is_some() && known.matched >= self.earlier_end;
        }
        council
    }

    fn publish(&mut self) -> Bulletin {
        let council = self.review();
        let (members, everywhere) = (council.statuses(), council.everywhere());
        let bulletin = Bulletin { members, tolerated_failures: council.tolerated_failures(), everywhere };
        // One that hears no majority does not know how the set is.
        let is_heard = council.spare_room_of_majority().is_some() || self.began.elapsed() < LEASE;
        *self.consensus.bulletin.lock() = is_heard.then(|| (Instant::now(), bulletin.clone()));
        bulletin
    }

    fn round(&mut self) {
        let (consensus, bulletin) = (self.consensus, self.publish());
        for (&id, seat) in &self.council.members.seats {
            if id != self.council.me && self.polled.insert(id) {
                let (link, poll, sent) =
                    (consensus.peers.link(id, seat), Message::Poll(bulletin.clone()), consensus.report());
                self.polls.push(Box::pin(async move {
                    match link.ask(poll).await {
                        Ok(Response::Report(report)) => (id, sent.clock_ms, Ok(report)),
                        other => (id, sent.clock_ms, Err(other.err().unwrap_or(Failure::Garbled))),
                    }
                }));
            }
        }
        self.council.spare_room_of_majority().inspect(|spare| consensus.member.note_room_of_majority(*spare));
        consensus
            .peers
            .loads
            .lock()
            .retain(|id, _| self.council.known.get(id).is_some_and(|it| it.failure.is_none() && !it.keeps_up));
        if self.task.is_none() {
            let newer = self.council.common_format().filter(|format| *format > consensus.format.load(Relaxed));
            if let Some(change) = self.council.next_change() {
                self.begin(vec![change], None);
            } else if let Some(format) = newer {
                let raise = propose(&consensus.raft, self.term, Command::RaiseFormat(format));
                self.task = Some(Box::pin(async { (None, raise.await) }));
            }
        }
        self.earlier_end = consensus.peers.log.index().last().map(|last| last.index);
    }

    fn hear(&mut self, (id, sent_ms, answer): Poll) {
        self.polled.remove(&id);
        let (Some(seat), Some(known)) = (self.council.members.seats.get(&id), self.council.known.get_mut(&id)) else {
            return;
        };
        let (member, Knowledge { report, clock_skew_ms, failure, .. }) = (&seat.name, known);
        match answer {
            Ok(heard) => {
                // Its clock was read at some moment between the question and the answer.
                let skew_ms =
                    heard.clock_ms - heard.clock_ms.clamp(sent_ms, self.consensus.report().clock_ms.max(sent_ms));
                if std::mem::replace(clock_skew_ms, skew_ms).abs() < 1000 && skew_ms.abs() >= 1000 {
                    tracing::warn!(
                        member,
                        skew_ms,
                        "a member's clock differs from this one's, and timers would jump at a failover"
                    );
                }
                if failure.take().is_some() {
                    tracing::info!(member, "a member answers again");
                }
                *report = Some((Instant::now(), heard));
            }
            Err(cause) => {
                if failure.is_none() && !id.is_vacancy() {
                    tracing::warn!(member, %cause, "a member does not answer");
                }
                *failure = Some(cause);
            }
        }
        self.publish();
    }

    /// Gives the successor, if the petition is for a handover.
    fn consider(&mut self, petition: Petition) -> Option<MemberId> {
        let council = self.review();
        let (order, reply) = match petition {
            Petition::Order(order, reply) => (order, reply),
            Petition::Join(name, id) => {
                let change = council.join(&name, id)?;
                tracing::info!(member = name, "a member with an empty folder joins");
                self.begin(vec![change], None);
                return None;
            }
        };
        let changes = match order {
            Order::Add(seat) => council.add(seat, MemberId::vacancy(random())).map(|change| vec![change]),
            Order::Remove(name) => council.remove(&name),
            Order::Lead(name) => {
                let successor = council.named_successor(&name);
                reply.send(successor.clone().map(drop)).ok();
                return successor.ok().filter(|successor| *successor != council.me);
            }
        };
        match changes {
            Ok(changes) => self.begin(changes, Some(reply)),
            Err(refusal) => _ = reply.send(Err(refusal)),
        }
        None
    }

    fn begin(&mut self, changes: Vec<Change>, reply: Option<Reply>) {
        let (raft, mut last_membership_log_id) = (&self.consensus.raft, self.members_since.map(Into::into));
        self.task = Some(Box::pin(async move {
            for change in changes {
                let decided_on = [Precondition::LastMembershipLogId { last_membership_log_id }];
                match raft.change_membership_if(change, false, decided_on).await {
                    Ok(changed) => last_membership_log_id = Some(changed.log_id),
                    Err(_) => return (reply, false),
                }
            }
            (reply, true)
        }));
    }

    /// Why another member would lead better.
    fn ailment(&self) -> Option<&'static str> {
        let is_opening = self.office.stage.lock().as_ref().is_some_and(|(_, stage)| stage.is_opening());
        if is_opening && self.was_lively && self.began.elapsed() < LONGEST_OPENING {
            *self.office.pulse.lock() = Instant::now();
        }
        let others_have_room = self.council.spare_room_of_majority().is_some_and(|spare| spare > AMPLE_ROOM);
        if self.consensus.peers.log.stalled_for() > STUCK_DISK {
            Some("the disk is stuck")
        } else if self.office.pulse.lock().elapsed() > STUCK_ARBITER {
            Some("an arbiter is stuck")
        } else if self.consensus.member.spare_room() < 0 && others_have_room {
            Some("the disk is nearly full")
        } else {
            None
        }
    }
}
