//! Calls of scalar functions and of table functions that have statements.

use duologue_governor::Bulk;
use duologue_tsql::ast::{self, ObjectName};
use duologue_txn::catalog::Permission;
use duologue_values::{ErrorKind, Result, Value, counted};

use super::binder::Binder;
use super::binder::scope::Field;
use super::context::Context;
use super::expr::Expr;
use super::expr::bind::constant;
use super::expr::typed::{Shape, Typed};
use super::operators::buffered::{AllAtOnce, open_buffered};
use super::select::Query;
use crate::catalog::declarations::ResultVariable;
use crate::catalog::module::{Kind, ModuleRef};
use crate::catalog::{missing, names};
use crate::query::{Relation, Row, Rows};

/// Its rows are the function's table, or the one value of a scalar function.
struct FunctionCall {
    function: ModuleRef,
    /// One for each parameter, of its type. A table variable is given as the number of its slot.
    arguments: Vec<Expr>,
}

impl Binder<'_> {
    /// Binds `schema.name(...)` in an expression.
    pub fn scalar_function(&mut self, call: &ast::Call) -> Result<Typed> {
        let name = &call.name;
        let unknown = || ErrorKind::UnknownUserFunction.with(format!("There is no scalar function named '{name}'."));
        let function = self.find_module(name)?.ok_or_else(|| missing::view(name).unwrap_or_else(unknown))?;
        self.need_to_use(Permission::Execute, name);
        let header = self.resolver.header(&function.definition)?;
        let Some(ResultVariable::Scalar(slot)) = header.result else { return Err(unknown()) };
        if call.star || call.distinct || !call.within_group.is_empty() || call.over.is_some() {
            return Err(ErrorKind::Syntax.with(format!("'{name}' is not an aggregate or a window function.")));
        }
        let shape = Shape::new(header.variables.type_of(slot));
        let given = self.function_arguments(&function, name, &call.arguments, Self::expr)?;
        let callee = (function.database, function.object.id);
        let call = FunctionCall { function, arguments: (0..given.len()).map(Expr::Outer).collect() };
        Ok(Typed { expr: self.function_value(callee, Box::new(call), given), shape })
    }

    /// Binds a function of the kind [`Kind::TableFunction`] in FROM.
    pub fn table_function(&mut self, function: ModuleRef, name: &ObjectName, given: &[ast::Expr]) -> Result<Query> {
        let header = self.resolver.header(&function.definition)?;
        let Some(ResultVariable::Table(variable)) = &header.result else {
            return Err(names::unknown_object(name));
        };
        let fields = Field::all_of(header.variables.table(variable)?.1);
        let arguments = self.function_arguments(&function, name, given, Self::standalone)?;
        Ok(Query { relation: Box::new(FunctionCall { function, arguments }), fields })
    }

    /// Unlike a procedure, a function needs an argument for every parameter, if only DEFAULT.
    pub fn function_arguments(
        &mut self,
        function: &ModuleRef,
        name: &ObjectName,
        given: &[ast::Expr],
        bind: fn(&mut Self, &ast::Expr) -> Result<Typed>,
    ) -> Result<Vec<Expr>> {
        let header = self.resolver.header(&function.definition)?;
        let parameters = &header.parameters;
        check_argument_count(name, given.len(), parameters.len())?;
        let arguments = given.iter().zip(parameters).map(|(argument, parameter)| {
            if *argument == ast::Expr::Default {
                let default = parameter.default.as_ref().map(|default| constant(default, parameter.ty, self.resolver));
                return Ok(Expr::Constant(default.transpose()?.unwrap_or_default()));
            }
            let table = self.variables.table_argument(argument);
            parameter.check_kind(table.map(|(_, table)| table))?;
            match table {
                Some((slot, _)) => Ok(Expr::Constant(Value::Int(slot.0 as i64))),
                None => bind(self, argument).and_then(|value| self.convert(value, parameter.ty)),
            }
        });
        arguments.collect()
    }
}

impl AllAtOnce for FunctionCall {
    async fn all_rows(&self, cx: &mut Context<'_>) -> Result<Bulk<Vec<Row>>> {
        let definition = &self.function.definition;
        let arguments = cx.eval_all(&self.arguments, &[]).await?;
        if definition.kind == Kind::ScalarFunction
            && definition.null_on_null_input
            && arguments.iter().any(Value::is_null)
        {
            return Ok(Bulk(vec![vec![Value::Null]]));
        }
        cx.routines.run_function(cx, &self.function, arguments).await
    }
}

impl Relation for FunctionCall {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(open_buffered(self))
    }
}

pub(crate) fn check_argument_count(name: &ObjectName, given: usize, wanted: usize) -> Result<()> {
    if given == wanted {
        return Ok(());
    }
    let kind = if given < wanted { ErrorKind::TooFewArguments } else { ErrorKind::TooManyArguments };
    Err(kind.with(format!("'{name}' takes {}, not {given}.", counted(wanted, "argument"))))
}
