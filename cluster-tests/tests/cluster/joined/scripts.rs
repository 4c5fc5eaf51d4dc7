//! `duologue test`, and the tests that are scripts for it.

use std::fs;

use anyhow::Result;
use duologue_cluster_tests::{Process, Signal, Sql, duologue, repository};
use serde_json::Value;

async fn passes(name: &str) -> Result<()> {
    let script = repository().join("cluster-tests/tests/scripts").join(name);
    let printed = Process::run(duologue().arg("test").arg(script), "").await?.with_code(0)?;
    assert!(printed.ends_with("1 passed, 0 failed\n"), "{printed}");
    Ok(())
}

#[tokio::test]
async fn dialogs_outlast_cuts_and_kills() -> Result<()> {
    passes("outages.sql").await
}

#[tokio::test]
async fn a_service_that_two_members_have_needs_a_choice() -> Result<()> {
    passes("choices.sql").await
}

#[tokio::test]
async fn a_service_admits_the_nodes_that_it_names() -> Result<()> {
    passes("rights.sql").await
}

#[tokio::test]
async fn a_failure_is_reported_with_findings_and_logs_and_nothing_is_left() -> Result<()> {
    let (folder, scratch) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::write(folder.path().join("good.sql"), "PRINT 'fine'")?;
    fs::write(
        folder.path().join("bad.sql"),
        ":connect shop\nCREATE QUEUE Inbox WITH STATUS = OFF; CREATE SERVICE Till ON QUEUE Inbox\nGO\n:eventually 1\nTHROW 50000, 'no <reply>', 1",
    )?;
    fs::write(folder.path().join("wrong.sql"), ":kill nobody")?;
    let test = async |arguments: &[&str]| {
        Process::run(duologue().arg("test").args(arguments).current_dir(&folder).env("TMPDIR", scratch.path()), "")
            .await
    };

    let printed = test(&["bad.sql", "good.sql", "--junit=report.xml"]).await?.with_code(1)?;
    for words in [
        "FAIL bad.sql",
        "bad.sql:5",
        "no <reply>",
        "switched off",
        "the log of shop",
        "ok   good.sql",
        "1 passed, 1 failed",
    ] {
        assert!(printed.contains(words), "{words:?} is not in {printed}");
    }
    let report = fs::read_to_string(folder.path().join("report.xml"))?;
    assert!(report.contains(r#"tests="2" failures="1""#) && report.contains("no &lt;reply&gt;"), "{report}");
    assert_eq!(test(&["good.sql", "wrong.sql"]).await?.with_code(2)?, "");
    assert_eq!(fs::read_dir(&scratch)?.count(), 0);
    Ok(())
}

#[tokio::test]
async fn a_cluster_stays_for_other_programs_until_a_signal() -> Result<()> {
    let (folder, scratch) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::write(folder.path().join("two.sql"), ":connect hub\n:connect shop\nCREATE QUEUE Inbox")?;
    let mut test = Process::spawn(
        duologue().args(["test", "--stay", "two.sql"]).current_dir(&folder).env("TMPDIR", scratch.path()),
    )?;
    test.wait_for_output("\n").await?;
    let shop = &serde_json::from_str::<Value>(&test.stdout())?["nodes"]["shop"];
    let (address, password) = (shop["sql"].as_str().unwrap().parse()?, shop["password"].as_str().unwrap());
    assert_eq!(Sql::connect(address, password).await?.count("Inbox").await?, 0);

    test.stop(Signal::Terminate).await?.with_code(0)?;
    assert!(Sql::connect(address, password).await.is_err());
    assert_eq!(fs::read_dir(&scratch)?.count(), 0);
    Ok(())
}
