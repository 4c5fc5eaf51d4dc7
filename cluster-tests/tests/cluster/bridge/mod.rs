//! The bridge, between real nodes and a real PostgreSQL. `.ci/run` runs these tests.

mod docs;
mod interface;
mod kills;
mod operation;
mod postgres;
mod queues;

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use duologue_cluster_tests::{PASSWORD, PASSWORD_VARIABLE, Process, Sql, duologue, wait_for};

use self::postgres::Postgres;

const AT_WORK: &str = "the bridge is at work";

/// `Shop` is to be bridged. `Echo` sends each message back, and ends a dialog when the other side has.
async fn create_services(sql: &mut Sql) -> Result<()> {
    for batch in [
        "CREATE DATABASE Trade",
        "USE Trade; CREATE QUEUE ShopQueue; CREATE SERVICE Shop ON QUEUE ShopQueue ([DEFAULT]);
         CREATE QUEUE EchoQueue; CREATE SERVICE Echo ON QUEUE EchoQueue ([DEFAULT])",
        "CREATE PROCEDURE Answer AS
         DECLARE @h uniqueidentifier, @type sysname, @body varbinary(max);
         WHILE 1 = 1
         BEGIN
             BEGIN TRANSACTION;
             RECEIVE TOP (1) @h = conversation_handle, @type = message_type_name, @body = message_body FROM EchoQueue;
             IF @@ROWCOUNT = 0 BREAK;
             IF @type <> 'DEFAULT' END CONVERSATION @h;
             ELSE IF EXISTS (SELECT * FROM sys.conversation_endpoints WHERE conversation_handle = @h AND state = 'CO')
                 SEND ON CONVERSATION @h (@body);
             COMMIT;
         END;
         COMMIT",
        "ALTER QUEUE EchoQueue WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = Answer, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER)",
    ] {
        sql.run(batch).await?;
    }
    Ok(())
}

/// Does not wait for it.
fn launch_bridge(postgres: &Postgres, servers: &[SocketAddr], flags: &[&str]) -> Result<Process> {
    let mut command = duologue();
    command
        .args(["bridge", "--postgres", &postgres.url("app", "app"), "--database", "Trade", "--service", "Shop"])
        .args(flags);
    command.args(servers.iter().map(|server| format!("--server={server}"))).env(PASSWORD_VARIABLE, PASSWORD);
    Process::spawn(&mut command)
}

async fn wait_for_log(bridge: &Process, words: &str) -> Result<()> {
    wait_for(words, async || {
        ensure!(bridge.stderr().contains(words), "so far it has logged:\n{}", bridge.stderr());
        Ok(())
    })
    .await
}
