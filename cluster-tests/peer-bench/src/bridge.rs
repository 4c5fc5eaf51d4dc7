//! The steps of the script `bridge`. PostgreSQL has the service `sender`, and the node reads `receiver`.
use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use tokio_postgres::{AsyncMessage, Client, Config, NoTls};

use crate::load::body;
use crate::tds::batch;
use crate::{postgres, tds};

const LENGTH: Duration = Duration::from_secs(4);
const BEGIN: &str = "SELECT duologue.begin_dialog('sender', 'receiver')::text";
const SEND: &str = "SELECT duologue.send($1::text::uuid, $2::bytea)";
const DIALOGS: u64 = 16;

pub async fn run(postgres: u16, node: u16, step: &str, count: u64) -> Result<()> {
    let client = postgres::login(postgres).await?;
    match step {
        "writers" => writers(postgres, node, count).await,
        "idle" => idle(postgres, node, count).await,
        // Its bodies are 256 bytes that do not compress, and its dialogs take turns.
        "fill" => Ok(client.batch_execute(&format!(
            "WITH dialogs AS MATERIALIZED (SELECT array_agg(duologue.begin_dialog('sender', 'receiver')) AS h FROM generate_series(1, {DIALOGS}))
             SELECT count(duologue.send(h[1 + n % {DIALOGS}], {})) FROM dialogs, generate_series(1, {count}) AS n",
            ["a", "b", "c", "d"].map(|salt| format!("sha512(int8send(n) || '{salt}')")).join(" || ")
        )).await?),
        "drain" => drain(&client, count).await,
        "return" => take_back(&client, node, count).await,
        _ => bail!(crate::USAGE),
    }
}

/// Each commits one message at a time. `behind_ms` is from the last commit until a reader at the node has all.
async fn writers(postgres: u16, node: u16, count: u64) -> Result<()> {
    let (clients, mut reader) =
        (try_join_all((0..count).map(|_| postgres::login(postgres))).await?, tds::login(node).await?);
    let (start, sent, stopped) = (Instant::now(), Cell::new(0), Cell::new(None));
    let write = async |(id, client): (u64, &Client)| {
        let (dialog, send): (String, _) = (client.query_one(BEGIN, &[]).await?.get(0), client.prepare(SEND).await?);
        while start.elapsed() < LENGTH {
            client.execute(&send, &[&dialog, &&body(id, sent.get())[..]]).await?;
            sent.update(|sent| sent + 1);
        }
        anyhow::Ok(())
    };
    let read = async {
        let mut read = 0;
        while stopped.get().is_none() || read < sent.get() {
            let take = "DECLARE @b varbinary(256); WAITFOR (RECEIVE @b = message_body FROM bench.dbo.to_q), TIMEOUT 20; SELECT @@ROWCOUNT";
            read += batch(&mut reader, take).await?.and_then(|row| row.get::<i32, _>(0)).context("no count")? as u64;
        }
        ensure!(read == sent.get(), "{} were sent and {read} read", sent.get());
        Ok(())
    };
    let write_all =
        async { try_join_all((0..).zip(&clients).map(write)).await.map(|_| stopped.set(Some(Instant::now()))) };
    tokio::try_join!(write_all, read)?;
    println!(
        "writers={count} rate={:.0} behind_ms={}",
        sent.get() as f64 / LENGTH.as_secs_f64(),
        stopped.get().unwrap_or(start).elapsed().as_millis()
    );
    Ok(())
}

/// From the return of one side's commit until a waiting reader at the other side has received the message and committed.
async fn idle(postgres: u16, node: u16, count: u64) -> Result<()> {
    let (client, mut connection) =
        Config::new().host("127.0.0.1").port(postgres).user("bench").dbname("postgres").connect(NoTls).await?;
    let (teller, mut notifications) = tokio::sync::mpsc::unbounded_channel();
    let messages = futures_util::stream::poll_fn(move |task| connection.poll_message(task));
    tokio::task::spawn_local(messages.for_each(move |message| {
        _ = matches!(message, Ok(AsyncMessage::Notification(_))).then(|| teller.send(()));
        async {}
    }));
    client.batch_execute("LISTEN duologue").await?;
    let (dialog, mut worker): (String, _) = (client.query_one(BEGIN, &[]).await?.get(0), tds::login(node).await?);
    let (send, receive) =
        (client.prepare(SEND).await?, client.prepare("SELECT 1 FROM duologue.receive('sender')").await?);
    let (mut out, mut back, rest) = (Vec::new(), Vec::new(), || tokio::time::sleep(Duration::from_millis(15)));
    for number in 0..count {
        let take = batch(&mut worker, "WAITFOR (RECEIVE CAST(conversation_handle AS char(36)) FROM bench.dbo.to_q)");
        let (taken, committed) = tokio::try_join!(take, async {
            rest().await;
            client.execute(&send, &[&dialog, &&body(0, number)[..]]).await?;
            Ok(Instant::now())
        })?;
        out.push(committed.elapsed());
        rest().await;
        let handle = taken.as_ref().and_then(|row| row.get::<&str, _>(0)).context("no handle")?;
        batch(&mut worker, &format!("USE bench; SEND ON CONVERSATION '{handle}' (0x{})", "5a".repeat(256))).await?;
        let committed = Instant::now();
        while notifications.recv().await.is_some() && client.execute(&receive, &[]).await? == 0 {}
        back.push(committed.elapsed());
    }
    for (name, mut times) in [("to_node", out), ("to_postgres", back)] {
        times.sort();
        let ms = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e3;
        println!("{name} p50_ms={:.2} p99_ms={:.2}", ms(50), ms(99));
    }
    Ok(())
}

/// The bridge has just been started.
async fn drain(client: &Client, count: u64) -> Result<()> {
    let start = Instant::now();
    while client.query_opt("SELECT id FROM duologue.outbox ORDER BY id DESC LIMIT 1", &[]).await?.is_some() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    println!("drain_to_node rate={:.0}", count as f64 / start.elapsed().as_secs_f64());
    Ok(())
}

/// The node sends that backlog back, and one reader in PostgreSQL takes it once it is all in the node's queue.
async fn take_back(client: &Client, node: u16, count: u64) -> Result<()> {
    let echo = "USE bench; SET NOCOUNT ON; DECLARE @h uniqueidentifier, @body varbinary(256), @count int = 0;
        WHILE 1 = 1 BEGIN
            IF @@TRANCOUNT = 0 BEGIN TRAN;
            RECEIVE TOP (1) @h = conversation_handle, @body = message_body FROM to_q;
            IF @@ROWCOUNT = 0 BREAK;
            SEND ON CONVERSATION @h (@body);
            SET @count += 1;
            IF @count % 500 = 0 COMMIT;
        END; COMMIT; SELECT @count";
    let echoed = batch(&mut tds::login(node).await?, echo).await?.and_then(|row| row.get::<i32, _>(0));
    ensure!(echoed == Some(count.try_into()?), "the node has had {echoed:?}");
    let (start, mut read) = (Instant::now(), 0);
    let receive = client.prepare("SELECT count(message_body) FROM duologue.receive('sender', 1000)").await?;
    while read < count {
        match client.query_one(&receive, &[]).await?.get::<_, i64>(0) {
            0 => tokio::time::sleep(Duration::from_millis(2)).await,
            taken => read += taken as u64,
        }
    }
    println!("drain_to_postgres rate={:.0}", count as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
