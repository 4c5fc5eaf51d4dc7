//! All that is random in a node's work: new GUIDs, and the order of hash maps. A simulation fixes both with a seed.

use std::cell::RefCell;
use std::hash::BuildHasher;

use foldhash::SharedSeed;
use foldhash::fast::SeedableRandomState;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use uuid::{Builder, Uuid};

pub type HashMap<K, V> = std::collections::HashMap<K, V, HashSeed>;
pub type HashSet<T> = std::collections::HashSet<T, HashSeed>;

thread_local! {
    /// `None` outside a simulation.
    static SEEDED: RefCell<Option<Xoshiro256PlusPlus>> = const { RefCell::new(None) };
}

/// Makes the nodes on this thread repeatable, until the guard is dropped. It is only for simulations: two threads
/// with one seed make the same GUIDs.
pub fn seed_this_thread(seed: u64) -> Seeded {
    SEEDED.set(Some(Xoshiro256PlusPlus::seed_from_u64(seed)));
    Seeded(())
}

#[must_use]
pub struct Seeded(());

impl Drop for Seeded {
    fn drop(&mut self) {
        SEEDED.set(None);
    }
}

fn seeded_number() -> Option<u128> {
    SEEDED.with_borrow_mut(|seeded| seeded.as_mut().map(RngExt::random))
}

pub fn guid() -> Uuid {
    seeded_number().map_or_else(Uuid::new_v4, |number| Builder::from_random_bytes(number.to_le_bytes()).into_uuid())
}

#[derive(Clone, Debug)]
pub struct HashSeed(SeedableRandomState);

impl Default for HashSeed {
    fn default() -> Self {
        let fixed = |number| SeedableRandomState::with_seed(number as u64, SharedSeed::global_fixed());
        Self(seeded_number().map_or_else(SeedableRandomState::random, fixed))
    }
}

impl BuildHasher for HashSeed {
    type Hasher = <SeedableRandomState as BuildHasher>::Hasher;

    #[inline]
    fn build_hasher(&self) -> Self::Hasher {
        self.0.build_hasher()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_fixes_guids_and_map_order_until_its_guard_is_dropped() {
        let draw = || (guid(), (0..100).collect::<HashSet<u32>>().into_iter().collect::<Vec<_>>());
        let seeded = |seed| {
            let _seeded = seed_this_thread(seed);
            draw()
        };
        assert_eq!(seeded(1), seeded(1));
        assert_ne!(seeded(1), seeded(2));
        let after_a_seed = || (seeded(1), guid());
        assert_ne!(after_a_seed(), after_a_seed());
    }
}
