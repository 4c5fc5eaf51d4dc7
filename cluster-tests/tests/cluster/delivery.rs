//! What crosses from one node to another, and what is held.

use std::fs;

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, Node, Process, Sql, duologue, wait_for};

const CONTRACT: &str = "CREATE MESSAGE TYPE Note; CREATE CONTRACT Chat (Note SENT BY ANY);";
const STOCK: &str = "CREATE QUEUE Inbox; CREATE SERVICE Stock ON QUEUE Inbox (Chat);";
const RECEIVE_ALL: &str = "RECEIVE CAST(message_body AS varchar(10)) FROM Inbox";

/// Sends `one` and `two` to the service Stock on `target`.
async fn send_two(sender: &Node, target: &Node) -> Result<Sql> {
    let mut sql = sender.connect().await?;
    let route = target.route("Stock");
    sql.run(&format!("{CONTRACT} CREATE QUEUE Replies; CREATE SERVICE Orders ON QUEUE Replies; {route}")).await?;
    sql.run(
        "DECLARE @dialog uniqueidentifier;
        BEGIN DIALOG @dialog FROM SERVICE Orders TO SERVICE 'Stock' ON CONTRACT Chat WITH ENCRYPTION = OFF;
        SEND ON CONVERSATION @dialog MESSAGE TYPE Note ('one');
        SEND ON CONVERSATION @dialog MESSAGE TYPE Note ('two');",
    )
    .await?;
    Ok(sql)
}

async fn wait_until_both_are_held(sender: &mut Sql, words: &[&str]) -> Result<()> {
    wait_for(&format!("a status with {words:?}"), async || {
        let statuses = sender.column::<String>("SELECT transmission_status FROM sys.transmission_queue").await?;
        let says_all = |status: &String| words.iter().all(|word| status.contains(word));
        ensure!(statuses.len() == 2 && statuses.iter().all(says_all), "the statuses are {statuses:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn held_messages_name_each_cause_and_flow_once_all_are_mended() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let [shop, depot] = &cluster.nodes;
    let (mut at_shop, mut at_depot) = (send_two(shop, depot).await?, depot.connect().await?);
    wait_until_both_are_held(&mut at_shop, &["service", "'Stock'"]).await?;

    at_depot.run("CREATE QUEUE Inbox; CREATE SERVICE Stock ON QUEUE Inbox ([DEFAULT]);").await?;
    wait_until_both_are_held(&mut at_shop, &["contract", "'Chat'"]).await?;
    assert_eq!(at_depot.count("Inbox").await?, 0);

    at_depot.run(&format!("{CONTRACT} ALTER SERVICE Stock (ADD CONTRACT Chat);")).await?;
    at_shop.wait_for_count("sys.transmission_queue", 0).await?;
    assert_eq!(at_depot.column::<String>(RECEIVE_ALL).await?, ["one", "two"]);
    Ok(())
}

#[tokio::test]
async fn a_node_of_another_ca_gets_nothing() -> Result<()> {
    let (ours, theirs) = tokio::try_join!(Cluster::start(["shop"]), Cluster::start(["depot"]))?;
    let ([shop], [depot]) = (&ours.nodes, &theirs.nodes);
    let mut at_depot = depot.connect().await?;
    at_depot.run(&format!("{CONTRACT} {STOCK}")).await?;

    let mut at_shop = send_two(shop, depot).await?;
    wait_until_both_are_held(&mut at_shop, &[&depot.ports.quic.to_string(), "certificate"]).await?;
    assert_eq!(at_depot.count("Inbox").await?, 0);
    assert_eq!(at_depot.count("sys.conversation_endpoints").await?, 0);
    Ok(())
}

#[tokio::test]
async fn certs_run_again_adds_a_node_that_the_first_trusts() -> Result<()> {
    let (ours, mut theirs) = tokio::try_join!(Cluster::start(["shop"]), Cluster::start(["depot"]))?;
    let kept_files = || {
        ["ca.crt", "ca.key", "shop/node.crt", "shop/node.key"].map(|file| fs::read(ours.certs().join(file)).unwrap())
    };
    let before = kept_files();
    let again =
        Process::run(duologue().arg("certs").arg("--dir").arg(ours.certs()).args(["shop", "depot"]), "").await?;
    assert_eq!(again.code, Some(0));
    assert_eq!(
        again.stdout.lines().filter_map(|line| line.split(' ').next()).take(2).collect::<Vec<_>>(),
        ["kept", "created"]
    );
    assert_eq!(kept_files(), before);

    let depots_folder = theirs.certs().join("depot");
    let ([shop], [depot]) = (&ours.nodes, &mut theirs.nodes);
    depot.kill().await?;
    fs::remove_dir_all(&depots_folder)?;
    fs::rename(ours.certs().join("depot"), depots_folder)?;
    depot.start().await?;
    let mut at_depot = depot.connect().await?;
    at_depot.run(&format!("{CONTRACT} {STOCK}")).await?;
    send_two(shop, depot).await?.wait_for_count("sys.transmission_queue", 0).await?;
    assert_eq!(at_depot.column::<String>(RECEIVE_ALL).await?, ["one", "two"]);
    Ok(())
}
