//! EXEC: works out the arguments, and hands the interpreter a frame to run.

use std::sync::Arc;

use duologue_governor::{Bulk, sized};
use duologue_tsql::ast::{self, ObjectName, ProcedureName};
use duologue_values::{ErrorKind, Result, SqlType, check_size};

use crate::binder::Binder;
use crate::expr::{Expr, Typed};
use crate::program::{Slot, TableSlot};
use crate::request::Argument;
use crate::run::{self, Context, Frame, Receivers, ResultSet, Role};
use crate::session::procedure_name;
use crate::table::Table;

pub(crate) enum Execute {
    Procedure {
        name: Name,
        arguments: Vec<BoundArgument>,
        status: Option<Slot>,
    },
    /// The strings to join.
    Text(Vec<Expr>),
}

pub(crate) enum Name {
    Written(ObjectName),
    Computed(Expr),
}

pub(crate) struct BoundArgument {
    name: Option<String>,
    /// `None` for DEFAULT.
    value: Option<Typed>,
    /// The variable, if it is passed as OUTPUT.
    output: Option<Slot>,
    /// A table variable, which has no `value`.
    table: Option<(TableSlot, Arc<Table>)>,
}

impl Binder<'_> {
    pub fn execute(&mut self, execute: &ast::Execute) -> Result<Execute> {
        let call = match execute {
            ast::Execute::Text(parts) => {
                let parts = parts.iter().map(|part| self.expr_as(part, SqlType::NVARCHAR_MAX));
                return parts.collect::<Result<_>>().map(Execute::Text);
            }
            ast::Execute::Procedure(call) => call,
        };
        let name = match &call.procedure {
            ProcedureName::Object(name) => Name::Written(name.clone()),
            ProcedureName::Variable(name) => Name::Computed(self.variable(name)?.implicitly(SqlType::NVARCHAR_MAX)?),
        };
        let arguments = call.arguments.iter().map(|argument| self.argument(argument)).collect::<Result<_>>()?;
        let status = call.status_variable.as_deref().map(|name| self.variables.scalar(name)).transpose()?;
        Ok(Execute::Procedure { name, arguments, status: status.map(|(slot, _)| slot) })
    }

    fn argument(&mut self, argument: &ast::Argument) -> Result<BoundArgument> {
        let table = self.variables.table_argument(&argument.value).map(|(slot, table)| (slot, Arc::clone(table)));
        let value = (argument.value != ast::Expr::Default && table.is_none())
            .then(|| self.standalone(&argument.value))
            .transpose()?;
        let output = match value {
            Some(Typed { expr: Expr::Variable(slot), .. }) if argument.output => Some(slot),
            _ => None,
        };
        Ok(BoundArgument { name: argument.name.clone(), value, output, table })
    }
}

impl Execute {
    /// Runs the call for INSERT ... EXEC, and gives its result sets.
    pub async fn capture(&self, cx: &mut Context<'_>) -> Result<Bulk<Vec<ResultSet>>> {
        if cx.session.is_inside(Role::Source) {
            return Err(ErrorKind::NestedInsertExec.with("An INSERT ... EXEC cannot run inside another."));
        }
        let frame = self.prepare(cx).await?;
        cx.run_source(frame).await
    }

    pub(super) async fn prepare(&self, cx: &mut Context<'_>) -> Result<Frame> {
        if cx.session.is_inside(Role::Function) {
            return Err(ErrorKind::ExecInFunction.with("A function cannot call a procedure."));
        }
        let (name, bound, status) = match self {
            Self::Procedure { name, arguments, status } => (name, arguments, *status),
            Self::Text(parts) => {
                let mut text = String::new();
                for part in parts {
                    let part = cx.eval(part, &[]).await?;
                    check_size(text.len() + part.size())?;
                    sized(part.size(), part.size(), || text.push_str(part.as_str().unwrap_or_default()))?;
                }
                return run::dynamic_sql(cx.session, &text);
            }
        };
        let name = match name {
            Name::Written(name) => name,
            Name::Computed(name) => &procedure_name(cx.eval(name, &[]).await?.as_str().unwrap_or_default())?,
        };
        let mut arguments = Vec::with_capacity(bound.len());
        for BoundArgument { name, value, output, .. } in bound {
            let (ty, value) = match value {
                Some(value) => (value.shape.ty, Some(cx.eval(&value.expr, &[]).await?)),
                None => (SqlType::Null, None),
            };
            arguments.push(Argument { name: name.clone(), ty, value, output: output.is_some(), table: None });
        }
        let mut frame = run::procedure(cx.session, Some(cx.frame), name, arguments)?;
        for (position, argument) in bound.iter().enumerate() {
            if let Some((slot, table)) = &argument.table {
                frame.pass_table(cx.session, position, table, &cx.frame.tables[slot.0])?;
            }
        }
        if let Some(call) = &mut frame.call {
            call.receivers =
                Receivers { status, outputs: bound.iter().filter_map(|argument| argument.output).collect() };
        }
        Ok(frame)
    }
}
