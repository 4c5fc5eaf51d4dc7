//! A network that loses, delays and duplicates requests and responses, and can be cut in either direction.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_transport::join::{Membership, Token};
use duologue_transport::{BoxFuture, Caller, Lane, LinkError, Network, NodeName, PeerAddress, TrustLevel};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::membership::{self, Members};
use crate::node::{Life, NodeId, Process};
use crate::trace::Event;
use crate::world::{Dice, Phase, World};

/// In milliseconds. Under the 30 minutes for which a closed target is kept: the fault model allows no older packet.
const REPLAY_DELAYS: [Range<u64>; 2] = [1000..8000, 8000..25 * 60_000];

/// From one node to another.
pub type Direction = (NodeId, NodeId);

/// How bad this run's network is, and where it is cut.
pub struct Weather {
    loss: f64,
    duplication: f64,
    delay: f64,
    partitions: Mutex<BTreeMap<u64, Partition>>,
    pub members: Members,
}

struct Partition {
    directions: Vec<Direction>,
    has_struck: bool,
}

impl Weather {
    pub fn new(dice: &Dice) -> Self {
        let rate = || dice.pick(&[0.005, 0.03, 0.12]);
        Self {
            loss: rate(),
            duplication: rate(),
            delay: rate(),
            partitions: Mutex::default(),
            members: Members::default(),
        }
    }

    fn stops(&self, direction: Direction) -> bool {
        let mut partitions = self.partitions.lock();
        let cutting = partitions.values_mut().find(|partition| partition.directions.contains(&direction));
        cutting.map(|partition| partition.has_struck = true).is_some()
    }
}

/// Cuts the network for as long as `spell` takes.
pub async fn partition(world: &World, directions: Vec<Direction>, spell: impl Future<Output = ()>) {
    let (partitions, number) = (&world.weather.partitions, world.next_number());
    partitions.lock().insert(number, Partition { directions, has_struck: false });
    spell.await;
    if let Some(partition) = partitions.lock().remove(&number).filter(|partition| partition.has_struck) {
        world.record(Event::Partition, partition.directions);
    }
}

/// One process's way into the network.
#[derive(Clone)]
pub struct Port {
    pub world: Arc<World>,
    pub node: NodeId,
    pub life: Life,
}

impl Network for Port {
    fn request(
        &self,
        _: Lane,
        to: &PeerAddress,
        _: TrustLevel,
        payload: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        let Some(member) = to.member() else {
            return self.exchange(NodeId::at(to), Some(Caller::unnamed(TrustLevel::Cluster)), payload);
        };
        match self.world.weather.members.caller(self.node, NodeId::named(member)) {
            Ok(caller) => self.exchange(NodeId::named(member), Some(caller), payload),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }

    fn enrol(&self, membership: Membership) {
        self.world.weather.members.enrol(self.node, membership);
    }

    fn is_linked(&self, member: &NodeName) -> bool {
        self.world.weather.members.are_linked(self.node, NodeId::named(member))
    }

    fn join(&self, token: &Token, request: Bytes) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        self.exchange(NodeId::at(&token.address), None, request)
    }
}

impl Port {
    fn exchange(
        &self,
        peer: NodeId,
        caller: Option<Caller>,
        payload: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        // Short enough that some requests arrive after their sender has been told that they failed. Idle members wait for news.
        let waits =
            self.world.phase() == Phase::Idle && caller.as_ref().is_some_and(|caller| caller.member().is_some());
        let (responses, mut first) = mpsc::unbounded_channel();
        actix_rt::spawn(Exchange { port: self.clone(), peer, caller, payload, responses }.begin());
        let patience = if waits { Duration::from_secs(40) } else { self.world.dice.duration(100..1200) };
        Box::pin(async move {
            let response = async {
                match first.recv().await {
                    Some(response) => response,
                    None => std::future::pending().await,
                }
            };
            timeout(patience, response).await.map_err(|_| LinkError::NoAnswer.in_flight())
        })
    }
}

/// One copy of a request. The first response to any copy is the one that counts.
#[derive(Clone)]
struct Exchange {
    port: Port,
    peer: NodeId,
    /// `None` for a node that asks to join.
    caller: Option<Caller>,
    payload: Bytes,
    responses: mpsc::UnboundedSender<Bytes>,
}

impl Exchange {
    async fn begin(self) -> Option<()> {
        self.port.life.pass_gate().await?;
        let world = &self.port.world;
        if world.strikes(world.weather.duplication) {
            world.record(Event::PacketDuplicated, (self.port.node, self.peer));
            world.accounts.lock().note_doubled(&self.payload);
            actix_rt::spawn(self.clone().complete());
        }
        if world.strikes(world.weather.duplication) {
            world.accounts.lock().note_doubled(&self.payload);
            actix_rt::spawn(self.clone().replay());
        }
        self.complete().await
    }

    async fn replay(self) -> Option<()> {
        let world = &self.port.world;
        world.pause(REPLAY_DELAYS[world.dice.pick(&[0, 1])].clone()).await;
        world.record(Event::PacketReplayed, (self.port.node, self.peer));
        self.complete().await
    }

    async fn complete(self) -> Option<()> {
        let Self { port: Port { world, node, life: own }, peer, caller, payload, responses } = self;
        carry(&world, (node, peer), &payload).await?;
        let Process { broker, life } = world.node(peer).process()?;
        let handler = broker.peer_handler();
        if caller.as_ref().is_some_and(|caller| caller.member().is_some()) {
            world.weather.members.link([(node, &own), (peer, &life)]);
            life.run(membership::try_imposture(&world, &*handler, peer, &payload)).await?;
        }
        let response = life
            .run(match &caller {
                Some(caller) => handler.handle(caller, payload),
                None => handler.handle_join(payload),
            })
            .await?;
        life.pass_gate().await?;
        carry(&world, (peer, node), &response).await?;
        own.run(async { responses.send(response).ok() }).await?
    }
}

/// `None` if the packet never arrives.
async fn carry(world: &World, direction: Direction, payload: &[u8]) -> Option<()> {
    if world.strikes(world.weather.delay) {
        world.record(Event::PacketDelayed, direction);
        world.pause(10..600).await;
    } else {
        world.pause(0..5).await;
    }
    if world.weather.stops(direction) || world.strikes(world.weather.loss) {
        world.record(Event::PacketLost, direction);
        return None;
    }
    // The bytes themselves differ from run to run, since no seed fixes the keys that seal them.
    world.record(Event::PacketDelivered, (direction, payload.len()));
    Some(())
}
