//! INSERT, UPDATE, DELETE and MERGE, and what they share: the OUTPUT clause and triggers.
//!
//! An UPDATE or DELETE first chooses and locks all of its rows (`choose`), and only then changes them, so it never meets a row
//! that it has changed itself. `subject` finds the table behind the name that it is given.

pub(crate) mod bulk;
mod choose;
mod consequences;
pub(crate) mod insert;
pub(crate) mod merge;
mod output;
pub(crate) mod passed;
pub(crate) mod select_into;
mod set;
mod subject;
pub(super) mod trigger;

use choose::{Choice, Chosen, bind_choice};
use consequences::{Consequences, bind_consequences};
use duologue_tsql::ast;
use duologue_txn::catalog::Permission;
use duologue_values::Result;
use set::{Set, bind_set_clause};

use super::target::{Target, bind_target};
use crate::catalog::table::Operation;
use crate::query::binder::Binder;
use crate::query::context::Context;

pub(crate) struct Modify {
    choice: Choice,
    target: Target,
    /// `None` for DELETE.
    set: Option<Set>,
    consequences: Consequences,
}

/// The clauses that UPDATE and DELETE have in common.
struct Clauses<'s> {
    top: Option<&'s ast::Top>,
    target: &'s ast::Target,
    from: &'s [ast::TableSource],
    filter: Option<&'s ast::Condition>,
}

pub(crate) fn bind_update(binder: &mut Binder<'_>, update: &ast::Update) -> Result<Modify> {
    let ast::Update { with, top, target, set, output, from, filter } = update;
    let clauses = Clauses { top: top.as_ref(), target, from, filter: filter.as_ref() };
    under_prefix(binder, with, |binder| bind_modify(binder, &clauses, Some(set), output))
}

pub(crate) fn bind_delete(binder: &mut Binder<'_>, delete: &ast::Delete) -> Result<Modify> {
    let ast::Delete { with, top, target, output, from, filter } = delete;
    let clauses = Clauses { top: top.as_ref(), target, from, filter: filter.as_ref() };
    under_prefix(binder, with, |binder| bind_modify(binder, &clauses, None, output))
}

/// Binds under all of a WITH: its namespaces and its tables.
fn under_prefix<T>(
    binder: &mut Binder<'_>,
    with: &ast::With,
    bind: impl FnOnce(&mut Binder) -> Result<T>,
) -> Result<T> {
    binder.with_namespaces(&with.namespaces, |binder| binder.under_with(with, bind))
}

fn bind_modify(
    binder: &mut Binder<'_>,
    clauses: &Clauses,
    set: Option<&[ast::UpdateItem]>,
    output: &[ast::Output],
) -> Result<Modify> {
    let operation = if set.is_some() { Operation::Update } else { Operation::Delete };
    let (choice, layout) = bind_choice(binder, clauses)?;
    let set = set.map(|items| bind_set_clause(binder, items, &layout)).transpose()?;
    let columns = set.iter().flat_map(Set::columns).collect();
    binder.need_on_targets(if set.is_some() { Permission::Update } else { Permission::Delete });
    // What it does with a column's value would show that value.
    if binder.columns_named > 0 || !output.is_empty() {
        binder.need_on_targets(Permission::Select);
    }
    let consequences = bind_consequences(binder, &layout, operation, columns, output)?;
    Ok(Modify { choice, target: bind_target(binder, layout.table, operation)?, set, consequences })
}

impl Modify {
    /// Gives the number of rows. `None` means that the statement has done nothing, and must be bound again.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Option<u64>> {
        let Some(mut writer) = self.target.writer(cx).await? else { return Ok(None) };
        let Some(mut changes) = self.consequences.begin(cx).await? else { return Ok(None) };
        let mut chosen = self.choice.choose(cx, &self.target.table).await?;
        while let Some(Chosen { key, old, joined, .. }) = chosen.next(cx).await? {
            let Some(set) = &self.set else {
                if changes.are_written() {
                    writer.delete(cx, &key, &old).await?;
                }
                changes.note(cx, joined, Some(old), None).await?;
                continue;
            };
            let mut new = set.applied(cx, &self.target, &old, &joined).await?;
            if changes.are_written() {
                writer.update(cx, &key, &old, &mut new).await?;
            } else {
                self.target.compute(cx, &mut new).await?;
            }
            changes.note(cx, joined, Some(old), Some(new)).await?;
        }
        changes.finish(cx, async |cx| writer.finish(cx).await).await.map(Some)
    }
}
