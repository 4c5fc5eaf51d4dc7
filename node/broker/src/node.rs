//! What the transactions and actors of one node share: the store, the committed catalog and each other's addresses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use actix::ArbiterHandle;
use duologue_store::{Batch, CommitError, Store};
use duologue_transport::Network;
use parking_lot::{Mutex, RwLock};
use smallvec::{SmallVec, smallvec};
use tokio::sync::{mpsc, oneshot, watch};

use crate::actors::Directory;
use crate::counters::Serials;
use crate::dialog::IdentityCache;
use crate::locks::{LockTable, WaitGraph};
use crate::{ActivationTask, BodyValidator, Catalog, Error, Inquiry, Result, Serial, Timestamp, TransactionId};

pub(crate) struct Node {
    pub store: Store,
    pub network: Arc<dyn Network>,
    pub validator: Arc<dyn BodyValidator>,
    pub directory: Directory,
    pub locks: Mutex<LockTable>,
    pub waits: WaitGraph,
    pub identities: IdentityCache,
    pub serials: Serials,
    /// How many are open with configuration services.
    pub questions: AtomicUsize,
    /// Held for writing across the append of any DDL, so that it changes together with the store.
    catalog: RwLock<Arc<Catalog>>,
    last_transaction: AtomicU64,
    moves: AtomicU64,
    /// Gone once the node is closed.
    task_orders: Mutex<Option<mpsc::UnboundedSender<ActivationTask>>>,
    /// Until the layer above takes it.
    pub tasks: Mutex<Option<mpsc::UnboundedReceiver<ActivationTask>>>,
    /// Takes the inquiries of other nodes.
    pub examiner: Mutex<Option<mpsc::UnboundedSender<Inquiry>>>,
    is_closed: AtomicBool,
    failure: watch::Sender<Option<Arc<Error>>>,
}

impl Node {
    pub fn new(
        arbiters: Vec<ArbiterHandle>,
        store: Store,
        network: Arc<dyn Network>,
        validator: Arc<dyn BodyValidator>,
    ) -> Result<Self> {
        let (task_orders, tasks) = mpsc::unbounded_channel();
        Ok(Self {
            catalog: RwLock::new(Arc::new(Catalog::load(&store.snapshot())?)),
            store,
            network,
            validator,
            directory: Directory::new(arbiters),
            locks: Mutex::default(),
            waits: WaitGraph::default(),
            identities: IdentityCache::default(),
            serials: Serials::default(),
            questions: AtomicUsize::new(0),
            last_transaction: AtomicU64::new(0),
            moves: AtomicU64::new(0),
            task_orders: Mutex::new(Some(task_orders)),
            tasks: Mutex::new(Some(tasks)),
            examiner: Mutex::new(None),
            is_closed: AtomicBool::new(false),
            failure: watch::Sender::new(None),
        })
    }

    pub fn now(&self) -> Timestamp {
        self.store.clock().now().into()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    pub fn next_transaction_id(&self) -> TransactionId {
        TransactionId(self.last_transaction.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Rises before a queue is told that a conversation has left a group.
    pub fn moves(&self) -> u64 {
        self.moves.load(Ordering::Acquire)
    }

    pub fn count_move(&self) {
        self.moves.fetch_add(1, Ordering::AcqRel);
    }

    pub fn next_serial(&self) -> Result<Serial> {
        self.serials.take(&self.store, 1).map(Serial)
    }

    /// False if a precondition did not hold.
    pub fn commit(&self, batch: Batch) -> Result<bool> {
        if self.is_closed() {
            return Err(Error::Stopped);
        }
        try_commit(&self.store, batch)
    }

    /// Commits only if the catalog is still the one that the batch was planned from.
    pub fn commit_under(&self, catalog_version: u64, batch: Batch) -> Result<bool> {
        let catalog = self.catalog.read();
        Ok(catalog.version() == catalog_version && self.commit(batch)?)
    }

    /// Gives the catalog as it was before.
    pub fn commit_ddl(&self, batch: Batch, change: impl FnOnce(&Catalog) -> Catalog) -> Result<Arc<Catalog>> {
        let mut catalog = self.catalog.write();
        let changed = Arc::new(change(&catalog));
        self.commit(batch)?;
        let guests = changed.guests();
        if guests != catalog.guests() {
            self.network.admit(guests);
        }
        Ok(std::mem::replace(&mut catalog, changed))
    }

    /// An actor has nobody to return an error to, and cannot go on without the store: the node must stop.
    pub fn stop_on_error(&self, outcome: Result<()>) {
        if let Err(error) = outcome
            && !self.is_closed()
        {
            self.failure.send_replace(Some(Arc::new(error)));
            self.close();
        }
    }

    pub async fn failure(&self) -> Arc<Error> {
        let failure = self.failure.subscribe().wait_for(Option::is_some).await.map(|failure| failure.clone());
        failure.ok().flatten().unwrap_or_else(|| Arc::new(Error::Stopped))
    }

    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
        self.directory.clear();
        self.task_orders.lock().take();
        self.tasks.lock().take();
        self.examiner.lock().take();
    }

    pub fn order_task(&self, task: ActivationTask) {
        if let Some(orders) = &*self.task_orders.lock() {
            drop(orders.send(task));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }
}

/// False if a precondition did not hold.
pub(crate) fn try_commit(store: &Store, batch: Batch) -> Result<bool> {
    match store.commit(batch) {
        Ok(_) => Ok(true),
        Err(CommitError::Conflict) => Ok(false),
        Err(CommitError::Store(error)) => Err(error.into()),
    }
}

/// Travels with work that someone awaits. The wait ends when the last copy has been dropped. The default is for work
/// that nobody awaits.
#[derive(Clone, Default)]
pub(crate) struct Pending(SmallVec<[Arc<oneshot::Sender<()>>; 1]>);

impl Pending {
    pub fn awaited() -> (Self, impl Future<Output = ()> + Send) {
        let (sender, receiver) = oneshot::channel();
        (Self(smallvec![Arc::new(sender)]), async { receiver.await.unwrap_or(()) })
    }
}

impl FromIterator<Self> for Pending {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|each| each.0).collect())
    }
}
