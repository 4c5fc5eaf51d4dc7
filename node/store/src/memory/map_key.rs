//! Keys as the persistent maps hold them.
//!
//! A write to such a map copies nodes of keys, and every access compares a few dozen. So a key begins with a head of
//! one size, which is copied and compared a word at a time, and which is all there is to most keys.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use equivalent::{Comparable, Equivalent};

/// A key's first bytes, filled up with zeros, and then its length. Heads are in the order of their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(8))]
pub(crate) struct Head([u8; Self::ROOM + 1]);

impl Head {
    const ROOM: usize = 39;
    pub const EMPTY: Self = Self([0; _]);

    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let (Self(mut bytes), kept) = (Self::EMPTY, key.len().min(Self::ROOM));
        bytes[..kept].copy_from_slice(&key[..kept]);
        bytes[Self::ROOM] = key.len().min(Self::ROOM + 1) as u8;
        Self(bytes)
    }

    /// `None` if the key is longer than its head.
    #[inline]
    pub fn whole(&self) -> Option<&[u8]> {
        self.0[..Self::ROOM].get(..usize::from(self.0[Self::ROOM]))
    }

    /// Its highest bits are the best mixed.
    #[inline]
    pub fn digest(&self) -> u64 {
        let words = self.0.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        words.fold(0, |digest, word| (digest.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapKey {
    head: Head,
    /// The whole key, if it is longer than its head.
    long: Option<Arc<[u8]>>,
}

/// Looks for a [`MapKey`] without making one.
#[derive(Clone, Copy)]
pub struct Sought<'a> {
    pub(crate) head: Head,
    key: &'a [u8],
}

impl MapKey {
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Sought::of(key).to_key()
    }
}

impl<'a> Sought<'a> {
    #[inline]
    pub fn of(key: &'a [u8]) -> Self {
        Self { head: Head::of(key), key }
    }

    #[inline]
    pub fn to_key(&self) -> MapKey {
        MapKey { head: self.head, long: (self.key.len() > Head::ROOM).then(|| self.key.into()) }
    }
}

impl Deref for Sought<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.key
    }
}

impl Deref for MapKey {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.long.as_deref().or_else(|| self.head.whole()).unwrap_or_default()
    }
}

#[inline(always)]
fn compare<'a>(head: &Head, whole: impl FnOnce() -> &'a [u8], key: &MapKey) -> Ordering {
    for (word, other) in head.0.as_chunks().0.iter().zip(key.head.0.as_chunks().0) {
        if word != other {
            return u64::from_be_bytes(*word).cmp(&u64::from_be_bytes(*other));
        }
    }
    key.long.as_deref().map_or(Ordering::Equal, |long| whole().cmp(long))
}

impl Ord for MapKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.head, || self, other)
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
        compare(&self.head, || self.key, key)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::key::Key;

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
            assert_eq!(MapKey::of(&left).cmp(&MapKey::of(&right)), left.cmp(&right));
            assert_eq!(MapKey::of(&left)[..], left[..]);
        }
    }
}
