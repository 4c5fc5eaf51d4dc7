//! `@@IDENTITY` and `SCOPE_IDENTITY()`.

use duologue_values::{Decimal, SqlType, Value};

/// The type of the functions that report identity values.
pub(crate) const IDENTITY_TYPE: SqlType = SqlType::decimal(38, 0);

/// The identity values that a session's inserts have used.
#[derive(Default)]
pub(crate) struct Identities {
    /// `@@IDENTITY`
    last: Option<i128>,
    /// `SCOPE_IDENTITY()`, by depth of call.
    scopes: Vec<Option<i128>>,
}

impl Identities {
    pub fn last(&self) -> Value {
        identity_value(self.last)
    }

    pub fn in_scope(&self, depth: u8) -> Value {
        identity_value(self.scopes.get(usize::from(depth)).copied().flatten())
    }

    /// A callee's insert into a table that has no identity leaves its caller's `@@IDENTITY` alone.
    pub fn record(&mut self, depth: u8, value: Option<i128>) {
        if value.is_some() || depth == 0 || !self.in_scope(depth).is_null() {
            self.last = value;
        }
        self.scopes.resize(usize::from(depth), None);
        self.scopes.push(value);
    }

    /// Forgets the calls below `depth`.
    pub fn return_to(&mut self, depth: u8) {
        self.scopes.truncate(usize::from(depth) + 1);
    }
}

pub(crate) fn identity_value(value: Option<i128>) -> Value {
    value.and_then(|value| Decimal::new(value, 0)).map_or(Value::Null, Value::Decimal)
}
