//! `sp_describe_first_result_set`.

use duologue_values::{Result, Value};

use super::work::Work;
use crate::output::{Done, DoneKind};
use crate::query::context::Context;
use crate::system::table_functions::describe::OF_PROCEDURE;
use crate::system::views::ViewRequest;

pub(super) const DESCRIBE: Work = Work::Native {
    parameters: "@tsql nvarchar(max), @params nvarchar(max) = NULL, @browse_information_mode tinyint = 0",
    body: |cx, arguments| Box::pin(describe(cx, arguments)),
};

async fn describe(cx: &mut Context<'_>, arguments: Vec<Value>) -> Result<i32> {
    let rows = OF_PROCEDURE.all_rows(cx, ViewRequest::of_function(cx.session.database.id, arguments)).await?;
    cx.out.columns(&Vec::from_iter(OF_PROCEDURE.columns.iter().map(|column| column.field().column())));
    rows.iter().for_each(|row| cx.out.row(row));
    cx.out.done(Done { kind: DoneKind::Select, rows: Some(rows.len() as u64), failed: false, in_procedure: true });
    Ok(0)
}
