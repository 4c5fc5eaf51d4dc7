//! USE, and CREATE, ALTER and DROP DATABASE.

pub(super) mod backup;
mod options;

use std::sync::Arc;
use std::time::Duration;

use duologue_broker::DatabaseChange;
use duologue_tsql::ast::{self, AlterDatabaseAction, DatabaseOption, Termination};
use duologue_txn::DatabaseId;
use duologue_txn::catalog::{Permission, Securable};
use duologue_values::{Collation, Effect, ErrorKind, Result, SqlError};

use super::demands::Demands;
use super::effects::Effects;
use super::plan::Plan;
use super::statement::Statement;
use super::usage::Usage;
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::catalog::need::Right;
use crate::query::binder::Binder;
use crate::query::context::Context;
use options::{Change, Exclusion};

pub(crate) struct Use<'s>(pub &'s str);

impl Statement for Use<'_> {
    fn effects(&self) -> Effects {
        Effects {
            renames: true,
            on_error: |error, setting| {
                (error.is(ErrorKind::UnknownDatabase) && setting.in_dynamic_sql).then_some(Effect::Transaction)
            },
            ..Effects::SESSION
        }
    }

    /// Whether the caller may enter is judged as it runs.
    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.0.to_owned(), async |name, cx| {
            let database = cx.session.find_database(name)?;
            cx.session.enter_database(database, cx.out);
            Ok(())
        }))
    }
}

impl Statement for ast::CreateDatabase {
    fn effects(&self) -> Effects {
        Effects::NODE
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        demands.need_on_server(Permission::CreateAnyDatabase);
        demands.need_to_set(&self.options);
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.clone(), create))
    }
}

impl Statement for ast::AlterDatabase {
    fn effects(&self) -> Effects {
        Effects::NODE
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        demands.need_on_database(Permission::Alter, self.name.as_deref());
        if let AlterDatabaseAction::Set { options, .. } = &self.action {
            demands.need_to_set(options);
        }
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.clone(), alter))
    }
}

#[derive(Clone)]
pub(crate) struct DropDatabases {
    pub names: Vec<String>,
    pub if_exists: bool,
}

impl Statement for DropDatabases {
    fn effects(&self) -> Effects {
        Effects::NODE
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        self.names.iter().for_each(|name| demands.need_on_database(Permission::Control, Some(name)));
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.clone(), drop_all))
    }
}

async fn create(create: &ast::CreateDatabase, cx: &mut Context<'_>) -> Result<()> {
    refuse_in_transaction(cx, "CREATE DATABASE")?;
    create.collation.as_deref().map(check_collation).transpose()?;
    let database = cx.transaction().create_database(&create.name).await.numbered()?;
    if let Some(login) = cx.session.rights().trusted_login() {
        cx.transaction().alter_database(database, DatabaseChange::Owner(login.sid.clone())).await.numbered()?;
    }
    set_options(cx, database, &create.options, None).await
}

async fn alter(alter: &ast::AlterDatabase, cx: &mut Context<'_>) -> Result<()> {
    refuse_in_transaction(cx, "ALTER DATABASE")?;
    let database = match &alter.name {
        Some(name) => cx.session.catalog().database_named(name).map(|database| database.id).ok_or_else(|| {
            ErrorKind::CannotAlterDatabase.with(format!("There is no database named '{name}' to alter."))
        })?,
        None => cx.session.database.id,
    };
    match &alter.action {
        AlterDatabaseAction::Set { options, termination } => set_options(cx, database, options, *termination).await,
        AlterDatabaseAction::Collate(collation) => check_collation(collation),
        AlterDatabaseAction::Rename(name) => {
            refuse_system(cx.session.catalog().database(database).numbered()?, "renamed")?;
            cx.transaction().alter_database(database, DatabaseChange::Rename(name.clone())).await.numbered()
        }
    }
}

/// Drops those that it can, and reports the first that it cannot.
async fn drop_all(DropDatabases { names, if_exists }: &DropDatabases, cx: &mut Context<'_>) -> Result<()> {
    refuse_in_transaction(cx, "DROP DATABASE")?;
    let mut outcome = Ok(());
    for name in names {
        outcome = outcome.and(drop_one(cx, name, *if_exists).await);
    }
    outcome
}

async fn drop_one(cx: &mut Context<'_>, name: &str, if_exists: bool) -> Result<()> {
    let database = match cx.session.catalog().database_named(name) {
        Some(database) => Arc::clone(database),
        None if if_exists => return Ok(()),
        None => return Err(ErrorKind::CannotDropMissing.with(format!("There is no database named '{name}' to drop."))),
    };
    // It may have been made while the statement waited for another.
    cx.demand(database.id, Right::Hold(Permission::Control, Securable::DATABASE), &database.name)?;
    refuse_system(&database, "dropped")?;
    if database.id == cx.session.database.id || !cx.session.node.roster.others_in(database.id, None).is_empty() {
        let advice = "ALTER DATABASE ... SET SINGLE_USER WITH ROLLBACK IMMEDIATE ends the other sessions";
        return Err(
            ErrorKind::DatabaseInUse.with(format!("The database '{name}' is in use. {advice}; USE master leaves it."))
        );
    }
    let mut transaction = cx.session.node.broker().begin();
    transaction.drop_database(database.id).await.numbered()?;
    transaction.commit().await.numbered()
}

fn refuse_in_transaction(cx: &Context<'_>, statement: &str) -> Result<()> {
    if cx.session.transaction_count() > 0 {
        return Err(ErrorKind::NotAllowedInTransaction.with(format!("{statement} cannot run inside a transaction.")));
    }
    Ok(())
}

fn refuse_system(database: &Database, what: &str) -> Result<()> {
    if database.id.is_system() {
        return Err(
            ErrorKind::SystemDatabase.with(format!("The system database '{}' cannot be {what}.", database.name))
        );
    }
    Ok(())
}

fn check_collation(name: &str) -> Result<()> {
    match Collation::resolve(name)? {
        Collation::Default => Ok(()),
        _ => Err(SqlError::unsupported(format_args!("{name} as the collation of a database"))),
    }
}

async fn set_options(
    cx: &mut Context<'_>,
    id: DatabaseId,
    options: &[DatabaseOption],
    termination: Option<Termination>,
) -> Result<()> {
    cx.transaction().lock_database_options(id).await.numbered()?;
    let mut exclusion = Exclusion::Nobody;
    for option in options {
        let database = Arc::clone(cx.session.catalog().database(id).numbered()?);
        let Some(Change { change, excludes }) = options::change_for(option, &database)? else { continue };
        if excludes == Exclusion::Everybody {
            refuse_system(&database, "set to SINGLE_USER")?;
        }
        exclusion = exclusion.max(excludes);
        cx.transaction().alter_database(id, change).await.numbered()?;
    }
    clear_out(cx, id, exclusion, termination).await
}

/// Nothing here waits for a session that may stay idle for ever.
async fn clear_out(
    cx: &Context<'_>,
    database: DatabaseId,
    exclusion: Exclusion,
    termination: Option<Termination>,
) -> Result<()> {
    let roster = &cx.session.node.roster;
    let in_the_way = || {
        let mut others = roster.others_in(database, Some(&cx.session.id));
        others
            .retain(|other| exclusion == Exclusion::Everybody || (exclusion == Exclusion::TheBusy && other.is_busy()));
        others
    };
    match termination {
        Some(Termination::RollbackImmediate) => {}
        Some(Termination::RollbackAfter { seconds }) => {
            let leaving = roster.wait_until(|| in_the_way().is_empty());
            tokio::time::timeout(Duration::from_secs(seconds.into()), leaving).await.ok();
        }
        _ if exclusion != Exclusion::Everybody || in_the_way().is_empty() => return Ok(()),
        _ => {
            let message = "Other sessions are in the database. WITH ROLLBACK IMMEDIATE ends them.";
            return Err(ErrorKind::OthersInDatabase.with(message));
        }
    }
    let all_gone = || in_the_way().iter().inspect(|other| other.kill()).count() == 0;
    roster.wait_until(all_gone).await;
    Ok(())
}
