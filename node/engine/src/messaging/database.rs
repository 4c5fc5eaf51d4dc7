//! CREATE DATABASE and ALTER DATABASE. No option needs the database to itself, so none waits for other sessions.

use std::sync::Arc;

use duologue_broker::catalog::{Database, Document, Mismatch};
use duologue_broker::{DatabaseChange, DatabaseId};
use duologue_tsql::ast::{self, AlterDatabaseAction, DatabaseOption, OptionValue};
use duologue_values::{ErrorKind, Result, SqlError};
use serde::{Deserialize, Serialize};

use super::Numbered;
use crate::names;
use crate::run::Context;

/// The options that are the engine's, not the broker's. They are stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Settings {
    /// Only recorded: dialogs between a node's databases work without it.
    pub is_trustworthy: bool,
}

impl Settings {
    pub fn of(database: &Database) -> Result<Arc<Self>> {
        Ok(database.options.foreign.as_ref().map(Document::read).transpose().numbered()?.unwrap_or_default())
    }
}

pub(crate) async fn create_database(cx: &mut Context<'_>, create: &ast::CreateDatabase) -> Result<()> {
    refuse_in_transaction(cx, "CREATE DATABASE")?;
    if create.collation.is_some() {
        return Err(SqlError::unsupported("a collation for a database"));
    }
    let database = cx.transaction().create_database(&create.name).await.numbered()?;
    set_options(cx, database, &create.options).await
}

pub(crate) async fn alter_database(cx: &mut Context<'_>, alter: &ast::AlterDatabase) -> Result<()> {
    refuse_in_transaction(cx, "ALTER DATABASE")?;
    let database = match &alter.name {
        Some(name) => names::database_named(&cx.session.catalog(), name)?.id,
        None => cx.session.database.id,
    };
    match &alter.action {
        AlterDatabaseAction::Set { options, .. } => set_options(cx, database, options).await,
        AlterDatabaseAction::Rename(_) => Err(SqlError::unsupported("ALTER DATABASE ... MODIFY NAME")),
        AlterDatabaseAction::Collate(_) => Err(SqlError::unsupported("ALTER DATABASE ... COLLATE")),
    }
}

fn refuse_in_transaction(cx: &Context<'_>, statement: &str) -> Result<()> {
    if cx.session.transaction_count() > 0 {
        return Err(ErrorKind::NotAllowedInTransaction.with(format!("{statement} cannot run inside a transaction.")));
    }
    Ok(())
}

async fn set_options(cx: &mut Context<'_>, database: DatabaseId, options: &[DatabaseOption]) -> Result<()> {
    cx.transaction().lock_database_options(database).await.numbered()?;
    for option in options {
        let change = change_for(option, cx.session.catalog().database(database).numbered()?)?;
        cx.transaction().alter_database(database, change).await.numbered()?;
    }
    Ok(())
}

fn change_for(option: &DatabaseOption, database: &Database) -> Result<DatabaseChange> {
    use OptionValue::{Off, On, Word};
    Ok(match (option.name.as_str(), &option.value) {
        ("ENABLE_BROKER", None) => DatabaseChange::EnableBroker,
        ("DISABLE_BROKER", None) => DatabaseChange::DisableBroker,
        ("NEW_BROKER", None) => DatabaseChange::NewBroker,
        ("ERROR_BROKER_CONVERSATIONS", None) => DatabaseChange::ErrorConversations,
        ("HONOR_BROKER_PRIORITY", Some(switch @ (On | Off))) => DatabaseChange::HonorPriority(*switch == On),
        ("BROKER_MISMATCH", Some(Word(word))) if word == "HOLD" => DatabaseChange::OnMismatch(Mismatch::Hold),
        ("BROKER_MISMATCH", Some(Word(word))) if word == "ERROR" => DatabaseChange::OnMismatch(Mismatch::Error),
        ("TRUSTWORTHY", Some(switch @ (On | Off))) => {
            let mut settings = Arc::unwrap_or_clone(Settings::of(database)?);
            settings.is_trustworthy = *switch == On;
            DatabaseChange::Foreign(Document::new(&settings))
        }
        (name, _) => return Err(SqlError::unsupported(format_args!("the database option {name} as it is written"))),
    })
}
