//! A machine with a fake disk, whose process is started again whenever it ends, and a client's connection to it.

use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use actix_rt::Arbiter;
use duologue_broker::catalog::AcceptAll;
use duologue_broker::{Broker, DurabilityGate, Error, Result, Transaction};
use duologue_cluster_tests::Fate;
use duologue_store::sim::SimDisk;
use duologue_store::{Options, Position, Store, StoreError};
use duologue_transport::{Gate, NodeName, PeerAddress};
use duologue_txn::{Error as TxnError, Fatal, Kernel};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::network::Port;
use crate::trace::Event;
use crate::world::{Phase, World};

/// The disk counts as nearly full with less room than this.
pub const RESERVE_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeId {
    West,
    Middle,
    East,
}

impl NodeId {
    pub const ALL: [Self; 3] = [Self::West, Self::Middle, Self::East];

    pub fn host(self) -> &'static str {
        ["west", "middle", "east"][self as usize]
    }

    pub fn address(self) -> PeerAddress {
        self.host().parse().expect("it is a host")
    }

    pub fn name(self) -> NodeName {
        self.host().parse().expect("it is a name")
    }

    pub fn at(address: &PeerAddress) -> Self {
        Self::ALL.into_iter().find(|node| node.address() == *address).expect("routes lead only to the nodes")
    }

    pub fn named(name: &NodeName) -> Self {
        Self::ALL.into_iter().find(|node| node.name() == *name).expect("only the nodes are invited")
    }
}

/// The part of a process that stands between its broker and the outside.
#[derive(Clone)]
pub struct Life {
    gate: Arc<DurabilityGate>,
    end: CancellationToken,
}

impl Life {
    pub fn new(store: &Store, end: CancellationToken) -> Self {
        Self { gate: Arc::new(DurabilityGate(store.clone())), end }
    }

    /// `None` if the process ends first.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.end.cancelled() => None,
            outcome = work => Some(outcome),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_cancelled()
    }

    /// Waits until a packet may leave. `None` if the process ends first.
    pub async fn pass_gate(&self) -> Option<()> {
        self.run(self.gate.open()).await
    }
}

#[derive(Clone)]
pub struct Process {
    pub broker: Broker,
    pub life: Life,
}

/// Closes a kernel, and takes its process from the node.
struct Serving<'a>(&'a Node, Arc<Kernel>);

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        self.1.close();
        self.0.processes.lock().retain(|process| !process.broker.kernel().is_closed());
    }
}

pub struct Node {
    id: NodeId,
    pub disk: SimDisk,
    /// A set has one for each member that believes that it leads.
    processes: Mutex<Vec<Process>>,
    turn: AtomicUsize,
    started: Notify,
    /// Held while a set takes the place of the machine, whose faults then strike nothing.
    pub stand_in: tokio::sync::Mutex<()>,
}

impl Node {
    pub fn new(id: NodeId, seed: u64) -> Self {
        Self {
            id,
            disk: SimDisk::new(seed),
            processes: Mutex::default(),
            turn: 0.into(),
            started: Notify::new(),
            stand_in: Default::default(),
        }
    }

    pub fn process(&self) -> Option<Process> {
        let mut processes = self.processes.lock();
        processes.retain(|process| !process.life.end.is_cancelled());
        processes.get(self.turn.fetch_add(1, Ordering::Relaxed).checked_rem(processes.len())?).cloned()
    }

    /// Opens a broker on the store, and serves until that fails or this is dropped.
    pub async fn serve(&self, world: &Arc<World>, store: &Store, life: &Life) -> Result<(), Error> {
        let (port, kernel) =
            (Port { world: world.clone(), node: self.id, life: life.clone() }, Kernel::open(store.clone()));
        let _serving = Serving(self, kernel.clone());
        let broker = Broker::open_on(vec![Arbiter::current()], kernel, Arc::new(port), Arc::new(AcceptAll)).await?;
        world.weather.members.serve(self.id, &broker);
        self.processes.lock().push(Process { broker: broker.clone(), life: life.clone() });
        self.started.notify_waiters();
        Err(broker.kernel().failure().await.into())
    }

    pub async fn connect(&self) -> Process {
        loop {
            let started = self.started.notified();
            match self.process() {
                Some(process) => return process,
                None => started.await,
            }
        }
    }

    /// Commits if `work` gives true, and otherwise rolls back. Gives what a client would know.
    pub async fn transact(&self, world: &World, work: impl AsyncFnOnce(&mut Transaction) -> Result<bool>) -> Fate {
        let (Process { broker, life }, mut fate) = (self.connect().await, Fate::RolledBack);
        let attempt = life.run(async {
            let mut transaction = broker.begin();
            if work(&mut transaction).await? {
                fate = Fate::InDoubt;
                transaction.commit().await?;
                broker.store().settled().await;
                fate = Fate::Acknowledged;
            } else {
                transaction.rollback().await;
            }
            Ok(())
        });
        if let Some(Err(error)) = attempt.await {
            match error {
                Error::Txn(TxnError::DiskFull) => world.record(Event::NearlyFullDisk, self.id),
                Error::TransmissionQueueFull { .. } => world.record(Event::SendRefused, self.id),
                Error::QueueDisabled(_)
                | Error::Txn(
                    TxnError::Deadlock
                    | TxnError::Fatal(Fatal::Stopped | Fatal::Store(StoreError::Io { .. } | StoreError::Closed)),
                ) => {}
                error => world.complain(format!("a client of {:?} was told: {error}", self.id)),
            }
            world.pause(100..400).await;
        }
        if fate == Fate::InDoubt {
            world.record(Event::CommitInDoubt, self.id);
        }
        fate
    }

    /// Ends the process, if there is one. Only a kill spares what the disk has not synced.
    pub fn stop(&self, world: &World, cause: Event) {
        if self.stand_in.try_lock().is_ok()
            && let Some(process) = self.discard_process()
        {
            process.life.end.cancel();
            self.halt_disk(world, cause);
        }
    }

    /// The broker refers to the world through its network, so the world is not freed before this.
    pub fn discard_process(&self) -> Option<Process> {
        let processes = std::mem::take(&mut *self.processes.lock());
        processes.iter().for_each(|process| process.broker.kernel().close());
        processes.into_iter().next()
    }

    /// Keeps a process running, unless the data directory is found damaged.
    pub async fn supervise(&self, world: &Arc<World>) {
        loop {
            drop(self.stand_in.lock().await);
            match self.run_process(world).await.map_err(|error| (injected_fault(&error), error)) {
                Ok(()) => {}
                Err((Some(cause), _)) => {
                    self.discard_process();
                    self.halt_disk(world, cause);
                }
                Err((None, error)) => {
                    self.discard_process();
                    return world.complain(format!("{:?} stopped: {error}", self.id));
                }
            }
            world.pause(1..500).await;
            if world.strikes(0.15) {
                self.disk.stop_after(world.dice.number(0..10));
            }
        }
    }

    fn halt_disk(&self, world: &World, cause: Event) {
        world.record(cause, self.id);
        if matches!(cause, Event::PowerCut | Event::PowerCutInWrite) { self.disk.crash() } else { self.disk.kill() }
    }

    async fn run_process(&self, world: &Arc<World>) -> Result<(), Error> {
        let store = self.disk.open_store(Arc::new(world.clock), options())?;
        world.record(Event::Start, (self.id, store.tail().0));
        if store.torn_segment().is_some() {
            world.record(Event::TornRecordCut, self.id);
        }
        let life = Life::new(&store, CancellationToken::new());
        let _ends_on_return = life.end.clone().drop_guard();
        tokio::select! {
            biased;
            () = life.end.cancelled() => Ok(()),
            error = self.work_disk(world, &store) => Err(error.into()),
            outcome = self.serve(world, &store, &life) => outcome,
        }
    }

    /// Runs the syncer and the maintenance until the store fails. The disk stalls now and then, so that a crash finds
    /// commits that are visible and not durable.
    async fn work_disk(&self, world: &World, store: &Store) -> StoreError {
        let (mut syncer, mut checkpointed) = (pin!(store.clone().run_syncer()), self.checkpoint_position());
        loop {
            let spell = if world.phase() == Phase::Idle { 60_000..120_000 } else { 1..200 };
            if timeout(world.dice.duration(spell), &mut syncer).await.is_ok() {
                return store.failed().await;
            }
            world.pause(0..60).await;
            if let Err(error) = store.maintain() {
                return error;
            }
            if std::mem::replace(&mut checkpointed, self.checkpoint_position()) != checkpointed {
                world.record(Event::Checkpoint, self.id);
            }
        }
    }

    fn checkpoint_position(&self) -> Option<Position> {
        self.disk.engine().position().ok()
    }
}

/// Small, so that a short run fills segments, reuses them and makes checkpoints.
pub fn options() -> Options {
    Options {
        segment_bytes: 16 << 10,
        checkpoint_log_bytes: 24 << 10,
        reserve_bytes: RESERVE_BYTES,
        inline_sync_limit: Duration::MAX,
        background: false,
        ..Options::default()
    }
}

/// `None` for a failure that is no excuse for a stop.
fn injected_fault(error: &Error) -> Option<Event> {
    if let Fatal::Store(error) = error.as_fatal()? { fault_of_disk(error) } else { None }
}

pub fn fault_of_disk(error: &StoreError) -> Option<Event> {
    let StoreError::Io { cause, .. } = error else { return None };
    match cause.kind() {
        // A node must outlast a full disk.
        ErrorKind::StorageFull => None,
        ErrorKind::BrokenPipe => Some(Event::PowerCutInWrite),
        _ => Some(Event::FailedFsync),
    }
}
