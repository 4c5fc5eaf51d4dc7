//! Faults on the way through a forwarder.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use duologue_cluster_tests::{Cluster, Node};
use duologue_transport::Caller;
use duologue_transport::{BoxFuture, Handler, Identity, Transport};

use super::{apply, diagnose, expect_mended, sole_finding};
use crate::side::Side;
use crate::stand_in::listen_as;

/// Keeps its connections alive and answers nothing, as a node does whose disk hangs.
struct HungNode {
    address: String,
    _transport: Transport,
}

impl HungNode {
    fn posing_as(node: &Node) -> Result<Self> {
        let (transport, address) = listen_as(&Identity::load(&node.certs)?)?;
        transport.serve(Arc::new(Silence));
        Ok(Self { address: address.to_string(), _transport: transport })
    }
}

struct Silence;

impl Handler for Silence {
    fn handle(&self, _: &Caller, _: Bytes) -> BoxFuture<'static, Bytes> {
        Box::pin(std::future::pending())
    }
}

/// The services `Orders` and `Stock`, and a hub between them that has room for one megabyte.
async fn sides_of_a_hub([shop, hub, depot]: &[Node; 3]) -> Result<[Side; 2]> {
    let (mut client, mut server) = (Side::new(shop, "Orders").await?, Side::new(depot, "Stock").await?);
    client.run(&hub.route("Stock")).await?;
    server.run(&hub.route("Orders")).await?;
    let forwarding = format!(
        "CREATE ENDPOINT Hub STATE = STARTED AS TCP (LISTENER_PORT = {})
            FOR SERVICE_BROKER (MESSAGE_FORWARDING = ENABLED, MESSAGE_FORWARD_SIZE = 1);
        USE msdb; {} {}",
        hub.ports.quic.port(),
        shop.route("Orders"),
        depot.route("Stock")
    );
    hub.connect().await?.run(&forwarding).await?;
    Ok([client, server])
}

#[tokio::test]
async fn a_probe_finds_its_way_through_a_forwarder_and_back() -> Result<()> {
    let cluster = Cluster::start(["shop", "hub", "depot"]).await?;
    let [shop, hub, depot] = &cluster.nodes;
    let mut client = Side::new(shop, "Orders").await?;
    depot.connect().await?.run("CREATE DATABASE Depot").await?;
    client.run(&hub.route("Stock")).await?;
    let mut at_hub = hub.connect().await?;
    at_hub.run(&format!("USE msdb; {}", shop.route("Stock"))).await?;
    shop.connect().await?.run(&format!("USE msdb; {}", hub.route("Stock"))).await?;
    let dialog = client.begin("'Stock'").await?;
    client.send(&dialog, "hello").await?;

    for _hub_then_shop in 0..2 {
        apply(&diagnose(&mut client, Some(&dialog), &["does not forward"]).await?, &cluster.nodes).await?;
    }
    diagnose(&mut client, Some(&dialog), &["form a loop"]).await?;
    at_hub.run(&format!("DROP ROUTE ToStock; {}", depot.route("Stock"))).await?;
    client.run("USE master; ALTER ENDPOINT Forwarder STATE = STOPPED; USE OrdersDb").await?;
    for words in ["endpoint is stopped", "has no service", "'Depot' has no route back", "'msdb' has no route back"] {
        apply(&diagnose(&mut client, Some(&dialog), &[words]).await?, &cluster.nodes).await?;
    }
    diagnose(&mut client, Some(&dialog), &[]).await?;
    let echo = "USE Depot; DECLARE @h uniqueidentifier; WAITFOR (RECEIVE @h = conversation_handle FROM [Stock queue]);
                SEND ON CONVERSATION @h ('echo')";
    depot.connect().await?.run(echo).await?;
    client.expect(&dialog, &["echo"]).await
}

#[actix_rt::test]
async fn a_forwarder_that_other_dialogs_have_filled_is_a_warning() -> Result<()> {
    // Three of these fit in the hub, and no more than two for one next node.
    const SEND_LARGE: &str =
        "SEND ON CONVERSATION @h (CAST('large' AS char(20)) + REPLICATE(CAST('x' AS varchar(max)), 262100))";
    let cluster = Cluster::start(["shop", "hub", "depot"]).await?;
    let [shop, hub, depot] = &cluster.nodes;
    let [mut client, mut server] = sides_of_a_hub(&cluster.nodes).await?;
    let dialog = client.converse(&mut server).await?;

    let (mut hog, mut at_hub) = (Side::new(shop, "Hog").await?, hub.connect().await?);
    let hung = [HungNode::posing_as(depot)?, HungNode::posing_as(depot)?, HungNode::posing_as(depot)?];
    for (number, HungNode { address, .. }) in hung.iter().enumerate() {
        let service = format!("Hung{number}");
        let route = format!("CREATE ROUTE {service} WITH SERVICE_NAME = '{service}', ADDRESS = 'QUIC://{address}'");
        at_hub.run(&format!("USE msdb; {route}")).await?;
        hog.run(&hub.route(&service)).await?;
        let stuck = hog.begin(&format!("'{service}'")).await?;
        hog.on(&stuck, SEND_LARGE).await?;
    }
    at_hub.wait_for_count("sys.dm_broker_forwarded_messages", 3).await?;
    client.on(&dialog, SEND_LARGE).await?;
    sole_finding(&mut client, &dialog, "WARNING", "MESSAGE_FORWARD_SIZE").await?;

    at_hub.run("USE master; ALTER ENDPOINT Hub FOR SERVICE_BROKER (MESSAGE_FORWARD_SIZE = 10)").await?;
    expect_mended(&mut client, &dialog, &mut server, &format!("{:20}", "large")).await
}

#[actix_rt::test]
async fn a_node_that_hangs_is_blamed_and_its_forwarder_is_not() -> Result<()> {
    let cluster = Cluster::start(["shop", "hub", "depot"]).await?;
    let [_, hub, depot] = &cluster.nodes;
    let [mut client, mut server] = sides_of_a_hub(&cluster.nodes).await?;
    let dialog = client.converse(&mut server).await?;
    let (hung, mut at_hub) = (HungNode::posing_as(depot)?, hub.connect().await?);
    at_hub.run(&format!("USE msdb; ALTER ROUTE ToStock WITH ADDRESS = 'QUIC://{}'", hung.address)).await?;
    client.send(&dialog, "late").await?;
    client.expect_held(&dialog, 1, &["waited too long"]).await?;

    let findings = diagnose(&mut client, Some(&dialog), &["waited too long", "does not answer"]).await?;
    ensure!(findings.iter().all(|finding| finding[3].contains(&hung.address)), "{findings:?}");
    ensure!(findings[1][1] == hub.ports.quic.to_string(), "{findings:?}");
    at_hub.run(&format!("ALTER ROUTE ToStock WITH ADDRESS = '{}'", server.address)).await?;
    expect_mended(&mut client, &dialog, &mut server, "late").await
}
