//! `duologue demo`

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use anyhow::Result;
use duologue_cluster_tests::{Process, Signal, duologue};

/// The nodes are gone if the ports that the demo named are free again.
fn assert_cleaned_up(narration: &str, nodes: usize, temporary: &Path) {
    let addresses =
        narration.lines().filter(|line| line.contains("is up as")).filter_map(|line| line.rsplit(' ').next());
    let addresses: Vec<SocketAddr> = addresses.map(|address| address.parse().unwrap()).collect();
    assert_eq!(addresses.len(), nodes, "{narration}");
    assert!(addresses.iter().all(|address| TcpListener::bind(address).is_ok()), "a node is still running");
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[tokio::test]
async fn the_demo_tells_its_story_and_counts_right() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let demo = Process::run(duologue().arg("demo").env("TMPDIR", temporary.path()), "").await?;
    assert_eq!(demo.code, Some(0), "{}{}", demo.stdout, demo.stderr);
    let words = demo.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "Shop receives \"Yes, on shelf 12.\"",
        "has no contract 'Refunds'",
        "Depot receives \"Two hinges are bent.\"",
        "SIGKILL",
        "sent 3000 received 3000 lost 0 duplicated 0 out of order 0",
        "and its data is deleted",
        "sent 2000 received 2000 lost 0 duplicated 0 out of order 0",
    ] {
        assert!(words.contains(part), "{part:?} is not in:\n{}", demo.stdout);
    }
    assert_cleaned_up(&demo.stdout, 5, temporary.path());
    Ok(())
}

#[tokio::test]
async fn an_interrupted_demo_cleans_up() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let mut demo = Process::spawn(duologue().arg("demo").env("TMPDIR", temporary.path()))?;
    demo.wait_for_output("A request and its reply").await?;
    let demo = demo.stop(Signal::Interrupt).await?;
    assert_eq!(demo.code, Some(130), "{demo:?}");
    assert_cleaned_up(&demo.stdout, 2, temporary.path());
    Ok(())
}
