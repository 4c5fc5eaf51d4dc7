//! One node's store, broker and engine, joined. The log is synced on the current arbiter.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;

use actix_rt::{Arbiter, ArbiterHandle};
use anyhow::{Result, anyhow};
use duologue_broker::{Broker, DurabilityGate};
use duologue_engine::{Engine, Instance};
use duologue_store::{Options, Store};
use duologue_transport::{Identity, Network, Offline, Transport};

use crate::memory;

/// The folder, inside the data directory, of the certificate that a node makes for itself.
pub const OWN_CERTS: &str = "certs";

pub struct LocalNode {
    instance: Instance,
}

impl LocalNode {
    /// Opens a node that exchanges messages with others on `address`, unless it has an endpoint that says otherwise.
    pub async fn open(
        data: &Path,
        certs: Option<&Path>,
        address: SocketAddr,
        arbiters: NonZeroU16,
        options: Options,
    ) -> Result<(Self, Transport)> {
        let store = open_store(data, options)?;
        let identity = certs.map_or_else(|| Identity::load_or_create(data.join(OWN_CERTS)), Identity::load)?;
        let listening = Broker::stored_listening(&store).map_err(|error| anyhow!("{error}"))?;
        let transport = Transport::open(address, listening, &identity, Arc::new(DurabilityGate(store.clone())))?;
        let node = Self::start(store, Arc::new(transport.clone()), arbiters).await?;
        transport.serve(node.broker().peer_handler());
        Ok((node, transport))
    }

    /// Opens a node without any socket. What it has for other nodes waits in its transmission queues.
    pub async fn open_offline(data: &Path) -> Result<Self> {
        let options = Options::within(memory::set_budget(None)?, Options::default().reserve_bytes);
        Self::start(open_store(data, options)?, Arc::new(Offline), NonZeroU16::MIN).await
    }

    async fn start(store: Store, network: Arc<dyn Network>, arbiters: NonZeroU16) -> Result<Self> {
        let arbiters = start_arbiters(arbiters);
        Ok(Self { instance: Instance::open(store, network, arbiters).await.map_err(|error| anyhow!("{error}"))? })
    }

    /// Runs `work` unless the node fails first. Whatever waits for a failed log waits for ever, so all work goes
    /// through here, and the process must end after a failure.
    pub async fn supervise<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            error = self.broker().store().failed() => Err(anyhow!("the node has stopped: {error}")),
            error = self.broker().kernel().failure() => Err(anyhow!("the node has stopped: {error}")),
            result = work => result,
        }
    }

    /// Syncs what is committed and releases the data directory. Open transactions leave no trace.
    pub fn close(self) -> Result<()> {
        let store = self.broker().store().clone();
        drop(self);
        Ok(store.close()?)
    }

    pub fn engine(&self) -> &Engine {
        self.instance.engine()
    }

    fn broker(&self) -> &Broker {
        self.engine().broker()
    }
}

/// The current one is the first.
pub fn start_arbiters(count: NonZeroU16) -> Vec<ArbiterHandle> {
    let others = (1..count.get()).map(|_| Arbiter::new().handle());
    let arbiters: Vec<_> = [Arbiter::current()].into_iter().chain(others).collect();
    arbiters.iter().for_each(|arbiter| _ = arbiter.spawn(duologue_governor::tend_heap()));
    arbiters
}

fn open_store(data: &Path, options: Options) -> Result<Store> {
    let store = Store::open(data, options)?;
    actix_rt::spawn(store.clone().run_syncer());
    Ok(store)
}
