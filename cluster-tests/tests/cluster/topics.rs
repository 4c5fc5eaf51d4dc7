//! Topics across nodes, restores and failovers.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, Node, Process, Set, Sql, duologue, repository, wait_for};

const SUBSCRIBE: &str = "
    CREATE QUEUE Inbox; CREATE SERVICE Screen ON QUEUE Inbox;
    CREATE SUBSCRIPTION Board ON TOPIC 'Trains' TO SERVICE Screen";

/// A session in the database, which is made if it is missing.
async fn enter(mut sql: Sql, database: &str) -> Result<Sql> {
    sql.run(&format!("IF DB_ID('{database}') IS NULL CREATE DATABASE {database}")).await?;
    sql.run(&format!("USE {database}")).await?;
    Ok(sql)
}

/// Sessions at the topic and at its subscriber, which has had the message `a`. The two may be on one node.
async fn subscribe(station: &Node, hall: &Node, retention: u32) -> Result<(Sql, Sql)> {
    let mut topic = enter(station.connect().await?, "Station").await?;
    let mut subscriber = enter(hall.connect().await?, "Hall").await?;
    if station.name != hall.name {
        topic.run(&hall.route("Screen")).await?;
        subscriber.run(&station.route("Trains")).await?;
    }
    topic.run(&format!("CREATE TOPIC Trains WITH RETENTION = {retention}")).await?;
    subscriber.run(SUBSCRIBE).await?;
    subscriber.wait_for_count("duologue.subscriptions WHERE state = 'SUBSCRIBED'", 1).await?;
    publish(&mut topic, "a").await?;
    expect(&mut subscriber, "a").await?;
    topic.wait_for_count("sys.transmission_queue", 0).await?;
    Ok((topic, subscriber))
}

async fn publish(sql: &mut Sql, bodies: &str) -> Result<()> {
    for body in bodies.split(' ') {
        sql.run(&format!("PUBLISH TO TOPIC Trains ('{body}')")).await?;
    }
    Ok(())
}

/// Waits until the queue has just these. A gap's Error is `gap`, and the Errors of broken dialogs are left out.
async fn expect(sql: &mut Sql, expected: &str) -> Result<()> {
    let queued = "
        SELECT IIF(message_type_name = 'DEFAULT', CAST(message_body AS varchar(9)), 'gap') FROM Inbox
        WHERE message_type_name = 'DEFAULT' OR CAST(message_body AS nvarchar(max)) LIKE '%<Code>-49051</Code>%'
        ORDER BY queuing_order";
    wait_for(expected, async || {
        let seen = sql.column::<String>(queued).await?.join(" ");
        ensure!(seen == expected, "the queue has {seen}");
        Ok(())
    })
    .await
}

async fn back_up(node: &Node, file: &Path) -> Result<()> {
    node.client(&["backup", file.to_str().context("the path is not UTF-8")?], "").await?.with_code(0).map(drop)
}

async fn passes(name: &str) -> Result<()> {
    let script = repository().join("cluster-tests/tests/scripts").join(name);
    Process::run(duologue().arg("test").arg(script), "").await?.with_code(0).map(drop)
}

#[tokio::test]
async fn subscribers_on_other_nodes_outlast_cuts_and_kills() -> Result<()> {
    passes("topics.sql").await
}

#[tokio::test]
async fn a_trace_crosses_nodes_in_replies_and_through_topics() -> Result<()> {
    passes("tracing.sql").await
}

#[tokio::test]
async fn a_restored_subscriber_gets_again_what_is_kept_and_hears_of_a_gap() -> Result<()> {
    for (retention, kept, expected) in [(3600, 3, "a b c d"), (0, 0, "a gap d")] {
        let (mut cluster, folder) = (Cluster::start(["station", "hall"]).await?, tempfile::tempdir()?);
        let ([station, hall], backup) = (&mut cluster.nodes, folder.path().join("hall.bak"));
        let (mut topic, mut subscriber) = subscribe(station, hall, retention).await?;
        back_up(hall, &backup).await?;
        publish(&mut topic, "b c").await?;
        expect(&mut subscriber, "a b c").await?;
        topic.wait_for_count(&format!("duologue.topics WHERE greatest_lag = 0 AND kept_messages = {kept}"), 1).await?;

        hall.restore(&backup, &[]).await?;
        publish(&mut topic, "d").await?;
        expect(&mut enter(hall.connect().await?, "Hall").await?, expected).await?;
    }
    Ok(())
}

#[tokio::test]
async fn so_does_one_whose_database_is_restored_beside_the_topic() -> Result<()> {
    for (retention, kept, expected) in [(3600, 3, "a b c d"), (0, 0, "a gap d")] {
        let (cluster, folder) = (Cluster::start(["a"]).await?, tempfile::tempdir()?);
        let ([node], file) = (&cluster.nodes, folder.path().join("hall.bak").display().to_string());
        let (mut topic, mut subscriber) = subscribe(node, node, retention).await?;
        subscriber.run(&format!("BACKUP DATABASE Hall TO DISK = '{file}'")).await?;
        publish(&mut topic, "b c").await?;
        expect(&mut subscriber, "a b c").await?;
        topic.wait_for_count(&format!("duologue.topics WHERE greatest_lag = 0 AND kept_messages = {kept}"), 1).await?;

        subscriber.run("USE master; DROP DATABASE Hall").await?;
        subscriber.run(&format!("RESTORE DATABASE Hall FROM DISK = '{file}' WITH ENABLE_BROKER")).await?;
        publish(&mut topic, "d").await?;
        expect(&mut enter(subscriber, "Hall").await?, expected).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_restored_topic_has_what_it_kept_and_goes_on_with_no_loss_or_repeat() -> Result<()> {
    let (mut cluster, folder) = (Cluster::start(["station", "hall"]).await?, tempfile::tempdir()?);
    let ([station, hall], backup) = (&mut cluster.nodes, folder.path().join("station.bak"));
    let (mut topic, mut subscriber) = subscribe(station, hall, 3600).await?;
    back_up(station, &backup).await?;
    publish(&mut topic, "b c").await?;
    expect(&mut subscriber, "a b c").await?;

    station.restore(&backup, &[]).await?;
    let mut topic = enter(station.connect().await?, "Station").await?;
    publish(&mut topic, "d e f").await?;
    expect(&mut subscriber, "a b c d e f").await?;
    topic.run(&format!("{} WITH START = OLDEST", SUBSCRIBE.replace("Screen", "Archive"))).await?;
    expect(&mut topic, "a d e f").await
}

#[tokio::test]
async fn a_failover_loses_and_repeats_nothing_for_a_subscriber_that_is_behind() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let set = Set::form(&mut cluster.nodes).await?;
    let mut sql = enter(set.connect().await?, "Station").await?;
    sql.run(&format!("CREATE TOPIC Trains; {SUBSCRIBE}")).await?;
    publish(&mut sql, "a").await?;
    expect(&mut sql, "a").await?;
    sql.run("ALTER QUEUE Inbox WITH STATUS = OFF").await?;
    publish(&mut sql, "b c").await?;

    let leader = set.leader().await?;
    set.0[leader].kill().await?;
    let mut sql = enter(set.connect().await?, "Station").await?;
    publish(&mut sql, "d").await?;
    sql.run("ALTER QUEUE Inbox WITH STATUS = ON").await?;
    expect(&mut sql, "a b c d").await?;
    sql.wait_for_count("duologue.topics WHERE published_messages = 4 AND kept_messages = 0", 1).await
}
