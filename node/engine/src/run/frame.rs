//! One running program: where it is, and the values of its variables.

use std::sync::Arc;

use duologue_values::Value;

use super::call::Call;
use crate::program::Program;
use crate::table::VariableRows;

pub(crate) struct Frame {
    pub program: Arc<Program>,
    /// The instruction to run next.
    pub next: usize,
    pub variables: Vec<Value>,
    pub tables: Vec<VariableRows>,
    /// `None` for the client's own batch.
    pub call: Option<Call>,
}

impl Frame {
    pub fn new(program: Arc<Program>) -> Self {
        Self {
            next: 0,
            variables: vec![Value::Null; program.variables.scalar_count()],
            tables: vec![VariableRows::default(); program.variables.table_count()],
            call: None,
            program,
        }
    }
}
