//! The functions of the schema `duologue`, as applications call them.

use std::future::poll_fn;

use anyhow::{Context, Result, bail};
use duologue_cluster_tests::{Cluster, PATIENCE, Process, Sql, duologue};
use tokio::time::timeout;
use tokio_postgres::{AsyncMessage, NoTls};

use super::postgres::{Postgres, Session};
use super::{AT_WORK, create_services, launch_bridge, wait_for_log};

/// A node and a PostgreSQL, with a session at each. Its bridges serve `Shop` and `Depot`.
pub struct Sides {
    pub app: Session,
    pub sql: Sql,
    pub postgres: Postgres,
    pub cluster: Cluster<1>,
}

impl Sides {
    pub async fn start() -> Result<Self> {
        let (cluster, postgres) = tokio::try_join!(Cluster::start(["a"]), Postgres::create())?;
        let (mut sql, app) = (cluster.nodes[0].connect().await?, Session::open(&postgres.url("app", "app")).await?);
        create_services(&mut sql).await?;
        sql.run("CREATE QUEUE DepotQueue; CREATE SERVICE Depot ON QUEUE DepotQueue ([DEFAULT])").await?;
        Ok(Self { app, sql, postgres, cluster })
    }

    /// Does not wait for it.
    pub fn launch(&self, flags: &[&str]) -> Result<Process> {
        launch_bridge(&self.postgres, &[self.cluster.nodes[0].ports.sql], &[flags, &["--service=Depot"][..]].concat())
    }

    pub async fn bridge(&self, flags: &[&str]) -> Result<Process> {
        let bridge = self.launch(flags)?;
        wait_for_log(&bridge, AT_WORK).await?;
        Ok(bridge)
    }

    async fn session(&self, role: &str) -> Result<Session> {
        Session::open(&self.postgres.url(role, "app")).await
    }
}

impl Session {
    /// Gives the handle, in quotes.
    pub async fn begin(&self, arguments: &str) -> Result<String> {
        Ok(format!("'{}'", self.run(&format!("SELECT duologue.begin_dialog({arguments})")).await?.concat()))
    }

    pub async fn send(&self, dialog: &str, bodies: &[&str]) -> Result<()> {
        let sends: Vec<_> = bodies.iter().map(|body| format!("SELECT duologue.send({dialog}, '{body}')")).collect();
        self.run(&sends.join("; ")).await.map(drop)
    }

    /// Gives each message as its text, as `EndDialog`, or as `Error` and its code.
    async fn receive(&self, arguments: &str) -> Result<Vec<String>> {
        self.run(&format!(
            "SELECT coalesce('Error ' || substring(duologue.text_of(m) FROM '<Code>(.*)</Code>'),
                 substring(message_type_name FROM 'EndDialog$'), duologue.text_of(m))
             FROM duologue.receive({arguments}) AS m"
        ))
        .await
    }

    /// Waits for the messages, which are of one group, and receives them.
    pub async fn expect(&self, service: &str, messages: &[&str]) -> Result<()> {
        self.wait_for_count(&format!("duologue.inbox WHERE service_name = '{service}'"), messages.len()).await?;
        assert_eq!(self.receive(&format!("'{service}'")).await?, messages);
        Ok(())
    }

    pub async fn wait_for_count(&self, source: &str, count: usize) -> Result<()> {
        self.wait_for(&format!("SELECT count(*) FROM {source}"), &[count.to_string().as_str()]).await
    }

    pub async fn dead_letters(&self) -> Result<Vec<String>> {
        self.run("SELECT cause, convert_from(message_body, 'UTF8') FROM duologue.dead_letters ORDER BY id").await
    }

    /// The SQLSTATE with which it fails.
    async fn failure(&self, sql: &str) -> Result<String> {
        let Err(error) = self.0.simple_query(sql).await else { bail!("it has not failed: {sql}") };
        Ok(error.code().context("the connection has failed")?.code().to_owned())
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn sends_and_receives_go_with_their_transactions() -> Result<()> {
    let sides = Sides::start().await?;
    let (_bridge, app, other) = (sides.bridge(&[]).await?, &sides.app, sides.session("app").await?);

    let (worker, mut connection) = tokio_postgres::connect(&sides.postgres.url("app", "app"), NoTls).await?;
    let news = tokio::spawn(async move { poll_fn(|task| connection.poll_message(task)).await });
    worker.batch_execute("LISTEN duologue").await?;
    let dialog = app.begin("'Shop', 'Echo'").await?;
    for body in ["'é😀'", "'\\x4142'::bytea", "'{\"a\":1}'::jsonb"] {
        app.run(&format!("SELECT duologue.send({dialog}, {body})")).await?;
    }
    let news = timeout(PATIENCE, news).await??;
    assert!(matches!(&news, Some(Ok(AsyncMessage::Notification(it))) if it.payload() == "Shop"), "{news:?}");
    app.expect("Shop", &["é😀", "AB", "{\"a\": 1}"]).await?;

    // The lower ids commit last, and hold up nothing.
    other.run("BEGIN").await?;
    other.send(&other.begin("'Shop', 'Echo'").await?, &["late"]).await?;
    let send = |body: &str| format!("SELECT duologue.send({dialog}, '{body}')");
    app.run(&format!("BEGIN; {}; ROLLBACK", send("undone"))).await?;
    app.run(&format!("BEGIN; {}; SAVEPOINT s; {}; ROLLBACK TO s; {}; COMMIT", send("1"), send("undone"), send("2")))
        .await?;
    app.expect("Shop", &["1", "2"]).await?;
    other.run("COMMIT").await?;
    app.expect("Shop", &["late"]).await?;

    let related = "'Shop', 'Echo', related_group => '00000000-0000-0000-0000-000000000001'";
    let (first, second) = (app.begin(related).await?, app.begin(related).await?);
    for (count, handle, body) in [(1, &first, "a"), (2, &second, "b"), (3, &dialog, "c")] {
        app.send(handle, &[body]).await?;
        app.wait_for_count("duologue.inbox", count).await?;
    }
    app.run("BEGIN").await?;
    assert_eq!(app.receive("'Shop', 1").await?, ["a"]);
    assert_eq!(other.receive("'Shop'").await?, ["c"]);
    // The lock also covers what arrives later.
    other.send(&first, &["d"]).await?;
    other.wait_for_count("duologue.inbox", 3).await?;
    assert!(other.receive("'Shop'").await?.is_empty());
    app.run("ROLLBACK").await?;

    // An old snapshot cannot receive a message again.
    other.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await?;
    assert_eq!(app.receive("'Shop', 1").await?, ["a"]);
    assert_eq!(other.failure("SELECT duologue.receive('Shop')").await?, "40001");
    other.run("ROLLBACK").await?;
    other.expect("Shop", &["b", "d"]).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn ends_errors_and_refusals_arrive_on_their_dialogs() -> Result<()> {
    let mut sides = Sides::start().await?;
    sides.sql.run("CREATE MESSAGE TYPE Other").await?;
    let (_bridge, app) = (sides.bridge(&[]).await?, &sides.app);
    let end_all = |service: &str, error: &str| {
        format!("SELECT duologue.end_conversation(handle{error}) FROM duologue.dialogs WHERE service = '{service}'")
    };

    let dialog = app.begin("'Shop', 'Depot'").await?;
    app.send(&dialog, &["order"]).await?;
    app.run(&end_all("Shop", "")).await?;
    assert_eq!(app.failure(&format!("SELECT duologue.send({dialog}, 'more')")).await?, "42704");
    app.expect("Depot", &["order", "EndDialog"]).await?;
    app.run(&end_all("Depot", "")).await?;

    app.send(&app.begin("'Shop', 'Depot'").await?, &["unread"]).await?;
    app.wait_for_count("duologue.inbox", 1).await?;
    app.run(&end_all("Depot", ", 7, 'Sold out'")).await?;
    app.expect("Shop", &["Error 7"]).await?;
    app.run(&end_all("Shop", "")).await?;

    let (refused, sound) = (app.begin("'Shop', 'Depot'").await?, app.begin("'Shop', 'Echo'").await?);
    app.send(&refused, &["before"]).await?;
    app.expect("Depot", &["before"]).await?;
    app.run(&format!(
        "SELECT duologue.send({refused}, 'wrong', 'Other'); SELECT duologue.send({refused}, 'after');
         SELECT duologue.publish('Nowhere', 'a', 'no topic')"
    ))
    .await?;
    app.expect("Shop", &["Error -8431"]).await?;
    app.send(&sound, &["sound"]).await?;
    app.expect("Shop", &["sound"]).await?;
    assert_eq!(
        app.dead_letters().await?,
        ["ended_unread | unread", "refused | wrong", "refused | after", "refused | no topic"]
    );
    // The far side must learn that the dialog lacks a message.
    app.run(&end_all("Shop", "")).await?;
    app.expect("Depot", &["Error 8431"]).await?;
    app.run(&end_all("Depot", "")).await?;
    app.wait_for_count("duologue.links", 0).await?;

    // It is more seconds than the node takes, though not in years of 360 days.
    let too_long = "SELECT duologue.begin_dialog('Shop', 'Echo', lifetime => interval '69 years')";
    assert_eq!(app.failure(too_long).await?, "22023");
    app.begin("'Shop', 'Echo', lifetime => 1").await?;
    app.expect("Shop", &["Error -8489"]).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_has_only_what_it_is_granted_whatever_its_search_path() -> Result<()> {
    let mut sides = Sides::start().await?;
    sides.sql.run("CREATE TOPIC News; CREATE SUBSCRIPTION ToDepot ON TOPIC 'News' TO SERVICE Depot").await?;
    sides.sql.wait_for_count("duologue.subscriptions WHERE state = 'CURRENT'", 1).await?;
    let (script, app) =
        (Process::run(duologue().args(["bridge", "--print-schema"]), "").await?.with_code(0)?, &sides.app);
    app.run(&script).await?;
    app.run(
        "CREATE ROLE clerk LOGIN; CREATE ROLE staff; GRANT staff TO clerk; CREATE SCHEMA own; GRANT ALL ON SCHEMA own TO clerk;
         SELECT duologue.grant_service('Shop', 'staff')",
    )
    .await?;
    let clerk = sides.session("clerk").await?;
    clerk
        .run(
            "CREATE FUNCTION own.gen_random_uuid() RETURNS uuid LANGUAGE sql AS 'SELECT NULL::uuid';
             CREATE FUNCTION own.yes(text, text) RETURNS boolean LANGUAGE sql AS 'SELECT true';
             CREATE OPERATOR own.= (LEFTARG = text, RIGHTARG = text, FUNCTION = own.yes);
             SET search_path = own, pg_catalog",
        )
        .await?;
    // No bridge has run yet, and the script keeps what it finds.
    clerk.send(&clerk.begin("'Shop', 'Echo'").await?, &["mine"]).await?;
    app.run(&script).await?;
    let _bridge = sides.bridge(&[]).await?;
    app.wait_for_count("duologue.inbox", 1).await?;
    assert_eq!(clerk.receive("'Shop'").await?, ["mine"]);

    let foreign = app.begin("'Depot', 'Echo'").await?;
    for denied in [
        "duologue.begin_dialog('Depot', 'Echo')",
        format!("duologue.send({foreign}, 'x')").as_str(),
        format!("duologue.end_conversation({foreign})").as_str(),
        "duologue.receive('Depot')",
        "duologue.publish('News', 'a', 'x')",
        "duologue.grant_service('Depot', 'clerk')",
        "duologue.take('Depot', NULL, 1)",
        "duologue.inbox",
        "duologue.outbox",
    ] {
        assert_eq!(clerk.failure(&format!("SELECT * FROM {denied}")).await?, "42501", "{denied}");
    }
    app.run(&format!("SELECT duologue.send({foreign}, 'private', 'Unknown')")).await?;
    app.wait_for_count("duologue.dead_letters", 1).await?;
    assert!(clerk.dead_letters().await?.is_empty());
    app.run("SELECT duologue.receive('Depot')").await?;

    app.run("SELECT duologue.grant_topic('News', 'clerk'), duologue.revoke_service('Shop', 'staff')").await?;
    assert_eq!(clerk.failure("SELECT duologue.receive('Shop')").await?, "42501");
    clerk.run("SELECT duologue.publish('News', 'shop.open', 'news')").await?;
    let received = "SELECT subject, duologue.text_of(m) FROM duologue.receive('Depot') AS m";
    app.wait_for(received, &["shop.open | news"]).await
}
