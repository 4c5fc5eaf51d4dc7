//! Opening a node's broker on a kernel, and what is asked of it outside any transaction.

pub mod backup;
mod health;
mod inquiry;
mod stored_work;
mod subscribing;

use std::sync::Arc;

use actix::{Arbiter, ArbiterHandle};
use duologue_governor::Mutex;
use duologue_store::Store;
use duologue_transport::{ConnectionReport, Gate, Handler, Listening, Network, PeerReport};
use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, Fatal, Kernel, Timestamp, record};
use futures_util::future::BoxFuture;
pub use health::{QueueHealth, Traffic};
pub use inquiry::{Denial, OpenerRights};
use stored_work::StoredWork;
use tokio::sync::{mpsc, oneshot};

use crate::actors::queue::{self, ActivationTask, MonitorReport};
use crate::actors::router::{self, ForwardedMessage, PeerHandler};
use crate::actors::{Chore, Node, NodeParts, Pending};
use crate::catalog::{Catalog, Listeners, NodeEndpoint, Validator};
use crate::chores;
use crate::cluster::Cluster;
use crate::error::Error;
use crate::transaction::{LastingLocks, Transaction};

/// One node's broker. It can be used from any arbiter, and lives until its kernel is closed.
#[derive(Clone)]
pub struct Broker(Arc<Node>, ActivationOrders);

/// Until the engine takes them.
type ActivationOrders = Arc<Mutex<Option<mpsc::UnboundedReceiver<ActivationTask>>>>;

impl Broker {
    /// Opens a kernel of its own. The actors run on the current arbiter.
    pub async fn open(store: Store, network: Arc<dyn Network>, validator: Arc<dyn Validator>) -> Result<Self, Error> {
        Self::open_on(vec![Arbiter::current()], Kernel::open(store), network, validator).await
    }

    /// Spreads the databases over the arbiters, of which there must be at least one. Messages that were waiting start to
    /// flow at once.
    pub async fn open_on(
        arbiters: Vec<ArbiterHandle>,
        kernel: Arc<Kernel>,
        network: Arc<dyn Network>,
        validator: Arc<dyn Validator>,
    ) -> Result<Self, Error> {
        let (activation_orders, ordered) = mpsc::unbounded_channel();
        let node = Node::new(NodeParts {
            arbiters,
            kernel,
            network,
            validator,
            activation_orders,
            start_chore: chores::start,
        })?;
        let broker = Self(node, Arc::new(Mutex::new(Some(ordered))));
        let position = broker.0.store.tail().0;
        broker.catalog().brokers().try_for_each(|database| broker.0.histories.wake_database(database.id, position))?;
        if broker.catalog().database(DatabaseId::MASTER).is_err() {
            let mut transaction = Transaction::for_chore(broker.0.clone());
            transaction.create_system_databases().await?;
            transaction.commit().await?;
        }
        let (catalog, snapshot) = (broker.catalog(), broker.0.store.snapshot());
        broker.0.network.admit(catalog.guests());
        backup::discard_unfinished_restores(&broker.0, &snapshot)?;
        let mut stored_work = Vec::new();
        for database in catalog.brokers() {
            stored_work.push(StoredWork::read(&broker.0, database).await?);
        }
        stored_work.iter_mut().for_each(|work| work.load_transmission_queue(&broker.0));
        let (pending, published) = Pending::awaited();
        stored_work.into_iter().try_for_each(|work| work.resume(&broker.0, &snapshot, &pending))?;
        drop(pending);
        published.await;
        let node = broker.0.clone();
        broker.0.kernel.spawn(async move {
            let mut seen = node.cluster.register().map(|register| register.revision);
            loop {
                seen = Some(node.cluster.register_when(|register| Some(register.revision) != seen).await.revision);
                node.retry_holds();
            }
        });
        broker.0.order(Chore::TendSubscribers);
        broker.0.kernel.spawn(chores::topics::check_now_and_then(broker.0.clone()));
        Ok(broker)
    }

    /// What the stored endpoint asks of the network, which must start so before the broker is opened.
    pub fn stored_listening(store: &Store) -> Result<Listening> {
        let endpoint = store.get(&NodeEndpoint::key())?.map(|value| record::decode(&value)).transpose()?;
        Ok(NodeEndpoint::listening(endpoint.as_ref()))
    }

    /// Where the database's actors run, and so where its work is cheapest.
    pub fn arbiter_of(&self, database: DatabaseId) -> &ArbiterHandle {
        self.0.directory.arbiter_of(database)
    }

    pub fn arbiters(&self) -> &[ArbiterHandle] {
        &self.0.directory.arbiters
    }

    pub fn begin(&self) -> Transaction {
        Transaction::new(self.0.clone())
    }

    pub fn lasting_locks(&self) -> LastingLocks {
        LastingLocks::new(duologue_txn::Transaction::begin(self.0.kernel.clone(), self.0.catalogs.clone()))
    }

    /// The latest committed catalog.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog()
    }

    pub fn catalog_version(&self) -> u64 {
        self.0.catalogs.version()
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.0.cluster
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.0.kernel
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn now(&self) -> Timestamp {
        self.0.now()
    }

    /// The procedures to run for activation. Only the first caller gets them.
    pub fn activation_tasks(&self) -> Option<mpsc::UnboundedReceiver<ActivationTask>> {
        self.1.lock().take()
    }

    /// The monitors of all queues that have one, in every database.
    pub async fn monitors(&self) -> Result<Vec<MonitorReport>> {
        let mut asked = Vec::new();
        for database in self.catalog().databases().filter(|database| database.options.is_broker_enabled) {
            for queue in
                database.queues().filter(|queue| queue.definition.as_queue().is_some_and(|its| its.is_monitored()))
            {
                let (reply, report) = oneshot::channel();
                self.0.queue((database.id, queue.id)).do_send(queue::Request::Report(reply));
                asked.push(report);
            }
        }
        futures_util::future::try_join_all(asked).await.map_err(|_| Fatal::Stopped)
    }

    /// Sends the elements of an event in a transaction of its own, and does not wait for that.
    pub fn tell_listeners(&self, listeners: Listeners, elements: String) {
        self.0.order(Chore::TellListeners(listeners, elements));
    }

    /// What this node has passed on for others, and has no answer for yet.
    pub async fn forwarded_messages(&self) -> Result<Vec<ForwardedMessage>> {
        let (reply, messages) = oneshot::channel();
        self.0.router().do_send(router::Request::ListForwarded(reply));
        messages.await.map_err(|_| Fatal::Stopped)
    }

    /// The open connections to and from other nodes.
    pub fn connections(&self) -> Vec<ConnectionReport> {
        self.0.network.connections()
    }

    pub fn peers(&self) -> Vec<PeerReport> {
        self.0.network.peers()
    }

    pub fn is_certificate_revoked(&self) -> bool {
        self.0.network.is_revoked()
    }

    /// For the transport to pass other nodes' requests to.
    pub fn peer_handler(&self) -> Arc<dyn Handler> {
        Arc::new(PeerHandler(Arc::downgrade(&self.0)))
    }
}

/// Lets no frame leave the node before the log is durable up to its tail.
pub struct DurabilityGate(pub Store);

impl Gate for DurabilityGate {
    fn open(&self) -> BoxFuture<'static, ()> {
        let store = self.0.clone();
        Box::pin(async move { store.settled().await })
    }
}
