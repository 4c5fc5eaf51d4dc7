//! The interpreter: runs a program's instructions, makes each statement all or nothing, and decides what an error ends.
//!
//! Calls are frames on a stack of its own, so nesting costs no native stack.

mod call;
mod context;
mod frame;
mod memory;
mod pace;

use std::mem;
use std::sync::Arc;

use duologue_values::{Effect, ErrorKind, Result, SqlError};

pub(crate) use call::{Receivers, dynamic_sql, procedure};
pub(crate) use context::Context;
pub(crate) use frame::Frame;
pub(crate) use memory::{Allowance, ENTRY_OVERHEAD, MAX_BUFFERED_BYTES};
pub(crate) use pace::Pace;

use crate::program::{Action, Instruction, Program, Step};
use crate::session::State;
use crate::statement::{Bound, Completion};
use crate::{Canceller, Done, DoneKind, Outcome, Output, Returned};

/// Runs a frame, and all that it calls, to its end.
pub(crate) async fn run(session: &mut State, frame: Frame, out: &mut dyn Output) -> Returned {
    let canceller = session.canceller.clone();
    Interpreter { session, out, canceller, frame, callers: Vec::new(), outcome: Outcome::Succeeded }.run().await
}

struct Interpreter<'a> {
    session: &'a mut State,
    out: &'a mut dyn Output,
    canceller: Canceller,
    frame: Frame,
    callers: Vec<Frame>,
    outcome: Outcome,
}

/// Why the interpreter leaves the frame at hand.
enum Exit {
    Call(Box<Frame>),
    Return(i32),
    /// An error ends this frame, and its caller goes on.
    Scope,
    /// An error or a cancel ends every frame.
    Request,
}

impl Interpreter<'_> {
    async fn run(mut self) -> Returned {
        loop {
            let program = Arc::clone(&self.frame.program);
            let mut status = match self.run_frame(&program).await {
                Exit::Call(callee) => {
                    self.callers.push(mem::replace(&mut self.frame, *callee));
                    continue;
                }
                Exit::Return(status) => Some(status),
                Exit::Scope => None,
                Exit::Request => return self.unwind(),
            };
            let mut outputs = Vec::new();
            let mut fault = self.frame.leave(self.session).err();
            if status.is_some() {
                match self.frame.outputs() {
                    Ok(values) => outputs = values,
                    Err(error) => (status, fault) = (None, Some(error)),
                }
            }
            if self.fail_call(fault).await {
                return self.unwind();
            }
            let Some(caller) = self.callers.pop() else { return Returned { outcome: self.outcome, status, outputs } };
            let callee = mem::replace(&mut self.frame, caller);
            let fault = callee.hand_back(status, outputs, &mut self.frame).err();
            if self.fail_call(fault).await {
                return self.unwind();
            }
            self.done(DoneKind::Call(status), None, status.is_none());
        }
    }

    /// Reports what went wrong on the way out of a call, if anything, and says whether that ends the request.
    async fn fail_call(&mut self, fault: Option<SqlError>) -> bool {
        match fault {
            Some(error) => self.fail(error).await >= Effect::Batch,
            None => false,
        }
    }

    /// Abandons every frame.
    fn unwind(mut self) -> Returned {
        loop {
            self.frame.abandon(self.session);
            let Some(caller) = self.callers.pop() else { break };
            self.frame = caller;
        }
        Returned { outcome: self.outcome, status: None, outputs: Vec::new() }
    }

    async fn run_frame(&mut self, program: &Program) -> Exit {
        while let Some(instruction) = program.instructions.get(self.frame.next) {
            let step = match instruction {
                Instruction::Step(step) => step,
                Instruction::Jump(target) => {
                    self.frame.next = *target;
                    continue;
                }
            };
            let exit = match self.attempt(step, program).await {
                Some(Ok(completion)) => self.complete(step, completion),
                Some(Err(error)) => self.step_failed(step, error).await,
                None => {
                    self.session.undo_statement().await;
                    self.outcome = Outcome::Cancelled;
                    Some(Exit::Request)
                }
            };
            if let Some(exit) = exit {
                return exit;
            }
        }
        Exit::Return(0)
    }

    /// Runs a step, and commits it if no transaction is open. `None` means that it was cancelled.
    async fn attempt(&mut self, step: &Step, program: &Program) -> Option<Result<Completion>> {
        let bound = match Bound::of(step, program, self.session) {
            Ok(bound) => bound,
            Err(error) => return Some(Err(error)),
        };
        if self.session.options.implicit_transactions && bound.opens_implicit_transaction() {
            self.session.begin_implicitly(self.out);
        }
        let mut cx = Context::new(self.session, &mut self.frame, self.out, &bound);
        let work = async {
            cx.pause().await?;
            bound.plan.execute(&mut cx).await
        };
        let result = self.canceller.guard(work).await?;
        drop(cx);
        if result.is_err() && self.canceller.is_cancelled() {
            return None;
        }
        // A cancel does not reach what follows, so the client always learns how its transaction ended.
        Some(match result {
            Ok(Completion::Transact(command)) => {
                self.session.transact(command, self.out).await.map(|()| Completion::Quiet)
            }
            Ok(completion) => self.session.finish_statement().await.map(|()| completion),
            Err(error) => Err(error),
        })
    }

    fn complete(&mut self, step: &Step, completion: Completion) -> Option<Exit> {
        let mut next = self.frame.next + 1;
        let mut exit = None;
        match completion {
            Completion::Rebind => return None,
            Completion::Quiet | Completion::Transact(_) | Completion::Tested(true) => self.session.row_count = 0,
            Completion::Tested(false) => {
                self.session.row_count = 0;
                if let Action::Test { otherwise, .. } = step.action {
                    next = otherwise;
                }
            }
            Completion::Assigned => self.session.row_count = 1,
            Completion::Rows(kind, count) => {
                self.session.row_count = count;
                self.done(kind, (!self.session.options.no_count).then_some(count), false);
            }
            Completion::Call(callee) => exit = Some(Exit::Call(callee)),
            Completion::Return(status) => {
                self.session.row_count = 1;
                exit = Some(Exit::Return(status));
            }
        }
        self.session.last_error = 0;
        self.frame.next = next;
        exit
    }

    async fn step_failed(&mut self, step: &Step, error: SqlError) -> Option<Exit> {
        self.session.undo_statement().await;
        self.frame.next = match step.action {
            Action::Test { end, .. } => end,
            Action::Statement(_) => self.frame.next + 1,
        };
        match self.fail(error.at_line(step.line)).await {
            Effect::Statement => None,
            Effect::Scope => Some(Exit::Scope),
            Effect::Batch | Effect::Transaction => Some(Exit::Request),
        }
    }

    /// Reports an error, rolls back if it calls for that, and says what it ends.
    async fn fail(&mut self, error: SqlError) -> Effect {
        let escalates = self.session.options.xact_abort && !error.is(ErrorKind::UnbalancedTransaction);
        let effect = if escalates { Effect::Transaction } else { error.effect };
        self.outcome = Outcome::Failed;
        self.session.report(&error, self.out);
        if effect == Effect::Transaction {
            self.session.roll_back(self.out).await;
        }
        self.done(DoneKind::Other, None, true);
        effect
    }

    fn done(&mut self, kind: DoneKind, rows: Option<u64>, failed: bool) {
        self.out.done(Done { kind, rows, failed, in_procedure: self.frame.call.is_some() });
    }
}
