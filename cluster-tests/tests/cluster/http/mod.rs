//! The JSON API and the metrics, through curl.

mod description;
mod sending;

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{
    Cluster, Node, PASSWORD, PASSWORD_VARIABLE, Ports, Process, Signal, Sql, duologue, repository, wait_for,
};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;

const SHOP: &str = "/v1/databases/Shop";

pub struct Api {
    pub url: String,
    flags: Vec<String>,
}

impl Api {
    pub fn of(node: &Node) -> Self {
        Self { url: format!("http://{}", node.ports.http), flags: Vec::new() }.with(["-u", &format!("sa:{PASSWORD}")])
    }

    /// A later `-u` or Authorization header wins.
    pub fn with<const N: usize>(&self, flags: [&str; N]) -> Self {
        Self { url: self.url.clone(), flags: self.flags.iter().cloned().chain(flags.map(str::to_owned)).collect() }
    }

    fn script(&self, text: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", text]).env("URL", &self.url).env("PASSWORD", PASSWORD).env("no_proxy", "*");
        shell
    }

    pub async fn get_text(&self, path: &str) -> Result<(u16, String)> {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "-w", "\n%{http_code}"])
            .args(&self.flags)
            .arg(format!("{}{path}", self.url));
        let output = Process::run(&mut curl, "").await?;
        let (body, status) = output.stdout.rsplit_once('\n').with_context(|| output.stderr.clone())?;
        Ok((status.parse()?, body.to_owned()))
    }

    pub async fn get(&self, path: &str) -> Result<(u16, Value)> {
        let (status, body) = self.get_text(path).await?;
        Ok((status, serde_json::from_str(&body).unwrap_or_else(|_| body.into())))
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<(u16, Value)> {
        self.with(["-d", &body.to_string()]).get(path).await
    }

    pub async fn ok(&self, path: &str, body: Value) -> Result<Value> {
        let (status, answer) = self.post(path, body).await?;
        ensure!(status == 200, "{path} gave {status}: {answer}");
        Ok(answer)
    }

    /// Gives the path of the new dialog.
    async fn begin(&self) -> Result<String> {
        let begun =
            self.ok(&format!("{SHOP}/dialogs"), json!({"from_service": "Till", "to_service": "Worker"})).await?;
        Ok(format!("{SHOP}/dialogs/{}", text(&begun["conversation_handle"])))
    }

    async fn receive(&self, queue: &str, options: Value) -> Result<Value> {
        self.ok(&format!("{SHOP}/queues/{queue}/receive"), options).await
    }

    /// Gives the id of a lease on a new job.
    async fn lease(&self) -> Result<String> {
        self.ok(&format!("{}/messages", self.begin().await?), json!({"text": "job"})).await?;
        Ok(text(&self.receive("Jobs", json!({"wait_seconds": 80, "lease_seconds": 3600})).await?["transaction"]).into())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The blocks of one language on the page about HTTP.
fn documented(language: &str) -> Result<Vec<String>> {
    let page = std::fs::read_to_string(repository().join("docs/http.md"))?;
    Ok(page
        .split(&format!("```{language}\n"))
        .skip(1)
        .filter_map(|rest| Some(rest.split_once("```")?.0.to_owned()))
        .collect())
}

async fn open_shop(node: &Node) -> Result<Sql> {
    let mut sql = node.connect().await?;
    for batch in documented("sql")?[0].split("\nGO\n") {
        sql.run(batch).await?;
    }
    Ok(sql)
}

/// The sender and the worker of the page about HTTP.
fn documented_scripts() -> Result<[String; 2]> {
    documented("sh")?.try_into().ok().context("the page has other scripts")
}

#[tokio::test]
async fn the_documented_worker_replies_and_its_message_comes_again_if_it_is_killed() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    let [sender, worker] = documented_scripts()?;
    let impatient = sender.replace(": 300}", ": 0}");
    Process::run(&mut api.script(&impatient), "").await?.with_code(1)?;

    let stalling = worker
        .replace("\"lease_seconds\": 30", "\"lease_seconds\": 2")
        .replace("# The work", "echo midway; read -r _ #");
    let mut killed = Process::spawn(&mut api.script(&stalling))?;
    killed.wait_for_output("midway").await?;
    killed.stop(Signal::Kill).await?;
    Process::run(&mut api.script(&worker), "").await?.with_code(0)?;
    let reply = Process::run(&mut api.script(&sender), "").await?.with_code(0)?;
    assert!(reply.contains(r#""text":"packed""#), "{reply}");

    // The EndDialog is no job.
    Process::run(&mut api.script(&worker), "").await?.with_code(0)?;
    assert_eq!(sql.column::<String>("SELECT job FROM Done").await?, ["pack 1042"]);
    assert_eq!([sql.count("Jobs").await?, sql.count("sys.conversation_endpoints WHERE state <> 'CD'").await?], [0, 0]);
    Ok(())
}

#[tokio::test]
async fn the_documented_worker_keeps_a_job_whose_insert_fails_and_takes_any_text() -> Result<()> {
    const JOB: &str = "'); DROP TABLE Done --\n\"message_type\":\"x\" \\ %s $(id) 茶";
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    let worker = documented_scripts()?[1].replace("\"lease_seconds\": 30", "\"lease_seconds\": 3");
    api.ok(&format!("{}/messages", api.begin().await?), json!({"text": JOB})).await?;
    sql.run("ALTER TABLE Done ADD CONSTRAINT Closed CHECK (job = '')").await?;
    assert_ne!(Process::run(&mut api.script(&worker), "").await?.code, Some(0));
    assert_eq!([sql.count("Jobs").await?, sql.count("Replies").await?], [1, 0]);

    sql.run("ALTER TABLE Done DROP CONSTRAINT Closed").await?;
    Process::run(&mut api.script(&worker), "").await?.with_code(0)?;
    assert_eq!(sql.column::<String>("SELECT job FROM Done").await?, [JOB]);
    Ok(())
}

#[tokio::test]
async fn after_a_failed_request_a_lease_commits_only_if_it_expects_errors() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run("ALTER QUEUE Jobs WITH POISON_MESSAGE_HANDLING (STATUS = OFF)").await?;
    let in_lease = format!("/v1/sql?transaction={}", api.lease().await?);
    assert_eq!(api.post(&in_lease, json!({"sql": "INSERT Done VALUES ('half'); SELECT 1 / 0"})).await?.0, 400);
    let (_, answer) = api.post(&in_lease, json!({"sql": "COMMIT"})).await?;
    assert_eq!((&answer["error"]["number"], sql.count("Done").await?), (&json!(49016), 0));
    for (path, body, status) in [
        ("/v1/sql", json!({"sql": "INSERT Done VALUES (NULL)"}), 400),
        ("/v1/sql", json!({"sqll": ""}), 400),
        ("/v1/databases/Shop/dialogs/no-guid/messages", json!({}), 400),
        ("/v1/sqll", json!({}), 404),
    ] {
        for (commit, outcome) in
            [(json!({}), (409, json!(49016), 0)), (json!({"expect_errors": true}), (200, Value::Null, 1))]
        {
            sql.run("DELETE Done").await?;
            let id = api.lease().await?;
            assert_eq!(api.post(&format!("{path}?transaction={id}"), body.clone()).await?.0, status);
            api.ok(&format!("/v1/sql?transaction={id}"), json!({"sql": "INSERT Done VALUES ('rest')"})).await?;
            let (status, answer) = api.post(&format!("/v1/transactions/{id}/commit"), commit).await?;
            assert_eq!((status, answer["error"]["number"].clone(), sql.count("Done").await?), outcome, "{path}");
            assert_eq!(api.post(&format!("/v1/transactions/{id}/rollback"), json!({})).await?.0, 404);
        }
    }
    assert_eq!(sql.count("Jobs").await?, 5);

    // Neither an error that is caught nor a stranger's request counts.
    sql.run("CREATE LOGIN other WITH PASSWORD = 'Pass-word'").await?;
    let id = api.lease().await?;
    let (inside, caught) = (format!("/v1/sql?transaction={id}"), "BEGIN TRY PRINT 1 / 0 END TRY BEGIN CATCH END CATCH");
    for (login, status) in [(&*format!("sa:{PASSWORD}"), 200), ("other:Pass-word", 404), ("sa:wrong", 401)] {
        assert_eq!(api.with(["-u", login]).post(&inside, json!({"sql": caught})).await?.0, status);
    }
    api.ok(&format!("/v1/transactions/{id}/commit"), json!({})).await?;
    Ok(())
}

#[tokio::test]
async fn a_number_is_passed_exactly_where_a_decimal_holds_it() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    for (written, ty, value) in [
        ("7", "int", json!(7)),
        ("18.50", "decimal(4,2)", json!("18.50")),
        ("-1234567890123456789.01", "decimal(21,2)", json!("-1234567890123456789.01")),
        ("18446744073709551616", "decimal(20,0)", json!("18446744073709551616")),
        ("1e-7", "decimal(7,7)", json!("0.0000001")),
        ("1.5E3", "decimal(4,0)", json!("1500")),
        ("1e38", "float", json!(1e38)),
        ("1.5e-300", "float", json!(1.5e-300)),
    ] {
        let batch = format!(r#"{{"sql": "SELECT @P1", "parameters": [{written}]}}"#);
        let result = Api::of(&cluster.nodes[0]).with(["-d", &batch]).get("/v1/sql").await?.1["results"][0].take();
        assert_eq!([&result["types"][0], &result["rows"][0][0]], [&json!(ty), &value], "{written}");
    }
    Ok(())
}

#[tokio::test]
async fn the_status_quotes_a_body_only_to_those_who_may_receive_it() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run(
        "CREATE PROCEDURE Fail AS DECLARE @body varchar(20); BEGIN TRAN; RECEIVE @body = message_body FROM Jobs;
        SELECT CAST(@body AS int)",
    )
    .await?;
    sql.run(
        "ALTER QUEUE Jobs WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = Fail, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);
        CREATE LOGIN watcher WITH PASSWORD = 'Pass-word'; USE master; GRANT VIEW SERVER STATE TO watcher; USE Shop",
    )
    .await?;
    api.ok(&format!("{}/messages", api.begin().await?), json!({"text": "secret"})).await?;
    sql.wait_for_count("duologue.queues WHERE is_enabled = 0", 1).await?;
    let watcher = api.with(["-u", "watcher:Pass-word"]);
    let quotes = async |path| {
        let (status, page) = watcher.get_text(path).await?;
        ensure!(status == 200, "{page}");
        Ok(page.matches("secret").count())
    };
    assert_eq!([quotes("/v1/status").await?, quotes("/metrics").await?], [0, 0]);
    sql.run("CREATE USER watcher; GRANT RECEIVE ON Jobs TO watcher").await?;
    assert_eq!(quotes("/v1/status").await?, 2);
    Ok(())
}

#[tokio::test]
async fn a_peers_bytes_outlast_its_links_and_a_revoked_node_says_so() -> Result<()> {
    let cluster = Cluster::start(["a", "b"]).await?;
    let [a, b] = &cluster.nodes;
    let (api, mut sql) = (Api::of(a), open_shop(a).await?);
    sql.run(&format!("CREATE ROUTE ToB WITH SERVICE_NAME = 'Worker', ADDRESS = 'QUIC://{}'", b.ports.quic)).await?;
    let mut far = open_shop(b).await?;
    let metric = async |name: &str| {
        let page = api.get_text("/metrics").await?.1;
        let value = page.lines().find_map(|line| line.strip_prefix(&format!("duologue_{name} ")));
        anyhow::Ok(value.with_context(|| format!("{name} is not in {page}"))?.parse::<u64>()?)
    };
    let (sent, links) = (r#"link_sent_bytes_total{peer="b",direction="out"}"#, r#"links{peer="b",direction="out"}"#);
    let certs =
        async |flag| Process::run(duologue().args(["certs", flag, "a", "--dir"]).arg(cluster.certs()), "").await;
    let messages = format!("{}/messages", api.begin().await?);
    for round in 1..=2 {
        api.ok(&messages, json!({"text": "x".repeat(10_000)})).await?;
        far.wait_for_count("Jobs", round).await?;
        sql.wait_for_count("sys.transmission_queue", 0).await?;
        assert_eq!([metric(links).await?, metric("certificate_revoked").await?], [1, 0]);

        certs("--revoke").await?.with_code(0)?;
        wait_for("the revocation", async || {
            ensure!([metric(links).await?, metric("certificate_revoked").await?] == [0, 1]);
            ensure!(a.log().matches("certificate has been revoked: replace it").count() >= round as usize);
            Ok(())
        })
        .await?;
        let findings = sql.texts("EXEC duologue.diagnose").await?.concat();
        assert!(
            findings.iter().any(|text| text.starts_with("The node's certificate has been revoked")),
            "{findings:?}"
        );
        assert!(metric(sent).await? > 10_000 * round as u64);
        certs("--renew").await?.with_code(0)?;
    }
    assert!(!b.log().contains("revoked"));
    Ok(())
}

#[tokio::test]
async fn sql_gives_rows_messages_and_errors() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let api = Api::of(&cluster.nodes[0]);
    let sql = "PRINT 'hello'; SELECT @n + 1 AS n, @text AS text, 1.50 AS price, 0xAB AS bytes, NULL AS nothing, DB_NAME() AS db";
    let answer = api
        .ok("/v1/sql", json!({"database": "msdb", "sql": sql, "parameters": {"n": 1, "@text": "'; DROP --"}}))
        .await?;
    assert_eq!(answer["results"][0]["columns"], json!(["n", "text", "price", "bytes", "nothing", "db"]));
    assert_eq!(answer["results"][0]["rows"], json!([[2, "'; DROP --", "1.50", "0xAB", null, "msdb"]]));
    assert_eq!(answer["messages"], json!(["hello"]));

    for (body, number, line) in [
        (json!({"sql": "SELECT 1;\nSELECT 1 / @P1", "parameters": [0]}), 8134, 2),
        (json!({"sql": "CREATE TABLE Kept (a int); BEGIN TRAN; INSERT Kept VALUES (1)"}), 49010, 0),
        (json!({"sql": "SELECT 1", "parameters": {"a int, @b": 1}}), 49010, 0),
        (json!({"sql": "SELECT 1", "parameters": vec![0; 2101]}), 49010, 0),
        (json!({"sql": "SELECT 1", "parameters": "a"}), 49010, 0),
        (json!([null, "SELECT 1", null]), 49010, 0),
        (json!({"sql": "SELECT 1", "databse": "msdb"}), 49010, 0),
    ] {
        let (status, answer) = api.post("/v1/sql", body).await?;
        assert_eq!(
            (status, &answer["error"]["number"], &answer["error"]["line"]),
            (400, &json!(number), &json!(line)),
            "{answer}"
        );
    }
    assert_eq!(cluster.nodes[0].connect().await?.count("Kept").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_lease_is_its_logins_own_and_can_be_extended_or_rolled_back() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run("CREATE LOGIN other WITH PASSWORD = 'Pass-word'; ALTER SERVER ROLE sysadmin ADD MEMBER other").await?;
    let dialog = api.begin().await?;
    let send = async {
        sql.wait_for_count("duologue.queues WHERE waiting_readers = 1", 1).await?;
        api.ok(&format!("{dialog}/messages"), json!({"base64": "AP8B"})).await
    };
    let (received, _) =
        tokio::try_join!(api.receive("Jobs", json!({"wait_seconds": 80, "lease_seconds": 3600})), send)?;
    assert_eq!([&received["messages"][0]["base64"], &received["messages"][0]["text"]], [&json!("AP8B"), &Value::Null]);
    let lease = format!("/v1/transactions/{}", text(&received["transaction"]));
    assert_eq!(api.with(["-u", "other:Pass-word"]).post(&format!("{lease}/commit"), json!({})).await?.0, 404);
    assert_eq!(api.receive("Jobs", json!({})).await?, json!({"transaction": null, "messages": []}));

    api.ok(&format!("{lease}/extend"), json!({"lease_seconds": 1})).await?;
    let again = api.receive("Jobs", json!({"wait_seconds": 80})).await?;
    let mut expected = received["messages"].clone();
    expected[0]["delivery_count"] = json!(2);
    assert_eq!((api.post(&format!("{lease}/commit"), json!({})).await?.0, &again["messages"]), (404, &expected));
    api.ok(&format!("/v1/transactions/{}/rollback", text(&again["transaction"])), json!({})).await?;
    expected[0]["delivery_count"] = json!(3);
    assert_eq!(api.get(&format!("{SHOP}/queues/Jobs/messages")).await?.1["messages"], expected);
    Ok(())
}

#[tokio::test]
async fn a_retried_send_takes_effect_once_over_a_kill() -> Result<()> {
    let mut cluster = Cluster::start(["a"]).await?;
    let node = &mut cluster.nodes[0];
    let (api, _) = (Api::of(node), open_shop(node).await?);
    let (messages, keyed) = (format!("{}/messages", api.begin().await?), api.with(["-H", "Idempotency-Key: order 7"]));
    let send = || keyed.ok(&messages, json!({"json": {"order": 7}}));
    tokio::try_join!(send(), send(), send())?;
    node.kill().await?;
    node.start().await?;
    send().await?;
    assert_eq!(keyed.post(&messages, json!({"json": {"order": 8}})).await?.0, 422);
    assert_eq!(keyed.post("/v1/sql", json!({"sql": "SELECT 1"})).await?.0, 400);
    assert_eq!(node.connect().await?.count("Shop.dbo.Jobs").await?, 1);
    Ok(())
}

#[tokio::test]
async fn callers_need_a_login_or_a_live_token_and_their_rights() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run("CREATE LOGIN clerk WITH PASSWORD = 'Pass-word'; CREATE USER clerk").await?;
    let (nobody, clerk) = (Api { url: api.url.clone(), flags: Vec::new() }, api.with(["-u", "clerk:Pass-word"]));
    for (path, status) in [
        ("/readyz", 200),
        ("/openapi.json", 200),
        ("/", 200),
        ("/metrics", 401),
        ("/v1/status", 401),
        ("/v1/tokens", 401),
    ] {
        assert_eq!(nobody.get(path).await?.0, status, "{path}");
    }
    assert_eq!(
        [clerk.get("/metrics").await?.0, api.with(["-H", "Origin: http://elsewhere"]).get("/v1/status").await?.0],
        [403, 403]
    );
    assert_eq!(clerk.post(&format!("{SHOP}/queues/Jobs/receive"), json!({})).await?.1["error"]["number"], 229);

    let bearer = |issued: &Value| nobody.with(["-H", &format!("Authorization: Bearer {}", text(&issued["token"]))]);
    let (revoked, outdated) = (clerk.ok("/v1/tokens", json!({})).await?, clerk.ok("/v1/tokens", json!({})).await?);
    assert_eq!(
        bearer(&revoked).ok("/v1/sql", json!({"sql": "SELECT SUSER_NAME()"})).await?["results"][0]["rows"],
        json!([["clerk"]])
    );
    assert_eq!(bearer(&revoked).post("/v1/tokens", json!({})).await?.0, 400);
    assert_eq!(api.with(["-X", "DELETE"]).get(&format!("/v1/tokens/{}", text(&revoked["id"]))).await?.0, 200);
    assert_eq!([bearer(&revoked).get("/v1/tokens").await?.0, bearer(&outdated).get("/v1/tokens").await?.0], [401, 200]);
    sql.run("ALTER LOGIN clerk WITH PASSWORD = 'Other-word'").await?;
    assert_eq!(bearer(&outdated).get("/v1/tokens").await?.0, 401);
    Ok(())
}

#[tokio::test]
async fn a_lease_takes_one_request_at_a_time_and_its_expiry_or_a_kill_cuts_that_off() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    for is_killed in [false, true] {
        let id = api.lease().await?;
        let (inside, lease) = (format!("/v1/sql?transaction={id}"), format!("/v1/transactions/{id}"));
        let session = api.ok(&inside, json!({"sql": "INSERT Done VALUES ('half'); SELECT @@SPID"})).await?;
        let interrupt = async {
            sql.wait_for_count("duologue.queues WHERE waiting_readers = 1", 1).await?;
            assert_eq!(api.post(&format!("{lease}/commit"), json!({})).await?.0, 409);
            if is_killed {
                sql.run(&format!("KILL {}", session["results"][0]["rows"][0][0])).await?;
            } else {
                api.ok(&format!("{lease}/extend"), json!({"lease_seconds": 1})).await?;
            }
            Ok(())
        };
        let (waited, ()) =
            tokio::try_join!(api.post(&inside, json!({"sql": "WAITFOR (RECEIVE * FROM Replies)"})), interrupt)?;
        assert_eq!([waited.0, api.post(&format!("{lease}/commit"), json!({})).await?.0], [404, 404]);
        assert_eq!(sql.count("Done").await?, 0);
        sql.wait_for_count("duologue.queues WHERE waiting_readers = 1", 0).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_guid_is_spelled_the_same_everywhere() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    let dialog = api.begin().await?;
    api.ok(&format!("{dialog}/messages"), json!({})).await?;
    sql.wait_for_count("Jobs", 1).await?;
    let select = async |sql: &str| {
        anyhow::Ok(api.ok("/v1/sql", json!({"database": "Shop", "sql": sql})).await?["results"][0]["rows"][0].take())
    };
    let begun = select("SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1").await?;
    assert_eq!(dialog, format!("{SHOP}/dialogs/{}", text(&begun[0])));
    let queued = select("SELECT conversation_handle, conversation_group_id FROM Jobs").await?;
    for answer in [api.get(&format!("{SHOP}/queues/Jobs/messages")).await?.1, api.receive("Jobs", json!({})).await?] {
        let message = &answer["messages"][0];
        assert_eq!(json!([message["conversation_handle"], message["conversation_group_id"]]), queued);
    }
    Ok(())
}

#[tokio::test]
async fn text_follows_what_its_send_recorded_and_else_the_request() -> Result<()> {
    let cluster = Cluster::start(["a", "b"]).await?;
    let [a, b] = &cluster.nodes;
    let (api, mut sql, far, mut far_sql) = (Api::of(a), open_shop(a).await?, Api::of(b), open_shop(b).await?);
    for (sql, service, node) in [(&mut sql, "Worker", b), (&mut far_sql, "Till", a)] {
        sql.run(&format!("CREATE ROUTE R WITH SERVICE_NAME = '{service}', ADDRESS = 'QUIC://{}'", node.ports.quic))
            .await?;
    }
    let dialog = api.begin().await?;
    let messages = format!("{dialog}/messages");
    for body in [
        json!({"text": "中文"}),
        json!({"text": "中文", "encoding": "utf-16"}),
        json!({"text": "é€", "encoding": "windows-1252"}),
        json!({"json": "é🙂"}),
    ] {
        api.ok(&messages, body).await?;
    }
    assert_eq!(api.post(&messages, json!({"text": "中", "encoding": "windows-1252"})).await?.0, 400);
    let handle = dialog.rsplit('/').next().unwrap_or_default();
    for body in ["N'中文'", "'Ã©'", "CAST(N'<a>中</a>' AS xml)", "0xC3A9", "0x2D4E8765"] {
        sql.run(&format!("SEND ON CONVERSATION '{handle}' ({body})")).await?;
    }
    far_sql.wait_for_count("Jobs", 9).await?;

    let recorded = ["中文", "中文", "é€", r#""\u00e9\ud83d\ude42""#, "中文", "Ã©", "<a>中</a>"].map(Some);
    let texts = |answer: Value| -> Vec<Value> {
        answer["messages"].as_array().into_iter().flatten().map(|message| message["text"].clone()).collect()
    };
    let expected =
        |binary: [Option<&str>; 2]| -> Vec<Value> { recorded.iter().chain(&binary).map(|text| json!(text)).collect() };
    let peek = format!("{SHOP}/queues/Jobs/messages");
    assert_eq!(texts(far.get(&peek).await?.1), expected([Some("é"), None]));
    let in_utf16 = expected([Some("\u{a9c3}"), Some("中文")]);
    assert_eq!(texts(far.get(&format!("{peek}?encoding=utf-16")).await?.1), in_utf16);
    let received = far.receive("Jobs", json!({"top": 9, "encoding": "utf-16"})).await?;
    assert_eq!(texts(received.clone()), in_utf16);

    let (lease, handle) = (text(&received["transaction"]), text(&received["messages"][0]["conversation_handle"]));
    let error = json!({"error": {"code": 1, "description": "茶"}});
    far.ok(&format!("{SHOP}/dialogs/{handle}/end?transaction={lease}"), error).await?;
    far.ok(&format!("/v1/transactions/{lease}/commit"), json!({})).await?;
    let error = api.receive("Replies", json!({"wait_seconds": 80})).await?;
    assert!(text(&error["messages"][0]["text"]).contains("<Description>茶</Description>"), "{error}");
    Ok(())
}

#[tokio::test]
async fn json_travels_as_it_was_written() -> Result<()> {
    const ORDER: &str = r#"{"total": 18.50, "id": 123456789012345678901234567890}"#;
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run(
        "CREATE MESSAGE TYPE Purchase VALIDATION = WELL_FORMED_JSON; CREATE CONTRACT Buying (Purchase SENT BY ANY);
        ALTER SERVICE Worker (ADD CONTRACT Buying)",
    )
    .await?;
    let dialog = json!({"from_service": "Till", "to_service": "Worker", "contract": "Buying"});
    let begun = api.ok(&format!("{SHOP}/dialogs"), dialog).await?;
    let messages = format!("{SHOP}/dialogs/{}/messages", text(&begun["conversation_handle"]));
    let sent = api.with(["-d", &format!(r#"{{"json": {ORDER}, "message_type": "Purchase"}}"#)]).get(&messages).await?;
    assert_eq!(sent, (200, json!({})));
    let receive = api.with(["-d", r#"{"wait_seconds": 80}"#]);
    let (_, received) = receive.get_text(&format!("{SHOP}/queues/Jobs/receive")).await?;
    assert!(received.contains(&format!(r#""json":{ORDER}"#)), "{received}");

    let batch = format!(r#"{{"sql": "SELECT @P1", "parameters": [{ORDER}]}}"#);
    assert_eq!(api.with(["-d", &batch]).get("/v1/sql").await?.1["results"][0]["rows"], json!([[ORDER]]));
    Ok(())
}

#[tokio::test]
async fn each_queue_has_its_own_series_and_says_why_it_is_off() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run("CREATE SCHEMA db").await?;
    sql.run("CREATE QUEUE db.oJobs WITH STATUS = OFF; CREATE QUEUE [a\"\\\nb]").await?;
    let metrics = api.get_text("/metrics").await?.1;
    for rest in [r#""dbo",queue="Jobs"} 0"#, r#""db",queue="oJobs"} 1"#, r#""dbo",queue="a\"\\\nb"} 0"#] {
        let sample = format!(r#"duologue_queue_disabled{{database="Shop",schema={rest}"#);
        assert!(metrics.lines().any(|line| line == sample), "{sample} is not in {metrics}");
    }

    let status = api.get("/v1/status").await?.1;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let queues = list(&status["databases"]).into_iter().flat_map(|database| list(&database["queues"]));
    let reasons: Vec<_> = queues.filter_map(|queue| queue["disabled_reason"].as_str().map(str::to_owned)).collect();
    assert_eq!(
        reasons,
        [sql.value::<String>("SELECT disabled_reason FROM duologue.queues WHERE is_enabled = 0").await?]
    );
    Ok(())
}

#[tokio::test]
async fn a_login_that_is_shut_out_of_its_default_database_can_name_another() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let (api, mut sql) = (Api::of(&cluster.nodes[0]), open_shop(&cluster.nodes[0]).await?);
    sql.run("CREATE DATABASE Books").await?;
    sql.run("CREATE LOGIN clerk WITH PASSWORD = 'Pass-word', DEFAULT_DATABASE = Books; CREATE USER clerk").await?;
    let clerk = api.with(["-u", "clerk:Pass-word"]);
    for (database, error) in [(json!("Shop"), Value::Null), (json!("Books"), json!(916)), (Value::Null, json!(4060))] {
        let (_, answer) = clerk.post("/v1/sql", json!({"database": database, "sql": "SELECT 1"})).await?;
        assert_eq!(answer["error"]["number"], error, "{answer}");
    }
    Ok(())
}

#[tokio::test]
async fn malformed_slow_and_oversized_requests_are_refused() -> Result<()> {
    let cluster = Cluster::start(["a"]).await?;
    let node = &cluster.nodes[0];
    for (request, status) in [("\0nonsense\r\n\r\n", "400"), ("GET /healthz HTTP/1.1\r\nHost: unfinished", "408")] {
        let (mut stream, mut answer) = (TcpStream::connect(node.ports.http).await?, String::new());
        stream.write_all(request.as_bytes()).await?;
        stream.read_to_string(&mut answer).await?;
        assert_eq!(answer.split(' ').nth(1), Some(status), "{answer}");
    }
    let oversized = tempfile::NamedTempFile::new()?;
    oversized.as_file().set_len((64 << 20) + 1)?;
    let upload = Api::of(node).with(["--data-binary", &format!("@{}", oversized.path().display())]);
    assert_eq!([upload.get("/v1/sql").await?.0, Api::of(node).get("/healthz").await?.0], [413, 200]);
    assert!(!node.log().contains("ERROR"), "a client's fault is logged as the node's");
    Ok(())
}

#[tokio::test]
async fn with_tls_plain_requests_get_no_answer() -> Result<()> {
    let (folder, ports) = (tempfile::tempdir()?, Ports::reserve()?);
    let mut serve = duologue();
    serve.args(["serve", "--stop-with-stdin", "--http-tls", "true", "--data"]).arg(folder.path()).args(ports.flags());
    let mut node = Process::spawn(serve.env(PASSWORD_VARIABLE, PASSWORD))?;
    node.wait_for_output("Ready.").await?;
    let authority = folder.path().join("certs/ca.crt").display().to_string();
    let api = |scheme| Api {
        url: format!("{scheme}://{}", ports.http),
        flags: vec!["--cacert".to_owned(), authority.clone()],
    };
    assert_eq!([api("https").get("/healthz").await?.0, api("http").get("/healthz").await?.0], [200, 0]);
    Ok(())
}
