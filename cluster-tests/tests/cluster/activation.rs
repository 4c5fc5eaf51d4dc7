//! What a node's log says of procedures that go wrong, and that it goes on serving.

use anyhow::Result;
use duologue_cluster_tests::{Cluster, Signal, Sql};

/// Makes the queue `Jobs`, with a message in it, and has it activate the procedure.
async fn activate(sql: &mut Sql, procedure: &str, options: &str) -> Result<()> {
    sql.run("CREATE DATABASE Works WITH TRUSTWORTHY ON").await?;
    sql.run("USE Works; CREATE QUEUE Jobs; CREATE SERVICE Worker ON QUEUE Jobs ([DEFAULT]);").await?;
    sql.run(&format!("CREATE PROCEDURE Work AS {procedure}")).await?;
    sql.run(&format!(
        "DECLARE @dialog uniqueidentifier;
        BEGIN DIALOG @dialog FROM SERVICE Worker TO SERVICE 'Worker';
        SEND ON CONVERSATION @dialog ('not a number');
        ALTER QUEUE Jobs WITH {options} ACTIVATION (PROCEDURE_NAME = Work, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);"
    ))
    .await?;
    Ok(())
}

#[tokio::test]
async fn a_poison_message_is_named_with_the_last_error_even_if_that_was_caught() -> Result<()> {
    let mut cluster = Cluster::start(["a"]).await?;
    let mut sql = cluster.nodes[0].connect().await?;
    let procedure = "DECLARE @text varchar(20), @number int;
        BEGIN TRY
            BEGIN TRAN;
            RECEIVE TOP (1) @text = message_body FROM Jobs;
            SET @number = @text;
            COMMIT;
        END TRY
        BEGIN CATCH ROLLBACK; END CATCH";
    activate(&mut sql, procedure, "").await?;
    sql.wait_for_count("sys.service_queues WHERE is_receive_enabled = 0", 1).await?;
    let handle: String = sql.value("SELECT CAST(conversation_handle AS char(36)) FROM Jobs").await?;

    let log = cluster.nodes[0].stop(Signal::Terminate).await?.stderr;
    let line = log.lines().find(|line| line.contains("switched off")).unwrap_or_default();
    for part in ["Jobs", &handle, "message_sequence_number=0", "245", "not a number"] {
        assert!(line.contains(part), "{part} is not in {log}");
    }
    Ok(())
}

#[tokio::test]
async fn a_procedure_that_spins_and_fails_floods_no_log_and_starves_nobody() -> Result<()> {
    let mut cluster = Cluster::start(["a"]).await?;
    let mut sql = cluster.nodes[0].connect().await?;
    let procedure = "WHILE 1 = 1
        BEGIN
            PRINT 'chatter' + CHAR(10) + 'forged line';
            RAISERROR('trouble', 16, 1);
            UPDATE master.dbo.Turns SET done += 1;
        END";
    sql.run("CREATE TABLE Turns (done int); INSERT Turns VALUES (0);").await?;
    activate(&mut sql, procedure, "POISON_MESSAGE_HANDLING (STATUS = OFF),").await?;
    sql.wait_for_count("master.dbo.Turns WHERE done > 500", 1).await?;

    let stopped = cluster.nodes[0].stop(Signal::Terminate).await?;
    let lines_with = |text| stopped.stderr.lines().filter(|line| line.contains(text)).count();
    assert_eq!((stopped.code, lines_with("chatter"), lines_with("trouble")), (Some(0), 20, 20), "{}", stopped.stderr);
    assert!(!stopped.stderr.contains("\nforged line"));
    Ok(())
}
