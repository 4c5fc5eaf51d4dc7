//! DBCC CHECKIDENT.

use duologue_tsql::ast;
use duologue_txn::LockMode;
use duologue_txn::catalog::{Class, Permission};
use duologue_values::{ErrorKind, Result, SqlError, SqlType};

use crate::catalog::names;
use crate::catalog::need::Right;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::state::identity_values::IDENTITY_TYPE;
use crate::statements::demands::Demands;
use crate::statements::effects::{Effects, Opens};
use crate::statements::plan::{Completion, Plan};
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;
use crate::tables::identity::whole_number;
use crate::tables::storage::{Home, named_table};

struct CheckIdentity {
    table: Expr,
    reseeds: bool,
    value: Option<Expr>,
    is_quiet: bool,
}

impl Statement for ast::CheckIdentity {
    fn effects(&self) -> Effects {
        Effects { opens_transaction: Opens::Never, ..Effects::ROWS }
    }

    /// The table is known only as it runs.
    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.exprs(self.value.iter().chain([&self.table]))
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        binder.catalog();
        let table = binder.expr_as(&self.table, SqlType::NVARCHAR_MAX)?;
        let value = self.value.as_ref().map(|value| binder.expr_as(value, IDENTITY_TYPE)).transpose()?;
        Ok(Plan::new(
            CheckIdentity { table, reseeds: self.reseeds, value, is_quiet: self.is_quiet },
            CheckIdentity::run,
        ))
    }
}

impl CheckIdentity {
    async fn run(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let written = cx.eval(&self.table, &[]).await?;
        let written = written.as_str().unwrap_or_default();
        let table = names::parse(written).map(|name| named_table(cx.session, cx.session.here(), &name));
        let missing = || ErrorKind::CheckedTableMissing.with(format!("There is no table named '{written:.400}'."));
        let table = table.transpose()?.flatten().ok_or_else(missing)?;
        if let Home::Store(database, id) = table.home {
            cx.demand(database, Right::Hold(Permission::Alter, Class::Object.of(id)), &table.name)?;
        }
        let Some((place, rule)) = table.definition.identity() else {
            return Err(ErrorKind::NoIdentityToCheck.with(format!("'{}' has no IDENTITY column.", table.name)));
        };
        if !table.lock_definition(cx, LockMode::Shared, Default::default()).await? {
            return Ok(Completion::Rebind);
        }
        let storage = table.storage(cx)?;
        let shown = |value: Option<i128>| value.map_or("NULL".to_owned(), |value| value.to_string());
        let mut report = format!("The last identity value was {}", shown(storage.last_identity(cx)?));
        if let Some(value) = &self.value {
            let null = || ErrorKind::BadCheckArgument.with("RESEED needs a value that is not NULL.");
            let value = whole_number(&cx.eval(value, &[]).await?).ok_or_else(null)?;
            storage.reseed(cx, rule, value)?;
        } else {
            let furthest = storage.furthest_identity(cx, &table.definition, place, rule)?;
            report += &format!(", and the column has reached {}", shown(whole_number(&furthest)));
            if self.reseeds {
                storage.pass_identity(cx, rule, &furthest)?;
            }
        }
        if !self.is_quiet {
            cx.message(SqlError::raised(7998, 0, 1, report + "."));
        }
        Ok(Completion::Quiet)
    }
}
