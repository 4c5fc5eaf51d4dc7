//! Evaluates expressions, without waiting.

use duologue_governor::{Interrupt, check};
use duologue_values::{Result, SqlError, Value, convert_with_style, try_convert};
use smallvec::SmallVec;

use super::subquery::Subquery;
use super::{Convert, Expr, Switch};
use crate::query::context::Context;

/// Why an evaluation gave no result.
pub(crate) enum Halt<'e> {
    Error(SqlError),
    /// It can go on once this subquery has been run with these arguments.
    Needs(&'e Subquery, Vec<Value>),
}

impl From<SqlError> for Halt<'_> {
    fn from(error: SqlError) -> Self {
        Self::Error(error)
    }
}

impl From<Interrupt> for Halt<'_> {
    fn from(interrupt: Interrupt) -> Self {
        Self::Error(interrupt.into())
    }
}

/// A value or a condition. Statements evaluate them through [`Context::eval`].
pub(crate) trait Evaluate {
    type Output;

    fn evaluate(&self, cx: &Context<'_>, row: &[Value]) -> Result<Self::Output, Halt<'_>>;
}

impl Evaluate for Expr {
    type Output = Value;

    fn evaluate(&self, cx: &Context<'_>, row: &[Value]) -> Result<Value, Halt<'_>> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Variable(slot) => cx.frame.variables[slot.0].clone(),
            Self::Column(place) => row[*place].clone(),
            Self::Outer(place) => cx.subqueries.argument(*place).clone(),
            Self::Probe(id) => cx.subqueries.scratch.probe(*id).clone(),
            Self::Convert(convert) => convert.evaluate(cx, row)?,
            Self::Unary(op, ty, operand) => op.apply(operand.evaluate(cx, row)?, *ty)?,
            Self::Chain(first, rest) => {
                let mut value = first.evaluate(cx, row)?;
                for (operation, operand) in rest {
                    value = operation.apply(value, operand.evaluate(cx, row)?)?;
                    check()?;
                }
                value
            }
            Self::Function(call) => {
                let mut arguments = all(&call.arguments, cx, row)?;
                checked(self.call(cx, || call.function.call(&mut arguments))?)?
            }
            Self::SessionFunction(function, arguments) => {
                let arguments = all(arguments, cx, row)?;
                checked(self.call(cx, || (function.call)(cx, &arguments))?)?
            }
            Self::Case(branches, otherwise) => {
                for (condition, result) in branches {
                    if condition.evaluate(cx, row)? == Some(true) {
                        return result.evaluate(cx, row);
                    }
                }
                otherwise.evaluate(cx, row)?
            }
            Self::Switch(switch) => switch.evaluate(cx, row)?,
            Self::Coalesce(alternatives) => {
                let mut values = alternatives.iter().map(|alternative| alternative.evaluate(cx, row));
                values.find(|value| !matches!(value, Ok(Value::Null))).transpose()?.unwrap_or_default()
            }
            Self::NullIf(pair) => {
                let value = pair.0.evaluate(cx, row)?;
                if pair.1.passes(&value, cx, row)? == Some(true) { Value::Null } else { value }
            }
            Self::Xml(call) => checked(call.evaluate(cx, row)?)?,
            Self::Subquery(subquery) => subquery.value(cx, row)?,
        })
    }
}

impl Expr {
    #[inline]
    fn call(&self, cx: &Context<'_>, function: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if self.is_draw() { cx.subqueries.draws.once(self, cx.session, function) } else { function() }
    }
}

/// One expression may have millions of steps. And a step that turns errors into NULL may have hidden an interrupt.
#[inline]
fn checked(value: Value) -> Result<Value, Interrupt> {
    check().map(|()| value)
}

pub(super) fn all<'e>(exprs: &'e [Expr], cx: &Context<'_>, row: &[Value]) -> Result<SmallVec<[Value; 3]>, Halt<'e>> {
    exprs.iter().map(|expr| expr.evaluate(cx, row)).collect()
}

impl Convert {
    fn evaluate(&self, cx: &Context<'_>, row: &[Value]) -> Result<Value, Halt<'_>> {
        let value = self.operand.evaluate(cx, row)?;
        let style = match self.style.as_ref().map(|style| style.evaluate(cx, row)).transpose()? {
            Some(Value::Null) => return Ok(Value::Null),
            style => style.and_then(|style| i32::try_from(style.as_int()?).ok()),
        };
        let convert = if self.null_on_failure { try_convert } else { convert_with_style };
        Ok(checked(convert(value, self.from, self.to, style)?)?)
    }
}

impl Switch {
    fn evaluate(&self, cx: &Context<'_>, row: &[Value]) -> Result<Value, Halt<'_>> {
        let operand = self.operand.evaluate(cx, row)?;
        for (test, result) in &self.branches {
            if test.passes(&operand, cx, row)? == Some(true) {
                return result.evaluate(cx, row);
            }
        }
        self.otherwise.evaluate(cx, row)
    }
}

impl Context<'_> {
    /// Evaluates a value or a condition over a row. It allocates no future unless a subquery must run.
    #[inline]
    pub async fn eval<E: Evaluate>(&mut self, expr: &E, row: &[Value]) -> Result<E::Output> {
        self.subqueries.draws.forget();
        match expr.evaluate(self, row) {
            Ok(output) => return Ok(output),
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Needs(..)) => {}
        }
        Box::pin(self.eval_with_subqueries(expr, row)).await
    }

    pub async fn eval_all(&mut self, exprs: &[Expr], row: &[Value]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.eval(expr, row).await?);
        }
        Ok(values)
    }
}
