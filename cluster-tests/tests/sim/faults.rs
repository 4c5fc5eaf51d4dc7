//! The faults that strike a whole node or link. They overlap, and each one mends itself.

use std::sync::Arc;

use crate::network::partition;
use crate::node::{NodeId, RESERVE_BYTES};
use crate::site::Site;
use crate::trace::Event;
use crate::world::World;

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    PowerCut,
    PowerCutInWrite,
    PowerCutEverywhere,
    FailedFsync,
    FullDisk,
    OneWayPartition,
    Partition,
    Isolation,
    QueueOff,
    FewHeldMessages,
}

/// The more often one is listed, the more often it strikes.
const FAULTS: &[Fault] = {
    use Fault::*;
    &[
        Kill,
        PowerCut,
        PowerCut,
        PowerCutInWrite,
        PowerCutInWrite,
        PowerCutInWrite,
        PowerCutEverywhere,
        FailedFsync,
        FailedFsync,
        FullDisk,
        FullDisk,
        OneWayPartition,
        OneWayPartition,
        Partition,
        Isolation,
        QueueOff,
        FewHeldMessages,
    ]
};

/// Does something to the site or its node, and ends when that is mended.
pub async fn strike(world: Arc<World>, site: Site) {
    let (world, here) = (&*world, site.node);
    let (node, dice) = (world.node(here), &world.dice);
    let others: Vec<_> = NodeId::ALL.into_iter().filter(|other| *other != here).collect();
    let (other, spell) = (dice.pick(&others), world.pause(50..2500));
    match dice.pick(FAULTS) {
        Fault::Kill => node.stop(world, Event::Kill),
        Fault::PowerCut => node.stop(world, Event::PowerCut),
        // Often the step that fails is the fsync after a write, which is then torn.
        Fault::PowerCutInWrite => node.disk.stop_after(dice.number(0..24)),
        Fault::PowerCutEverywhere => cut_all_power(world),
        Fault::FailedFsync => node.disk.fail_next_sync(),
        Fault::FullDisk => {
            node.disk.set_capacity(node.disk.used_bytes() + dice.pick(&[0, 1000, RESERVE_BYTES + 1000]));
            world.record(Event::FullDisk, here);
            spell.await;
            node.disk.set_capacity(u64::MAX);
        }
        Fault::OneWayPartition => partition(world, vec![(here, other)], spell).await,
        Fault::Partition => partition(world, vec![(here, other), (other, here)], spell).await,
        Fault::Isolation => {
            partition(world, others.iter().flat_map(|&other| [(here, other), (other, here)]).collect(), spell).await
        }
        Fault::QueueOff => {
            site.switch_queue(world, false).await;
            world.record(Event::QueueSwitched, site.service);
            spell.await;
            site.switch_queue(world, true).await;
        }
        Fault::FewHeldMessages => {
            site.limit_held_messages(world, Some(dice.number(1..4))).await;
            spell.await;
            site.limit_held_messages(world, None).await;
        }
    }
}

pub fn cut_all_power(world: &World) {
    NodeId::ALL.into_iter().for_each(|id| world.node(id).stop(world, Event::PowerCut));
}
