//! Who gets into a cluster, and who gets nothing. The simulation, which has a clock to move, tries an expired token.

use anyhow::Result;
use duologue_cluster_tests::{Cluster, Node};
use duologue_transport::join::Token;

use crate::side::Side;

async fn refusal(node: &mut Node, token: &str) -> Result<String> {
    node.flags.push(format!("--join={token}"));
    node.launch()?;
    node.flags.pop();
    let error = node.failure().await?;
    assert!(!error.contains(token), "{error}");
    Ok(error)
}

#[tokio::test]
async fn a_used_or_forged_token_ends_the_start() -> Result<()> {
    let mut cluster = Cluster::strangers(["hub", "shop", "other"])?;
    let [hub, shop, other] = &mut cluster.nodes;
    hub.start().await?;
    let (used, open) = (hub.invite("shop").await?, hub.invite("other").await?);
    shop.join(&used).await?;
    let token: Token = open.parse()?;
    for (bad, words) in [
        (used.clone(), "has been used"),
        (open[..open.len() - 9].to_owned(), "cut short"),
        (Token { secret: [7; 16], ..token.clone() }.to_string(), "does not know the token"),
        (Token { name: "shop".parse()?, ..token.clone() }.to_string(), "does not know the token"),
        (Token { authority: [7; 32], ..token.clone() }.to_string(), "not the first node that made the token"),
        (
            Token { address: shop.ports.quic.into(), ..token.clone() }.to_string(),
            "not the first node that made the token",
        ),
    ] {
        let error = refusal(other, &bad).await?;
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(hub.connect().await?.count("duologue.nodes").await?, 2);
    assert!(hub.client(&["invite", "SHOP"], "").await?.stderr.contains("is a member already"));
    assert!(shop.client(&["invite", "third"], "").await?.stderr.contains("only the first node"));

    // A unit file may keep the token that its node has used.
    shop.kill().await?;
    shop.join(&used).await?;
    other.join(&open).await
}

#[tokio::test]
async fn a_removed_node_gets_nothing_and_delivers_nothing() -> Result<()> {
    let mut cluster = Cluster::joined(["hub", "shop", "depot"]).await?;
    let [hub, shop, depot] = &mut cluster.nodes;
    let (mut till, mut stock) = (Side::new(shop, "Till").await?, Side::new(depot, "Stock").await?);
    let dialog = till.converse(&mut stock).await?;

    assert_eq!(hub.client(&["nodes", "remove", "shop"], "").await?.with_code(0)?, "removed shop\n");
    stock.sql.wait_for_count("duologue.nodes", 2).await?;
    assert!(!depot.client(&["nodes"], "").await?.with_code(0)?.contains("shop"));
    // With the first node away, it tries the others itself.
    hub.kill().await?;
    till.send(&dialog, "out").await?;
    stock.send(&dialog, "in").await?;
    till.expect_held(&dialog, 1, &["has been revoked"]).await?;
    stock.expect_held(&dialog, 1, &["No node of the cluster"]).await?;
    assert_eq!([till.sql.count("Inbox").await?, stock.sql.count("Inbox").await?], [0, 0]);
    Ok(())
}

#[tokio::test]
async fn the_copy_of_a_node_gets_nothing_once_the_node_has_a_new_key() -> Result<()> {
    let (mut cluster, mut copy) = (Cluster::joined(["hub", "shop"]).await?, Cluster::strangers(["copy"])?);
    let ([hub, shop], [copy]) = (&mut cluster.nodes, &mut copy.nodes);
    let mut ledger = Side::new(hub, "Ledger").await?;
    shop.kill().await?;
    assert!(std::process::Command::new("cp").arg("-R").args([&shop.data, &copy.data]).status()?.success());
    shop.start().await?;
    for node in [&*shop, &*hub] {
        node.client(&["nodes", "renew"], "").await?.with_code(0)?;
    }
    Side::new(shop, "Till").await?.converse(&mut ledger).await?;

    copy.start().await?;
    let mut thief = Side::new(copy, "Thief").await?;
    let dialog = thief.begin("'Ledger'").await?;
    thief.send(&dialog, "hello").await?;
    thief.sql.wait_for_count("duologue.nodes WHERE name = 'hub' AND problem LIKE '%has been revoked%'", 1).await?;
    assert_eq!(ledger.sql.count(&dialog.endpoint()).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_node_under_another_s_name_or_at_its_address_gets_nothing() -> Result<()> {
    let (mut cluster, outside) =
        tokio::try_join!(Cluster::joined(["hub", "shop", "depot"]), Cluster::start(["depot"]))?;
    let [hub, shop, depot] = &mut cluster.nodes;
    let (mut ledger, mut stock) = (Side::new(hub, "Ledger").await?, Side::new(depot, "Stock").await?);
    let dialog = ledger.converse(&mut stock).await?;

    let mut namesake = Side::new(&outside.nodes[0], "Stock").await?;
    namesake.route_to(&ledger).await?;
    let forged = namesake.begin("'Ledger'").await?;
    namesake.send(&forged, "hello").await?;
    namesake.expect_held(&forged, 1, &["certificate"]).await?;

    tokio::try_join!(depot.kill(), shop.kill())?;
    std::mem::swap(&mut depot.ports, &mut shop.ports);
    shop.start().await?;
    ledger.send(&dialog, "secret").await?;
    ledger.expect_held(&dialog, 1, &["another node answers"]).await?;
    assert_eq!(ledger.sql.count("Inbox").await?, 0);

    depot.start().await?;
    stock.reconnect(depot).await?;
    stock.expect(&dialog, &["secret"]).await
}
