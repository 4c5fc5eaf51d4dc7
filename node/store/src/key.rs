//! Keys, ranges of keys, and positions in the log.

use std::fmt;
use std::ops::Bound;

/// A key. Short ones need no allocation.
pub type Key = smallvec::SmallVec<[u8; 40]>;

/// The length of the longest key.
pub const MAX_KEY_BYTES: usize = 32 * 1024;

/// Keys that start with this byte are the store's own.
pub(crate) const RESERVED: u8 = 0xFF;
/// Followed by a prefix, marks it as dropped and not yet deleted.
pub(crate) const DROPPED_PREFIXES: &[u8] = &[RESERVED, b'd'];

/// In a member's checkpoint, says where in the set's log it was made. It is the last of all keys.
pub(crate) const LABEL: &[u8] = &[RESERVED, b'l'];

/// The number of a commit. The first is 1; an empty store is at 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

impl Position {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The order of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub(crate) fn next_of<T>(self, items: &mut impl DoubleEndedIterator<Item = T>) -> Option<T> {
        match self {
            Self::Forward => items.next(),
            Self::Backward => items.next_back(),
        }
    }
}

/// The least key above all that start with `prefix`, if there is one.
pub fn prefix_end(prefix: &[u8]) -> Option<Key> {
    let last = prefix.iter().rposition(|&byte| byte != 0xFF)?;
    let mut end = Key::from_slice(&prefix[..=last]);
    end[last] += 1;
    Some(end)
}

/// Whether a caller may store something under `key`.
pub(crate) fn is_user_key(key: &[u8]) -> bool {
    key.len() <= MAX_KEY_BYTES && key.first().is_some_and(|&first| first != RESERVED)
}

/// A range of keys that owns its bounds.
#[derive(Clone, Debug)]
pub struct KeyRange {
    pub lower: Bound<Key>,
    pub upper: Bound<Key>,
}

impl KeyRange {
    /// The user keys between two bounds. The result's bounds are of a length that any engine takes.
    pub(crate) fn of_user_keys(lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Self {
        use Bound::{Excluded, Included, Unbounded};
        let lower = match lower {
            Unbounded | Included([]) | Excluded([]) => Included(&[0][..]),
            Included(key) | Excluded(key) if key.len() > MAX_KEY_BYTES => Excluded(&key[..MAX_KEY_BYTES]),
            other => other,
        };
        let upper = match upper {
            Unbounded | Included([RESERVED, ..]) | Excluded([RESERVED, ..]) => Excluded(&[RESERVED][..]),
            Included(key) | Excluded(key) if key.len() > MAX_KEY_BYTES => Included(&key[..MAX_KEY_BYTES]),
            other => other,
        };
        Self { lower: lower.map(Key::from_slice), upper: upper.map(Key::from_slice) }
    }

    pub(crate) fn of_prefix(prefix: &[u8]) -> Self {
        let upper = prefix_end(prefix).map_or(Bound::Unbounded, Bound::Excluded);
        Self { lower: Bound::Included(Key::from_slice(prefix)), upper }
    }

    /// The bounds, in the form that ordered maps take.
    pub fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (self.lower.as_ref().map(Key::as_slice), self.upper.as_ref().map(Key::as_slice))
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self.bounds() {
            (Bound::Unbounded, _) | (_, Bound::Unbounded) => false,
            (Bound::Included(lower), Bound::Included(upper)) => lower > upper,
            (Bound::Included(lower) | Bound::Excluded(lower), Bound::Included(upper) | Bound::Excluded(upper)) => {
                lower >= upper
            }
        }
    }

    /// Leaves what a scan in `direction` meets after `key`.
    pub(crate) fn advance_past(&mut self, key: Key, direction: Direction) {
        match direction {
            Direction::Forward => self.lower = Bound::Excluded(key),
            Direction::Backward => self.upper = Bound::Excluded(key),
        }
    }
}
