//! ORDER BY and DISTINCT. Both compare rows by their encoded keys.

use std::collections::BTreeMap;

use duologue_governor::{Bulk, Rehash};
use duologue_values::Result;
use foldhash::HashSet;

use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::key::{Key, RowKey};
use crate::query::{Cursor, Next, Relation, Row, Rows};

pub(crate) struct Sort {
    pub input: Box<dyn Relation>,
    pub keys: Vec<Key>,
    /// Unless it is empty, it adds up to the most rows that will be read: no others are kept.
    pub bound: Vec<Expr>,
}

impl Relation for Sort {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        let input = Some(self.input.open(cx)?);
        Ok(Box::new(Sorting { plan: self, input, sorted: Bulk::default() }))
    }
}

struct Sorting<'p> {
    plan: &'p Sort,
    /// `None` once it has been read.
    input: Option<Rows<'p>>,
    /// A tree, because it spreads the work over the rows, where one call to sort them all could not yield.
    sorted: Bulk<BTreeMap<RowKey, Row>>,
}

impl Sorting<'_> {
    async fn read(&mut self, mut input: Rows<'_>, cx: &mut Context<'_>) -> Result<()> {
        let mut limit = if self.plan.bound.is_empty() { u64::MAX } else { 0 };
        for count in &self.plan.bound {
            limit = limit.saturating_add(cx.row_limit(count).await?);
        }
        let mut arrival = 0u64;
        while let Some(row) = input.next(cx).await? {
            let key = cx.key(&self.plan.keys, &row).await?.numbered(arrival);
            arrival += 1;
            self.sorted.insert(key, row);
            if arrival > limit {
                self.sorted.pop_last();
            }
        }
        Ok(())
    }
}

impl Cursor for Sorting<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            if let Some(input) = self.input.take() {
                self.read(input, cx).await?;
            }
            cx.pause().await?;
            Ok(self.sorted.pop_first().map(|(_, row)| row))
        })
    }
}

pub(crate) struct Distinct {
    pub input: Box<dyn Relation>,
    pub keys: Vec<Key>,
}

impl Relation for Distinct {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        let input = self.input.open(cx)?;
        Ok(Box::new(Deduplicating { input, keys: &self.keys, seen: Bulk::default() }))
    }
}

struct Deduplicating<'p> {
    input: Rows<'p>,
    keys: &'p [Key],
    seen: Bulk<HashSet<RowKey>>,
}

impl Cursor for Deduplicating<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            while let Some(row) = self.input.next(cx).await? {
                let key = cx.key(self.keys, &row).await?;
                self.seen.make_room()?;
                if self.seen.insert(key) {
                    return Ok(Some(row));
                }
            }
            Ok(None)
        })
    }
}
