//! Keeps the trees and programs of modules for a while. The catalog has only their text, which is far smaller.
//!
//! The oldest goes first, used or not. That costs a call nothing, and a busy module only a compilation now and then.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use duologue_governor::{Mutex, discard, usage};
use duologue_values::Result;

/// About what one allocation of a tree or a plan takes.
const BYTES_PER_PART: usize = 128;

/// One for the process, like the budget that it has an eighth of.
static SHELF: Mutex<Shelf> = Mutex::new(Shelf { items: VecDeque::new(), bytes: 0 });

type Item = (Arc<dyn Send + Sync>, usize);

struct Shelf {
    items: VecDeque<Item>,
    bytes: usize,
}

impl Shelf {
    /// Gives what has had to go. An item that would push out half of the others goes itself.
    fn add(&mut self, item: Item, capacity: usize) -> Vec<Item> {
        if item.1 > capacity / 2 {
            return vec![item];
        }
        self.bytes += item.1;
        self.items.push_back(item);
        let mut evicted = Vec::new();
        while self.bytes > capacity
            && let Some(oldest) = self.items.pop_front()
        {
            self.bytes -= oldest.1;
            evicted.push(oldest);
        }
        evicted
    }
}

pub(crate) fn shelve(item: Arc<dyn Send + Sync>, bytes: usize) {
    let capacity = usage().budget / 8;
    let evicted = SHELF.lock().add((item, bytes.min(capacity)), capacity);
    discard(evicted.iter().map(|(_, bytes)| bytes / BYTES_PER_PART).sum(), evicted);
}

/// Counts memory that some kept program has gained.
pub(crate) fn grow(bytes: usize) {
    shelve(Arc::new(()), bytes.min(usage().budget / 16));
}

/// Something that can be made again.
pub(crate) struct Kept<T>(Mutex<Weak<T>>);

impl<T: Send + Sync + 'static> Kept<T> {
    /// `bytes` is about what it takes.
    pub fn get_or_make(&self, bytes: usize, make: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
        if let Some(kept) = self.0.lock().upgrade() {
            return Ok(kept);
        }
        let made = make()?;
        *self.0.lock() = Arc::downgrade(&made);
        shelve(made.clone(), bytes);
        Ok(made)
    }
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Clone for Kept<T> {
    fn clone(&self) -> Self {
        Self(self.0.lock().clone().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_make_room_unless_the_newest_is_too_large() {
        let mut shelf = Shelf { items: VecDeque::new(), bytes: 0 };
        let mut add = |bytes| Vec::from_iter(shelf.add((Arc::new(()), bytes), 100).into_iter().map(|item| item.1));
        assert_eq!([add(30), add(31), add(32), add(50), add(51)], [vec![], vec![], vec![], vec![30, 31], vec![51]]);
    }
}
