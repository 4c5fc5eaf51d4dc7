//! What a lock is on, in SQL Server's terms.

use std::collections::HashMap;

use duologue_store::Key;
use duologue_txn::keys::{Fields, rows_prefix};
use duologue_txn::{DatabaseId, LockMode, ObjectId};

use crate::catalog::{Catalog, names};
use crate::state::application_locks;
use crate::tables::storage::{Storage, stored_tables};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ResourceKind {
    /// A conversation group.
    Metadata,
    /// A name in the catalog.
    Object,
    Application,
    Key,
}

impl ResourceKind {
    pub fn name(self) -> &'static str {
        ["METADATA", "OBJECT", "APPLICATION", "KEY"][self as usize]
    }
}

#[derive(Clone)]
pub(crate) struct Resource {
    pub kind: ResourceKind,
    pub database: Option<DatabaseId>,
    /// The table of a key, and its index.
    pub object: Option<(ObjectId, u16)>,
    pub name: Option<String>,
}

impl Resource {
    pub const GROUP: Self = Self { kind: ResourceKind::Metadata, database: None, object: None, name: None };

    pub fn summary(&self) -> String {
        let Some(database) = self.database else { return "METADATA: CONVERSATION_GROUP".to_owned() };
        format!("{}: {}:{}", self.kind.name(), database.0, self.name.as_deref().unwrap_or_default())
    }
}

/// Names the keys of locks. It goes through a database's tables only once.
pub(crate) struct Resources<'c> {
    catalog: &'c Catalog,
    /// By the prefix of their keys. A table's own prefix stands for its first index.
    indexes: HashMap<DatabaseId, HashMap<Key, (ObjectId, u16)>>,
}

impl<'c> Resources<'c> {
    pub fn new(catalog: &'c Catalog) -> Self {
        Self { catalog, indexes: HashMap::new() }
    }

    /// `None` stands for a conversation group.
    pub fn of(&mut self, key: Option<&Key>) -> Resource {
        let Some((key, id)) = key.and_then(|key| Some((key, Fields::database(key).ok()?))) else {
            return Resource::GROUP;
        };
        let bare = |kind| Resource { kind, database: Some(id), object: None, name: None };
        let Some(rest) = key.strip_prefix(&rows_prefix(id)[..]) else { return bare(ResourceKind::Object) };
        if let [application_locks::KEY_SPACE, name @ ..] = rest {
            return Resource { name: Some(String::from_utf8_lossy(name).into()), ..bare(ResourceKind::Application) };
        }
        let indexes = self.indexes.entry(id).or_insert_with(|| index_prefixes(self.catalog, id));
        let object = (0..=key.len().min(LONGEST_PREFIX)).rev().find_map(|len| indexes.get(&key[..len]).copied());
        let name = self.catalog.database(id).ok().zip(object).and_then(|(database, (object, _))| {
            let name = &database.object(object)?.name;
            Some(format!("{}.{}.{}", database.name, names::schema_name(database, name.schema)?, name.name))
        });
        Resource { object, name, ..bare(ResourceKind::Key) }
    }
}

const LONGEST_PREFIX: usize = 24;

fn index_prefixes(catalog: &Catalog, database: DatabaseId) -> HashMap<Key, (ObjectId, u16)> {
    let mut prefixes = HashMap::new();
    for (id, table) in stored_tables(catalog, database).unwrap_or_default() {
        let storage = Storage::stored(database, id, &table);
        prefixes.extend(table.indexes.iter().map(|index| (storage.index_prefix(index), (id, index.id))));
        prefixes.insert(storage.prefix, (id, table.indexes[0].id));
    }
    prefixes
}

pub(crate) fn mode_name(mode: LockMode) -> &'static str {
    match mode {
        LockMode::Shared => "S",
        LockMode::Update => "U",
        LockMode::Exclusive => "X",
    }
}
