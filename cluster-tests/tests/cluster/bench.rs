//! `duologue bench` runs to its end and passes its own check. Its figures are not looked at.

use anyhow::Result;
use duologue_cluster_tests::{Cluster, PASSWORD, PASSWORD_VARIABLE, Process, duologue};

#[tokio::test]
async fn it_runs_on_temporary_nodes_and_leaves_a_server_as_it_was() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let server = cluster.nodes[0].ports.sql.to_string();
    for (flags, lines) in
        [(&["--server", &server][..], 7), (&["large", "two-nodes", "distance", "held-backlog", "--dialogs=200"], 14)]
    {
        let mut bench = duologue();
        bench.args(["bench", "--seconds", "1", "--clients", "2"]).args(flags).env(PASSWORD_VARIABLE, PASSWORD);
        let run = Process::run(&mut bench, "").await?;
        assert_eq!((run.code, run.stdout.lines().count()), (Some(0), lines), "{}{}", run.stdout, run.stderr);
    }
    assert_eq!(cluster.nodes[0].connect().await?.count("sys.databases").await?, 3);
    Ok(())
}
