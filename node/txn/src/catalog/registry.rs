//! One kind of catalog entry, by id, by name and by heading.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::fast::FixedState;
use imbl::OrdMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ArcMap;
use crate::error::{Error, Kind, Result};
use crate::fatal::Fatal;
use crate::names::fold;
use crate::record;

/// Something that a database's catalog lists.
pub trait Entry: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    type Id: Copy + Ord + From<i32> + Into<i32>;
    /// Something that an entry refers to or applies to. A [`Registry`] files each entry under all of its headings, so
    /// finding those of one costs the same however many others there are.
    type Heading<'a>: Hash + Eq;
    const KIND: Kind;

    fn id(&self) -> Self::Id;

    fn name(&self) -> &str;

    /// The form in which two names are equal if they mean the same entry.
    fn comparable(name: &str) -> Cow<'_, str> {
        Cow::Borrowed(name)
    }

    fn lookup_name(&self) -> Cow<'_, str> {
        Self::comparable(self.name())
    }

    /// What [`Registry::filed_under`] finds it by. Those that are asked for most should come first.
    fn headings(&self) -> impl Iterator<Item = Self::Heading<'_>> {
        std::iter::empty()
    }
}

/// The same for the names that differ only in letter case, or in `https://` for `http://`.
fn likeness(name: &str) -> String {
    fold(name).replacen("https://", "http://", 1)
}

/// Two headings may share one.
fn digest(heading: impl Hash) -> u64 {
    FixedState::default().hash_one(heading)
}

fn digests<T: Entry>(entry: &T) -> impl Iterator<Item = u64> {
    entry.headings().map(digest).chain([digest(likeness(entry.name()))])
}

/// Persistent maps, so that a transaction's private copy of the catalog costs only what it changes.
#[derive(Clone)]
pub struct Registry<T: Entry> {
    by_id: ArcMap<T::Id, T>,
    by_name: OrdMap<Arc<str>, Arc<T>>,
    /// By the heading's digest, so that a search need not own its strings.
    by_heading: OrdMap<(u64, i32), Arc<T>>,
}

impl<T: Entry> Default for Registry<T> {
    fn default() -> Self {
        Self { by_id: ArcMap::default(), by_name: OrdMap::new(), by_heading: OrdMap::new() }
    }
}

impl<T: Entry> Registry<T> {
    pub fn get(&self, id: T::Id) -> Option<&Arc<T>> {
        self.by_id.get(id)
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
        let wanted = likeness(name);
        self.with_digest(digest(&wanted)).filter(move |entry| likeness(entry.name()) == wanted)
    }

    /// In the order of their ids.
    pub fn filed_under<'a>(&'a self, heading: T::Heading<'a>) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.with_digest(digest(&heading)).filter(move |entry| T::headings(entry).any(|its| its == heading))
    }

    fn with_digest(&self, digest: u64) -> impl Iterator<Item = &Arc<T>> {
        self.by_heading.range((digest, i32::MIN)..=(digest, i32::MAX)).map(|(_, entry)| entry)
    }

    /// The entries that have been added, replaced or removed since an earlier copy.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (T::Id, Option<&'a Arc<T>>)> {
        self.by_id.changes_since(&earlier.by_id)
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// In the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.by_id.values()
    }

    pub fn looked_up(&self, lookup_name: &str) -> Option<&Arc<T>> {
        self.by_name.get(lookup_name)
    }

    pub fn add(&mut self, entry: T) {
        self.set(entry.id(), Some(entry));
    }

    /// Takes in a record that has been written or deleted.
    pub fn apply(&mut self, id: i32, record: Option<&[u8]>) -> Result<(), Fatal> {
        self.set(id.into(), record.map(record::decode).transpose()?);
        Ok(())
    }

    fn set(&mut self, id: T::Id, entry: Option<T>) {
        if let Some(old) = self.by_id.remove(id) {
            // The old name may have passed to another entry earlier in the same commit.
            if self.looked_up(&old.lookup_name()).is_some_and(|named| named.id() == id) {
                self.by_name.remove(&*old.lookup_name());
            }
            for digest in digests::<T>(&old) {
                self.by_heading.remove(&(digest, id.into()));
            }
        }
        if let Some(entry) = entry.map(Arc::new) {
            for digest in digests::<T>(&entry) {
                self.by_heading.insert((digest, id.into()), entry.clone());
            }
            self.by_name.insert(entry.lookup_name().into(), entry.clone());
            self.by_id.insert(id, entry);
        }
    }
}
