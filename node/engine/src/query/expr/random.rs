//! RAND. As in SQL Server, each call without a seed has one value for the whole of its statement.

use std::sync::atomic::{AtomicI64, Ordering};

use duologue_tsql::ast;
use duologue_values::{Result, SqlType, Value};

use super::Expr;
use super::call::check_arity;
use super::session_function::SessionFunction;
use super::typed::{Shape, Typed};
use crate::query::binder::Binder;
use crate::query::context::Context;

static SEEDED: SessionFunction = SessionFunction::new("RAND", SqlType::Float, |cx, arguments| {
    Ok(arguments[0].as_int().map_or(Value::Null, |seed| {
        cx.session.random.seed(seed);
        Value::Float(cx.session.random.next())
    }))
})
.drawing();

/// Its argument tells the calls of one statement apart.
static UNSEEDED: SessionFunction = SessionFunction::new("RAND()", SqlType::Float, |cx, arguments| {
    Ok(Value::Float(draw(cx, arguments[0].as_int().unwrap_or_default())))
});

fn draw(cx: &Context<'_>, call: i64) -> f64 {
    *cx.draws.borrow_mut().entry(call).or_insert_with(|| cx.session.random.next())
}

impl Binder<'_> {
    pub(super) fn random(&mut self, arguments: &[ast::Expr]) -> Result<Typed> {
        static CALLS: AtomicI64 = AtomicI64::new(0);
        check_arity("RAND", arguments, 0..=1)?;
        let (function, argument) = match arguments.first() {
            Some(seed) => (&SEEDED, self.expr(seed)?.implicitly(SqlType::Int)?),
            None => (&UNSEEDED, Expr::Constant(CALLS.fetch_add(1, Ordering::Relaxed).into())),
        };
        Ok(Typed { expr: Expr::SessionFunction(function, vec![argument]), shape: Shape::new(SqlType::Float) })
    }
}
