//! Operators that hold no rows: VALUES, WHERE and the select list.

use duologue_values::Result;

use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::predicate::Predicate;
use crate::query::{Cursor, Next, Relation, Rows};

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

pub(crate) struct Filter {
    pub input: Box<dyn Relation>,
    pub predicate: Predicate,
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

/// The first row in which a column is not NULL.
pub(crate) struct FirstValue {
    pub input: Box<dyn Relation>,
    pub column: usize,
}

impl Relation for FirstValue {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Seeking { input: Some(self.input.open(cx)?), column: self.column }))
    }
}

struct Seeking<'p> {
    /// `None` once it has been read.
    input: Option<Rows<'p>>,
    column: usize,
}

impl Cursor for Seeking<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let Some(mut input) = self.input.take() else { return Ok(None) };
            while let Some(row) = input.next(cx).await? {
                if !row[self.column].is_null() {
                    return Ok(Some(row));
                }
            }
            Ok(None)
        })
    }
}

pub(crate) struct Project {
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
