//! Clusters that nodes join with a token.

mod scripts;
mod tokens;

use std::time::{Duration, Instant};

use anyhow::Result;
use duologue_cluster_tests::{Cluster, Set};
use futures_util::future::try_join_all;

use crate::side::Side;

#[tokio::test]
async fn a_set_is_the_first_node_whichever_of_its_members_leads() -> Result<()> {
    let (mut hub, mut sites) = (Cluster::prepare(["a", "b", "c"]).await?, Cluster::strangers(["shop", "depot"])?);
    let (set, [shop, depot]) = (Set::form(&mut hub.nodes).await?, &mut sites.nodes);
    let leader = set.leader().await?;
    shop.join(&set.0[leader].invite("shop").await?).await?;
    let token = set.0[leader].invite("depot").await?;
    let (mut till, mut ledger) = (Side::new(shop, "Till").await?, Side::new(&set.0[leader], "Ledger").await?);
    let dialog = till.converse(&mut ledger).await?;

    set.0[leader].kill().await?;
    till.send(&dialog, "meanwhile").await?;
    ledger.reconnect(&set.0[set.leader().await?]).await?;
    ledger.expect(&dialog, &["meanwhile"]).await?;
    ledger.deliver(&dialog, &mut till, "back").await?;
    depot.join(&token).await?;
    Side::new(depot, "Stock").await?.converse(&mut till).await.map(drop)
}

#[tokio::test]
async fn a_restored_first_node_goes_on_and_a_restored_member_needs_a_new_token() -> Result<()> {
    let (mut cluster, folder) = (Cluster::joined(["hub", "shop"]).await?, tempfile::tempdir()?);
    let [hub, shop] = &mut cluster.nodes;
    let (mut ledger, mut till) = (Side::new(hub, "Ledger").await?, Side::new(shop, "Till").await?);
    for (node, side) in [(&mut *hub, &mut ledger), (&mut *shop, &mut till)] {
        let backup = folder.path().join(&node.name);
        node.client(&["backup", &backup.to_string_lossy()], "").await?.with_code(0)?;
        node.restore(&backup, &[]).await?;
        side.reconnect(node).await?;
    }
    let findings = till.sql.texts("EXEC duologue.diagnose").await?;
    assert!(findings.iter().any(|finding| finding[3].contains("has been restored")), "{findings:?}");

    hub.client(&["nodes", "remove", "shop"], "").await?.with_code(0)?;
    shop.kill().await?;
    shop.join(&hub.invite("shop").await?).await?;
    till.reconnect(shop).await?;
    till.converse(&mut ledger).await.map(drop)
}

#[tokio::test]
async fn copies_of_one_database_are_held_until_each_has_a_broker_of_its_own() -> Result<()> {
    let mut cluster = Cluster::strangers(["hub", "one", "two"])?;
    let [hub, one, two] = &mut cluster.nodes;
    tokio::try_join!(hub.start(), one.start())?;
    let (mut ledger, mut till) = (Side::new(hub, "Ledger").await?, Side::new(one, "Till").await?);
    one.kill().await?;
    assert!(std::process::Command::new("cp").arg("-R").args([&one.data, &two.data]).status()?.success());
    for node in [&mut *one, &mut *two] {
        node.join(&hub.invite(&node.name).await?).await?;
    }
    till.reconnect(one).await?;
    till.sql.wait_for_count("duologue.nodes WHERE services = 1", 3).await?;
    let dialog = till.begin("'Ledger'").await?;
    till.send(&dialog, "hello").await?;
    till.expect_held(&dialog, 1, &["one, two", "NEW_BROKER"]).await?;
    two.connect().await?.run("ALTER DATABASE TillDb SET NEW_BROKER").await?;
    ledger.expect(&dialog, &["hello"]).await
}

/// It prints what it measures, and so is no test of speed.
#[tokio::test]
#[ignore = "it starts 51 nodes"]
async fn fifty_nodes_hold_dialogs_with_one_hub() -> Result<()> {
    const IDLE: Duration = Duration::from_secs(60);
    let names: [String; 51] = std::array::from_fn(|place| format!("node{place}"));
    let cluster = Cluster::joined(names.each_ref().map(String::as_str)).await?;
    let (mut hub, mut sites) = (Side::new(&cluster.nodes[0], "Hub").await?, Vec::new());
    for node in &cluster.nodes[1..] {
        let mut site = Side::new(node, &node.name).await?;
        let dialog = site.converse(&mut hub).await?;
        hub.deliver(&dialog, &mut site, "back").await?;
        sites.push(site);
    }

    // Each has a message held for it, which is the slowest case. It is at a site, so its listing makes two hops.
    for (round, place) in [7, 23, 41].into_iter().enumerate() {
        let service = format!("'New{round}'");
        try_join_all(sites.iter_mut().map(async |site| {
            let dialog = site.begin(&service).await?;
            site.send(&dialog, "hello").await
        }))
        .await?;
        let (host, started) = (&mut sites[place], Instant::now());
        host.run(&format!("CREATE QUEUE New{round}; CREATE SERVICE New{round} ON QUEUE New{round} ([DEFAULT])"))
            .await?;
        host.sql.wait_for_count(&format!("New{round}"), 50).await?;
        println!("All 50 have reached a new service after {:.2?}.", started.elapsed());
    }

    // Its user and system time, in hundredths of a second.
    let stat = format!("/proc/{}/stat", cluster.nodes[0].process()?.id()?);
    let ticks = || {
        anyhow::Ok(std::fs::read_to_string(&stat)?.split(' ').skip(13).take(2).flat_map(str::parse::<u32>).sum::<u32>())
    };
    let before = ticks()?;
    tokio::time::sleep(IDLE).await;
    println!("The idle hub has used {:.2}% of a core.", f64::from(ticks()? - before) / IDLE.as_secs_f64());
    Ok(())
}
