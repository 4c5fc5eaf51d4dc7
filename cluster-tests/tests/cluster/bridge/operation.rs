//! Running a bridge: backlogs, activation, a standby, backups, and mistakes at its start.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Cluster, PASSWORD, PASSWORD_VARIABLE, Ports, Process, Signal, duologue, wait_for};
use tokio::process::Command;

use super::interface::Sides;
use super::postgres::Session;
use super::{AT_WORK, wait_for_log};

const BACKUP_ERROR: &str = "Error -8462";

/// For `Shop` alone, and any URL.
fn launch_at(sides: &Sides, url: &str, flags: &[&str]) -> Result<Process> {
    let mut command = duologue();
    command.args(["bridge", "--postgres", url, "--database=Trade", "--service=Shop"]).args(flags);
    command.arg(format!("--server={}", sides.cluster.nodes[0].ports.sql)).env(PASSWORD_VARIABLE, PASSWORD);
    Process::spawn(&mut command)
}

/// Gives its log.
async fn expect_stop(mut bridge: Process, words: &str) -> Result<String> {
    let ended = bridge.finish().await?;
    ensure!(ended.code == Some(2) && ended.stderr.contains(words), "it has not stopped with {words:?}: {ended:?}");
    Ok(ended.stderr)
}

async fn wait_for_metric(ports: &Ports, line: &str) -> Result<()> {
    wait_for(line, async || {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*"]).arg(format!("http://{}/metrics", ports.http));
        let metrics = Process::run(&mut curl, "").await?.with_code(0)?;
        ensure!(metrics.contains(&format!("\nduologue_bridge_{line}\n")), "they are:\n{metrics}");
        Ok(())
    })
    .await
}

/// Until diagnose names this many services whose bridge is away.
async fn wait_for_absences(sides: &Sides, count: usize) -> Result<()> {
    let mut sql = sides.cluster.nodes[0].connect().await?;
    sql.run("USE Trade").await?;
    wait_for("diagnose", async || {
        let findings = sql.texts("EXEC duologue.diagnose").await?;
        ensure!(
            findings.iter().filter(|it| it[3].contains("bridge is away")).count() == count,
            "it finds {findings:?}"
        );
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn backlogs_wait_on_either_side_and_a_second_bridge_takes_over() -> Result<()> {
    let (mut sides, ports) = (Sides::start().await?, Ports::reserve()?);
    let mut first = sides.bridge(&["--inbox-limit=2", format!("--metrics={}", ports.http).as_str()]).await?;
    let mut second = sides.launch(&[])?;
    wait_for_log(&second, "waits to take over").await?;
    let (app, sql) = (&sides.app, &mut sides.sql);

    let (to_depot, to_echo) = (app.begin("'Shop', 'Depot'").await?, app.begin("'Shop', 'Echo'").await?);
    app.send(&to_depot, &["1", "2", "3", "4", "5"]).await?;
    wait_for_metric(&ports, "inbox_messages{service=\"Depot\"} 2").await?;
    sql.wait_for_count("DepotQueue", 3).await?;
    app.send(&to_echo, &["beside a full inbox"]).await?;
    app.expect("Shop", &["beside a full inbox"]).await?;
    for messages in [&["1", "2"][..], &["3", "4"], &["5"]] {
        app.expect("Depot", messages).await?;
    }

    sql.run("ALTER QUEUE DepotQueue WITH STATUS = OFF; ALTER DATABASE Trade SET MAX_HELD_MESSAGES 2").await?;
    app.send(&to_depot, &["6"]).await?;
    app.send(&to_echo, &["beside a queue that is off"]).await?;
    app.expect("Shop", &["beside a queue that is off"]).await?;
    app.send(&to_depot, &["7", "8", "9"]).await?;
    wait_for_log(&first, "MAX_HELD_MESSAGES").await?;
    wait_for_metric(&ports, "outbox_rows 2").await?;

    first.stop(Signal::Kill).await?;
    wait_for_log(&second, AT_WORK).await?;
    sql.run("ALTER QUEUE DepotQueue WITH STATUS = ON").await?;
    app.expect("Depot", &["6", "7", "8", "9"]).await?;

    wait_for_absences(&sides, 0).await?;
    second.stop(Signal::Terminate).await?.with_code(0)?;
    wait_for_absences(&sides, 2).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_function_gets_each_message_once_and_its_failure_holds_back_one_group() -> Result<()> {
    let sides = Sides::start().await?;
    let app = &sides.app;
    sides.bridge(&[]).await?.stop(Signal::Terminate).await?;
    // It fails only as its transaction commits.
    app.run(
        "CREATE TABLE known (body text PRIMARY KEY); INSERT INTO known VALUES ('1'), ('end'), ('unread'), ('other');
         CREATE TABLE got (place serial, body text REFERENCES known INITIALLY DEFERRED);
         CREATE FUNCTION note(m duologue.message) RETURNS void LANGUAGE plpgsql AS $$
         BEGIN
             INSERT INTO got (body) VALUES (duologue.text_of(m));
             IF duologue.text_of(m) = 'end' THEN
                 PERFORM duologue.end_conversation(m.conversation_handle);
             END IF;
         END $$",
    )
    .await?;
    app.send(&app.begin("'Shop', 'Echo'").await?, &["1", "2", "end", "unread"]).await?;
    let _bridge = sides.bridge(&["--on-message=note"]).await?;
    app.wait_for_count("duologue.resting_groups WHERE last_error LIKE '23503%'", 1).await?;
    app.wait_for_count("duologue.inbox", 3).await?;
    app.send(&app.begin("'Shop', 'Echo'").await?, &["other"]).await?;
    let got = "SELECT body FROM got ORDER BY place";
    app.wait_for(got, &["1", "other"]).await?;

    app.run("INSERT INTO known VALUES ('2')").await?;
    app.wait_for_count("duologue.inbox", 0).await?;
    assert_eq!(app.run(got).await?, ["1", "other", "2", "end"]);
    assert_eq!(app.dead_letters().await?, ["ended_unread | unread"]);
    app.wait_for_count("duologue.resting_groups", 0).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn it_stops_if_either_side_has_gone_back_until_it_is_told_to_start_over() -> Result<()> {
    let (mut sides, folder) = (Sides::start().await?, tempfile::tempdir()?);
    let bridge = sides.bridge(&[]).await?;
    let (backup, dialog) = (folder.path().join("backup"), sides.app.begin("'Shop', 'Echo'").await?);
    sides.app.send(&dialog, &["kept"]).await?;
    sides.app.expect("Shop", &["kept"]).await?;
    let node = &mut sides.cluster.nodes[0];
    node.client(&["backup", backup.to_str().context("the path is not UTF-8")?], "").await?.with_code(0)?;
    sides.app.send(&dialog, &["forgotten"]).await?;
    sides.app.expect("Shop", &["forgotten"]).await?;
    node.restore(&backup, &[]).await?;
    expect_stop(bridge, "the node has gone back to a backup").await?;
    sides.app.send(&dialog, &["unsent"]).await?;
    let mut bridge = sides.bridge(&["--start-over"]).await?;
    sides.app.expect("Shop", &[BACKUP_ERROR]).await?;
    assert_eq!(sides.app.dead_letters().await?, ["restore | unsent"]);

    // The copy's outbox has a message that the original goes on to send.
    bridge.stop(Signal::Terminate).await?;
    sides.app.send(&sides.app.begin("'Shop', 'Echo'").await?, &["once"]).await?;
    sides.app = Session::open(&sides.postgres.url("postgres", "postgres")).await?;
    sides.app.run("CREATE DATABASE older TEMPLATE app OWNER app").await?;
    sides.app.run("CREATE DATABASE another OWNER app").await?;
    let [original, older, another] = ["app", "older", "another"].map(|name| sides.postgres.url("app", name));
    let (mut bridge, app) = (sides.bridge(&[]).await?, Session::open(&original).await?);
    app.expect("Shop", &["once"]).await?;
    bridge.stop(Signal::Terminate).await?;
    expect_stop(launch_at(&sides, &older, &[])?, "PostgreSQL has gone back to a backup").await?;
    let (bridge, app) = (launch_at(&sides, &older, &["--start-over"])?, Session::open(&older).await?);
    app.expect("Shop", &[BACKUP_ERROR]).await?;
    assert_eq!(app.dead_letters().await?, ["restore | unsent", "restore | once"]);
    let dialog = app.begin("'Shop', 'Echo'").await?;
    app.send(&dialog, &["new"]).await?;
    app.expect("Shop", &["new"]).await?;

    // Two databases must never share out the messages of one service.
    expect_stop(launch_at(&sides, &another, &[])?, "bridged to another PostgreSQL database").await?;
    let successor = launch_at(&sides, &another, &["--start-over"])?;
    wait_for_log(&successor, AT_WORK).await?;
    app.send(&dialog, &["too late"]).await?;
    expect_stop(bridge, "bridged to another PostgreSQL database").await.map(drop)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn it_checks_the_certificate_and_names_mistakes_without_the_password() -> Result<()> {
    let (mut sides, strangers) = tokio::try_join!(Sides::start(), Cluster::prepare(["a"]))?;
    let data = sides.postgres.folder.path().join("data");
    for kind in ["crt", "key"] {
        let (file, owner) = (data.join(format!("server.{kind}")), data.metadata()?);
        fs::copy(sides.cluster.nodes[0].certs.join(format!("node.{kind}")), &file)?;
        chown(&file, Some(owner.uid()), Some(owner.gid()))?;
    }
    let admin = Session::open(&sides.postgres.url("postgres", "postgres")).await?;
    admin.run("ALTER SYSTEM SET ssl = on").await?;
    admin.run("SELECT pg_reload_conf()").await?;
    admin.wait_for("SHOW ssl", &["on"]).await?;
    sides.sql.run("CREATE SERVICE Twin ON QUEUE DepotQueue").await?;

    let url = sides.postgres.url("app:hunter2", "app");
    let [right, wrong] = [sides.cluster.certs(), strangers.certs()]
        .map(|certs| format!("{url}?sslmode=verify-full&sslrootcert={}", certs.join("ca.crt").display()));
    for (url, flag, words) in [
        (wrong, None, "invalid peer certificate"),
        (sides.postgres.url("app:hunter2", "nowhere"), None, "\"nowhere\" does not exist"),
        (right.replace("postgres://", "postgresql+psycopg://"), None, "error: "),
        (right.clone(), Some("--service=shop"), "no service \"shop\""),
        (right.clone(), Some("--service=Depot"), "\"Twin\" shares a queue"),
        (right.clone(), Some("--on-message=nothing"), "no function nothing"),
    ] {
        let log = expect_stop(launch_at(&sides, &url, flag.as_slice())?, words).await?;
        assert!(!log.contains("hunter2"), "{log}");
    }

    let bridge = launch_at(&sides, &right, &["--log-level=debug"])?;
    wait_for_log(&bridge, AT_WORK).await?;
    let encryption = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = 'duologue bridge'";
    admin.wait_for(encryption, &["t"]).await?;
    let log = bridge.stderr();
    assert!(!log.contains("hunter2") && !log.contains(PASSWORD), "{log}");
    Ok(())
}
