//! The ConversationGroup actor: one for each group in use.
//!
//! It grants the group's lock, is the only writer of its endpoints' inbound halves, and keeps its queue told whether
//! and how urgently the group has something to read. [`state`] has the rules of the lock, and [`crate::dialog`] those
//! of the endpoints. All else that it knows is in the store, so an idle one can be stopped.

mod edit;
mod endpoints;
mod lock;
mod marks;
mod state;

use std::sync::Arc;

use actix::{Actor, Context, Handler};
use duologue_txn::fatal::Result;
use duologue_txn::locks::{Deadlock, Ticket};
use duologue_txn::random::HashMap;
use duologue_txn::{DatabaseId, Error as TxnError, TransactionId};
use smallvec::smallvec;
use tokio::sync::oneshot;

use super::Address;
use super::queue::{self, Answer, Queue, Reader};
use super::{GroupKey, GroupRef, Node, Origin, Pending};
use crate::dialog::{Admitted, Endpoint, Envelope, Outbound};
use crate::ids::{BrokerGuid, GroupId, Handle, ServiceId};
use state::Group;

pub(crate) use edit::Event;
pub use lock::GroupLockReport;
pub(crate) use lock::{Grant, GroupLock};
pub(crate) use state::{Handles, News, Offer};

pub(crate) struct Addressed {
    pub request: Request,
    pub this: GroupRef,
}

impl actix::Message for Addressed {
    type Result = ();
}

pub(crate) enum Request {
    Lock(LockRequest),
    /// The queue has picked this group for a reader.
    Claim(Reader),
    /// The holder's uncommitted half of an endpoint, so that it is not offered what it has already taken.
    Progress {
        handle: Handle,
        outbound: Option<Box<Outbound>>,
        pending: Pending,
    },
    Release {
        transaction: TransactionId,
        changed: Handles,
        pending: Pending,
    },
    Arrive(Box<Delivery>),
    Update {
        handle: Handle,
        event: Event,
        pending: Pending,
    },
    /// A message has arrived for an endpoint that the holder is moving to this group.
    Rank(Handle),
    /// The group's queue is another, or has yet to hear of it.
    Publish(Pending),
    /// Its queue has too many groups to keep them all in memory, and has let go of this one.
    Shelve,
    /// It is about to be stopped.
    Tidy,
    ReportLock(oneshot::Sender<Option<GroupLockReport>>),
}

impl Request {
    fn needs_unread(&self) -> bool {
        match self {
            Self::Lock(request) => request.conversations > 0,
            Self::Claim(_) | Self::Progress { .. } | Self::Rank(_) | Self::Publish(_) => true,
            Self::Release { .. } | Self::Arrive(_) | Self::Update { .. } | Self::ReportLock(_) => false,
            Self::Shelve | Self::Tidy => false,
        }
    }
}

pub(crate) struct LockRequest {
    pub ticket: Ticket,
    /// How many of the conversations with unread messages to list in the grant.
    pub conversations: usize,
    /// Otherwise the answer is at once a grant or a time-out.
    pub waits: bool,
    /// The conversation that the lock is wanted for. If that leaves the group, the answer is no grant.
    pub sake: Option<Handle>,
    pub reply: oneshot::Sender<Result<Option<Grant>, TxnError>>,
}

/// A run that its service has admitted.
pub(crate) struct Delivery {
    pub handle: Handle,
    pub broker: BrokerGuid,
    pub envelope: Envelope,
    pub admitted: Admitted,
    /// The endpoint to open if there is none, and the version of the catalog that it was planned from.
    pub opening: Option<Box<(Endpoint, u64)>>,
    pub origin: Origin,
}

pub(crate) struct ConversationGroup {
    node: Arc<Node>,
    database: DatabaseId,
    id: GroupId,
    /// Known once an endpoint has been read.
    service: Option<ServiceId>,
    group: Group<LockRequest>,
    /// Whether `group` has all the conversations with unread messages. Finding them takes a scan, which a group that
    /// is only sent on, or ended once it has been read, never needs.
    is_loaded: bool,
    uncommitted: HashMap<Handle, Outbound>,
    /// The endpoints that have kept their attention records with nothing to read.
    lingering: Handles,
    last_grant: Option<GroupLockReport>,
}

impl Actor for ConversationGroup {
    type Context = Context<Self>;
}

impl Handler<Addressed> for ConversationGroup {
    type Result = ();

    fn handle(&mut self, Addressed { request, this }: Addressed, _: &mut Context<Self>) {
        let mut awaited = Pending::default();
        if request.needs_unread() {
            let outcome = self.load(None);
            self.node.kernel.stop_if(outcome);
        }
        this.note_unread(self.group.unread());
        let mut outcome = Ok(());
        match request {
            Request::Lock(request) => outcome = self.lock(request, this),
            Request::Claim(reader) => self.claim(reader, this),
            Request::Shelve => outcome = self.shelve(),
            Request::Tidy => outcome = self.tidy(),
            Request::Progress { handle, outbound, pending } => {
                (outcome, awaited) = (self.progress(handle, outbound), pending)
            }
            Request::Release { transaction, changed, pending } => {
                (outcome, awaited) = (self.release(transaction, &changed, this, &pending), pending);
            }
            Request::Arrive(delivery) => outcome = self.arrive(delivery),
            Request::Update { handle, event, pending } => {
                (outcome, awaited) = (self.update(handle, event, &pending), pending)
            }
            Request::Rank(handle) => outcome = self.rank_from_store(handle),
            Request::Publish(pending) => {
                self.group.forget_published();
                awaited = pending;
            }
            Request::ReportLock(reply) => drop(reply.send(self.group.holder().and(self.last_grant))),
        }
        self.node.kernel.stop_if(outcome);
        self.publish();
        // Only now, so that whoever awaits the request finds the queue told.
        drop(awaited);
    }
}

impl ConversationGroup {
    pub fn new(node: Arc<Node>, (database, id): GroupKey) -> Self {
        let (group, uncommitted) = Default::default();
        Self {
            node,
            database,
            id,
            service: None,
            group,
            is_loaded: false,
            uncommitted,
            lingering: Handles::new(),
            last_grant: None,
        }
    }

    fn lock(&mut self, request: LockRequest, this: GroupRef) -> Result<()> {
        let transaction = request.ticket.transaction;
        let Err(holder) = self.group.try_lock(transaction) else {
            self.grant_request(request, this);
            return Ok(());
        };
        let outbound = request.sake.map(|handle| self.node.endpoints.outbound(&self.node.store, self.database, handle));
        if outbound.transpose()?.flatten().is_some_and(|outbound| outbound.group != self.id) {
            drop(request.reply.send(Ok(None)));
        } else if !request.waits {
            drop(request.reply.send(Err(TxnError::LockTimeout)));
        } else if let Err(Deadlock) = self.node.kernel.waits().block(request.ticket, smallvec![holder]) {
            drop(request.reply.send(Err(TxnError::Deadlock)));
        } else {
            self.group.retain_waiters(|waiter| !waiter.reply.is_closed());
            self.group.wait(transaction, request);
        }
        Ok(())
    }

    fn grant_request(&mut self, request: LockRequest, this: GroupRef) {
        drop(request.reply.send(Ok(Some(self.grant(request.ticket.transaction, request.conversations, this)))));
    }

    fn grant(&mut self, transaction: TransactionId, conversations: usize, this: GroupRef) -> Grant {
        self.publish();
        if self.last_grant.is_none_or(|last| last.holder != transaction) {
            self.last_grant = Some(GroupLockReport { group: self.id, holder: transaction, since: self.node.now() });
        }
        let conversations = self.group.conversations(conversations);
        Grant { id: self.id, lock: GroupLock::new(this, transaction), conversations }
    }

    fn claim(&mut self, reader: Reader, this: GroupRef) {
        let conversation = reader.wanted.conversation();
        if self.group.claim(reader.transaction, conversation) {
            let grant = self.grant(reader.transaction, reader.reply.conversations, this);
            reader.reply.answer(Answer::Granted(grant));
        } else {
            self.publish();
            let found_nothing = conversation.is_some() && !self.group.has_unread(conversation);
            reader.reply.queue.clone().do_send(queue::Request::Declined { reader, found_nothing });
        }
    }

    fn progress(&mut self, handle: Handle, outbound: Option<Box<Outbound>>) -> Result<()> {
        match outbound {
            Some(outbound) => self.uncommitted.insert(handle, *outbound),
            None => self.uncommitted.remove(&handle),
        };
        self.rank_from_store(handle)
    }

    /// Takes in the outcome of the holder's transaction and unlocks, with nothing in between.
    fn release(
        &mut self,
        transaction: TransactionId,
        changed: &Handles,
        this: GroupRef,
        pending: &Pending,
    ) -> Result<()> {
        if self.group.release(transaction) || !changed.is_empty() {
            for handle in std::mem::take(&mut self.uncommitted).into_keys() {
                self.rank_from_store(handle)?;
            }
        }
        for &handle in changed {
            self.update(handle, Event::Released, pending)?;
        }
        if !self.lingering.is_empty() {
            this.note_untidy();
        }
        self.group.retain_waiters(|waiter| !waiter.reply.is_closed());
        if let Some(next) = self.group.pass_on() {
            self.node.kernel.waits().unblock(next.ticket);
            for waiter in self.group.waiters() {
                // The new holder waits for nobody, so this closes no cycle.
                let _ = self.node.kernel.waits().block(waiter.ticket, smallvec![next.ticket.transaction]);
            }
            self.grant_request(next, this);
        }
        Ok(())
    }

    fn publish(&mut self) {
        if let Some(news) = self.group.news()
            && let Some((service, queue)) = self.queue()
        {
            queue.do_send(queue::Request::News { group: self.id, service, news });
        }
    }

    fn queue(&self) -> Option<(ServiceId, Address<Queue>)> {
        let queue = self.node.catalog().database(self.database).ok()?.services.get(self.service?)?.queue;
        Some((self.service?, self.node.queue((self.database, queue))))
    }
}
