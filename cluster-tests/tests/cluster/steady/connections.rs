//! Connections that only take up room.

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, PATIENCE};
use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::repeated;

#[tokio::test]
async fn an_http_connection_that_never_finishes_its_request_is_closed() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let unfinished = [
        "POST /v1/sql HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhel",
        "POST /v1/sql HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n{",
        "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\nGET /healthz HTTP/1.1\r\nHo",
    ];
    let answers = try_join_all(unfinished.map(async |request| {
        let (mut socket, mut answer) = (TcpStream::connect(cluster.nodes[0].ports.http).await?, String::new());
        socket.write_all(request.as_bytes()).await?;
        timeout(PATIENCE, socket.read_to_string(&mut answer)).await??;
        anyhow::Ok(answer.split(' ').nth(1).unwrap_or_default().to_owned())
    }));
    assert_eq!(answers.await?, ["401", "401", "200"]);
    Ok(())
}

#[tokio::test]
async fn connections_leave_the_store_its_files() -> Result<()> {
    let mut cluster = Cluster::start(["a"]).await?;
    let node = &mut cluster.nodes[0];
    node.launcher = ["sh", "-c", r#"ulimit -n 400 && exec "$@""#, "sh"].map(str::to_owned).into();
    node.restart_with(&["--disk-reserve", "8"]).await?;
    ensure!(node.log().contains("fewer connections than usual"), "the limit is not in force");
    let mut sql = node.connect().await?;
    let addresses = [node.ports.sql, node.ports.http].repeat(300);
    let _idle = try_join_all(addresses.into_iter().map(TcpStream::connect)).await?;

    // So small a reserve makes each of these a checkpoint.
    sql.run("CREATE TABLE Large (v varchar(max))").await?;
    for _ in 0..5 {
        sql.run(&format!("INSERT Large VALUES ({})", repeated("x", 3_000_000))).await?;
    }
    assert_eq!(sql.count("Large").await?, 5);
    node.kill().await
}
