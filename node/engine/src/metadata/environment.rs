//! The functions that tell of the node, the client and what the session holds.

use std::sync::LazyLock;

use duologue_values::SqlType::{Int, SmallInt};
use duologue_values::{Result, SqlType, Value};

use crate::expr::SessionFunction as F;
use crate::names::same_name;
use crate::run::Context;
use crate::session::{CONTEXT_VALUE, lock_mode};

const NAME: SqlType = SqlType::SYSNAME;
const WORD: SqlType = SqlType::nvarchar(32);
const RESOURCE: SqlType = SqlType::nvarchar(255);

/// The node's only login. In every database it is `dbo`.
pub(crate) const LOGIN: &str = "sa";
pub(crate) const LOGIN_ID: i32 = 1;

/// The principals that every database has, by id.
const USERS: [&str; 5] = ["public", "dbo", "guest", "INFORMATION_SCHEMA", "sys"];
pub(crate) const DBO: i32 = 1;

pub(crate) static SERVER_NAME: LazyLock<String> =
    LazyLock::new(|| hostname::get().map_or_else(|_| "localhost".to_owned(), |name| name.to_string_lossy().into()));

pub(super) const FUNCTIONS: &[F] = &[
    F::new("@@LANGID", SmallInt, |_, _| Ok(0.into())),
    // The major version, the minor one and the build of SERVERPROPERTY('ProductVersion').
    F::new("@@MICROSOFTVERSION", Int, |_, _| Ok(0x1000_03E8.into())),
    F::new("@@OPTIONS", Int, |cx, _| Ok(cx.session.options.bits().into())),
    F::new("@@SERVERNAME", NAME, |_, _| Ok(SERVER_NAME.as_str().into())),
    // That of a default instance, which scripts test for.
    F::new("@@SERVICENAME", NAME, |_, _| Ok("MSSQLSERVER".into())),
    F::new("APPLOCK_MODE", WORD, held_lock).taking(3, &[NAME, RESOURCE, WORD]),
    F::new("APPLOCK_TEST", SmallInt, test_lock).taking(4, &[NAME, RESOURCE, WORD, WORD]),
    F::new("APP_NAME", NAME, |cx, _| Ok(cx.session.id.presence().client().unwrap_or_default().application.into())),
    F::new("CONTEXT_INFO", SqlType::varbinary(128), |cx, _| Ok(cx.session.client_context.info.clone().into())),
    F::new("CURRENT_USER", NAME, user_name),
    F::new("DATABASE_PRINCIPAL_ID", Int, id_of_user).taking(0, &[NAME]),
    F::new("FULLTEXTSERVICEPROPERTY", Int, full_text_property).taking(1, &[NAME]),
    F::new("HOST_NAME", NAME, |cx, _| Ok(cx.session.id.presence().client().unwrap_or_default().host.into())),
    F::new("ORIGINAL_LOGIN", NAME, login_name),
    F::new("SESSIONPROPERTY", Int, session_property).taking(1, &[NAME]),
    F::new("SESSION_CONTEXT", CONTEXT_VALUE, session_context).taking(1, &[NAME]),
    F::new("SESSION_USER", NAME, user_name),
    F::new("SUSER_ID", Int, login_id).taking(0, &[NAME]),
    F::new("SUSER_NAME", NAME, login_name).taking(0, &[Int]),
    F::new("SUSER_SID", SID, login_sid).taking(0, &[NAME]),
    F::new("SUSER_SNAME", NAME, login_of_sid).taking(0, &[SID]),
    F::new("SYSTEM_USER", NAME, login_name),
    F::new("USER", NAME, user_name),
    F::new("USER_ID", Int, id_of_user).taking(0, &[NAME]),
    F::new("USER_NAME", NAME, user_name).taking(0, &[Int]),
];

const SID: SqlType = SqlType::varbinary(85);
pub(crate) const LOGIN_SID: [u8; 1] = [1];

pub(super) fn names_login(arguments: &[Value]) -> bool {
    arguments.first().is_none_or(|name| name.as_str().is_some_and(|name| same_name(name, LOGIN)))
}

fn login_id(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(names_login(arguments).then_some(LOGIN_ID).into())
}

fn login_sid(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(names_login(arguments).then(|| LOGIN_SID.to_vec()).into())
}

fn login_name(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(arguments.first().is_none_or(|id| *id == LOGIN_ID.into()).then_some(LOGIN).into())
}

fn login_of_sid(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(arguments.first().is_none_or(|sid| *sid == LOGIN_SID.to_vec().into()).then_some(LOGIN).into())
}

fn user_name(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let id = arguments.first().map_or(Some(DBO.into()), Value::as_int);
    Ok(id.and_then(|id| USERS.get(usize::try_from(id).ok()?)).copied().into())
}

pub(crate) fn user_id(name: &str) -> Option<i32> {
    (0..).zip(USERS).find(|(_, user)| same_name(user, name)).map(|(id, _)| id)
}

fn id_of_user(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(arguments.first().map_or(Some(DBO), |name| user_id(name.as_str()?)).into())
}

fn full_text_property(_: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(arguments[0].as_str().filter(|name| same_name(name, "IsFullTextInstalled")).map(|_| 0_i32).into())
}

fn session_property(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(arguments[0].as_str().and_then(|name| cx.session.options.property(name)).map(i32::from).into())
}

fn session_context(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(arguments[0].as_str().and_then(|key| cx.session.client_context.get(key)).into())
}

fn held_lock(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let claim = cx.session.claim(arguments[0].as_str(), arguments[1].as_str(), arguments[2].as_str())?;
    Ok(cx.session.application_lock_mode(&claim).into())
}

fn test_lock(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let claim = cx.session.claim(arguments[0].as_str(), arguments[1].as_str(), arguments[3].as_str())?;
    Ok(i32::from(cx.session.could_take_application_lock(claim, lock_mode(arguments[2].as_str())?)).into())
}
