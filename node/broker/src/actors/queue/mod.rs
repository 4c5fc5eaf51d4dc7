//! The Queue actor: one for each queue. It matches readers with the groups that have offered themselves, and sends
//! each match on to the group, which has the last word on its lock. [`state`] has the rules.

mod state;

use std::sync::Arc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use smallvec::SmallVec;
use tokio::sync::oneshot;

pub(crate) use state::Wanted;
use state::{Decision, Line};

use super::QueueKey;
use super::group::{self, Grant, News};
use crate::catalog::{Definition, QueueOptions};
use crate::dialog::Rank;
use crate::node::{Node, Pending};
use crate::{DatabaseId, Error, GroupId, LockMode, ObjectId, Result, ServiceId, Transaction, TransactionId};

pub(crate) type Reader = state::Reader<Reply>;

pub(crate) struct Reply {
    /// How many of the conversations with unread messages to list in the grant.
    pub conversations: usize,
    /// [`Node::moves`] before the reader looked up the group of its conversation.
    pub moves: u64,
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
    /// What the store says is waiting, when the node starts.
    Seed(Vec<(GroupId, ServiceId, Rank)>),
    /// A transaction that received messages has ended.
    Outcome {
        is_committed: bool,
        pending: Pending,
    },
    CatalogChanged(Pending),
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
    services: SmallVec<[ServiceId; 2]>,
    is_stopping: bool,
}

impl Actor for Queue {
    type Context = Context<Self>;
}

impl Handler<Request> for Queue {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        let decision = match request {
            Request::Take { reader, .. } | Request::Declined { reader, .. } if self.is_stopping => {
                return reader.reply.answer(Answer::Stopped);
            }
            // It was not yet in the line to be told, if its conversation has moved.
            Request::Take { reader, .. } | Request::Declined { reader, .. } if self.may_have_moved(&reader) => {
                return reader.reply.answer(Answer::Retry);
            }
            Request::Take { reader, catalog_version } if catalog_version != self.node.catalog().version() => {
                return reader.reply.answer(Answer::Retry);
            }
            Request::Take { reader, .. } => self.line.arrive(reader),
            Request::Declined { reader, .. } if reader.reply.sender.is_closed() || !self.is_enabled() => {
                return reader.reply.answer(Answer::Retry);
            }
            Request::Declined { reader, found_nothing } => self.line.come_back(reader, found_nothing),
            Request::Leave(transaction) => return drop(self.line.leave(transaction)),
            Request::News { group, service, news } if self.serves(service) => self.line.hear(group, service, news),
            Request::News { group, .. } => return self.send_elsewhere(group, Pending::default()),
            Request::Moved { group } => return self.dismiss(Some(group), || Answer::Retry),
            Request::Seed(groups) => return self.seed(groups),
            Request::Outcome { is_committed, pending } => return self.count(is_committed, pending, context),
            Request::CatalogChanged(pending) => return self.follow_catalog(&pending),
        };
        match decision {
            Some(Decision::Send(reader, group)) => {
                self.node
                    .group((self.database, group))
                    .tell(group::Request::Claim { reader, queue: context.address() });
            }
            Some(Decision::Nothing(reader)) => reader.reply.answer(Answer::Nothing),
            None => {}
        }
    }
}

impl Queue {
    pub fn new(node: Arc<Node>, (database, id): QueueKey) -> Self {
        Self { node, database, id, line: Line::default(), services: SmallVec::new(), is_stopping: false }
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
            self.services.push(service);
        }
        self.services.contains(&service)
    }

    fn seed(&mut self, groups: Vec<(GroupId, ServiceId, Rank)>) {
        for (group, service, rank) in groups {
            if self.serves(service) {
                self.line.seed(group, service, rank);
            }
        }
    }

    fn send_elsewhere(&self, group: GroupId, pending: Pending) {
        self.node.group((self.database, group)).tell(group::Request::Publish(pending));
    }

    fn dismiss(&mut self, group: Option<GroupId>, answer: fn() -> Answer) {
        self.line.dismiss(group).into_iter().for_each(|reader| reader.reply.answer(answer()));
    }

    fn follow_catalog(&mut self, pending: &Pending) {
        if !self.is_enabled() {
            self.line.forgive_rollbacks();
            self.dismiss(None, || Answer::Retry);
        }
        for service in std::mem::take(&mut self.services) {
            if !self.serves(service) {
                for group in self.line.withdraw_service(service) {
                    self.send_elsewhere(group, pending.clone());
                }
            }
        }
    }

    fn count(&mut self, is_committed: bool, pending: Pending, context: &mut Context<Self>) {
        let counts = is_committed || self.options().is_some_and(|options| options.stops_on_poison);
        if !counts || !self.line.count_outcome(is_committed) || self.is_stopping {
            return;
        }
        self.is_stopping = true;
        self.dismiss(None, || Answer::Stopped);
        let switching_off = switch_off(self.node.clone(), self.database, self.id, pending);
        context.spawn(switching_off.into_actor(self).map(|outcome, queue, _| {
            queue.is_stopping = false;
            // A dropped queue needs no stopping, and one that lost a deadlock will be found poisoned again.
            if !matches!(outcome, Err(Error::Dropped(_) | Error::Deadlock)) {
                queue.node.stop_on_error(outcome);
            }
        }));
    }
}

async fn switch_off(node: Arc<Node>, database: DatabaseId, id: ObjectId, pending: Pending) -> Result<()> {
    let mut transaction = Transaction::new(node);
    transaction.set_lock_timeout(Some(std::time::Duration::ZERO));
    // The rollback that tipped the count waits to see the queue off, but not behind somebody's open DDL.
    let _pending = transaction.lock_object(database, id, LockMode::Exclusive).await.is_ok().then_some(pending);
    transaction.set_lock_timeout(None);
    let queue = transaction.lock_object(database, id, LockMode::Exclusive).await?;
    let options = QueueOptions { is_enabled: false, ..queue.as_queue().cloned().unwrap_or_default() };
    transaction.alter_object(database, id, Definition::Queue(options)).await?;
    transaction.commit().await?;
    tracing::warn!(queue = ?queue.name.name, database = database.0, "switched off after five rollbacks in a row");
    Ok(())
}
