//! The hash join. The right side is buffered, by the values that ON equates if there are any, and the left side streams past it.

use duologue_governor::{Bulk, Rehash};
use duologue_tsql::ast::JoinKind;
use duologue_values::{Result, Value};
use foldhash::HashMap;

use crate::query::context::Context;
use crate::query::expr::key::{Key, RowKey};
use crate::query::expr::predicate::Predicate;
use crate::query::{Cursor, Next, Relation, Row, Rows};

pub(crate) struct Side {
    pub relation: Box<dyn Relation>,
    pub width: usize,
    /// Over a row of this side alone. Rows match only if the keys of both sides are equal.
    pub keys: Vec<Key>,
}

pub(crate) struct Join {
    left: Side,
    right: Side,
    /// Whether a row without a match is kept, with NULLs for the other side.
    keeps_left: bool,
    keeps_right: bool,
    on: Option<Predicate>,
}

impl Join {
    pub fn new(kind: JoinKind, left: Side, right: Side, on: Option<Predicate>) -> Self {
        let keeps_left = matches!(kind, JoinKind::Left | JoinKind::Full);
        let keeps_right = matches!(kind, JoinKind::Right | JoinKind::Full);
        Self { left, right, keeps_left, keeps_right, on }
    }
}

impl Relation for Join {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Joining {
            plan: self,
            left: Some(self.left.relation.open(cx)?),
            right: Some(self.right.relation.open(cx)?),
            buffered: Bulk::default(),
            ends_by_key: Bulk::default(),
            probe: None,
        }))
    }
}

struct Joining<'p> {
    plan: &'p Join,
    /// Each is `None` once it has been read.
    left: Option<Rows<'p>>,
    right: Option<Rows<'p>>,
    buffered: Bulk<Vec<Buffered>>,
    /// The first and last of the buffered rows that have a key.
    ends_by_key: Bulk<HashMap<RowKey, (usize, usize)>>,
    probe: Option<Probe>,
}

struct Buffered {
    row: Row,
    next_with_key: Option<usize>,
    matched: bool,
}

/// A left row on its way through the right rows that have its key.
struct Probe {
    row: Row,
    candidate: Option<usize>,
    matched: bool,
}

impl Joining<'_> {
    async fn buffer(&mut self, mut right: Rows<'_>, cx: &mut Context<'_>) -> Result<()> {
        while let Some(row) = right.next(cx).await? {
            let place = self.buffered.len();
            let key = cx.key_unless_null(&self.plan.right.keys, &row).await?;
            self.buffered.push(Buffered { row, next_with_key: None, matched: false });
            let Some(key) = key else { continue };
            self.ends_by_key.make_room()?;
            let (_, last) = self.ends_by_key.entry(key).or_insert((place, place));
            if *last != place {
                self.buffered[*last].next_with_key = Some(place);
                *last = place;
            }
        }
        Ok(())
    }

    /// The next joined row for the left row at hand.
    async fn advance(&mut self, cx: &mut Context<'_>) -> Result<Option<Row>> {
        let Some(mut probe) = self.probe.take() else { return Ok(None) };
        while let Some(place) = probe.candidate {
            cx.pause().await?;
            let candidate = &mut self.buffered[place];
            probe.candidate = candidate.next_with_key;
            let joined = [probe.row.as_slice(), &candidate.row].concat();
            if let Some(on) = &self.plan.on
                && cx.eval(on, &joined).await? != Some(true)
            {
                continue;
            }
            (probe.matched, candidate.matched) = (true, true);
            self.probe = Some(probe);
            return Ok(Some(joined));
        }
        if probe.matched || !self.plan.keeps_left {
            return Ok(None);
        }
        probe.row.resize(self.plan.left.width + self.plan.right.width, Value::Null);
        Ok(Some(probe.row))
    }

    async fn unmatched_right(&mut self, cx: &mut Context<'_>) -> Result<Option<Row>> {
        while self.plan.keeps_right
            && let Some(Buffered { row, matched, .. }) = self.buffered.pop()
        {
            cx.pause().await?;
            if !matched {
                return Ok(Some(std::iter::repeat_n(Value::Null, self.plan.left.width).chain(row).collect()));
            }
        }
        Ok(None)
    }
}

impl Cursor for Joining<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            if let Some(right) = self.right.take() {
                self.buffer(right, cx).await?;
            }
            loop {
                if let Some(joined) = self.advance(cx).await? {
                    return Ok(Some(joined));
                }
                let Some(left) = &mut self.left else { return self.unmatched_right(cx).await };
                let Some(row) = left.next(cx).await? else {
                    self.left = None;
                    continue;
                };
                let key = cx.key_unless_null(&self.plan.left.keys, &row).await?;
                let candidate = key.and_then(|key| self.ends_by_key.get(&key)).map(|(first, _)| *first);
                self.probe = Some(Probe { row, candidate, matched: false });
            }
        })
    }
}
