//! What clients see of a set.

use anyhow::{Result, ensure};
use duologue_cluster_tests::{Cluster, PASSWORD, Set, Sql, SqlError, wait_for};
use serde_json::json;

use super::{SHOP, send};
use crate::http::Api;

#[tokio::test]
async fn a_follower_routes_logins_and_forwards_requests_and_answers_for_its_own_health() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    cluster.nodes.iter_mut().for_each(|node| node.flags.push("--http-tls=true".into()));
    let set = Set::form(&mut cluster.nodes).await?;
    let place = set.leader().await?;
    let (leader, follower) = (&set.0[place], &set.0[(place + 1) % 3]);
    let routed = Sql::connect_directly(follower.ports.sql, PASSWORD).await.err();
    assert!(matches!(&routed, Some(SqlError::Routing { port, .. }) if *port == leader.ports.sql.port()), "{routed:?}");
    assert_eq!(follower.client(&["run", "-"], SHOP).await?.code, Some(0));

    let api = |node| {
        let mut api = Api::of(node).with(["--insecure", "--interface", "127.0.0.9"]);
        api.url = api.url.replace("http:", "https:");
        api
    };
    let (at_leader, at_follower) = (api(leader), api(follower));
    for version in ["--http1.1", "--http2"] {
        let forged = at_follower.with([version, "-H", "duologue-forwarded: guess 192.0.2.1"]);
        let answer = forged
            .ok("/v1/sql", json!({ "sql": "SELECT HOST_NAME(), REPLICATE(CAST('x' AS varchar(max)), 300000)" }))
            .await?;
        assert!(answer.to_string().contains(&format!(r#"["127.0.0.9","{}"]"#, "x".repeat(300_000))));
    }
    assert_eq!(at_follower.with(["-u", "sa:wrong"]).get("/v1/status").await?.0, 401);
    assert_eq!(at_follower.with(["-u", "sa:wrong"]).get("/metrics").await?.0, 401);
    assert_eq!(at_follower.get("/v1/replicas").await?.1["name"], leader.name);
    for (path, statuses) in [("/healthz", [200, 200]), ("/readyz", [200, 200]), ("/leaderz", [200, 503])] {
        assert_eq!([at_leader.get(path).await?.0, at_follower.get(path).await?.0], statuses, "{path}");
    }
    let (own, leaders) = (at_follower.get_text("/metrics").await?.1, at_leader.get_text("/metrics").await?.1);
    assert!(own.contains("duologue_replica_role{role=\"follower\"} 1") && !own.contains("duologue_queue"), "{own}");
    assert!(leaders.contains(&format!("duologue_replica_connected{{member=\"{}\"}} 1", follower.name)), "{leaders}");

    let mut sql = set.connect().await?;
    let endpoint = "CREATE ENDPOINT Door AS TCP (LISTENER_PORT = 4022, LISTENER_IP = (127.0.0.1)) FOR SERVICE_BROKER";
    assert!(sql.run(endpoint).await.is_err_and(|error| error.to_string().contains("LISTENER_IP")));
    let stranger = "CREATE LOGIN Guest WITH PASSWORD = 'a long password, 1'; EXECUTE AS LOGIN = 'Guest';";
    sql.run(stranger).await?;
    assert!(
        sql.run("SELECT * FROM duologue.replicas").await.is_err()
            && sql.run("EXEC duologue.hand_over 'a'").await.is_err()
    );
    Ok(())
}

#[tokio::test]
async fn a_commit_that_is_cut_off_gets_no_answer_and_later_clients_are_told_to_try_again() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let set = Set::form(&mut cluster.nodes).await?;
    let place = set.leader().await?;
    let [leader, one, other] = [0, 1, 2].map(|offset| &set.0[(place + offset) % 3]);
    let (mut sql, api) = (set.connect().await?, Api::of(leader));
    sql.run("CREATE TABLE T (n int)").await?;
    assert_eq!(api.get("/metrics").await?.0, 200);
    let (mut watcher, waits) = (set.connect().await?, "sys.dm_exec_sessions WHERE program_name LIKE 'curl%'");
    let over_http = api
        .post("/v1/sql", json!({ "sql": "WHILE 1 = 1 BEGIN INSERT T VALUES (1); WAITFOR DELAY '00:00:00.02'; END" }));
    let cut_off = async {
        watcher.wait_for_count(waits, 1).await?;
        let alone = async {
            let over_tds = sql.run("INSERT T VALUES (2)").await;
            let (login, request) = tokio::join!(Sql::connect(leader.ports.sql, PASSWORD), api.get("/v1/status"));
            ensure!(matches!(over_tds, Err(SqlError::Io { .. })), "{over_tds:?}");
            ensure!(login.err().and_then(|error| error.code()) == Some(40613));
            ensure!(request?.1["error"]["number"] == 40613 && api.get("/readyz").await?.0 == 503);
            let metrics = api.get_text("/metrics").await?.1;
            ensure!(
                metrics.contains("duologue_replica_has_leader 0") && metrics.contains("certificate_revoked 0"),
                "{metrics}"
            );
            ensure!(api.with(["-u", "sa:wrong"]).get("/metrics").await?.0 == 503);
            Ok(())
        };
        one.pause_for(other.pause_for(alone)).await??
    };
    let (over_http, cut_off) = tokio::join!(over_http, cut_off);
    assert_eq!(over_http?.0, 0, "curl has been given a status");
    cut_off?;
    assert!(set.connect().await?.count("T WHERE n = 2").await? <= 1);
    Ok(())
}

#[tokio::test]
async fn activation_timers_and_delays_resume_and_a_failover_is_not_poison() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let set = Set::form(&mut cluster.nodes).await?;
    let mut sql = set.connect().await?;
    sql.run(SHOP).await?;
    send(&mut sql, 1).await?;
    // Five rollbacks in a row would switch the queue off.
    for _ in 0..6 {
        let mut reader = set.connect().await?;
        assert_eq!(
            reader.column::<i64>("USE Shop; BEGIN TRANSACTION; RECEIVE message_sequence_number FROM Inbox").await?,
            [0]
        );
        let successor = &set.0[(set.wait_until_whole().await? + 1) % 3];
        wait_for("a handover", async || {
            successor.client(&["replicas", "lead", &successor.name], "").await?.with_code(0)
        })
        .await?;
        assert!(matches!(reader.run("COMMIT").await, Err(SqlError::Io { .. })));
    }

    let mut sql = set.connect().await?;
    sql.run("USE Shop; CREATE TABLE Heard (kind sysname); CREATE TABLE Gate (is_open bit)").await?;
    let procedure = "
        CREATE PROCEDURE Listen AS
        DECLARE @kind sysname;
        WHILE NOT EXISTS (SELECT * FROM Gate) WAITFOR DELAY '00:00:00.05';
        BEGIN TRANSACTION;
        RECEIVE TOP (1) @kind = message_type_name FROM Inbox;
        IF @kind IS NOT NULL INSERT Heard VALUES (@kind);
        COMMIT;";
    sql.run(procedure).await?;
    let pending = "
        ALTER QUEUE Inbox WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = Listen, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);
        DECLARE @dialog uniqueidentifier = (SELECT handle FROM Dialog);
        SEND ON CONVERSATION @dialog ('later') WITH DELAY = 2;
        BEGIN CONVERSATION TIMER (@dialog) TIMEOUT = 2;";
    sql.run(pending).await?;
    let place = set.leader().await?;
    super::lose_disk(&mut set.0[place]).await?;
    let mut sql = set.connect().await?;
    sql.run("USE Shop; INSERT Gate VALUES (1)").await?;
    sql.wait_for_count("Heard", 3).await?;
    assert_eq!(sql.count("Heard WHERE kind LIKE '%DialogTimer'").await?, 1);
    let findings = sql.texts("EXEC duologue.diagnose").await?.concat().concat();
    assert!(
        findings.contains("unprotected") && findings.contains(&format!("member {} does not answer", set.0[place].name)),
        "{findings}"
    );
    Ok(())
}

#[tokio::test]
async fn a_commit_of_many_entries_is_whole_on_the_next_leader() -> Result<()> {
    let mut cluster = Cluster::prepare(["a", "b", "c"]).await?;
    let set = Set::form(&mut cluster.nodes).await?;
    let fill = "
        CREATE TABLE T (n int IDENTITY, body varchar(max));
        INSERT T VALUES (REPLICATE(CAST('small' AS varchar(max)), 500000));
        INSERT T VALUES (REPLICATE(CAST('large' AS varchar(max)), 8000000));
        CREATE TABLE Dropped (n int); INSERT Dropped VALUES (1); DROP TABLE Dropped;";
    let hashes = "SELECT CONCAT(n, ' ', CONVERT(varchar(80), HASHBYTES('MD5', body), 2)) FROM T ORDER BY n";
    let before: Vec<String> = set.connect().await?.column(&format!("{fill} {hashes}")).await?;
    super::lose_disk(&mut set.0[set.leader().await?]).await?;
    assert_eq!((set.connect().await?.column::<String>(hashes).await?, 2), (before.clone(), before.len()));
    Ok(())
}
