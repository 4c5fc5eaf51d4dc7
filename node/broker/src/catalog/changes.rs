//! Which actors a commit of DDL concerns.

use std::collections::BTreeSet;

use duologue_txn::{DatabaseId, Kind, ObjectId};

use super::{Catalog, Database};
use crate::ids::ServiceId;

#[derive(Default)]
pub(crate) struct CatalogChanges {
    /// Each with the service that has joined or left it, if that is the change.
    pub queues: BTreeSet<((DatabaseId, ObjectId), Option<ServiceId>)>,
    pub dropped_services: Vec<(DatabaseId, ServiceId)>,
    pub buried_databases: Vec<DatabaseId>,
    /// Those whose settings have changed.
    pub reset_databases: Vec<DatabaseId>,
    /// Tables and procedures never do.
    pub may_mend_holds: bool,
}

impl CatalogChanges {
    pub fn of<'k>(keys: impl Iterator<Item = &'k [u8]>, before: &Catalog, after: &Catalog) -> Self {
        let mut changes = Self::default();
        for (owner, kind, id) in keys.filter_map(|key| Catalog::parse_key(key).ok()) {
            let both = [before, after].into_iter().filter_map(|catalog| catalog.broker_of(owner));
            match kind {
                Kind::Object if both.clone().all(|database| database.queue(ObjectId(id)).is_err()) => continue,
                Kind::Object => _ = changes.queues.insert(((owner, ObjectId(id)), None)),
                Kind::Service => both.for_each(|database| changes.add_service(database, ServiceId(id), after)),
                Kind::Database => changes.add_database(DatabaseId(id), before, after),
                Kind::Settings => changes.reset_databases.push(owner),
                _ => {}
            }
            changes.may_mend_holds = true;
        }
        changes
    }

    fn add_service(&mut self, database: &Database, id: ServiceId, after: &Catalog) {
        let Some(service) = database.services.get(id) else { return };
        self.queues.insert(((database.id, service.queue), Some(id)));
        if after.broker_of(database.id).is_none_or(|its| its.services.get(id).is_none()) {
            self.dropped_services.push((database.id, id));
        }
    }

    fn add_database(&mut self, id: DatabaseId, before: &Catalog, after: &Catalog) {
        let Some(old) = before.broker_of(id) else { return };
        let new = after.database(id).ok();
        if new.is_none_or(|new| new.options.is_broker_enabled != old.options.is_broker_enabled) {
            self.queues.extend(old.queues().map(|queue| ((id, queue.id), None)));
        }
        if new.is_none() {
            old.services.iter().for_each(|service| self.add_service(old, service.id, after));
        }
        if after.broker_of(id).is_none() {
            self.buried_databases.push(id);
        }
    }
}
