//! One running program: where it is, and the values of its variables.

use std::rc::Rc;
use std::sync::Arc;

use duologue_txn::SchemaId;
use duologue_values::{SqlError, Value};

use super::call::Call;
use super::passed::PassedTable;
use crate::cursor::LocalCursors;
use crate::modify::Firing;
use crate::module::ModuleRef;
use crate::program::{Place, Program};
use crate::security::Link;
use crate::table::VariableRows;
use crate::xml::Documents;

pub(crate) struct Frame {
    pub program: Arc<Program>,
    /// The instruction to run next.
    pub next: usize,
    /// Of the statement that is running, or that made the call which is.
    pub place: Place,
    pub variables: Vec<Value>,
    pub tables: Vec<VariableRows>,
    /// For each argument that went to a table-valued parameter, its position and that parameter's place.
    pub(super) table_arguments: Vec<(usize, usize)>,
    /// The tables that a client has passed, until their rows are in `tables`.
    pub(super) passed: Vec<PassedTable>,
    pub cursors: LocalCursors,
    /// `None` for the client's own batch.
    pub call: Option<Call>,
    pub documents: Documents,
    /// `None` for a batch, dynamic SQL or a system procedure.
    pub module: Option<ModuleRef>,
    /// The innermost trigger that it is, or runs inside.
    pub firing: Option<Rc<Firing>>,
    /// What the CATCH block of each TRY was last entered with.
    pub(super) caught: Vec<Option<SqlError>>,
    /// Whether a caller is inside a TRY block.
    pub(super) has_catching_caller: bool,
    /// What the nearest caller that is inside a CATCH block has caught.
    caught_by_caller: Option<SqlError>,
    /// The highest of its own statements' errors, or 0.
    pub(super) worst_severity: u8,
    /// What a system procedure returns if it fails, in place of the status that the severity gives.
    pub failure_status: Option<i32>,
}

impl Frame {
    pub fn new(program: Arc<Program>) -> Self {
        Self {
            next: 0,
            place: Place::default(),
            variables: vec![Value::Null; program.variables.scalar_count()],
            tables: std::iter::repeat_with(VariableRows::default).take(program.variables.table_count()).collect(),
            table_arguments: Vec::new(),
            passed: Vec::new(),
            cursors: LocalCursors::default(),
            call: None,
            documents: Documents::default(),
            module: None,
            firing: None,
            caught: vec![None; program.handlers.len()],
            has_catching_caller: false,
            caught_by_caller: None,
            worst_severity: 0,
            failure_status: None,
            program,
        }
    }

    /// Where a name that gives no schema is looked for before `dbo`.
    pub fn home_schema(&self) -> SchemaId {
        self.module.as_ref().map_or(SchemaId::DBO, |module| module.object.name.schema)
    }

    /// Dynamic SQL has none, and so breaks an ownership chain.
    pub fn link(&self) -> Link {
        self.module.as_ref().map_or(Link::Nobody, ModuleRef::link)
    }

    /// The error that `ERROR_NUMBER()` and its kin describe.
    pub fn error_being_handled(&self) -> Option<&SqlError> {
        match self.place.in_catch {
            Some(block) => self.caught[block.0].as_ref(),
            None => self.caught_by_caller.as_ref(),
        }
    }

    pub(super) fn called_from(&mut self, caller: &Self) {
        self.has_catching_caller = caller.has_catching_caller || caller.place.in_try.is_some();
        self.firing = self.firing.take().or_else(|| caller.firing.clone());
        self.caught_by_caller = caller.error_being_handled().cloned();
    }

    /// Gives an error this frame's line and module, unless it comes from further in.
    pub(super) fn locate(&self, error: SqlError) -> SqlError {
        match &self.module {
            Some(module) if !error.is_located() => error.in_procedure(module.name()).at_line(self.place.line),
            None if !error.is_located() && self.call.is_some() => error.in_dynamic_sql().at_line(self.place.line),
            _ => error.at_line(self.place.line),
        }
    }

    /// The status of a procedure that names none: 0, or after an error -1 for severity 11, -2 for 12 and so on.
    /// That of dynamic SQL is its last `@@ERROR`.
    pub(super) fn default_status(&self, last_error: i32) -> i32 {
        if let Some(status) = self.failure_status {
            return status;
        }
        if self.module.is_some() { (10 - i32::from(self.worst_severity)).min(0) } else { last_error }
    }
}
