//! The workloads that begin with empty queues.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use duologue_values::Value;

use super::Load;
use super::check::{Check, Violation, body};
use super::relay::Relay;
use super::stage::Stage;
use super::traffic::{BEGIN_DIALOG, Figures, Latencies, PATIENCE, Statement, Traffic, after};

pub const BATCH: u64 = 100;
const ONE_WAY_DELAY: Duration = Duration::from_millis(25);

const WORKER: &str = "
    CREATE PROCEDURE Work AS
    DECLARE @body varbinary(8000), @sequence bigint;
    WHILE 1 = 1
    BEGIN
        BEGIN TRAN;
        RECEIVE TOP (1) @body = message_body, @sequence = message_sequence_number FROM Jobs;
        IF @@ROWCOUNT = 0 BEGIN COMMIT; BREAK; END
        INSERT Done (body, sequence) VALUES (@body, @sequence);
        COMMIT;
    END";

pub fn traffic(load: Load, batch: u64) -> Traffic {
    Traffic::new(load.clients.unwrap_or(if batch == 1 { 16 } else { 4 }), batch, load.body)
}

pub async fn flow(stage: &Stage<'_>, load: Load, batch: u64) -> Result<Figures> {
    traffic(load, batch).run(stage, &mut Check::default(), after(load.duration())).await
}

/// A closed target is removed half an hour later. Here a statement does that at once, and so has more to do.
pub async fn dialogs(stage: &Stage<'_>, load: Load) -> Result<()> {
    let send = format!("BEGIN TRAN; {BEGIN_DIALOG} SEND ON CONVERSATION @h (@body1); END CONVERSATION @h; COMMIT");
    let receive = "DECLARE @h uniqueidentifier, @body varbinary(8000); BEGIN TRAN;
        WAITFOR (RECEIVE TOP (1) @h = conversation_handle, @body = message_body FROM Jobs), TIMEOUT 100;
        IF @h IS NOT NULL BEGIN END CONVERSATION @h; SELECT @body; END
        COMMIT";
    let traffic = Traffic { send, receive: receive.to_owned(), ..traffic(load, 1) };
    let (mut session, mut check) = (stage.near().await?, Check::default());
    let figures = traffic.run(stage, &mut check, after(load.duration())).await?;
    let (started, messages) = (Instant::now(), check.received as f64);
    let removed = session.query("END CONVERSATIONS WHERE state = 'CD' WITH CLEANUP; SELECT @@ROWCOUNT").await?;
    let seconds = messages / figures.received_per_second + started.elapsed().as_secs_f64();
    ensure!(removed[0][0].as_int() == Some(check.received.cast_signed()), "not every target had closed");
    stage.report(figures)?;
    stage.report(format!("{:>7.0} messages/s with the removal of the closed targets", messages / seconds))
}

pub async fn round_trip(stage: &Stage<'_>, load: Load) -> Result<String> {
    let (mut client, mut worker) = (stage.near().await?, stage.near().await?);
    let dialog = client.query(&format!("{BEGIN_DIALOG} SELECT @h")).await?.remove(0).remove(0);
    let (mut check, mut latencies) = (Check::default(), Latencies::new());
    let ask = async {
        let call = "SEND ON CONVERSATION @dialog (@body1);
            WAITFOR (RECEIVE TOP (1) message_body, message_sequence_number FROM Replies), TIMEOUT 30000";
        let (mut call, stream, started) =
            (Statement::new(call, dialog, 1, load.body), check.new_stream(), Instant::now());
        while started.elapsed() < load.duration() {
            let (numbers, began) = (check.send(stream, 1), Instant::now());
            let rows = call.run(&mut client, numbers.map(|number| body(stream, number, load.body))).await?;
            check.receive(0, rows.first().ok_or(Violation::Missing(1))?)?;
            latencies.record(began);
            stage.progress.inc(1);
        }
        anyhow::Ok(())
    };
    let answer = async {
        let take =
            "IF @@TRANCOUNT = 0 BEGIN TRAN; WAITFOR (RECEIVE TOP (1) conversation_handle, message_body FROM Jobs)";
        loop {
            let mut request = worker.query(take).await?.remove(0);
            let mut reply = Statement::new(
                "SEND ON CONVERSATION @dialog (@body1); COMMIT; BEGIN TRAN",
                request.remove(0),
                1,
                load.body,
            );
            reply.run(&mut worker, request.into_iter()).await?;
        }
    };
    tokio::select! {
        asked = ask => asked?,
        failed = answer => return failed,
    }
    Ok(format!("a request and its reply take {latencies}"))
}

/// The queue is filled first, so that only the procedure is timed.
pub async fn activation(stage: &Stage<'_>, load: Load) -> Result<String> {
    let (mut session, mut check) = (stage.near().await?, Check::default());
    let filling = Traffic { receivers: 0, ..traffic(load, BATCH) };
    filling.run(stage, &mut check, after(load.duration() / 4)).await?;
    session.query("CREATE TABLE Done (id bigint IDENTITY PRIMARY KEY, body varbinary(8000), sequence bigint)").await?;
    session.query(WORKER).await?;

    let (started, mut last_progress) = (Instant::now(), Instant::now());
    session
        .query("ALTER QUEUE Jobs WITH ACTIVATION (PROCEDURE_NAME = Work, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER)")
        .await?;
    while stage.progress.position() < check.sent && last_progress.elapsed() < PATIENCE {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let rows = session.query("SELECT messages_received FROM duologue.queues WHERE queue_name = 'Jobs'").await?;
        let received = rows.first().and_then(|row| row[0].as_int()).unwrap_or(0).unsigned_abs();
        if received > stage.progress.position() {
            stage.progress.set_position(received);
            last_progress = Instant::now();
        }
    }
    let rate = check.sent as f64 / started.elapsed().as_secs_f64();
    let rows: Vec<Vec<Value>> = session.query("SELECT SUBSTRING(body, 1, 12), sequence FROM Done ORDER BY id").await?;
    rows.iter().try_for_each(|row| check.receive(0, row))?;
    match check.outstanding() {
        0 => Ok(format!("{rate:>7.0} messages/s")),
        missing => Err(Violation::Missing(missing).into()),
    }
}

pub async fn two_nodes(stage: &mut Stage<'_>, load: Load) -> Result<()> {
    stage.add_node("far").await?;
    route(stage, stage.sites[1].address).await?;
    stage.report(flow(stage, load, BATCH).await?)
}

pub async fn distance(stage: &mut Stage<'_>, load: Load) -> Result<()> {
    stage.add_node("far").await?;
    for delay in [Duration::ZERO, ONE_WAY_DELAY] {
        let relay = Relay::bind().await?;
        route(stage, relay.address()?).await?;
        let figures = tokio::select! {
            figures = flow(stage, Load { clients: Some(1), ..load }, BATCH) => figures?,
            error = relay.run(stage.sites[1].address, delay) => return Err(error.into()),
        };
        stage.report(format!(
            "{:>7.0} messages/s with a round trip of {:?}",
            figures.received_per_second,
            2 * delay
        ))?;
    }
    Ok(())
}

async fn route(stage: &Stage<'_>, address: std::net::SocketAddr) -> Result<()> {
    let route = format!(
        "IF NOT EXISTS (SELECT * FROM sys.routes WHERE name = 'Far')
            CREATE ROUTE Far WITH SERVICE_NAME = 'Receiver', ADDRESS = 'LOCAL';
        ALTER ROUTE Far WITH ADDRESS = 'QUIC://{address}'"
    );
    Ok(stage.near().await?.query(&route).await.map(drop)?)
}
