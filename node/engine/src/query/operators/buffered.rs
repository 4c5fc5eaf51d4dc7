//! The cursor of a source that makes all of its rows at once, as a function or a procedure does.

use duologue_governor::{Bulk, Rest};
use duologue_values::Result;

use crate::query::context::Context;
use crate::query::{Cursor, Next, Row, Rows};

pub(crate) trait AllAtOnce {
    async fn all_rows(&self, cx: &mut Context<'_>) -> Result<Bulk<Vec<Row>>>;
}

pub(crate) fn open_buffered<'p>(source: &'p impl AllAtOnce) -> Rows<'p> {
    Box::new(Buffered { source, rows: None })
}

struct Buffered<'p, S> {
    source: &'p S,
    /// `None` until the source has run.
    rows: Option<Rest<std::vec::IntoIter<Row>>>,
}

impl<S: AllAtOnce> Cursor for Buffered<'_, S> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            if self.rows.is_none() {
                self.rows = Some(Box::pin(self.source.all_rows(cx)).await?.into_iter());
            }
            cx.pause().await?;
            Ok(self.rows.as_mut().and_then(Iterator::next))
        })
    }
}
