//! The cursor of a source that makes all of its rows at once, as a function or a procedure does.

use duologue_values::Result;

use super::{Cursor, Next, Row, Rows};
use crate::run::{Allowance, Context};

pub(crate) trait AllAtOnce {
    /// Makes the rows and charges them to `memory`.
    async fn all_rows(&self, cx: &mut Context<'_>, memory: &mut Allowance) -> Result<Vec<Row>>;
}

pub(crate) fn open_buffered<'p>(source: &'p impl AllAtOnce, cx: &mut Context<'_>) -> Rows<'p> {
    Box::new(Buffered { source, rows: None, memory: cx.allowance() })
}

struct Buffered<'p, S> {
    source: &'p S,
    /// `None` until the source has run.
    rows: Option<std::vec::IntoIter<Row>>,
    memory: Allowance,
}

impl<S: AllAtOnce> Cursor for Buffered<'_, S> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            if self.rows.is_none() {
                self.rows = Some(Box::pin(self.source.all_rows(cx, &mut self.memory)).await?.into_iter());
            }
            cx.pause().await?;
            Ok(self.rows.as_mut().and_then(Iterator::next))
        })
    }
}
