//! CREATE, ALTER and DROP of a database's users and roles.

use std::sync::Arc;

use duologue_broker::catalog::RunAs;
use duologue_governor::pause;
use duologue_tsql::ast::{Membership, SecurableClass};
use duologue_txn::catalog::{LoginKind, Namespace, Permission, Principal, Securable, Sid};
use duologue_txn::{FIRST_USER_ID, Kind, LockMode, PrincipalId};
use duologue_values::{ErrorKind, Result};

use super::grant::{self, assign_owner};
use super::login_ddl::special;
use crate::catalog::errors::Numbered;
use crate::catalog::module::ModuleRef;
use crate::catalog::{Database, securable};
use crate::query::context::Context;

pub(super) async fn create_user(cx: &mut Context<'_>, name: &str, login: Option<&str>) -> Result<()> {
    let login = match login {
        Some(login) => Some(unmapped_login(cx, login, name).await?),
        None => None,
    };
    let id = create(cx, name, false, login).await?;
    grant::grant_at_creation(cx, cx.session.database.id, id, Permission::Connect, Securable::DATABASE).await
}

pub(super) async fn create_role(cx: &mut Context<'_>, name: &str, owner: &Option<String>) -> Result<()> {
    create(cx, name, true, None).await?;
    assign_owner(cx, SecurableClass::Role, name, owner).await
}

async fn create(cx: &mut Context<'_>, name: &str, is_role: bool, login: Option<Sid>) -> Result<PrincipalId> {
    let (database, created) = (cx.session.database.id, cx.now().into());
    let principal = |id| Principal { id, name: name.into(), created, is_role, login, roles: Vec::new() };
    cx.transaction().create_entry(database, name, principal).await.numbered()
}

pub(super) async fn alter(
    cx: &mut Context<'_>,
    name: &str,
    is_role: bool,
    new_name: Option<&str>,
    login: Option<&str>,
) -> Result<()> {
    lock(cx, name, is_role).await?;
    let login = match login {
        Some(login) => Some(unmapped_login(cx, login, name).await?),
        None => None,
    };
    let change = |principal: &mut Principal| {
        new_name.into_iter().for_each(|name| principal.name = name.into());
        principal.login = login.or(principal.login.take());
    };
    let database = cx.session.database.id;
    cx.transaction().alter_entry(database, name, change).await.numbered()
}

pub(super) async fn remove(cx: &mut Context<'_>, name: &str, is_role: bool, if_exists: bool) -> Result<()> {
    let id = match lock(cx, name, is_role).await {
        Err(error) if if_exists && error.is(ErrorKind::NotFound) => return Ok(()),
        locked => locked?.id,
    };
    let catalog = cx.session.catalog();
    let database = catalog.database(cx.session.database.id).numbered()?;
    if let Some(member) = database.principals.iter().find(|member| member.roles.contains(&id)) {
        return Err(
            ErrorKind::RoleHasMembers.with(format!("The role '{name}' still has the member '{}'.", member.name))
        );
    }
    if let Some(owned) = grant::owned_by(&catalog, database, id, false) {
        let message = format!("'{name}' owns '{owned}'. ALTER AUTHORIZATION gives that to another.");
        return Err(ErrorKind::PrincipalOwnsSomething.with(message));
    }
    if let Some(user) = named_by(database, id)? {
        return Err(ErrorKind::PrincipalIsContext.with(format!("'{user}' runs as '{name}', or is bound to it.")));
    }
    grant::forget_grantee(cx, database.id, id, false).await?;
    cx.transaction().drop_entry::<Principal>(database.id, name).await.numbered()
}

pub(super) async fn change_membership(
    cx: &mut Context<'_>,
    Membership { role, member, joins, .. }: &Membership,
) -> Result<()> {
    let database = cx.session.database.id;
    cx.transaction().lock_all_of(database, Kind::Principal).await.numbered()?;
    let found = cx.transaction().lock_named::<Principal>(database, role, LockMode::Shared).await.numbered()?;
    let role_id = found.is_role.then_some(found.id).ok_or_else(|| securable::missing("role", role))?;
    let catalog = cx.session.catalog();
    let member_id = catalog.database(database).numbered()?.principals.find(member).numbered()?.id;
    if role_id == PrincipalId::PUBLIC || member_id.0 < FIRST_USER_ID {
        return Err(special(if role_id == PrincipalId::PUBLIC { role } else { member }));
    }
    if *joins && catalog.database(database).numbered()?.token(role_id).includes(member_id) {
        return Err(ErrorKind::RoleInItself.with(format!("That would make the role '{member}' a member of itself.")));
    }
    let change = |member: &mut Principal| {
        member.roles.retain(|other| *other != role_id);
        member.roles.extend(joins.then_some(role_id));
    };
    cx.transaction().alter_entry(database, member, change).await.numbered()
}

async fn lock(cx: &mut Context<'_>, name: &str, is_role: bool) -> Result<Arc<Principal>> {
    let database = cx.session.database.id;
    match cx.transaction().lock_named::<Principal>(database, name, LockMode::Exclusive).await.numbered()? {
        principal if principal.is_role != is_role => {
            Err(securable::missing(if is_role { "role" } else { "user" }, name))
        }
        principal if principal.id.0 < FIRST_USER_ID => Err(special(name)),
        principal => Ok(principal),
    }
}

/// The SID of a login that is no user here but, perhaps, `user`.
async fn unmapped_login(cx: &mut Context<'_>, name: &str, user: &str) -> Result<Sid> {
    let database = cx.session.database.id;
    cx.transaction().lock_all_of(database, Kind::Principal).await.numbered()?;
    let catalog = cx.session.catalog();
    let login = catalog.master().logins.named(name).filter(|login| login.kind != LoginKind::Role);
    let login = login.ok_or_else(|| ErrorKind::NoSuchLogin.with(format!("There is no login named '{name}'.")))?;
    if login.id == PrincipalId::SA {
        return Err(special(name));
    }
    let database = catalog.database(database).numbered()?;
    let own = database.principals.named(user).map(|own| own.id);
    match database
        .principals
        .iter()
        .find(|other| Some(other.id) != own && database.sid_of(other.id) == Some(&login.sid))
    {
        Some(other) => {
            Err(ErrorKind::LoginHasUser.with(format!("The login '{name}' is already the user '{}' here.", other.name)))
        }
        None => Ok(login.sid.clone()),
    }
}

/// A module, a queue or a binding that names the user.
fn named_by(database: &Database, user: PrincipalId) -> Result<Option<Arc<str>>> {
    for object in database.objects_in(Namespace::OBJECTS) {
        pause();
        let of_module = ModuleRef::of(database.id, object)?.and_then(|module| module.definition.execute_as);
        if of_module.or_else(|| object.definition.as_queue()?.activation.execute_as) == Some(RunAs::User(user)) {
            return Ok(Some(object.name.name.clone()));
        }
    }
    Ok(database.bindings.iter().find(|binding| binding.user == user).map(|binding| binding.name.clone()))
}
