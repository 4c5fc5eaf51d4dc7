//! One run: clients work while faults strike, the faults heal, all drains, and the ledger is checked.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};
use std::time::Duration;

use actix_rt::{System, spawn};
use duologue_broker::Result;
use duologue_governor::{Slice, do_without_workers, set_slice};
use futures_util::future::join_all;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::annex::Annex;
use crate::node::NodeId;
use crate::press::Press;
use crate::site::Site;
use crate::trace::Tally;
use crate::world::{Phase, World};
use crate::{accounts, audit, faults, reader, sender};

const LEAST_MESSAGES: u64 = 500;
const LEAST_FAULTS: u64 = 10;
const READERS_ON_EACH_QUEUE: usize = 2;
pub const CLIENTS_OF_EACH_ANNEX: usize = 2;
/// In simulated time, for each stage of the story.
const PATIENCE: Duration = Duration::from_secs(120);
/// Longer than a closed target is kept, and than any packet is under way.
pub const AFTERMATH: Duration = Duration::from_secs(35 * 60);
/// Few, so that actors often give way in the middle of their work.
const PAUSES_PER_SLICE: u32 = 5;
const MOST_VIOLATIONS_SHOWN: usize = 12;

pub struct Report {
    pub problems: Vec<String>,
    pub tally: Tally,
    pub digest: u64,
}

pub fn run(seed: u64, tell: impl AsyncFnOnce(&Arc<World>)) -> Report {
    let _seeded = duologue_txn::random::seed_this_thread(seed);
    do_without_workers();
    set_slice(Slice::Pauses(PAUSES_PER_SLICE));
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let system = System::with_tokio_rt(runtime);
    let world = system.block_on(async { Arc::new(World::new(seed)) });
    if panics(|| system.block_on(start_nodes_and(&world, tell))) {
        world.complain("a task panicked".to_owned());
    }
    NodeId::ALL.into_iter().for_each(|id| drop(world.node(id).discard_process()));
    let (problems, trace) = (world.problems.lock().clone(), world.trace.lock());
    Report { problems, tally: trace.tally.clone(), digest: trace.digest() }
}

async fn start_nodes_and(world: &Arc<World>, tell: impl AsyncFnOnce(&Arc<World>)) {
    for id in NodeId::ALL {
        let world = world.clone();
        spawn(async move { world.node(id).supervise(&world).await });
    }
    tell(world).await;
}

pub async fn tell(world: &Arc<World>) {
    let sites: Arc<[Site]> = Site::create_all(world).await.into();
    let (annexes, press) = (Annex::create_all(world).await, Press::create(world).await);
    let strike = || spawn(faults::strike_site(world.clone(), world.dice.pick(&sites)));
    work_under_faults(world, &sites, (&annexes, Some(&press)), (LEAST_MESSAGES, 0..700), strike).await;
    conclude(world, &sites, &annexes).await;
    stage(world, "the audit of topics", press.audit(world)).await;
}

/// Strikes at intervals of so many milliseconds until there have been enough messages and faults, and then lets all drain.
pub async fn work_under_faults(
    world: &Arc<World>,
    sites: &Arc<[Site]>,
    (annexes, press): (&[Annex], Option<&Press>),
    (least_messages, intervals): (u64, Range<u64>),
    strike: impl Fn() -> JoinHandle<()>,
) {
    for site in sites.repeat(READERS_ON_EACH_QUEUE) {
        let world = world.clone();
        spawn(async move { reader::read(&world, site).await });
    }
    for &site in sites.iter() {
        let world = world.clone();
        spawn(async move { reader::resume_parked(&world, site).await });
    }
    let senders = sites.iter().map(|&site| {
        let (world, sites) = (world.clone(), sites.clone());
        spawn(async move { sender::send(&world, site, &sites).await })
    });
    let mut unfinished: Vec<_> = senders.collect();
    unfinished.extend(press.map(|press| spawn(press.clone().run(world.clone()))));
    for annex in annexes.repeat(CLIENTS_OF_EACH_ANNEX) {
        let world = world.clone();
        unfinished.push(spawn(async move { annex.meddle(&world).await }));
    }

    let suffer = async {
        while !has_had_enough(world, least_messages) {
            world.pause(intervals.clone()).await;
            unfinished.push(strike());
        }
        Ok(())
    };
    stage(world, &format!("{least_messages} messages and {LEAST_FAULTS} faults"), suffer).await;
    *world.phase.lock() = Phase::Healing;
    stage(world, "draining", async {
        join_all(unfinished).await;
        tidy(world, annexes).await?;
        drain(world, sites).await
    })
    .await;
}

pub async fn conclude(world: &World, sites: &[Site], annexes: &[Annex]) {
    // What the ledger is shown has survived a power cut.
    faults::cut_all_power(world);
    *world.phase.lock() = Phase::Idle;
    sleep(AFTERMATH).await;
    // Late packets may have opened dialogs again that were cleaned up.
    stage(world, "tidying", tidy(world, annexes)).await;
    sleep(AFTERMATH).await;
    stage(world, "the audit", check(world, sites, annexes)).await;
}

/// Twice, since one annex may open dialogs in another that is tidy already.
pub async fn tidy(world: &World, annexes: &[Annex]) -> Result<()> {
    for annex in annexes {
        annex.calm(world).await;
    }
    for annex in annexes.repeat(2) {
        annex.tidy(world).await;
    }
    Ok(())
}

pub async fn stage(world: &World, name: &str, work: impl Future<Output = Result<()>>) {
    match timeout(PATIENCE, work).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => world.complain(format!("{name} failed: {error}")),
        Err(_) => world.complain(format!("{name} took more than {PATIENCE:?}")),
    }
}

fn has_had_enough(world: &World, least_messages: u64) -> bool {
    let tally = &world.trace.lock().tally;
    tally.messages() >= least_messages && tally.faults() >= LEAST_FAULTS
}

async fn drain(world: &World, sites: &[Site]) -> Result<()> {
    for &site in sites {
        while !audit::is_drained(world, site)? {
            sleep(Duration::from_millis(500)).await;
        }
    }
    Ok(())
}

async fn check(world: &World, sites: &[Site], annexes: &[Annex]) -> Result<()> {
    for &site in sites {
        audit::enter_site(world, site).await?;
    }
    for annex in annexes {
        let broker = world.node(annex.node).connect().await.broker;
        for held in broker.transmission_health(annex.database).await?.held {
            world.complain(format!("{} still holds messages: {}", annex.service(), held.cause));
        }
        audit::enter_leftovers(world, &broker, annex.database, annex.service())?;
        accounts::enter(world, &broker, annex.database)?;
    }
    let unaccounted = world.accounts.lock().problems();
    unaccounted.into_iter().take(MOST_VIOLATIONS_SHOWN).for_each(|problem| world.complain(problem));
    for (place, violation) in world.ledger.lock().violations().into_iter().take(MOST_VIOLATIONS_SHOWN) {
        world.complain(format!("the ledger found {violation:?}: {place}"));
    }
    Ok(())
}

/// Tokio swallows the panic of a task, and so of an actor. A real node would have stopped.
fn panics(work: impl FnOnce()) -> bool {
    thread_local!(static HAS_PANICKED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            print(panic);
        }));
    });
    HAS_PANICKED.set(false);
    panic::catch_unwind(AssertUnwindSafe(work)).is_err() || HAS_PANICKED.get()
}
