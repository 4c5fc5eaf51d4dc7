//! Queries, as trees of operators that pull rows from one another.
//!
//! A [`Relation`] is an operator as it is planned, shared by all sessions; opening it gives a [`Cursor`] for one run.
//! `select` and `from` bind a query to a [`Draft`] of what it means, `plan` chooses the operators for that, and
//! `operators` has them. The [`Binder`](binder::Binder) holds the names in sight, and the [`Context`] what a run can reach.
//!
//! Three small traits reach up to the layers above: `resolver` for tables, views and system functions, `reads` for the
//! locks of tables, and `routines` for calls of other T-SQL.

pub(crate) mod access;
pub(crate) mod binder;
mod browse;
pub(crate) mod computed;
pub(crate) mod context;
pub(crate) mod delivery;
mod expansion;
pub(crate) mod expr;
pub(crate) mod from;
pub(crate) mod function;
pub(crate) mod json;
pub(crate) mod operators;
mod pivot;
mod plan;
pub(crate) mod reads;
pub(crate) mod resolver;
pub(crate) mod routines;
pub(crate) mod select;
pub(crate) mod sequence;
mod target;
mod transition;
pub(crate) mod xml;

use std::sync::Arc;

use access::{Ordered, Reach, Restriction};
use context::Context;
use duologue_tsql::ast::CompareOp;
use duologue_values::{Result, Value};
use expr::Expr;
use expr::predicate::Predicate;
use futures_util::future::LocalBoxFuture;

pub(crate) type Row = Vec<Value>;

/// An open operator. It borrows from its plan.
pub(crate) type Rows<'p> = Box<dyn Cursor + 'p>;

/// The next row of a cursor, or `None` at its end.
pub(crate) type Next<'a> = LocalBoxFuture<'a, Result<Option<Row>>>;

pub(crate) trait Relation: Send + Sync {
    /// Starts a run. Work that takes long, or may wait, belongs in the cursor.
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>>;

    /// Says that only rows in which `column` equals `value` are wanted. The relation is free to ignore it, since a
    /// filter above checks again. `value` reads no column of the row and never suspends.
    fn narrow(&mut self, _column: usize, _value: &Expr) {}

    /// Like `narrow`, for ranges too.
    fn restrict(&mut self, restriction: &Restriction) {
        if restriction.op == CompareOp::Equal {
            self.narrow(restriction.column, &restriction.value);
        }
    }

    /// Offers a condition over its own columns, which may hold subqueries. A source that keeps it gives only rows that
    /// pass; one that hands it back gets a filter above it.
    fn filter(&mut self, condition: Predicate) -> Option<Predicate> {
        Some(condition)
    }

    /// What it would read if each of these columns were held to one value.
    fn reach(&self, _equal: &[usize]) -> Reach {
        Reach::Everything
    }

    /// Asks for rows in this order, which spares a sort. True is a promise.
    fn order(&mut self, _wanted: &[Ordered]) -> bool {
        false
    }

    /// Whether it locks the rows that it gives, so that none should be read needlessly.
    fn locks(&self) -> bool {
        false
    }

    /// Whether it is always one row of no columns, and so need not be opened.
    fn is_unit(&self) -> bool {
        false
    }
}

/// One that is planned already, and read from several places.
impl Relation for Arc<dyn Relation> {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        (**self).open(cx)
    }
}

pub(crate) trait Cursor {
    /// Not called again once it has given `None` or an error. Whatever produces rows, as against passing them on,
    /// calls [`Context::pause`] for each, so that the query yields and can be cancelled.
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a>;

    /// The `@@ROWCOUNT` of the statement that has read it to its end, if that is not the number of its rows.
    fn row_count(&self) -> Option<u64> {
        None
    }
}

/// The cursor of a source that never waits.
pub(crate) fn iterate<'p>(rows: impl Iterator<Item = Result<Row>> + 'p) -> Rows<'p> {
    Box::new(Iterating(rows))
}

struct Iterating<I>(I);

impl<I: Iterator<Item = Result<Row>>> Cursor for Iterating<I> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            cx.pause().await?;
            self.0.next().transpose()
        })
    }
}
