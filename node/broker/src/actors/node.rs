//! What the actors and transactions of one node share: the kernel, the committed catalog and each other's addresses.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use actix::ArbiterHandle;
use duologue_store::Store;
use duologue_transport::Network;
use duologue_txn::catalog::CommittedCatalog;
use duologue_txn::fatal::Result;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Kernel, ObjectId, Serial, Timestamp};
use tokio::sync::{Semaphore, mpsc};

use super::Chore;
use super::chore::StartChore;
use super::directory::Directory;
use super::letter_notices::LetterNotices;
use super::queue::{self, ActivationTask};
use super::router::Inquiry;
use super::subscribers::Subscribers;
use crate::catalog::{Catalog, Database, Validator};
use crate::cluster::Cluster;
use crate::dialog::{Room, Run};
use crate::ids::ServiceId;
use crate::records::{EndpointCache, Histories, StoredState, keys};

const MOST_VALIDATIONS: usize = 64;
const MOST_IDLE_QUESTIONS: usize = 4096;

pub(crate) struct Node {
    pub kernel: Arc<Kernel>,
    /// The kernel's, for reading.
    pub store: Store,
    pub catalogs: Arc<CommittedCatalog<Catalog>>,
    pub network: Arc<dyn Network>,
    pub cluster: Arc<Cluster>,
    pub validator: Arc<dyn Validator>,
    pub directory: Directory,
    pub endpoints: EndpointCache,
    pub histories: Histories,
    pub letter_notices: LetterNotices,
    pub subscribers: Subscribers,
    /// Held by a commit from when it numbers what it publishes until that is in the store.
    pub publishing: tokio::sync::Mutex<()>,
    /// How many are open with configuration services.
    pub questions: AtomicUsize,
    /// For the runs whose bodies are validated off the arbiters.
    pub validations: Semaphore,
    /// For asking far sides whether their idle dialogs may end.
    pub idle_questions: Arc<Semaphore>,
    pub activation_orders: mpsc::UnboundedSender<ActivationTask>,
    /// Where the inquiries of other nodes go, once the engine has asked for them.
    pub inquiries: OnceLock<mpsc::UnboundedSender<Inquiry>>,
    /// Since the start, and committed.
    pub messages_sent: AtomicU64,
    pub messages_received: AtomicU64,
    moves: AtomicU64,
    has_shelved: AtomicBool,
    start_chore: StartChore,
}

/// What a [`Node`] is made from.
pub(crate) struct NodeParts {
    pub arbiters: Vec<ArbiterHandle>,
    pub kernel: Arc<Kernel>,
    pub network: Arc<dyn Network>,
    pub validator: Arc<dyn Validator>,
    pub activation_orders: mpsc::UnboundedSender<ActivationTask>,
    pub start_chore: StartChore,
}

impl Node {
    pub fn new(parts: NodeParts) -> Result<Arc<Self>> {
        let NodeParts { arbiters, kernel, network, validator, activation_orders, start_chore } = parts;
        let (catalog, guarded) = (Catalog::load(&kernel.store().snapshot())?, network.clone());
        let admit_guests = move |before: &Catalog, after: &Catalog| {
            let guests = after.guests();
            if guests != before.guests() {
                guarded.admit(guests);
            }
        };
        let catalogs = CommittedCatalog::new(catalog, Box::new(admit_guests));
        let node = Arc::new(Self {
            store: kernel.store().clone(),
            cluster: Cluster::open(kernel.clone(), network.clone(), catalogs.clone())?,
            catalogs,
            messages_sent: AtomicU64::new(0),
            messages_received: AtomicU64::new(0),
            histories: Histories::new(kernel.clone()),
            kernel,
            network,
            validator,
            directory: Directory::new(arbiters),
            endpoints: EndpointCache::default(),
            letter_notices: LetterNotices::default(),
            subscribers: Subscribers::default(),
            publishing: Default::default(),
            questions: AtomicUsize::new(0),
            validations: Semaphore::new(MOST_VALIDATIONS),
            idle_questions: Arc::new(Semaphore::new(MOST_IDLE_QUESTIONS)),
            activation_orders,
            inquiries: OnceLock::new(),
            moves: AtomicU64::new(0),
            has_shelved: AtomicBool::new(false),
            start_chore,
        });
        let closing = Arc::downgrade(&node);
        node.kernel.on_close(move || closing.upgrade().iter().for_each(|node| node.letter_notices.log_all()));
        Ok(node)
    }

    pub fn now(&self) -> Timestamp {
        self.kernel.now()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalogs.get()
    }

    pub fn stored_state(&self) -> StoredState<'_> {
        let Self { store, endpoints, histories, .. } = self;
        StoredState {
            store,
            catalog: self.catalog(),
            endpoints,
            histories,
            serials: self.kernel.serials(),
            now: self.now(),
        }
    }

    /// Rises before a queue is told that a conversation has left a group.
    pub fn moves(&self) -> u64 {
        self.moves.load(Ordering::Acquire)
    }

    pub fn count_move(&self) {
        self.moves.fetch_add(1, Ordering::AcqRel);
    }

    /// False if no group is on a shelf, which spares each the search for that.
    pub fn has_shelved(&self) -> bool {
        self.has_shelved.load(Ordering::Acquire)
    }

    pub fn note_shelving(&self) {
        self.has_shelved.store(true, Ordering::Release);
    }

    pub fn next_serial(&self) -> Result<Serial> {
        self.kernel.serials().take_one()
    }

    /// Runs `work` beside the actors of this arbiter. Its failure stops the node.
    pub fn spawn(&self, work: impl Future<Output = Result<()>> + 'static) {
        let kernel = self.kernel.clone();
        self.kernel.spawn(async move { kernel.stop_if(work.await) });
    }

    pub fn order(self: &Arc<Self>, chore: Chore) {
        (self.start_chore)(self, chore);
    }

    /// `None` if the service's queue has no limit. One that a run may fill is told, so that it calls its senders back.
    pub fn room(self: &Arc<Self>, database: DatabaseId, service: ServiceId) -> Result<Option<Room>> {
        let catalog = self.catalog();
        let limited = catalog.broker_of(database).and_then(|database| {
            let (queue, options) = database.queue(database.services.get(service)?.queue).ok()?;
            Some((database, queue, options.max_messages?))
        });
        let Some((database, queue, limit)) = limited else { return Ok(None) };
        let messages = limit.saturating_sub(self.ready_messages(database, queue.id)?);
        if messages < Run::MAX_MESSAGES as u64 {
            self.queue((database.id, queue.id)).do_send(queue::Request::FoundFull);
        }
        Ok(Some(Room { queue: queue.name.name.clone(), messages }))
    }

    pub fn ready_messages(&self, database: &Database, queue: ObjectId) -> Result<u64> {
        database.services_of(queue).map(|service| self.store.count(&keys::ready_count(database.id, service.id))).sum()
    }
}
