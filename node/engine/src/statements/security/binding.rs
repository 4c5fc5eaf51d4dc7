//! CREATE, ALTER and DROP REMOTE SERVICE BINDING.

use duologue_broker::Error;
use duologue_broker::catalog::Binding;
use duologue_broker::limits::MAX_REMOTE_NAME_CHARS;
use duologue_tsql::ast::{BindingOptions, SecurableClass};
use duologue_txn::catalog::Principal;
use duologue_txn::{Kind, LockMode, PrincipalId};
use duologue_values::{ErrorKind, Result};

use super::grant::assign_owner;
use crate::catalog::errors::Numbered;
use crate::query::context::Context;

pub(super) async fn create(
    cx: &mut Context<'_>,
    name: &str,
    owner: &Option<String>,
    service: &str,
    options: &BindingOptions,
) -> Result<()> {
    if !(1..=MAX_REMOTE_NAME_CHARS).contains(&service.chars().count()) {
        return Err(Error::RemoteNameLength).numbered();
    }
    let (database, user) = (cx.session.database.id, lock_user(cx, options.user.as_deref().unwrap_or_default()).await?);
    cx.transaction().lock_all_of(database, Kind::Binding).await.numbered()?;
    if let Some(other) = cx.session.catalog().database(database).numbered()?.binding_to(service) {
        return Err(
            ErrorKind::BindingExists.with(format!("The service '{service}' has the binding '{}' already.", other.name))
        );
    }
    let is_anonymous = options.is_anonymous.unwrap_or(false);
    let binding = |id| Binding { id, name: name.into(), service: service.into(), user, is_anonymous };
    cx.transaction().create_entry(database, name, binding).await.numbered()?;
    assign_owner(cx, SecurableClass::Binding, name, owner).await
}

pub(super) async fn alter(cx: &mut Context<'_>, name: &str, options: &BindingOptions) -> Result<()> {
    let user = match &options.user {
        Some(user) => Some(lock_user(cx, user).await?),
        None => None,
    };
    let (database, change) = (cx.session.database.id, |binding: &mut Binding| {
        binding.user = user.unwrap_or(binding.user);
        binding.is_anonymous = options.is_anonymous.unwrap_or(binding.is_anonymous);
    });
    cx.transaction().alter_entry(database, name, change).await.numbered()
}

pub(super) async fn remove(cx: &mut Context<'_>, name: &str) -> Result<()> {
    let database = cx.session.database.id;
    cx.transaction().drop_entry::<Binding>(database, name).await.numbered()
}

async fn lock_user(cx: &mut Context<'_>, name: &str) -> Result<PrincipalId> {
    let database = cx.session.database.id;
    match cx.transaction().lock_named::<Principal>(database, name, LockMode::Shared).await.numbered()? {
        role if role.is_role => {
            Err(ErrorKind::BindingToRole.with(format!("A binding needs a user, and '{name}' is a role.")))
        }
        user => Ok(user.id),
    }
}
