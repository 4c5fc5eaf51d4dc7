//! UPDATE and DELETE, and what they share with INSERT: the OUTPUT clause and triggers.
//!
//! A statement first chooses and locks all of its rows (`choose`), and only then changes them, so it never meets a row
//! that it has changed itself. `subject` finds the table behind the name that it is given.

mod choose;
mod effects;
mod output;
mod set;
mod subject;
mod trigger;

use duologue_tsql::ast;
use duologue_txn::catalog::Permission;
use duologue_values::Result;

use crate::binder::Binder;
use crate::output::DoneKind;
use crate::run::Context;
use crate::statement::Completion;
use crate::table::{Operation, Target};
use choose::{Choice, Chosen};
use set::Set;

pub(crate) use effects::Effects;
pub(crate) use trigger::{Cascade, Firing, Triggers};

pub(crate) struct Modify {
    choice: Choice,
    target: Target,
    /// `None` for DELETE.
    set: Option<Set>,
    effects: Effects,
}

/// The clauses that UPDATE and DELETE have in common.
struct Clauses<'s> {
    top: Option<&'s ast::Top>,
    target: &'s ast::Target,
    from: &'s [ast::TableSource],
    filter: Option<&'s ast::Condition>,
}

impl Binder<'_> {
    pub fn update(&mut self, update: &ast::Update) -> Result<Modify> {
        let ast::Update { with, top, target, set, output, from, filter } = update;
        let clauses = Clauses { top: top.as_ref(), target, from, filter: filter.as_ref() };
        self.under_prefix(with, |binder| binder.modify(&clauses, Some(set), output))
    }

    pub fn delete(&mut self, delete: &ast::Delete) -> Result<Modify> {
        let ast::Delete { with, top, target, output, from, filter } = delete;
        let clauses = Clauses { top: top.as_ref(), target, from, filter: filter.as_ref() };
        self.under_prefix(with, |binder| binder.modify(&clauses, None, output))
    }

    /// Binds under all of a WITH: its namespaces and its tables.
    fn under_prefix<T>(&mut self, with: &ast::With, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.with_namespaces(&with.namespaces, |binder| binder.under_with(with, bind))
    }

    fn modify(&mut self, clauses: &Clauses, set: Option<&[ast::UpdateItem]>, output: &[ast::Output]) -> Result<Modify> {
        let operation = if set.is_some() { Operation::Update } else { Operation::Delete };
        let (choice, layout) = self.choice(clauses)?;
        let set = set.map(|items| self.set_clause(items, &layout)).transpose()?;
        let columns = set.iter().flat_map(Set::columns).collect();
        self.need_on_targets(if set.is_some() { Permission::Update } else { Permission::Delete });
        // What it does with a column's value would show that value.
        if self.columns_named > 0 || !output.is_empty() {
            self.need_on_targets(Permission::Select);
        }
        let effects = self.effects(&layout, operation, columns, output)?;
        Ok(Modify { choice, target: self.target(layout.table, operation)?, set, effects })
    }
}

impl Modify {
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let Some(mut writer) = self.target.writer(cx).await? else { return Ok(Completion::Rebind) };
        let Some(mut changes) = self.effects.begin(cx).await? else { return Ok(Completion::Rebind) };
        let mut chosen = self.choice.choose(cx, &self.target.table).await?;
        while let Some(Chosen { key, old, joined }) = chosen.next(cx).await? {
            let Some(set) = &self.set else {
                if changes.are_written() {
                    writer.delete(cx, &key, &old).await?;
                }
                changes.note(joined, Some(old), None);
                continue;
            };
            let mut new = set.applied(cx, &self.target, &old, &joined).await?;
            if changes.are_written() {
                writer.update(cx, &key, &old, &mut new).await?;
            } else {
                self.target.compute(cx, &mut new).await?;
            }
            changes.note(joined, Some(old), Some(new));
        }
        let kind = if self.set.is_some() { DoneKind::Update } else { DoneKind::Delete };
        changes.finish(cx, async |cx| writer.finish(cx).await).await.map(|count| Completion::Rows(kind, count))
    }
}
