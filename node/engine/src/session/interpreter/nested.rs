//! Does what statements ask of the interpreter. A trigger, a function or the EXEC of INSERT ... EXEC gets an interpreter
//! of its own, inside the statement.

use std::rc::Rc;

use duologue_governor::{Bulk, Interrupt};
use duologue_tsql::ast;
use duologue_txn::SchemaId;
use duologue_values::{Effect, ErrorKind, Result, Value};
use futures_util::future::LocalBoxFuture;

use super::capture::Capture;
use super::invocation::Invocation;
use super::{End, Interpreter, call};
use crate::catalog::declarations::ResultVariable;
use crate::catalog::module::{Module, ModuleRef};
use crate::catalog::types::{TypeSource, TypeUse};
use crate::output::Output;
use crate::query::Row;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::routines::{CallRequest, NamedColumns, ResultSet, Routines, Undeclared};
use crate::session::program::cache::ProgramCache;
use crate::session::program::check::{check_program, checked_batch};
use crate::session::program::{Program, deduce, describe};
use crate::state::State;
use crate::state::firing::Firing;
use crate::state::transaction::Role;

impl Routines for ProgramCache {
    fn run_function<'a>(
        &'a self,
        cx: &'a mut Context<'_>,
        function: &'a ModuleRef,
        arguments: Vec<Value>,
    ) -> LocalBoxFuture<'a, Result<Bulk<Vec<Row>>>> {
        Box::pin(run_function(self, cx, function, arguments))
    }

    fn run_trigger<'a>(
        &'a self,
        cx: &'a mut Context<'_>,
        trigger: &'a ModuleRef,
        firing: Firing,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(run_trigger(self, cx, trigger, firing))
    }

    fn run_source<'a>(
        &'a self,
        cx: &'a mut Context<'_>,
        call: CallRequest,
    ) -> LocalBoxFuture<'a, Result<Bulk<Vec<ResultSet>>>> {
        Box::pin(run_source(self, cx, call))
    }

    fn undeclared_parameters(&self, session: &State, text: &str, parameters: &str) -> Result<Vec<Undeclared>> {
        deduce::undeclared_parameters(text, parameters, session, self)
    }

    fn first_result(&self, session: &State, text: &str, parameters: &str, is_browsing: bool) -> Result<Vec<Field>> {
        describe::first_result(&*checked_batch(text, parameters, session, self)?, session, is_browsing)
    }

    fn columns_named(&self, session: &State, module: &ModuleRef) -> Result<(NamedColumns, bool)> {
        describe::columns_named(module, session)
    }

    fn compile_module(&self, tree: &ast::Module, types: TypeSource) -> Result<Vec<TypeUse>> {
        Program::compile_module(tree, tree.text.len(), &[], Some(types))
            .map(|program| program.declarations.types.clone())
    }

    fn check_module(&self, session: &State, module: &Module, home: SchemaId) -> Result<()> {
        check_program(&*Program::of_module(module)?, home, session, self)
    }
}

async fn run_function(
    programs: &ProgramCache,
    cx: &mut Context<'_>,
    function: &ModuleRef,
    arguments: Vec<Value>,
) -> Result<Bulk<Vec<Row>>> {
    let mut callee = Invocation::of_module(function)?;
    let Invocation { frame, program, .. } = &mut callee;
    for (parameter, value) in program.declarations.parameters.iter().zip(arguments) {
        match (&parameter.table, value) {
            (Some((slot, _)), Value::Int(given)) => frame.tables[slot.0] = cx.frame.tables[given as usize].clone(),
            (_, value) => frame.variables[parameter.slot.0] = value,
        }
    }
    frame.called_from(cx.frame);
    let mut capture = Capture::new(cx.out);
    let enclosure = Enclosure::open(cx.session, Role::Function);
    let session = &mut *enclosure.0;
    let counters = (session.row_count, session.last_error);
    let mut callee = callee.enter(session, Vec::new())?;
    (session.options.implicit_transactions, session.options.text_size, session.options.row_limit) = (false, -1, 0);
    session.options.is_format_only = false;
    run(programs, session, &mut callee, &mut capture, Role::Function).await?;
    (session.row_count, session.last_error) = counters;
    Ok(match callee.program.declarations.result {
        Some(ResultVariable::Scalar(slot)) => Bulk(vec![vec![callee.frame.variables.swap_remove(slot.0)]]),
        _ => capture.sets.pop().map(|set| set.rows).unwrap_or_default(),
    })
}

async fn run_trigger(programs: &ProgramCache, cx: &mut Context<'_>, trigger: &ModuleRef, firing: Firing) -> Result<()> {
    let mut callee = Invocation::of_module(trigger)?;
    callee.frame.firing = Some(Rc::new(firing));
    callee.frame.called_from(cx.frame);
    let enclosure = Enclosure::open(cx.session, Role::Trigger);
    let session = &mut *enclosure.0;
    let mut callee = callee.enter(session, Vec::new())?;
    session.options.xact_abort = true;
    run(programs, session, &mut callee, cx.out, Role::Trigger).await?;
    if session.transaction_count() == 0 {
        let message = "A trigger has ended the transaction, so the rest of the batch does not run.";
        return Err(ErrorKind::TransactionEndedInTrigger.with(message));
    }
    if session.is_doomed() {
        let message = "An error in a trigger has left the transaction unable to commit.";
        return Err(ErrorKind::DoomedInTrigger.with(message));
    }
    if session.enclosing_transaction_ended() {
        session.rejoin_statement(cx.out);
    }
    Ok(())
}

async fn run_source(
    programs: &ProgramCache,
    cx: &mut Context<'_>,
    request: CallRequest,
) -> Result<Bulk<Vec<ResultSet>>> {
    let mut callee = call::begin(programs, cx.session, cx.frame, request)?;
    callee.frame.called_from(cx.frame);
    let mut capture = Capture::new(cx.out);
    let enclosure = Enclosure::open(cx.session, Role::Source);
    let session = &mut *enclosure.0;
    callee.expect_transaction_count(session.transaction_count());
    (session.options.text_size, session.options.is_browsing) = (-1, false);
    let End { status, outputs, .. } = run(programs, session, &mut callee, &mut capture, Role::Source).await?;
    session.check_writable()?;
    callee.hand_back(status, outputs, cx.frame)?;
    Ok(capture.sets)
}

async fn run(
    programs: &ProgramCache,
    session: &mut State,
    first: &mut Invocation,
    out: &mut dyn Output,
    role: Role,
) -> Result<End> {
    let mut end = Interpreter::new(programs, session, first, out, role).run().await;
    match end.error.take() {
        _ if end.cancelled => Err(Interrupt::Cancelled.into()),
        // What was a fault in compiling that frame is one in running this statement.
        Some(error) if error.effect == Effect::Scope => Err(error.with_effect(Effect::Statement)),
        Some(error) => Err(error),
        None => Ok(end),
    }
}

/// Suspends the statement's hold on its transaction, and restores it even if a cancel drops the statement.
struct Enclosure<'a>(&'a mut State);

impl<'a> Enclosure<'a> {
    fn open(session: &'a mut State, role: Role) -> Self {
        session.suspend_statement(role);
        Self(session)
    }
}

impl Drop for Enclosure<'_> {
    fn drop(&mut self) {
        self.0.resume_statement();
    }
}
