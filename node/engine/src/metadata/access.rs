//! The functions that tell what the login may do. It is `sa`, and so `dbo` in every database.

use duologue_values::SqlType::Int;
use duologue_values::{Result, SqlType, Value};

use super::environment::names_login;
use crate::expr::SessionFunction as F;
use crate::names::same_name;
use crate::run::Context;

const NAME: SqlType = SqlType::SYSNAME;

pub(super) const FUNCTIONS: &[F] = &[
    F::new("HAS_DBACCESS", Int, can_enter).taking(1, &[NAME]),
    F::new("IS_MEMBER", Int, is_in_database_role).taking(1, &[NAME]),
    F::new("IS_SRVROLEMEMBER", Int, is_in_server_role).taking(1, &[NAME, NAME]),
];

/// A member of `sysadmin` counts as one of them all.
const SERVER_ROLES: &str =
    "public sysadmin serveradmin securityadmin processadmin setupadmin bulkadmin diskadmin dbcreator";

const ROLES_OF_DBO: &str = "public db_owner";
const OTHER_DATABASE_ROLES: &str = "db_accessadmin db_securityadmin db_ddladmin db_backupoperator db_datareader \
                                    db_datawriter db_denydatareader db_denydatawriter";

fn is_among(roles: &str, name: &Value) -> bool {
    name.as_str().is_some_and(|name| roles.split(' ').any(|role| same_name(role, name)))
}

fn is_in_server_role(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok((is_among(SERVER_ROLES, &arguments[0]) && names_login(&arguments[1..])).then_some(1_i32).into())
}

fn is_in_database_role(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let is_member = is_among(ROLES_OF_DBO, &arguments[0]);
    Ok((is_member || is_among(OTHER_DATABASE_ROLES, &arguments[0])).then_some(i32::from(is_member)).into())
}

fn can_enter(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let name = arguments[0].as_str().filter(|name| cx.session.catalog().database_named(name).is_some());
    Ok(name.map(|name| i32::from(cx.session.find_database(name).is_ok())).into())
}
