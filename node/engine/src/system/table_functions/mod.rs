//! The system's table-valued functions. Each is a view that takes arguments.

pub(crate) mod describe;
mod odbc;
mod references;

use duologue_governor::Bulk;
use duologue_tsql::ast::{self, ObjectName};
use duologue_txn::DatabaseId;
use duologue_txn::names::same_name;
use duologue_values::{Result, Value};

use super::views::{SystemView, TableFunction, ViewColumn, ViewRequest};
use crate::catalog::missing;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::function::check_argument_count;
use crate::query::operators::buffered::{AllAtOnce, open_buffered};
use crate::query::select::Query;
use crate::query::{Relation, Row, Rows};

static FUNCTIONS: &[TableFunction] = &[
    describe::FUNCTION,
    references::FUNCTION,
    super::properties::FUNCTION,
    super::views::tokens::MY_PERMISSIONS,
    super::views::sessions::SQL_TEXT,
    super::views::sessions::INPUT_BUFFER,
    odbc::FUNCTION,
];

/// `None` if there is none of that name. Those that begin with `fn_` need no schema.
pub(super) fn bind(binder: &mut Binder<'_>, name: &ObjectName, given: &[ast::Expr]) -> Result<Option<Query>> {
    let is_it = |function: &&TableFunction| {
        let answers =
            name.schema.as_deref().map_or(function.view.name.starts_with("fn_"), |schema| same_name(schema, "sys"));
        answers && same_name(function.view.name, &name.name)
    };
    let Some(TableFunction { parameters, view }) = FUNCTIONS.iter().find(is_it) else { return Ok(None) };
    check_argument_count(name, given.len(), parameters.len())?;
    let arguments = given.iter().zip(*parameters).map(|(argument, ty)| match argument {
        ast::Expr::Default => Ok(Expr::Constant(Value::Null)),
        argument => binder.expr_as(argument, *ty),
    });
    let (arguments, database) = (arguments.collect::<Result<_>>()?, binder.database_of(name)?);
    binder.needs.add(database, view.right(), view.name);
    binder.lacking.extend(missing::Columns::of(view.schema, view.name));
    let fields = view.columns.iter().map(ViewColumn::field).collect();
    Ok(Some(Query { relation: Box::new(Call { view, database, arguments }), fields }))
}

struct Call {
    view: &'static SystemView,
    database: DatabaseId,
    arguments: Vec<Expr>,
}

impl Relation for Call {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(open_buffered(self))
    }
}

impl AllAtOnce for Call {
    async fn all_rows(&self, cx: &mut Context<'_>) -> Result<Bulk<Vec<Row>>> {
        let request = ViewRequest::of_function(self.database, cx.eval_all(&self.arguments, &[]).await?);
        self.view.all_rows(cx, request).await.map(Bulk)
    }
}
