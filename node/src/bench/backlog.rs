//! What a backlog costs: in memory, on disk, in the time to start, and to other traffic.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use duologue_values::SqlType;

use super::Load;
use super::check::noise;
use super::check::{Check, HEADER_BYTES, Violation};
use super::stage::Stage;
use super::traffic::{BEGIN_DIALOG, PATIENCE, Traffic, after};
use super::workloads::{BATCH, traffic};

const MESSAGES_PER_DIALOG: u64 = 5;
const DIALOGS_PER_COMMIT: u32 = 50;
/// The store compacts once it has been quiet for some seconds.
const QUIET: Duration = Duration::from_secs(15);

/// A held backlog is for a service that is made only when it is time to drain.
pub async fn measure(stage: &mut Stage<'_>, load: Load, is_held: bool) -> Result<()> {
    stage.need_own_nodes()?;
    let (mut check, single) = (Check::default(), traffic(load, 1));
    let empty = single.run(stage, &mut check, after(load.duration())).await?;
    stage.report(format!("empty: {:.0} sent/s, {:.0} received/s", empty.sent_per_second, empty.received_per_second))?;

    stage.progress.set_message("put by");
    let (messages, started) = (u64::from(load.dialogs) * MESSAGES_PER_DIALOG, Instant::now());
    let mut backlog = Check::default();
    fill(stage, if is_held { &mut backlog } else { &mut check }, load, if is_held { "Later" } else { "Receiver" })
        .await?;
    let rate = messages as f64 / started.elapsed().as_secs_f64();
    stage.report(format!(
        "{messages} messages over {} dialogs put by at {rate:.0}/s; {}",
        load.dialogs,
        footprint(stage)
    ))?;

    stage.sites[0].stop().await?;
    let killed = Instant::now();
    stage.sites[0].start().await?;
    let first_use = "CREATE QUEUE Spare; CREATE SERVICE Spare ON QUEUE Spare ([DEFAULT]); DECLARE @h uniqueidentifier;
        BEGIN DIALOG @h FROM SERVICE Spare TO SERVICE 'Spare'; SEND ON CONVERSATION @h; WAITFOR (RECEIVE * FROM Spare)";
    stage.near().await?.query(first_use).await?;
    stage.report(format!("sends and receives again {:.2} s after a kill", killed.elapsed().as_secs_f64()))?;

    stage.progress.set_message("beside the backlog");
    let full = Traffic { drains: is_held, ..traffic(load, 1) }.run(stage, &mut check, after(load.duration())).await?;
    let (sent, received) = (full.sent_per_second, full.received_per_second);
    stage.report(format!("full: {sent:.0} sent/s, {received:.0} received/s; a send takes {}", full.commits))?;

    if is_held {
        stage.progress.set_message("held");
        await_all_held(stage, messages).await?;
        stage.report(format!("all are held; {}", footprint(stage)))?;
        stage.near().await?.query("CREATE SERVICE Later ON QUEUE Jobs ([DEFAULT])").await?;
        check = backlog;
    }
    stage.progress.set_message("drained");
    let drain =
        Traffic { senders: 0, ..Traffic::new(16, BATCH, load.body) }.run(stage, &mut check, async { Ok(()) }).await?;
    stage.report(format!("drained at {:.0}/s; {}", drain.received_per_second, footprint(stage)))?;

    stage.progress.set_message("while the endpoints are removed");
    stage.report(remove_endpoints(stage, &single, load.dialogs).await?)?;
    tokio::time::sleep(QUIET).await;
    stage.report(format!("{QUIET:?} later: {}", footprint(stage)))?;
    Ok(())
}

async fn fill(stage: &Stage<'_>, check: &mut Check, load: Load, service: &str) -> Result<()> {
    let mut session = stage.near().await?;
    let padding = (load.body - HEADER_BYTES) as usize;
    let sends = (0..MESSAGES_PER_DIALOG).map(|number| {
        format!("SEND ON CONVERSATION @h (CAST(@stream AS binary(4)) + 0x{number:016x} + SUBSTRING(@noise, @at, {padding}));
            SET @at += {padding};")
    });
    let procedure = format!(
        "CREATE PROCEDURE Fill @stream int, @end int, @noise varbinary(max) AS
        DECLARE @at int = 1;
        BEGIN TRAN;
        WHILE @stream < @end BEGIN {} {} SET @stream += 1; END
        COMMIT",
        BEGIN_DIALOG.replace("Receiver", service),
        sends.collect::<String>(),
    );
    session.query(&procedure).await?;
    stage.progress.reset();
    for done in (0..load.dialogs).step_by(DIALOGS_PER_COMMIT as usize) {
        let streams: Vec<_> = (done..load.dialogs.min(done + DIALOGS_PER_COMMIT)).map(|_| check.new_stream()).collect();
        for stream in &streams {
            check.send(*stream, MESSAGES_PER_DIALOG);
        }
        let [first, end] =
            [streams[0], streams[0] + streams.len() as u32].map(|it| (SqlType::Int, it.cast_signed().into()));
        let noise = noise(streams.len() * MESSAGES_PER_DIALOG as usize * padding).to_vec();
        session.call("Fill", &[first, end, (SqlType::VARBINARY_MAX, noise.into())]).await?;
        stage.progress.inc(streams.len() as u64 * MESSAGES_PER_DIALOG);
    }
    Ok(())
}

async fn await_all_held(stage: &Stage<'_>, messages: u64) -> Result<()> {
    let mut session = stage.near().await?;
    stage.progress.reset();
    let mut last_progress = Instant::now();
    while stage.progress.position() < messages {
        ensure!(last_progress.elapsed() < PATIENCE, Violation::Missing(messages - stage.progress.position()));
        tokio::time::sleep(Duration::from_millis(200)).await;
        let rows = session.query("SELECT SUM(messages) FROM duologue.held_messages").await?;
        let held = rows[0][0].as_int().unwrap_or(0).unsigned_abs();
        if held > stage.progress.position() {
            stage.progress.set_position(held);
            last_progress = Instant::now();
        }
    }
    Ok(())
}

/// Other traffic goes on meanwhile. Its dialogs begin later than all of these, and so have later lifetimes.
async fn remove_endpoints(stage: &Stage<'_>, single: &Traffic, dialogs: u32) -> Result<String> {
    let mut session = stage.near().await?;
    let newest = "SELECT CONVERT(varchar(23), DATEADD(second, 2147483646, GETUTCDATE()), 126)";
    tokio::time::sleep(Duration::from_secs(1)).await;
    let newest = session.query(newest).await?.remove(0).remove(0);
    let end = format!(
        "END CONVERSATIONS WHERE lifetime <= '{}' WITH CLEANUP; SELECT @@ROWCOUNT",
        newest.as_str().unwrap_or_default()
    );
    let (mut removed, mut took) = (0, Duration::ZERO);
    let removing = async {
        let started = Instant::now();
        removed = session.query(&end).await?[0][0].as_int().unwrap_or(0);
        took = started.elapsed();
        Ok(())
    };
    let beside = single.run(stage, &mut Check::default(), removing).await?;
    ensure!(removed >= 2 * i64::from(dialogs), "END CONVERSATIONS removed only {removed} endpoints");
    Ok(format!(
        "END CONVERSATIONS removed {removed} endpoints in {:.1} s, beside {}",
        took.as_secs_f64(),
        beside.to_string().trim()
    ))
}

fn footprint(stage: &Stage<'_>) -> String {
    let memory = stage.peak_memory().map_or("unknown".to_owned(), |mebibytes| format!("{mebibytes} MiB"));
    format!("peak memory {memory}, disk {} MiB", stage.disk_use())
}
