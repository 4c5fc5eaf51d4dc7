//! What DDL has defined, as an immutable value: the kernel's databases, with message types, contracts, services, routes
//! and the like.

mod builtin;
mod certificate;
mod changes;
mod database;
mod endpoint;
mod entries;
mod finder;
mod heading;
mod listener;
mod object;
mod queue;
mod route;
mod settings;
#[cfg(test)]
pub(crate) mod testing;
mod topic;
mod validation;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use certificate::{Binding, Certificate, CertificateError, Fingerprint, PrivateKey, PublicPart};
pub(crate) use changes::CatalogChanges;
pub(crate) use database::DatabaseRecord;
pub use database::{Database, DatabaseOptions, Mismatch};
use duologue_store::Snapshot;
use duologue_txn::catalog::ArcMap;
use duologue_txn::keys::{Fields, catalog_prefix};
use duologue_txn::names::fold;
use duologue_txn::{DatabaseId, Error, Fatal, Kind, Result, fatal, record};
pub use endpoint::{EndpointOptions, EndpointState, NodeEndpoint};
pub use entries::{Contract, Criteria, MessageType, Priority, SentBy, Service};
use finder::Finder;
pub use heading::Heading;
pub use listener::{Listener, Listeners};
pub use object::{Definition, Object, Token};
pub use queue::{
    Activation, Backoff, Notification, PoisonAction, QueueEvent, QueueOptions, ReaderOrder, RunAs, Subscription,
};
pub(crate) use route::Address;
pub use route::{Route, RouteError, RouteOptions};
pub use settings::{Configuration, Dialect, Retention, Settings};
pub(crate) use settings::{Original, Restored};
pub use topic::{MAX_SUBJECT_CHARS, Pattern, Start, TopicOptions, TopicSubscription};
pub(crate) use topic::{TOPICS_QUEUE, is_subject};
pub use validation::{AcceptAll, BodyFormat, CompiledSchema, Schema, Validation, ValidationClass, Validator};

use crate::ids::{BrokerGuid, ServiceId};

#[derive(Clone, Default)]
pub struct Catalog {
    version: u64,
    databases: ArcMap<DatabaseId, Database>,
    finder: Finder,
    endpoint: Option<NodeEndpoint>,
}

impl Catalog {
    /// Two catalogs with the same version are the same, so a plan made from one serves for the other.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn database(&self, id: DatabaseId) -> Result<&Arc<Database>> {
        self.broker_of(id).filter(|database| database.options.dropped.is_none()).ok_or(Error::Dropped(Kind::Database))
    }

    /// Like [`Self::database`], but it also finds what is left of a dropped one: a broker with routes and no services,
    /// which stays until it has told the far sides of its dialogs.
    pub(crate) fn broker_of(&self, id: DatabaseId) -> Option<&Arc<Database>> {
        self.databases.get(id)
    }

    pub(crate) fn brokers(&self) -> impl Iterator<Item = &Arc<Database>> {
        self.databases.values()
    }

    /// A database and its copies, in the order of their ids.
    pub fn brokers_with(&self, broker: BrokerGuid) -> impl Iterator<Item = &Arc<Database>> {
        self.finder.by_broker.get(broker).filter_map(|id| self.broker_of(id))
    }

    /// The databases that have a service of this name, in the order of their ids.
    pub(crate) fn hosts_of(&self, service: Arc<str>) -> impl Iterator<Item = &Arc<Database>> {
        self.finder.by_service.get(service).filter_map(|id| self.broker_of(id))
    }

    /// Whether a `sysadmin` owns the database and has marked it TRUSTWORTHY.
    pub(crate) fn is_trusted(&self, database: &Database) -> bool {
        database.security.is_trustworthy
            && self.master().login_with(&database.options.owner).is_some_and(|owner| owner.is_sysadmin)
    }

    /// Of two databases with one GUID, the original is the one whose broker is enabled, or else the older.
    pub fn original_of(&self, database: &Database) -> Option<&Arc<Database>> {
        let rank = |its: &Database| (!its.options.is_broker_enabled, its.id);
        let twins = self.brokers_with(database.options.broker).filter(|twin| twin.options.dropped.is_none());
        twins.min_by_key(|twin| rank(twin)).filter(|twin| rank(twin) < rank(database))
    }

    /// Whether the database is a copy that has the service from its original, and that is still on this node.
    pub(crate) fn yields_to_original(&self, database: &Database, service: &str) -> bool {
        let Some(original) = &database.settings.original else { return false };
        let mut originals = self.brokers_with(original.broker).chain(self.database_named(&original.name));
        database.services.named(service).is_some_and(|service| Some(service.id) <= original.last_service)
            && originals.any(|its| its.id != database.id && its.options.dropped.is_none())
    }

    /// Only the empty catalog, from which a node is first made, lacks it.
    pub fn master(&self) -> &Arc<Database> {
        self.broker_of(DatabaseId::MASTER).expect("a node has its master database from the start")
    }

    pub fn database_named(&self, name: &str) -> Option<&Arc<Database>> {
        self.finder.by_name.get(fold(name).into()).find_map(|id| self.database(id).ok())
    }

    /// In the order of their ids.
    pub fn databases(&self) -> impl Iterator<Item = &Arc<Database>> {
        self.brokers().filter(|database| database.options.dropped.is_none())
    }

    /// The databases that have been created, changed or dropped since an earlier catalog.
    pub fn changes_since<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = (DatabaseId, Option<&'a Arc<Database>>)> {
        let changes = self.databases.changes_since(&earlier.databases);
        changes.map(|(id, database)| (id, database.filter(|database| database.options.dropped.is_none())))
    }

    pub fn endpoint(&self) -> Option<&NodeEndpoint> {
        self.endpoint.as_ref()
    }

    /// The memory for messages that pass through this node, or `None` if it does not forward.
    pub fn forwarding_bytes(&self) -> Option<usize> {
        self.endpoint()?.options.forwarding_bytes()
    }

    /// A GUID must lead to one database, so of a database and its copies only one may have its broker enabled.
    pub(crate) fn enabled_with(&self, broker: BrokerGuid) -> Option<&Arc<Database>> {
        self.brokers_with(broker).find(|other| other.options.is_broker_enabled && other.options.dropped.is_none())
    }

    pub(crate) fn load(snapshot: &Snapshot) -> fatal::Result<Self> {
        let mut catalog = Self::default();
        catalog.load_records(snapshot, DatabaseId::NODE)?;
        for id in catalog.brokers().map(|database| database.id).collect::<Vec<_>>() {
            catalog.load_records(snapshot, id)?;
        }
        Ok(catalog)
    }

    pub(crate) fn load_records(&mut self, snapshot: &Snapshot, owner: DatabaseId) -> fatal::Result<()> {
        snapshot.prefix(&catalog_prefix(owner)).try_for_each(|row| {
            let (key, value) = row?;
            self.apply(&key, Some(&value))
        })
    }

    /// Takes in one written or deleted record. A database's own record sorts, and so comes, before its entries.
    pub(crate) fn apply(&mut self, key: &[u8], value: Option<&[u8]>) -> fatal::Result<()> {
        self.version = next_version();
        let (owner, kind, id) = Self::parse_key(key)?;
        if kind == Kind::Database {
            self.set_database(DatabaseId(id), value.map(record::decode).transpose()?);
        } else if kind == Kind::Endpoint {
            self.endpoint = value.map(record::decode).transpose()?;
        } else if let Some(database) = self.databases.get_mut(owner) {
            let service = |database: &Database| {
                database.services.get(ServiceId(id)).filter(|_| kind == Kind::Service).map(|its| its.name.clone())
            };
            let old_service = service(database);
            Arc::make_mut(database).apply(kind, id, value)?;
            for name in old_service.into_iter().chain(service(database)) {
                let is_there = database.services.named(&name).is_some();
                self.finder.by_service.set(name, owner, is_there);
            }
        }
        Ok(())
    }

    pub(crate) fn parse_key(key: &[u8]) -> fatal::Result<(DatabaseId, Kind, i32)> {
        use Kind::{Subscription, *};
        let mut fields = Fields::of(key);
        let code = fields.byte()?;
        let kinds = [Database, MessageType, Contract, Service, Route, Priority, Object, Endpoint];
        let kind = kinds
            .into_iter()
            .chain([Principal, Login, Access, Certificate, Binding, Settings, Notification, Subscription])
            .find(|kind| *kind as u8 == code)
            .ok_or(Fatal::Damaged("catalog"))?;
        Ok((Fields::database(key)?, kind, fields.int()?))
    }

    /// Takes in a database that another catalog has read.
    pub(crate) fn with(&self, database: &Arc<Database>) -> Self {
        let mut catalog = Self { version: next_version(), ..self.clone() };
        if let Some(old) = catalog.databases.insert(database.id, database.clone()) {
            catalog.finder.remove(&old);
        }
        catalog.finder.add(database);
        catalog
    }

    fn set_database(&mut self, id: DatabaseId, record: Option<DatabaseRecord>) {
        let old = self.databases.remove(id);
        let keeps_services = old.is_some() && record.as_ref().is_some_and(|new| new.options.dropped.is_none());
        match &old {
            Some(old) if keeps_services => self.finder.set_own_record(old, false),
            Some(old) => self.finder.remove(old),
            None => {}
        }
        if let Some(record) = record {
            let database = match old.map(Arc::unwrap_or_clone) {
                Some(mut database) => {
                    database.set_record(record);
                    database
                }
                None => Database::new(id, record),
            };
            if keeps_services {
                self.finder.set_own_record(&database, true);
            } else {
                self.finder.add(&database);
            }
            self.databases.insert(id, Arc::new(database));
        }
    }
}

impl duologue_txn::catalog::Catalog for Catalog {
    type Definition = Definition;
    type Database = Database;

    fn version(&self) -> u64 {
        self.version
    }

    fn database(&self, id: DatabaseId) -> Result<&Arc<Database>> {
        self.database(id)
    }

    fn apply(&mut self, key: &[u8], value: Option<&[u8]>) -> fatal::Result<()> {
        self.apply(key, value)
    }
}

fn next_version() -> u64 {
    static LAST_VERSION: AtomicU64 = AtomicU64::new(0);
    LAST_VERSION.fetch_add(1, Ordering::Relaxed) + 1
}

#[cfg(test)]
mod tests {
    use duologue_txn::keys::{catalog_entry, database_entry};
    use duologue_txn::{FIRST_USER_ID, ObjectId, Timestamp};
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::testing::{broker, catalog, database};
    use super::*;

    #[test]
    fn only_an_enabled_broker_keeps_its_guid_from_others() {
        let mut disabled = database(6, "idle");
        disabled.options.is_broker_enabled = false;
        let catalog = catalog([database(5, "shop"), disabled]);
        assert_eq!(catalog.enabled_with(broker(5)).map(|its| &*its.name), Some("shop"));
        assert!(catalog.enabled_with(broker(6)).is_none());
    }

    #[test]
    fn the_indexes_find_what_a_search_of_all_entries_finds() {
        let (mut catalog, mut random) = (Catalog::default(), StdRng::seed_from_u64(3));
        let names = ["a", "A", "b", "c"];
        for _ in 0..1500 {
            let (owner, id) = (DatabaseId(random.random_range(5..8)), FIRST_USER_ID + random.random_range(0..4));
            let (name, number) = (names[random.random_range(0..4)], random.random_range(0..3));
            let (key, value) = match random.random_range(0..9) {
                0 => {
                    let dropped = random.random_ratio(1, 8).then_some(Timestamp(0));
                    let options =
                        DatabaseOptions { broker: broker(number), dropped, ..DatabaseOptions::with_new_broker() };
                    let database = DatabaseRecord { name: name.into(), created: Timestamp(0), options };
                    (database_entry(owner), record::encode(&database))
                }
                1..5 => {
                    // A service's name is its own within its database.
                    let (name, queue) = (names[(id - FIRST_USER_ID) as usize].into(), ObjectId(FIRST_USER_ID + number));
                    let service = Service {
                        topic: None,
                        id: id.into(),
                        name,
                        queue,
                        contracts: Vec::new(),
                        idle_timeout: None,
                        nodes: Default::default(),
                    };
                    (catalog_entry(owner, Kind::Service, id), record::encode(&service))
                }
                _ => {
                    let options = RouteOptions { service: Some(name.to_owned()), ..RouteOptions::default() };
                    let route = Route { id: id.into(), name: id.to_string().into(), options };
                    (catalog_entry(owner, Kind::Route, id), record::encode(&route))
                }
            };
            catalog.apply(&key, random.random_ratio(4, 5).then_some(&value[..])).unwrap();

            let ids = |found: &mut dyn Iterator<Item = &Arc<Database>>| found.map(|its| its.id).collect::<Vec<_>>();
            let hosts = ids(&mut catalog.brokers().filter(|its| its.services.named(name).is_some()));
            assert_eq!(ids(&mut catalog.hosts_of(name.into())), hosts);
            let copies = ids(&mut catalog.brokers().filter(|its| its.options.broker == broker(number)));
            assert_eq!(ids(&mut catalog.brokers_with(broker(number))), copies);
            let named = catalog.databases().find(|its| fold(&its.name) == fold(name));
            assert_eq!(catalog.database_named(name).map(|its| its.id), named.map(|its| its.id));
            for database in catalog.brokers() {
                let queue = ObjectId(FIRST_USER_ID + number);
                let services = database.services.iter().filter(|its| its.queue == queue);
                assert!(database.services_of(queue).map(|its| its.id).eq(services.map(|its| its.id)));
                let routes = database.routes.iter().filter(|its| its.options.service.as_deref() == Some(name));
                assert_eq!(database.routes_to(name).count(), routes.count());
            }
        }
    }
}
