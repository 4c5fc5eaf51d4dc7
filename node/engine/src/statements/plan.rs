//! A statement that is bound and ready to run, in any session, and how a run ends.

use duologue_values::Result;
use futures_util::future::LocalBoxFuture;

use crate::output::DoneKind;
use crate::query::context::Context;
use crate::query::delivery::Assignment;
use crate::query::expr::predicate::Predicate;
use crate::query::routines::CallRequest;
use crate::state::transaction::Command;

/// What loops are mostly made of runs in place. The future of any other plan is boxed, which keeps the interpreter's small.
pub(crate) enum Plan {
    Pass,
    /// The condition of an IF or WHILE.
    Test(Predicate),
    Assign(Assignment),
    Other(Box<dyn Run>),
}

pub(crate) trait Run: Send + Sync {
    fn run<'a>(&'a self, cx: &'a mut Context<'_>) -> LocalBoxFuture<'a, Result<Completion>>;
}

/// How a statement ended well, and what is left for the interpreter to do.
pub(crate) enum Completion {
    /// `@@ROWCOUNT` becomes 0.
    Quiet,
    /// `@@ROWCOUNT` becomes 1.
    Assigned,
    /// It returned or changed so many rows, which the client is told.
    Rows(DoneKind, u64),
    Tested(bool),
    Transact(Command),
    Call(Box<CallRequest>),
    /// With its status, if it names one.
    Return(Option<i32>),
    /// `@@ERROR` becomes this number, though nothing has failed.
    Flagged(i32),
    /// It has done nothing, and is to be bound and run again.
    Rebind,
}

impl From<()> for Completion {
    fn from((): ()) -> Self {
        Self::Quiet
    }
}

impl<T, F, C> Run for (T, F)
where
    T: Send + Sync,
    F: AsyncFn(&T, &mut Context<'_>) -> Result<C> + Send + Sync,
    C: Into<Completion>,
{
    fn run<'a>(&'a self, cx: &'a mut Context<'_>) -> LocalBoxFuture<'a, Result<Completion>> {
        Box::pin(async move { (self.1)(&self.0, cx).await.map(Into::into) })
    }
}

impl Plan {
    /// `bound` is all that binding has worked out. Each run gives it to `run`.
    pub fn new<T: Send + Sync + 'static, C: Into<Completion>>(
        bound: T,
        run: impl AsyncFn(&T, &mut Context<'_>) -> Result<C> + Send + Sync + 'static,
    ) -> Self {
        Self::Other(Box::new((bound, run)))
    }

    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        match self {
            Self::Pass => Ok(Completion::Quiet),
            Self::Test(condition) => Ok(Completion::Tested(cx.eval(condition, &[]).await? == Some(true))),
            Self::Assign(assignment) => assignment.execute(cx, &[]).await.map(|()| Completion::Assigned),
            Self::Other(plan) => plan.run(cx).await,
        }
    }
}
