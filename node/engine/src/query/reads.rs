//! The locks that a statement takes on its tables before it takes its snapshot.

use duologue_tsql::ast::IsolationLevel;
use duologue_values::Result;
use futures_util::future::LocalBoxFuture;

use super::context::Context;

/// A table that a statement reads, with its hints. Each step gives `false` if the statement must be bound again.
pub(crate) trait TableRead: Send + Sync {
    fn takes_locks(&self, level: IsolationLevel) -> Result<bool>;

    /// Waits for whoever is in the way of a lock on the whole table.
    fn await_table_lock<'a>(&'a self, cx: &'a mut Context<'_>) -> LocalBoxFuture<'a, Result<bool>>;

    /// Keeps its definition from changing until the transaction ends.
    fn lock_definition<'a>(&'a self, cx: &'a mut Context<'_>) -> LocalBoxFuture<'a, Result<bool>>;
}

/// Takes the statement's snapshot, once the definitions of the tables that it reads under locks are locked. `false`
/// means that the plan does not fit that snapshot, and must be bound again.
pub(crate) async fn begin_reading(reads: &[Box<dyn TableRead>], cx: &mut Context<'_>) -> Result<bool> {
    let level = cx.session.options.isolation;
    for read in reads {
        if read.takes_locks(level)? && !read.await_table_lock(cx).await? {
            return Ok(false);
        }
    }
    for read in reads {
        if read.takes_locks(level)? && !read.lock_definition(cx).await? {
            return Ok(false);
        }
    }
    cx.view();
    Ok(cx.plan_is_current())
}
