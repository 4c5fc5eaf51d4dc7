//! One store, and one instance after another on it, each dropped in the middle of its work.

use std::sync::Arc;
use std::time::Duration;

use actix_rt::{Arbiter, ArbiterHandle, System};
use duologue_engine::{Engine, Instance, Outcome, Session};
use duologue_store::{Batch, Store};
use duologue_transport::Offline;
use libtest_mimic::Trial;
use tokio::sync::oneshot;

use crate::api::lines;
use crate::transcript::Transcript;

const ROUNDS: usize = 100;
/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

const SETUP: [&str; 4] = [
    "CREATE DATABASE app",
    "USE app;
     CREATE TABLE sent (number int IDENTITY PRIMARY KEY, dialog uniqueidentifier);
     CREATE TABLE received (arrival int IDENTITY PRIMARY KEY, number int);
     CREATE TABLE contested (id int PRIMARY KEY, commits int); INSERT contested VALUES (1, 0)",
    "CREATE PROCEDURE take AS
     DECLARE @body varbinary(max);
     WHILE 1 = 1 BEGIN
         BEGIN TRAN; WAITFOR (RECEIVE TOP (1) @body = message_body FROM work);
         INSERT received VALUES (CAST(@body AS int)); COMMIT;
     END",
    "CREATE QUEUE idle;
     CREATE QUEUE work WITH ACTIVATION (PROCEDURE_NAME = take, MAX_QUEUE_READERS = 2, EXECUTE AS OWNER);
     CREATE SERVICE sender ON QUEUE idle; CREATE SERVICE worker ON QUEUE work ([DEFAULT])",
];

/// It commits in every way that there is: rows, messages, identity values, serials and temporary tables.
const SEND_FOR_EVER: &str = "
    DECLARE @dialog uniqueidentifier, @number int;
    BEGIN DIALOG @dialog FROM SERVICE sender TO SERVICE 'worker' WITH ENCRYPTION = OFF;
    CREATE TABLE #kept (number int);
    WHILE 1 = 1 BEGIN
        BEGIN TRAN; INSERT sent VALUES (@dialog); SET @number = SCOPE_IDENTITY();
        SEND ON CONVERSATION @dialog (CAST(@number AS varbinary(4))); COMMIT;
        EXEC ('CREATE TABLE #brief (n int); INSERT #brief VALUES (1)'); INSERT #kept VALUES (@number);
    END";

const WAITS: [&str; 3] =
    ["WAITFOR (RECEIVE * FROM idle)", "WAITFOR DELAY '23:00'", "UPDATE contested SET commits += 1"];

pub fn trial() -> Trial {
    Trial::test("instance/a_dropped_instance_leaves_nothing_behind", || {
        System::new().block_on(async { tokio::time::timeout(PATIENCE, open_use_and_drop()).await.unwrap() });
        Ok(())
    })
}

async fn open_use_and_drop() {
    let (store, other) = (Store::in_memory(), Arbiter::new());
    actix_rt::spawn(store.clone().run_syncer());
    let arbiters = vec![Arbiter::current(), other.handle()];
    let open = async || Instance::open(store.clone(), Arc::new(Offline), arbiters.clone()).await.unwrap();
    let first = open().await;
    let mut session = first.engine().trusted_session().unwrap();
    for batch in SETUP {
        assert_eq!(lines(&mut session, batch).await, [""; 0]);
    }
    drop((session, first));

    for _ in 0..ROUNDS {
        use_and_drop(open().await, &store, &arbiters).await;
    }

    let last = open().await;
    let mut session = in_app(last.engine()).await;
    until(&mut session, "(SELECT COUNT(*) FROM received) >= (SELECT COUNT(*) FROM sent)").await;
    let faults = "
        SELECT 'lost or repeated', number FROM sent WHERE (SELECT COUNT(*) FROM received r WHERE r.number = sent.number) <> 1
        UNION ALL SELECT 'out of order', number FROM (
            SELECT s.number, LAG(s.number) OVER (PARTITION BY dialog ORDER BY arrival) AS earlier
            FROM sent s JOIN received r ON r.number = s.number) AS pairs WHERE earlier > number
        UNION ALL SELECT 'left in the queue', 0 FROM work
        UNION ALL SELECT 'committed too late', commits FROM contested WHERE commits > 0";
    assert_eq!(lines(&mut session, faults).await, [""; 0]);
    drop((session, last));
    other.stop();
    other.join().unwrap();
}

async fn use_and_drop(instance: Instance, store: &Store, arbiters: &[ArbiterHandle]) {
    let (engine, kernel) = (instance.engine().clone(), Arc::downgrade(instance.engine().kernel()));
    let mut holder = in_app(&engine).await;
    let before = lines(&mut holder, "BEGIN TRAN; UPDATE contested SET commits += 1; SELECT COUNT(*) FROM sent").await;
    let mut unfinished = engine.broker().begin();
    unfinished.put(b"late"[..].into(), "late".into()).unwrap();

    let batches = [SEND_FOR_EVER; 2].into_iter().chain(WAITS);
    let requests: Vec<_> =
        batches.zip(arbiters.iter().cycle()).map(|(sql, arbiter)| start(&engine, arbiter, sql)).collect();
    let mut watcher = in_app(&engine).await;
    until(&mut watcher, &format!("(SELECT COUNT(*) FROM received) > {}", before[0])).await;
    for wait in ["BROKER_RECEIVE_WAITFOR", "WAITFOR", "LCK_M_X"] {
        let waiters = format!(
            "SELECT * FROM sys.dm_exec_requests r JOIN sys.dm_exec_sessions s ON s.session_id = r.session_id
             WHERE is_user_process = 1 AND wait_type = '{wait}' AND blocking_session_id IN (0, {})",
            holder.id()
        );
        until(&mut watcher, &format!("EXISTS ({waiters})")).await;
    }

    drop(instance);
    let tail = store.tail();
    for request in requests {
        assert_ne!(request.await.unwrap(), Outcome::Succeeded);
    }
    holder.killed().await;
    assert_ne!(holder.run_batch("COMMIT", &mut Transcript::default()).await, Outcome::Succeeded);
    assert!(unfinished.commit().await.is_err());
    let mut batch = Batch::new();
    batch.put(b"late"[..].into(), "late".into());
    assert!(engine.kernel().commit(batch).is_err());
    assert!(engine.trusted_session().is_err());

    // Every actor and task refers to the kernel, so they are all gone once it is.
    drop((holder, watcher, engine));
    while kernel.strong_count() > 0 {
        tokio::task::yield_now().await;
    }
    assert_eq!(store.tail(), tail);
}

async fn in_app(engine: &Engine) -> Session {
    let mut session = engine.trusted_session().unwrap();
    assert_eq!(lines(&mut session, "USE app").await, [""; 0]);
    session
}

/// Runs a batch in a session of its own, which is gone by the time that the outcome comes.
fn start(engine: &Engine, arbiter: &ArbiterHandle, sql: &'static str) -> oneshot::Receiver<Outcome> {
    let (engine, (sender, outcome)) = (engine.clone(), oneshot::channel());
    arbiter.spawn_fn(move || {
        actix_rt::spawn(async move {
            let mut session = engine.trusted_session().unwrap();
            let ended = session.run_batch(&format!("USE app; {sql}"), &mut Transcript::default()).await;
            drop((session, engine));
            sender.send(ended)
        });
    });
    outcome
}

async fn until(session: &mut Session, condition: &str) {
    while lines(session, &format!("IF {condition} SELECT 'met'")).await != ["met"] {
        tokio::task::yield_now().await;
    }
}
