//! The interpreter: runs a program's instructions, makes each statement all or nothing, and decides what an error ends.
//!
//! Calls are frames on a stack of its own, so nesting costs no native stack. `reach` and `failure` have the rules for
//! errors, and `nested` runs a frame from inside a statement.

pub(super) mod call;
mod capture;
mod failure;
mod format_only;
pub(crate) mod invocation;
mod nested;
mod noticed;
mod passed;
pub(super) mod reach;

use std::mem;
use std::sync::Arc;

use duologue_governor::pause;
use duologue_values::{ErrorKind, Result, SqlError};
use invocation::Invocation;

use super::program::bound::Bound;
use super::program::cache::ProgramCache;
use super::program::{Action, Instruction, Program, Step};
use crate::output::{Done, DoneKind, Output};
use crate::query::context::Context;
use crate::request::{Outcome, OutputValue, Returned};
use crate::session::traces;
use crate::state::State;
use crate::state::cancel::Canceller;
use crate::state::frame::StatementPlace;
use crate::state::transaction::Role;
use crate::statements::effects::Setting;
use crate::statements::plan::Completion;
use crate::system::resolver::Names;

/// Runs a request's frame, and all that it calls, to its end.
pub(crate) async fn run(
    programs: &ProgramCache,
    session: &mut State,
    mut first: Invocation,
    out: &mut dyn Output,
) -> Returned {
    session.id.presence().set_input(&first.program.excerpt);
    if !first.frame.passed.is_empty() {
        let outcome = Box::pin(passed::fill_tables(programs, session, &mut first, out)).await;
        if outcome != Outcome::Succeeded {
            return Returned { outcome, status: None, outputs: Vec::new() };
        }
    }
    let End { status, outputs, cancelled, .. } =
        Interpreter::new(programs, session, &mut first, out, Role::Request).run().await;
    if session.is_doomed() {
        if !cancelled {
            let message = "The batch has ended with a transaction that cannot commit, so that is rolled back.";
            session.report(&ErrorKind::DoomedAtEndOfBatch.with(message).at_line(1), out);
            out.done(Done { kind: DoneKind::Other, rows: None, failed: true, in_procedure: first.call.is_some() });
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

struct Interpreter<'a> {
    programs: &'a ProgramCache,
    session: &'a mut State,
    out: &'a mut dyn Output,
    canceller: Canceller,
    role: Role,
    /// The frame at hand. In the end it is the first one again.
    running: &'a mut Invocation,
    callers: Vec<Invocation>,
    has_left_first_frame: bool,
}

/// How a step has ended well.
enum Progress {
    Completed(Completion),
    /// Its call has begun.
    Calls(Box<Invocation>),
}

/// Why the interpreter leaves the frame at hand.
enum Exit {
    Call(Box<Invocation>),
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
            self.running.abandon(self.session);
        }
        while self.return_to_caller().is_some() {
            self.running.abandon(self.session);
        }
    }
}

impl<'a> Interpreter<'a> {
    fn new(
        programs: &'a ProgramCache,
        session: &'a mut State,
        running: &'a mut Invocation,
        out: &'a mut dyn Output,
        role: Role,
    ) -> Self {
        let canceller = session.canceller.clone();
        Self { programs, session, out, canceller, role, running, callers: Vec::new(), has_left_first_frame: false }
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
                    callee.frame.called_from(&self.running.frame);
                    self.callers.push(mem::replace(self.running, *callee));
                    continue;
                }
                Exit::Throw(error) if !self.callers.is_empty() => {
                    self.running.abandon(self.session);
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
                    self.running.frame.place = StatementPlace::default();
                    Box::pin(self.fail(error)).await;
                }
                return end;
            };
            if let Some(error) = callee.hand_back(end.status, end.outputs, &mut self.running.frame).err().or(end.error)
            {
                pending = Box::pin(self.fail(error)).await;
            }
            self.done(DoneKind::Call(end.status), None, end.status.is_none());
        }
    }

    /// Ends the frame at hand, and takes its results.
    fn leave(&mut self, status: Option<i32>) -> End {
        let error = self.running.leave(self.session).err();
        match status.map(|_| self.running.outputs()).transpose() {
            Ok(outputs) => End { status, outputs: outputs.unwrap_or_default(), error, cancelled: false },
            Err(error) => End { error: Some(error), ..End::default() },
        }
    }

    /// Makes the caller the frame at hand, if there is one, and gives the frame that it had called.
    fn return_to_caller(&mut self) -> Option<Invocation> {
        self.callers.pop().map(|caller| mem::replace(self.running, caller))
    }

    async fn run_frame(&mut self) -> Exit {
        let program = Arc::clone(&self.running.program);
        while let Some(instruction) = program.instructions.get(self.running.next) {
            if self.session.options.no_exec && !instruction.sets_no_exec() {
                self.running.next += 1;
                pause();
                continue;
            }
            if self.session.options.is_format_only && !instruction.runs_in_format_only(&program.declarations.variables)
            {
                self.running.next += 1;
                pause();
                if let Err(error) = self.describe(instruction, &program)
                    && let Some(exit) = Box::pin(self.fail(error)).await
                {
                    return exit;
                }
                continue;
            }
            let step = match instruction {
                Instruction::Step(step) => step,
                Instruction::Jump(target) => {
                    self.running.next = *target;
                    continue;
                }
            };
            self.running.frame.place = step.place;
            let exit = match self.attempt(step, &program).await {
                Some(Ok(Progress::Completed(completion))) => self.complete(step, completion),
                Some(Ok(Progress::Calls(callee))) => {
                    (self.session.last_error, self.running.next) = (0, self.running.next + 1);
                    Some(Exit::Call(callee))
                }
                Some(Err(error)) => Box::pin(self.step_failed(step, error)).await,
                None => Some(Box::pin(self.step_cancelled()).await),
            };
            if let Some(exit) = exit {
                return exit;
            }
        }
        Exit::Return(self.running.default_status(self.session.last_error))
    }

    /// Runs a step, and commits it if no transaction is open. `None` means that it was cancelled.
    async fn attempt(&mut self, step: &Step, program: &Program) -> Option<Result<Progress>> {
        let bound =
            match Bound::of(step, program, self.running.frame.home_schema(self.session), self.session, self.programs) {
                Ok(bound) => bound,
                Err(error) => return Some(Err(error)),
            };
        if self.session.options.implicit_transactions && bound.opens_transaction {
            self.session.begin_implicitly(self.out);
        }
        let mut cx = Context::new(self.session, &mut self.running.frame, self.out, self.programs, &Names, &bound.facts);
        let work = async {
            cx.pause().await?;
            if bound.facts.writes {
                cx.session.check_writable()?;
            }
            if step.command.is_some() || cx.session.notification.is_some() {
                return Box::pin(noticed::execute(step, &bound, &mut cx)).await;
            }
            bound.execute(&mut cx).await
        };
        let result = self.canceller.guard(work).await?;
        drop(cx);
        let result = result.and_then(|completion| match completion {
            Completion::Call(request) => call::begin(self.programs, self.session, &self.running.frame, *request)
                .map(|callee| Progress::Calls(Box::new(callee))),
            completion => Ok(Progress::Completed(completion)),
        });
        if result.is_err() && self.canceller.is_cancelled() {
            return None;
        }
        if let Some(refusal) = self.session.take_refusal() {
            if let Ok(Progress::Calls(callee)) = result {
                callee.abandon(self.session);
            }
            return Some(Err(refusal));
        }
        // A cancel does not reach what follows, so the client always learns how its transaction ended.
        Some(match result {
            Ok(Progress::Completed(Completion::Transact(command))) => {
                self.session.transact(command, self.out).await.map(|()| Progress::Completed(Completion::Quiet))
            }
            Ok(progress) => self.session.finish_statement().await.map(|()| progress),
            Err(error) => Err(error),
        })
    }

    fn complete(&mut self, step: &Step, completion: Completion) -> Option<Exit> {
        let mut next = self.running.next + 1;
        let (mut exit, mut last_error) = (None, 0);
        match completion {
            Completion::Rebind => return None,
            Completion::Quiet | Completion::Tested(true) => self.session.row_count = 0,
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
            Completion::Transact(_) | Completion::Call(_) => unreachable!("the attempt has carried these out"),
            Completion::Return(status) => {
                self.session.row_count = 1;
                exit =
                    Some(Exit::Return(status.unwrap_or_else(|| self.running.default_status(self.session.last_error))));
            }
        }
        self.session.last_error = last_error;
        self.running.next = next;
        exit
    }

    async fn step_failed(&mut self, step: &Step, error: SqlError) -> Option<Exit> {
        let mut error = self.session.take_refusal().unwrap_or(error);
        let in_dynamic_sql = self.running.call.is_some() && self.running.frame.module.is_none();
        let setting = Setting { in_transaction: self.session.transaction_count() > 0, in_dynamic_sql };
        error.effect = (step.effects.on_error)(&error, setting).unwrap_or(error.effect);
        if error.is(ErrorKind::Deadlock) {
            traces::report_deadlock(self.session);
        }
        self.session.undo_statement().await;
        self.running.next = match step.action {
            Action::Test { end, .. } => end,
            _ => self.running.next + 1,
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
        self.out.done(Done { kind, rows, failed, in_procedure: self.running.call.is_some() });
    }
}
