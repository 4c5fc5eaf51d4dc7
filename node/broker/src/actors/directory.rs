//! The actors' addresses. An actor starts when it is first asked for, and stops when its last address is dropped
//! or the kernel closes.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use actix::{Actor, Addr, ArbiterHandle, Context};
use duologue_governor::{Mutex, pause};
use duologue_txn::random::HashMap;
use duologue_txn::{DatabaseId, ObjectId};

use super::group::{self, ConversationGroup};
use super::queue::{self, Queue};
use super::router::Router;
use super::service::Service;
use super::timers::Timers;
use super::transmission::{self, TransmissionQueue};
use super::{Node, Pending};
use crate::catalog::CatalogChanges;
use crate::ids::{GroupId, ServiceId};

pub(crate) type GroupKey = (DatabaseId, GroupId);
pub(crate) type QueueKey = (DatabaseId, ObjectId);

/// Idle groups are stopped once there are this many.
const IDLE_GROUPS_KEPT: usize = 4096;
/// Each new group looks at no more of the others than this. Stopping a great many at once would hold the arbiter.
const GROUPS_SWEPT: usize = 4;
/// An idle group is spared once for each so many of its unread conversations, which it would have to read again.
const UNREAD_PER_REPRIEVE: usize = 256;
/// actix's default. Nothing here waits for room in a mailbox.
const MAILBOX_CAPACITY: usize = 16;

pub(crate) struct Directory {
    pub arbiters: Vec<ArbiterHandle>,
    /// By the place of its arbiter. The first also takes what other nodes send.
    routers: Addresses<usize, Router>,
    services: Addresses<(DatabaseId, ServiceId), Service>,
    queues: Addresses<QueueKey, Queue>,
    transmission_queues: Addresses<DatabaseId, TransmissionQueue>,
    /// Those of them that hold messages.
    holding: Addresses<DatabaseId, TransmissionQueue>,
    timers: Addresses<DatabaseId, Timers>,
    groups: Mutex<Groups>,
}

type Addresses<K, A> = Mutex<HashMap<K, Addr<A>>>;

#[derive(Default)]
struct Groups {
    by_key: HashMap<GroupKey, GroupRef>,
    /// The same keys, in the order in which they are swept.
    round: VecDeque<GroupKey>,
}

impl Groups {
    fn insert(&mut self, key: GroupKey, group: GroupRef) {
        for _ in 0..GROUPS_SWEPT {
            if self.round.len() >= IDLE_GROUPS_KEPT
                && let Some(next) = self.round.pop_front()
            {
                if self.by_key[&next].is_in_use() || self.by_key[&next].take_reprieve() {
                    self.round.push_back(next);
                } else {
                    self.by_key.remove(&next);
                }
            }
        }
        self.by_key.insert(key, group);
        self.round.push_back(key);
    }
}

/// Keeps a group's actor running. Every lock, waiter and message for the group holds one, so an actor that only the
/// directory refers to is idle, and two actors never serve one group.
#[derive(Clone)]
pub(crate) struct GroupRef(Arc<Started>);

struct Started {
    actor: Addr<ConversationGroup>,
    reprieves: AtomicUsize,
}

impl GroupRef {
    pub fn tell(&self, request: group::Request) {
        self.0.actor.do_send(group::Addressed { request, this: self.clone() });
    }

    pub fn note_unread(&self, conversations: usize) {
        self.0.reprieves.store(conversations / UNREAD_PER_REPRIEVE, Relaxed);
    }

    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    fn take_reprieve(&self) -> bool {
        self.0.reprieves.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}

impl Directory {
    pub fn arbiter_of(&self, database: DatabaseId) -> &ArbiterHandle {
        &self.arbiters[self.place_of(database)]
    }

    /// The system databases and the first of the others share the first arbiter.
    fn place_of(&self, database: DatabaseId) -> usize {
        usize::try_from(database.0 - DatabaseId::MSDB.0 - 1).unwrap_or(0) % self.arbiters.len()
    }

    pub fn new(arbiters: Vec<ArbiterHandle>) -> Self {
        Self {
            arbiters,
            routers: Mutex::default(),
            services: Mutex::default(),
            queues: Mutex::default(),
            transmission_queues: Mutex::default(),
            holding: Mutex::default(),
            timers: Mutex::default(),
            groups: Mutex::default(),
        }
    }
}

impl Node {
    pub fn router(self: &Arc<Self>) -> Addr<Router> {
        self.router_of(DatabaseId::MSDB)
    }

    pub fn router_of(self: &Arc<Self>, sender: DatabaseId) -> Addr<Router> {
        self.address(&self.directory.routers, sender, self.directory.place_of(sender), |node, _| Router::new(node))
    }

    pub fn service(self: &Arc<Self>, database: DatabaseId, service: ServiceId) -> Addr<Service> {
        self.address(&self.directory.services, database, (database, service), Service::new)
    }

    pub fn queue(self: &Arc<Self>, key: QueueKey) -> Addr<Queue> {
        self.address(&self.directory.queues, key.0, key, Queue::new)
    }

    pub fn transmission_queue(self: &Arc<Self>, database: DatabaseId) -> Addr<TransmissionQueue> {
        self.address(&self.directory.transmission_queues, database, database, TransmissionQueue::new)
    }

    pub fn timers(self: &Arc<Self>, database: DatabaseId) -> Addr<Timers> {
        self.address(&self.directory.timers, database, database, Timers::new)
    }

    pub fn group(self: &Arc<Self>, key: GroupKey) -> GroupRef {
        let mut groups = self.directory.groups.lock();
        if let Some(group) = groups.by_key.get(&key) {
            return group.clone();
        }
        let actor = self.start(key.0, key, ConversationGroup::new);
        let group = GroupRef(Arc::new(Started { actor, reprieves: AtomicUsize::new(0) }));
        groups.insert(key, group.clone());
        group
    }

    pub fn groups_in_use(&self, database: DatabaseId) -> Vec<GroupRef> {
        let groups = self.directory.groups.lock();
        let in_use = groups.by_key.iter().filter(|(key, group)| key.0 == database && group.is_in_use());
        in_use.map(|(_, group)| group.clone()).collect()
    }

    pub fn announce_room(&self) {
        self.directory.holding.lock().values().for_each(|actor| actor.do_send(transmission::Request::RoomMade));
    }

    /// A transmission queue says whether it has anything that a change elsewhere could set free.
    pub fn set_holding(&self, database: DatabaseId, actor: Option<Addr<TransmissionQueue>>) {
        let mut holding = self.directory.holding.lock();
        match actor {
            Some(actor) => holding.insert(database, actor),
            None => holding.remove(&database),
        };
    }

    /// Tells the actors whose decisions depend on what has changed, and lets those of dropped objects stop.
    pub fn announce_catalog(self: &Arc<Self>, changes: &CatalogChanges, pending: &Pending) {
        let (directory, catalog) = (&self.directory, self.catalog());
        for &(key @ (database, id), service) in &changes.queues {
            let mut queues = directory.queues.lock();
            queues.get(&key).inspect(|actor| actor.do_send(queue::Request::CatalogChanged(service, pending.clone())));
            if catalog.database(database).and_then(|database| database.queue(id)).is_err() {
                queues.remove(&key);
            }
            drop(queues);
            pause();
        }
        for key in &changes.dropped_services {
            directory.services.lock().remove(key);
        }
        for database in &changes.buried_databases {
            directory.transmission_queues.lock().remove(database);
            directory.holding.lock().remove(database);
            directory.timers.lock().remove(database);
        }
        changes.reset_databases.iter().for_each(|database| self.tend_letters(*database));
        if changes.may_mend_holds {
            directory.holding.lock().values().for_each(|actor| actor.do_send(transmission::Request::CatalogChanged));
        }
    }

    fn address<K, A>(
        self: &Arc<Self>,
        addresses: &Addresses<K, A>,
        database: DatabaseId,
        key: K,
        new: fn(Arc<Self>, K) -> A,
    ) -> Addr<A>
    where
        K: Copy + Eq + Hash + Send + 'static,
        A: Actor<Context = Context<A>>,
    {
        addresses.lock().entry(key).or_insert_with(|| self.start(database, key, new)).clone()
    }

    fn start<K: Send + 'static, A: Actor<Context = Context<A>>>(
        self: &Arc<Self>,
        database: DatabaseId,
        key: K,
        new: fn(Arc<Self>, K) -> A,
    ) -> Addr<A> {
        let node = self.clone();
        // What `Actor::start_in_arbiter` does, but on a fiber, so that a handler can pause and wait for the disk.
        let (address, mailbox) = actix::dev::channel::channel(MAILBOX_CAPACITY);
        self.directory.arbiter_of(database).spawn_fn(move || {
            node.kernel.clone().spawn(Context::with_receiver(mailbox).into_future(new(node, key)));
        });
        Addr::new(address)
    }
}
