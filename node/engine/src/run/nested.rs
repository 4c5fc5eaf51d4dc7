//! Runs a frame from inside a statement: a trigger, a function, or the EXEC of INSERT ... EXEC.
//!
//! The frame gets an interpreter of its own, and works in the statement's transaction. An error that ends it, or that a
//! TRY further out will catch, fails the statement.

use duologue_governor::{Bulk, Interrupt};
use duologue_values::{Effect, ErrorKind, Result, Value};
use futures_util::future::LocalBoxFuture;

use super::capture::{Capture, ResultSet};
use super::{Context, End, Frame, Interpreter, Role, call};
use crate::output::Output;
use crate::session::State;

impl Context<'_> {
    /// Runs a frame from [`ModuleRef::frame`](crate::module::ModuleRef::frame) as a trigger of this statement, whose
    /// failure undoes what the trigger wrote too.
    pub async fn run_trigger(&mut self, mut frame: Frame) -> Result<()> {
        frame.called_from(self.frame);
        let enclosure = Enclosure::open(self.session, Role::Trigger);
        let session = &mut *enclosure.0;
        let mut frame = call::enter(session, frame, Vec::new())?;
        session.options.xact_abort = true;
        run(session, &mut frame, self.out, Role::Trigger).await?;
        if session.transaction_count() == 0 {
            let message = "A trigger has ended the transaction, so the rest of the batch does not run.";
            return Err(ErrorKind::TransactionEndedInTrigger.with(message));
        }
        if session.is_doomed() {
            let message = "An error in a trigger has left the transaction unable to commit.";
            return Err(ErrorKind::DoomedInTrigger.with(message));
        }
        if session.enclosing_transaction_ended() {
            session.rejoin_statement(self.out);
        }
        Ok(())
    }

    /// Runs a function whose parameters are set, and gives its last variables and what it selected.
    pub async fn run_function(&mut self, mut frame: Frame) -> Result<(Vec<Value>, Bulk<Vec<ResultSet>>)> {
        frame.called_from(self.frame);
        let mut capture = Capture::new(self.out);
        let enclosure = Enclosure::open(self.session, Role::Function);
        let session = &mut *enclosure.0;
        let counters = (session.row_count, session.last_error);
        let mut frame = call::enter(session, frame, Vec::new())?;
        (session.options.implicit_transactions, session.options.text_size) = (false, -1);
        run(session, &mut frame, &mut capture, Role::Function).await?;
        (session.row_count, session.last_error) = counters;
        Ok((frame.variables, capture.sets))
    }

    /// Runs the frame of an EXEC, and gives its result sets in place of sending them.
    pub async fn run_source(&mut self, mut frame: Frame) -> Result<Bulk<Vec<ResultSet>>> {
        frame.called_from(self.frame);
        let mut capture = Capture::new(self.out);
        let enclosure = Enclosure::open(self.session, Role::Source);
        let session = &mut *enclosure.0;
        frame.expect_transaction_count(session.transaction_count());
        session.options.text_size = -1;
        let End { status, outputs, .. } = run(session, &mut frame, &mut capture, Role::Source).await?;
        session.check_writable()?;
        frame.hand_back(status, outputs, self.frame)?;
        Ok(capture.sets)
    }
}

async fn run(session: &mut State, frame: &mut Frame, out: &mut dyn Output, role: Role) -> Result<End> {
    let work: LocalBoxFuture<'_, End> =
        Box::pin(async move { Interpreter::new(session, frame, out, role).run().await });
    let mut end = work.await;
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
