//! Creating, changing and renaming schema objects.

use std::sync::Arc;

use super::Transaction;
use crate::catalog::{Catalog, Entry, Object, ObjectName};
use crate::error::Result;
use crate::ids::{DatabaseId, FIRST_USER_ID, ObjectId, SchemaId};
use crate::locks::LockMode;

impl<C: Catalog> Transaction<C> {
    pub async fn create_object(
        &mut self,
        database: DatabaseId,
        name: ObjectName,
        definition: C::Definition,
    ) -> Result<ObjectId> {
        self.lock_schema(database, name.schema).await?;
        let id = self.claim_name::<Object<C::Definition>>(database, &name.lookup_name(), &name.name).await?;
        let now = self.kernel.now();
        self.save(database, &Object { id, name, created: now, modified: now, definition })?;
        Ok(id)
    }

    /// Keeps an object from being altered or dropped (shared), or takes the right to do so (exclusive), and gives it as
    /// it is once the lock is held.
    pub async fn lock_object(
        &mut self,
        database: DatabaseId,
        id: ObjectId,
        mode: LockMode,
    ) -> Result<Arc<Object<C::Definition>>> {
        self.lock_entry(database, id, mode).await
    }

    /// Lock the object exclusively before reading the definition that this one is made from.
    pub async fn alter_object(&mut self, database: DatabaseId, id: ObjectId, definition: C::Definition) -> Result<()> {
        let old = self.lock_object(database, id, LockMode::Exclusive).await?;
        self.save(database, &Object { modified: self.kernel.now(), definition, ..(*old).clone() })
    }

    pub async fn rename_object(&mut self, database: DatabaseId, id: ObjectId, name: ObjectName) -> Result<()> {
        let old = self.lock_object(database, id, LockMode::Exclusive).await?;
        if name.lookup_name() != old.lookup_name() {
            self.lock_schema(database, name.schema).await?;
            self.lock_unused_name::<Object<C::Definition>>(database, &name.lookup_name(), &name.name).await?;
        }
        self.save(database, &Object { modified: self.kernel.now(), name, ..(*old).clone() })
    }

    /// Keeps a schema from being dropped. One that is not built in is the object of the same id.
    async fn lock_schema(&mut self, database: DatabaseId, schema: SchemaId) -> Result<()> {
        if schema.0 >= FIRST_USER_ID {
            self.lock_object(database, ObjectId(schema.0), LockMode::Shared).await?;
        }
        Ok(())
    }
}
