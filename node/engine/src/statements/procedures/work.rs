//! How a system procedure is written down.

use duologue_values::{Result, Value};
use futures_util::future::LocalBoxFuture;

use crate::query::context::Context;

/// Takes the parameters' values, in order, and gives the return status. It runs as one statement.
///
/// It sets its `n`th parameter, if that is an OUTPUT, with `cx.set_variable(Slot(n), ..)`. One that writes calls
/// `cx.session.check_writable()` first.
pub(crate) type Body = for<'a> fn(&'a mut Context<'_>, Vec<Value>) -> LocalBoxFuture<'a, Result<i32>>;

pub(crate) enum Work {
    /// Its first two arguments are a batch and that batch's parameters.
    ExecuteSql,
    /// `parameters` is written as in CREATE PROCEDURE: `@name sysname, @mode int = 1, @result int = NULL OUTPUT`.
    Native { parameters: &'static str, body: Body },
}
