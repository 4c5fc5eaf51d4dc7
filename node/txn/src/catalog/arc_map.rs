//! A persistent map that can tell cheaply how it differs from an earlier copy of itself.

use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;

pub struct ArcMap<K, T>(OrdMap<K, ByAddress<T>>);

struct ByAddress<T>(Arc<T>);

impl<T> Clone for ByAddress<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<K, T> Default for ArcMap<K, T> {
    fn default() -> Self {
        Self(OrdMap::new())
    }
}

impl<K, T> Clone for ArcMap<K, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Copy + Ord, T> ArcMap<K, T> {
    pub fn get(&self, key: K) -> Option<&Arc<T>> {
        self.0.get(&key).map(|value| &value.0)
    }

    pub fn get_mut(&mut self, key: K) -> Option<&mut Arc<T>> {
        self.0.get_mut(&key).map(|value| &mut value.0)
    }

    pub fn insert(&mut self, key: K, value: Arc<T>) -> Option<Arc<T>> {
        self.0.insert(key, ByAddress(value)).map(|old| old.0)
    }

    pub fn remove(&mut self, key: K) -> Option<Arc<T>> {
        self.0.remove(&key).map(|old| old.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In the order of their keys.
    pub fn values(&self) -> impl Iterator<Item = &Arc<T>> {
        self.0.values().map(|value| &value.0)
    }

    /// Each key whose value is another now, or `None`. The parts that the two maps share are not looked at.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (K, Option<&'a Arc<T>>)> {
        earlier.0.diff(&self.0).map(|change| match change {
            DiffItem::Add(key, value) | DiffItem::Update { new: (key, value), .. } => (*key, Some(&value.0)),
            DiffItem::Remove(key, _) => (*key, None),
        })
    }
}
