//! A function whose value comes from more than its arguments. `system` has the list of them.

use duologue_values::{Result, SqlType, Value};

use crate::query::context::Context;

type Body = fn(&Context<'_>, &[Value]) -> Result<Value>;

pub(crate) struct SessionFunction {
    pub name: &'static str,
    /// Arguments are converted to these.
    pub parameters: &'static [SqlType],
    /// How many of the parameters must be given.
    pub required: usize,
    pub result: SqlType,
    pub call: Body,
    /// Whether each call moves a generator on.
    pub draws: bool,
}

impl PartialEq for SessionFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl SessionFunction {
    pub const fn new(name: &'static str, result: SqlType, call: Body) -> Self {
        Self { name, parameters: &[], required: 0, result, call, draws: false }
    }

    pub const fn drawing(self) -> Self {
        Self { draws: true, ..self }
    }

    pub const fn taking(self, required: usize, parameters: &'static [SqlType]) -> Self {
        Self { parameters, required, ..self }
    }
}
