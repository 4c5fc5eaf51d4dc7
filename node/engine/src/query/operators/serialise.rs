//! All the rows of a query as one value, for FOR JSON and FOR XML.

use duologue_values::{Result, Value, sized};

use crate::query::context::Context;
use crate::query::{Cursor, Next, Relation, Row, Rows};

/// Some values take several times their size once they are written out.
const GROWTH_BY_ESCAPES: usize = 2;

/// How rows are written, as settled when the query is bound.
pub(crate) trait Format: Send + Sync {
    fn begin(&self) -> impl Document;
}

/// The text of one run.
pub(crate) trait Document: Send {
    fn add(&mut self, row: Row) -> Result<()>;

    fn bytes(&self) -> usize;

    /// NULL if there was no row.
    fn into_value(self) -> Result<Value>;
}

pub(crate) struct Serialise<F> {
    pub input: Box<dyn Relation>,
    pub format: F,
    /// Whether an input of no rows gives a NULL, rather than no row.
    pub gives_null: bool,
    /// Whether it is a whole SELECT statement, which counts the rows that were written.
    pub is_statement: bool,
}

impl<F: Format> Relation for Serialise<F> {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Serialising { plan: self, input: Some(self.input.open(cx)?), written: 0 }))
    }
}

struct Serialising<'p, F> {
    plan: &'p Serialise<F>,
    input: Option<Rows<'p>>,
    written: u64,
}

impl<F: Format> Cursor for Serialising<'_, F> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let Some(mut input) = self.input.take() else { return Ok(None) };
            let mut document = self.plan.format.begin();
            while let Some(row) = input.next(cx).await? {
                sized(Value::size_of_all(&row), GROWTH_BY_ESCAPES, || document.add(row))?;
                self.written += 1;
            }
            let value = sized(document.bytes(), 1, || document.into_value())?;
            Ok((self.plan.gives_null || !value.is_null()).then(|| vec![value]))
        })
    }

    fn row_count(&self) -> Option<u64> {
        self.plan.is_statement.then_some(self.written)
    }
}
