//! Nodes with one database each. A service has a queue of the same name.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use duologue_broker::catalog::{AcceptAll, Definition, QueueOptions, RouteOptions};
use duologue_broker::*;
use duologue_governor::Mutex;
use duologue_store::sim::{Image, SimDisk};
use duologue_store::{Clock, Options, Store};
use duologue_transport::{BoxFuture, Caller, Lane, LinkError, Network, PeerAddress, TrustLevel};
use duologue_txn::catalog::{Namespace, ObjectName};
use duologue_txn::{DatabaseId, Kernel, ObjectId, SchemaId};
use futures_util::FutureExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep, timeout};

pub const DB: DatabaseId = DatabaseId(5);
pub const MINUTE: Duration = Duration::from_secs(60);

/// Time passes only while every task waits, so a sleep lets all that can happen do so, and a hang fails at once.
pub fn simulate(test: impl Future<Output = ()>) {
    duologue_governor::do_without_workers();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    actix_rt::System::with_tokio_rt(runtime).block_on(async { timeout(600 * MINUTE, test).await.expect("it hangs") });
}

struct RuntimeClock(Instant);

impl Clock for RuntimeClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 31) + self.monotonic()
    }

    fn monotonic(&self) -> Duration {
        self.0.elapsed()
    }
}

/// Delays, reorders and loses requests and responses.
pub struct Wires {
    brokers: Mutex<HashMap<PeerAddress, Broker>>,
    random: Mutex<StdRng>,
    pub loss: Mutex<f64>,
    /// As the link to a peer of version 1 does.
    pub takes_prefaces_off: Mutex<bool>,
    /// Of all requests so far.
    pub bytes_sent: AtomicUsize,
    /// For a test to deliver late.
    pub last_request: Mutex<Bytes>,
    clock: Arc<RuntimeClock>,
}

impl Wires {
    pub fn new(seed: u64, loss: f64) -> Arc<Self> {
        let (random, clock) = (StdRng::seed_from_u64(seed).into(), Arc::new(RuntimeClock(Instant::now())));
        Arc::new(Self {
            brokers: Mutex::default(),
            random,
            loss: loss.into(),
            takes_prefaces_off: false.into(),
            bytes_sent: 0.into(),
            last_request: Mutex::default(),
            clock,
        })
    }

    async fn carry_from(&self, store: &Store) -> Result<(), LinkError> {
        let delay = || Duration::from_millis(self.random.lock().random_range(0..8));
        sleep(delay()).await;
        store.sync().map_err(|_| LinkError::NoAnswer)?;
        sleep(delay()).await;
        if self.random.lock().random_bool(*self.loss.lock()) { Err(LinkError::NoAnswer) } else { Ok(()) }
    }
}

struct Link(Arc<Wires>, Store);

impl Network for Link {
    fn request(
        &self,
        _: Lane,
        to: &PeerAddress,
        _: TrustLevel,
        mut payload: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        let (wires, store, to) = (self.0.clone(), self.1.clone(), to.clone());
        if *wires.takes_prefaces_off.lock() {
            duologue_transport::preface::take(&mut payload);
        }
        wires.bytes_sent.fetch_add(payload.len(), Ordering::Relaxed);
        *wires.last_request.lock() = payload.clone();
        Box::pin(async move {
            wires.carry_from(&store).await?;
            let peer = wires.brokers.lock().get(&to).cloned().ok_or(LinkError::NoAnswer)?;
            let response = peer.peer_handler().handle(&Caller::unnamed(TrustLevel::Cluster), payload).await;
            wires.carry_from(peer.store()).await.map(|()| response).map_err(LinkError::in_flight)
        })
    }
}

fn options() -> Options {
    Options { background: false, segment_bytes: 64 << 10, ..Options::default() }
}

#[derive(Clone)]
pub struct Node {
    pub broker: Broker,
    name: &'static str,
    disk: Arc<SimDisk>,
    wires: Arc<Wires>,
}

impl Node {
    /// With the services `client` and `server`.
    pub async fn alone() -> Self {
        Self::create(&Wires::new(0, 0.0), "alone", &["client", "server"], None).await
    }

    /// The node of the service `client`, and that of `server`.
    pub async fn pair(wires: &Arc<Wires>) -> [Self; 2] {
        let client = Self::create(wires, "client", &["client"], Some("server")).await;
        [client, Self::create(wires, "server", &["server"], Some("client")).await]
    }

    pub async fn create(wires: &Arc<Wires>, name: &'static str, services: &[&str], peer: Option<&str>) -> Self {
        let node = Self::open(name, Arc::new(SimDisk::new(wires.random.lock().random())), wires.clone());
        let node = node.await;
        let mut setup = node.begin();
        assert_eq!(setup.create_database("shop").await.unwrap(), DB);
        for service in services {
            let name = ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, service);
            let queue = setup.create_object(DB, name, Definition::Queue(QueueOptions::default())).await.unwrap();
            setup.create_service(DB, service, queue, &["DEFAULT"]).await.unwrap();
        }
        if let Some(peer) = peer {
            let (service, address) = (Some(peer.to_owned()), format!("QUIC://{peer}"));
            setup.create_route(DB, peer, RouteOptions { service, address, ..RouteOptions::default() }).await.unwrap();
        }
        setup.commit().await.unwrap();
        node.sync();
        node
    }

    async fn open(name: &'static str, disk: Arc<SimDisk>, wires: Arc<Wires>) -> Self {
        let store = disk.open_store(wires.clock.clone(), options()).unwrap();
        let link = Arc::new(Link(wires.clone(), store.clone()));
        let broker = Broker::open(store, link, Arc::new(AcceptAll)).await.unwrap();
        wires.brokers.lock().insert(name.parse().unwrap(), broker.clone());
        Self { broker, name, disk, wires }
    }

    pub fn sync(&self) {
        self.broker.store().sync().unwrap();
    }

    pub async fn crash(&mut self) {
        self.assert_running();
        self.broker.kernel().close();
        self.disk.crash();
        *self = Self::open(self.name, self.disk.clone(), self.wires.clone()).await;
    }

    /// The first start is cut short after so many turns, with all that it has done by then on disk.
    pub async fn go_back_in_two_starts(&mut self, copy: &Image, turns: usize) {
        self.broker.kernel().close();
        self.disk.put_back(copy);
        self.disk.crash();
        let store = self.disk.open_store(self.wires.clock.clone(), options()).unwrap();
        let (kernel, link) = (Kernel::open(store.clone()), Arc::new(Link(self.wires.clone(), store.clone())));
        let mut start =
            Box::pin(Broker::open_on(vec![actix_rt::Arbiter::current()], kernel.clone(), link, Arc::new(AcceptAll)));
        assert!((0..turns).all(|_| (&mut start).now_or_never().is_none()), "the start has ended");
        kernel.close();
        store.sync().unwrap();
        self.disk.crash();
        *self = Self::open(self.name, self.disk.clone(), self.wires.clone()).await;
    }

    pub fn copy(&self) -> Image {
        self.sync();
        self.disk.image()
    }

    pub async fn go_back_to(&mut self, copy: &Image) {
        self.broker.kernel().close();
        self.disk.put_back(copy);
        self.crash().await;
    }

    /// Each as its cause and body, and a `?` if it may have arrived.
    pub fn dead_letters(&self) -> Vec<String> {
        let letters = self.begin().inspect(DB).dead_letters(LetterId(0)).map(Result::unwrap);
        let text = |letter: DeadLetter| {
            let doubt = if letter.may_have_arrived { "?" } else { "" };
            format!("{} {}{doubt}", letter.failure.cause.code(), String::from_utf8_lossy(&letter.body))
        };
        letters.map(text).collect()
    }

    /// Takes the node off the network until its next crash.
    pub fn unplug(&self) {
        self.wires.brokers.lock().remove(&self.name.parse().unwrap());
    }

    pub fn begin(&self) -> Transaction {
        self.broker.begin()
    }

    pub fn queue(&self, name: &str) -> ObjectId {
        self.broker.catalog().database(DB).unwrap().object_named(Namespace::OBJECTS, SchemaId::DBO, name).unwrap().id
    }

    pub async fn alter_queue(&self, name: &str, options: QueueOptions) {
        let mut transaction = self.begin();
        transaction.alter_object(DB, self.queue(name), Definition::Queue(options)).await.unwrap();
        transaction.commit().await.unwrap();
    }

    pub async fn begin_dialog(&self, dialog: NewDialog<'_>) -> Handle {
        let mut transaction = self.begin();
        let handle = transaction.begin_dialog(DB, dialog).await.unwrap();
        transaction.commit().await.map(|()| handle).unwrap()
    }

    pub async fn send(&self, handle: Handle, body: &[u8]) {
        let mut transaction = self.begin();
        transaction.send(DB, &[handle], "DEFAULT", body).await.unwrap();
        transaction.commit().await.unwrap();
    }

    /// Does nothing if the endpoint is gone.
    pub async fn end(&self, handle: Handle, ending: Ending) {
        let (mut transaction, fault) = (self.begin(), Fault { code: 42, description: "no".to_owned() });
        let outcome = match ending {
            Ending::Cleanup => transaction.clean_up_conversation(DB, handle).await,
            _ => transaction.end_conversation(DB, handle, (ending == Ending::Error).then_some(&fault)).await,
        };
        assert!(matches!(outcome, Ok(()) | Err(Error::UnknownHandle(_))), "{outcome:?}");
        transaction.commit().await.unwrap();
    }

    /// One committed RECEIVE.
    pub async fn receive(&self, queue: &str, filter: Filter, patience: Patience) -> Result<Vec<QueuedMessage>> {
        let mut transaction = self.begin();
        let messages = receive(&mut transaction, self.queue(queue), filter, usize::MAX, patience).await?;
        transaction.commit().await.map(|()| messages)
    }

    /// What one RECEIVE gives at once.
    pub async fn read(&self, queue: &str) -> Vec<String> {
        texts(&self.receive(queue, Filter::Any, Patience::None).await.unwrap())
    }

    /// The handles of a new dialog's initiator, which is here, and of its target. Its one message has been read.
    pub async fn converse(&self, server: &Self, dialog: NewDialog<'_>) -> (Handle, Handle) {
        let initiator = self.begin_dialog(dialog).await;
        self.send(initiator, b"hello").await;
        (initiator, server.receive("server", Filter::Any, Patience::ForEver).await.unwrap()[0].endpoint.handle)
    }

    pub fn endpoint(&self, handle: Handle) -> Option<Endpoint> {
        self.begin().inspect(DB).endpoint(handle).unwrap()
    }

    pub fn state(&self, handle: Handle) -> &'static str {
        self.endpoint(handle).map_or("gone", |endpoint| endpoint.state().code())
    }

    fn assert_running(&self) {
        let failure = futures_util::FutureExt::now_or_never(self.broker.kernel().failure());
        assert!(failure.is_none(), "{failure:?}");
    }

    /// The byte after a key's database is its space. The catalog and its counters come before those of
    /// dialogs, and dead letters and histories after them.
    pub fn assert_no_dialog_records(&self, case: &str) {
        self.assert_running();
        while self.broker.store().maintain().unwrap() {}
        let rows = self.broker.store().snapshot().prefix(&DB.0.to_be_bytes());
        let spaces: Vec<u8> = rows.map(|row| row.unwrap().0[4]).filter(|space| (3..=18).contains(space)).collect();
        assert!(spaces.is_empty(), "{case}: {} has records left in the spaces {spaces:?}", self.name);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Plain,
    Error,
    Cleanup,
}

pub fn dialog() -> NewDialog<'static> {
    let (from_service, to_service) = ("client", "server");
    NewDialog {
        from_service,
        to_service,
        to_broker: None,
        contract: "DEFAULT",
        related: None,
        lifetime: None,
        wants_encryption: false,
        opener: Some(Opener::SA),
    }
}

pub async fn receive(
    transaction: &mut Transaction,
    queue: ObjectId,
    filter: Filter,
    top: usize,
    patience: Patience,
) -> Result<Vec<QueuedMessage>> {
    let peeked = transaction.peek(DB, queue, filter, top, patience).await?;
    let messages = peeked.messages.clone();
    transaction.take(peeked).map(|()| messages)
}

/// A message's body, `end`, `timer`, or an Error's code.
pub fn texts(messages: &[QueuedMessage]) -> Vec<String> {
    let text = |message: &QueuedMessage| match message.message_type {
        MessageTypeId::END_DIALOG => "end".to_owned(),
        MessageTypeId::DIALOG_TIMER => "timer".to_owned(),
        MessageTypeId::ERROR => {
            let xml: String = message.body.iter().step_by(2).map(|byte| char::from(*byte)).collect();
            xml.split("Code>").nth(1).unwrap().trim_end_matches("</").to_owned()
        }
        _ => String::from_utf8(message.body.to_vec()).unwrap(),
    };
    messages.iter().map(text).collect()
}
