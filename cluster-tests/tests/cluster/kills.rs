//! Either node is killed at random while dialogs carry notes both ways.
//!
//! For each note, one transaction receives it, records it in a table and sends an echo back. So a transaction that was
//! only partly kept shows as a note or an echo that is lost or doubled.
//!
//! `DUOLOGUE_SEED` and `DUOLOGUE_KILLS` give another or a longer run. The seed fixes who is killed after how much
//! traffic, but not the timing of the processes.

use std::cell::{Cell, RefCell};
use std::env;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, Fate, Ledger, Node, PASSWORD, Sql, SqlError, wait_for};
use futures_util::future::try_join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use uuid::Uuid;

const NAMES: [&str; 2] = ["East", "West"];
const DIALOGS_FROM_EACH: usize = 3;
const READERS_ON_EACH: usize = 2;
const ROLL_BACK_EVERY: u64 = 7;

/// Senders slow down while this many messages are unread, so that a long run does not end in a longer drain.
const MAX_BACKLOG: usize = 300;
const THROTTLE: Duration = Duration::from_millis(50);

const OBJECTS: &str = "
    CREATE MESSAGE TYPE Note;
    CREATE MESSAGE TYPE Echo;
    CREATE CONTRACT Chat (Note SENT BY INITIATOR, Echo SENT BY TARGET);
    CREATE QUEUE Inbox;
    CREATE TABLE Arrivals (turn bigint NOT NULL, kind nvarchar(128) NOT NULL, body varchar(50) NOT NULL);";

const BEGIN_AND_RECEIVE: &str = "
    BEGIN TRANSACTION;
    WAITFOR (
        RECEIVE TOP (1)
            CAST(conversation_handle AS char(36)) + '/' + message_type_name + '/' + CAST(message_body AS varchar(50))
        FROM Inbox
    );";

struct Dialog {
    name: String,
    node: SocketAddr,
    handle: Uuid,
}

#[derive(Default)]
struct Traffic {
    ledger: RefCell<Ledger>,
    /// How many receives have returned. A reader takes its turn under the group's lock, so turns give a dialog's order.
    turns: Cell<usize>,
    commits: Cell<usize>,
    is_over: Cell<bool>,
}

#[tokio::test]
async fn every_acknowledged_message_arrives_once_and_in_order() -> Result<()> {
    let (seed, kills) = (setting("DUOLOGUE_SEED", 1)?, setting("DUOLOGUE_KILLS", 10)?);
    println!("DUOLOGUE_SEED={seed} DUOLOGUE_KILLS={kills}");
    let mut cluster = Cluster::start(NAMES).await?;
    let [east, west] = &cluster.nodes;
    let mut dialogs = install(east, west).await?;
    dialogs.extend(install(west, east).await?);

    let traffic = Traffic::default();
    let readers = [east.ports.sql, west.ports.sql].repeat(READERS_ON_EACH);
    let readers = try_join_all(readers.into_iter().map(|node| read(node, &traffic)));
    let senders = try_join_all(dialogs.iter().map(|dialog| send(dialog, &traffic)));
    let story = async {
        tokio::try_join!(senders, kill_at_random(&mut cluster.nodes, &traffic, seed, kills))?;
        drain(&cluster.nodes).await
    };
    tokio::select! {
        drained = story => drained?,
        Err(error) = readers => return Err(error),
    }

    let mut ledger = traffic.ledger.take();
    let fates = [Fate::Acknowledged, Fate::InDoubt, Fate::RolledBack].map(|fate| (fate, ledger.count(fate)));
    println!("{fates:?}");
    assert!(fates.iter().all(|(_, count)| *count > 0), "the run did not meet every case");
    for node in &cluster.nodes {
        enter_arrivals(node, &mut ledger).await?;
    }
    assert_eq!(ledger.violations(), []);
    Ok(())
}

fn setting(name: &str, default: u64) -> Result<u64> {
    env::var(name).map_or(Ok(default), |text| text.parse().with_context(|| format!("{name} is not a number")))
}

async fn install(node: &Node, far: &Node) -> Result<Vec<Dialog>> {
    let (service, far_service, route) = (&node.name, &far.name, far.route(&far.name));
    let mut sql = node.connect().await?;
    sql.run(&format!("{OBJECTS} CREATE SERVICE {service} ON QUEUE Inbox (Chat); {route}")).await?;
    let begin = format!(
        "DECLARE @dialog uniqueidentifier;
        BEGIN DIALOG @dialog FROM SERVICE {service} TO SERVICE '{far_service}' ON CONTRACT Chat WITH ENCRYPTION = OFF;
        SELECT @dialog;"
    );
    let mut dialogs = Vec::new();
    for index in 0..DIALOGS_FROM_EACH {
        dialogs.push(Dialog {
            name: format!("{service}{index}"),
            node: node.ports.sql,
            handle: sql.value(&begin).await?,
        });
    }
    Ok(dialogs)
}

/// Each node is the victim at least once. Some kills take both, and some hit a node that has only just come back.
async fn kill_at_random(nodes: &mut [Node; 2], traffic: &Traffic, seed: u64, kills: u64) -> Result<()> {
    let mut rng = StdRng::seed_from_u64(seed);
    for kill in 0..kills {
        if kill < 2 || rng.random_ratio(4, 5) {
            wait_for_arrivals(nodes, rng.random_range(1..100)).await?;
        }
        let first = if kill < 2 { kill as usize } else { rng.random_range(0..2) };
        nodes[first].kill().await?;
        traffic.wait_for_commits(rng.random_range(0..30)).await?;
        if rng.random_ratio(1, 4) {
            nodes[1 - first].kill().await?;
            nodes[1 - first].start().await?;
        }
        nodes[first].start().await?;
    }
    traffic.is_over.set(true);
    Ok(())
}

impl Traffic {
    /// Each note is read twice: as itself, and as its echo.
    fn backlog(&self) -> usize {
        (2 * self.commits.get()).saturating_sub(self.turns.get())
    }

    async fn wait_for_commits(&self, more: usize) -> Result<()> {
        let goal = self.commits.get() + more;
        wait_for("the surviving node to commit", async || (self.commits.get() >= goal).then_some(()).context("too few"))
            .await
    }
}

/// Makes sure that a kill meets messages on their way in both directions, and not a link that is still down.
async fn wait_for_arrivals(nodes: &[Node], more: i32) -> Result<()> {
    for node in nodes {
        let mut sql = node.connect().await?;
        let goal = sql.count("Arrivals").await? + more;
        wait_for(&format!("messages to arrive at {}", node.name), async || {
            let count = sql.count("Arrivals").await?;
            ensure!(count >= goal, "{count} of {goal} have");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn send(dialog: &Dialog, traffic: &Traffic) -> Result<()> {
    let Dialog { name, node, handle } = dialog;
    let mut sql = reconnect(*node).await?;
    for number in (1..).take_while(|_| !traffic.is_over.get()) {
        let commits = number % ROLL_BACK_EVERY != 0;
        let batch = format!(
            "DECLARE @dialog uniqueidentifier = '{handle}';
            BEGIN TRANSACTION;
            SEND ON CONVERSATION @dialog MESSAGE TYPE Note ('{name} {number}');
            {};",
            if commits { "COMMIT" } else { "ROLLBACK" }
        );
        let answered = was_answered(sql.run(&batch).await)?;
        let fate = match (commits, answered) {
            (false, _) => Fate::RolledBack,
            (true, true) => Fate::Acknowledged,
            (true, false) => Fate::InDoubt,
        };
        traffic.ledger.borrow_mut().sent(&format!("Note {name}"), number, fate);
        traffic.commits.update(|commits| commits + usize::from(fate == Fate::Acknowledged));
        if !answered {
            sql = reconnect(*node).await?;
        } else if traffic.backlog() > MAX_BACKLOG {
            tokio::time::sleep(THROTTLE).await;
        }
    }
    Ok(())
}

/// Ends only with an error.
async fn read(node: SocketAddr, traffic: &Traffic) -> Result<()> {
    loop {
        let mut sql = reconnect(node).await?;
        while was_answered(read_one(&mut sql, traffic).await)? {}
    }
}

async fn read_one(sql: &mut Sql, traffic: &Traffic) -> Result<(), SqlError> {
    let received = sql.column::<String>(BEGIN_AND_RECEIVE).await?.concat();
    let [handle, kind, body] = received.split('/').collect::<Vec<_>>()[..] else { panic!("received {received:?}") };
    let turn = traffic.turns.replace(traffic.turns.get() + 1);
    sql.run(&format!(
        "DECLARE @dialog uniqueidentifier = '{handle}';
        INSERT Arrivals VALUES ({turn}, '{kind}', '{body}');
        IF '{kind}' = 'Note' SEND ON CONVERSATION @dialog MESSAGE TYPE Echo ('{body}');
        COMMIT;"
    ))
    .await
}

/// A kill breaks connections, but never makes a statement fail.
fn was_answered(outcome: Result<(), SqlError>) -> Result<bool> {
    match outcome {
        Ok(()) => Ok(true),
        Err(error @ SqlError::Server(_)) => Err(error.into()),
        Err(_) => Ok(false),
    }
}

async fn reconnect(node: SocketAddr) -> Result<Sql> {
    wait_for("a node to come back", async || Ok(Sql::connect(node, PASSWORD).await?)).await
}

/// The first round sees the notes through, and the second their echoes.
async fn drain(nodes: &[Node]) -> Result<()> {
    for place in ["sys.transmission_queue", "Inbox"].repeat(2) {
        for node in nodes {
            node.connect().await?.wait_for_count(place, 0).await?;
        }
    }
    Ok(())
}

async fn enter_arrivals(node: &Node, ledger: &mut Ledger) -> Result<()> {
    let query = "SELECT kind + ' ' + body FROM Arrivals ORDER BY turn";
    for arrival in node.connect().await?.column::<String>(query).await? {
        let (stream, number) = arrival.rsplit_once(' ').context("a message has no number")?;
        let number = number.parse()?;
        ledger.received(stream, number);
        if let Some(dialog) = stream.strip_prefix("Note ") {
            ledger.sent(&format!("Echo {dialog}"), number, Fate::Acknowledged);
        }
    }
    Ok(())
}
