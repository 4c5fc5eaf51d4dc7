//! Each mistake in starting a member gets one error, and leaves its folder as it was.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, Node, Process, Set, Signal, duologue, wait_for};

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let stored = ["log", "checkpoint"].into_iter().flat_map(|part| walkdir::WalkDir::new(folder.join(part))).flatten();
    stored.map(|file| (file.path().to_owned(), fs::read(file.path()).unwrap_or_default())).collect()
}

async fn refuses(node: &mut Node, words: &str) -> Result<()> {
    let before = contents(&node.data);
    node.launch()?;
    let error = node.failure().await?;
    ensure!(error.contains(words), "{error}");
    ensure!(before.is_empty() || contents(&node.data) == before, "its folder has changed at: {error}");
    Ok(())
}

#[tokio::test]
async fn a_members_folder_is_for_that_member_of_that_set_alone() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let foreign = cluster.nodes[2].data.with_extension("foreign");
    let mut set = Set::form(&mut cluster.nodes).await?;
    for node in &mut *set.0 {
        node.stop(Signal::Terminate).await?.with_code(0)?;
        fs::remove_dir_all(&foreign).ok();
        fs::rename(&node.data, &foreign)?;
    }
    set.start().await?;
    let (roster, data) = (set.roster(), set.0[2].data.clone());
    for node in &mut set.0[1..] {
        node.stop(Signal::Terminate).await?.with_code(0)?;
    }
    let [_, b, c] = &mut *set.0 else { unreachable!() };
    c.data = b.data.clone();
    refuses(c, "belongs to the member b").await?;
    b.start().await?;
    c.data = foreign;
    refuses(c, "belongs to another set than a and b do").await?;

    c.data = data.clone();
    for (list, words) in [
        (roster.replace("c=", "x="), "who is not in --members"),
        (roster.replace("a=", "x="), "but the set's members are"),
        (roster.split_once(',').unwrap_or_default().1.to_owned(), "but the set's members are"),
    ] {
        c.flags = vec![format!("--members={list}")];
        refuses(c, words).await?;
    }
    c.flags.clear();
    refuses(c, "only `duologue serve --members` may change").await?;
    let before = contents(&data);
    let offline = Process::run(duologue().args(["run", "-", "--data"]).arg(&data), "CREATE TABLE T (n int)").await?;
    assert!(offline.code == Some(2) && offline.stderr.contains("member of a replica set"), "{offline:?}");
    assert!(contents(&data) == before);

    // A lone node's data is never thrown away for a set's.
    c.data = data.with_extension("lone");
    c.start().await?;
    c.stop(Signal::Terminate).await?;
    c.flags = vec![format!("--members={roster}")];
    refuses(c, "has data of its own").await?;

    // Once it has been refilled, its old folder is no member any more.
    c.data = data.with_extension("new");
    c.start().await?;
    set.wait_until_whole().await?;
    let c = &mut set.0[2];
    c.kill().await?;
    c.data = data;
    c.launch()?;
    assert!(c.failure().await?.contains("has taken the place of this one"));
    Ok(())
}

#[tokio::test]
async fn no_set_forms_from_lists_that_differ_or_from_two_nodes_with_data() -> Result<()> {
    let mut cluster = Cluster::start(["a", "b", "c"]).await?;
    let mut set = Set(&mut cluster.nodes);
    let roster = set.roster();
    set.list(&roster);
    let [a, b, c] = &mut *set.0 else { unreachable!() };
    for node in [&mut *a, &mut *b, &mut *c] {
        node.stop(Signal::Terminate).await?;
    }
    a.launch()?;
    wait_for("a to wait", async || a.log().find("waiting for").context("it has not said so")).await?;
    refuses(b, "both have data").await?;
    fs::remove_dir_all(&c.data)?;
    c.flags = vec![format!("--members={}", roster.replace("b=", "x="))];
    refuses(c, "give all members the same list").await?;
    a.stop(Signal::Terminate).await?.with_code(0)?;
    a.flags.clear();
    a.start().await
}

#[tokio::test]
async fn an_emptied_member_with_an_old_list_founds_no_second_set() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let roster = Set(&mut cluster.nodes).roster();
    Set::form(&mut cluster.nodes[..1]).await?;
    for seat in roster.split(',').skip(1) {
        cluster.nodes[0].client(&["replicas", "add", seat], "").await?.with_code(0)?;
    }
    Set(&mut cluster.nodes[1..]).list(&roster);
    for added in &mut cluster.nodes[1..] {
        added.start().await?;
    }
    Set(&mut cluster.nodes).wait_until_whole().await?;
    super::lose_disk(&mut cluster.nodes[0]).await?;
    Set(&mut cluster.nodes).leader().await?;
    refuses(&mut cluster.nodes[0], "takes this node for a member of its set").await
}
