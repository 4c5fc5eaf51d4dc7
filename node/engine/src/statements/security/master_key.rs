//! A database's master key. Nothing is encrypted with it, since data at rest is not, and it is always open. So only its
//! existence and its password's hash are kept.

use std::sync::Arc;

use duologue_broker::catalog::Definition;
use duologue_tsql::ast::{MasterKey, Password};
use duologue_txn::catalog::{Namespace, ObjectName};
use duologue_txn::{LockMode, SchemaId};
use duologue_values::{ErrorKind, Result};

use crate::catalog::errors::Numbered;
use crate::catalog::object::{Object, Record};
use crate::query::context::Context;

const NAME: &str = "##MS_DatabaseMasterKey##";

type StoredHash = Option<Arc<str>>;

pub(super) async fn act(cx: &mut Context<'_>, action: &MasterKey) -> Result<()> {
    let database = cx.session.database.id;
    let key = match (find(cx)?, action) {
        (Some(_), MasterKey::Create(_)) => {
            return Err(ErrorKind::MasterKeyExists.with("The database already has a master key."));
        }
        (None, MasterKey::Create(password)) => {
            let (name, definition) =
                (ObjectName::new(Namespace::KEYS, SchemaId::NONE, NAME), definition(cx, password.as_ref()).await?);
            return cx.transaction().create_object(database, name, definition).await.map(drop).numbered();
        }
        (key, _) => key.ok_or_else(|| ErrorKind::NotFound.with("The database has no master key."))?,
    };
    match action {
        MasterKey::Create(_) | MasterKey::OpenAutomatically | MasterKey::Close => Ok(()),
        MasterKey::Regenerate(password) => {
            let definition = definition(cx, Some(password)).await?;
            cx.transaction().alter_object(database, key.id, definition).await.numbered()
        }
        MasterKey::Open(password) => match key.record()? {
            Record::MasterKey(Some(hash)) if cx.session.node.logins.matches(hash, &password.0).await => Ok(()),
            _ => Err(ErrorKind::WrongKeyPassword.with("That is not the master key's password.")),
        },
        MasterKey::Drop => {
            cx.transaction().drop_object(database, key.id).await.numbered()?;
            match cx
                .session
                .catalog()
                .database(database)
                .numbered()?
                .certificates
                .iter()
                .find(|its| its.open_key().is_some())
            {
                Some(user) => {
                    Err(ErrorKind::MasterKeyInUse
                        .with(format!("The certificate '{}' needs the master key.", user.name)))
                }
                None => Ok(()),
            }
        }
    }
}

/// For a private key that has no password of its own.
pub(super) async fn require(cx: &mut Context<'_>) -> Result<()> {
    let missing =
        || ErrorKind::MasterKeyNeeded.with("The private key needs CREATE MASTER KEY first, or ENCRYPTION BY PASSWORD.");
    let (database, key) = (cx.session.database.id, find(cx)?.ok_or_else(missing)?);
    cx.transaction().lock_object(database, key.id, LockMode::Shared).await.map(drop).numbered()
}

async fn definition(cx: &Context<'_>, password: Option<&Password>) -> Result<Definition> {
    let hash: StoredHash = match password {
        Some(password) => Some(cx.session.node.logins.hash(&password.0).await?),
        None => None,
    };
    Ok(Definition::of(&hash))
}

fn find(cx: &Context<'_>) -> Result<Option<Arc<Object>>> {
    let catalog = cx.session.catalog();
    Ok(catalog
        .database(cx.session.database.id)
        .numbered()?
        .object_named(Namespace::KEYS, SchemaId::NONE, NAME)
        .cloned())
}
