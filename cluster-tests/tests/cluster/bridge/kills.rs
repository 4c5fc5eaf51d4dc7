//! Writers and readers in PostgreSQL, whose messages go to the node and back while processes are killed.
//!
//! Each commits a row with what it sends or receives, so the two tables must end alike.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, Process, Set, Signal, setting, wait_for};
use futures_util::future::join_all;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use super::postgres::{Postgres, Session};
use super::{AT_WORK, create_services, launch_bridge, wait_for_log};

const WRITERS: u64 = 16;
const READERS: u64 = 4;

struct Traffic {
    url: String,
    seed: u64,
    is_writing: Cell<bool>,
    read: Cell<u64>,
}

impl Traffic {
    async fn prepare(postgres: &Postgres, bridge: &Process) -> Result<Self> {
        wait_for_log(bridge, AT_WORK).await?;
        let (url, seed) = (postgres.url("app", "app"), setting("DUOLOGUE_SEED", 1)?);
        let tables = "CREATE TABLE sent (place serial, dialog uuid, body text); CREATE TABLE got (place serial, dialog uuid, body text)";
        Session::open(&url).await?.run(tables).await?;
        Ok(Self { url, seed, is_writing: true.into(), read: 0.into() })
    }

    fn dice(&self, number: u64) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.seed.wrapping_add(number))
    }

    async fn under(&self, faults: impl Future<Output = Result<()>>) -> Result<()> {
        let work = async {
            let faults = async { faults.await.map(|()| self.is_writing.set(false)) };
            tokio::try_join!(faults, async { Ok(join_all((0..WRITERS).map(|number| self.write(number))).await) })?;
            self.audit().await
        };
        tokio::select! {
            outcome = work => outcome,
            _ = join_all((WRITERS..WRITERS + READERS).map(|number| self.receive(number))) => unreachable!("readers never end"),
        }
    }

    /// Runs the statements in a transaction, which it rolls back now and then. `None` unless that is known to have committed.
    async fn transact(
        &self,
        session: &mut Option<Session>,
        dice: &mut Xoshiro256PlusPlus,
        sql: &str,
    ) -> Option<Vec<String>> {
        let open = match session.take() {
            Some(open) => open,
            None => Session::open(&self.url).await.ok()?,
        };
        let rows = open.run(&format!("BEGIN; {sql}")).await.ok()?;
        // So ids commit out of order.
        sleep(Duration::from_millis(dice.random_range(0..20))).await;
        let commits = dice.random_bool(0.9);
        open.run(if commits { "COMMIT" } else { "ROLLBACK" }).await.ok()?;
        *session = Some(open);
        commits.then_some(rows)
    }

    async fn write(&self, number: u64) {
        let (mut session, mut dice, mut dialog) = (None, self.dice(number), None);
        while self.is_writing.get() {
            // A debug build must be able to catch up between the kills.
            sleep(Duration::from_millis(dice.random_range(0..500))).await;
            dialog.take_if(|_| dice.random_bool(0.1));
            let handle = dialog
                .as_ref()
                .map_or("duologue.begin_dialog('Shop', 'Echo')".to_owned(), |known| format!("'{known}'"));
            let send = format!(
                "WITH new AS (INSERT INTO sent (dialog, body) SELECT h, gen_random_uuid() FROM CAST({handle} AS uuid) AS h, generate_series(1, {}) RETURNING *)
                 SELECT dialog FROM new WHERE duologue.send(dialog, body) IS NOT NULL",
                dice.random_range(1..4)
            );
            dialog = self.transact(&mut session, &mut dice, &send).await.and_then(|mut rows| rows.pop()).or(dialog);
        }
    }

    async fn receive(&self, number: u64) {
        let (mut session, mut dice) = (None, self.dice(number));
        loop {
            sleep(Duration::from_millis(dice.random_range(0..60))).await;
            let take = format!(
                "INSERT INTO got (dialog, body) SELECT conversation_handle, duologue.text_of(m) FROM duologue.receive('Shop', {}) AS m RETURNING 1;",
                dice.random_range(1..30)
            );
            let rows = self.transact(&mut session, &mut dice, &take.repeat(4)).await;
            self.read.update(|read| read + rows.map_or(0, |rows| rows.len() as u64));
        }
    }

    /// Until the bridge has made a round, and a message has been read.
    async fn progress(&self) -> Result<()> {
        let round = async || Session::open(&self.url).await?.run("SELECT round FROM duologue.bridge").await;
        let (read, before) = (self.read.get(), wait_for("PostgreSQL", round).await?);
        wait_for("messages to flow", async || {
            ensure!(self.read.get() > read && round().await? != before, "none has");
            Ok(())
        })
        .await
    }

    async fn audit(&self) -> Result<()> {
        let session = Session::open(&self.url).await?;
        session.wait_for("SELECT (SELECT count(*) FROM got) >= (SELECT count(*) FROM sent)", &["t"]).await?;
        // Ending them flushes out any repeat, as a dead letter.
        session.run("SELECT duologue.end_conversation(handle) FROM duologue.dialogs").await?;
        let counts = ["outbox", "inbox", "dialogs", "links", "dead_letters"]
            .map(|table| format!("(SELECT count(*) FROM duologue.{table})"));
        session.wait_for(&format!("SELECT {}", counts.join(", ")), &["0 | 0 | 0 | 0 | 0"]).await?;
        let [sent, got] =
            ["sent", "got"].map(|table| format!("SELECT dialog, body FROM {table} ORDER BY dialog, place"));
        let (sent, got) = (session.run(&sent).await?, session.run(&got).await?);
        ensure!(
            sent == got,
            "{} were sent and {} received; they differ at {:?}",
            sent.len(),
            got.len(),
            sent.iter().zip(&got).find(|(a, b)| a != b)
        );
        println!("{} messages went there and back, each once and in order.", sent.len());
        Ok(())
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_committed_message_arrives_once_and_in_order_through_kills() -> Result<()> {
    let (mut cluster, mut postgres) = tokio::try_join!(Cluster::start(["a"]), Postgres::create())?;
    let node = &mut cluster.nodes[0];
    create_services(&mut node.connect().await?).await?;
    let mut bridge = launch_bridge(&postgres, &[node.ports.sql], &[])?;
    let traffic = Traffic::prepare(&postgres, &bridge).await?;
    let kill = async {
        let (mut dice, mut kills) = (traffic.dice(u64::MAX), [0; 3]);
        for _ in 0..setting("DUOLOGUE_KILLS", 100)? {
            // Some strike while the bridge is still recovering.
            if dice.random_bool(0.7) {
                traffic.progress().await.with_context(|| bridge.stderr())?;
            }
            sleep(Duration::from_millis(dice.random_range(0..200))).await;
            let victim = dice.random_range(0..3);
            kills[victim] += 1;
            match victim {
                0 => {
                    let ended = bridge.stop(Signal::Kill).await?;
                    ensure!(ended.code.is_none(), "the bridge had stopped: {ended:?}");
                    bridge = launch_bridge(&postgres, &[node.ports.sql], &[])?;
                }
                1 => node.restart_with(&[]).await?,
                _ => {
                    postgres.kill().await?;
                    postgres.start().await?;
                }
            }
        }
        println!("The kills of the bridge, the node and PostgreSQL: {kills:?}");
        Ok(())
    };
    traffic.under(kill).await.with_context(|| bridge.stderr())?;
    ensure!(node.connect().await?.count("Trade.duologue.dead_letters").await? == 0, "the node has dead letters");
    Ok(())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_sets_failover_loses_and_repeats_nothing() -> Result<()> {
    let (mut cluster, postgres) = tokio::try_join!(Cluster::prepare(["a", "b", "c"]), Postgres::create())?;
    let set = Set::form(&mut cluster.nodes).await?;
    create_services(&mut set.connect().await?).await?;
    let bridge = launch_bridge(&postgres, &set.addresses(), &[])?;
    let traffic = Traffic::prepare(&postgres, &bridge).await?;
    let kill_leaders = async {
        for _ in 0..2 {
            let leader = set.wait_until_whole().await?;
            traffic.progress().await?;
            set.0[leader].kill().await?;
            set.leader().await?;
            traffic.progress().await?;
            set.0[leader].start().await?;
        }
        Ok(())
    };
    traffic.under(kill_leaders).await.with_context(|| bridge.stderr())
}
