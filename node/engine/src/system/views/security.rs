//! The views of principals, permissions, certificates and bindings. None shows a hash or a private key.

use std::sync::Arc;

use duologue_broker::catalog::PrivateKey;
use duologue_txn::catalog::{Class, Login, LoginKind, Permission, Principal, Rule, Ruling, Securable, UserKind};
use duologue_txn::{FIRST_USER_ID, PrincipalId};
use duologue_values::SqlType::{self, Bit, Char, DateTime, Int, TinyInt};
use duologue_values::{Result, Value};

use super::broker::{local_datetime, utc_datetime};
use super::{CODE, DESCRIPTION, NAME, SystemView, ViewRequest, owned, paced, view};
use crate::catalog::Database;
use crate::catalog::rights::Rights;
use crate::query::context::Context;

pub(crate) const SID: SqlType = SqlType::varbinary(85);

/// A view that begins with the columns of `sys.server_principals`.
macro_rules! login_view {
    ($name:literal, for $login:ident in $source:expr; $($more:tt)*) => {
        view! { "sys".$name, for $login in $source;
            name: NAME, entry_name => &*$login.name;
            principal_id: Int => $login.id.0;
            sid: SID, nullable => $login.sid.0.clone();
            type: Char(1) => login_type(&$login).0;
            type_desc: DESCRIPTION, nullable => login_type(&$login).1;
            is_disabled: Bit, nullable => $login.is_disabled;
            create_date: DateTime => local_datetime($login.created);
            modify_date: DateTime => local_datetime($login.created);
            default_database_name: NAME, nullable => ($login.kind != LoginKind::Role).then_some(&*$login.default_database);
            default_language_name: NAME, nullable => ($login.kind != LoginKind::Role).then_some("us_english");
            is_fixed_role: Bit => $login.id == PrincipalId::SYSADMIN;
            $($more)*
        }
    };
}

macro_rules! permission_view {
    ($name:literal, $of_server:literal) => {
        view! { "sys".$name, for (on, rule) in rules($of_server);
            class: TinyInt => on.class as u8;
            class_desc: DESCRIPTION, nullable => class_name(on.class);
            major_id: Int => on.id;
            minor_id: Int => 0;
            grantee_principal_id: Int => rule.grantee.0;
            grantor_principal_id: Int => rule.grantor.0;
            type: Char(4) => format!("{:4}", rule.permission.code());
            permission_name: NAME, nullable => rule.permission.name();
            state: Char(1) => state(rule.ruling).0;
            state_desc: DESCRIPTION, nullable => state(rule.ruling).1;
        }
    };
}

pub(crate) const VIEWS: &[SystemView] = &[
    view! { "sys"."database_principals", for (database, principal) in principals;
        name: NAME, entry_name => &*principal.name;
        principal_id: Int, entry_id => principal.id.0;
        type: Char(1) => user_type(&principal).0;
        type_desc: DESCRIPTION, nullable => user_type(&principal).1;
        default_schema_name: NAME, nullable =>
            (!principal.is_role && principal.certificate().is_none()).then(|| principal.profile.default_schema.as_deref().unwrap_or("dbo"));
        create_date: DateTime => local_datetime(principal.created);
        modify_date: DateTime => local_datetime(principal.created);
        owning_principal_id: Int, nullable => principal.is_role.then(|| database.owner_of(Class::Principal.of(principal.id)).0);
        sid: SID, nullable => user_sid(&database, &principal);
        is_fixed_role: Bit => (PrincipalId::DB_OWNER.0..FIRST_USER_ID).contains(&principal.id.0);
        authentication_type: Int => authentication(&database, &principal).0;
        authentication_type_desc: DESCRIPTION, nullable => authentication(&database, &principal).1;
    },
    view! { "sys"."sysusers", for (database, principal) in principals;
        uid: Int, nullable => principal.id.0;
        name: NAME => &*principal.name;
        sid: SID, nullable => user_sid(&database, &principal);
        createdate: DateTime => local_datetime(principal.created);
        updatedate: DateTime => local_datetime(principal.created);
        issqluser: Int, nullable => i32::from(!principal.is_role);
        issqlrole: Int, nullable => i32::from(principal.is_role);
    },
    view! { "sys"."database_role_members", for (role, member) in role_members;
        role_principal_id: Int => role.0;
        member_principal_id: Int => member.0;
    },
    login_view! { "server_principals", for login in logins(|_| true); },
    login_view! { "sql_logins", for login in logins(|login| login.kind.takes_password());
        is_policy_checked: Bit, nullable => login.kind.checks_policy();
        is_expiration_checked: Bit, nullable => false;
        password_hash: SqlType::varbinary(256), nullable => Value::Null;
    },
    view! { "sys"."syslogins", for login in logins(|login| login.kind != LoginKind::Role);
        sid: SID, nullable => login.sid.0.clone();
        name: NAME, entry_name => &*login.name;
        dbname: NAME, nullable => &*login.default_database;
        sysadmin: Int, nullable => i32::from(login.is_sysadmin);
        loginname: NAME, entry_name => &*login.name;
    },
    view! { "sys"."server_role_members", for login in logins(|login| login.is_sysadmin);
        role_principal_id: Int => PrincipalId::SYSADMIN.0;
        member_principal_id: Int => login.id.0;
    },
    permission_view!("database_permissions", false),
    permission_view!("server_permissions", true),
    view! { "sys"."certificates", for (certificate, owner) in owned(Class::Certificate, |database| &database.certificates);
        name: NAME, entry_name => &*certificate.name;
        certificate_id: Int, entry_id => certificate.id.0;
        principal_id: Int, nullable => owner.0;
        pvt_key_encryption_type: CODE => key_type(&certificate.private_key).0;
        pvt_key_encryption_type_desc: DESCRIPTION, nullable => key_type(&certificate.private_key).1;
        is_active_for_begin_dialog: Bit, nullable => certificate.is_active;
        issuer_name: SqlType::NVARCHAR_MAX, nullable => &*certificate.public.issuer;
        cert_serial_number: SqlType::NVARCHAR_MAX, nullable => hex::encode(&certificate.public.serial);
        sid: SID, nullable => certificate.public.fingerprint.to_vec();
        subject: SqlType::NVARCHAR_MAX, nullable => &*certificate.public.subject;
        expiry_date: DateTime, nullable => utc_datetime(certificate.public.expires);
        start_date: DateTime, nullable => utc_datetime(certificate.public.starts);
        thumbprint: SqlType::varbinary(32) => certificate.public.fingerprint.to_vec();
        key_length: Int, nullable => 256;
    },
    view! { "sys"."remote_service_bindings", for (binding, owner) in owned(Class::Binding, |database| &database.bindings);
        name: NAME, entry_name => &*binding.name;
        remote_service_binding_id: Int, entry_id => binding.id.0;
        principal_id: Int, nullable => owner.0;
        remote_service_name: SqlType::nvarchar(256), nullable, binary => &*binding.service;
        service_contract_id: Int => 0;
        remote_principal_id: Int, nullable => binding.user.0;
        is_anonymous_on: Bit => binding.is_anonymous;
    },
];

/// The caller sees those that are built in, itself, its roles, and those that it has a permission on.
pub(crate) fn sees_principal(rights: &Rights, database: &Database, id: PrincipalId) -> bool {
    id.0 < FIRST_USER_ID
        || rights.token_in(database).is_some_and(|own| own.includes(id) || own.sees(Class::Principal.of(id)))
}

pub(crate) fn sees_login(rights: &Rights, login: &Login) -> bool {
    login.id.0 < FIRST_USER_ID
        || rights.login().is_some_and(|own| own.id == login.id)
        || rights.server_token().sees(Class::Login.of(login.id))
}

fn principals(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Arc<Database>, Arc<Principal>)>> {
    let (database, rights) = (request.database(cx)?, cx.session.rights());
    let seen = paced(request.entries_of(&database.principals))
        .filter(|principal| sees_principal(&rights, &database, principal.id));
    Ok(seen.map(|principal| (database.clone(), principal.clone())).collect())
}

fn role_members(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(PrincipalId, PrincipalId)>> {
    let members = principals(cx, request)?;
    Ok(members.iter().flat_map(|(_, member)| member.roles.iter().map(|role| (*role, member.id))).collect())
}

fn logins(fits: fn(&Login) -> bool) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<Arc<Login>>> {
    move |cx, request| {
        let rights = cx.session.rights();
        Ok(paced(request.entries_of(&rights.catalog.master().logins))
            .filter(|login| fits(login) && sees_login(&rights, login))
            .cloned()
            .collect())
    }
}

/// The caller sees its own, and all on what it may view the definition of.
pub(super) fn rules(of_server: bool) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<(Securable, Rule)>> {
    move |cx, request| {
        let rights = cx.session.rights();
        let database = if of_server { rights.catalog.master().clone() } else { request.database(cx)? };
        let all = database.access.iter().flat_map(|access| access.rules.iter().map(|rule| (access.securable, *rule)));
        let is_seen = |(on, rule): &(Securable, Rule)| {
            let token = rights.token_for(&database, *on).filter(|_| on.class.is_of_server() == of_server);
            token.is_some_and(|own| own.includes(rule.grantee) || own.permits(Permission::ViewDefinition, *on))
        };
        Ok(all.filter(is_seen).collect())
    }
}

fn login_type(login: &Login) -> (&'static str, &'static str) {
    match login.kind {
        LoginKind::Password { .. } | LoginKind::UncheckedPassword { .. } => ("S", "SQL_LOGIN"),
        LoginKind::Certificate(_) => ("C", "CERTIFICATE_MAPPED_LOGIN"),
        LoginKind::Role => ("R", "SERVER_ROLE"),
        LoginKind::Windows => ("U", "WINDOWS_LOGIN"),
    }
}

fn user_type(principal: &Principal) -> (&'static str, &'static str) {
    match principal.profile.kind {
        _ if principal.is_role => ("R", "DATABASE_ROLE"),
        UserKind::Plain | UserKind::Password { .. } => ("S", "SQL_USER"),
        UserKind::Certificate(_) => ("C", "CERTIFICATE_MAPPED_USER"),
        UserKind::Windows => ("U", "WINDOWS_USER"),
    }
}

fn user_sid(database: &Database, principal: &Principal) -> Value {
    match principal.certificate() {
        Some(id) => database.certificates.get(id).map(|its| its.public.fingerprint.to_vec()).into(),
        None => database.sid_of(principal.id).map(|sid| sid.0.clone()).into(),
    }
}

fn authentication(database: &Database, principal: &Principal) -> (i32, &'static str) {
    match principal.profile.kind {
        UserKind::Password { .. } => (2, "DATABASE"),
        UserKind::Windows => (3, "WINDOWS"),
        _ => database.sid_of(principal.id).map_or((0, "NONE"), |_| (1, "INSTANCE")),
    }
}

fn key_type(key: &Option<PrivateKey>) -> (&'static str, &'static str) {
    match key {
        None => ("NA", "NO_PRIVATE_KEY"),
        Some(PrivateKey::Open(_)) => ("MK", "ENCRYPTED_BY_MASTER_KEY"),
        Some(PrivateKey::Locked(_)) => ("PW", "ENCRYPTED_BY_PASSWORD"),
    }
}

fn state(ruling: Ruling) -> (&'static str, &'static str) {
    match ruling {
        Ruling::Grant => ("G", "GRANT"),
        Ruling::GrantWithOption => ("W", "GRANT_WITH_GRANT_OPTION"),
        Ruling::Deny => ("D", "DENY"),
    }
}

pub(crate) fn class_name(class: Class) -> &'static str {
    match class {
        Class::Database => "DATABASE",
        Class::Object => "OBJECT_OR_COLUMN",
        Class::Schema => "SCHEMA",
        Class::Principal => "DATABASE_PRINCIPAL",
        Class::MessageType => "MESSAGE_TYPE",
        Class::Contract => "SERVICE_CONTRACT",
        Class::Service => "SERVICE",
        Class::Binding => "REMOTE_SERVICE_BINDING",
        Class::Route => "ROUTE",
        Class::Certificate => "CERTIFICATE",
        Class::Server => "SERVER",
        Class::Login => "SERVER_PRINCIPAL",
        Class::Endpoint => "ENDPOINT",
    }
}
