//! MERGE. It joins its source to its target, and chooses all of its rows before it changes any, as an UPDATE does.
//! Each of its three operations has a writer and triggers of its own.

use std::ops::Range;

use duologue_governor::Bulk;
use duologue_tsql::ast::{self, JoinKind, Matching, MergeAction, TableAlias, TableName, TableSource};
use duologue_txn::catalog::Permission;
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlType, Value};

use super::choose::{Choice, Chosen, bind_choice};
use super::consequences::{Changes, Consequences, bind_consequences, bind_merge_output};
use super::insert::{InsertTarget, Inserter, bind_inserting, check_insertable, places};
use super::set::{Set, bind_set_clause};
use super::subject::Layout;
use super::{Clauses, under_prefix};
use crate::catalog::table::Operation;
use crate::output::Provenance;
use crate::query::Row;
use crate::query::binder::Binder;
use crate::query::binder::scope::{Field, Scope};
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::predicate::Predicate;
use crate::query::expr::typed::{Shape, Typed};
use crate::tables::storage::TableRef;
use crate::tables::target::{Target, bind_target};
use crate::tables::writer::Writer;

/// A column that is NULL where the source has no row. No statement can name it.
const PRESENT: &str = "\0source";

pub(crate) struct Merge {
    choice: Choice,
    /// One for each clause.
    actions: Vec<Action>,
    insert: Option<(InsertTarget, Consequences)>,
    update: Option<(Target, Consequences)>,
    delete: Option<(Target, Consequences)>,
    output: Consequences,
    table: TableRef,
}

enum Action {
    Insert(Vec<Expr>),
    Update(Set),
    Delete,
}

pub(crate) fn bind_merge(binder: &mut Binder<'_>, merge: &ast::Merge) -> Result<Merge> {
    under_prefix(binder, &merge.with, |binder| {
        let alias = merge.alias.as_ref().map(|alias| TableName::Object(ast::ObjectName::bare(alias)));
        let target =
            ast::Target { name: alias.unwrap_or_else(|| merge.target.name.clone()), hints: merge.target.hints.clone() };
        let clauses = Clauses { top: merge.top.as_ref(), target: &target, from: &[join(merge)], filter: None };
        let (choice, layout) = bind_choice(binder, &clauses)?;
        binder.need_on_targets(Permission::Select);
        bind_clauses(binder, merge, choice, layout)
    })
}

/// The source comes first, so that the target's rows are sought by an index.
fn join(merge: &ast::Merge) -> TableSource {
    let has = |when| merge.clauses.iter().any(|clause| clause.when == when);
    let kind = match (has(Matching::SourceOnly), has(Matching::TargetOnly)) {
        (false, false) => JoinKind::Inner,
        (true, false) => JoinKind::Left,
        (false, true) => JoinKind::Right,
        (true, true) => JoinKind::Full,
    };
    let alias = TableAlias { name: PRESENT.into(), columns: vec![PRESENT.into()] };
    let mark = TableSource::Values { rows: vec![vec![ast::Expr::Literal(ast::Literal::Int(1))]], alias };
    let target = TableSource::Table { name: merge.target.name.clone(), alias: merge.alias.clone(), hints: Vec::new() };
    let mut joins = Vec::from_iter(has(Matching::TargetOnly).then_some(ast::Join {
        kind: JoinKind::Cross,
        source: mark,
        on: None,
    }));
    joins.push(ast::Join { kind, source: target, on: Some(merge.on.clone()) });
    TableSource::Joined { first: Box::new(merge.source.clone()), joins }
}

fn bind_clauses(binder: &mut Binder<'_>, merge: &ast::Merge, mut choice: Choice, mut layout: Layout) -> Result<Merge> {
    let (mut actions, mut insert, table) = (Vec::new(), None, layout.table.clone());
    for ast::MergeClause { when, condition, action } in &merge.clauses {
        let (applies, in_sight) = side(&layout, *when);
        let scope = || Scope::new(in_sight.fields.clone());
        let condition =
            condition.iter().map(|condition| Ok(binder.in_scope(scope(), |binder| binder.predicate(condition))?.0));
        let applies = Predicate::And([Ok(applies)].into_iter().chain(condition).collect::<Result<_>>()?);
        let (action, operation, permission) = match action {
            MergeAction::Insert { columns, values } => {
                let ((into, values), _) =
                    binder.in_scope(scope(), |binder| bind_values(binder, &layout, columns, values))?;
                insert = Some(into);
                (Action::Insert(values), Operation::Insert, Permission::Insert)
            }
            MergeAction::Update(items) => {
                (Action::Update(bind_set_clause(binder, items, &in_sight)?), Operation::Update, Permission::Update)
            }
            MergeAction::Delete => (Action::Delete, Operation::Delete, Permission::Delete),
        };
        binder.need_on_targets(permission);
        choice.clauses.push((applies, operation));
        actions.push(action);
    }
    let all = (0..table.definition.columns.len()).collect();
    let insert = insert
        .map(|into| bind_consequences(binder, &layout, Operation::Insert, all, &[]).map(|its| (into, its)))
        .transpose()?;
    let set = actions.iter().filter_map(|action| if let Action::Update(set) = action { Some(set) } else { None });
    let mut changing = |operation, written| -> Result<Option<_>> {
        let is_named = choice.clauses.iter().any(|(_, own)| *own == operation);
        let bind = || {
            Ok((
                bind_target(binder, table.clone(), operation)?,
                bind_consequences(binder, &layout, operation, written, &[])?,
            ))
        };
        is_named.then(bind).transpose()
    };
    let (update, delete) =
        (changing(Operation::Update, set.flat_map(Set::columns).collect())?, changing(Operation::Delete, Vec::new())?);

    let own = layout.own();
    layout.fields[own].iter_mut().for_each(|field| field.shape.nullable = true);
    layout.fields.push(Field::new("$action", Shape { nullable: false, ..Shape::new(SqlType::nvarchar(10)) }));
    let triggers = insert.iter().map(|(_, its)| its).chain(update.iter().chain(&delete).map(|(_, its)| its));
    let output = bind_merge_output(binder, &layout, &merge.output, triggers)?;
    Ok(Merge { choice, actions, insert, update, delete, output, table })
}

/// Which rows of the join are of this kind, and the join without the columns of a side that has no row.
fn side(layout: &Layout, when: Matching) -> (Predicate, Layout) {
    let (own, mut in_sight) = (layout.own(), layout.clone());
    let mut hide = |places: Range<usize>| {
        in_sight.fields[places].iter_mut().for_each(|field| *field = Field::new("", field.shape))
    };
    let lacks_target = Predicate::IsNull(Expr::Column(own.end));
    let mark = layout.fields.iter().position(|field| &*field.name == PRESENT);
    let lacks_source = Predicate::Or(mark.map(|place| Predicate::IsNull(Expr::Column(place))).into_iter().collect());
    let applies = match when {
        Matching::Both => Predicate::Not(Box::new(Predicate::Or(vec![lacks_target, lacks_source]))),
        Matching::SourceOnly => {
            hide(own.start..layout.fields.len());
            lacks_target
        }
        Matching::TargetOnly => {
            hide(0..own.start);
            lacks_source
        }
    };
    (applies, in_sight)
}

/// A column whose value is DEFAULT is left out, as if it were not listed.
fn bind_values(
    binder: &mut Binder<'_>,
    layout: &Layout,
    listed: &[String],
    values: &[ast::Expr],
) -> Result<(InsertTarget, Vec<Expr>)> {
    let (table, counts) = (&layout.table, [ErrorKind::MoreColumnsThanValues, ErrorKind::FewerColumnsThanValues]);
    let places = if values.is_empty() {
        Vec::new()
    } else {
        places(table, &table_columns(layout, listed)?, values.len(), counts)?
    };
    let (mut given, mut bound) = (Vec::new(), Vec::new());
    for (value, place) in values.iter().zip(places).filter(|(value, _)| **value != ast::Expr::Default) {
        let Typed { expr, shape } = binder.expr(value)?;
        binder.expect(shape, table.definition.columns[place].ty);
        check_insertable(shape.ty, &table.definition.columns[place])?;
        given.push((place, shape.ty));
        bound.push(expr);
    }
    Ok((bind_inserting(binder, table.clone(), given)?, bound))
}

/// The table's names for the columns of the target, which may be a view of it.
fn table_columns(layout: &Layout, listed: &[String]) -> Result<Vec<String>> {
    let (columns, fields) = (&layout.table.definition.columns, &layout.fields[layout.own()]);
    let name_at = |place: Option<usize>| place.map(|place| columns[place].name.to_string());
    if listed.is_empty() && !layout.shown.iter().copied().eq((0..columns.len()).map(Some)) {
        let takes_value = |(field, _): &(&Field, _)| field.shape.provenance == Provenance::Column;
        return Ok(fields
            .iter()
            .zip(&layout.shown)
            .filter(takes_value)
            .filter_map(|(_, place)| name_at(*place))
            .collect());
    }
    let find = |name: &String| {
        let place = fields.iter().position(|field| same_name(&field.name, name));
        let unknown =
            || ErrorKind::UnknownColumn.with(format!("The target of MERGE has no column '{name}' to insert into."));
        place.and_then(|place| name_at(layout.shown[place])).ok_or_else(unknown)
    };
    listed.iter().map(find).collect()
}

/// One run's writers, each with the rows that its triggers will see.
struct Run<'m> {
    insert: Option<(Inserter<'m>, Changes<'m>)>,
    update: Option<(Writer<'m>, Changes<'m>)>,
    delete: Option<(Writer<'m>, Changes<'m>)>,
    output: Changes<'m>,
}

impl Merge {
    /// Gives the number of rows. `None` means that the statement has done nothing, and must be bound again.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Option<u64>> {
        let Some(mut run) = self.begin(cx).await? else { return Ok(None) };
        let (mut chosen, mut rows) = (self.choice.choose(cx, &self.table).await?, Bulk(Vec::new()));
        while let Some(row) = chosen.next(cx).await? {
            rows.push(Some(row));
        }
        // In this order, a key that one row gives up is free for another.
        for operation in [Operation::Delete, Operation::Update, Operation::Insert] {
            run.hand_over_to(operation);
            for place in 0..rows.len() {
                cx.pause().await?;
                if let Some(row) = rows[place].take_if(|row| self.choice.clauses[row.clause].1 == operation) {
                    cx.sequence_values.get_mut().clear();
                    run.apply(cx, &self.actions[row.clause], row).await?;
                }
            }
        }
        run.finish(cx).await.map(Some)
    }

    async fn begin(&self, cx: &mut Context<'_>) -> Result<Option<Run<'_>>> {
        let Some(output) = self.output.begin(cx).await? else { return Ok(None) };
        let mut run = Run { insert: None, update: None, delete: None, output };
        if let Some((into, consequences)) = &self.insert {
            run.insert = into.open(cx).await?.zip(consequences.begin(cx).await?);
        }
        for (bound, opened) in [(&self.update, &mut run.update), (&self.delete, &mut run.delete)] {
            if let Some((target, consequences)) = bound {
                *opened = target.writer(cx).await?.zip(consequences.begin(cx).await?);
            }
        }
        if !cx.plan_is_current() {
            return Ok(None);
        }
        let others = run.update.iter().chain(&run.delete).map(|(_, changes)| changes);
        let written: Vec<_> =
            run.insert.iter().map(|(_, changes)| changes).chain(others).map(Changes::are_written).collect();
        if written.contains(&true) && written.contains(&false) {
            let message = "With MERGE, a table needs INSTEAD OF triggers for all of its actions or for none.";
            return Err(ErrorKind::MergeWithSomeInsteadOf.with(message));
        }
        Ok(Some(run))
    }
}

impl Run<'_> {
    /// A table variable is changed in one copy, which goes from writer to writer.
    fn hand_over_to(&mut self, operation: Operation) {
        let Self { insert, update, delete, .. } = self;
        match (operation, insert, update.as_mut(), delete.as_mut()) {
            (Operation::Update, _, Some((next, _)), Some((last, _))) => next.go_on_from(last),
            (Operation::Insert, Some((next, _)), Some((last, _)), _)
            | (Operation::Insert, Some((next, _)), None, Some((last, _))) => {
                next.writer.go_on_from(last);
            }
            _ => {}
        }
    }

    async fn apply(
        &mut self,
        cx: &mut Context<'_>,
        action: &Action,
        Chosen { key, old, mut joined, .. }: Chosen,
    ) -> Result<()> {
        let (word, new) = match (action, &mut self.insert, &mut self.update, &mut self.delete) {
            (Action::Insert(values), Some((inserter, changes)), ..) => {
                let values = cx.eval_all(values, &joined).await?;
                let new = if changes.are_written() {
                    inserter.insert(cx, values).await?
                } else {
                    Some(inserter.propose(cx, values).await?)
                };
                let Some(new) = new else { return Ok(()) };
                changes.note(cx, Row::new(), None, Some(new.clone())).await?;
                ("INSERT", new)
            }
            (Action::Update(set), _, Some((writer, changes)), _) => {
                let mut new = set.applied(cx, writer.target, &old, &joined).await?;
                if changes.are_written() {
                    writer.update(cx, &key, &old, &mut new).await?;
                } else {
                    writer.target.compute(cx, &mut new).await?;
                }
                changes.note(cx, Row::new(), Some(old), Some(new.clone())).await?;
                ("UPDATE", new)
            }
            (Action::Delete, .., Some((writer, changes))) => {
                if changes.are_written() {
                    writer.delete(cx, &key, &old).await?;
                }
                let absent = vec![Value::Null; old.len()];
                changes.note(cx, Row::new(), Some(old), None).await?;
                ("DELETE", absent)
            }
            _ => unreachable!("each action has its writer"),
        };
        joined.push(word.into());
        self.output.note(cx, joined, None, Some(new)).await
    }

    async fn finish(self, cx: &mut Context<'_>) -> Result<u64> {
        let ((mut inserter, inserted), (mut updater, updated), (deleter, deleted)) =
            (self.insert.unzip(), self.update.unzip(), self.delete.unzip());
        // An update adds its unique entries last.
        if let Some((updater, inserter)) = updater.as_mut().zip(inserter.as_mut()) {
            updater.go_on_from(&mut inserter.writer);
        }
        let complete = async |cx: &mut Context<'_>| {
            let mut cascades = Vec::new();
            if let Some(deleter) = deleter {
                cascades = deleter.finish(cx).await?;
            }
            if let Some(inserter) = inserter {
                inserter.finish(cx).await?;
            }
            if let Some(updater) = updater {
                cascades.extend(updater.finish(cx).await?);
            }
            Ok(cascades)
        };
        let count = self.output.finish(cx, complete).await?;
        for changes in [inserted, updated, deleted].into_iter().flatten() {
            changes.count_as(count).finish(cx, async |_| Ok(Vec::new())).await?;
        }
        Ok(count)
    }
}
