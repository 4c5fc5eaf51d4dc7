//! `CURSOR_STATUS`.

use duologue_txn::names::fold;
use duologue_values::{ErrorKind, Result, Value};

use crate::query::context::Context;

pub(super) fn status(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let text = |place: usize| arguments.get(place).and_then(Value::as_str).unwrap_or_default();
    let (name, locals) = (text(1), cx.frame.cursors.existing());
    let (references, if_missing) = match fold(text(0)) {
        kind if kind == fold("global") => (Some(&cx.session.cursors.global), -3),
        kind if kind == fold("local") => (locals.map(|locals| &locals.names), -3),
        kind if kind == fold("variable") => {
            let is_declared = cx.frame.declarations.variables.is_cursor(name);
            (locals.map(|locals| &locals.variables), if is_declared { -2 } else { -3 })
        }
        _ => {
            let message = "The first argument of CURSOR_STATUS must be 'local', 'global' or 'variable'.";
            return Err(ErrorKind::BadCursorArgument.with(message));
        }
    };
    let Some(cursor) = references.and_then(|references| references.get(&fold(name))) else {
        return Ok(Value::Int(if_missing));
    };
    Ok(Value::Int(match &*cursor.rows.borrow() {
        None => -1,
        Some(rows) if rows.count() == 0 && cursor.definition.counts_rows => 0,
        Some(_) => 1,
    }))
}
