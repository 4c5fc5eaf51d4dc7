//! How a system procedure is written down.

use duologue_values::{Result, SqlType, Value};
use futures_util::future::LocalBoxFuture;

use crate::output::{Column, Done, DoneKind};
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
    /// A CREATE PROCEDURE. It runs in the caller's database, with the caller's rights.
    Script(&'static str),
}

pub(super) fn send_result(cx: &mut Context<'_>, columns: &[(&str, SqlType)], rows: impl Iterator<Item = Vec<Value>>) {
    cx.session.has_news = true;
    let columns: Vec<_> = columns.iter().map(|&(name, ty)| Column::new(name, ty, true)).collect();
    cx.out.columns(&columns);
    let mut count = 0;
    for row in rows {
        cx.out.row(&row);
        count += 1;
    }
    let rows = (!cx.session.options.no_count).then_some(count);
    cx.out.done(Done { kind: DoneKind::Select, rows, failed: false, in_procedure: true });
}

/// A call as its event shows it. An argument that is not text is shown as NULL.
pub(super) fn call_text(procedure: &str, arguments: &[Value]) -> String {
    let written = |argument: &Value| {
        argument.as_str().map_or("NULL".to_owned(), |text| format!("N'{}'", text.replace('\'', "''")))
    };
    format!("EXEC {procedure} {}", arguments.iter().map(written).collect::<Vec<_>>().join(", "))
}
