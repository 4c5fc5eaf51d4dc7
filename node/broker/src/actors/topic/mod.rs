//! The Topic actor: one for each topic. It keeps the [roster](crate::topics::Roster) of its subscribers, and trims its log.
//!
//! It works in rounds. Each is a list of errands, which a chore runs in one transaction. Whatever that cannot do at once is
//! put off: the subscriber is read from the store again, and tried a moment later.

mod errand;
mod mail;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, SpawnHandle};
use duologue_governor::pause;
use duologue_txn::fatal::Result;
use duologue_txn::keys::catalog_entry;
use duologue_txn::record::Source;
use duologue_txn::{Kind, Timestamp};
use tokio::sync::oneshot;
use tokio::time::Instant;

use self::errand::pack;
pub(crate) use self::errand::{Errand, Parcel, Task};
pub use self::report::{SubscriberReport, SubscriberState, TopicReport};
use super::{Chore, Node};
use crate::catalog::{Service, TopicOptions};
use crate::ids::Handle;
use crate::records::keys;
use crate::records::topics::{StoredLog, TopicKey};
use crate::topics::{Log, Phase, Roster, SubscriberId, position_at};

const RETRY: Duration = Duration::from_millis(200);
/// A round costs a few actor messages and a RECEIVE for each subscriber, however little it has. So after one with the messages of
/// this many commits, the next begins no sooner than `GATHERING` later.
const BUSY_COMMITS: u32 = 8;
const GATHERING: Duration = Duration::from_millis(2);
/// The log is trimmed no more often than this, and no less.
const TRIMMING: [Duration; 2] = [Duration::from_secs(1), Duration::from_hours(1)];
/// For so long after its dialog has failed, a subscriber keeps its place.
const GRACE: Duration = Duration::from_hours(1);

pub(crate) enum Request {
    /// There may be more to do.
    Look,
    Published,
    Gathered,
    /// An endpoint of the topic has something to read, or has been ended.
    Attend(Handle),
    /// The dialog's messages below `next` have arrived.
    Acknowledged {
        handle: Handle,
        next: u64,
    },
    /// The round is over, and these errands are put off.
    Done(Vec<Errand>),
    Trim,
    /// How many messages wait for a subscriber to have room, once the live ones have had all that is committed.
    Count(oneshot::Sender<u64>),
    Report {
        with_subscribers: bool,
        reply: oneshot::Sender<TopicReport>,
    },
}

impl actix::Message for Request {
    type Result = ();
}

pub(crate) struct Topic {
    node: Arc<Node>,
    key: TopicKey,
    roster: Roster,
    is_in_round: bool,
    /// Those that have published since the last feed.
    commits: u32,
    gathers_until: Option<Instant>,
    awaits_gathering: bool,
    /// That waits for the end of the round, whose outcome may move a subscriber back.
    is_trim_due: bool,
    /// The endpoints to attend to.
    mail: BTreeSet<Handle>,
    /// What is to be tried again, at the next alarm.
    put_off: BTreeMap<Handle, Option<SubscriberId>>,
    counts: Vec<oneshot::Sender<u64>>,
    alarm: Option<(Timestamp, SpawnHandle)>,
}

impl Actor for Topic {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        let outcome = self.load();
        self.node.kernel.stop_if(outcome);
    }
}

impl Handler<Request> for Topic {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        let outcome = self.take_up(request, context).and_then(|()| self.begin_round(context));
        self.node.kernel.stop_if(outcome);
    }
}

impl Topic {
    pub fn new(node: Arc<Node>, key: TopicKey) -> Self {
        let (roster, mail, put_off, counts) = Default::default();
        Self {
            node,
            key,
            roster,
            is_in_round: false,
            commits: 0,
            gathers_until: None,
            awaits_gathering: false,
            is_trim_due: false,
            mail,
            put_off,
            counts,
            alarm: None,
        }
    }

    /// `None` once it has been dropped.
    fn definition(&self) -> Option<Arc<Service>> {
        self.node.catalog().database(self.key.database).ok()?.services.get(self.key.id).cloned()
    }

    fn log(&self) -> Result<StoredLog> {
        StoredLog::of(self.node.store.snapshot(), self.key)
    }

    fn take_up(&mut self, request: Request, context: &mut Context<Self>) -> Result<()> {
        match request {
            Request::Look => {}
            Request::Published => self.commits = self.commits.saturating_add(1),
            Request::Gathered => self.awaits_gathering = false,
            Request::Attend(handle) => _ = self.mail.insert(handle),
            Request::Acknowledged { handle, next } => self.roster.acknowledge(handle, next),
            Request::Done(put_off) => {
                self.is_in_round = false;
                for Errand { subscriber, handle, .. } in put_off {
                    let id = subscriber.map(|(id, _)| id);
                    id.iter().try_for_each(|id| self.reload(*id, false))?;
                    self.put_off.insert(handle, id);
                    self.set_alarm(RETRY, context);
                }
            }
            Request::Trim => (self.is_trim_due, self.alarm) = (true, None),
            Request::Count(reply) => self.counts.push(reply),
            Request::Report { with_subscribers, reply } => drop(reply.send(self.report(with_subscribers)?)),
        }
        Ok(())
    }

    fn begin_round(&mut self, context: &mut Context<Self>) -> Result<()> {
        if self.is_in_round || self.is_gathering(context) {
            return Ok(());
        }
        let Some(topic) = self.definition() else {
            self.counts.clear();
            return Ok(());
        };
        if std::mem::take(&mut self.is_trim_due) {
            self.trim(topic.topic.unwrap_or_default(), context)?;
        }
        let log = self.log()?;
        if self.roster.has_seen_all(&log) && !self.counts.is_empty() {
            let waiting = self.waiting_messages(&log)?;
            self.counts.drain(..).for_each(|reply| _ = reply.send(waiting));
        }
        let mut errands = self.read_mail(&topic, &log)?;
        if errands.is_empty() && self.roster.has_work(&log) {
            errands = self.feed(&log)?;
            if errands.is_empty() && (self.roster.has_work(&log) || !self.counts.is_empty()) {
                pause();
                context.address().do_send(Request::Look);
            }
        }
        if self.alarm.is_none()
            && (log.head.messages > log.floor.mark.messages || self.roster.holders().next().is_some())
        {
            self.set_alarm(TRIMMING[0], context);
        }
        if !errands.is_empty() {
            self.is_in_round = true;
            self.node.order(Chore::ServeTopic { topic: self.key, errands, actor: context.address() });
        }
        Ok(())
    }

    fn feed(&mut self, log: &StoredLog) -> Result<Vec<Errand>> {
        let (feeds, now, mut parcels) = (self.roster.plan(log)?, self.node.now(), BTreeMap::new());
        let is_busy = std::mem::take(&mut self.commits) >= BUSY_COMMITS && feeds.len() > 1;
        self.gathers_until = is_busy.then(|| Instant::now() + GATHERING);
        let errands = feeds.into_iter().filter_map(|(id, messages)| {
            let positions: Vec<_> = messages.iter().map(|message| message.position).collect();
            self.errand_for(id, Task::Feed(parcels.entry(positions).or_insert_with(|| pack(&messages, now)).clone()))
        });
        Ok(errands.collect())
    }

    fn is_gathering(&mut self, context: &mut Context<Self>) -> bool {
        if let Some(until) = self.gathers_until.take().filter(|until| Instant::now() < *until) {
            context.notify_later(Request::Gathered, until - Instant::now());
            self.awaits_gathering = true;
        }
        self.awaits_gathering && self.counts.is_empty()
    }

    /// It stores the subscriber as the roster has it.
    fn errand_for(&self, id: SubscriberId, task: Task) -> Option<Errand> {
        let enrolment = self.roster.get(id)?.enrolment.clone();
        Some(Errand { handle: enrolment.handle, subscriber: Some((id, Some(enrolment))), task })
    }

    fn waiting_messages(&self, log: &StoredLog) -> Result<u64> {
        let unsent =
            self.roster.holders().filter(|(_, its)| its.phase != Phase::Live).map(|(_, its)| its.enrolment.next).min();
        unsent.map_or(Ok(0), |unsent| Ok(log.extent_from(unsent)?.0))
    }

    fn set_alarm(&mut self, after: Duration, context: &mut Context<Self>) {
        let due = self.node.now().plus(after);
        if self.alarm.is_none_or(|(set_for, _)| due < set_for) {
            let handle = context.notify_later(Request::Trim, after);
            self.alarm.replace((due, handle)).map(|(_, old)| context.cancel_future(old));
        }
    }

    /// It also takes up what has been put off, and gives up those that have lapsed for too long.
    fn trim(&mut self, options: TopicOptions, context: &mut Context<Self>) -> Result<()> {
        let now = self.node.now();

        for (handle, id) in std::mem::take(&mut self.put_off) {
            id.iter().try_for_each(|id| self.reload(*id, true))?;
            self.mail.insert(handle);
        }
        let expired = self
            .roster
            .holders()
            .filter(|(_, its)| its.enrolment.lapsed.is_some_and(|since| now.since(since) >= GRACE));
        self.mail.extend(expired.map(|(_, its)| its.enrolment.handle));

        let (log, kept_from) =
            (self.log()?, position_at(Timestamp(now.0.saturating_sub(options.retention.as_millis() as u64) + 1)));
        // A request that waits may be from before any of these messages.
        let has_mail = log.snapshot.count(&keys::ready_count(self.key.database, self.key.id))? > 0;
        let Some(mut batch) =
            log.trim(if has_mail { 0 } else { self.roster.needed_from().min(kept_from) }, options.keeps_last)?
        else {
            if let (_, Some(oldest)) = log.extent_from(log.trimmed_through() + 1)? {
                self.set_alarm(oldest.plus(options.retention).since(now).clamp(TRIMMING[0], TRIMMING[1]), context);
            }
            return Ok(());
        };
        let entry = catalog_entry(self.key.database, Kind::Service, self.key.id.0);
        if let Some(stored) = log.snapshot.get(&entry)? {
            batch.require(entry, Some(stored));
            self.node.kernel.commit(batch)?;
            self.set_alarm(Duration::ZERO, context);
        }
        Ok(())
    }
}
