//! Data and backups of every format, as `cluster-tests/formats` has stored them, open whole.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use duologue_cluster_tests::{Cluster, Node, Process, duologue, repository};
use tempfile::TempDir;
use tokio::process::Command;

async fn unpack(format: u32) -> Result<TempDir> {
    let (folder, sample) = (tempfile::tempdir()?, repository().join(format!("cluster-tests/formats/{format}.tar.gz")));
    Process::run(Command::new("tar").arg("-xzf").arg(sample).current_dir(&folder), "").await?.with_code(0)?;
    Ok(folder)
}

fn format_of(data: &Path) -> Result<u32> {
    Ok(fs::read_to_string(data.join("FORMAT"))?.split_whitespace().last().context("FORMAT is empty")?.parse()?)
}

/// Uses each thing that `fill.sql` has left.
async fn expect_whole(node: &Node, format: u32) -> Result<()> {
    let mut sql = node.connect().await?;
    sql.run("USE Shop; EXEC Place N'nail', 0.01").await?;
    let orders: Vec<String> =
        sql.column("SELECT CONCAT_WS(' ', id, part, price, YEAR(placed)) FROM Orders ORDER BY id").await?;
    assert_eq!(orders, ["1 hinge 1.50 2020", "2 bolt 0.25 2020", "3 Türgriff 12.00 2020", "4 nail 0.01 2020"]);
    assert_eq!(sql.value::<i32>("SELECT id FROM Orders WHERE part = N'BOLT'").await?, 2);
    assert!(sql.run("EXEC Place N'nail', 1").await.is_err() && sql.run("EXEC Place N'gift', 0").await.is_err());

    let receive = "EXECUTE AS USER = 'Clerk'; RECEIVE CONCAT_WS(' ', message_sequence_number, priority,
        CAST(CAST(message_body AS xml) AS varchar(50))) FROM Jobs; REVERT";
    let notes = [2, 3, 4].map(|id| format!("{} 8 <order><id>{id}</id></order>", id - 1));
    assert_eq!(sql.column::<String>(receive).await?, notes);

    sql.run("CREATE QUEUE Late; CREATE SERVICE Later ON QUEUE Late ([DEFAULT])").await?;
    sql.wait_for_count("Late", 2).await?;
    let receive = "WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM Late)";
    assert_eq!(sql.column::<String>(receive).await?, ["first", "second"]);

    sql.wait_for_count("Replies WHERE message_type_name LIKE '%/DialogTimer'", 1).await?;
    assert_eq!(sql.count("sys.conversation_endpoints WHERE YEAR(dialog_timer) > 2080").await?, 1);
    sql.run(
        "DECLARE @h uniqueidentifier = (SELECT TOP (1) conversation_handle FROM sys.transmission_queue);
        END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = 'Too far.'",
    )
    .await?;
    sql.wait_for_count("duologue.dead_letters WHERE far_service = 'Abroad'", 1).await?;
    let letters =
        "duologue.dead_letters WHERE CAST(message_body AS nvarchar(9)) = 'given up' AND message_encoding = 'utf-16le'";
    assert_eq!(sql.count(letters).await?, i32::from(format > 1));
    assert_eq!(sql.count("sys.routes WHERE remote_service_name = 'Abroad'").await?, 1);
    Ok(())
}

async fn expect_topic(node: &Node) -> Result<()> {
    let mut sql = node.connect().await?;
    sql.run("USE Press; ALTER QUEUE Desk WITH STATUS = ON; PUBLISH TO TOPIC News SUBJECT 'eu.three' ('third')").await?;
    sql.wait_for_count("Desk", 3).await?;
    let receive = "WAITFOR (RECEIVE CONCAT_WS(' ', subject, CAST(message_body AS varchar(9)), delivery_count, RIGHT(traceparent, 5)) FROM Desk)";
    assert_eq!(
        sql.column::<String>(receive).await?,
        ["eu.one first 2 f7-01", "eu.two second 1 f7-01", "eu.three third 1"]
    );
    Ok(())
}

#[tokio::test]
async fn the_data_and_the_backups_of_every_format_open_whole() -> Result<()> {
    let mut cluster = Cluster::start(["a"]).await?;
    let [node] = &mut cluster.nodes;
    node.kill().await?;
    for format in 1..=format_of(&node.data)? {
        let sample = unpack(format).await?;
        node.data = sample.path().join("data");
        assert_eq!(format_of(&node.data)?, format);
        Process::run(duologue().arg("check").arg(&node.data), "").await?.with_code(0)?;
        node.start().await?;
        expect_whole(node, format).await?;
        assert_eq!(node.connect().await?.count("Shop.sys.transmission_queue").await?, 1);
        if format > 1 {
            expect_topic(node).await?;
        }

        node.restore(&sample.path().join("node.bak"), &["--dialogs", "keep"]).await?;
        expect_whole(node, format).await?;
        if format > 1 {
            expect_topic(node).await?;
        }

        let file = sample.path().join("database.bak");
        let restore = format!("RESTORE DATABASE Shop FROM DISK = '{}' WITH ENABLE_BROKER", file.display());
        node.connect().await?.run(&format!("DROP DATABASE Shop; {restore}")).await?;
        expect_whole(node, format).await?;
        assert!(!node.log().contains("is ignored"), "the password of sa has changed");
        node.kill().await?;
    }
    Ok(())
}
