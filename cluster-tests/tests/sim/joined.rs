//! The usual story in a joined cluster, with no routes. The middle node is the first, and West is behind NAT, as East may be.
//! The nodes join under faults, and get new keys all along.

use std::sync::Arc;
use std::time::Duration;

use actix_rt::spawn;
use duologue_broker::ClusterError;
use duologue_transport::join::Token;
use duologue_transport::join::message::Refusal;
use tokio::time::sleep;

use crate::annex::Annex;
use crate::faults;
use crate::node::{NodeId, Process};
use crate::site::Site;
use crate::story::{self, conclude, stage, work_under_faults};
use crate::trace::Event;
use crate::world::World;

const LEAST_MESSAGES: u64 = 150;

pub async fn tell(world: &Arc<World>) {
    let dialable = [NodeId::Middle].into_iter().chain(world.dice.chance(0.4).then_some(NodeId::East));
    world.weather.members.dialable.get_or_init(|| dialable.collect());
    let sites = Site::create_all(world).await;
    let (sites, annexes): (Arc<[Site]>, _) = ([sites[0], sites[2], sites[5]].into(), Annex::create_all(world).await);
    stage(world, "joining", async {
        for node in [NodeId::West, NodeId::East] {
            let (token, struck) = (invite(world, node).await, world.dice.pick(&[node, NodeId::Middle]));
            let crash = async {
                world.pause(0..30).await;
                world.node(struck).stop(world, Event::PowerCut);
            };
            if let (Err(refusal), ()) = tokio::join!(biased; join(world, node, &token), crash) {
                world.complain(format!("{node:?} has not been let in: {refusal}"));
            }
        }
        Ok(())
    })
    .await;
    let strike = || match world.dice.pick(&sites) {
        site if world.dice.chance(0.15) => spawn(renew(world.clone(), site.node)),
        site => spawn(faults::strike_site(world.clone(), site)),
    };
    work_under_faults(world, &sites, (&annexes, None), (LEAST_MESSAGES, 0..900), strike).await;
    conclude(world, &sites, &annexes).await;
}

async fn invite(world: &World, node: NodeId) -> Token {
    loop {
        let Process { broker, life } = world.node(NodeId::Middle).connect().await;
        if let Some(Ok(token)) = life.run(broker.cluster().invite(node.name(), None, None)).await
            && life.pass_gate().await.is_some()
        {
            return token;
        }
        world.pause(10..100).await;
    }
}

/// Tries with the same token until the first node has answered.
async fn join(world: &World, node: NodeId, token: &Token) -> Result<(), Refusal> {
    loop {
        let Process { broker, life } = world.node(node).connect().await;
        match life.run(broker.cluster().join(token)).await {
            Some(Ok(())) if life.pass_gate().await.is_some() => return Ok(()),
            Some(Err(ClusterError::Refused(refusal))) => return Err(refusal),
            _ => world.pause(10..100).await,
        }
    }
}

async fn renew(world: Arc<World>, node: NodeId) {
    let Process { broker, life } = world.node(node).connect().await;
    if let Some(Ok(())) = life.run(broker.cluster().renew()).await {
        world.record(Event::KeyRenewed, node);
    }
}

#[test]
fn a_token_is_refused_after_its_hour() {
    let report = story::run(0, async |world| {
        world.weather.members.dialable.get_or_init(|| vec![NodeId::Middle]);
        let (early, late) = (invite(world, NodeId::West).await, invite(world, NodeId::East).await);
        *world.phase.lock() = crate::world::Phase::Idle;
        sleep(Duration::from_mins(59)).await;
        assert_eq!(join(world, NodeId::West, &early).await, Ok(()));
        sleep(Duration::from_mins(1)).await;
        assert_eq!(join(world, NodeId::East, &late).await, Err(Refusal::Expired));
        assert_eq!(world.node(NodeId::Middle).connect().await.broker.cluster().members().len(), 2);
    });
    assert_eq!(report.problems, [""; 0]);
}
