//! CROSS APPLY and OUTER APPLY. The right side is opened for each left row, and reads it as a subquery would.

use duologue_values::{Result, Value};

use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::{Cursor, Next, Relation, Row, Rows};

pub(crate) struct Apply {
    pub left: Box<dyn Relation>,
    pub right: Box<dyn Relation>,
    /// Over the left row. The right side reads them as `Expr::Outer`.
    pub arguments: Vec<Expr>,
    /// For OUTER APPLY, how many NULLs stand in when the right side has no row.
    pub padding: Option<usize>,
}

impl Relation for Apply {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Applying { plan: self, left: self.left.open(cx)?, current: None }))
    }
}

struct Applying<'p> {
    plan: &'p Apply,
    left: Rows<'p>,
    current: Option<Application<'p>>,
}

struct Application<'p> {
    row: Row,
    arguments: Vec<Value>,
    right: Rows<'p>,
    matched: bool,
}

impl Cursor for Applying<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            loop {
                if let Some(mut current) = self.current.take() {
                    cx.subqueries.swap_arguments(&mut current.arguments);
                    let right = current.right.next(cx).await;
                    cx.subqueries.swap_arguments(&mut current.arguments);
                    if let Some(right) = right? {
                        let joined = current.row.iter().cloned().chain(right).collect();
                        self.current = Some(Application { matched: true, ..current });
                        return Ok(Some(joined));
                    }
                    if let Some(padding) = self.plan.padding.filter(|_| !current.matched) {
                        current.row.extend(std::iter::repeat_n(Value::Null, padding));
                        return Ok(Some(current.row));
                    }
                }
                let Some(row) = self.left.next(cx).await? else { return Ok(None) };
                let mut arguments = cx.eval_all(&self.plan.arguments, &row).await?;
                cx.subqueries.swap_arguments(&mut arguments);
                let right = self.plan.right.open(cx);
                cx.subqueries.swap_arguments(&mut arguments);
                self.current = Some(Application { row, arguments, right: right?, matched: false });
            }
        })
    }
}
