//! The computed columns that a table does not store, which are worked out as its rows are read.

use duologue_values::{Result, Value};

use super::binder::Binder;
use super::binder::scope::{Field, Scope, Watch};
use super::context::Context;
use super::expr::Expr;
use super::{Cursor, Next, Rows};
use crate::catalog::syntax;
use crate::catalog::table::Table;

#[derive(Default)]
pub(crate) struct Unstored(Vec<(usize, Expr, Watch)>);

impl Binder<'_> {
    /// `fields` are the table's columns, as the statement sees them. Names must mean what they do in the table.
    pub fn unstored(&mut self, table: &Table, fields: &mut [Field]) -> Result<Unstored> {
        let (mut formulas, columns_named) = (Vec::new(), self.columns_named);
        for (place, column) in table.columns.iter().enumerate() {
            if let Some(computed) = column.computed.as_ref().filter(|_| !table.stores(column)) {
                let (tree, scope) = (syntax::expression(&computed.text)?, Scope::new(Field::all_of(table)));
                let value = self.in_scope(scope, |binder| binder.expr(&tree))?.0.implicitly(column.ty)?;
                formulas.push((place, value, fields[place].watch()));
            }
        }
        self.columns_named = columns_named;
        Ok(Unstored(formulas))
    }
}

impl Unstored {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fills in those that the statement names, and whose places `is_due` picks. Any other might fail needlessly.
    pub async fn fill(&self, cx: &mut Context<'_>, row: &mut [Value], is_due: impl Fn(usize) -> bool) -> Result<()> {
        for (place, formula, _) in self.0.iter().filter(|(place, _, watch)| watch.is_named() && is_due(*place)) {
            let _calendar = cx.session.with_default_calendar();
            row[*place] = Box::pin(cx.eval(formula, row)).await?;
        }
        Ok(())
    }

    pub fn over<'p>(&'p self, rows: Rows<'p>) -> Rows<'p> {
        if self.is_empty() { rows } else { Box::new(Filling(self, rows)) }
    }
}

struct Filling<'p>(&'p Unstored, Rows<'p>);

impl Cursor for Filling<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let Some(mut row) = self.1.next(cx).await? else { return Ok(None) };
            self.0.fill(cx, &mut row, |_| true).await.map(|()| Some(row))
        })
    }
}
