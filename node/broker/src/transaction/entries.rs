//! Creating, changing and dropping catalog entries of any kind.
//!
//! Whoever creates, changes or drops an entry locks its name exclusively. Whoever makes something refer to it locks
//! the name shared, and looks it up afterwards. Each also holds a shared lock on the database.

use std::sync::Arc;

use bytes::Bytes;
use duologue_governor::{Usage, usage};
use duologue_store::{Key, Need};

use super::Transaction;
use crate::catalog::{Database, Definition, Entry, FIRST_USER_ID, Heading, Object, ObjectName};
use crate::{DatabaseId, Error, Kind, LockMode, ObjectId, Result, SchemaId, counters, keys, record};

const SLIGHT_ENTRY_BYTES: usize = 16 << 10;

impl Transaction {
    pub async fn create_object(
        &mut self,
        database: DatabaseId,
        name: ObjectName,
        definition: Definition,
    ) -> Result<ObjectId> {
        self.lock_schema(database, name.schema).await?;
        let id = self.claim_name::<Object>(database, &name.lookup_name(), &name.name).await?;
        let now = self.node.now();
        self.save(database, &Object { id, name, created: now, modified: now, definition, parent: None })?;
        Ok(id)
    }

    /// Keeps an object from being altered or dropped (shared), or takes the right to do so (exclusive), and gives it as
    /// it is once the lock is held.
    pub async fn lock_object(&mut self, database: DatabaseId, id: ObjectId, mode: LockMode) -> Result<Arc<Object>> {
        self.lock_entry(database, id, mode).await
    }

    /// Lock the object exclusively before reading the definition that this one is made from.
    pub async fn alter_object(&mut self, database: DatabaseId, id: ObjectId, definition: Definition) -> Result<()> {
        let old = self.lock_object(database, id, LockMode::Exclusive).await?;
        self.save(database, &Object { modified: self.node.now(), definition, ..(*old).clone() })
    }

    pub async fn rename_object(&mut self, database: DatabaseId, id: ObjectId, name: ObjectName) -> Result<()> {
        let old = self.lock_object(database, id, LockMode::Exclusive).await?;
        if name.lookup_name() != old.lookup_name() {
            self.lock_schema(database, name.schema).await?;
            self.lock_unused_name::<Object>(database, &name.lookup_name(), &name.name).await?;
        }
        self.save(database, &Object { modified: self.node.now(), name, ..(*old).clone() })
    }

    pub async fn drop_object(&mut self, database: DatabaseId, id: ObjectId) -> Result<()> {
        let object = self.lock_object(database, id, LockMode::Exclusive).await?;
        let catalog = self.database(database)?;
        refuse_built_in(&*object)?;
        if let Some(options) = object.as_queue() {
            refuse_if_used(Kind::Queue, object.name(), catalog.services_of(id).next())?;
            for notification in &options.notifications {
                self.end_notification_dialogs(database, notification).await?;
            }
            self.delete(keys::activation_error(database, id))?;
        }
        self.erase(database, &*object)
    }

    /// Keeps a schema from being dropped. One that is not built in is the object of the same id.
    async fn lock_schema(&mut self, database: DatabaseId, schema: SchemaId) -> Result<()> {
        if schema.0 >= FIRST_USER_ID {
            self.lock_object(database, ObjectId(schema.0), LockMode::Shared).await?;
        }
        Ok(())
    }

    /// Keeps the database from being dropped.
    pub async fn lock_database(&mut self, database: DatabaseId) -> Result<()> {
        self.lock(keys::whole(database), LockMode::Shared).await?;
        self.database(database).map(drop)
    }

    pub(super) fn database(&self, id: DatabaseId) -> Result<Arc<Database>> {
        self.catalog().database(id).cloned()
    }

    /// The database as it is once the name is locked.
    pub(super) async fn lock_name<T: Entry>(
        &mut self,
        database: DatabaseId,
        lookup_name: &str,
        mode: LockMode,
    ) -> Result<Arc<Database>> {
        self.lock_database(database).await?;
        self.lock(keys::name(database, T::KIND, lookup_name), mode).await?;
        self.database(database)
    }

    /// Gives the entry as it is once its name is locked.
    pub async fn lock_named<T: Entry>(&mut self, database: DatabaseId, name: &str, mode: LockMode) -> Result<Arc<T>> {
        let database = self.lock_name::<T>(database, &T::comparable(name), mode).await?;
        T::registry(&database).find(name).cloned()
    }

    /// For ALTER and DROP.
    pub(super) async fn lock_to_change<T: Entry>(&mut self, database: DatabaseId, name: &str) -> Result<Arc<T>> {
        let entry = self.lock_named::<T>(database, name, LockMode::Exclusive).await?;
        refuse_built_in(&*entry)?;
        Ok(entry)
    }

    async fn lock_entry<T: Entry>(&mut self, database: DatabaseId, id: T::Id, mode: LockMode) -> Result<Arc<T>> {
        let current = |database: &Database| T::registry(database).get(id).cloned().ok_or(Error::Dropped(T::KIND));
        loop {
            let before = current(&*self.database(database)?)?;
            let name = before.lookup_name();
            let after = current(&*self.lock_name::<T>(database, &name, mode).await?)?;
            if Arc::ptr_eq(&before, &after) || after.lookup_name() == name {
                return Ok(after);
            }
        }
    }

    pub(super) async fn lock_unused_name<T: Entry>(
        &mut self,
        database: DatabaseId,
        lookup_name: &str,
        name: &str,
    ) -> Result<()> {
        let exists = || Err(Error::Exists { kind: T::KIND, name: name.to_owned() });
        let is_taken = |database: &Database| T::registry(database).looked_up(lookup_name).is_some();
        // Its users hold shared locks, and the answer should not wait for them. One who drops it holds an exclusive one.
        if is_taken(&*self.database(database)?)
            && is_taken(&*self.lock_name::<T>(database, lookup_name, LockMode::Shared).await?)
        {
            return exists();
        }
        if is_taken(&*self.lock_name::<T>(database, lookup_name, LockMode::Exclusive).await?) {
            return exists();
        }
        Ok(())
    }

    /// Locks a name that is not in use, and gives an id for its entry.
    pub(super) async fn claim_name<T: Entry>(
        &mut self,
        database: DatabaseId,
        lookup_name: &str,
        name: &str,
    ) -> Result<T::Id> {
        self.lock_unused_name::<T>(database, lookup_name, name).await?;
        self.new_id(database, T::KIND, FIRST_USER_ID).map(Into::into)
    }

    pub(super) fn new_id(&self, owner: DatabaseId, kind: Kind, first: i32) -> Result<i32> {
        // The catalog stays in memory, so requests that are each small enough could fill that.
        let Usage { used, budget } = usage();
        if used > budget {
            return Err(Error::OutOfMemory);
        }
        let taken = counters::take(&self.node.store, &keys::counter(owner, kind), 1)?.start;
        i32::try_from(taken).ok().and_then(|taken| taken.checked_add(first)).ok_or(Error::OutOfIds(kind))
    }

    pub(super) fn save<T: Entry>(&mut self, database: DatabaseId, entry: &T) -> Result<()> {
        // `sa` is built in, and yet has a password.
        if T::KIND != Kind::Login {
            refuse_built_in(entry)?;
        }
        self.write_catalog(keys::catalog(database, T::KIND, entry.id().into()), Some(record::encode(entry)))
    }

    pub(super) fn erase<T: Entry>(&mut self, database: DatabaseId, entry: &T) -> Result<()> {
        self.forget_access(database, T::KIND, entry.id().into())?;
        self.write_catalog(keys::catalog(database, T::KIND, entry.id().into()), None)
    }

    pub(super) fn forget_access(&mut self, database: DatabaseId, kind: Kind, id: i32) -> Result<()> {
        let catalog = self.database(database)?;
        let mut stale = catalog.access.filed_under(Heading::Securable(kind, id));
        stale.try_for_each(|access| self.write_catalog(keys::catalog(database, Kind::Access, access.id), None))
    }

    pub(super) fn write_catalog(&mut self, key: Key, value: Option<Bytes>) -> Result<()> {
        match value {
            Some(value) => {
                // Switching a queue on, or giving it a reader, may be the way to drain a full disk.
                let is_slight = value.len() <= SLIGHT_ENTRY_BYTES && self.get(&key)?.is_some();
                self.put_for(if is_slight { Need::Relief } else { Need::Change }, key.clone(), value)?;
            }
            None => self.delete(key.clone())?,
        }
        if let Some((_, catalog)) = self.own_catalog.get_mut() {
            self.work.apply(&key, Arc::make_mut(catalog));
        }
        self.work.catalog_keys.insert(key);
        Ok(())
    }
}

fn refuse_built_in<T: Entry>(entry: &T) -> Result<()> {
    if entry.id().into() < FIRST_USER_ID {
        return Err(Error::BuiltIn { kind: T::KIND, name: entry.name().to_owned() });
    }
    Ok(())
}

pub(super) fn refuse_if_used<U: Entry>(kind: Kind, name: &str, user: Option<&Arc<U>>) -> Result<()> {
    match user {
        Some(user) => {
            Err(Error::InUse { kind, name: name.to_owned(), user_kind: U::KIND, user: user.name().to_owned() })
        }
        None => Ok(()),
    }
}
