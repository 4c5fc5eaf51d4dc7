//! The Queue actor: one for each queue. It matches readers with the groups that have offered themselves, and sends
//! each match on to the group, which has the last word on its lock. [`state`] has the rules, and
//! [`monitor`] those of activation.

mod activation;
mod catches;
mod monitor;
mod overflow;
mod poison;
mod report;
mod rests;
mod state;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use activation::ActivationTask;
use actix::{Actor, AsyncContext, Context, Handler, SpawnHandle};
use catches::Catches;
use duologue_governor::pause;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::random::HashSet;
use duologue_txn::{DatabaseId, ObjectId, Timestamp, TransactionId};
use monitor::Monitor;
pub use monitor::MonitorState;
pub(crate) use poison::{FailedReceive, Groups};
use poison::{Parked, Poison, Remedy};
pub use report::{MonitorReport, QueueActivity};
pub(crate) use state::Wanted;
use state::{Decision, Line};
use tokio::sync::oneshot;

use super::group::{self, Grant, News};
use super::{Address, Chore, Node, Pending, QueueKey};
use crate::catalog::{Object, QueueOptions, TOPICS_QUEUE};
use crate::ids::{GroupId, ServiceId};
use crate::records::{Parking, keys};

pub(crate) type Reader = state::Reader<Reply>;

pub(crate) struct Reply {
    /// How many of the conversations with unread messages to list in the grant.
    pub conversations: usize,
    /// [`Node::moves`] before the reader looked up the group of its conversation.
    pub moves: u64,
    /// Where a group that declines sends the reader back to.
    pub queue: Address<Queue>,
    pub sender: oneshot::Sender<Answer>,
}

impl Reply {
    /// If the reader has gone, the grant's guard is dropped with the answer.
    pub fn answer(self, answer: Answer) {
        drop(self.sender.send(answer));
    }
}

pub(crate) enum Answer {
    Granted(Grant),
    Nothing,
    /// The reader is to look at the catalog and its conversation again.
    Retry,
    /// The queue is being stopped for a poison message.
    Stopped,
}

pub(crate) enum Request {
    /// The reader found the queue on in the committed catalog of this version.
    Take {
        reader: Reader,
        catalog_version: u64,
    },
    Declined {
        reader: Reader,
        found_nothing: bool,
    },
    Leave(TransactionId),
    News {
        group: GroupId,
        service: ServiceId,
        news: News,
    },
    /// A conversation has left the group.
    Moved {
        group: GroupId,
    },
    /// The groups that were called up from the shelf have all answered.
    Called,
    /// A transaction that received messages has committed.
    Committed {
        messages: u64,
        groups: Groups,
    },
    /// The group's records of parking and resting are gone.
    Resumed(GroupId),
    RestsOver,
    /// A message has found the queue at its MAX_MESSAGES.
    FoundFull,
    RolledBack {
        failed: Box<FailedReceive>,
        pending: Pending,
    },
    /// A RECEIVE has completed. Only a queue that has a monitor is told.
    Received {
        found_none: bool,
    },
    /// The chore that was to switch it off is over.
    Stopped,
    ProcedureEnded {
        has_run: bool,
        has_failed: bool,
        received_before: u64,
    },
    ProcedureFailed(Arc<str>),
    ProcedureCaught(Arc<str>),
    Report(oneshot::Sender<MonitorReport>),
    ReportActivity(oneshot::Sender<QueueActivity>),
    /// The queue has been altered, or this service has joined or left it.
    CatalogChanged(Option<ServiceId>, Pending),
}

impl actix::Message for Request {
    type Result = ();
}

pub(crate) struct Queue {
    node: Arc<Node>,
    database: DatabaseId,
    id: ObjectId,
    line: Line<Reply>,
    /// The services whose groups may be on offer.
    services: HashSet<ServiceId>,
    is_calling: bool,
    /// What has come meanwhile, and needs the head of the line.
    put_off: VecDeque<Request>,
    poison: Poison,
    rests: rests::Rests,
    is_stopping: bool,
    has_been_full: bool,
    /// The parts that are counted here. The others are filled in for a report.
    activity: QueueActivity,
    monitor: Monitor,
    catches: Catches,
    /// The queue's catalog entry, while it has a monitor.
    monitored: Option<Arc<Object>>,
    alarm: Option<(Timestamp, SpawnHandle)>,
}

impl Actor for Queue {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.follow_options();
        if let Ok(database) = self.node.catalog().database(self.database) {
            database.services_of(self.id).for_each(|service| _ = self.serves(service.id));
        }
        self.set_rest_alarm(context);
        let outcome = self.balance(context);
        self.node.kernel.stop_if(outcome);
    }
}

impl Handler<Request> for Queue {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        if self.is_calling && request.needs_head_of_line() {
            return self.put_off.push_back(request);
        }
        self.take_up(request, context);
        while !self.is_calling
            && let Some(request) = self.put_off.pop_front()
        {
            self.take_up(request, context);
        }
    }
}

impl Queue {
    fn take_up(&mut self, request: Request, context: &mut Context<Self>) {
        if self.monitored.is_some() && self.line.has_idle_reader() {
            self.monitor.reader_waits(self.node.now());
        }
        // Whoever awaits a change of the catalog is to find the monitor's readers ordered.
        let _pending = if let Request::CatalogChanged(_, pending) = &request { Some(pending.clone()) } else { None };
        self.decide(request, context);
        self.set_rest_alarm(context);
        let outcome = self.balance(context);
        self.node.kernel.stop_if(outcome);
        if !self.is_calling {
            self.look(context);
        }
    }

    fn decide(&mut self, request: Request, context: &mut Context<Self>) {
        let named = match &request {
            Request::Take { reader, .. } | Request::Declined { reader, found_nothing: false } => reader.wanted.group(),
            _ => None,
        };
        let decision = match request {
            Request::Take { reader, .. } | Request::Declined { reader, .. } if self.is_stopping => {
                return reader.reply.answer(Answer::Stopped);
            }
            // It was not yet in the line to be told, if its conversation has moved.
            Request::Take { reader, .. } | Request::Declined { reader, .. } if self.may_have_moved(&reader) => {
                return reader.reply.answer(Answer::Retry);
            }
            Request::Take { reader, catalog_version } if catalog_version != self.node.catalogs.version() => {
                return reader.reply.answer(Answer::Retry);
            }
            Request::Take { reader, .. } => self.line.arrive(reader),
            Request::Declined { reader, .. } if reader.reply.sender.is_closed() || !self.is_enabled() => {
                return reader.reply.answer(Answer::Retry);
            }
            Request::Declined { reader, found_nothing } => self.line.come_back(reader, found_nothing),
            Request::Leave(transaction) => return drop(self.line.leave(transaction)),
            Request::News { group, service, news } if self.serves(service) => self.line.hear(group, service, news),
            Request::News { group, .. } => return self.call(group, Pending::default()),
            Request::Moved { group } => return self.dismiss(Some(group), || Answer::Retry),
            Request::Called => return self.is_calling = false,
            Request::Committed { messages, groups } => {
                self.count_commit(messages, &groups);
                let outcome = self.forget_rests(&groups);
                return self.node.kernel.stop_if(outcome);
            }
            Request::RestsOver => return self.end_due_rests(),
            Request::Resumed(group) => {
                self.poison.forgive(group);
                self.rests.remove(group);
                self.line.resume(group)
            }
            Request::Stopped => return self.is_stopping = false,
            Request::FoundFull => return self.has_been_full = true,
            Request::RolledBack { failed, pending } => {
                let outcome = self.count_rollback(*failed, pending, context);
                return self.node.kernel.stop_if(outcome);
            }
            Request::Received { found_none } => return self.monitor.received(found_none, self.node.now()),
            Request::ProcedureEnded { has_run, has_failed, received_before } => {
                return self.procedure_ended(has_run, has_failed, received_before);
            }
            Request::ProcedureFailed(text) => {
                self.activity.is_activation_failing = true;
                return self.note_failure(text);
            }
            Request::ProcedureCaught(text) => {
                let outcome = self.procedure_caught(text);
                return self.node.kernel.stop_if(outcome);
            }
            Request::ReportActivity(reply) => {
                return self.node.kernel.stop_if(self.report_activity().map(|it| drop(reply.send(it))));
            }
            Request::Report(reply) => return drop(reply.send(self.report())),
            Request::CatalogChanged(None, _) => return self.follow_options(),
            Request::CatalogChanged(Some(service), pending) => return self.follow_service(service, &pending),
        };
        self.carry_out(decision, named);
    }

    /// `named` is the group that a reader has just asked for.
    fn carry_out(&self, decision: Option<Decision<Reply>>, named: Option<GroupId>) {
        match decision {
            Some(Decision::Send(reader, group)) => {
                self.node.group((self.database, group)).tell(group::Request::Claim(reader))
            }
            Some(Decision::Nothing(reader)) => reader.reply.answer(Answer::Nothing),
            // The group that it waits for may have gone to the shelf since it looked.
            None => named
                .filter(|group| self.line.horizon.is_some() && !self.line.is_on_offer(*group))
                .into_iter()
                .for_each(|group| self.call(group, Pending::default())),
        }
    }

    pub fn new(node: Arc<Node>, (database, id): QueueKey) -> Self {
        Self {
            node,
            database,
            id,
            line: Line::default(),
            services: HashSet::default(),
            is_calling: false,
            put_off: VecDeque::new(),
            poison: Poison::new((database, id)),
            rests: Default::default(),
            is_stopping: false,
            has_been_full: false,
            activity: QueueActivity::default(),
            monitor: Monitor::default(),
            catches: Catches::default(),
            monitored: None,
            alarm: None,
        }
    }

    fn count_commit(&mut self, messages: u64, groups: &[(GroupId, ServiceId)]) {
        self.activity.messages_received += messages;
        self.node.messages_received.fetch_add(if self.id == TOPICS_QUEUE { 0 } else { messages }, Relaxed);
        self.activity.last_commit = self.node.now();
        self.catches = Catches::default();
        self.poison.committed(groups);
        self.monitor.receive_committed();
        if std::mem::take(&mut self.has_been_full) {
            self.node.announce_room();
        }
    }

    fn count_rollback(&mut self, failed: FailedReceive, pending: Pending, context: &Context<Self>) -> Result<()> {
        let Some(options) = self.options() else { return Ok(()) };
        self.poison.forget_groups_unless(|group| self.line.is_on_offer(group));
        match self.poison.rolled_back(&failed, &options, &self.node.store, self.node.now())? {
            Remedy::SwitchOff if !self.is_stopping => {
                self.is_stopping = true;
                self.poison.start_again();
                self.dismiss(None, || Answer::Stopped);
                let queue = (self.database, self.id);
                self.node.order(Chore::SwitchOffQueue { queue, failed, pending, actor: context.address() });
            }
            Remedy::SetAside { batch, parked, resting } => {
                self.node.kernel.commit(*batch)?;
                resting.into_iter().for_each(|(group, service, until)| self.rest(group, service, until));
                for Parked { group, service, parking: Parking { attempts, last_error, .. }, is_new } in parked {
                    if is_new {
                        let (database, queue) = (self.database.0, self.id.0);
                        tracing::warn!(database, queue, %group, attempts, ?last_error, "a conversation group is parked");
                    }
                    self.rests.remove(group);
                    self.line.park(group, service);
                }
            }
            Remedy::SwitchOff | Remedy::None => {}
        }
        Ok(())
    }

    fn load_parked(&mut self, service: ServiceId) -> Result<()> {
        for row in self.node.store.snapshot().prefix(&keys::service_parked(self.database, service)) {
            let key = row?.0;
            let mut fields = Fields::of(&key);
            self.line.park(GroupId(fields.int().and(fields.guid())?), service);
        }
        Ok(())
    }

    fn options(&self) -> Option<QueueOptions> {
        Some(self.node.catalog().database(self.database).ok()?.queue(self.id).ok()?.1.clone())
    }

    fn is_enabled(&self) -> bool {
        self.options().is_some_and(|options| options.is_enabled)
    }

    fn may_have_moved(&self, reader: &Reader) -> bool {
        reader.waits && reader.wanted.conversation().is_some() && reader.reply.moves != self.node.moves()
    }

    fn has_service(&self, service: ServiceId) -> bool {
        let catalog = self.node.catalog();
        let service = catalog.database(self.database).ok().and_then(|database| database.services.get(service));
        service.is_some_and(|service| service.queue == self.id)
    }

    fn serves(&mut self, service: ServiceId) -> bool {
        if !self.services.contains(&service) && self.has_service(service) {
            self.services.insert(service);
            self.line.horizon = Some(overflow::FRONT);
            let outcome = self.load_rests(service).and_then(|()| self.load_parked(service));
            self.node.kernel.stop_if(outcome);
        }
        self.services.contains(&service)
    }

    fn dismiss(&mut self, group: Option<GroupId>, answer: fn() -> Answer) {
        self.line.dismiss(group).into_iter().for_each(|reader| reader.reply.answer(answer()));
    }

    fn follow_options(&mut self) {
        self.follow_activation();
        self.line.reader_order = self.options().map(|options| options.reader_order).unwrap_or_default();
        if !self.is_enabled() {
            self.poison = Poison::new((self.database, self.id));
            self.dismiss(None, || Answer::Retry);
        }
    }

    fn follow_service(&mut self, service: ServiceId, pending: &Pending) {
        if self.has_service(service) {
            self.serves(service);
        } else if self.services.remove(&service) {
            // Its new queue may not be running, and has the shelved groups to call up.
            if let Some(moved) = self.node.catalog().broker_of(self.database).and_then(|its| its.services.get(service))
            {
                self.node
                    .queue((self.database, moved.queue))
                    .do_send(Request::CatalogChanged(Some(service), pending.clone()));
            }
            self.rests.remove_service(service);
            for group in self.line.withdraw_service(service) {
                self.call(group, pending.clone());
                pause();
            }
        }
    }
}
