//! One kind of catalog entry, by id, by name and by heading.

use std::borrow::Cow;
use std::sync::Arc;

use imbl::OrdMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Database, Heading};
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

    /// What [`Registry::filed_under`] finds it by. Those that are asked for most should come first.
    fn headings(&self) -> impl Iterator<Item = Heading<'_>> {
        std::iter::empty()
    }
}

fn all_headings<T: Entry>(entry: &T) -> impl Iterator<Item = Heading<'_>> {
    entry.headings().chain(std::iter::once_with(|| Heading::like(entry.name())))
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
    /// By the heading's digest, so that a search need not own its strings.
    by_heading: OrdMap<(u64, i32), Arc<T>>,
}

impl<T: Entry> Default for Registry<T> {
    fn default() -> Self {
        Self { by_id: OrdMap::new(), by_name: OrdMap::new(), by_heading: OrdMap::new() }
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
        self.named_like(name).next().map(|entry| entry.name().to_owned())
    }

    /// All whose names equal this one under any collation, and perhaps a few more.
    pub fn named_like<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.filed_under(Heading::like(name))
    }

    /// In the order of their ids.
    pub fn filed_under<'a, 'h>(&'a self, heading: Heading<'h>) -> impl Iterator<Item = &'a Arc<T>> + use<'a, 'h, T> {
        let digest = heading.digest();
        let candidates = self.by_heading.range((digest, i32::MIN)..=(digest, i32::MAX)).map(|(_, entry)| entry);
        candidates.filter(move |entry| all_headings::<T>(entry).any(|its| its == heading))
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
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
        if let Some(old) = self.by_id.remove(&id) {
            // The old name may have passed to another entry earlier in the same commit.
            if self.looked_up(&old.lookup_name()).is_some_and(|named| named.id() == id) {
                self.by_name.remove(&*old.lookup_name());
            }
            for heading in all_headings::<T>(&old) {
                self.by_heading.remove(&(heading.digest(), id.into()));
            }
        }
        if let Some(entry) = entry.map(Arc::new) {
            for heading in all_headings::<T>(&entry) {
                self.by_heading.insert((heading.digest(), id.into()), entry.clone());
            }
            self.by_name.insert(entry.lookup_name().into(), entry.clone());
            self.by_id.insert(id, entry);
        }
    }
}
