//! Faults of a whole node.

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, Process, duologue};

use super::{apply, diagnose, expect_mended, sole_finding};
use crate::side::Side;

#[tokio::test]
async fn a_nearly_full_disk_is_found_at_the_node_that_has_it() -> Result<()> {
    let mut cluster = Cluster::start(["shop", "depot"]).await?;
    let [mut client, mut server] = Side::pair(&cluster.nodes, "Crammed").await?;
    let dialog = client.converse(&mut server).await?;

    let depot = &mut cluster.nodes[1];
    depot.kill().await?;
    depot.flags.push(format!("--disk-reserve={}", u32::MAX));
    depot.start().await?;
    client.send(&dialog, "held").await?;
    client.expect_held(&dialog, 1, &["nearly full"]).await?;
    let finding = sole_finding(&mut client, &dialog, "ERROR", "nearly full").await?;
    ensure!(finding[1] == depot.ports.quic.to_string(), "{finding:?}");
    server.reconnect(depot).await?;
    diagnose(&mut server, None, &["nearly full"]).await?;

    depot.kill().await?;
    depot.flags.clear();
    depot.start().await?;
    server.reconnect(depot).await?;
    expect_mended(&mut client, &dialog, &mut server, "held").await
}

#[tokio::test]
async fn a_node_that_is_not_trusted_or_has_no_route_in_msdb_is_found() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let [mut client, mut server] = Side::pair(&cluster.nodes, "Shunned").await?;
    let dialog = client.converse(&mut server).await?;
    let certs = async |action: &str| {
        let finished =
            Process::run(duologue().args(["certs", action, "depot", "--dir"]).arg(cluster.certs()), "").await?;
        ensure!(finished.code == Some(0), "{}", finished.stderr);
        Ok(())
    };

    certs("--revoke").await?;
    client.sql.wait_for_count("sys.dm_broker_connections", 0).await?;
    client.send(&dialog, "untrusted").await?;
    sole_finding(&mut client, &dialog, "ERROR", "has been revoked").await?;
    certs("--renew").await?;
    expect_mended(&mut client, &dialog, &mut server, "untrusted").await?;

    cluster.nodes[1].connect().await?.run("USE msdb; DROP ROUTE AutoCreatedLocal").await?;
    // A dialog that knows the far GUID needs no route there.
    let dialog = client.begin("'ShunnedServer'").await?;
    client.send(&dialog, "unrouted").await?;
    apply(&[sole_finding(&mut client, &dialog, "ERROR", "No route in the database 'msdb'").await?], &cluster.nodes)
        .await?;
    expect_mended(&mut client, &dialog, &mut server, "unrouted").await
}
