//! What all sessions of a node share.

use std::sync::Arc;

use duologue_broker::Broker;
use duologue_replica::Replica;
use duologue_txn::Kernel;

use super::logins::Logins;
use super::roster::Roster;
use super::tasks::Tasks;
use super::temporaries::Abandoned;
use crate::catalog::{Catalog, CatalogCache};

/// `@@VERSION`
pub const VERSION: &str = concat!("Duologue ", env!("CARGO_PKG_VERSION"));

pub(crate) struct NodeState {
    broker: Broker,
    catalogs: CatalogCache,
    pub logins: Logins,
    pub abandoned_tables: Abandoned,
    pub roster: Arc<Roster>,
    pub tasks: Tasks,
    /// `None` unless the node is a replica set.
    pub replica: Option<Replica>,
}

impl NodeState {
    /// Its sessions end when the broker's kernel closes.
    pub fn new(broker: Broker, replica: Option<Replica>) -> Self {
        let roster = Arc::<Roster>::default();
        let members = Arc::clone(&roster);
        broker.kernel().on_close(move || members.close());
        Self {
            abandoned_tables: Abandoned::at_start(broker.clone()),
            broker,
            catalogs: CatalogCache::default(),
            logins: Logins::new(),
            roster,
            tasks: Tasks::default(),
            replica,
        }
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        self.broker.kernel()
    }

    /// The latest committed one.
    pub fn catalog(&self) -> Arc<Catalog> {
        let Self { broker, catalogs, .. } = self;
        catalogs.get(broker.catalog_version()).unwrap_or_else(|| catalogs.update(broker.catalog(), Arc::default))
    }
}
