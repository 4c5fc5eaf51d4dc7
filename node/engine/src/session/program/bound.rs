//! Binds a step to a plan, keeps that for as long as it holds, and runs it once its rights are judged.

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_governor::{off_arbiter, reserve};
use duologue_tsql::ast::StatementKind;
use duologue_txn::{DatabaseId, ObjectId, SchemaId};
use duologue_values::{Result, SqlError};

use super::cache::ProgramCache;
use super::{Action, Program, Step};
use crate::catalog::Catalog;
use crate::catalog::errors::Numbered;
use crate::catalog::names::Here;
use crate::output::Column;
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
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
    looks_at: Vec<Option<(DatabaseId, ObjectId)>>,
    /// The columns that it sends to the client, if it does.
    pub result: Option<Box<[Column]>>,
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
        let (default_schema, is_browsing) = (session.default_schema(), session.options.is_browsing);
        let bind = || {
            let mut binder = Binder::new(&program.declarations.variables, &catalog, database, &Names);
            (binder.home_schema, binder.trigger_table) = (home, program.trigger_table);
            (binder.temporary_tables, binder.is_browsing) = (Some(tables), is_browsing);
            Self::new(step, &catalog, binder, default_schema, program.module.is_some())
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
    fn new(
        step: &Step,
        catalog: &Catalog,
        mut binder: Binder<'_>,
        default_schema: SchemaId,
        is_in_module: bool,
    ) -> Result<Self, (SqlError, BTreeSet<DatabaseId>)> {
        let (Step { action, effects, .. }, is_browsing) = (step, binder.is_browsing);
        let plan = bind_step(step, catalog, &mut binder, default_schema)
            .map_err(|error| (error, std::mem::take(&mut binder.databases_named)))?;
        let basis = binder.basis();
        // The queries of a module go by its own schema, whoever calls it.
        let default_schema = (basis.is_some()
            && (!is_in_module || effects.renames || effects.changes == Changes::Definitions))
            .then_some(default_schema);
        let Binder { needs, temporaries, reads, looks_at, reads_object, result, .. } = binder;
        Ok(Self {
            plan,
            facts: PlanFacts {
                needs,
                basis,
                default_schema,
                temporaries,
                is_browsing,
                changes_rows: effects.changes_rows(),
                writes: effects.writes(),
            },
            definition: match action {
                Action::Statement(syntax) if effects.changes == Changes::Definitions => Some(Box::new(syntax.clone())),
                _ => None,
            },
            reads,
            looks_at,
            result: result.map(|fields| fields.iter().map(Field::column).collect()),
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
        if !self.looks_at.is_empty() {
            Box::pin(self.deliver_own_sends(cx)).await?;
        }
        if !self.reads.is_empty() && !Box::pin(begin_reading(&self.reads, cx)).await? {
            return Ok(Completion::Rebind);
        }
        self.plan.execute(cx).await
    }

    async fn deliver_own_sends(&self, cx: &mut Context<'_>) -> Result<()> {
        for queue in &self.looks_at {
            cx.session.transaction().deliver_own_sends(*queue).await.numbered()?;
        }
        Ok(())
    }

    /// Runs again if others have changed what the statement needs, so that it does no more than was judged.
    async fn define(&self, syntax: &StatementKind, cx: &mut Context<'_>) -> Result<Completion> {
        if !self.reads.is_empty() && !begin_reading(&self.reads, cx).await? {
            return Ok(Completion::Rebind);
        }
        let (before, here) = (cx.session.node.catalog(), cx.session.here());
        let completion = self.plan.execute(cx).await?;
        let after = cx.session.node.catalog();
        let needs = |catalog| statements::with(syntax, |statement| Ok(demands_of(statement, catalog, here).needs));
        if before.version() == after.version() || needs(&before)? == needs(&after)? {
            return Ok(completion);
        }
        cx.session.undo_statement().await;
        Ok(Completion::Rebind)
    }
}

pub(super) fn bind_step(
    Step { action, effects, .. }: &Step,
    catalog: &Catalog,
    binder: &mut Binder<'_>,
    default_schema: SchemaId,
) -> Result<Plan> {
    match action {
        Action::Statement(syntax) => statements::with(syntax, |statement| {
            let demands = demands_of(statement, catalog, Here { database: binder.database, schema: default_schema });
            // These look their names up as they run, so binding alone would not tie them to the catalog.
            if demands.uses_catalog || matches!(effects.changes, Changes::Definitions | Changes::Dialogs) {
                binder.catalog();
            }
            binder.needs = demands.needs;
            statement.bind(binder)
        }),
        Action::Test { condition, .. } => binder.predicate(condition).map(Plan::Test),
        Action::Pass => Ok(Plan::Pass),
        Action::Native(body) => Ok(plan_of(*body)),
    }
}

fn demands_of<'c>(statement: &dyn Statement, catalog: &'c Catalog, here: Here) -> Demands<'c> {
    let mut demands = Demands::new(catalog, here);
    statement.rights(&mut demands);
    demands
}
