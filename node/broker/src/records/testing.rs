//! A store and a catalog for the tests of the rules. It needs no runtime.

use std::sync::Arc;

use duologue_store::{Batch, Store};
use duologue_txn::{DatabaseId, Kernel, Timestamp};

use super::{EndpointCache, Histories, StoredState};
use crate::catalog::{Catalog, testing};

pub const DB: DatabaseId = DatabaseId(5);

pub struct Fixture {
    pub kernel: Arc<Kernel>,
    catalog: Arc<Catalog>,
    endpoints: EndpointCache,
    histories: Histories,
}

impl Default for Fixture {
    fn default() -> Self {
        let kernel = Kernel::open(Store::in_memory());
        let catalog = Arc::new(testing::catalog([testing::database(DB.0, "shop")]));
        Self { histories: Histories::new(kernel.clone()), kernel, catalog, endpoints: EndpointCache::default() }
    }
}

impl Fixture {
    pub fn at(&self, now: Timestamp) -> StoredState<'_> {
        let Self { kernel, catalog, endpoints, histories } = self;
        StoredState {
            store: kernel.store(),
            catalog: catalog.clone(),
            endpoints,
            histories,
            serials: kernel.serials(),
            now,
        }
    }

    pub fn commit(&self, batch: Batch) {
        assert!(self.kernel.commit(batch).unwrap(), "the batch is a conflict");
    }
}
