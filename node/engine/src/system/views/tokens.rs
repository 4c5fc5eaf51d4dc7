//! Whose rights the caller has, what they come to, and the signatures that lend them.

use std::sync::Arc;

use duologue_tsql::ast::{ObjectName, SecurableClass, SecurableName};
use duologue_txn::catalog::{Class, Login, LoginKind, Permission, Principal, Securable, Sid, UserKind};
use duologue_txn::names::same_name;
use duologue_txn::{DatabaseId, PrincipalId};
use duologue_values::Result;
use duologue_values::SqlType::{self, Char, Int, TinyInt};

use super::objects::parts;
use super::security::SID;
use super::{DESCRIPTION, NAME, SystemView, TableFunction, ViewRequest, view};
use crate::catalog::errors::Numbered;
use crate::catalog::names;
use crate::catalog::securable::{self, MISSING};
use crate::query::context::Context;
use crate::system::objects::ListedObject;

const IN_FORCE: &str = "GRANT OR DENY";

pub(super) const VIEWS: &[SystemView] = &[
    view! {
        "sys"."login_token", for (login, is_in_force) in logins;
        principal_id: Int, nullable => login.id.0;
        sid: SID, nullable => login.sid.0.clone();
        name: NAME, nullable => &*login.name;
        type: NAME, nullable => match login.kind {
            LoginKind::Password { .. } | LoginKind::UncheckedPassword { .. } => "SQL LOGIN",
            LoginKind::Certificate(_) => "LOGIN MAPPED TO CERTIFICATE",
            LoginKind::Role => "SERVER ROLE",
            LoginKind::Windows => "WINDOWS LOGIN",
        };
        usage: NAME, nullable => if is_in_force { IN_FORCE } else { "DENY ONLY" };
    },
    view! {
        "sys"."user_token", for (user, sid) in users;
        principal_id: Int, nullable => user.id.0;
        sid: SID, nullable => sid.map(|sid| sid.0);
        name: NAME, nullable => &*user.name;
        type: NAME, nullable => match user.profile.kind {
            _ if user.is_role => "ROLE",
            UserKind::Plain | UserKind::Password { .. } => "SQL USER",
            UserKind::Certificate(_) => "USER MAPPED TO CERTIFICATE",
            UserKind::Windows => "WINDOWS LOGIN",
        };
        usage: NAME, nullable => IN_FORCE;
    },
    view! {
        "sys"."crypt_properties", for (entry, signature) in parts(|entry| entry.module().map(|module| module.signatures.clone()).unwrap_or_default());
        class: TinyInt => 1;
        class_desc: DESCRIPTION, nullable => "OBJECT_OR_COLUMN";
        major_id: Int, entry_id => entry.id.0;
        thumbprint: SqlType::varbinary(32) => entry.database.certificates.get(signature.certificate).map(|its| its.public.fingerprint.to_vec());
        crypt_type: Char(4) => if signature.is_counter { "CPVC" } else { "SPVC" };
        crypt_type_desc: DESCRIPTION, nullable => if signature.is_counter { "COUNTER SIGNATURE BY CERTIFICATE" } else { "SIGNATURE BY CERTIFICATE" };
        crypt_property: SqlType::VARBINARY_MAX => signature.bytes;
    },
];

pub(crate) const MY_PERMISSIONS: TableFunction = TableFunction {
    parameters: &[SqlType::nvarchar(776), DESCRIPTION],
    view: view! {
        "sys"."fn_my_permissions", for (entity, column, permission) in permissions;
        entity_name: SqlType::nvarchar(776), nullable => entity;
        subentity_name: NAME, nullable => &*column;
        permission_name: NAME, nullable => permission.name();
    },
};

fn logins(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<(Arc<Login>, bool)>> {
    let rights = cx.session.rights();
    let mut ids = rights.server_token().principals().to_vec();
    ids.extend(rights.is_sysadmin().then_some(PrincipalId::SYSADMIN));
    let in_force =
        ids.into_iter().filter_map(|id| rights.catalog.master().logins.get(id)).map(|login| (login.clone(), true));
    Ok(in_force
        .chain(rights.login().filter(|_| !rights.reaches_server()).map(|login| (login.clone(), false)))
        .collect())
}

fn users(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Arc<Principal>, Option<Sid>)>> {
    let database = request.database(cx)?;
    let ids = cx.session.rights().token_in(&database).map(|token| token.principals().to_vec()).unwrap_or_default();
    Ok(ids
        .into_iter()
        .filter_map(|id| Some((database.principals.get(id)?.clone(), database.sid_of(id).cloned())))
        .collect())
}

/// Each with the name of its securable, and of its column or else an empty one.
fn permissions(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(String, Arc<str>, Permission)>> {
    let (rights, [name, class]) = (cx.session.rights(), [0, 1].map(|place| request.arguments[place].as_str()));
    let Some((database, on)) = securable_named(cx, name, class).filter(|(_, on)| on.id != MISSING) else {
        return Ok(Vec::new());
    };
    let entity = name.map_or_else(|| class.unwrap_or("server").to_ascii_lowercase(), str::to_owned);
    let database = rights.catalog.database(database).numbered()?;
    let entry = (on.class == Class::Object).then(|| ListedObject::of_id(database, on.id)).transpose()?.flatten();
    let columns = entry.iter().flat_map(|entry| entry.columns(cx)).map(|column| column.name).collect::<Vec<_>>();
    let mut held = Vec::new();
    for &permission in Permission::ALL {
        if securable::applies(database, permission, on)? && rights.permits(database, permission, on) {
            let has_columns = matches!(permission, Permission::Select | Permission::Update | Permission::References);
            let parts = ["".into()].into_iter().chain(columns.iter().filter(|_| has_columns).cloned());
            held.extend(parts.map(|column| (entity.clone(), column, permission)));
        }
    }
    Ok(held)
}

/// As functions take it. With no name it is the current database, or the server. `None` if the class is not known.
pub(crate) fn securable_named(
    cx: &Context<'_>,
    name: Option<&str>,
    class: Option<&str>,
) -> Option<(DatabaseId, Securable)> {
    let current = cx.session.database.id;
    let Some(name) = name else {
        let is_database = class.is_some_and(|class| same_name(class, "DATABASE"));
        return Some((current, if is_database { Securable::DATABASE } else { Securable::SERVER }));
    };
    let class = SecurableClass::NAMES.iter().find(|(own, _)| class.is_some_and(|class| same_name(own, class)))?.1;
    let name = names::parse(name)
        .filter(|_| class == SecurableClass::Object || name.starts_with('['))
        .unwrap_or_else(|| ObjectName::bare(name));
    Some(securable::find(&cx.session.catalog(), cx.session.here(), &SecurableName { class, name }))
}
