//! Routes with a MIRROR_ADDRESS, where only one of two nodes has the database.

use anyhow::{Context, Result};
use duologue_cluster_tests::{Cluster, Node, Ports};
use futures_util::future::try_join_all;

use super::{apply, diagnose, expect_mended};
use crate::side::Side;

/// Each fault is tried with the database at the route's ADDRESS, and at its MIRROR_ADDRESS.
async fn try_faults(nodes: &[Node; 2], name: &str, is_at_mirror: bool) -> Result<()> {
    let ([mut client, mut server], silent) = (Side::pair(nodes, name).await?, [Ports::reserve()?, Ports::reserve()?]);
    let [down, also_down] = silent.each_ref().map(|ports| format!("QUIC://{}", ports.quic));
    // The client's own node stands for a partner that runs and lacks the database.
    let (guid, home, empty) = (server.guid().await?, server.address.clone(), client.address.clone());
    let route = |owner: &str, partner: &str| {
        let (address, mirror) = if is_at_mirror { (partner, owner) } else { (owner, partner) };
        format!("ALTER ROUTE Far WITH BROKER_INSTANCE = '{guid}', ADDRESS = '{address}', MIRROR_ADDRESS = '{mirror}'")
    };
    client.run(&route(&home, &down)).await?;
    let dialog = client.converse(&mut server).await?;
    diagnose(&mut client, Some(&dialog), &[]).await?;

    for (partner, breaking, words) in [
        (&down, "ALTER QUEUE Inbox WITH STATUS = OFF", "switched off"),
        (&empty, "ALTER QUEUE Inbox WITH STATUS = OFF", "switched off"),
        (&empty, "ALTER DATABASE CURRENT SET DISABLE_BROKER", "is disabled"),
    ] {
        client.run(&route(&home, partner)).await?;
        server.run(breaking).await?;
        client.send(&dialog, "held").await?;
        apply(&diagnose(&mut client, Some(&dialog), &[words]).await?, nodes).await?;
        expect_mended(&mut client, &dialog, &mut server, "held").await?;
    }
    for (partner, words) in [(&empty, &["cannot be reached"][..]), (&also_down, &["cannot be reached"; 2])] {
        client.run(&route(&down, partner)).await?;
        client.send(&dialog, "held").await?;
        diagnose(&mut client, Some(&dialog), words).await?;
        client.run(&route(&home, &empty)).await?;
        expect_mended(&mut client, &dialog, &mut server, "held").await?;
    }
    Ok(())
}

#[tokio::test]
async fn only_the_partner_that_may_have_the_database_gives_findings() -> Result<()> {
    let cluster = Cluster::start(["shop", "depot"]).await?;
    let nodes = &cluster.nodes;
    let trials = [("AtAddress", false), ("AtMirror", true)]
        .map(async |(name, is_at_mirror)| try_faults(nodes, name, is_at_mirror).await.context(name));
    try_join_all(trials).await.map(drop)
}
