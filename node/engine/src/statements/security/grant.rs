//! GRANT, DENY, REVOKE, and ownership.

use std::sync::Arc;

use duologue_broker::DatabaseChange;
use duologue_tsql::ast::{NodePermit, ObjectName, Permit, PermitVerb, SecurableClass, SecurableName};
use duologue_txn::catalog::{Access, Class, Permission, Rule, Ruling, Securable};
use duologue_txn::{DatabaseId, FIRST_USER_ID, PrincipalId};
use duologue_values::{ErrorKind, Result, SqlError};

use super::login_ddl::special;
use crate::catalog::errors::Numbered;
use crate::catalog::names::node_name;
use crate::catalog::{Catalog, Database, missing, securable};
use crate::query::context::Context;

async fn change(
    cx: &mut Context<'_>,
    (database, securable): (DatabaseId, Securable),
    change: impl FnOnce(&mut Access) -> Result<()>,
) -> Result<()> {
    cx.transaction().change_access(database, securable, change).await.numbered()?
}

pub(super) async fn permit(cx: &mut Context<'_>, permit: &Permit) -> Result<()> {
    let (rights, current) = (cx.session.rights(), cx.session.database.id);
    for name in &permit.permissions {
        let permission = securable::permission(name)?;
        let (home, on) = match &permit.securable {
            Some(written) => securable::existing(&rights.catalog, cx.session.here(), written)
                .map_err(|error| missing::securable(&written.name).unwrap_or(error))?,
            None => securable::implied(current, permission),
        };
        let database = rights.catalog.database(home).numbered()?;
        check_applies(database, current, permission, on)?;
        let own = if on.class.is_of_server() {
            rights.trusted_login().map(|login| login.id)
        } else {
            rights.user_in(database)
        };
        let own = own.ok_or_else(|| rights.shut_out_of(database))?;
        let grantor =
            permit.grantor.as_deref().map_or(Ok(own), |name| securable::principal_for(on.class, database, name))?;
        let has_control = rights.token_for(database, on).is_some_and(|token| token.may_grant(Permission::Control, on));
        for name in &permit.principals {
            let grantee = securable::principal_for(on.class, database, name)?;
            let fixed_roles =
                if on.class.is_of_server() { PrincipalId::SYSADMIN } else { PrincipalId::DB_OWNER }.0..FIRST_USER_ID;
            if fixed_roles.contains(&grantee.0) {
                return Err(
                    ErrorKind::GrantToFixedRole.with(format!("The permissions of the role '{name}' are fixed."))
                );
            }
            if [PrincipalId::DBO, own, database.owner_of(on)].contains(&grantee) {
                cx.message(SqlError::raised(
                    4604,
                    0,
                    1,
                    "Nothing is granted, denied or revoked for sa, dbo, an owner or oneself.",
                ));
                continue;
            }
            let rule = Rule { grantee, permission, ruling: Ruling::Grant, grantor };
            change(cx, (home, on), |access| apply(&mut access.rules, permit, rule, has_control)).await?;
        }
    }
    Ok(())
}

/// A node need not have joined yet.
pub(super) async fn permit_nodes(cx: &mut Context<'_>, NodePermit { verb, service, nodes }: &NodePermit) -> Result<()> {
    let (database, may_send) =
        (cx.session.database.id, (*verb != PermitVerb::Revoke).then_some(*verb == PermitVerb::Grant));
    for node in nodes {
        cx.transaction().permit_node(database, service, node_name(node)?, may_send).await.numbered()?;
    }
    Ok(())
}

/// Without control, a grantor can change only its own grants.
fn apply(rules: &mut Vec<Rule>, permit: &Permit, rule: Rule, has_control: bool) -> Result<()> {
    let place = rules.iter().position(|old| (old.grantee, old.permission) == (rule.grantee, rule.permission));
    let old = place.map(|place| rules.remove(place));
    if old.is_some_and(|old| !has_control && (old.grantor != rule.grantor || old.ruling == Ruling::Deny)) {
        return Err(ErrorKind::ActionDenied.with("Another has granted or denied that, so changing it needs CONTROL."));
    }
    let had_option = old.is_some_and(|old| old.ruling == Ruling::GrantWithOption);
    if had_option && permit.verb != PermitVerb::Grant {
        if !permit.cascade {
            return Err(
                ErrorKind::GrantOptionNeedsCascade.with("That was granted WITH GRANT OPTION, so this needs CASCADE.")
            );
        }
        let mut grantors = vec![rule.grantee];
        while let Some(grantor) = grantors.pop() {
            let passed_on = |other: &mut Rule| {
                (other.grantor, other.permission) == (grantor, rule.permission) && other.ruling != Ruling::Deny
            };
            grantors.extend(rules.extract_if(.., passed_on).map(|other| other.grantee));
        }
    }
    rules.extend(match permit.verb {
        PermitVerb::Grant if permit.grant_option || had_option => {
            Some(Rule { ruling: Ruling::GrantWithOption, ..rule })
        }
        PermitVerb::Grant => Some(rule),
        PermitVerb::Deny => Some(Rule { ruling: Ruling::Deny, ..rule }),
        PermitVerb::Revoke if permit.grant_option && had_option => Some(rule),
        PermitVerb::Revoke => old.filter(|_| permit.grant_option),
    });
    Ok(())
}

fn check_applies(database: &Database, current: DatabaseId, permission: Permission, on: Securable) -> Result<()> {
    if database.id != current {
        let message = format!("That can be granted, denied or revoked only in the database '{}'.", database.name);
        return Err(ErrorKind::ServerPermissionOutsideMaster.with(message));
    }
    if securable::applies(database, permission, on)? {
        return Ok(());
    }
    Err(ErrorKind::PermissionDoesNotApply
        .with(format!("{permission} does not apply to this kind of {}.", on.class.kind())))
}

pub(super) async fn grant_at_creation(
    cx: &mut Context<'_>,
    database: DatabaseId,
    grantee: PrincipalId,
    permission: Permission,
    on: Securable,
) -> Result<()> {
    let rule = Rule { grantee, permission, ruling: Ruling::Grant, grantor: PrincipalId::DBO };
    change(cx, (database, on), |access| {
        access.rules.push(rule);
        Ok(())
    })
    .await
}

/// `is_login` tells which of the two kinds of principal in `master` is meant.
pub(super) async fn forget_grantee(
    cx: &mut Context<'_>,
    database: DatabaseId,
    grantee: PrincipalId,
    is_login: bool,
) -> Result<()> {
    let catalog = cx.session.catalog();
    for access in catalog.database(database).numbered()?.access.iter() {
        if access.securable.class.is_of_server() == is_login && access.rules.iter().any(|rule| rule.grantee == grantee)
        {
            let forget = |access: &mut Access| {
                access.rules.retain(|rule| rule.grantee != grantee);
                Ok(())
            };
            change(cx, (database, access.securable), forget).await?;
        }
    }
    Ok(())
}

/// The name of something that the principal has been made the owner of.
pub(super) fn owned_by(catalog: &Catalog, database: &Database, owner: PrincipalId, is_login: bool) -> Option<Arc<str>> {
    let owned =
        database.access.iter().filter(|its| its.owner == Some(owner) && its.securable.class.is_of_server() == is_login);
    let mut listeners = catalog.listeners(Some(database.id)).map(|(_, listener)| listener);
    let listener =
        || listeners.find(|its| (its.owner, its.is_of_server) == (owner, is_login)).map(|its| its.name.clone());
    owned.filter_map(|access| securable::name_of(catalog, database, access.securable)).next().or_else(listener)
}

/// Gives what has just been created the owner that its statement names, or else its creator.
pub(crate) async fn assign_owner(
    cx: &mut Context<'_>,
    class: SecurableClass,
    name: &str,
    owner: &Option<String>,
) -> Result<()> {
    let (rights, written) = (cx.session.rights(), SecurableName { class, name: ObjectName::bare(name) });
    let (home, on) = securable::existing(&rights.catalog, cx.session.here(), &written)?;
    let database = rights.catalog.database(home).numbered()?;
    let owner = match owner {
        Some(owner) => Some(securable::principal_for(on.class, database, owner)?),
        None if on.class.is_of_server() => rights.trusted_login().map(|login| login.id),
        None => rights.user_in(database),
    };
    if owner.is_none_or(|owner| owner == database.owner_of(on)) {
        return Ok(());
    }
    set_owner(cx, (home, on), owner).await
}

/// As in SQL Server, what the former owner had granted on it goes.
async fn set_owner(cx: &mut Context<'_>, securable: (DatabaseId, Securable), owner: Option<PrincipalId>) -> Result<()> {
    change(cx, securable, |access| {
        (access.owner, access.rules) = (owner, Vec::new());
        Ok(())
    })
    .await
}

pub(super) async fn alter_authorization(
    cx: &mut Context<'_>,
    written: &SecurableName,
    owner: Option<&str>,
) -> Result<()> {
    let catalog = cx.session.catalog();
    let (home, on) = securable::existing(&catalog, cx.session.here(), written)?;
    let database = catalog.database(home).numbered()?;
    match (on.class, owner) {
        (Class::Database, Some(owner)) if !home.is_system() => set_database_owner(cx, database, owner).await,
        _ if on.id < FIRST_USER_ID || matches!(written.class, SecurableClass::User | SecurableClass::Login) => {
            Err(ErrorKind::SpecialPrincipal.with(format!("The owner of '{}' cannot be changed so.", written.name)))
        }
        (Class::Object, None) => set_owner(cx, (home, on), None).await,
        (_, None) => Err(ErrorKind::PermissionDoesNotApply.with("SCHEMA OWNER is only for what is in a schema.")),
        (_, Some(owner)) => {
            check_applies(database, home, Permission::TakeOwnership, on)?;
            let owner = securable::principal_for(on.class, database, owner)?;
            if owner == database.owner_of(on) && on.class != Class::Object {
                Ok(())
            } else {
                set_owner(cx, (home, on), Some(owner)).await
            }
        }
    }
}

async fn set_database_owner(cx: &mut Context<'_>, database: &Database, name: &str) -> Result<()> {
    let catalog = cx.session.catalog();
    let login = catalog.master().logins.find(name).numbered()?;
    if !login.kind.is_person() {
        return Err(special(name));
    }
    if let Some(user) = database.principals.iter().find(|user| user.login.as_ref() == Some(&login.sid)) {
        return Err(ErrorKind::LoginHasUser
            .with(format!("The login '{name}' is the user '{}' there. Drop that first.", user.name)));
    }
    cx.transaction().alter_database(database.id, DatabaseChange::Owner(login.sid.clone())).await.numbered()
}
