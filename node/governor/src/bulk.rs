//! Freeing a great many blocks takes as long as a query, and so does moving them to a larger hash table.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::ops::{Deref, DerefMut};

use crate::{Interrupt, off_arbiter, pause, sized};

const ITEMS_PER_PAUSE: usize = 256;
/// A structure with fewer parts is freed within a slice.
const MOST_PARTS_IN_PLACE: usize = 16 << 10;

/// A collection, or what is left of an iterator, that is freed an item at a time.
#[derive(Clone, Debug, Default)]
pub struct Bulk<C: IntoIterator + Default>(pub C);

impl<C: IntoIterator + Default> Bulk<C> {
    pub fn into_inner(mut self) -> C {
        std::mem::take(&mut self.0)
    }
}

impl<C: IntoIterator + Default> Drop for Bulk<C> {
    fn drop(&mut self) {
        for (count, item) in std::mem::take(&mut self.0).into_iter().enumerate() {
            drop(item);
            if count % ITEMS_PER_PAUSE == ITEMS_PER_PAUSE - 1 {
                pause();
            }
        }
    }
}

impl<C: IntoIterator + Default> Deref for Bulk<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.0
    }
}

impl<C: IntoIterator + Default> DerefMut for Bulk<C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.0
    }
}

impl<C: IntoIterator<IntoIter: Default> + Default> IntoIterator for Bulk<C> {
    type Item = C::Item;
    type IntoIter = Rest<C::IntoIter>;

    fn into_iter(self) -> Self::IntoIter {
        Rest(Bulk(self.into_inner().into_iter()))
    }
}

/// The items of a [`Bulk`] that have not been taken.
#[derive(Default)]
pub struct Rest<I: Iterator + Default>(Bulk<I>);

impl<I: Iterator + Default> Iterator for Rest<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.0.size_hint()
    }
}

/// Drops a structure of about so many parts, which cannot be taken apart.
pub fn discard(parts: usize, structure: impl Send) {
    if parts > MOST_PARTS_IN_PLACE {
        off_arbiter(|| drop(structure));
    }
}

/// A hash table, which moves all of its entries at once when it grows.
pub trait Rehash {
    /// Call it before each insertion.
    fn make_room(&mut self) -> Result<(), Interrupt>;
}

impl<K: Hash + Eq + Send, V: Send, S: BuildHasher + Send> Rehash for HashMap<K, V, S> {
    fn make_room(&mut self) -> Result<(), Interrupt> {
        let bytes = if self.len() == self.capacity() { self.len() * size_of::<(K, V)>() } else { return Ok(()) };
        sized(bytes, 2 * bytes, || self.reserve(1))
    }
}

impl<K: Hash + Eq + Send, S: BuildHasher + Send> Rehash for HashSet<K, S> {
    fn make_room(&mut self) -> Result<(), Interrupt> {
        let bytes = if self.len() == self.capacity() { self.len() * size_of::<K>() } else { return Ok(()) };
        sized(bytes, 2 * bytes, || self.reserve(1))
    }
}
