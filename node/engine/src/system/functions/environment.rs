//! The functions that tell of the node, the client and what the session holds.

use std::sync::LazyLock;

use duologue_txn::names::same_name;
use duologue_values::SqlType::{self, Int, SmallInt};
use duologue_values::{Result, Value};

use crate::query::context::Context;
use crate::query::expr::session_function::SessionFunction as F;
use crate::state::application_locks::lock_mode;
use crate::state::client::CONTEXT_VALUE;

const NAME: SqlType = SqlType::SYSNAME;
const WORD: SqlType = SqlType::nvarchar(32);
const RESOURCE: SqlType = SqlType::nvarchar(255);

pub(crate) static SERVER_NAME: LazyLock<String> =
    LazyLock::new(|| hostname::get().map_or_else(|_| "localhost".to_owned(), |name| name.to_string_lossy().into()));

pub(super) const FUNCTIONS: &[F] = &[
    F::new("@@LANGID", SmallInt, |cx, _| Ok((cx.session.options.language as i16).into())),
    // The major version, the minor one and the build of SERVERPROPERTY('ProductVersion').
    F::new("@@MICROSOFTVERSION", Int, |_, _| Ok(0x1000_03E8.into())),
    F::new("@@OPTIONS", Int, |cx, _| Ok(cx.session.options.bits().into())),
    F::new("@@SERVERNAME", NAME, |_, _| Ok(SERVER_NAME.as_str().into())),
    // That of a default instance, which scripts test for.
    F::new("@@SERVICENAME", NAME, |_, _| Ok("MSSQLSERVER".into())),
    F::new("APPLOCK_MODE", WORD, held_lock).taking(3, &[NAME, RESOURCE, WORD]),
    F::new("APPLOCK_TEST", SmallInt, test_lock).taking(4, &[NAME, RESOURCE, WORD, WORD]),
    F::new("APP_NAME", NAME, |cx, _| Ok(cx.session.id.presence().client().unwrap_or_default().application.into())),
    // There are no assemblies, so no name is that of one.
    F::new("ASSEMBLYPROPERTY", SqlType::Variant, |_, _| Ok(Value::Null)).taking(2, &[NAME, NAME]),
    F::new("CONTEXT_INFO", SqlType::varbinary(128), |cx, _| Ok(cx.session.client_context.info.clone().into())),
    F::new("FULLTEXTSERVICEPROPERTY", Int, full_text_property).taking(1, &[NAME]),
    F::new("HOST_NAME", NAME, |cx, _| Ok(cx.session.id.presence().client().unwrap_or_default().host.into())),
    F::new("SESSIONPROPERTY", Int, session_property).taking(1, &[NAME]),
    F::new("SESSION_CONTEXT", CONTEXT_VALUE, session_context).taking(1, &[NAME]),
];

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
