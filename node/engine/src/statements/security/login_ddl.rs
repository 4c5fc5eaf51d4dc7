//! CREATE, ALTER and DROP LOGIN, and the members of `sysadmin`.

use std::sync::Arc;

use duologue_broker::catalog::Certificate;
use duologue_tsql::ast::{LoginOptions, Membership};
use duologue_txn::catalog::{Login, LoginKind, Permission, Securable, Sid};
use duologue_txn::names::same_name;
use duologue_txn::{DatabaseId, FIRST_USER_ID, Kind, LockMode, PrincipalId};
use duologue_values::{ErrorKind, Result, SqlError};

use super::grant;
use crate::catalog::errors::Numbered;
use crate::catalog::{names, securable};
use crate::query::context::Context;

const MASTER: DatabaseId = DatabaseId::MASTER;

pub(super) async fn create(
    cx: &mut Context<'_>,
    name: &str,
    certificate: Option<&str>,
    options: &LoginOptions,
) -> Result<()> {
    let kind = match certificate {
        Some(certificate) => {
            let found = cx.transaction().lock_named::<Certificate>(MASTER, certificate, LockMode::Shared);
            LoginKind::Certificate(found.await.numbered()?.id)
        }
        None => password_kind(options, new_hash(cx, options).await?, true)?,
    };
    let sid = Sid(options.sid.clone().unwrap_or_else(|| rand::random::<[u8; 16]>().into()).into());
    cx.transaction().lock_all_of(MASTER, Kind::Login).await.numbered()?;
    let catalog = cx.session.catalog();
    let shares_certificate = |other: &Arc<Login>| certificate.is_some() && other.kind == kind;
    if sid.0.len() != 16 || catalog.master().logins.iter().any(|other| other.sid == sid || shares_certificate(other)) {
        return Err(ErrorKind::SidInUse.with("A login needs a SID of 16 bytes, or a certificate, that no other has."));
    }
    let (default_database, created) =
        (default_database(cx, options)?.unwrap_or_else(|| "master".into()), cx.now().into());
    let login = |id| Login {
        id,
        name: name.into(),
        created,
        sid,
        kind,
        is_sysadmin: false,
        is_disabled: false,
        default_database,
    };
    let id = cx.transaction().create_entry(MASTER, name, login).await.numbered()?;
    grant::grant_at_creation(cx, MASTER, id, Permission::ConnectSql, Securable::SERVER).await
}

pub(super) async fn alter(cx: &mut Context<'_>, name: &str, options: &LoginOptions) -> Result<()> {
    let (hash, default_database) = (new_hash(cx, options).await?, default_database(cx, options)?);
    let login = lock(cx, name).await?;
    if options.name.is_some() && login.id == PrincipalId::SA {
        return Err(SqlError::unsupported("renaming the login sa"));
    }
    let changes_kind = hash.is_some() || options.checks_policy.is_some();
    if changes_kind && !login.kind.takes_password() {
        return Err(
            ErrorKind::BadPassword.with(format!("The login '{name}' stands for a certificate, and has no password."))
        );
    }
    if let Some(old) = &options.old_password
        && !cx.session.node.logins.is_password_of(&login, &old.0).await
    {
        return Err(ErrorKind::NotFound.with(format!("The OLD_PASSWORD is not that of '{name}'.")));
    }
    let kind = if changes_kind {
        password_kind(options, hash.or_else(|| login.kind.hash().cloned()), login.kind.checks_policy())?
    } else {
        login.kind.clone()
    };
    let change = |login: &mut Login| {
        login.kind = kind;
        options.name.iter().for_each(|name| login.name = name.as_str().into());
        default_database.into_iter().for_each(|database| login.default_database = database);
        login.is_disabled = options.is_disabled.unwrap_or(login.is_disabled);
    };
    cx.transaction().alter_entry(MASTER, name, change).await.numbered()
}

/// Its users stay behind, and no login reaches them.
pub(super) async fn remove(cx: &mut Context<'_>, name: &str) -> Result<()> {
    let login = lock(cx, name).await?;
    if login.id.0 < FIRST_USER_ID {
        return Err(special(name));
    }
    let catalog = cx.session.catalog();
    let database = catalog.databases().find(|database| database.options.owner == login.sid).map(|its| its.name.clone());
    if let Some(owned) = database.or_else(|| grant::owned_by(&catalog, catalog.master(), login.id, true)) {
        let message = format!("The login '{name}' owns '{owned}'. ALTER AUTHORIZATION gives that to another.");
        return Err(ErrorKind::LoginOwnsSomething.with(message));
    }
    if cx.session.node.roster.all().iter().any(|(_, presence)| presence.login() == login.id) {
        return Err(ErrorKind::LoginInUse.with(format!("The login '{name}' has a session. KILL ends it.")));
    }
    grant::forget_grantee(cx, MASTER, login.id, true).await?;
    cx.transaction().drop_entry::<Login>(MASTER, name).await.numbered()
}

pub(super) async fn change_membership(
    cx: &mut Context<'_>,
    Membership { role, member, joins, .. }: &Membership,
) -> Result<()> {
    if !same_name(role, "sysadmin") {
        return Err(SqlError::unsupported(format_args!(
            "members in the server role '{role}': GRANT gives a login its permissions"
        )));
    }
    if lock(cx, member).await?.id == PrincipalId::SA {
        return Err(special(member));
    }
    cx.transaction().alter_entry(MASTER, member, |login: &mut Login| login.is_sysadmin = *joins).await.numbered()
}

async fn lock(cx: &mut Context<'_>, name: &str) -> Result<Arc<Login>> {
    let login = cx.transaction().lock_named::<Login>(MASTER, name, LockMode::Exclusive).await.numbered()?;
    if login.kind == LoginKind::Role { Err(securable::missing("login", name)) } else { Ok(login) }
}

async fn new_hash(cx: &Context<'_>, options: &LoginOptions) -> Result<Option<Arc<str>>> {
    let Some(password) = &options.password else { return Ok(None) };
    cx.session.node.logins.hash(&password.0).await.map(Some)
}

/// Holds a new password to the policy, if the statement asks for that, or says nothing and the login `was_checked`.
fn password_kind(options: &LoginOptions, hash: Option<Arc<str>>, was_checked: bool) -> Result<LoginKind> {
    let checks_policy = options.checks_policy.unwrap_or(was_checked);
    if checks_policy && options.password.as_ref().is_some_and(|password| !is_strong(&password.0)) {
        let message =
            "CHECK_POLICY asks for 8 characters, with three of these: capitals, small letters, digits, symbols.";
        return Err(ErrorKind::BadPassword.with(message));
    }
    Ok(LoginKind::password(hash, checks_policy))
}

fn is_strong(password: &str) -> bool {
    let kinds: [fn(char) -> bool; 4] =
        [char::is_uppercase, char::is_lowercase, char::is_numeric, |c| !c.is_alphanumeric()];
    password.chars().count() >= 8 && kinds.iter().filter(|kind| password.contains(*kind)).count() >= 3
}

fn default_database(cx: &Context<'_>, options: &LoginOptions) -> Result<Option<Arc<str>>> {
    let find = |name| names::database_named(&cx.session.catalog(), name).map(|database| database.name.clone());
    options.default_database.as_deref().map(find).transpose()
}

pub(super) fn special(name: &str) -> SqlError {
    ErrorKind::SpecialPrincipal.with(format!("'{name}' is built in, and cannot be used so."))
}
