//! Three nodes behind lossy relays are killed and paused at random, while dialogs carry notes between all of them.
//!
//! One transaction sends a note and writes a row. Another receives it, records it in a table and sends an echo back.
//! So a transaction that was only partly kept shows as a row, a note or an echo that is lost or doubled.
//!
//! `DUOLOGUE_SEED` and `DUOLOGUE_KILLS` give another or a longer run. The seed fixes which fault comes after how much
//! traffic, but not the timing of the processes.

pub mod setup;
pub mod traffic;

use std::time::Duration;

use anyhow::{Context, Result};
use duologue_cluster_tests::{Cluster, Fate, Ledger, Node, Relay, setting};
use futures_util::future::try_join_all;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use traffic::Traffic;

const NAMES: [&str; 3] = ["East", "West", "Middle"];
const READERS_ON_EACH: usize = 2;
const PLACES_THAT_DRAIN: [&str; 2] = ["sys.transmission_queue", "Inbox"];
/// Longer than peers wait for a silent node, so that it wakes to connections that they have given up.
const LONG_PAUSE: Duration = Duration::from_millis(3500);

#[tokio::test]
async fn every_acknowledged_message_arrives_once_and_in_order() -> Result<()> {
    let (seed, kills) = (setting("DUOLOGUE_SEED", 1)?, setting("DUOLOGUE_KILLS", 10)?);
    println!("DUOLOGUE_SEED={seed} DUOLOGUE_KILLS={kills}");
    let mut rng = StdRng::seed_from_u64(seed);
    let mut cluster = Cluster::start(NAMES).await?;
    let seeds = rng.random();
    let harm = async |nodes: &mut [Node; 3], traffic: &Traffic| harm_at_random(nodes, traffic, &mut rng, kills).await;
    let ledger = check_traffic_under(&mut cluster, seeds, harm).await?;
    assert!(ledger.count(Fate::InDoubt) > 0, "no kill met a commit");
    Ok(())
}

#[tokio::test]
#[ignore = "cluster-tests/rolling-upgrade builds the release that it needs"]
async fn nodes_of_the_last_release_are_upgraded_one_at_a_time_under_traffic() -> Result<()> {
    let mut cluster = Cluster::start(NAMES).await?;
    for node in &mut cluster.nodes {
        node.kill().await?;
        std::fs::remove_dir_all(&node.data)?;
        node.binary = Some(std::env::var("DUOLOGUE_RELEASE").context("DUOLOGUE_RELEASE names no binary")?.into());
        node.start().await?;
    }
    let upgrade = async |nodes: &mut [Node; 3], traffic: &Traffic| {
        for place in 0..nodes.len() {
            nodes[place].binary = None;
            nodes[place].restart_with(&[]).await?;
            // More than was under way, so that dialogs have run both ways between the two versions.
            traffic.wait_for_arrivals_at(nodes, 300).await?;
        }
        Ok(())
    };
    check_traffic_under(&mut cluster, [1, 2, 3], upgrade).await.map(drop)
}

/// The seeds are those of the relays.
async fn check_traffic_under(
    cluster: &mut Cluster<3>,
    seeds: [u64; 3],
    faults: impl AsyncFnOnce(&mut [Node; 3], &Traffic) -> Result<()>,
) -> Result<Ledger> {
    let relays =
        try_join_all(cluster.nodes.iter().zip(seeds).map(|(node, seed)| Relay::start(node.ports.quic, seed))).await?;
    let dialogs = setup::install(&cluster.nodes, &relays).await?;

    let traffic = Traffic::default();
    let readers = cluster.nodes.each_ref().map(|node| node.ports.sql).repeat(READERS_ON_EACH);
    let readers = try_join_all(readers.into_iter().map(|node| traffic.read(node)));
    let senders = try_join_all(dialogs.iter().map(|dialog| traffic.send(dialog)));
    let story = async {
        let faults = async {
            // No dialog may pass for want of trying.
            traffic.wait_for_echoes_on(&dialogs).await?;
            faults(&mut cluster.nodes, &traffic).await?;
            traffic.end();
            Ok(())
        };
        tokio::try_join!(senders, faults)?;
        anyhow::Ok(drain(&cluster.nodes).await)
    };
    let drained = tokio::select! {
        drained = story => drained?,
        Err(error) = readers => return Err(error),
    };

    let mut ledger = traffic.ledger.take();
    let fates = [Fate::Acknowledged, Fate::InDoubt, Fate::RolledBack].map(|fate| (fate, ledger.count(fate)));
    println!("{fates:?}, {} large notes read", traffic.large_notes.get());
    assert!(
        ledger.count(Fate::Acknowledged) > 0 && ledger.count(Fate::RolledBack) > 0,
        "the run did not meet every case"
    );
    for node in &cluster.nodes {
        enter_contents(node, &mut ledger).await?;
    }
    assert_eq!(ledger.violations(), []);
    drained.map(|()| ledger)
}

/// Each node is killed at least once. Some rounds take two or all, and some hit a node that has only just come back.
async fn harm_at_random(nodes: &mut [Node; 3], traffic: &Traffic, rng: &mut StdRng, goal: u64) -> Result<()> {
    let (mut kills, mut pauses) = (0, 0);
    while kills < goal {
        if kills < 3 || rng.random_ratio(1, 2) {
            traffic.wait_for_arrivals_at(nodes, rng.random_range(1..20)).await?;
        }
        let mut order = nodes.each_mut();
        if kills < 3 {
            order.rotate_left(kills as usize)
        } else {
            order.shuffle(rng)
        }
        let [first, others @ ..] = &mut order;

        if pauses == 0 || rng.random_ratio(1, 4) {
            let is_long = pauses == 0 || rng.random_ratio(1, 8);
            let length = if is_long { LONG_PAUSE } else { Duration::from_millis(rng.random_range(1..500)) };
            others[0].pause_for(tokio::time::sleep(length)).await?;
            pauses += 1;
        }

        first.kill().await?;
        traffic.wait_for_commits(rng.random_range(0..10)).await?;
        let more = if kills < 3 { 0 } else { [0, 0, 1, 2][rng.random_range(0..4)].min(goal - kills - 1) };
        for other in &mut others[..more as usize] {
            other.kill().await?;
        }
        try_join_all(order[..=more as usize].iter_mut().map(|node| node.start())).await?;
        kills += 1 + more;
        println!("{kills} kills, {pauses} pauses");
    }
    Ok(())
}

/// The first round sees the notes through, and the second their echoes.
pub async fn drain(nodes: &[Node]) -> Result<()> {
    for place in PLACES_THAT_DRAIN.repeat(2) {
        for node in nodes {
            node.connect().await?.wait_for_count(place, 0).await?;
        }
    }
    Ok(())
}

pub async fn enter_contents(node: &Node, ledger: &mut Ledger) -> Result<()> {
    let mut sql = node.connect().await?;
    for place in PLACES_THAT_DRAIN {
        ledger.left_over(&format!("{place} of {}", node.name), sql.count(place).await?.try_into()?);
    }
    ledger.left_over(&format!("dead letters of {}", node.name), sql.count("duologue.dead_letters").await?.try_into()?);
    for row in sql.column::<String>("SELECT CONCAT('Note ', dialog, ' ', number) FROM Departures").await? {
        let (stream, number) = split(&row)?;
        ledger.sender_row(stream, number);
    }
    for row in sql.column::<String>("SELECT kind + ' ' + body FROM Arrivals ORDER BY turn").await? {
        let (stream, number) = split(&row)?;
        match stream.strip_prefix("Note ") {
            Some(dialog) => ledger.received_and_replied(stream, number, &format!("Echo {dialog}")),
            None => ledger.received(stream, number),
        }
    }
    Ok(())
}

fn split(row: &str) -> Result<(&str, u64)> {
    let (stream, number) = row.rsplit_once(' ').context("a row has no number")?;
    Ok((stream, number.parse()?))
}
