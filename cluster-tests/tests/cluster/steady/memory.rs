//! The memory budget, as the system sees it.

use std::fs;

use anyhow::{Context, Result};
use duologue_cluster_tests::{Cluster, Node};
use futures_util::future::join_all;

use super::{HANDLE, SHOP, number_of, repeated};

const BUDGET_MIB: u64 = 128;
const NUMBERS: &str =
    "(SELECT ROW_NUMBER() OVER (ORDER BY (SELECT NULL)) AS i FROM STRING_SPLIT(SPACE(7999), ' ')) AS n";

async fn start() -> Result<Cluster<1>> {
    let mut cluster = Cluster::start(["a"]).await?;
    cluster.nodes[0].restart_with(&["--memory", &BUDGET_MIB.to_string()]).await?;
    Ok(cluster)
}

/// Without the pages of the binary, which is large in a test build.
fn assert_within_budget(node: &Node) -> Result<()> {
    let status = fs::read_to_string(format!("/proc/{}/status", node.process()?.id()?))?;
    let mib = |field| {
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB"));
        anyhow::Ok(kib.context("the status lacks a field")?.parse::<u64>()? >> 10)
    };
    let peak = mib("VmHWM:")? - mib("RssFile:")?;
    assert!(peak <= BUDGET_MIB * 5 / 4, "the node has had {peak} MiB");
    Ok(())
}

/// Each wants a gigabyte or more.
fn greedy_batches() -> Vec<String> {
    let (large, varied) = (repeated("x", 1_000_000), repeated("x", "1000000 + i"));
    let variables = Vec::from_iter((0..1000).map(|number| format!("@v{number} varchar(max) = {large}")));
    vec![
        format!("DECLARE {}", variables.join(", ")),
        format!("SELECT COUNT(*) FROM (SELECT MAX({varied}) AS m FROM {NUMBERS} GROUP BY i) AS g"),
        format!("SELECT {varied} FROM {NUMBERS} ORDER BY -i"),
        format!("DECLARE @t TABLE (v varchar(max)); INSERT @t SELECT {varied} FROM {NUMBERS}"),
        format!("DECLARE c CURSOR LOCAL FOR SELECT {varied} FROM {NUMBERS}; OPEN c"),
        format!("SELECT {varied} AS v INTO #t FROM {NUMBERS}"),
        format!("SELECT {large} AS v INTO #s; BEGIN TRAN; WHILE 1 = 1 BEGIN SAVE TRAN s; UPDATE #s SET v = v END"),
        format!(
            "DECLARE @list varchar(max) = {}; EXEC ('IF 2 IN (1' + @list + ') PRINT 1')",
            repeated(",1", 4_000_000)
        ),
        format!("SELECT LEN({})", repeated("x", 250_000_000)),
    ]
}

#[tokio::test]
async fn a_greedy_request_gets_701_and_its_session_goes_on() -> Result<()> {
    let cluster = start().await?;
    let mut sql = cluster.nodes[0].connect().await?;
    for batch in greedy_batches() {
        assert_eq!(number_of(sql.run(&batch).await), Some(701), "{batch:.100}");
        assert_eq!(sql.value::<i32>("SELECT @@TRANCOUNT").await?, 0);
    }
    assert_eq!(sql.value::<i64>(&format!("SELECT LEN({})", repeated("x", 10_000_000))).await?, 10_000_000);
    assert_within_budget(&cluster.nodes[0])
}

#[tokio::test]
async fn many_greedy_requests_leave_room_for_small_ones_and_for_receiving() -> Result<()> {
    let cluster = start().await?;
    let node = &cluster.nodes[0];
    let mut bystander = node.connect().await?;
    bystander.run(SHOP).await?;
    let send = format!("{HANDLE} SEND ON CONVERSATION @h ({});", repeated("x", 2_000_000));
    for _ in 0..20 {
        bystander.run(&send).await?;
    }
    let mut sessions = Vec::new();
    for _ in 0..100 {
        sessions.push(node.connect().await?);
    }
    let batches = greedy_batches();
    let greedy = join_all(sessions.iter_mut().zip(batches.iter().cycle()).map(|(sql, batch)| sql.run(batch)));
    let drain = async {
        let mut received = 0;
        while received < 20 {
            assert_eq!(bystander.value::<i32>("SELECT 1").await?, 1);
            received += bystander.column::<Vec<u8>>("RECEIVE message_body FROM Jobs").await?.len();
        }
        anyhow::Ok(())
    };
    let (outcomes, drained) = tokio::join!(greedy, drain);
    drained?;
    assert_eq!(Vec::from_iter(outcomes.into_iter().map(number_of)), [Some(701); 100]);
    assert_within_budget(node)
}

#[tokio::test]
async fn a_reader_that_stalls_while_memory_is_short_loses_its_snapshot() -> Result<()> {
    let cluster = start().await?;
    let (mut reader, mut writer) = (cluster.nodes[0].connect().await?, cluster.nodes[0].connect().await?);
    writer.run("CREATE TABLE Gate (n int); INSERT Gate VALUES (0); CREATE TABLE Large (v varchar(max))").await?;
    writer.run(&format!("SELECT SPACE(200) AS line INTO Report FROM {NUMBERS}")).await?;

    // The rows force a checkpoint, and the last statement waits for the reader's rollback.
    let megabyte = repeated("x", 1_000_000);
    let rows = format!("INSERT Large VALUES ({megabyte});").repeat(40);
    let held = String::from_iter((0..40).map(|number| format!("DECLARE @v{number} varchar(max) = {megabyte};")));
    let crowd = async {
        let mut batch = format!("{rows} {held} UPDATE Gate SET n += 1");
        // On a quick machine, memory can run out before the reader has been stalled for long enough to be noticed.
        while let Some(number) = number_of(writer.run(&batch).await) {
            assert_eq!(number, 701);
            batch = format!("{held} UPDATE Gate SET n += 1");
        }
    };
    let report = "BEGIN TRAN; UPDATE Gate SET n = 10; SELECT REPLICATE(line, 40) FROM Report";
    let outcome = reader.run_stalling(report, crowd).await;
    assert_eq!(number_of(outcome), Some(3966));
    assert_eq!(reader.value::<i32>("SELECT n FROM Gate").await?, 1);
    Ok(())
}

#[tokio::test]
async fn compiled_procedures_make_room_for_others() -> Result<()> {
    let cluster = start().await?;
    let mut sql = cluster.nodes[0].connect().await?;
    let body = "SET @a=1;".repeat(1000);
    for number in 0..200 {
        sql.run(&format!("CREATE PROCEDURE p{number} AS DECLARE @a int; {body}")).await?;
        sql.run(&format!("EXEC p{number}")).await?;
    }
    sql.run("EXEC p0").await?;
    assert_eq!(sql.value::<i64>(&format!("SELECT LEN({})", repeated("x", 10_000_000))).await?, 10_000_000);
    assert_within_budget(&cluster.nodes[0])
}

#[tokio::test]
async fn a_row_may_hold_one_value_many_times_and_a_batch_may_be_too_large_to_read() -> Result<()> {
    let cluster = start().await?;
    let mut sql = cluster.nodes[0].connect().await?;
    let wide = format!("DECLARE @v nvarchar(max) = {}; SELECT @v{}", repeated("é", 200_000), ", @v".repeat(499));
    let rows = sql.texts(&wide).await?;
    assert!(rows[0].len() == 500 && rows[0].iter().all(|cell| *cell == "é".repeat(200_000)));

    assert_eq!(number_of(sql.run(&format!("--{}", "三".repeat(30_000_000))).await), Some(701));
    assert_eq!(sql.value::<i32>("SELECT 1").await?, 1);
    assert_within_budget(&cluster.nodes[0])
}
