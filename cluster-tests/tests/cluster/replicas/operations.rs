//! What an operator does with a set.

use std::fs;

use anyhow::Result;
use duologue_cluster_tests::{Cluster, Node, Process, Set, Signal, duologue, wait_for};

use super::{SHOP, lose_disk, send};

async fn replicas(at: &Node, arguments: &[&str]) -> Result<String> {
    at.client(&[&["replicas"], arguments].concat(), "").await?.with_code(0)
}

#[tokio::test]
async fn a_node_with_data_becomes_a_set_that_outlives_it() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let founder = &mut cluster.nodes[1];
    founder.start().await?;
    let mut sql = founder.connect().await?;
    sql.run(SHOP).await?;
    send(&mut sql, 50).await?;
    assert!(founder.client(&["replicas"], "").await?.stderr.contains("no replica set"));
    founder.kill().await?;

    let set = Set::form(&mut cluster.nodes).await?;
    assert_eq!(set.leader().await?, 1);
    lose_disk(&mut set.0[1]).await?;
    send(&mut set.connect().await?, 5).await?;
    set.0[1].start().await?;
    set.wait_until_whole().await?;
    replicas(&set.0[0], &["lead", "b"]).await?;
    assert_eq!((set.leader().await?, set.connect().await?.count("Shop.dbo.Inbox").await?), (1, 55));
    Ok(())
}

#[tokio::test]
async fn members_are_added_removed_and_restarted_one_at_a_time() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c", "d", "e"]).await?;
    let five = Set(&mut cluster.nodes).roster();
    Set::form(&mut cluster.nodes[..3]).await?.connect().await?.run(SHOP).await?;
    Set(&mut cluster.nodes[3..]).list(&five);
    // One is started before it is added, and waits.
    cluster.nodes[3].launch()?;
    for seat in five.split(',').skip(3) {
        assert!(replicas(&cluster.nodes[1], &["add", seat]).await?.contains("learner"));
    }
    cluster.nodes[4].start().await?;
    let mut set = Set(&mut cluster.nodes);
    set.wait_until_whole().await?;
    assert!(replicas(&set.0[4], &[]).await?.contains("can lose 2 members"));

    // The first keeps its old list.
    Set(&mut set.0[1..]).list(&five);
    for place in 0..5 {
        set.0[place].stop(Signal::Terminate).await?.with_code(0)?;
        send(&mut set.connect().await?, 1).await?;
        set.0[place].start().await?;
        set.wait_until_whole().await?;
    }

    let place = set.leader().await?;
    set.0.swap(place, 4);
    let leader = set.0[4].name.clone();
    replicas(&set.0[0], &["remove", &leader]).await?;
    assert!(set.0[4].failure().await?.contains("has been removed"));
    set.0[4].launch()?;
    assert!(set.0[4].failure().await?.contains("has been removed"));
    let refusal = set.0[0].client(&["replicas", "lead", &leader], "").await?;
    assert!(refusal.code == Some(2) && refusal.stderr.contains("no member named"), "{refusal:?}");
    set.0 = &mut set.0[..4];
    set.wait_until_whole().await?;
    assert_eq!(set.connect().await?.count("Shop.dbo.Inbox").await?, 5);
    Ok(())
}

#[tokio::test]
async fn one_folder_is_recovered_into_a_new_set_and_a_backup_is_taken_at_a_follower() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c", "Spare"]).await?;
    let [members @ .., spare] = &mut cluster.nodes;
    let set = Set::form(members).await?;
    let mut sql = set.connect().await?;
    sql.run(SHOP).await?;
    send(&mut sql, 20).await?;
    sql.wait_for_count("duologue.replicas WHERE lag_bytes > 0", 0).await?;
    let survivor = (set.leader().await? + 1) % 3;
    let backup = spare.data.with_extension("backup");
    set.0[survivor].client(&["backup", &backup.to_string_lossy()], "").await?.with_code(0)?;

    set.0.swap(0, survivor);
    set.0[0].kill().await?;
    for lost in &mut set.0[1..] {
        lose_disk(lost).await?;
    }
    let folder = set.0[0].data.clone();
    let checked = Process::run(duologue().arg("check").arg(&folder), "").await?.with_code(0)?;
    assert!(checked.contains("this member's last checkpoint"), "{checked}");
    Process::run(duologue().args(["replicas", "recover", "--data"]).arg(&folder), "").await?.with_code(0)?;
    set.0[0].start().await?;
    send(&mut set.connect().await?, 1).await?;
    assert!(set.0[0].client(&["replicas"], "").await?.with_code(1)?.contains("unprotected"));
    for empty in &mut set.0[1..] {
        empty.start().await?;
    }
    set.wait_until_whole().await?;
    lose_disk(&mut set.0[0]).await?;
    assert_eq!(set.connect().await?.count("Shop.dbo.Inbox").await?, 21);

    spare.start().await?;
    spare.restore(&backup, &[]).await?;
    assert_eq!(spare.connect().await?.count("Shop.dbo.Inbox").await?, 20);
    Ok(())
}

#[tokio::test]
async fn a_damaged_member_stops_and_is_refilled_once_its_folder_is_emptied() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let set = Set::form(&mut cluster.nodes).await?;
    let mut sql = set.connect().await?;
    sql.run(SHOP).await?;
    send(&mut sql, 20).await?;
    let member = &mut set.0[(set.leader().await? + 1) % 3];
    member.stop(Signal::Terminate).await?.with_code(0)?;
    let segment = member.data.join("log/000000000001.log");
    let mut bytes = fs::read(&segment)?;
    bytes[50] ^= 1;
    fs::write(&segment, bytes)?;
    member.launch()?;
    assert!(member.failure().await?.contains("000000000001.log is damaged"));

    fs::remove_dir_all(&member.data)?;
    member.start().await?;
    let name = member.name.clone();
    set.wait_until_whole().await?;
    wait_for("it to lead", async || replicas(&set.0[0], &["lead", &name]).await).await?;
    assert_eq!(set.connect().await?.count("Shop.dbo.Inbox").await?, 20);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_comes_back_does_not_unseat_its_successor() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let set = Set::form(&mut cluster.nodes).await?;
    // Votes of one term are ordered by the members' random ids, so one round would not show it for sure.
    for _ in 0..3 {
        let place = set.wait_until_whole().await?;
        set.0[place].kill().await?;
        let mut sql = set.connect().await?;
        set.0[place].start().await?;
        sql.wait_for_count("duologue.replicas WHERE is_connected = 1 AND lag_bytes = 0", 3).await?;
    }
    Ok(())
}
