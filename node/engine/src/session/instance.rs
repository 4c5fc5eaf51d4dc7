//! The handle that owns all that is built on a store.

use std::sync::Arc;

use actix_rt::ArbiterHandle;
use duologue_broker::{Broker, Error, Network};
use duologue_replica::Replica;
use duologue_store::Store;
use duologue_txn::Kernel;

use super::engine::Engine;
use super::validation::DocumentValidator;

/// A kernel with its broker and engine. Dropping it ends every session, actor and wait, whoever still refers to them, and
/// none of those can commit afterwards. The store stays open, so another instance can be opened on it.
pub struct Instance {
    engine: Engine,
    _owner: Owner,
}

/// It also closes the kernel if opening fails, or is given up half way.
struct Owner(Arc<Kernel>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Instance {
    /// Spreads the databases over the arbiters, of which there must be at least one. Messages that were waiting start to
    /// flow at once, and queues that have messages activate their procedures.
    pub async fn open(store: Store, network: Arc<dyn Network>, arbiters: Vec<ArbiterHandle>) -> Result<Self, Error> {
        Self::open_for(None, store, network, arbiters).await
    }

    /// Likewise, on the store of one of a replica's reigns.
    pub async fn open_for(
        replica: Option<Replica>,
        store: Store,
        network: Arc<dyn Network>,
        arbiters: Vec<ArbiterHandle>,
    ) -> Result<Self, Error> {
        let owner = Owner(Kernel::open(store));
        let broker = Broker::open_on(arbiters, owner.0.clone(), network, Arc::new(DocumentValidator)).await?;
        Ok(Self { engine: Engine::open(broker, replica), _owner: owner })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}
