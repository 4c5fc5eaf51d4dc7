//! The interface over a simulated disk, which is synced only when a test says so, and can be filled.

use std::net::{SocketAddr, TcpListener};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use duologue_engine::Instance;
use duologue_store::sim::SimDisk;
use duologue_store::{Options, Store, SystemClock};
use duologue_transport::Offline;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const SHOP: &str = "CREATE TABLE T (n int); CREATE QUEUE Jobs; CREATE SERVICE S ON QUEUE Jobs ([DEFAULT]);
    DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE S TO SERVICE 'S'; SEND ON CONVERSATION @h; SELECT @h";

struct Server {
    address: SocketAddr,
    disk: SimDisk,
    store: Store,
    _instance: Instance,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    has_retry_after: bool,
    body: Value,
}

async fn syncing<T>(store: &Store, work: impl Future<Output = T>) -> T {
    tokio::select! {
        result = work => result,
        () = store.clone().run_syncer() => panic!("the store has failed"),
    }
}

async fn until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), poll).await.expect("the condition comes true");
}

impl Server {
    async fn start() -> Self {
        let disk = SimDisk::new(0);
        let options = Options { segment_bytes: 256 << 10, inline_sync_limit: Duration::MAX, ..Options::default() };
        let store = disk.open_store(Arc::new(SystemClock), options).unwrap();
        let open = async {
            let arbiters = vec![actix_rt::Arbiter::current()];
            let instance = Instance::open(store.clone(), Arc::new(Offline), arbiters).await.unwrap();
            instance.engine().set_sa_password("p").await.unwrap();
            instance
        };
        let (instance, listener) = (syncing(&store, open).await, TcpListener::bind("127.0.0.1:0").unwrap());
        let (engine, address) = (instance.engine().clone(), listener.local_addr().unwrap());
        let options = duologue_http::Options { tls: None, data: "absent".into(), connections: 16 };
        actix_rt::spawn(duologue_http::serve(listener, engine.into(), options).unwrap());
        Self { address, disk, store, _instance: instance }
    }

    /// With no body it is a GET.
    async fn ask_unsynced(&self, path: &str, body: Option<Value>) -> Answer {
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        let (login, length) = (BASE64_STANDARD.encode("sa:p"), body.len());
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nAuthorization: Basic {login}\r\n\
             Content-Length: {length}\r\n\r\n{body}"
        );
        let (mut socket, mut answer) = (TcpStream::connect(self.address).await.unwrap(), String::new());
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut answer).await.unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            has_retry_after: head.contains("\r\nretry-after: 1"),
            body: serde_json::from_str(body).unwrap_or_default(),
        }
    }

    async fn ask(&self, path: &str, body: Option<Value>) -> Answer {
        syncing(&self.store, self.ask_unsynced(path, body)).await
    }

    /// Gives the path for further messages of a dialog that has sent one.
    async fn open_shop(&self) -> String {
        let handle = self.ask("/v1/sql", sql(SHOP)).await.body["results"][0]["rows"][0][0].take();
        format!("/v1/databases/msdb/dialogs/{}/messages", handle.as_str().unwrap())
    }
}

fn sql(text: &str) -> Option<Value> {
    Some(json!({"database": "msdb", "sql": text}))
}

#[actix_rt::test]
async fn no_answer_leaves_before_the_log_has_been_synced() {
    let server = Server::start().await;
    let (messages, store) = (server.open_shop().await, &server.store);
    let received = server.ask("/v1/databases/msdb/queues/Jobs/receive", Some(json!({"lease_seconds": 3600}))).await;
    let commit = format!("/v1/transactions/{}/commit", received.body["transaction"].as_str().unwrap());
    for (path, body, status) in [
        (&*commit, Some(json!({})), 200),
        (&*messages, Some(json!({"text": "job"})), 200),
        ("/v1/sql", sql("INSERT T VALUES (1); SELECT 1 / 0"), 400),
    ] {
        let (before, mut writer) = (store.tail(), pin!(server.ask_unsynced(path, body)));
        let others = async {
            until(|| store.tail() > before).await;
            tokio::select! {
                biased;
                answer = server.ask_unsynced("/v1/sql", sql("SELECT * FROM T")) => panic!("a reader got {answer:?}"),
                answer = server.ask_unsynced("/healthz", None) => panic!("a probe got {answer:?}"),
                // Ample time: another server starts and does more than this one was asked to.
                _ = async { Server::start().await.open_shop().await } => {}
            }
        };
        tokio::select! {
            biased;
            answer = &mut writer => panic!("{answer:?} left before its sync"),
            () = others => {}
        }
        assert_eq!(syncing(store, writer).await.status, status);
    }
}

#[actix_rt::test]
async fn a_full_disk_is_a_refusal_that_passes() {
    let server = Server::start().await;
    let messages = server.open_shop().await;
    server.disk.set_capacity(server.disk.used_bytes() + (32 << 20));
    syncing(&server.store, until(|| server.store.is_nearly_full())).await;
    let requests = [(&*messages, Some(json!({}))), ("/v1/sql", sql("INSERT T VALUES (1)")), ("/readyz", None)];
    for (path, body) in requests.clone() {
        let answer = server.ask(path, body).await;
        assert_eq!((answer.status, answer.has_retry_after), (503, true), "{answer:?}");
    }

    // To repeat this one would receive a second message.
    let partial = server.ask("/v1/sql", sql("RECEIVE TOP (1) service_name FROM Jobs; INSERT T VALUES (1)")).await;
    assert_eq!((partial.status, partial.has_retry_after), (400, false));
    assert_eq!(
        [&partial.body["error"]["number"], &partial.body["results"][0]["rows"]],
        [&json!(1105), &json!([["S"]])]
    );

    server.disk.set_capacity(1 << 40);
    syncing(&server.store, until(|| !server.store.is_nearly_full())).await;
    for (path, body) in requests {
        assert_eq!(server.ask(path, body).await.status, 200);
    }
}
