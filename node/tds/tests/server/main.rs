//! The server over a real engine, driven by a stock driver, by our own client, and packet by packet.

mod bulk;
mod calls;
mod driver;
mod mars;
mod own_client;
mod packets;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use duologue_engine::Instance;
use duologue_store::sim::SimDisk;
use duologue_store::{Options, Store, SystemClock};
use duologue_tds::client::Client;
use duologue_tds::{Limits, ServerTls, TlsPolicy};
use duologue_transport::certs::{NODE_CERT, NODE_KEY};
use duologue_transport::{Identity, Offline};
use tempfile::TempDir;
use tokio::net::TcpListener;

const PASSWORD: &str = "pässword";
const CREATE_TABLE: &str = "CREATE TABLE t (id int NOT NULL)";
const WAIT_FOREVER: &str = "WAITFOR DELAY '10:00:00'";

struct Server {
    address: SocketAddr,
    disk: SimDisk,
    store: Store,
    certs: TempDir,
}

impl Server {
    async fn start() -> Self {
        Self::with_limits(Limits::default()).await
    }

    async fn with_limits(limits: Limits) -> Self {
        Self::with(limits, TlsPolicy::Optional).await
    }

    async fn with(limits: Limits, policy: TlsPolicy) -> Self {
        let certs = tempfile::tempdir().unwrap();
        Identity::load_or_create(&certs).unwrap();
        let tls = ServerTls::load(&certs.path().join(NODE_CERT), &certs.path().join(NODE_KEY), policy).unwrap();
        let disk = SimDisk::new(0);
        let options = Options { segment_bytes: 256 << 10, ..Options::default() };
        let store = disk.open_store(Arc::new(SystemClock), options).unwrap();
        actix_rt::spawn(store.clone().run_syncer());
        let instance =
            Instance::open(store.clone(), Arc::new(Offline), vec![actix_rt::Arbiter::current()]).await.unwrap();
        let engine = instance.engine().clone();
        engine.set_sa_password(PASSWORD).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        actix_rt::spawn(async move {
            let _instance = instance;
            duologue_tds::serve(listener, engine.into(), &[actix_rt::Arbiter::current()], limits, tls).await;
        });
        Self { address, disk, store, certs }
    }

    async fn client(&self) -> Client {
        Client::connect(self.address, "sa", PASSWORD, None).await.unwrap()
    }
}
