//! One kind of catalog entry, by id and by name.

use std::borrow::Cow;
use std::sync::Arc;

use imbl::OrdMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Database;
use crate::{Error, Kind, Result};

/// Something that a database's catalog lists.
pub trait Entry: Clone + Serialize + DeserializeOwned {
    type Id: Copy + Ord + From<i32> + Into<i32>;
    const KIND: Kind;

    fn id(&self) -> Self::Id;
    fn name(&self) -> &str;
    fn registry(database: &Database) -> &Registry<Self>;

    /// The form in which two names are equal if they mean the same entry.
    fn comparable(name: &str) -> Cow<'_, str> {
        Cow::Borrowed(name)
    }

    fn lookup_name(&self) -> Cow<'_, str> {
        Self::comparable(self.name())
    }
}

/// Names under the database's collation ignore letter case and trailing spaces.
pub(crate) fn fold(name: &str) -> String {
    name.trim_end_matches(' ').to_lowercase()
}

/// Persistent maps, so that a transaction's private copy of the catalog costs only what it changes.
#[derive(Clone)]
pub struct Registry<T: Entry> {
    by_id: OrdMap<T::Id, Arc<T>>,
    by_name: OrdMap<Arc<str>, Arc<T>>,
}

impl<T: Entry> Default for Registry<T> {
    fn default() -> Self {
        Self { by_id: OrdMap::new(), by_name: OrdMap::new() }
    }
}

impl<T: Entry> Registry<T> {
    pub fn get(&self, id: T::Id) -> Option<&Arc<T>> {
        self.by_id.get(&id)
    }

    pub fn named(&self, name: &str) -> Option<&Arc<T>> {
        self.looked_up(&T::comparable(name))
    }

    /// Like [`Self::named`], with an error that points out a near miss.
    pub fn find(&self, name: &str) -> Result<&Arc<T>> {
        self.named(name).ok_or_else(|| Error::NotFound {
            kind: T::KIND,
            name: name.to_owned(),
            similar: self.similar_to(name),
        })
    }

    /// A name that differs only in letter case, or in `https://` for the `http://` of the system names.
    pub fn similar_to(&self, name: &str) -> Option<String> {
        let loosely = |name: &str| fold(name).replacen("https://", "http://", 1);
        let wanted = loosely(name);
        self.iter().map(|entry| entry.name()).find(|name| loosely(name) == wanted).map(str::to_owned)
    }

    /// In the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.by_id.values()
    }

    pub(crate) fn looked_up(&self, lookup_name: &str) -> Option<&Arc<T>> {
        self.by_name.get(lookup_name)
    }

    pub(super) fn add(&mut self, entry: T) {
        self.set(entry.id(), Some(entry));
    }

    pub(super) fn set(&mut self, id: T::Id, entry: Option<T>) {
        // The old name may have passed to another entry earlier in the same commit.
        if let Some(old) = self.by_id.remove(&id)
            && self.looked_up(&old.lookup_name()).is_some_and(|named| named.id() == id)
        {
            self.by_name.remove(&*old.lookup_name());
        }
        if let Some(entry) = entry.map(Arc::new) {
            self.by_name.insert(entry.lookup_name().into(), entry.clone());
            self.by_id.insert(id, entry);
        }
    }
}
