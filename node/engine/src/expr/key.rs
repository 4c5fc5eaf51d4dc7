//! Keys for sorting, grouping and joining: bytes that compare as their values do.

use duologue_governor::sized;
use duologue_values::{Collation, Direction, Result, Value, comparison_type, encode_key};

use super::{Expr, Typed};
use crate::run::Context;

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

    pub fn encode(&self, value: &Value, bytes: &mut Vec<u8>) -> Result<()> {
        Ok(sized(value.size(), 2 * value.size(), || encode_key(value, self.collation, self.direction, bytes))?)
    }
}

impl Context<'_> {
    /// A row's key, in which NULL equals NULL.
    pub async fn key(&mut self, keys: &[Key], row: &[Value]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for key in keys {
            key.encode(&self.eval(&key.value, row).await?, &mut bytes)?;
        }
        Ok(bytes)
    }

    /// A row's key for `=`, under which a NULL equals nothing.
    pub async fn key_unless_null(&mut self, keys: &[Key], row: &[Value]) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        for key in keys {
            match self.eval(&key.value, row).await? {
                Value::Null => return Ok(None),
                value => key.encode(&value, &mut bytes)?,
            }
        }
        Ok(Some(bytes))
    }
}
