//! UNION, EXCEPT and INTERSECT. A chain of them is one operator, so its length costs no stack.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use duologue_governor::{Bulk, check};
use duologue_tsql::ast::{QueryBody, SetOp};
use duologue_values::{ErrorKind, Result};

use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::key::{Key, RowKey};
use crate::query::expr::typed::unify;
use crate::query::plan::LogicalPlan;
use crate::query::select::Draft;
use crate::query::{Cursor, Next, Relation, Row, Rows};

impl Binder<'_> {
    pub(crate) fn set_operations(&mut self, first: &QueryBody, rest: &[(SetOp, QueryBody)]) -> Result<Draft> {
        let mut operands = vec![(SetOp::UnionAll, self.operand(first)?)];
        for (op, operand) in rest {
            operands.push((*op, self.operand(operand)?));
        }
        for place in 0..operands[0].1.fields.len() {
            self.relate(operands.iter().filter_map(|(_, operand)| Some(operand.fields.get(place)?.shape)));
        }
        combine(operands)
    }
}

/// The columns have the names of the first operand's, and the types in which all meet. There is at least one operand.
pub(crate) fn combine(operands: Vec<(SetOp, Draft)>) -> Result<Draft> {
    let width = operands[0].1.fields.len();
    if operands.iter().any(|(_, operand)| operand.fields.len() != width) {
        return Err(ErrorKind::UnionColumnCountMismatch
            .with("The queries that UNION, EXCEPT or INTERSECT combine must have the same number of columns."));
    }
    let (mut fields, mut items) = (Vec::new(), vec![Vec::new(); operands.len()]);
    for place in 0..width {
        check()?;
        let (values, shape) =
            unify(operands.iter().map(|(_, operand)| operand.fields[place].shape.at(place)).collect())?;
        items.iter_mut().zip(values).for_each(|(items, value)| items.push(value));
        fields.push(Field::new(operands[0].1.fields[place].name.clone(), shape));
    }
    let keys = if operands.iter().all(|(op, _)| *op == SetOp::UnionAll) { Vec::new() } else { whole_row(&fields)? };
    let operands = operands.into_iter().zip(items).map(|((op, operand), items)| (op, operand.node.project(items)));
    Ok(Draft { node: LogicalPlan::combine(width, operands.collect(), keys), fields })
}

pub(crate) fn whole_row(fields: &[Field]) -> Result<Vec<Key>> {
    fields.iter().enumerate().map(|(place, field)| Key::new(field.shape.at(place), false)).collect()
}

/// Applies each operand in turn, beginning with no rows.
pub(crate) struct Combine {
    pub operands: Vec<(SetOp, Box<dyn Relation>)>,
    pub keys: Vec<Key>,
}

impl Relation for Combine {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        let last = self.operands.iter().rposition(|(op, _)| *op != SetOp::UnionAll);
        let (gathered, appended) = self.operands.split_at(last.map_or(0, |last| last + 1));
        Ok(Box::new(Combining { keys: &self.keys, gathered, set: Bulk::default(), appended, current: None }))
    }
}

struct Combining<'p> {
    keys: &'p [Key],
    /// The operands up to the last that removes duplicates, and the set that they make.
    gathered: &'p [(SetOp, Box<dyn Relation>)],
    set: Bulk<BTreeMap<RowKey, Row>>,
    /// The operands after that, whose rows are passed on as they come.
    appended: &'p [(SetOp, Box<dyn Relation>)],
    current: Option<Rows<'p>>,
}

impl Combining<'_> {
    async fn gather(&mut self, op: SetOp, operand: &dyn Relation, cx: &mut Context<'_>) -> Result<()> {
        let mut rows = operand.open(cx)?;
        let mut common = Bulk(BTreeMap::new());
        while let Some(row) = rows.next(cx).await? {
            match (op, self.set.entry(cx.key(self.keys, &row).await?)) {
                (SetOp::Union | SetOp::UnionAll, Entry::Vacant(entry)) => _ = entry.insert(row),
                (SetOp::Except, Entry::Occupied(entry)) => _ = entry.remove(),
                (SetOp::Intersect, Entry::Occupied(entry)) => common.extend([entry.remove_entry()]),
                _ => {}
            }
        }
        if op == SetOp::Intersect {
            self.set = common;
        }
        Ok(())
    }
}

impl Cursor for Combining<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            for (op, operand) in std::mem::take(&mut self.gathered) {
                self.gather(*op, &**operand, cx).await?;
            }
            if let Some((_, row)) = self.set.pop_first() {
                cx.pause().await?;
                return Ok(Some(row));
            }
            loop {
                if let Some(rows) = &mut self.current
                    && let Some(row) = rows.next(cx).await?
                {
                    return Ok(Some(row));
                }
                let Some((_, operand)) = self.appended.split_off_first() else { return Ok(None) };
                self.current = Some(operand.open(cx)?);
            }
        })
    }
}
