//! The interpreter: runs a program's instructions, makes each statement all or nothing, and decides what an error ends.
//!
//! Calls are frames on a stack of its own, so nesting costs no native stack. `reach` and `failure` have the rules for
//! errors, and `nested` runs a frame from inside a statement.

mod call;
mod capture;
mod context;
mod failure;
mod frame;
mod nested;
mod passed;
pub(crate) mod reach;

use std::mem;
use std::sync::Arc;

use duologue_governor::pause;
use duologue_values::{ErrorKind, Result, SqlError};

use crate::cancel::Canceller;
use crate::output::{Done, DoneKind, Output};
use crate::program::{Action, Instruction, Place, Program, Step};
use crate::request::{Outcome, OutputValue, Returned};
use crate::session::State;
use crate::statement::{Bound, Completion};

pub(crate) use call::{Receivers, dynamic_sql, procedure};
pub(crate) use capture::ResultSet;
pub(crate) use context::Context;
pub(crate) use frame::Frame;

/// Runs a request's frame, and all that it calls, to its end.
pub(crate) async fn run(session: &mut State, mut frame: Frame, out: &mut dyn Output) -> Returned {
    if !frame.passed.is_empty() {
        let outcome = Box::pin(passed::fill_tables(session, &mut frame, out)).await;
        if outcome != Outcome::Succeeded {
            return Returned { outcome, status: None, outputs: Vec::new() };
        }
    }
    let End { status, outputs, cancelled, .. } = Interpreter::new(session, &mut frame, out, Role::Request).run().await;
    if session.is_doomed() {
        if !cancelled {
            let message = "The batch has ended with a transaction that cannot commit, so that is rolled back.";
            session.report(&ErrorKind::DoomedAtEndOfBatch.with(message).at_line(1), out);
            out.done(Done { kind: DoneKind::Other, rows: None, failed: true, in_procedure: frame.call.is_some() });
        }
        session.roll_back(out).await;
    }
    Returned { outcome: outcome(session, cancelled), status, outputs }
}

fn outcome(session: &State, cancelled: bool) -> Outcome {
    match (cancelled, session.has_failed) {
        (true, _) => Outcome::Cancelled,
        (_, true) => Outcome::Failed,
        _ => Outcome::Succeeded,
    }
}

/// What an interpreter's first frame is run for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Request,
    Trigger,
    Function,
    /// The EXEC of INSERT ... EXEC.
    Source,
}

struct Interpreter<'a> {
    session: &'a mut State,
    out: &'a mut dyn Output,
    canceller: Canceller,
    role: Role,
    /// The frame at hand. In the end it is the first one again.
    frame: &'a mut Frame,
    callers: Vec<Frame>,
    has_left_first_frame: bool,
}

/// Why the interpreter leaves the frame at hand.
enum Exit {
    Call(Box<Frame>),
    Return(i32),
    /// A reported error ends this frame, and its caller goes on.
    Scope,
    /// An error is on its way to a caller's TRY.
    Throw(SqlError),
    /// An error ends every frame. It is here unless it has been reported.
    Abort(Option<SqlError>),
    Cancel,
}

/// How an interpreter's first frame ended.
#[derive(Default)]
struct End {
    /// `None` if it was cut short.
    status: Option<i32>,
    outputs: Vec<OutputValue>,
    /// An error that is left to the statement around the frame.
    error: Option<SqlError>,
    cancelled: bool,
}

/// Abandons the frames that an error or a cancel has cut short.
impl Drop for Interpreter<'_> {
    fn drop(&mut self) {
        if !self.has_left_first_frame {
            self.frame.abandon(self.session);
        }
        while self.return_to_caller().is_some() {
            self.frame.abandon(self.session);
        }
    }
}

impl<'a> Interpreter<'a> {
    fn new(session: &'a mut State, frame: &'a mut Frame, out: &'a mut dyn Output, role: Role) -> Self {
        let canceller = session.canceller.clone();
        Self { session, out, canceller, role, frame, callers: Vec::new(), has_left_first_frame: false }
    }

    async fn run(&mut self) -> End {
        let mut pending = None;
        loop {
            let exit = match pending.take() {
                Some(exit) => exit,
                None => self.run_frame().await,
            };
            let status = match exit {
                Exit::Call(mut callee) => {
                    callee.called_from(self.frame);
                    self.callers.push(mem::replace(self.frame, *callee));
                    continue;
                }
                Exit::Throw(error) if !self.callers.is_empty() => {
                    self.frame.abandon(self.session);
                    self.return_to_caller();
                    pending = Box::pin(self.catch(error)).await;
                    continue;
                }
                Exit::Throw(error) => return End { error: Some(error), ..End::default() },
                Exit::Abort(error) => return End { error, ..End::default() },
                Exit::Cancel => return End { cancelled: true, ..End::default() },
                Exit::Return(status) => Some(status),
                Exit::Scope => None,
            };
            let mut end = self.leave(status);
            let Some(callee) = self.return_to_caller() else {
                self.has_left_first_frame = true;
                if self.role == Role::Request
                    && let Some(error) = end.error.take()
                {
                    self.frame.place = Place::default();
                    Box::pin(self.fail(error)).await;
                }
                return end;
            };
            if let Some(error) = callee.hand_back(end.status, end.outputs, self.frame).err().or(end.error) {
                pending = Box::pin(self.fail(error)).await;
            }
            self.done(DoneKind::Call(end.status), None, end.status.is_none());
        }
    }

    /// Ends the frame at hand, and takes its results.
    fn leave(&mut self, status: Option<i32>) -> End {
        let error = self.frame.leave(self.session).err();
        match status.map(|_| self.frame.outputs()).transpose() {
            Ok(outputs) => End { status, outputs: outputs.unwrap_or_default(), error, cancelled: false },
            Err(error) => End { error: Some(error), ..End::default() },
        }
    }

    /// Makes the caller the frame at hand, if there is one, and gives the frame that it had called.
    fn return_to_caller(&mut self) -> Option<Frame> {
        self.callers.pop().map(|caller| mem::replace(self.frame, caller))
    }

    async fn run_frame(&mut self) -> Exit {
        let program = Arc::clone(&self.frame.program);
        while let Some(instruction) = program.instructions.get(self.frame.next) {
            if self.session.options.no_exec && !instruction.sets_no_exec() {
                self.frame.next += 1;
                pause();
                continue;
            }
            let step = match instruction {
                Instruction::Step(step) => step,
                Instruction::Jump(target) => {
                    self.frame.next = *target;
                    continue;
                }
            };
            self.frame.place = step.place;
            let exit = match self.attempt(step, &program).await {
                Some(Ok(completion)) => self.complete(step, completion),
                Some(Err(error)) => Box::pin(self.step_failed(step, error)).await,
                None => Some(Box::pin(self.step_cancelled()).await),
            };
            if let Some(exit) = exit {
                return exit;
            }
        }
        Exit::Return(self.frame.default_status(self.session.last_error))
    }

    /// Runs a step, and commits it if no transaction is open. `None` means that it was cancelled.
    async fn attempt(&mut self, step: &Step, program: &Program) -> Option<Result<Completion>> {
        let bound = match Bound::of(step, program, self.frame.home_schema(), self.session) {
            Ok(bound) => bound,
            Err(error) => return Some(Err(error)),
        };
        if self.session.options.implicit_transactions && bound.opens_implicit_transaction() {
            self.session.begin_implicitly(self.out);
        }
        let mut cx = Context::new(self.session, self.frame, self.out, &bound);
        let work = async {
            cx.pause().await?;
            if step.writes {
                cx.session.check_writable()?;
            }
            bound.execute(&mut cx).await
        };
        let result = self.canceller.guard(work).await?;
        drop(cx);
        if result.is_err() && self.canceller.is_cancelled() {
            return None;
        }
        if let Some(refusal) = self.session.take_refusal() {
            if let Ok(Completion::Call(callee)) = result {
                callee.abandon(self.session);
            }
            return Some(Err(refusal));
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
        let (mut exit, mut last_error) = (None, 0);
        match completion {
            Completion::Rebind => return None,
            Completion::Quiet | Completion::Transact(_) | Completion::Tested(true) => self.session.row_count = 0,
            Completion::Tested(false) => {
                self.session.row_count = 0;
                if let Action::Test { otherwise, .. } = step.action {
                    next = otherwise;
                }
            }
            Completion::Flagged(number) => (self.session.row_count, last_error) = (0, number),
            Completion::Assigned => self.session.row_count = 1,
            Completion::Rows(kind, count) => {
                self.session.row_count = count;
                self.done(kind, (!self.session.options.no_count).then_some(count), false);
            }
            Completion::Call(callee) => exit = Some(Exit::Call(callee)),
            Completion::Return(status) => {
                self.session.row_count = 1;
                exit = Some(Exit::Return(status.unwrap_or_else(|| self.frame.default_status(self.session.last_error))));
            }
        }
        self.session.last_error = last_error;
        self.frame.next = next;
        exit
    }

    async fn step_failed(&mut self, step: &Step, error: SqlError) -> Option<Exit> {
        let mut error = self.session.take_refusal().unwrap_or(error);
        if let Action::Statement(statement) = &step.action {
            let in_dynamic_sql = self.frame.call.is_some() && self.frame.module.is_none();
            let setting = reach::Setting { in_transaction: self.session.transaction_count() > 0, in_dynamic_sql };
            error.effect = reach::in_statement(&error, statement, setting);
        }
        self.session.undo_statement().await;
        self.frame.next = match step.action {
            Action::Test { end, .. } => end,
            _ => self.frame.next + 1,
        };
        // A statement that fails before it runs has not paused, and a loop may hold no other.
        pause();
        if self.canceller.is_cancelled() {
            return Some(self.step_cancelled().await);
        }
        self.fail(error).await
    }

    async fn step_cancelled(&mut self) -> Exit {
        self.session.undo_statement().await;
        if self.session.options.xact_abort && self.role == Role::Request {
            self.session.roll_back(self.out).await;
        }
        Exit::Cancel
    }

    fn done(&mut self, kind: DoneKind, rows: Option<u64>, failed: bool) {
        self.out.done(Done { kind, rows, failed, in_procedure: self.frame.call.is_some() });
    }
}
