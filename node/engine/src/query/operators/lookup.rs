//! The join that seeks its right side for each left row, and the spool that stands in for a missing index.

use std::sync::Arc;

use duologue_governor::{Bulk, Rehash, can_afford};
use duologue_values::{Result, Value};
use foldhash::HashMap;

use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::key::{Key, RowKey};
use crate::query::expr::predicate::Predicate;
use crate::query::{Cursor, Next, Relation, Row, Rows, iterate};

/// What a statement's operators keep outside their cursors, by the ids that the binder gave them.
#[derive(Default)]
pub(crate) struct Scratch {
    probes: Vec<Value>,
    spools: Vec<Spooled>,
    /// Of each recursion, the rows that its last step gave.
    pub(crate) levels: Vec<SharedRows>,
}

impl Scratch {
    pub fn probe(&self, id: usize) -> &Value {
        &self.probes[id]
    }
}

pub(crate) fn slot<T: Default>(slots: &mut Vec<T>, id: usize) -> &mut T {
    if slots.len() <= id {
        slots.resize_with(id + 1, T::default);
    }
    &mut slots[id]
}

pub(crate) type SharedRows = Arc<Bulk<Vec<Row>>>;

pub(crate) fn replay<'p>(rows: SharedRows) -> Rows<'p> {
    iterate((0..rows.len()).map(move |place| Ok(rows[place].clone())))
}

pub(crate) struct Lookup {
    pub left: Box<dyn Relation>,
    pub right: Box<dyn Relation>,
    /// Over the left row. The right side holds something equal to each, which it reads as `Expr::Probe`.
    pub probes: Vec<(usize, Expr)>,
    /// Over the joined row.
    pub on: Option<Predicate>,
    /// For a left join, how many NULLs stand in when nothing matches.
    pub padding: Option<usize>,
}

impl Relation for Lookup {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(LookingUp {
            plan: self,
            left: self.left.open(cx)?,
            row: Row::new(),
            right: None,
            unmatched: false,
        }))
    }
}

struct LookingUp<'p> {
    plan: &'p Lookup,
    left: Rows<'p>,
    row: Row,
    right: Option<Rows<'p>>,
    unmatched: bool,
}

impl Lookup {
    /// `None` if a probe is NULL, and so equals nothing.
    async fn seek(&self, cx: &mut Context<'_>, row: &[Value]) -> Result<Option<Rows<'_>>> {
        for (id, value) in &self.probes {
            match cx.eval(value, row).await? {
                Value::Null => return Ok(None),
                value => *slot(&mut cx.subqueries.scratch.probes, *id) = value,
            }
        }
        self.right.open(cx).map(Some)
    }
}

impl Cursor for LookingUp<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            loop {
                while let Some(rows) = &mut self.right
                    && let Some(right) = rows.next(cx).await?
                {
                    let joined: Row = self.row.iter().cloned().chain(right).collect();
                    if let Some(on) = &self.plan.on
                        && cx.eval(on, &joined).await? != Some(true)
                    {
                        continue;
                    }
                    self.unmatched = false;
                    return Ok(Some(joined));
                }
                self.right = None;
                if let Some(padding) = self.plan.padding.filter(|_| self.unmatched) {
                    self.unmatched = false;
                    return Ok(Some(self.row.drain(..).chain(std::iter::repeat_n(Value::Null, padding)).collect()));
                }
                let Some(row) = self.left.next(cx).await? else { return Ok(None) };
                self.right = self.plan.seek(cx, &row).await?;
                (self.row, self.unmatched) = (row, true);
            }
        })
    }
}

/// Gives at least those rows of its input whose `keys` equal `wanted`, in their order. The first opening, which may be
/// the only one, just reads the input. The second hashes it for the rest of the statement.
pub(crate) struct Spool {
    pub input: Box<dyn Relation>,
    pub keys: Vec<Key>,
    pub wanted: Vec<Key>,
    pub id: usize,
}

#[derive(Default)]
enum Spooled {
    #[default]
    Unopened,
    OpenedOnce,
    Hashed(Hashed),
    TooLarge,
}

type Hashed = Bulk<HashMap<RowKey, SharedRows>>;

/// A spool is given up when the request could not have so much more, which leaves that to what it cannot do without.
const SPARE_BYTES: usize = 8 << 20;
const ROWS_PER_LOOK_AT_MEMORY: usize = 64;

impl Relation for Spool {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Spooling { plan: self, rows: None }))
    }
}

impl Spool {
    async fn hash(&self, cx: &mut Context<'_>) -> Result<Spooled> {
        let (mut input, mut rows, mut count) = (self.input.open(cx)?, Hashed::default(), 0usize);
        while let Some(row) = input.next(cx).await? {
            count += 1;
            let is_due = count.is_multiple_of(ROWS_PER_LOOK_AT_MEMORY) || Value::size_of_all(&row) > SPARE_BYTES >> 8;
            let next_table = 2 * rows.capacity() * size_of::<(RowKey, SharedRows)>();
            if is_due && !can_afford(SPARE_BYTES + next_table) {
                return Ok(Spooled::TooLarge);
            }
            if let Some(key) = cx.key_unless_null(&self.keys, &row).await? {
                rows.make_room()?;
                Arc::make_mut(rows.entry(key).or_default()).push(row);
            }
        }
        Ok(Spooled::Hashed(rows))
    }

    async fn find(&self, cx: &mut Context<'_>) -> Result<Rows<'_>> {
        match slot(&mut cx.subqueries.scratch.spools, self.id) {
            state @ Spooled::Unopened => *state = Spooled::OpenedOnce,
            Spooled::OpenedOnce => {
                cx.subqueries.scratch.spools[self.id] = self.hash(cx).await?;
            }
            Spooled::Hashed(_) | Spooled::TooLarge => {}
        }
        let key = cx.key_unless_null(&self.wanted, &[]).await?;
        let Spooled::Hashed(hashed) = &cx.subqueries.scratch.spools[self.id] else { return self.input.open(cx) };
        Ok(replay(key.and_then(|key| hashed.get(&key).cloned()).unwrap_or_default()))
    }
}

struct Spooling<'p> {
    plan: &'p Spool,
    rows: Option<Rows<'p>>,
}

impl Cursor for Spooling<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            match &mut self.rows {
                Some(rows) => rows.next(cx).await,
                None => self.rows.insert(Box::pin(self.plan.find(cx)).await?).next(cx).await,
            }
        })
    }
}
