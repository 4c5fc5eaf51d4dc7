//! Binds a step to a plan, keeps that for as long as it holds, and runs it once its rights are judged.

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_governor::{off_arbiter, reserve};
use duologue_tsql::ast::StatementKind;
use duologue_txn::{DatabaseId, SchemaId};
use duologue_values::{Result, SqlError};

use super::cache::ProgramCache;
use super::{Action, Program, Step};
use crate::catalog::Catalog;
use crate::query::binder::Binder;
use crate::query::context::{Context, PlanFacts};
use crate::query::reads::{TableRead, begin_reading};
use crate::state::State;
use crate::state::temporaries::TemporaryTables;
use crate::statements;
use crate::statements::demands::Demands;
use crate::statements::effects::{Changes, Opens};
use crate::statements::plan::{Completion, Plan};
use crate::statements::procedures::plan_of;
use crate::statements::statement::Statement;
use crate::system::resolver::Names;

/// A plan, and what it was made from.
pub(crate) struct Bound {
    plan: Plan,
    pub facts: PlanFacts,
    /// A definition looks up its names again once it has its locks.
    definition: Option<Box<StatementKind>>,
    reads: Vec<Box<dyn TableRead>>,
    /// Under `SET IMPLICIT_TRANSACTIONS ON`.
    pub opens_transaction: bool,
}

impl Bound {
    /// The step's last plan if that still holds, and otherwise a new one.
    pub fn of(
        step: &Step,
        program: &Program,
        home: SchemaId,
        session: &State,
        programs: &ProgramCache,
    ) -> Result<Arc<Self>> {
        let last = step.bound.lock().clone();
        if let Some(bound) = last.filter(|bound| bound.facts.is_current(session)) {
            return Ok(bound);
        }
        let (catalog, database, tables) = (session.catalog(), session.database.id, TemporaryTables::of(session));
        let bind = || {
            let mut binder = Binder::new(&program.declarations.variables, &catalog, database, &Names);
            (binder.home_schema, binder.trigger_table) = (home, program.trigger_table);
            binder.temporary_tables = Some(tables);
            Self::new(step, &catalog, binder)
        };
        let account = session.canceller.account();
        let before = account.bytes();
        let bound = if step.is_large { off_arbiter(bind) } else { bind() };
        let bound = Arc::new(bound.map_err(|(error, named)| session.check_entries(&named).err().unwrap_or(error))?);
        // A plan must not be shared if a step of its making was cut short.
        reserve(0)?;
        programs.grow(program, account.bytes().saturating_sub(before));
        let _outdated = step.bound.lock().replace(Arc::clone(&bound));
        Ok(bound)
    }

    /// An error comes with the databases that were named, since it may tell of them.
    fn new(step: &Step, catalog: &Catalog, mut binder: Binder<'_>) -> Result<Self, (SqlError, BTreeSet<DatabaseId>)> {
        let Step { action, effects, .. } = step;
        let plan = match action {
            Action::Statement(syntax) => statements::with(syntax, |statement| {
                let demands = demands_of(statement, catalog, binder.database);
                // These look their names up as they run, so binding alone would not tie them to the catalog.
                if demands.uses_catalog || matches!(effects.changes, Changes::Definitions | Changes::Dialogs) {
                    binder.catalog();
                }
                binder.needs = demands.needs;
                statement.bind(&mut binder)
            }),
            Action::Test { condition, .. } => binder.predicate(condition).map(Plan::Test),
            Action::Pass => Ok(Plan::Pass),
            Action::Native(body) => Ok(plan_of(*body)),
        };
        let plan = plan.map_err(|error| (error, std::mem::take(&mut binder.databases_named)))?;
        let basis = binder.basis();
        let Binder { needs, temporaries, reads, reads_object, .. } = binder;
        Ok(Self {
            plan,
            facts: PlanFacts {
                needs,
                basis,
                temporaries,
                changes_rows: effects.changes_rows(),
                writes: effects.writes(),
            },
            definition: match action {
                Action::Statement(syntax) if effects.changes == Changes::Definitions => Some(Box::new(syntax.clone())),
                _ => None,
            },
            reads,
            opens_transaction: match effects.opens_transaction {
                Opens::Always => true,
                Opens::Never => false,
                Opens::IfItReadsRows => reads_object,
                Opens::IfItUsesCatalog => reads_object || basis.is_some(),
            },
        })
    }

    #[inline]
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        if !cx.session.is_sa() {
            // The statement may have waited for its turn, and must not find more than was judged.
            if !cx.plan_is_current() {
                return Ok(Completion::Rebind);
            }
            cx.authorize(&self.facts.needs)?;
            if let Some(syntax) = &self.definition {
                return Box::pin(self.define(syntax, cx)).await;
            }
        }
        if !self.reads.is_empty() && !Box::pin(begin_reading(&self.reads, cx)).await? {
            return Ok(Completion::Rebind);
        }
        self.plan.execute(cx).await
    }

    /// Runs again if others have changed what the statement needs, so that it does no more than was judged.
    async fn define(&self, syntax: &StatementKind, cx: &mut Context<'_>) -> Result<Completion> {
        if !self.reads.is_empty() && !begin_reading(&self.reads, cx).await? {
            return Ok(Completion::Rebind);
        }
        let (before, database) = (cx.session.node.catalog(), cx.session.database.id);
        let completion = self.plan.execute(cx).await?;
        let after = cx.session.node.catalog();
        let needs = |catalog| statements::with(syntax, |statement| Ok(demands_of(statement, catalog, database).needs));
        if before.version() == after.version() || needs(&before)? == needs(&after)? {
            return Ok(completion);
        }
        cx.session.undo_statement().await;
        Ok(Completion::Rebind)
    }
}

fn demands_of<'c>(statement: &dyn Statement, catalog: &'c Catalog, database: DatabaseId) -> Demands<'c> {
    let mut demands = Demands::new(catalog, database);
    statement.rights(&mut demands);
    demands
}
