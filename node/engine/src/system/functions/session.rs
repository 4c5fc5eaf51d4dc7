//! The functions and `@@` variables whose value comes from the session or the clock.

use chrono::{DateTime, Local, NaiveDateTime, Utc};
use duologue_txn::DatabaseId;
use duologue_values::{Result, SqlError, SqlType, Text, Value, convert};

use super::settings::PRODUCT_VERSION;
use super::{cursors, identity, triggers};
use crate::query::context::Context;
use crate::query::expr::session_function::SessionFunction;
use crate::state::identity_values::IDENTITY_TYPE;
use crate::state::node::VERSION;
use crate::system::views::host::{HOST, Host};
use crate::tables::identity::{last_row_version, misplaced_sequential_id};

const LONG_NAME: SqlType = SqlType::nvarchar(776);

pub(super) const FUNCTIONS: &[SessionFunction] = {
    use SessionFunction as F;
    use SqlType::{BigInt, DateTime, DateTime2, DateTimeOffset, Int, SmallInt, TinyInt};
    const SYSNAME: SqlType = SqlType::SYSNAME;
    &[
        F::new("@@CURSOR_ROWS", Int, |cx, _| Ok(Value::Int(cx.session.cursors.last_row_count()))),
        F::new("@@DATEFIRST", TinyInt, |cx, _| Ok(cx.session.options.calendar.first_day.number_from_monday().into())),
        F::new("@@DBTS", SqlType::varbinary(8), |cx, _| last_row_version(cx)),
        F::new("@@ERROR", Int, |cx, _| Ok(cx.session.last_error.into())),
        F::new("@@IDENTITY", IDENTITY_TYPE, |cx, _| Ok(cx.session.identities.last())),
        F::new("@@FETCH_STATUS", Int, |cx, _| Ok(cx.session.cursors.fetch_status.into())),
        F::new("@@LANGUAGE", SYSNAME, |cx, _| Ok(cx.session.options.language.name().into())),
        F::new("@@LOCK_TIMEOUT", Int, |cx, _| Ok(cx.session.options.lock_timeout.into())),
        F::new("@@MAX_PRECISION", TinyInt, |_, _| Ok(38.into())),
        F::new("@@NESTLEVEL", Int, |cx, _| Ok(cx.session.depth.into())),
        F::new("@@PROCID", Int, |cx, _| Ok(cx.frame.module.as_ref().map_or(0, |module| module.object.id.0).into())),
        F::new("@@ROWCOUNT", Int, |cx, _| convert(row_count(cx), BigInt, Int)),
        F::new("@@SPID", SmallInt, |cx, _| Ok(cx.session.id.number().into())),
        F::new("@@TEXTSIZE", Int, |cx, _| Ok(cx.session.options.text_size.into())),
        F::new("@@TRANCOUNT", Int, |cx, _| Ok(transaction_count(cx).into())),
        F::new("@@VERSION", SqlType::nvarchar(300), |_, _| Ok(version().into())),
        F::new("COLUMNS_UPDATED", SqlType::varbinary(4000), triggers::columns_updated),
        F::new("CURRENT_TIMESTAMP", DateTime, |cx, _| as_datetime(local(cx).naive_local())),
        F::new("CURSOR_STATUS", SmallInt, cursors::status).taking(2, &[SYSNAME, SYSNAME]),
        F::new("DB_ID", Int, database_id).taking(0, &[SYSNAME]),
        F::new("DB_NAME", SYSNAME, database_name).taking(0, &[Int]),
        F::new("ERROR_LINE", Int, |cx, _| caught(cx, |error| error.line.into())),
        F::new("ERROR_MESSAGE", SqlType::nvarchar(4000), |cx, _| {
            caught(cx, |error| Text::from(error.message.as_str()).slice(0..4000).into())
        }),
        F::new("ERROR_NUMBER", Int, |cx, _| caught(cx, |error| error.number.into())),
        F::new("ERROR_PROCEDURE", SYSNAME, |cx, _| caught(cx, |error| error.procedure.as_deref().into())),
        F::new("ERROR_SEVERITY", Int, |cx, _| caught(cx, |error| error.severity.into())),
        F::new("ERROR_STATE", Int, |cx, _| caught(cx, |error| error.state.into())),
        F::new("GETDATE", DateTime, |cx, _| as_datetime(local(cx).naive_local())),
        F::new("GETUTCDATE", DateTime, |cx, _| as_datetime(local(cx).naive_utc())),
        F::new("IDENT_CURRENT", IDENTITY_TYPE, identity::current).taking(1, &[LONG_NAME]),
        F::new("IDENT_INCR", IDENTITY_TYPE, identity::increment).taking(1, &[LONG_NAME]),
        F::new("IDENT_SEED", IDENTITY_TYPE, identity::seed).taking(1, &[LONG_NAME]),
        F::new("NEWSEQUENTIALID", SqlType::UniqueIdentifier, |_, _| Err(misplaced_sequential_id())),
        F::new("SCOPE_IDENTITY", IDENTITY_TYPE, |cx, _| Ok(cx.session.identities.in_scope(cx.session.depth))),
        F::new("ROWCOUNT_BIG", BigInt, |cx, _| Ok(row_count(cx))),
        F::new("SYSDATETIME", DateTime2(7), |cx, _| Ok(local(cx).naive_local().into())),
        F::new("SYSDATETIMEOFFSET", DateTimeOffset(7), |cx, _| Ok(local(cx).fixed_offset().into())),
        F::new("SYSUTCDATETIME", DateTime2(7), |cx, _| Ok(local(cx).naive_utc().into())),
        F::new("TRIGGER_NESTLEVEL", Int, triggers::nest_level).taking(0, &[Int, SYSNAME, SYSNAME]),
        F::new("XACT_STATE", SmallInt, |cx, _| Ok(transaction_state(cx).into())),
    ]
};

/// Clients find the dialect's version by the shape of the text, up to the number.
fn version() -> String {
    let Host { architecture, platform, .. } = *HOST;
    format!(
        "Microsoft SQL Server 2022 compatible - {PRODUCT_VERSION} ({architecture}) on {platform}. \
         This is {VERSION}, which is compatible with SQL Server and is not a product of Microsoft."
    )
}

/// A statement that changes a table counts one level for itself, inside a transaction of its own if none is open.
fn transaction_count(cx: &Context<'_>) -> u32 {
    let open = cx.session.transaction_count();
    if cx.changes_stored_rows() { open.max(1) + 1 } else { open }
}

fn transaction_state(cx: &Context<'_>) -> i32 {
    if cx.session.is_doomed() { -1 } else { (cx.session.transaction_count() > 0 || cx.changes_rows()).into() }
}

/// NULL outside a CATCH block.
fn caught(cx: &Context<'_>, part: fn(&SqlError) -> Value) -> Result<Value> {
    Ok(cx.frame.error_being_handled().map(part).unwrap_or_default())
}

fn row_count(cx: &Context<'_>) -> Value {
    Value::Int(i64::try_from(cx.session.row_count).unwrap_or(i64::MAX))
}

/// To the microsecond, which `datetime2(7)` can hold.
fn local(cx: &Context<'_>) -> DateTime<Local> {
    chrono::SubsecRound::trunc_subsecs(DateTime::<Utc>::from(cx.now()), 6).into()
}

fn as_datetime(time: NaiveDateTime) -> Result<Value> {
    convert(time.into(), SqlType::DateTime2(7), SqlType::DateTime)
}

fn database_id(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let Some(name) = arguments.first() else { return Ok(cx.session.database.id.0.into()) };
    let catalog = cx.session.catalog();
    Ok(name.as_str().and_then(|name| catalog.database_named(name)).map(|database| database.id.0).into())
}

fn database_name(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let catalog = cx.session.catalog();
    let database = database_or_current(cx, arguments.first()).and_then(|id| catalog.database(id).ok());
    Ok(database.map(|database| &*database.name).into())
}

fn database_or_current(cx: &Context<'_>, id: Option<&Value>) -> Option<DatabaseId> {
    id.map_or(Some(cx.session.database.id), |id| as_id(id).map(DatabaseId))
}

fn as_id(value: &Value) -> Option<i32> {
    value.as_int()?.try_into().ok()
}
