//! What happens to one bridged queue leaves the others alone.

use anyhow::Result;
use duologue_cluster_tests::{Signal, Sql};

use super::interface::Sides;
use super::{AT_WORK, wait_for_log};

/// `body` is T-SQL.
async fn send_to(sql: &mut Sql, service: &str, body: &str) -> Result<()> {
    let batch = format!(
        "DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE Echo TO SERVICE '{service}'; SEND ON CONVERSATION @h ({body})"
    );
    Ok(sql.run(&batch).await?)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn it_follows_its_services_and_takes_nothing_of_another() -> Result<()> {
    let mut sides = Sides::start().await?;
    let (mut first, spare) = (sides.bridge(&[]).await?, sides.launch(&[])?);
    wait_for_log(&spare, "waits to take over").await?;
    let (app, sql) = (&sides.app, &mut sides.sql);

    sql.run("CREATE QUEUE NewQueue; ALTER SERVICE Shop ON QUEUE NewQueue; CREATE SERVICE Heir ON QUEUE ShopQueue ([DEFAULT])")
        .await?;
    first.stop(Signal::Kill).await?;
    wait_for_log(&spare, AT_WORK).await?;
    send_to(sql, "Heir", "'not bridged'").await?;
    send_to(sql, "Shop", "'moved'").await?;
    app.expect("Shop", &["moved"]).await?;

    sql.run("CREATE SERVICE Lodger ON QUEUE DepotQueue ([DEFAULT])").await?;
    send_to(sql, "Lodger", "'not bridged'").await?;
    wait_for_log(&spare, "shares a queue").await?;
    send_to(sql, "Depot", "'waits'").await?;
    app.send(&app.begin("'Shop', 'Echo'").await?, &["beside a shared queue"]).await?;
    app.expect("Shop", &["beside a shared queue"]).await?;
    app.wait_for_count("duologue.inbox", 0).await?;
    sql.run("ALTER SERVICE Lodger ON QUEUE ShopQueue").await?;
    app.expect("Depot", &["waits"]).await?;
    sql.wait_for_count("ShopQueue", 2).await?;

    sql.run("DROP SERVICE Depot").await?;
    wait_for_log(&spare, "has no service").await?;
    app.send(&app.begin("'Shop', 'Echo'").await?, &["beside a dropped service"]).await?;
    app.expect("Shop", &["beside a dropped service"]).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn large_messages_pass_a_node_with_little_memory() -> Result<()> {
    let mut sides = Sides::start().await?;
    for (service, times) in [("Depot", 2_000_000), ("Shop", 1), ("Shop", 2_000_000), ("Depot", 1), ("Shop", 5_000_000)]
    {
        send_to(&mut sides.sql, service, &format!("REPLICATE(CAST('abcdefg' AS varchar(max)), {times})")).await?;
    }
    sides.sql.wait_for_count("sys.transmission_queue", 0).await?;
    sides.cluster.nodes[0].restart_with(&["--memory", "64"]).await?;
    let (_bridge, app) = (sides.bridge(&[]).await?, &sides.app);
    app.wait_for_count("duologue.inbox", 5).await?;
    let whole = "SELECT service_name, length(message_body) / 7 FROM duologue.inbox
        WHERE message_body = convert_to(repeat('abcdefg', length(message_body) / 7), 'UTF8') ORDER BY 1, 2";
    assert_eq!(app.run(whole).await?, ["Depot | 1", "Depot | 2000000", "Shop | 1", "Shop | 2000000", "Shop | 5000000"]);
    app.send(&app.begin("'Shop', 'Depot'").await?, &["small"]).await?;
    app.wait_for_count("duologue.inbox", 6).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_message_that_fails_its_round_is_the_poison_of_its_own_queue_alone() -> Result<()> {
    let mut sides = Sides::start().await?;
    sides.bridge(&[]).await?.stop(Signal::Terminate).await?;
    let fault = "CREATE TRIGGER duologue_bridge.fault ON duologue_bridge.messages AFTER INSERT AS
        IF EXISTS (SELECT * FROM inserted WHERE body = CAST('bad' AS varbinary)) SELECT 1 / 0";
    sides.sql.run(fault).await?;
    // A round reads the queues in the order of their names.
    send_to(&mut sides.sql, "Depot", "'good'").await?;
    send_to(&mut sides.sql, "Shop", "'bad'").await?;
    sides.sql.wait_for_count("sys.transmission_queue", 0).await?;
    sides.app.send(&sides.app.begin("'Depot', 'Echo'").await?, &["outgoing"]).await?;

    let (bridge, app, sql) = (sides.bridge(&[]).await?, &sides.app, &mut sides.sql);
    wait_for_log(&bridge, "is switched off").await?;
    app.wait_for("SELECT convert_from(message_body, 'UTF8') FROM duologue.inbox ORDER BY 1", &["good", "outgoing"])
        .await?;
    assert_eq!(sql.texts("SELECT name FROM sys.service_queues WHERE is_receive_enabled = 0").await?, [["ShopQueue"]]);
    sql.run("DROP TRIGGER duologue_bridge.fault; ALTER QUEUE ShopQueue WITH STATUS = ON").await?;
    app.expect("Shop", &["bad"]).await
}
