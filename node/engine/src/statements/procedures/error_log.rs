//! `sp_readerrorlog` and `xp_readerrorlog`.

use duologue_txn::DatabaseId;
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlType, Value};

use super::work::{Work, send_result};
use crate::catalog::need::Right;
use crate::query::context::Context;
use crate::state::error_log;
use crate::system::views::broker::local_datetime;
use crate::system::views::paced;

pub(super) const READ: Work = Work::Native {
    parameters: "@p1 int = 0, @p2 int = NULL, @p3 nvarchar(4000) = NULL, @p4 nvarchar(4000) = NULL, \
                 @p5 datetime = NULL, @p6 datetime = NULL, @p7 nvarchar(4) = NULL",
    body: |cx, arguments| Box::pin(async move { read(cx, &arguments) }),
};

const COLUMNS: [(&str, SqlType); 3] =
    [("LogDate", SqlType::DateTime), ("ProcessInfo", SqlType::nvarchar(12)), ("Text", SqlType::nvarchar(4000))];

/// The arguments are the log's number and kind, two texts to search for, the first and last time, and the order.
fn read(cx: &mut Context<'_>, arguments: &[Value]) -> Result<i32> {
    cx.demand(DatabaseId::MASTER, Right::Sysadmin, &"read the log".into())?;
    if arguments[0].as_int().unwrap_or(0) != 0 || arguments[1].as_int().unwrap_or(1) != 1 {
        return Err(ErrorKind::ErrorLogMissing.with("Only the current log can be read, which is number 0 of kind 1."));
    }
    let sought: Vec<_> = arguments[2..4].iter().filter_map(Value::as_str).map(str::to_lowercase).collect();
    let mut lines = error_log::lines();
    if arguments[6].as_str().is_some_and(|order| same_name(order, "desc")) {
        lines.reverse();
    }
    let rows = paced(lines).filter_map(|line| {
        let (time, text) = (local_datetime(line.time.into()), line.text.to_lowercase());
        let is_before = |one: &Value, other: &Value| matches!((one, other), (Value::DateTime(one), Value::DateTime(other)) if one < other);
        let is_in_time = !is_before(&time, &arguments[4]) && !is_before(&arguments[5], &time);
        (is_in_time && sought.iter().all(|part| text.contains(part))).then(|| vec![time, "Server".into(), (*line.text).into()])
    });
    send_result(cx, &COLUMNS, rows);
    Ok(0)
}
