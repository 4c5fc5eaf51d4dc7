//! Operators that hold no rows: VALUES, WHERE, the select list and TOP.

use duologue_values::{ErrorKind, Result};

use super::{Cursor, Next, Relation, Rows};
use crate::expr::{Expr, Predicate};
use crate::run::Context;

/// Rows that are written out. A SELECT without FROM reads one row of no columns.
pub(crate) struct Values(pub Vec<Vec<Expr>>);

impl Relation for Values {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Listing(self.0.iter())))
    }

    fn is_unit(&self) -> bool {
        matches!(self.0.as_slice(), [row] if row.is_empty())
    }
}

struct Listing<'p>(std::slice::Iter<'p, Vec<Expr>>);

impl Cursor for Listing<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let Some(items) = self.0.next() else { return Ok(None) };
            cx.pause().await?;
            cx.eval_all(items, &[]).await.map(Some)
        })
    }
}

pub(super) struct Filter {
    input: Box<dyn Relation>,
    predicate: Predicate,
}

impl Filter {
    pub fn new(mut input: Box<dyn Relation>, predicate: Predicate) -> Self {
        for (column, value) in predicate.pinned_columns() {
            input.narrow(column, value);
        }
        Self { input, predicate }
    }
}

impl Relation for Filter {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Filtering { input: self.input.open(cx)?, predicate: &self.predicate }))
    }
}

struct Filtering<'p> {
    input: Rows<'p>,
    predicate: &'p Predicate,
}

impl Cursor for Filtering<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            while let Some(row) = self.input.next(cx).await? {
                if cx.eval(self.predicate, &row).await? == Some(true) {
                    return Ok(Some(row));
                }
            }
            Ok(None)
        })
    }
}

pub(super) struct Project {
    pub input: Box<dyn Relation>,
    pub items: Vec<Expr>,
}

impl Relation for Project {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Projecting { input: self.input.open(cx)?, items: &self.items }))
    }
}

struct Projecting<'p> {
    input: Rows<'p>,
    items: &'p [Expr],
}

impl Cursor for Projecting<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let Some(row) = self.input.next(cx).await? else { return Ok(None) };
            cx.eval_all(self.items, &row).await.map(Some)
        })
    }
}

pub(super) struct Top {
    pub input: Box<dyn Relation>,
    /// A `bigint`.
    pub count: Expr,
}

impl Relation for Top {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Limiting { input: self.input.open(cx)?, count: &self.count, left: None }))
    }
}

struct Limiting<'p> {
    input: Rows<'p>,
    count: &'p Expr,
    left: Option<u64>,
}

impl Cursor for Limiting<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let left = match self.left {
                Some(left) => left,
                None => cx.row_limit(self.count).await?,
            };
            let Some(left) = left.checked_sub(1) else { return Ok(None) };
            self.left = Some(left);
            self.input.next(cx).await
        })
    }
}

impl Context<'_> {
    /// The value of a TOP clause that [`Binder::row_limit`](crate::binder::Binder::row_limit) has bound.
    pub async fn row_limit(&mut self, count: &Expr) -> Result<u64> {
        let count = self.eval(count, &[]).await?.as_int().and_then(|count| u64::try_from(count).ok());
        count.ok_or_else(|| ErrorKind::BadTopValue.with("TOP needs a number that is neither NULL nor negative."))
    }
}
