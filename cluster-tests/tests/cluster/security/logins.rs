//! Logins over TDS, and what the node's files and log give away.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use duologue_cluster_tests::{Cluster, Finished, Node, Process, Signal, Sql, duologue};
use futures_util::FutureExt;
use futures_util::future::join_all;

const SECRET: &str = "Unheard-of-93";

async fn run_as(node: &Node, login: &str, password: &str, sql: &str) -> Result<Finished> {
    let mut command = duologue();
    command
        .args(["run", "--server", &node.ports.sql.to_string(), "--login", login, "-"])
        .env("DUOLOGUE_PASSWORD", password);
    Process::run(&mut command, sql).await
}

fn holds(path: &Path, secret: &[u8]) -> Result<bool> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_fold(false, |found, entry| Ok(found || holds(&entry?.path(), secret)?));
    }
    let content = fs::read(path)?;
    Ok(content.split(|byte| *byte == 0).any(|part| part.windows(secret.len()).any(|window| window == secret)))
}

#[tokio::test]
async fn a_login_gets_only_its_rights_and_its_password_is_kept_nowhere() -> Result<()> {
    let mut cluster = Cluster::start(["shop"]).await?;
    let (mut admin, node) = (cluster.nodes[0].connect().await?, &mut cluster.nodes[0]);
    admin
        .run(&format!("CREATE DATABASE Site; CREATE LOGIN ann WITH PASSWORD = '{SECRET}', DEFAULT_DATABASE = Site"))
        .await?;
    assert!(run_as(node, "ann", SECRET, "SELECT 1").await?.stderr.contains("may not enter"));
    admin.run("USE Site; CREATE USER clerk FOR LOGIN ann; CREATE QUEUE Inbox").await?;
    let finished = run_as(node, "ann", SECRET, "SELECT USER_NAME(); RECEIVE * FROM Inbox").await?;
    assert!(finished.stdout.contains("clerk") && finished.stderr.contains("lacks RECEIVE"), "{}", finished.stderr);

    assert!(run_as(node, SECRET, "the fields are swapped", "SELECT 1").await?.stderr.contains("refused"));
    admin.run("ALTER LOGIN ann DISABLE").await?;
    assert!(run_as(node, "ann", SECRET, "SELECT 1").await?.stderr.contains("refused"));
    let log = node.stop(Signal::Terminate).await?.stderr;
    assert!(log.contains("a login is refused") && !log.contains(SECRET), "{log}");
    assert!(holds(&node.data, b"$argon2id$")? && !holds(&node.data, SECRET.as_bytes())?);
    assert_eq!(fs::metadata(&node.data)?.permissions().mode() & 0o777, 0o700);
    Ok(())
}

#[tokio::test]
async fn a_good_login_does_not_wait_for_the_bad_ones_before_it() -> Result<()> {
    let cluster = Cluster::start(["shop"]).await?;
    let node = &cluster.nodes[0];
    node.connect().await?;
    let guesses: Vec<_> = (0..40).map(|guess| guess.to_string()).collect();
    let mut guessing = join_all(guesses.iter().map(|guess| Sql::connect(node.ports.sql, guess))).boxed_local();
    tokio::select! {
        biased;
        _ = &mut guessing => panic!("the guesses were answered first"),
        session = node.connect() => drop(session?),
    }
    assert!(guessing.await.iter().all(|outcome| outcome.as_ref().is_err_and(|error| error.code() == Some(18456))));
    Ok(())
}
