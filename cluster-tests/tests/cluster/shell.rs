//! `duologue shell`, on a terminal that `script` from util-linux provides.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, PASSWORD, PASSWORD_VARIABLE, Process, binary, duologue, wait_for};
use tokio::process::Command;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

struct Screen(Process);

impl Screen {
    async fn open(home: &Path, flags: &str) -> Result<Self> {
        let mut command = Command::new("script");
        command.args(["-qefc", &format!("exec \"$BINARY\" shell --format=csv {flags}"), "/dev/null"]);
        command.env("BINARY", binary()).env("SHELL", "/bin/sh").env("TERM", "xterm").env(PASSWORD_VARIABLE, PASSWORD);
        let mut process = Process::spawn(command.env("XDG_STATE_HOME", home).current_dir(home))?;
        process.wait_for_output("master> ").await?;
        Ok(Self(process))
    }

    /// Waits for a new line, and for the texts to appear in order from there on.
    async fn press(&mut self, keys: &str, expected: &[&str]) -> Result<()> {
        let seen = self.0.stdout().len();
        self.0.write(keys).await?;
        wait_for(&format!("{expected:?} after {keys:?}"), async || {
            let screen = self.0.stdout();
            let new = screen.get(seen..).unwrap_or_default();
            let rest = ["\n"].iter().chain(expected).try_fold(new, |rest, text| Some(rest.split_once(text)?.1));
            ensure!(rest.is_some(), "the screen has {screen:?}");
            Ok(())
        })
        .await
    }
}

async fn converse(flags: &str) -> Result<()> {
    let home = tempfile::tempdir()?;
    fs::write(home.path().join("make.sql"), "CREATE DATABASE $(name)\nGO\nUSE $(name)\nGO\n")?;
    let mut screen = Screen::open(home.path(), flags).await?;
    screen.press(":help\r", &[":setvar", "master> "]).await?;
    screen.press(":setvar name Shop\r", &["master> "]).await?;
    screen.press(":r make.sql\r", &["Shop> "]).await?;
    screen.press("CREATE MASTER KEY ENCRYPTION BY PASSWORD =\r", &["....> "]).await?;
    screen.press("'hush-hush';\r", &["Shop> "]).await?;
    screen.press("BEGIN TRAN;\r", &["Shop*> "]).await?;
    screen.press("SELECT 'dropped'\r", &["....*> "]).await?;
    screen.press(CTRL_C, &["Shop*> "]).await?;
    screen.press("WHILE 1 = 1 PRINT 1000 + 1;\r", &["1001"]).await?;
    screen.press(CTRL_C, &["Cancelled.", "Shop*> "]).await?;
    screen.press("SELECT 6 * 7;\r", &["42", "Shop*> "]).await?;
    screen.0.write(CTRL_D).await?;
    screen.0.wait_for_output("rolled back").await?;
    assert_eq!(screen.0.finish().await?.code, Some(0));

    let file = home.path().join("duologue/history");
    let history = fs::read_to_string(&file)?;
    assert!(history.contains("BEGIN TRAN;") && !history.contains("hush") && !history.contains("MASTER"), "{history}");
    assert_eq!(fs::metadata(&file)?.permissions().mode() & 0o777, 0o600);
    Screen::open(home.path(), flags).await?.press(&format!("{UP}\r"), &["42", "master> "]).await
}

#[tokio::test]
async fn a_conversation_with_an_embedded_node() -> Result<()> {
    converse("").await
}

#[tokio::test]
async fn a_conversation_with_a_server() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    converse(&format!("--server={}", cluster.nodes[0].ports.sql)).await
}

#[tokio::test]
async fn piped_input_is_a_script() -> Result<()> {
    let script = "DECLARE @n int = 7;\nSELECT @n AS n;\nSELECT 1 / 0";
    let finished = Process::run(duologue().args(["shell", "--format=json"]), script).await?;
    assert_eq!((finished.code, finished.stdout.as_str()), (Some(1), "[{\"n\":7}]\n"), "{finished:?}");
    Ok(())
}
