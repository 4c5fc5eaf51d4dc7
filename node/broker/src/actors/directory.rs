//! The actors' addresses. An actor starts when it is first asked for, and stops when its last address is dropped
//! or the kernel closes.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use actix::dev::channel::{AddressReceiver, channel};
use actix::{Actor, Addr, ArbiterHandle, Context};
use duologue_governor::{Mutex, pause};
use duologue_txn::random::HashMap;
use duologue_txn::{DatabaseId, ObjectId};

use super::group::{self, ConversationGroup};
use super::queue::{self, Queue};
use super::router::Router;
use super::service::Service;
use super::timers::Timers;
use super::topic::Topic;
use super::transmission::{self, TransmissionQueue};
use super::{Node, Pending};
use crate::catalog::CatalogChanges;
use crate::ids::{GroupId, ServiceId};
use crate::records::topics::TopicKey;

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
    topics: Addresses<TopicKey, Topic>,
    groups: Mutex<Groups>,
}

/// Shared, since each copy of an `Addr` takes two allocations.
pub(crate) type Address<A> = Arc<Addr<A>>;
type Addresses<K, A> = Mutex<HashMap<K, Address<A>>>;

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
                let group = &self.by_key[&next];
                if group.is_in_use() || group.take_reprieve() || group.begins_to_tidy() {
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
    /// It has left records in the store that it is to delete before it stops.
    is_untidy: AtomicBool,
}

impl GroupRef {
    pub fn tell(&self, request: group::Request) {
        self.0.actor.do_send(group::Addressed { request, this: self.clone() });
    }

    pub fn note_unread(&self, conversations: usize) {
        self.0.reprieves.store(conversations / UNREAD_PER_REPRIEVE, Relaxed);
    }

    pub fn note_untidy(&self) {
        self.0.is_untidy.store(true, Relaxed);
    }

    fn begins_to_tidy(&self) -> bool {
        self.0.is_untidy.swap(false, Relaxed).then(|| self.tell(group::Request::Tidy)).is_some()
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
            topics: Mutex::default(),
            groups: Mutex::default(),
        }
    }
}

impl Node {
    pub fn router(self: &Arc<Self>) -> Address<Router> {
        self.router_of(DatabaseId::MSDB)
    }

    pub fn router_of(self: &Arc<Self>, sender: DatabaseId) -> Address<Router> {
        self.address(&self.directory.routers, sender, self.directory.place_of(sender), |node, _, _| Router::new(node))
    }

    pub fn service(self: &Arc<Self>, database: DatabaseId, service: ServiceId) -> Address<Service> {
        self.address(&self.directory.services, database, (database, service), |node, key, _| Service::new(node, key))
    }

    pub fn queue(self: &Arc<Self>, key: QueueKey) -> Address<Queue> {
        self.address(&self.directory.queues, key.0, key, |node, key, _| Queue::new(node, key))
    }

    pub fn transmission_queue(self: &Arc<Self>, database: DatabaseId) -> Address<TransmissionQueue> {
        self.address(&self.directory.transmission_queues, database, database, TransmissionQueue::new)
    }

    pub fn timers(self: &Arc<Self>, database: DatabaseId) -> Address<Timers> {
        self.address(&self.directory.timers, database, database, |node, key, _| Timers::new(node, key))
    }

    /// `None` once it has been dropped.
    pub fn topic(self: &Arc<Self>, database: DatabaseId, id: ServiceId) -> Option<Address<Topic>> {
        self.catalog().database(database).ok()?.services.get(id)?;
        Some(
            self.address(&self.directory.topics, database, TopicKey { database, id }, |node, key, _| {
                Topic::new(node, key)
            }),
        )
    }

    pub fn group(self: &Arc<Self>, key: GroupKey) -> GroupRef {
        let mut groups = self.directory.groups.lock();
        if let Some(group) = groups.by_key.get(&key) {
            return group.clone();
        }
        let (actor, mailbox) = mailbox();
        self.start(key.0, mailbox, move |node| ConversationGroup::new(node, key));
        let group =
            GroupRef(Arc::new(Started { actor, reprieves: AtomicUsize::new(0), is_untidy: AtomicBool::new(false) }));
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
    pub fn set_holding(&self, database: DatabaseId, actor: Option<Address<TransmissionQueue>>) {
        let mut holding = self.directory.holding.lock();
        match actor {
            Some(actor) => holding.insert(database, actor),
            None => holding.remove(&database),
        };
    }

    /// Tells the actors whose decisions depend on what has changed, and lets those of dropped objects stop.
    pub fn announce_catalog(self: &Arc<Self>, changes: &CatalogChanges, pending: &Pending) {
        let (directory, catalog) = (&self.directory, self.catalog());
        for (key, service) in &changes.queues {
            let changed = || queue::Request::CatalogChanged(*service, pending.clone());
            directory.queues.lock().get(key).inspect(|actor| actor.do_send(changed()));
            pause();
        }
        // Only now, since a dropped queue must first hear of the services that have left it.
        for &(key @ (database, id), _) in &changes.queues {
            if catalog.database(database).and_then(|database| database.queue(id)).is_err() {
                directory.queues.lock().remove(&key);
            }
            pause();
        }
        for key @ &(database, id) in &changes.dropped_services {
            directory.services.lock().remove(key);
            directory.topics.lock().remove(&TopicKey { database, id });
        }
        for database in &changes.buried_databases {
            directory.transmission_queues.lock().remove(database);
            directory.holding.lock().remove(database);
            directory.timers.lock().remove(database);
        }
        changes.reset_databases.iter().for_each(|database| self.tend_letters(*database));
        if changes.may_mend_holds {
            self.retry_holds();
            self.cluster.note_catalog_change();
        }
    }

    pub fn retry_holds(&self) {
        self.holding().iter().for_each(|actor| actor.do_send(transmission::Request::CatalogChanged));
    }

    /// The transmission queues that hold messages.
    pub fn holding(&self) -> Vec<Address<TransmissionQueue>> {
        self.directory.holding.lock().values().cloned().collect()
    }

    /// `new` is also given the actor's own address, which does not keep it running.
    fn address<K, A>(
        self: &Arc<Self>,
        addresses: &Addresses<K, A>,
        database: DatabaseId,
        key: K,
        new: fn(Arc<Self>, K, Weak<Addr<A>>) -> A,
    ) -> Address<A>
    where
        K: Copy + Eq + Hash + Send + 'static,
        A: Actor<Context = Context<A>>,
    {
        let start = || {
            let (address, mailbox) = mailbox();
            let address = Arc::new(address);
            let own = Arc::downgrade(&address);
            self.start(database, mailbox, move |node| new(node, key, own));
            address
        };
        addresses.lock().entry(key).or_insert_with(start).clone()
    }

    /// What `Actor::start_in_arbiter` does, but on a fiber, so that a handler can pause and wait for the disk.
    fn start<A: Actor<Context = Context<A>>>(
        self: &Arc<Self>,
        database: DatabaseId,
        mailbox: AddressReceiver<A>,
        new: impl FnOnce(Arc<Self>) -> A + Send + 'static,
    ) {
        let node = self.clone();
        self.directory.arbiter_of(database).spawn_fn(move || {
            node.kernel.clone().spawn(Context::with_receiver(mailbox).into_future(new(node)));
        });
    }
}

fn mailbox<A: Actor>() -> (Addr<A>, AddressReceiver<A>) {
    let (address, mailbox) = channel(MAILBOX_CAPACITY);
    (Addr::new(address), mailbox)
}
