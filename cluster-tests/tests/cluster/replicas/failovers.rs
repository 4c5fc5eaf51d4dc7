//! A set loses its leader again and again, while it and a second node hold dialogs both ways.
//!
//! `DUOLOGUE_FAILOVERS` and `DUOLOGUE_SEED` give a longer or another run, and `DUOLOGUE_BINARY` an optimised binary. The
//! times are printed, and not judged.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use duologue_cluster_tests::{Cluster, Fate, Node, PASSWORD, Relay, Set, Signal, Sql, SqlError, setting, wait_for};
use duologue_replica::Recovery;
use duologue_store::{FORMAT_VERSION, Folder, Options, Position};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use tokio::time::{sleep, timeout};

use super::lose_disk;
use crate::kills::traffic::Traffic;
use crate::kills::{drain, enter_contents, setup};

/// A client gives up on a leader that is silent for this long, and looks for another.
const CLIENT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    LostDisk,
    Pause,
    /// The leader hears nothing from the members.
    Deafness,
    /// They hear nothing from it.
    Dumbness,
    Terminate,
    Handover,
}

/// Of those that are not planned, a quarter delete the folder.
const ROUND: [Fault; 10] = {
    use Fault::*;
    [Kill, Kill, Kill, LostDisk, LostDisk, Pause, Deafness, Dumbness, Terminate, Handover]
};
const FAILOVERS_IN_A_ROUND: u64 = 8;

#[tokio::test]
async fn nothing_acknowledged_is_lost_or_repeated_and_no_read_goes_back() -> Result<()> {
    let (seed, failovers) = (setting("DUOLOGUE_SEED", 1)?, setting("DUOLOGUE_FAILOVERS", FAILOVERS_IN_A_ROUND)?);
    let mut cluster = Cluster::prepare(["a", "b", "c", "Peer"]).await?;
    cluster.nodes.iter_mut().for_each(|node| node.binary = std::env::var_os("DUOLOGUE_BINARY").map(Into::into));
    let [members @ .., peer] = &mut cluster.nodes;
    let (mut set, cut) = (Set(members), Cut::default());
    let _relays = cut.interpose(&mut set).await?;
    tokio::try_join!(set.start(), peer.start())?;

    let objects = |service| format!("{} {}", setup::OBJECTS, setup::service(service));
    set.connect()
        .await?
        .run(&format!("{} CREATE TABLE Tally (n int); INSERT Tally VALUES (0)", objects("Replicated")))
        .await?;
    peer.connect().await?.run(&objects("Peer")).await?;
    let dialogs = [
        setup::begin(&set.0[0], "Replicated", "Peer", &peer.route("Peer")).await?,
        setup::begin(peer, "Peer", "Replicated", &set.route("Replicated")).await?,
        setup::begin(
            &set.0[0],
            "Replicated",
            "Replicated",
            "CREATE ROUTE Home WITH SERVICE_NAME = 'Replicated', ADDRESS = 'LOCAL';",
        )
        .await?,
    ];
    let (traffic, witness) = (Traffic::default(), Witness { addresses: set.addresses(), ..Witness::default() });
    traffic.set.replace(set.addresses());
    let readers =
        try_join_all([set.0[0].ports.sql, peer.ports.sql].repeat(2).into_iter().map(|node| traffic.read(node)));
    let story = async {
        let faults = async {
            traffic.wait_for_echoes_on(&dialogs).await?;
            let (mut rng, mut outages) = (StdRng::seed_from_u64(seed), BTreeMap::<_, Vec<_>>::new());
            for _ in 0..failovers.div_ceil(FAILOVERS_IN_A_ROUND) {
                let mut round = ROUND;
                round.shuffle(&mut rng);
                for fault in round {
                    let outage =
                        strike(fault, &mut set, &cut, &witness).await.with_context(|| format!("at a {fault:?}"))?;
                    outages.entry(fault).or_default().push(outage);
                    traffic.wait_for_arrivals_at(std::slice::from_ref(peer), 3).await?;
                }
            }
            traffic.end();
            report(outages);
            Ok(())
        };
        tokio::try_join!(try_join_all(dialogs.iter().map(|dialog| traffic.send(dialog))), faults)?;
        drain(std::slice::from_ref(peer)).await?;
        drain(&set.0[..1]).await?;
        drain(std::slice::from_ref(peer)).await?;
        drain(&set.0[..1]).await
    };
    tokio::select! {
        drained = story => drained?,
        Err(error) = readers => return Err(error),
        Err(error) = witness.write() => return Err(error),
        Err(error) = witness.read() => return Err(error),
    }

    let mut ledger = traffic.ledger.take();
    println!("{:?}", [Fate::Acknowledged, Fate::InDoubt, Fate::RolledBack].map(|fate| (fate, ledger.count(fate))));
    println!("{} reads did not go back", witness.reads.get());
    for node in [&set.0[0], peer] {
        enter_contents(node, &mut ledger).await?;
        assert_eq!(node.connect().await?.count("sys.conversation_endpoints WHERE state <> 'CO'").await?, 0);
    }
    assert_eq!(ledger.violations(), []);
    assert!(ledger.count(Fate::InDoubt) > 0 && witness.reads.get() > 0, "no failover met a commit");
    assert_stores_are_equal(&mut set).await
}

/// Gives the time until a client had committed at another member. Afterwards the set is whole again.
async fn strike(fault: Fault, set: &mut Set<'_>, cut: &Cut, witness: &Witness) -> Result<Duration> {
    let place = set.wait_until_whole().await?;
    witness.wait_for_commit_at(|leader| leader == set.0[place].name).await?;
    let (successor, leader) = (set.0[(place + 1) % set.0.len()].name.clone(), &mut set.0[place]);
    let (name, began) = (leader.name.clone(), Instant::now());
    let served = witness.wait_for_commit_at(|leader| leader != name);
    let served = match fault {
        Fault::Kill => tokio::try_join!(served, leader.kill())?.0,
        Fault::LostDisk => tokio::try_join!(served, lose_disk(leader))?.0,
        Fault::Terminate => tokio::try_join!(served, async { leader.stop(Signal::Terminate).await?.with_code(0) })?.0,
        Fault::Pause => leader.pause_for(served).await??,
        Fault::Deafness | Fault::Dumbness => {
            *cut.0.lock() = Some((leader.process()?.id()?, place, fault));
            let served = served.await?;
            // It goes on for a moment, in which the old leader's clients could read what is out of date.
            witness.wait_for_commit_at(|leader| leader != name).await?;
            *cut.0.lock() = None;
            served
        }
        Fault::Handover => {
            let order = async || {
                leader.connect().await?.run(&format!("EXEC duologue.hand_over '{successor}'")).await.map_err(Into::into)
            };
            tokio::try_join!(served, wait_for("the order to be taken", order))?.0
        }
    };
    if leader.process().is_err() {
        leader.start().await?;
    }
    // A planned handover begins some time after it is ordered, so it counts from the last commit before it.
    Ok(served.at - if fault >= Fault::Terminate { served.last_before } else { began })
}

fn report(outages: BTreeMap<Fault, Vec<Duration>>) {
    let describe = |what: String, mut times: Vec<Duration>| {
        times.sort();
        let (count, within) = (times.len(), times.iter().filter(|time| time.as_secs() < 5).count());
        let [median, high, longest] = [50, 99, 100].map(|percent| times[(count * percent).div_ceil(100) - 1]);
        println!(
            "{what}: {count}, {within} within 5 s, median {median:.2?}, 99th percentile {high:.2?}, longest {longest:.2?}"
        );
    };
    describe("Failovers".into(), outages.range(..Fault::Terminate).flat_map(|(_, times)| times).copied().collect());
    outages.into_iter().for_each(|(fault, times)| describe(format!("{fault:?}"), times));
}

async fn assert_stores_are_equal(set: &mut Set<'_>) -> Result<()> {
    set.wait_until_whole().await?;
    set.connect().await?.wait_for_count("duologue.replicas WHERE lag_bytes > 0", 0).await?;
    try_join_all(set.0.iter_mut().map(Node::kill)).await?;
    let mut stores = Vec::new();
    for node in &*set.0 {
        let Folder::Member(member) = Folder::open(&node.data, Options::default())? else { bail!("it is no member") };
        Recovery::begin(member.clone(), FORMAT_VERSION).await?;
        let snapshot = member.snapshot();
        stores.push((snapshot.position(), snapshot.prefix(b"").collect::<Result<Vec<_>, _>>()?));
    }
    println!("each store has {} keys, at commit {}", stores[0].1.len(), stores[0].0);
    ensure!(stores[0].0 > Position(0) && stores.iter().all(|store| *store == stores[0]), "the members' stores differ");
    Ok(())
}

/// One client counts up, and moves to a new leader as soon as it can. Another reads the count, and stays with its
/// leader for as long as it is let.
#[derive(Default)]
struct Witness {
    addresses: Vec<SocketAddr>,
    acknowledged: Cell<i32>,
    reads: Cell<u64>,
    /// Each commit's leader, with when it was sent and when acknowledged.
    commits: Mutex<Vec<(String, Instant, Instant)>>,
}

struct Served {
    at: Instant,
    last_before: Instant,
}

impl Witness {
    async fn write(&self) -> Result<()> {
        let batch =
            "UPDATE Tally SET n += 1; SELECT CONCAT(n, ' ', name) FROM Tally, duologue.replicas WHERE role = 'leader'";
        loop {
            let Some(mut sql) = self.connect().await else { continue };
            let mut sent = Instant::now();
            while let Some(row) = answer(timeout(CLIENT_PATIENCE, sql.column::<String>(batch)).await.ok())? {
                let row = row.concat();
                let (count, leader) = row.split_once(' ').context("a leader does not know that it leads")?;
                ensure!(
                    count.parse::<i32>()? > self.acknowledged.replace(count.parse()?),
                    "the count went back to {count}"
                );
                self.commits.lock().push((leader.to_owned(), sent, Instant::now()));
                sleep(Duration::from_millis(10)).await;
                sent = Instant::now();
            }
        }
    }

    async fn read(&self) -> Result<()> {
        loop {
            let Some(mut sql) = self.connect().await else { continue };
            let mut least = self.acknowledged.get();
            while let Some(count) = answer(Some(sql.column::<i32>("SELECT n FROM Tally").await))? {
                ensure!(count[0] >= least, "a read gave {count:?} after {least} had been seen");
                self.reads.update(|reads| reads + 1);
                sleep(Duration::from_millis(10)).await;
                least = count[0].max(self.acknowledged.get());
            }
        }
    }

    /// A login that was sent on to a leader just as that was paused must not hold it up.
    async fn connect(&self) -> Option<Sql> {
        let sql = timeout(3 * CLIENT_PATIENCE, Sql::connect_to_any(&self.addresses, PASSWORD)).await.ok()?.ok();
        if sql.is_none() {
            sleep(Duration::from_millis(10)).await;
        }
        sql
    }

    /// Of one that is sent from now on.
    fn wait_for_commit_at(&self, is_wanted: impl Fn(&str) -> bool) -> impl Future<Output = Result<Served>> {
        let (began, first) = (Instant::now(), self.commits.lock().len());
        wait_for("a commit", async move || {
            let commits = self.commits.lock();
            let found = (first..commits.len()).find(|at| commits[*at].1 >= began && is_wanted(&commits[*at].0));
            found
                .map(|at| Served { at: commits[at].2, last_before: commits[at.saturating_sub(1)].2 })
                .context("none has come")
        })
    }
}

/// A failover breaks connections, but never makes a statement fail.
fn answer<T>(outcome: Option<Result<T, SqlError>>) -> Result<Option<T>> {
    match outcome {
        Some(Err(error @ SqlError::Server(_))) => Err(error.into()),
        other => Ok(other.and_then(Result::ok)),
    }
}

/// The process and the place of the member whose datagrams are dropped one way, and which way.
#[derive(Clone, Default)]
struct Cut(Arc<Mutex<Option<(u32, usize, Fault)>>>);

impl Cut {
    /// Has the members reach each other through relays.
    async fn interpose(&self, set: &mut Set<'_>) -> Result<Vec<Relay>> {
        let (mut relays, mut seats) = (Vec::new(), Vec::new());
        for (callee, node) in set.0.iter_mut().enumerate() {
            let (cut, owners) = (self.clone(), Mutex::new(HashMap::new()));
            let is_cut = move |caller: SocketAddr, is_from_caller: bool| {
                let Some((process, place, fault)) = *cut.0.lock() else { return false };
                let is_calling = *owners.lock().entry((process, caller)).or_insert_with(|| has_socket(process, caller));
                let is_its_own = is_calling == is_from_caller;
                (is_calling || place == callee) && is_its_own == (fault == Fault::Dumbness)
            };
            let relay = Relay::cutting(node.ports.members, is_cut).await?;
            node.flags.push(format!("--members-listen={}", node.ports.members));
            seats.push(format!("{}={}", node.name, relay.address));
            relays.push(relay);
        }
        set.list(&seats.join(","));
        Ok(relays)
    }
}

/// A member calls from ports of the system's choice, so only the system knows whose one is.
fn has_socket(process: u32, address: SocketAddr) -> bool {
    let (table, port) = (fs::read_to_string("/proc/net/udp").unwrap_or_default(), format!(":{:04X}", address.port()));
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let Some(socket) = rows.find(|row| row[1].ends_with(&port)).map(|row| format!("socket:[{}]", row[9])) else {
        return false;
    };
    let mut files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target.as_os_str() == socket.as_str()))
}
