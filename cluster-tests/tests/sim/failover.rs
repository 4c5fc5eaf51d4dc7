//! The usual story, with a replica set of three as the middle node. Most faults strike its members.
//!
//! Besides the ledger it checks that no read goes back, and that the members' stores end equal. One member is then
//! recovered as a lone node, for the usual audit.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use actix_rt::spawn;
use bytes::Bytes;
use duologue_broker::Result;
use duologue_replica::Recovery;
use duologue_store::{Folder, Key, StoreError, count_in};
use duologue_txn::Fatal;
use futures_util::future::join_all;

use crate::annex::Annex;
use crate::faults;
use crate::node::{NodeId, Process, options};
use crate::press::Press;
use crate::set::{SIZE, Set};
use crate::site::{Site, Table};
use crate::story::{conclude, stage, work_under_faults};
use crate::trace::Event;
use crate::world::{Phase, World};

const LEAST_MESSAGES: u64 = 100;

pub async fn tell(world: &Arc<World>) {
    let (middle, set, converts) = (world.node(NodeId::Middle), Set::new(world), world.dice.chance(0.5));
    let lone = if converts { Some(Site::create_all(world).await) } else { None };
    middle.connect().await;
    middle.stop(world, Event::PowerCut);
    let stand_in = middle.stand_in.lock().await;
    if converts {
        set.machines[world.dice.number(0..SIZE as u64) as usize].disk.lock().put_back(&middle.disk.image());
        world.record(Event::SetConverted, ());
    }
    let supervised: Vec<_> = (0..SIZE).map(|place| set.start(place)).collect();
    let sites = match lone {
        Some(sites) => sites,
        None => Site::create_all(world).await,
    };
    // One on each node, so that nearly all dialogs end at the set or pass through it.
    let sites: Arc<[Site]> = [sites[1], sites[2], sites[4]].into();
    let (annexes, press) = (Annex::create_all(world).await, Press::create(world).await);
    set.is_calm.store(false, Relaxed);

    let (key, acknowledged) = (sites[1].table(Table::Count), Rc::new(Cell::new(0)));
    for is_writer in [true, false, false] {
        spawn(witness(world.clone(), key.clone(), acknowledged.clone(), is_writer));
    }
    let strike = || match world.dice.pick(&sites) {
        site if site.node != NodeId::Middle && world.dice.chance(0.2) => {
            spawn(faults::strike_site(world.clone(), site))
        }
        _ => spawn(set.clone().strike()),
    };
    work_under_faults(world, &sites, (&annexes, Some(&press)), (LEAST_MESSAGES, 0..1500), strike).await;
    stage(world, "bringing all members up to date", compare_stores(world, &set)).await;

    for machine in &set.machines {
        machine.is_retired.store(true, Relaxed);
        machine.stop(world, Event::PowerCut);
    }
    join_all(supervised).await;
    stage(world, "the recovery", recover(world, &set)).await;
    drop(stand_in);
    middle.connect().await;
    conclude(world, &sites, &annexes).await;
    stage(world, "the audit of topics", press.audit(world)).await;
}

/// Counts up, or reads the count, at whichever member believes that it leads.
async fn witness(world: Arc<World>, key: Key, acknowledged: Rc<Cell<u64>>, is_writer: bool) {
    while world.phase() == Phase::Faults {
        world.pause(20..200).await;
        let (Process { broker, life }, key) = (world.node(NodeId::Middle).connect().await, key.clone());
        let (world, acknowledged, least) = (world.clone(), acknowledged.clone(), acknowledged.get());
        // In a task of its own, so that a leader that cannot answer does not keep the witness from the next.
        spawn(async move {
            let step = |stored: Option<&Bytes>| {
                let count = count_in(stored.map(|stored| &stored[..])) + u64::from(is_writer);
                Ok::<_, ()>((is_writer.then(|| Bytes::copy_from_slice(&count.to_be_bytes())), count))
            };
            let count = broker.kernel().advance(&key, step).ok()?.ok()?;
            life.pass_gate().await?;
            if count < least + u64::from(is_writer) {
                world.complain("a read has gone back".to_owned());
            }
            acknowledged.set(acknowledged.get().max(count));
            world.record(Event::FreshRead, count);
            Some(())
        });
    }
}

async fn compare_stores(world: &World, set: &Set) -> Result<()> {
    set.until_whole(SIZE).await;
    if set.leader().is_some_and(|(_, status)| status.format == 2) {
        world.record(Event::FormatRaised, ());
    }
    let snapshots = loop {
        let members = set.machines[..SIZE].iter().filter_map(|machine| machine.running()?.member);
        let snapshots: Vec<_> = members.map(|member| (member.confirmed(), member.snapshot())).collect();
        if snapshots.len() == SIZE
            && snapshots.iter().all(|(confirmed, it)| [*confirmed, it.position()] == [snapshots[0].0; 2])
        {
            break snapshots;
        }
        world.pause(100..200).await;
    };
    let contents = snapshots.iter().map(|(_, snapshot)| snapshot.prefix(b"").collect::<Result<Vec<_>, _>>());
    let contents = contents.collect::<Result<Vec<_>, _>>().map_err(Fatal::from)?;
    if contents.iter().any(|content| *content != contents[0]) {
        world.complain("the members' stores differ".to_owned());
    }
    Ok(())
}

/// Gives the middle node the disk of one member. The power may be cut at any step, and it is then begun again.
async fn recover(world: &World, set: &Set) -> Result<()> {
    let disk = &world.node(NodeId::Middle).disk;
    disk.put_back(&set.machines[world.dice.number(0..SIZE as u64) as usize].disk.lock().image());
    disk.stop_after(world.dice.number(0..40));
    for is_last_try in [false, true] {
        let attempt = async {
            let Folder::Member(member) = disk.open_folder(Arc::new(world.clock), options())? else { return Ok(()) };
            // No thread makes the checkpoints that a long replay waits for.
            let maintain = async {
                loop {
                    world.pause(1..2).await;
                    member.maintain()?;
                }
            };
            let recovery = tokio::select! {
                biased;
                recovery = Recovery::begin(member.clone(), 2) => recovery,
                failed = maintain => failed,
            };
            recovery?.finish(async |_| Ok::<_, StoreError>(())).await.map_err(duologue_replica::Error::from)
        };
        if let (Err(error), true) = (attempt.await, is_last_try) {
            world.complain(format!("the recovery failed: {error}"));
        }
        disk.crash();
    }
    Ok(())
}
