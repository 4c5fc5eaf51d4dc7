//! One machine of a replica set, whose process is started again whenever it ends.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Poll, Waker};
use std::time::Duration;

use duologue_replica::{Error, Reign, Replica, Settings};
use duologue_store::sim::SimDisk;
use duologue_store::{Member, StoreError};
use duologue_transport::Network;
use duologue_txn::Fatal;
use parking_lot::Mutex;
use tokio::task::LocalSet;
use tokio_util::sync::CancellationToken;

use crate::node::{Life, NodeId, fault_of_disk, options};
use crate::trace::Event;
use crate::world::World;

#[derive(Clone)]
pub struct Running {
    pub replica: Replica,
    /// Once it has enlisted.
    pub member: Option<Member>,
    pub end: CancellationToken,
}

pub struct Machine {
    pub name: &'static str,
    pub disk: Mutex<SimDisk>,
    /// The newest format that its program reads.
    pub format: AtomicU32,
    pub is_retired: AtomicBool,
    /// Its arbiters give no pulse.
    pub is_stuck: AtomicBool,

    running: Mutex<Option<Running>>,
    /// While it is paused, with what wakes it.
    brake: Mutex<Option<Waker>>,
}

impl Machine {
    pub fn new(name: &'static str, seed: u64) -> Self {
        let (is_retired, is_stuck, running, brake) = Default::default();
        Self { name, disk: Mutex::new(SimDisk::new(seed)), format: 1.into(), is_retired, is_stuck, running, brake }
    }

    pub fn running(&self) -> Option<Running> {
        self.running.lock().clone()
    }

    /// Ends the process, if there is one. Only a kill spares what the disk has not synced.
    pub fn stop(&self, world: &World, cause: Event) {
        if let Some(running) = self.running.lock().take() {
            running.end.cancel();
            world.record(cause, self.name);
            let disk = self.disk.lock();
            if matches!(cause, Event::PowerCut | Event::PowerCutInWrite) { disk.crash() } else { disk.kill() }
        }
    }

    /// Raft stands still, while the broker goes on and believes what it was last told.
    pub async fn pause_for(&self, spell: impl Future<Output = ()>) {
        self.brake.lock().get_or_insert(Waker::noop().clone());
        spell.await;
        self.brake.lock().take().into_iter().for_each(Waker::wake);
    }

    pub async fn supervise(&self, world: &Arc<World>, settings: &Settings, network: Arc<dyn Network>) {
        while !self.is_retired.load(Relaxed) {
            let (seed, format) = (Some(world.dice.number(0..u64::MAX)), self.format.load(Relaxed));

            let settings = Settings { name: self.name.into(), seed, format, ..settings.clone() };
            let (replica, end) =
                (Replica::new(settings, network.clone()).expect("it is listed"), CancellationToken::new());
            *self.running.lock() = Some(Running { replica: replica.clone(), member: None, end: end.clone() });
            let ended = tokio::select! {
                biased;
                () = end.cancelled() => Ok(()),
                ended = self.replicate(world, &replica) => ended,
                Err(error) = rule(world, &replica, &self.is_stuck, &end) => Err(error),
            };
            let cause = match &ended {
                Ok(()) | Err(Error::Removed { .. } | Error::Store(StoreError::Full { .. })) => {
                    Some(Event::MemberStopped)
                }
                Err(Error::Store(error)) => fault_of_disk(error),
                Err(_) => None,
            };
            self.stop(world, cause.unwrap_or(Event::Kill));
            if let (Err(error), None) = (&ended, cause) {
                return world.complain(format!("the member {} stopped: {error}", self.name));
            }
            world.pause(1..1500).await;
            // It will then strike in a recovery, an enlistment or a snapshot.
            if world.strikes(0.2) && !self.is_retired.load(Relaxed) {
                self.disk.lock().stop_after(world.dice.number(0..40));
            }
        }
    }

    /// All that a real member does on its Raft thread, and its store's maintenance.
    async fn replicate(&self, world: &World, replica: &Replica) -> Result<(), Error> {
        let tasks = LocalSet::new();
        let mut work = pin!(tasks.run_until(async {
            let folder = self.disk.lock().open_folder(Arc::new(world.clock), options())?;
            let Some(member) = replica.enlist(folder).await? else { return Ok(()) };
            self.running.lock().iter_mut().for_each(|running| running.member = Some(member.clone()));
            if member.is_in_doubt() {
                world.record(Event::MemberInDoubt, self.name);
            }
            let maintain = async {
                loop {
                    world.pause(1..200).await;
                    member.maintain()?;
                }
            };
            tokio::select! {
                biased;
                failed = maintain => failed,
                ended = replica.run(member.clone()) => ended,
            }
        }));
        poll_fn(|task| {
            let is_paused = self.brake.lock().as_mut().map(|waker| waker.clone_from(task.waker())).is_some();
            if is_paused { Poll::Pending } else { work.as_mut().poll(task) }
        })
        .await
    }
}

/// Serves as the middle node in each reign. Ends only with an error.
async fn rule(
    world: &Arc<World>,
    replica: &Replica,
    is_stuck: &AtomicBool,
    end: &CancellationToken,
) -> Result<(), Error> {
    let pulse = async {
        loop {
            if !is_stuck.load(Relaxed) {
                replica.pulse();
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let reigns = async {
        loop {
            serve(world, &replica.next_reign().await, end.child_token()).await?;
        }
    };
    tokio::select! {
        biased;
        failed = pulse => failed,
        failed = reigns => failed,
    }
}

async fn serve(world: &Arc<World>, reign: &Reign, end: CancellationToken) -> Result<(), Error> {
    let (store, life) = (&reign.store, Life::new(&reign.store, end.clone()));
    let _ends_on_return = end.drop_guard();
    world.record(Event::Reign, store.tail().0);
    reign.serve();
    let ended = async {
        tokio::select! {
            biased;
            () = reign.ended() => {}
            () = store.clone().run_syncer() => reign.ended().await,
        }
        // A busy arbiter notices late, and its clients meanwhile use the old handle.
        if world.strikes(0.4) {
            world.record(Event::ReignOutlived, ());
            world.pause(100..3000).await;
        }
    };
    let serve = async {
        match world
            .node(NodeId::Middle)
            .serve(world, store, &life)
            .await
            .as_ref()
            .map_err(|error| (error.as_fatal(), error))
        {
            Err((Some(Fatal::Store(StoreError::Closed) | Fatal::Stopped), _)) if store.is_closing() => {}
            Err((Some(Fatal::Store(error)), _)) => return Err(error.clone().into()),
            other => world.complain(format!("a leader's broker stopped: {other:?}")),
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = ended => Ok(()),
        failed = serve => failed,
    }
}
