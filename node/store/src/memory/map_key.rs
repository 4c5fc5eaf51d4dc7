//! Keys as the persistent maps hold them.
//!
//! A write to such a map copies nodes of keys, and every access compares a few dozen. A plain [`Key`] is cloned byte by
//! byte, and compared through a call that costs more than the comparison.

use std::cmp::Ordering;
use std::ops::Deref;

use equivalent::{Comparable, Equivalent};

use crate::key::Key;

#[derive(Debug, PartialEq, Eq)]
pub struct MapKey(pub Key);

/// Looks for a [`MapKey`] without making one.
#[derive(Clone, Copy)]
pub struct Sought<'a>(pub &'a [u8]);

impl Clone for MapKey {
    fn clone(&self) -> Self {
        Self(Key::from_slice(self))
    }
}

impl Deref for MapKey {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Ord for MapKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        Sought(self).compare(other)
    }
}

impl PartialOrd for MapKey {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Equivalent<MapKey> for Sought<'_> {
    #[inline]
    fn equivalent(&self, key: &MapKey) -> bool {
        self.compare(key).is_eq()
    }
}

impl Comparable<MapKey> for Sought<'_> {
    #[inline]
    fn compare(&self, key: &MapKey) -> Ordering {
        let (mut left, mut right) = (self.0, &key[..]);
        while let Some(((word, rest), (other_word, other_rest))) =
            left.split_first_chunk().zip(right.split_first_chunk())
        {
            if word != other_word {
                return u64::from_be_bytes(*word).cmp(&u64::from_be_bytes(*other_word));
            }
            (left, right) = (rest, other_rest);
        }
        left.iter().cmp(right)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn keys_are_in_the_order_of_their_bytes() {
        let mut random = StdRng::seed_from_u64(1);
        let mut any_key = || -> Key {
            (0..random.random_range(0..50))
                .map(|_| if random.random_ratio(1, 20) { random.random() } else { 0 })
                .collect()
        };
        for _ in 0..10_000 {
            let (left, right) = (any_key(), any_key());
            assert_eq!(MapKey(left.clone()).cmp(&MapKey(right.clone())), left.cmp(&right));
        }
    }
}
