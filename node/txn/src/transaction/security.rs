//! Storing principals and permissions. Who may change them, and what may refer to them, is for the engine to decide.

use super::Transaction;
use crate::catalog::{Access, Catalog, Entry, ListedIn, Login, Principal, Securable};
use crate::error::{Kind, Result};
use crate::ids::{DatabaseId, FIRST_USER_ID};
use crate::keys::name_lock;
use crate::locks::LockMode::Exclusive;

/// An entry that can be created, altered and dropped under no other rule than that its name is its own.
pub trait PlainEntry: Entry {}

impl PlainEntry for Principal {}
impl PlainEntry for Login {}

impl<C: Catalog> Transaction<C> {
    pub async fn create_entry<T: PlainEntry + ListedIn<C>>(
        &mut self,
        database: DatabaseId,
        name: &str,
        make: impl FnOnce(T::Id) -> T,
    ) -> Result<T::Id> {
        let id = self.claim::<T>(database, name).await?;
        self.save(database, &make(id)).map(|()| id)
    }

    /// `change` may rename it.
    pub async fn alter_entry<T: PlainEntry + ListedIn<C>>(
        &mut self,
        database: DatabaseId,
        name: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<()> {
        let old = self.lock_named::<T>(database, name, Exclusive).await?;
        let mut new = T::clone(&old);
        change(&mut new);
        if new.lookup_name() != old.lookup_name() {
            self.lock_unused_name::<T>(database, &new.lookup_name(), new.name()).await?;
        }
        self.save(database, &new)
    }

    pub async fn drop_entry<T: PlainEntry + ListedIn<C>>(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let entry = self.lock_to_change::<T>(database, name).await?;
        self.erase(database, &*entry)
    }

    /// Makes transactions take turns at a rule that spans all entries of a kind. No entry has the empty name.
    pub async fn lock_all_of(&mut self, database: DatabaseId, kind: Kind) -> Result<()> {
        self.lock(name_lock(database, kind, ""), Exclusive).await
    }

    /// Writes nothing if `change` fails.
    pub async fn change_access<E>(
        &mut self,
        database: DatabaseId,
        securable: Securable,
        change: impl FnOnce(&mut Access) -> Result<(), E>,
    ) -> Result<Result<(), E>> {
        let catalog = self.lock_name::<Access>(database, &securable.lookup_name(), Exclusive).await?;
        let mut access = match catalog.access_to(securable) {
            Some(access) => access.clone(),
            None => Access {
                id: self.new_id(database, Kind::Access, FIRST_USER_ID)?,
                securable,
                owner: None,
                rules: Vec::new(),
            },
        };
        match change(&mut access) {
            Err(refusal) => Ok(Err(refusal)),
            Ok(()) if access.owner.is_none() && access.rules.is_empty() => self.erase(database, &access).map(Ok),
            Ok(()) => self.save(database, &access).map(Ok),
        }
    }
}
