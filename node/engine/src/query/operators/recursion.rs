//! Recursive common table expressions, which are run level by level.

use std::mem;

use duologue_governor::Bulk;
use duologue_tsql::ast::{CommonTable, JoinKind, QueryBody, Select, SetOp, TableName, TableSource};
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlType};

use super::lookup::{replay, slot};
use super::sets::combine;
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expansion::Own;
use crate::query::from::name_columns;
use crate::query::select::{Draft, Query};
use crate::query::{Cursor, Next, Relation, Row, Rows};

const DEFAULT_MAX_RECURSION: u16 = 100;

/// Whether a FROM clause of the query, outside its subqueries, names the table.
pub(crate) fn names(body: &QueryBody, table: &str) -> bool {
    match body {
        QueryBody::Select(select) => select.from.iter().any(|source| source_names(source, table)),
        QueryBody::Chain { first, rest } => names(first, table) || rest.iter().any(|(_, body)| names(body, table)),
        QueryBody::Nested(query) => names(&query.body, table),
    }
}

fn source_names(source: &TableSource, table: &str) -> bool {
    match source {
        TableSource::Table { name: TableName::Object(name), .. } => {
            name.database.is_none() && name.schema.is_none() && same_name(&name.name, table)
        }
        TableSource::Derived { query, .. } => names(&query.body, table),
        TableSource::Joined { first, joins } => {
            source_names(first, table) || joins.iter().any(|join| source_names(&join.source, table))
        }
        _ => false,
    }
}

/// Refuses what would make a step's rows depend on how the rows before are divided into levels.
fn check_step(select: &Select, table: &str) -> Result<()> {
    let outer = |source: &TableSource| match source {
        TableSource::Joined { joins, .. } => {
            joins.iter().any(|join| matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full))
        }
        _ => false,
    };
    let (kind, what) = match select {
        Select { distinct: true, .. } => (ErrorKind::DistinctInRecursion, "DISTINCT"),
        Select { top: Some(_), .. } => (ErrorKind::TopInRecursion, "TOP"),
        _ if select.from.iter().any(outer) => (ErrorKind::OuterJoinInRecursion, "an outer join"),
        _ => return Ok(()),
    };
    Err(kind.with(format!("The recursive part of '{table}' cannot have {what}.")))
}

impl Binder<'_> {
    pub(crate) fn recursive_table(&mut self, table: &CommonTable) -> Result<Draft> {
        let name = &table.name;
        let not_union = || {
            ErrorKind::RecursionWithoutUnionAll
                .with(format!("'{name}' reads itself, so UNION ALL must join its recursive parts to the first."))
        };
        let QueryBody::Chain { first, rest } = &table.query.body else { return Err(not_union()) };
        if table.query.offset.is_some() {
            return Err(ErrorKind::TopInRecursion.with(format!("'{name}' reads itself, so it cannot have OFFSET.")));
        }
        if names(first, name) {
            return Err(
                ErrorKind::RecursionWithoutAnchor.with(format!("The first query of '{name}' cannot read '{name}'."))
            );
        }
        let (anchors, steps) = rest.split_at(rest.iter().take_while(|(_, body)| !names(body, name)).count());
        if steps.iter().any(|(op, _)| *op != SetOp::UnionAll) {
            return Err(not_union());
        }
        let Draft { node: anchor, mut fields } = self.set_operations(first, anchors)?;
        name_columns(&mut fields, name, &table.columns)?;
        fields.iter_mut().for_each(|field| field.shape.nullable = true);
        let id = self.next_subquery();
        let steps = steps.iter().map(|(op, body)| Ok((*op, self.step(body, name, id, &fields)?)));
        let step = combine(steps.collect::<Result<_>>()?)?.node;
        let limit = self.expansion.max_recursion.unwrap_or(DEFAULT_MAX_RECURSION);
        Ok(Draft { node: anchor.recur(step, id, limit), fields })
    }

    fn step(&mut self, body: &QueryBody, name: &str, id: usize, fields: &[Field]) -> Result<Draft> {
        if !names(body, name) {
            let message = format!("The parts of '{name}' that do not read it must come before those that do.");
            return Err(ErrorKind::AnchorAfterRecursion.with(message));
        }
        let QueryBody::Select(select) = body else {
            let message = format!("Each recursive part of '{name}' must be a plain SELECT after UNION ALL.");
            return Err(ErrorKind::RecursionWithoutUnionAll.with(message));
        };
        check_step(select, name)?;
        self.expansion.own = Own::Readable(Query { relation: Box::new(LastLevel(id)), fields: fields.to_vec() });
        let step = self.operand(body)?;
        if step.fields.len() != fields.len() {
            let message = format!("All parts of '{name}' must have the same number of columns.");
            return Err(ErrorKind::UnionColumnCountMismatch.with(message));
        }
        match fields.iter().zip(&step.fields).find(|(anchor, step)| !same_type(anchor, step)) {
            Some((anchor, other)) => Err(ErrorKind::RecursionTypeMismatch.with(format!(
                "The column '{}' of '{name}' is {} in the first part and {} in a recursive one. Cast both to one type.",
                anchor.name, anchor.shape.ty, other.shape.ty
            ))),
            None => Ok(step),
        }
    }
}

/// A bare NULL fits any type.
fn same_type(anchor: &Field, step: &Field) -> bool {
    anchor.shape.ty == step.shape.ty || step.shape.ty == SqlType::Null
}

/// What a step reads under its table's name.
struct LastLevel(usize);

impl Relation for LastLevel {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(replay(slot(&mut cx.subqueries.scratch.levels, self.0).clone()))
    }
}

pub(crate) struct Recursion {
    pub anchor: Box<dyn Relation>,
    pub step: Box<dyn Relation>,
    pub id: usize,
    /// The most levels after the anchor's; 0 for no limit.
    pub limit: u16,
}

impl Relation for Recursion {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(Recurring { plan: self, rows: self.anchor.open(cx)?, depth: 0, level: Bulk::default() }))
    }
}

struct Recurring<'p> {
    plan: &'p Recursion,
    rows: Rows<'p>,
    depth: u64,
    /// What `rows` has given so far.
    level: Bulk<Vec<Row>>,
}

impl Cursor for Recurring<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let Recursion { step, id, limit, .. } = self.plan;
            loop {
                if let Some(row) = self.rows.next(cx).await? {
                    if *limit != 0 && self.depth > u64::from(*limit) {
                        return Err(ErrorKind::RecursionLimit.with(format!(
                            "The recursion has not ended after {limit} levels. OPTION (MAXRECURSION n) sets that limit."
                        )));
                    }
                    self.level.push(row.clone());
                    return Ok(Some(row));
                }
                let ended = self.level.is_empty();
                *slot(&mut cx.subqueries.scratch.levels, *id) = mem::take(&mut self.level).into();
                if ended {
                    return Ok(None);
                }
                self.depth += 1;
                self.rows = step.open(cx)?;
            }
        })
    }
}
