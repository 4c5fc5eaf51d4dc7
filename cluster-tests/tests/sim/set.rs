//! The machines of a replica set, the network between them, and the faults that strike them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use actix_rt::spawn;
use bytes::Bytes;
use duologue_replica::{Order, Role, Settings, Status};
use duologue_store::sim::SimDisk;
use duologue_transport::{BoxFuture, Caller, Handler, Lane, LinkError, Network, PeerAddress, TrustLevel};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::member::Machine;
use crate::node::RESERVE_BYTES;
use crate::trace::Event;
use crate::world::World;

/// The last is added and removed now and then.
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
pub const SIZE: usize = 3;
/// In milliseconds. The first is just longer than the lease, and the second may outlast a reign.
const SPELLS: [Range<u64>; 3] = [950..1400, 1400..4500, 50..950];

pub struct Set {
    world: Arc<World>,
    pub machines: [Machine; NAMES.len()],
    settings: Settings,
    /// From one machine to another.
    cuts: Mutex<BTreeMap<u64, Vec<(usize, usize)>>>,
    pub is_calm: AtomicBool,
    /// A disk has been lost, or a member is being added or removed. Another such fault might take a majority.
    is_changing: AtomicBool,
}

impl Set {
    pub fn new(world: &Arc<World>) -> Arc<Self> {
        let (dice, roster) = (&world.dice, NAMES[..SIZE].join(",").parse().expect("a list"));
        // Small, so that groups are cut, entries are read from the disk, and a member that is behind needs a snapshot.
        let settings = Settings {
            piece_bytes: dice.pick(&[2 << 10, 16 << 10]),
            kept_log_bytes: dice.pick(&[8 << 10, 256 << 10]),
            cached_log_bytes: 4 << 10,
            slowest_sync: dice.pick(&[4, 30, 120].map(Duration::from_millis)),
            ..Settings::new(String::new(), roster, "simulated".into(), 1)
        };
        let machines = NAMES.map(|name| Machine::new(name, dice.number(0..u64::MAX)));
        Arc::new(Self {
            world: world.clone(),
            machines,
            settings,
            cuts: Mutex::default(),
            is_calm: true.into(),
            is_changing: false.into(),
        })
    }

    pub fn start(self: &Arc<Self>, place: usize) -> tokio::task::JoinHandle<()> {
        let set = self.clone();
        spawn(async move {
            let roster = NAMES[..SIZE.max(place + 1)].join(",").parse().expect("a list");
            let (settings, port) = (Settings { roster, ..set.settings.clone() }, Port { set: set.clone(), place });
            set.machines[place].supervise(&set.world, &settings, Arc::new(port)).await;
        })
    }

    /// With its place. An isolated one may still say so.
    pub fn leader(&self) -> Option<(usize, Status)> {
        let statuses =
            self.machines.iter().enumerate().filter_map(|(place, it)| Some((place, it.running()?.replica.status())));
        statuses.filter(|(_, status)| status.role == Role::Leader).max_by_key(|(_, status)| status.tolerated_failures)
    }

    /// Waits until so many members vote, and have done so for longer than a stale leader's word lasts.
    pub async fn until_whole(&self, size: usize) {
        let mut times = 0;
        while times < 2 {
            self.world.pause(if times == 0 { 200..300 } else { 1400..1500 }).await;
            let is_whole = self.leader().is_some_and(|(_, status)| {
                let sound = status.members.iter().filter(|member| member.is_connected && member.role != Role::Learner);
                (sound.count(), status.members.len(), status.tolerated_failures) == (size, size, 1)
            });
            times = if is_whole { times + 1 } else { 0 };
        }
    }

    /// Does something to a member, most often the leader, and ends when that is mended.
    pub async fn strike(self: Arc<Self>) {
        let (world, dice) = (&*self.world, &self.world.dice);
        let anyone = dice.number(0..SIZE as u64) as usize;
        let place =
            self.leader().filter(|(place, _)| *place < SIZE && dice.chance(0.6)).map_or(anyone, |(place, _)| place);
        let (machine, spell) = (&self.machines[place], world.pause(SPELLS[dice.pick(&[0, 0, 1, 1, 2])].clone()));
        let others = (0..NAMES.len()).filter(|other| *other != place);
        match dice.number(0..20) {
            0 => machine.stop(world, Event::Kill),
            1 | 2 => machine.stop(world, Event::PowerCut),
            3 | 4 => machine.disk.lock().stop_after(dice.number(0..24)),
            5 => self.machines.iter().for_each(|machine| machine.stop(world, Event::PowerCut)),
            6 => machine.disk.lock().fail_next_sync(),
            7 => {
                let disk = machine.disk.lock().clone();
                disk.set_capacity(disk.used_bytes() + dice.pick(&[0, 1000, RESERVE_BYTES + 1000]));
                world.record(Event::FullDisk, machine.name);
                spell.await;
                disk.set_capacity(u64::MAX);
            }
            8 | 9 => {
                world.record(Event::MemberPaused, machine.name);
                machine.pause_for(spell).await;
            }
            10..=12 => self.cut(others.flat_map(|other| [(place, other), (other, place)]).collect(), spell).await,
            13 => {
                let is_deaf = dice.chance(0.5);
                self.cut(others.map(|other| if is_deaf { (other, place) } else { (place, other) }).collect(), spell)
                    .await;
            }
            14 => self.cut(vec![(place, (place + 1) % SIZE)], spell).await,
            // An upgrade, which the others take up at their next start.
            15 => {
                self.machines.iter().for_each(|machine| machine.format.store(2, Relaxed));
                machine.running().inspect(|running| running.replica.stop());
            }
            16 => {
                let is_taken = self.order(Order::Lead(NAMES[anyone].into())).await;
                is_taken.then(|| world.record(Event::Handover, anyone));
            }
            fault if !self.is_changing.swap(true, Relaxed) => {
                self.until_whole(SIZE).await;
                if fault == 17 {
                    self.add_and_remove().await
                } else {
                    self.lose_disk(place, spell).await
                }
                self.until_whole(SIZE).await;
                self.is_changing.store(false, Relaxed);
            }
            _ => {}
        }
    }

    /// Half of the time, only the leader and this member have the last commits, and the leader goes down too.
    async fn lose_disk(&self, place: usize, spell: impl Future<Output = ()>) {
        let (world, machine) = (&*self.world, &self.machines[place]);
        let lose = || {
            machine.stop(world, Event::PowerCut);
            *machine.disk.lock() = SimDisk::new(world.dice.number(0..u64::MAX));
            world.record(Event::DiskLost, machine.name);
        };
        let Some((leader, _)) = self.leader().filter(|(leader, _)| *leader != place && world.dice.chance(0.5)) else {
            return lose();
        };
        let behind = (0..SIZE).find(|other| ![place, leader].contains(other)).expect("a third");
        self.cut(vec![(leader, behind)], async {
            world.pause(300..800).await;
            lose();
            // The emptied member still hears that there is a set to join.
            world.pause(1600..1800).await;
            self.cut(vec![(leader, place), (behind, leader), (place, leader)], spell).await;
        })
        .await;
    }

    async fn add_and_remove(self: &Arc<Self>) {
        let (world, machine) = (&self.world, &self.machines[SIZE]);
        let has_seat = || self.leader().map(|(_, status)| status.members.len() > SIZE);
        *machine.disk.lock() = SimDisk::new(world.dice.number(0..u64::MAX));
        machine.format.store(2, Relaxed);
        machine.is_retired.store(false, Relaxed);
        let supervised = self.start(SIZE);
        while !self.order(Order::Add(machine.name.parse().expect("a seat"))).await && has_seat() != Some(true) {
            world.pause(100..300).await;
        }
        world.record(Event::MemberAdded, machine.name);
        world.pause(0..2500).await;
        while !self.order(Order::Remove(machine.name.into())).await && has_seat() != Some(false) {
            self.order(Order::Lead(NAMES[world.dice.number(0..SIZE as u64) as usize].into())).await;
            world.pause(100..300).await;
        }
        world.record(Event::MemberRemoved, machine.name);
        // An order that was cut off may yet take effect, or be lost.
        while tokio::time::timeout(Duration::from_secs(4), self.until_whole(SIZE)).await.is_err() {
            if !self.order(Order::Remove(machine.name.into())).await
                && self.leader().is_some_and(|(place, _)| place == SIZE)
            {
                self.order(Order::Lead(NAMES[0].into())).await;
            }
        }
        machine.is_retired.store(true, Relaxed);
        machine.stop(world, Event::Kill);
        supervised.await.ok();
    }

    async fn order(&self, order: Order) -> bool {
        let Some(running) = self.leader().and_then(|(place, _)| self.machines[place].running()) else { return false };
        running.end.run_until_cancelled(running.replica.order(order)).await == Some(Ok(()))
    }

    pub async fn cut<T>(&self, directions: Vec<(usize, usize)>, spell: impl Future<Output = T>) -> T {
        let number = self.world.next_number();
        self.world.record(Event::MemberCut, &directions);
        self.cuts.lock().insert(number, directions);
        let outcome = spell.await;
        self.cuts.lock().remove(&number);
        outcome
    }

    /// `None` if it never arrives.
    async fn carry(&self, direction: (usize, usize), payload: &[u8]) -> Option<()> {
        let strikes = |probability| !self.is_calm.load(Relaxed) && self.world.strikes(probability);
        self.world.pause(if strikes(0.01) { 10..400 } else { 0..3 }).await;
        let is_lost = self.cuts.lock().values().any(|cut| cut.contains(&direction)) || strikes(0.002);
        // The bytes themselves differ from run to run, since no seed fixes the keys that seal dialogs.
        (!is_lost).then(|| self.world.record(Event::MemberPacket, (direction, payload.len())))
    }
}

/// One machine's way to the other members.
struct Port {
    set: Arc<Set>,
    place: usize,
}

impl Network for Port {
    fn request(
        &self,
        _: Lane,
        to: &PeerAddress,
        _: TrustLevel,
        payload: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, LinkError>> {
        let (set, from, (responder, response)) = (self.set.clone(), self.place, oneshot::channel());
        let to =
            NAMES.iter().position(|name| to.places().all(|(host, _)| host == *name)).expect("only members are called");
        // As a real frame has room for two pieces.
        if payload.len() > 2 * set.settings.piece_bytes + 1024 {
            return Box::pin(async { Err(LinkError::TooLarge) });
        }
        let (patience, sender) = (set.world.dice.duration(20..600), set.machines[from].running());
        spawn(async move {
            sender.filter(|sender| !sender.end.is_cancelled())?;
            set.carry((from, to), &payload).await?;
            let (callee, caller) = (
                set.machines[to].running()?,
                Caller { name: NAMES[from].parse().ok(), ..Caller::unnamed(TrustLevel::Cluster) },
            );
            let answer = tokio::select! {
                biased;
                () = callee.end.cancelled() => return None,
                answer = callee.replica.handle(&caller, payload) => answer,
            };
            set.carry((to, from), &answer).await?;
            responder.send(answer).ok()
        });
        Box::pin(async move {
            let Ok(answer) = response.await else {
                tokio::time::sleep(patience).await;
                return Err(LinkError::ConnectionLost.in_flight());
            };
            Ok(answer)
        })
    }
}
