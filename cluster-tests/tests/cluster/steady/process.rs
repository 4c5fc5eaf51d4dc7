//! Signals, the health check and the log.

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, Process, Signal, duologue, wait_for};

use super::repeated;

#[tokio::test]
async fn sighup_reads_the_certificates_again_and_ends_nothing() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (node, mut sql) = (&cluster.nodes[0], cluster.nodes[0].connect().await?);
    node.process()?.hang_up().await?;
    wait_for("the reload", async || {
        ensure!(node.log().contains("the certificates are read again"), "it is not logged");
        Ok(())
    })
    .await?;
    assert_eq!(sql.value::<i32>("SELECT 1").await?, 1);
    Ok(())
}

#[tokio::test]
async fn an_endless_expression_keeps_neither_other_sessions_nor_a_stop_waiting() -> Result<()> {
    let mut cluster = Cluster::start(["a"]).await?;
    let node = &mut cluster.nodes[0];
    let (mut busy, mut bystander) = (node.connect().await?, node.connect().await?);
    let like = format!("SELECT IIF({} LIKE '%' + REPLICATE('_', 7000) + 'y%', 1, 0)", repeated("x", 50_000_000));
    let stop = async {
        bystander.wait_for_count("sys.dm_exec_sessions WHERE status = 'running'", 2).await?;
        node.stop(Signal::Terminate).await
    };
    let (cut_short, stopped) = tokio::join!(busy.run(&like), stop);
    assert_eq!((cut_short.is_err(), stopped?.code), (true, Some(0)));
    Ok(())
}

#[tokio::test]
async fn ping_finds_the_port_from_the_variables_that_a_health_check_has() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let node = &cluster.nodes[0];
    let everywhere = format!("0.0.0.0:{}", node.ports.sql.port());
    for (variable, value) in [("DUOLOGUE_DATA", node.data.as_os_str()), ("DUOLOGUE_SQL", everywhere.as_ref())] {
        let said = Process::run(duologue().arg("ping").env(variable, value), "").await?.with_code(0)?;
        assert_eq!(said, format!("{} answers\n", node.ports.sql));
    }
    Ok(())
}

#[tokio::test]
async fn a_flood_of_log_lines_is_cut_short_and_counted() -> Result<()> {
    let mut cluster = Cluster::start(["a"]).await?;
    let node = &mut cluster.nodes[0];
    let flood = "DECLARE @i int = 0; WHILE @i < 1000 BEGIN RAISERROR ('again', 10, 1) WITH LOG; SET @i += 1 END";
    node.connect().await?.run(flood).await?;
    let log = node.stop(Signal::Terminate).await?.stderr;
    let counts = log.split("left_out=").skip(1).map(|rest| rest.split(' ').next().unwrap_or_default().parse::<usize>());
    assert_eq!((log.matches("again").count(), counts.sum::<Result<usize, _>>()?), (100, 900));
    Ok(())
}
