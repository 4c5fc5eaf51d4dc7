//! The endpoint's hold on the real listener.

use std::net::{SocketAddr, UdpSocket};

use anyhow::Result;
use duologue_cluster_tests::{Cluster, Node, Ports, Sql};

const STOCK: &str = "CREATE QUEUE Inbox; CREATE SERVICE Stock ON QUEUE Inbox ([DEFAULT]);";

/// Sessions at the shop, which has a route to the depot, and at the depot.
async fn open_both(shop: &Node, depot: &Node) -> Result<(Sql, Sql)> {
    let (mut at_shop, mut at_depot) = (shop.connect().await?, depot.connect().await?);
    let route = depot.route("Stock");
    at_shop.run(&format!("CREATE QUEUE Replies; CREATE SERVICE Orders ON QUEUE Replies ([DEFAULT]); {route}")).await?;
    at_depot.run(STOCK).await?;
    Ok((at_shop, at_depot))
}

async fn send(at_shop: &mut Sql, service: &str) -> Result<()> {
    let begin = format!("BEGIN DIALOG @dialog FROM SERVICE Orders TO SERVICE '{service}' WITH ENCRYPTION = OFF");
    Ok(at_shop.run(&format!("DECLARE @dialog uniqueidentifier; {begin}; SEND ON CONVERSATION @dialog;")).await?)
}

fn create(state: &str, address: SocketAddr) -> String {
    format!("CREATE ENDPOINT Door STATE = {state} AS TCP (LISTENER_PORT = {}) FOR SERVICE_BROKER", address.port())
}

fn is_free(address: SocketAddr) -> bool {
    UdpSocket::bind(address).is_ok()
}

#[tokio::test]
async fn a_stopped_endpoint_holds_messages_in_both_directions() -> Result<()> {
    let mut cluster = Cluster::start(["shop", "depot"]).await?;
    let [shop, depot] = &mut cluster.nodes;
    let (mut at_shop, mut at_depot) = open_both(shop, depot).await?;
    at_shop.run(&create("STOPPED", shop.ports.quic)).await?;
    send(&mut at_shop, "Stock").await?;
    at_shop.run("CREATE ROUTE Home WITH SERVICE_NAME = 'Orders', ADDRESS = 'LOCAL'").await?;
    send(&mut at_shop, "Orders").await?;
    assert_eq!(at_shop.count("Replies").await?, 1);

    shop.kill().await?;
    shop.start().await?;
    assert!(shop.stdout().contains("the endpoint is stopped") && is_free(shop.ports.quic));
    let mut at_shop = shop.connect().await?;
    at_shop.wait_for_status("endpoint is stopped").await?;

    at_depot.run(&create("DISABLED", depot.ports.quic)).await?;
    at_shop.run("ALTER ENDPOINT Door STATE = STARTED").await?;
    at_shop.wait_for_status("does not answer").await?;
    assert_eq!(at_depot.count("Inbox").await?, 0);

    at_depot.run("DROP ENDPOINT Door").await?;
    at_shop.wait_for_count("sys.transmission_queue", 0).await?;
    assert_eq!(at_depot.count("Inbox").await?, 1);
    let used = "sys.dm_broker_connections WHERE total_bytes_sent > 0 AND total_bytes_received > 0";
    assert_eq!(at_shop.count(&format!("{used} AND is_accept = 0 AND remote_user_name = 'depot'")).await?, 1);
    assert_eq!(at_depot.count(&format!("{used} AND is_accept = 1 AND remote_user_name = 'shop'")).await?, 1);
    Ok(())
}

#[tokio::test]
async fn an_endpoint_moves_the_listener_for_good_unless_its_port_is_taken() -> Result<()> {
    let mut cluster = Cluster::start(["shop", "depot"]).await?;
    let ([shop, depot], spare) = (&mut cluster.nodes, Ports::reserve()?);
    let (mut at_shop, mut at_depot) = open_both(shop, depot).await?;
    let refused = at_depot.run(&create("STARTED", shop.ports.quic)).await.unwrap_err();
    assert_eq!(refused.code(), Some(9692));
    assert_eq!(at_depot.count("sys.endpoints").await?, 0);
    send(&mut at_shop, "Stock").await?;
    at_depot.wait_for_count("Inbox", 1).await?;

    at_depot.run(&create("STARTED", spare.quic)).await?;
    assert!(is_free(depot.ports.quic));
    depot.kill().await?;
    let _usurper = UdpSocket::bind(depot.ports.quic)?;
    depot.start().await?;
    assert!(depot.stdout().contains(&format!("QUIC   {}", spare.quic)));
    at_shop.run(&format!("ALTER ROUTE ToStock WITH ADDRESS = 'TCP://{}'", spare.quic)).await?;
    send(&mut at_shop, "Stock").await?;
    depot.connect().await?.wait_for_count("Inbox", 2).await
}

#[tokio::test]
async fn a_node_whose_stored_port_is_taken_starts_and_can_be_mended() -> Result<()> {
    let mut cluster = Cluster::start(["shop", "depot"]).await?;
    let ([shop, depot], spare) = (&mut cluster.nodes, Ports::reserve()?);
    let (mut at_shop, mut at_depot) = open_both(shop, depot).await?;
    at_depot.run(&create("STARTED", spare.quic)).await?;
    depot.kill().await?;
    let _usurper = UdpSocket::bind(spare.quic)?;
    depot.start().await?;
    assert!(depot.stdout().contains(&format!("{} cannot be used", spare.quic)));

    let mut at_depot = depot.connect().await?;
    at_depot.run(&format!("ALTER ENDPOINT Door AS TCP (LISTENER_PORT = {})", depot.ports.quic.port())).await?;
    send(&mut at_shop, "Stock").await?;
    at_depot.wait_for_count("Inbox", 1).await
}
