//! What may befall a quiet replica set. The dice seldom arrange these, since traffic hides them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use actix_rt::spawn;
use duologue_store::Batch;
use tokio::sync::MutexGuard;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::node::{NodeId, Process};
use crate::set::{SIZE, Set};
use crate::story;
use crate::trace::Event;
use crate::world::World;

/// Its first member leads. It stands in for the middle node while the guard is held.
async fn quiet_set(world: &Arc<World>) -> (Arc<Set>, MutexGuard<'_, ()>) {
    let (middle, set) = (world.node(NodeId::Middle), Set::new(world));
    middle.connect().await;
    middle.stop(world, Event::Kill);
    let stand_in = middle.stand_in.lock().await;
    (0..SIZE).for_each(|place| drop(set.start(place)));
    set.until_whole(SIZE).await;
    (set, stand_in)
}

/// Commits so many bytes at the leader. The task says whether that was acknowledged within ten seconds.
async fn commit(world: &World, bytes: usize) -> JoinHandle<bool> {
    let (Process { broker, life }, mut batch) = (world.node(NodeId::Middle).connect().await, Batch::new());
    batch.put(b"\x7f"[..].into(), vec![0; bytes].into());
    assert!(broker.kernel().commit(batch).is_ok());
    spawn(async move { timeout(Duration::from_secs(10), life.pass_gate()).await == Ok(Some(())) })
}

#[test]
fn a_commit_made_while_the_lease_has_lapsed_goes_ahead_when_it_is_renewed() {
    let mut renewals = 0;
    for seed in 0..12 {
        let report = story::run(seed, async |world| {
            let (set, _stand_in) = quiet_set(world).await;
            let reign = world.node(NodeId::Middle).connect().await.life;
            // The followers are cut from each other too, so that neither is elected meanwhile.
            let everywhere = (0..SIZE).flat_map(|from| (0..SIZE).map(move |to| (from, to))).collect();
            let commit_in_lapse = async {
                world.pause(1100..1101).await;
                tokio::join!(commit(world, 1), world.pause(50..51))
            };
            let (refused, ()) = set.cut(everywhere, commit_in_lapse).await;
            // One may yet be, as soon as the cut heals.
            if reign.run(world.pause(4000..4001)).await.is_some() {
                renewals += 1;
                let next = commit(world, 1).await;
                assert_eq!([refused.await.ok(), next.await.ok()], [Some(true); 2]);
            }
        });
        assert_eq!(report.problems, [""; 0]);
    }
    assert!(renewals > 0);
}

#[test]
fn a_deposed_leader_with_nothing_to_commit_answers_no_read() {
    let report = story::run(0, async |world| {
        let (set, _stand_in) = quiet_set(world).await;
        let deposed = world.node(NodeId::Middle).connect().await.life;
        let answers = async || timeout(Duration::from_secs(1), deposed.pass_gate()).await == Ok(Some(()));
        assert!(answers().await);
        let election = async {
            while set.leader().is_none_or(|(place, _)| place == 0) {
                world.pause(10..11).await;
            }
            assert!(!answers().await);
        };
        set.machines[0].pause_for(election).await;
    });
    assert_eq!(report.problems, [""; 0]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ailment {
    None,
    StuckArbiter,
    NearlyFullDisk,
    /// The others have too little room for the nearly full disk to be the reason.
    StuckLog,
}

#[test]
fn only_an_ailing_leader_hands_over() {
    for ailment in [Ailment::None, Ailment::StuckArbiter, Ailment::NearlyFullDisk, Ailment::StuckLog] {
        let report = story::run(0, async |world| {
            assert_eq!(leader_after(world, ailment).await == 0, ailment == Ailment::None, "{ailment:?}");
        });
        assert_eq!(report.problems, [""; 0]);
    }
}

async fn leader_after(world: &Arc<World>, ailment: Ailment) -> usize {
    let (set, _stand_in) = quiet_set(world).await;

    let leave_room = |place: usize, bytes| {
        let disk = set.machines[place].disk.lock();
        disk.set_capacity(disk.used_bytes() + bytes);
    };
    match ailment {
        Ailment::None => {}
        Ailment::StuckArbiter => set.machines[0].is_stuck.store(true, Relaxed),
        Ailment::NearlyFullDisk => leave_room(0, 1000),
        Ailment::StuckLog => {
            [0, 1 << 20, 1 << 20].into_iter().enumerate().for_each(|(place, bytes)| leave_room(place, bytes));
            drop(commit(world, 100 << 10).await);
        }
    }
    sleep(Duration::from_secs(15)).await;
    set.leader().expect("some member leads").0
}
