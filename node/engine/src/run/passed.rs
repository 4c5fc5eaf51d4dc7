//! The tables that a client passes to a call.
//!
//! Inserting their rows takes a statement's context, so a frame of one instruction does it before the call runs. It
//! yields, can be cancelled and reports errors as any statement does.

use std::mem;
use std::sync::Arc;

use duologue_txn::SchemaId;
use duologue_values::Result;

use super::{Context, Frame, Interpreter, Role};
use crate::output::Output;
use crate::program::Program;
use crate::request::{Outcome, TableArgument};
use crate::session::State;
use crate::table::fill_parameter;

pub(super) struct PassedTable {
    pub callee: Arc<Program>,
    /// Of the parameter, among those of `callee`.
    pub place: usize,
    pub home: SchemaId,
    pub table: TableArgument,
}

/// Gives a frame's parameters their rows. Unless that succeeds, the frame is abandoned.
pub(super) async fn fill_tables(session: &mut State, callee: &mut Frame, out: &mut dyn Output) -> Outcome {
    let mut cancelled = false;
    match Program::native("", |cx, _| Box::pin(fill(cx))) {
        Ok(program) => {
            let mut filler = Frame::new(Arc::new(program));
            (filler.tables, filler.passed) = (mem::take(&mut callee.tables), mem::take(&mut callee.passed));
            // Filling a parameter is no statement of the client's, so it begins no transaction.
            let implicit_transactions = mem::take(&mut session.options.implicit_transactions);
            cancelled = Interpreter::new(session, &mut filler, out, Role::Request).run().await.cancelled;
            session.options.implicit_transactions = implicit_transactions;
            callee.tables = filler.tables;
        }
        Err(error) => session.report(&error, out),
    }
    let outcome = super::outcome(session, cancelled);
    if outcome != Outcome::Succeeded {
        callee.abandon(session);
    }
    outcome
}

async fn fill(cx: &mut Context<'_>) -> Result<i32> {
    for PassedTable { callee, place, home, table } in mem::take(&mut cx.frame.passed) {
        fill_parameter(cx, home, &callee.parameters[place], table).await?;
    }
    Ok(0)
}
