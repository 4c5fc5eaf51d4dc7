//! INSERT, UPDATE, DELETE and MERGE. `tables` does their work.

use duologue_tsql::ast::{self, InsertSource, TableName, TableSource};
use duologue_txn::names::same_name;
use duologue_values::Result;

use super::insert_exec::bind_call_rows;
use crate::output::DoneKind;
use crate::query::binder::Binder;
use crate::statements::demands::Demands;
use crate::statements::effects::{Effects, InFunction};
use crate::statements::plan::{Completion, Plan};
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;
use crate::tables::modify::insert::bind_insert;
use crate::tables::modify::merge::bind_merge;
use crate::tables::modify::{bind_delete, bind_update};

impl Statement for ast::Insert {
    fn effects(&self) -> Effects {
        let effects = effects_on(&self.target, &[], &self.output);
        match (&self.source, effects.in_function) {
            (InsertSource::Execute(_), InFunction::Allowed) => {
                Effects { in_function: InFunction::Refused("use INSERT ... EXEC"), ..effects }
            }
            _ => effects,
        }
    }

    /// Binding finds the table behind its target, and asks for the rights on that.
    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.target(&self.target.name)?;
        usage.table(&self.target.name)?;
        match &self.source {
            InsertSource::Values(rows) => usage.exprs(rows.iter().flatten()),
            InsertSource::Query(query) => usage.query(query),
            InsertSource::Execute(execute) => execute.variables(usage),
            InsertSource::DefaultValues => Ok(()),
        }
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let insert = bind_insert(binder, self, bind_call_rows)?;
        Ok(Plan::new(insert, async |plan, cx| Ok(counted(DoneKind::Insert, plan.execute(cx).await?))))
    }
}

impl Statement for ast::Update {
    fn effects(&self) -> Effects {
        effects_on(&self.target, &self.from, &self.output)
    }

    /// Binding finds the table behind its target, and asks for the rights on that.
    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.target(&self.target.name)
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(bind_update(binder, self)?, async |plan, cx| {
            Ok(counted(DoneKind::Update, plan.execute(cx).await?))
        }))
    }
}

impl Statement for ast::Delete {
    fn effects(&self) -> Effects {
        effects_on(&self.target, &self.from, &self.output)
    }

    /// Binding finds the table behind its target, and asks for the rights on that.
    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.target(&self.target.name)
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(bind_delete(binder, self)?, async |plan, cx| {
            Ok(counted(DoneKind::Delete, plan.execute(cx).await?))
        }))
    }
}

impl Statement for ast::Merge {
    fn effects(&self) -> Effects {
        effects_on(&self.target, &[], &self.output)
    }

    /// Binding finds the table behind its target, and asks for the rights on that.
    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.target(&self.target.name)?;
        usage.table(&self.target.name)?;
        usage.source(&self.source).and(usage.condition(&self.on))
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(bind_merge(binder, self)?, async |plan, cx| Ok(counted(DoneKind::Merge, plan.execute(cx).await?))))
    }
}

pub(super) fn counted(kind: DoneKind, rows: Option<u64>) -> Completion {
    rows.map_or(Completion::Rebind, |count| Completion::Rows(kind, count))
}

fn effects_on(target: &ast::Target, from: &[TableSource], output: &[ast::Output]) -> Effects {
    let names_variable = match &target.name {
        TableName::Variable(_) => true,
        TableName::Object(name) => from.iter().any(|source| is_alias_of_variable(&name.name, source)),
    };
    let mut destinations = output.iter().filter_map(|output| output.into.as_ref());
    if !names_variable || destinations.any(|into| matches!(into.table, TableName::Object(_))) {
        Effects::ROWS
    } else if output.iter().any(|output| output.into.is_none()) {
        Effects { in_function: InFunction::Refused("use OUTPUT without INTO"), ..Effects::VARIABLE_ROWS }
    } else {
        Effects::VARIABLE_ROWS
    }
}

fn is_alias_of_variable(name: &str, source: &TableSource) -> bool {
    match source {
        TableSource::Table { name: TableName::Variable(_), alias: Some(alias), .. } => same_name(alias, name),
        TableSource::Joined { first, joins } => {
            is_alias_of_variable(name, first) || joins.iter().any(|join| is_alias_of_variable(name, &join.source))
        }
        _ => false,
    }
}
