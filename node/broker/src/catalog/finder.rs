//! Finds the databases that have a name, a broker GUID or a service, without going through the others.

use std::sync::Arc;

use duologue_txn::DatabaseId;
use duologue_txn::names::fold;
use imbl::OrdSet;

use super::Database;
use crate::ids::BrokerGuid;

#[derive(Clone, Default)]
pub(super) struct Finder {
    pub by_name: Index<Arc<str>>,
    pub by_broker: Index<BrokerGuid>,
    pub by_service: Index<Arc<str>>,
}

impl Finder {
    pub fn add(&mut self, database: &Database) {
        self.set(database, true);
    }

    pub fn remove(&mut self, database: &Database) {
        self.set(database, false);
    }

    fn set(&mut self, database: &Database, is_listed: bool) {
        self.set_own_record(database, is_listed);
        for service in database.services.iter() {
            self.by_service.set(service.name.clone(), database.id, is_listed);
        }
    }

    /// Leaves its services as they are.
    pub fn set_own_record(&mut self, database: &Database, is_listed: bool) {
        self.by_name.set(fold(&database.name).into(), database.id, is_listed);
        self.by_broker.set(database.options.broker, database.id, is_listed);
    }
}

#[derive(Clone)]
pub(super) struct Index<K>(OrdSet<(K, DatabaseId)>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(OrdSet::new())
    }
}

impl<K: Ord + Clone> Index<K> {
    /// In rising order.
    pub fn get(&self, key: K) -> impl Iterator<Item = DatabaseId> + use<'_, K> {
        self.0.range((key.clone(), DatabaseId(i32::MIN))..=(key, DatabaseId(i32::MAX))).map(|(_, id)| *id)
    }

    pub fn set(&mut self, key: K, database: DatabaseId, is_listed: bool) {
        if is_listed {
            self.0.insert((key, database));
        } else {
            self.0.remove(&(key, database));
        }
    }
}
