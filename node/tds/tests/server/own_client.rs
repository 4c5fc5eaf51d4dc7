//! Through the crate's own client.

use duologue_tds::Limits;
use duologue_tds::client::{Client, ClientError, Event};
use duologue_values::{ErrorKind, Value};

use crate::{CREATE_TABLE, PASSWORD, Server, WAIT_FOREVER};

const ENDLESS_ROWS: &str = "WHILE 1 = 1 SELECT CAST(0x01 AS binary(8000))";

fn is_refusal<T>(result: Result<T, ClientError>, kind: ErrorKind) -> bool {
    matches!(result, Err(ClientError::Server(error)) if error.is(kind))
}

#[actix_rt::test]
async fn a_batch_reports_its_events_in_order() {
    let mut client = Server::start().await.client().await;
    let mut events = client.run("USE msdb\nPRINT 'hi'\nSELECT 1 AS one\nDECLARE @x int = 1 / 0").await.unwrap();
    let mut seen = Vec::new();
    while let Some(event) = events.next().await.unwrap() {
        seen.push(match event {
            Event::DatabaseChanged(name) => name,
            Event::Message(message) if message.number == 0 => message.message.clone(),
            Event::Columns(columns) => columns[0].name.to_string(),
            Event::Row(row) => format!("{row:?}"),
            Event::Done { rows: Some(count) } => format!("{count} row"),
            Event::Error(error) => format!("{} at {}", error.number, error.line),
            Event::Message(_) | Event::Done { rows: None } => continue,
        });
    }
    assert_eq!(seen, ["msdb", "hi", "one", "[Int(1)]", "1 row", "8134 at 4"]);
    assert_eq!(client.database(), "msdb");
}

#[actix_rt::test]
async fn a_cancel_stops_any_batch_and_keeps_the_transaction() {
    let mut client = Server::start().await.client().await;
    client.query("BEGIN TRAN").await.unwrap();
    for sql in [WAIT_FOREVER, "DECLARE @x int WHILE 1 = 1 SET @x = 1", ENDLESS_ROWS, "SELECT 'over already'"] {
        client.run(sql).await.unwrap();
        client.cancel().await.unwrap();
        assert_eq!(client.query("SELECT @@TRANCOUNT").await.unwrap(), [[Value::Int(1)]], "{sql}");
    }
}

#[actix_rt::test]
async fn rows_stream_while_the_batch_runs() {
    let server = Server::start().await;
    let mut client = server.client().await;
    let mut events = client.run(ENDLESS_ROWS).await.unwrap();
    let mut rows = 0;
    while rows < 2000 {
        rows += usize::from(matches!(events.next().await.unwrap().unwrap(), Event::Row(_)));
    }
    // Left unread, the batch stalls on the socket. That holds up nobody else, and it can still be cancelled.
    assert_eq!(server.client().await.query("SELECT 1").await.unwrap(), [[Value::Int(1)]]);
    assert_eq!(client.query("SELECT 2").await.unwrap(), [[Value::Int(2)]]);
}

#[actix_rt::test]
async fn a_closed_socket_rolls_back_whatever_the_session_is_doing() {
    let server = Server::start().await;
    let mut survivor = server.client().await;
    for (number, last_batch) in [None, Some(WAIT_FOREVER), Some(ENDLESS_ROWS)].into_iter().enumerate() {
        let create = format!("CREATE TABLE t{number} (id int)");
        let mut leaver = server.client().await;
        leaver.query(&format!("BEGIN TRAN {create}")).await.unwrap();
        if let Some(sql) = last_batch {
            leaver.run(sql).await.unwrap();
        }
        assert!(is_refusal(survivor.query(&format!("SET LOCK_TIMEOUT 0 {create}")).await, ErrorKind::LockTimeout));
        drop(leaver);
        // This waits for the lock, and would fail if the table had been committed.
        survivor.query(&format!("SET LOCK_TIMEOUT -1 {create}")).await.unwrap();
    }
}

#[actix_rt::test]
async fn nothing_is_sent_unless_the_log_has_been_synced() {
    let server = Server::start().await;
    let (mut writer, mut streamer) = (server.client().await, server.client().await);
    writer.query(CREATE_TABLE).await.unwrap();
    server.disk.fail_next_sync();
    let mut written = writer.run("INSERT t VALUES (1)").await.unwrap();
    let ample_time = async {
        server.store.failed().await;
        let mut streamed = streamer.run(ENDLESS_ROWS).await.unwrap();
        tokio::select! {
            event = streamed.next() => panic!("{event:?} left after a failed sync"),
            // A whole login to another server passes meanwhile.
            _ = async { Server::start().await.client().await } => {}
        }
    };
    tokio::select! {
        biased;
        event = written.next() => panic!("{event:?} left before its sync"),
        () = ample_time => {}
    }
}

#[actix_rt::test]
async fn an_oversized_batch_is_refused_and_the_session_goes_on() {
    let mut client = Server::with_limits(Limits { batch_bytes: 50_000, ..Limits::default() }).await.client().await;
    client.query("BEGIN TRAN").await.unwrap();
    assert!(is_refusal(client.query(&format!("COMMIT{}", " ".repeat(100_000))).await, ErrorKind::ValueTooLarge));
    assert_eq!(client.query("SELECT @@TRANCOUNT").await.unwrap(), [[Value::Int(1)]]);
}

#[actix_rt::test]
async fn a_connection_beyond_the_limit_is_told_so_until_another_leaves() {
    let server = Server::with_limits(Limits { connections: 1, ..Limits::default() }).await;
    let connect = || Client::connect(server.address, "sa", PASSWORD, None);
    let first = server.client().await;
    assert!(is_refusal(connect().await, ErrorKind::TooManyConnections));
    drop(first);
    while let Err(error) = connect().await {
        assert!(is_refusal::<()>(Err(error), ErrorKind::TooManyConnections));
    }
}
