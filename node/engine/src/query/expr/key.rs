//! Keys for sorting, grouping and joining: bytes that compare as their values do.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use duologue_governor::{aside, pause, sized};
use duologue_values::{Collation, Direction, Result, Value, comparison_type, encode_key};

use super::Expr;
use super::typed::Typed;
use crate::query::context::Context;

/// So much of a key is compared, hashed or copied between two pauses.
const PIECE_BYTES: usize = 64 << 10;

#[derive(Clone, PartialEq)]
pub(crate) struct Key {
    pub value: Expr,
    pub collation: Collation,
    pub direction: Direction,
}

impl Key {
    pub fn new(value: Typed, descending: bool) -> Result<Self> {
        // Nodes sort in document order, which is how scripts number them.
        if !value.shape.is_node {
            comparison_type(value.shape.ty, value.shape.ty)?;
        }
        let direction = if descending { Direction::Descending } else { Direction::Ascending };
        Ok(Self { value: value.expr, collation: value.shape.collating.collation(), direction })
    }

    pub(super) fn ascending(value: Expr, collation: Collation) -> Self {
        Self { value, collation, direction: Direction::Ascending }
    }

    pub fn encode(&self, value: &Value, key: &mut RowKey) -> Result<()> {
        // What the key has so far may have to move.
        let size = key.0.len() + value.size();
        Ok(sized(size, 2 * value.size(), || encode_key(value, self.collation, self.direction, &mut key.0))?)
    }
}

/// The encoded keys of one row. It is as long as the values, so a map or set that works on it lets other tasks run.
#[derive(Default)]
pub(crate) struct RowKey(Vec<u8>);

impl RowKey {
    /// Keeps equal keys apart, in the order of their numbers.
    pub fn numbered(mut self, number: u64) -> Self {
        aside(self.0.len(), || self.0.extend(number.to_be_bytes()));
        self
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.0.chunks(PIECE_BYTES).inspect(|piece| {
            if piece.len() == PIECE_BYTES {
                pause();
            }
        })
    }
}

impl Clone for RowKey {
    fn clone(&self) -> Self {
        let mut copy = Vec::with_capacity(self.0.len());
        self.pieces().for_each(|piece| copy.extend_from_slice(piece));
        Self(copy)
    }
}

impl Hash for RowKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.pieces().for_each(|piece| hasher.write(piece));
    }
}

impl Ord for RowKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self.0.len() < PIECE_BYTES { self.0.cmp(&other.0) } else { self.pieces().cmp(other.pieces()) }
    }
}

impl PartialOrd for RowKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RowKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.cmp(other).is_eq()
    }
}

impl Eq for RowKey {}

impl Context<'_> {
    /// A row's key, in which NULL equals NULL.
    pub async fn key(&mut self, keys: &[Key], row: &[Value]) -> Result<RowKey> {
        let mut bytes = RowKey::default();
        for key in keys {
            key.encode(&self.eval(&key.value, row).await?, &mut bytes)?;
        }
        Ok(bytes)
    }

    /// A row's key for `=`, under which a NULL equals nothing.
    pub async fn key_unless_null(&mut self, keys: &[Key], row: &[Value]) -> Result<Option<RowKey>> {
        let mut bytes = RowKey::default();
        for key in keys {
            match self.eval(&key.value, row).await? {
                Value::Null => return Ok(None),
                value => key.encode(&value, &mut bytes)?,
            }
        }
        Ok(Some(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_keys_compare_as_their_bytes_do() {
        let lengths = [0, 1, PIECE_BYTES - 1, PIECE_BYTES, PIECE_BYTES + 1, 2 * PIECE_BYTES];
        let keys = lengths.iter().flat_map(|length| [4, 5, 6].map(|last| [vec![5; *length], vec![last]].concat()));
        let keys: Vec<_> = keys.map(RowKey).collect();
        for (one, other) in keys.iter().flat_map(|one| keys.iter().map(move |other| (one, other))) {
            assert_eq!(one.clone().cmp(other), one.0.cmp(&other.0));
        }
    }
}
