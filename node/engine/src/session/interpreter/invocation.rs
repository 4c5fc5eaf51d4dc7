//! A frame with its program, and what its call must hand back and put back when it ends.

use std::sync::Arc;

use duologue_values::{Effect, ErrorKind, Result, SqlError, SqlType, Value};

use crate::catalog::errors::Numbered;
use crate::catalog::module::ModuleRef;
use crate::catalog::rights::{Actor, Signers};
use crate::catalog::table::Table;
use crate::catalog::variables::{Slot, assign};
use crate::query::routines::Receivers;
use crate::request::OutputValue;
use crate::session::program::Program;
use crate::state::frame::Frame;
use crate::state::options::Options;
use crate::state::variable_rows::VariableRows;
use crate::state::{CurrentDatabase, State};

/// How many calls may be nested.
const MAX_DEPTH: u8 = 32;

pub(crate) struct Invocation {
    pub frame: Frame,
    pub program: Arc<Program>,
    /// The instruction to run next.
    pub next: usize,
    /// `None` for the client's own batch.
    pub call: Option<Call>,
    /// For each argument that went to a table-valued parameter, its position and that parameter's place.
    pub table_arguments: Vec<(usize, usize)>,
    /// The highest of its own statements' errors, or 0.
    pub worst_severity: u8,
}

pub(crate) struct Call {
    /// Each has its value once the frame ends, from the parameter in the slot.
    outputs: Vec<(Slot, OutputValue)>,
    pub receivers: Receivers,
    options: Options,
    signers: Option<Arc<Signers>>,
    database: CurrentDatabase,
    depth: u8,
    transaction_count: u32,
}

impl Invocation {
    /// At its start, with every variable NULL.
    pub fn new(program: Arc<Program>) -> Self {
        let mut frame = Frame::new(Arc::clone(&program.declarations));
        frame.caught = vec![None; program.handlers.len()];
        Self { frame, program, next: 0, call: None, table_arguments: Vec::new(), worst_severity: 0 }
    }

    pub fn of_module(module: &ModuleRef) -> Result<Self> {
        let mut callee = Self::new(Program::of_module(&module.definition)?);
        callee.frame.module = Some(module.clone());
        Ok(callee)
    }

    /// Begins a call. A module runs in its own database.
    pub fn enter(mut self, session: &mut State, outputs: Vec<(Slot, OutputValue)>) -> Result<Self> {
        if session.depth >= MAX_DEPTH {
            return Err(ErrorKind::CallsNestedTooDeeply.with(format!("Calls can be nested at most {MAX_DEPTH} deep.")));
        }
        self.frame.caller = Some(session.identity.mark());
        self.call = Some(Call {
            outputs,
            receivers: Receivers::default(),
            options: session.options,
            signers: session.identity.signers.clone(),
            database: session.database.clone(),
            depth: session.depth,
            transaction_count: session.transaction_count(),
        });
        if let Some(module) = &self.frame.module {
            if module.database != session.database.id || module.definition.execute_as.is_some() {
                let database = session.catalog().database(module.database).numbered()?.clone();
                if let Some(run_as) = module.definition.execute_as {
                    session.identity.act_as(Actor::running(run_as, &database, module.secured_as())?);
                }
                session.database = CurrentDatabase { id: database.id, name: database.name.clone() };
            }
            if module.definition.signatures.is_empty() {
                session.identity.signers = None;
            } else {
                let catalog = session.catalog();
                session.identity.enter_signed(&module.definition, catalog.database(module.database).numbered()?);
            }
            session.options.quoted_identifier = module.definition.quoted_identifier;
        }
        session.depth += 1;
        Ok(self)
    }

    /// Puts back what lasts only as long as a call: its SET options and its USE.
    pub fn abandon(&self, session: &mut State) {
        if let Some((call, caller)) = self.call.as_ref().zip(self.frame.caller) {
            session.identity.go_back_to(caller);
            session.identity.signers.clone_from(&call.signers);
            session.set_options(call.options);
            session.depth = call.depth;
            session.close_table_scopes();
            if session.database.id != call.database.id {
                session.database = call.database.clone();
            }
        }
    }

    /// Gives the table-valued parameter that took the argument at `position` its rows. A failure ends the call.
    pub fn pass_table(
        &mut self,
        session: &mut State,
        position: usize,
        table: &Arc<Table>,
        rows: &VariableRows,
    ) -> Result<()> {
        let place = self.table_arguments.iter().find(|(passed, _)| *passed == position);
        if let Some(parameter) = place.map(|(_, place)| &self.frame.declarations.parameters[*place])
            && let (Some((slot, _)), Ok(())) = (&parameter.table, parameter.check_kind(Some(table)))
        {
            self.frame.tables[slot.0] = rows.clone();
            return Ok(());
        }
        self.abandon(session);
        let message = format!("Argument {} is a table, and its parameter is of another type.", position + 1);
        Err(ends_the_call(ErrorKind::TypeClash.with(message)))
    }

    pub fn expect_transaction_count(&mut self, count: u32) {
        if let Some(call) = &mut self.call {
            call.transaction_count = count;
        }
    }

    /// Ends a call, which must leave `@@TRANCOUNT` as it found it.
    pub fn leave(&self, session: &mut State) -> Result<()> {
        self.abandon(session);
        let Some(call) = &self.call else { return Ok(()) };
        let (before, after) = (call.transaction_count, session.transaction_count());
        if before == after || session.enclosing_transaction_ended() || session.options.implicit_transactions {
            return Ok(());
        }
        let error = ErrorKind::UnbalancedTransaction.with(format!(
            "@@TRANCOUNT was {before} before the call and is {after} after it: BEGIN and COMMIT do not pair up."
        ));
        Err(self.frame.locate(error))
    }

    pub fn outputs(&mut self) -> Result<Vec<OutputValue>> {
        let wanted = self.call.as_mut().map(|call| std::mem::take(&mut call.outputs)).unwrap_or_default();
        let filled = wanted.into_iter().map(|(slot, output)| {
            let value = converted(
                self.frame.variables[slot.0].clone(),
                self.frame.declarations.variables.type_of(slot),
                output.ty,
            )?;
            Ok(OutputValue { value, ..output })
        });
        filled.collect()
    }

    /// Gives an EXEC its results.
    pub fn hand_back(self, status: Option<i32>, outputs: Vec<OutputValue>, caller: &mut Frame) -> Result<()> {
        let Some(Call { receivers, .. }) = self.call else { return Ok(()) };
        for (slot, output) in receivers.outputs.into_iter().zip(outputs) {
            caller.variables[slot.0] = output.value;
        }
        if let Some((slot, status)) = receivers.status.zip(status) {
            let ty = caller.declarations.variables.type_of(slot);
            caller.variables[slot.0] = assign(status.into(), SqlType::Int, ty).map_err(ends_the_call)?;
        }
        Ok(())
    }

    /// The status of a procedure that names none: 0, or after an error -1 for severity 11, -2 for 12 and so on.
    /// That of dynamic SQL is its last `@@ERROR`.
    pub fn default_status(&self, last_error: i32) -> i32 {
        if let Some(status) = self.frame.failure_status {
            return status;
        }
        if self.frame.module.is_some() { (10 - i32::from(self.worst_severity)).min(0) } else { last_error }
    }
}

/// Converts between an argument and its parameter. Any value that does not fit gives one error, but for bad XML.
pub(crate) fn converted(value: Value, from: SqlType, to: SqlType) -> Result<Value> {
    assign(value, from, to).map_err(|error| match error.effect {
        Effect::Scope => ends_the_call(error),
        _ if to == SqlType::Xml || error.is(ErrorKind::ClientGone) || error.is(ErrorKind::OutOfMemory) => error,
        _ => ends_the_call(ErrorKind::NumberConversionFailed.with(error.message.clone())),
    })
}

pub(crate) fn ends_the_call(error: SqlError) -> SqlError {
    if error.is(ErrorKind::OutOfMemory) { error } else { error.with_effect(Effect::Statement) }
}
