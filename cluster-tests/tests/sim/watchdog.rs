//! A leader that cannot do its work hands over by itself, and a sound one does not.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use duologue_store::Batch;
use tokio::time::sleep;

use crate::node::NodeId;
use crate::set::{SIZE, Set};
use crate::story;
use crate::trace::Event;
use crate::world::World;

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
    let (middle, set) = (world.node(NodeId::Middle), Set::new(world));
    middle.connect().await;
    middle.stop(world, Event::Kill);
    let _stand_in = middle.stand_in.lock().await;
    (0..SIZE).for_each(|place| drop(set.start(place)));
    set.until_whole(SIZE).await;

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
            let mut batch = Batch::new();
            batch.put(b"\x7f"[..].into(), vec![0; 100 << 10].into());
            assert!(middle.connect().await.broker.kernel().commit(batch).is_ok());
        }
    }
    sleep(Duration::from_secs(15)).await;
    set.leader().expect("some member leads").0
}
