//! Binds the forms of a value expression.

use duologue_tsql::ast::{self, Case, CompareOp, Literal, NameOrVariable, TypeName};
use duologue_txn::DatabaseId;
use duologue_values::{
    Collation, ErrorKind, Result, SqlError, SqlType, TypeArgument, TypeContext, UnaryOp, Value, check_explicit, literal,
};

use super::typed::{Collating, Shape, Typed};
use super::{Convert, Expr, Switch};
use crate::catalog::Catalog;
use crate::catalog::variables::{Variables, assign};
use crate::query::binder::Binder;
use crate::query::resolver::Resolver;
use crate::query::xml::method::check_not_node;

impl Binder<'_> {
    /// Binds an expression over the row in scope.
    pub fn expr(&mut self, expr: &ast::Expr) -> Result<Typed> {
        self.deeper(|binder| binder.value(expr))
    }

    fn value(&mut self, expr: &ast::Expr) -> Result<Typed> {
        let mark = self.grouping_mark();
        let bound = match expr {
            ast::Expr::Literal(literal) => bind_literal(literal),
            ast::Expr::Variable(name) => self.parameter(name)?.map_or_else(|| self.variable(name), Ok),
            ast::Expr::SystemVariable(name) => self.system_variable(name),
            ast::Expr::Column(column) => self.column(column).and_then(|bound| check_not_node(bound, &column.name)),
            ast::Expr::Unary(op, operand) => self.unary(*op, operand),
            ast::Expr::Chain { first, rest } => self.chain(first, rest),
            ast::Expr::Call(call) => self.call(call),
            ast::Expr::Cast(cast) => self.cast(cast),
            ast::Expr::Case(case) => self.case(case),
            ast::Expr::Subquery(query) => self.scalar_subquery(query),
            ast::Expr::NextValue(sequence) => self.next_value(sequence),
            ast::Expr::Collate { operand, collation } => self.collate(operand, collation),
            ast::Expr::Method(call) => self.xml_method(call),
            ast::Expr::Default => Err(ErrorKind::SyntaxAtKeyword.with("DEFAULT is not allowed here.")),
        }?;
        self.accept_if_grouped(mark, &bound.expr);
        Ok(bound)
    }

    /// Binds an expression that is evaluated without a row, converted as for a variable of type `ty`.
    pub fn expr_as(&mut self, expr: &ast::Expr, ty: SqlType) -> Result<Expr> {
        self.standalone(expr).and_then(|value| self.convert(value, ty))
    }

    /// Binds a name that may be given in a variable, as an `nvarchar(max)`.
    pub fn name(&mut self, name: &NameOrVariable) -> Result<Expr> {
        match name {
            NameOrVariable::Name(name) => Ok(Expr::Constant(name.as_str().into())),
            NameOrVariable::Variable(name) => self.convert(self.variable(name)?, SqlType::NVARCHAR_MAX),
        }
    }

    pub fn optional_name(&mut self, name: &Option<NameOrVariable>) -> Result<Option<Expr>> {
        name.as_ref().map(|name| self.name(name)).transpose()
    }

    pub fn variable(&self, name: &str) -> Result<Typed> {
        let (slot, ty) = self.variables.scalar(name)?;
        let undeclared = u16::try_from(slot.0).ok().filter(|_| ty == SqlType::Null);
        Ok(Typed { expr: Expr::Variable(slot), shape: Shape { undeclared, ..Shape::new(ty) } })
    }

    fn unary(&mut self, op: ast::UnaryOp, operand: &ast::Expr) -> Result<Typed> {
        let operand = self.expr(operand)?;
        let op = match op {
            ast::UnaryOp::Plus => return Ok(operand),
            ast::UnaryOp::Minus => UnaryOp::Negate,
            ast::UnaryOp::BitNot => UnaryOp::BitNot,
        };
        let ty = op.result_type(operand.shape.ty)?;
        if let Expr::Constant(value) = &operand.expr
            && let Ok(value) = op.apply(value.clone(), ty)
        {
            return Ok(Typed::constant((value, ty)));
        }
        Ok(Typed { expr: Expr::Unary(op, ty, Box::new(operand.expr)), shape: Shape::new(ty) })
    }

    fn chain(&mut self, first: &ast::Expr, rest: &[(ast::BinaryOp, ast::Expr)]) -> Result<Typed> {
        let mark = self.grouping_mark();
        let mut bound = self.expr(first)?;
        for (op, operand) in rest {
            bound = self.expr(operand).and_then(|operand| self.operation(bound, *op, operand))?;
            self.accept_if_grouped(mark, &bound.expr);
        }
        Ok(bound)
    }

    fn cast(&mut self, cast: &ast::Cast) -> Result<Typed> {
        let Typed { expr: operand, shape } = self.expr(&cast.operand)?;
        let (from, to) = (shape.ty, resolve_type(&cast.to, TypeContext::Cast)?);
        check_explicit(from, to)?;
        // With a style, a value is mostly text to be read or a date to be written.
        if cast.style.is_none() {
            self.expect(shape, if to.is_text() { SqlType::NVARCHAR_MAX } else { to });
        }
        let style = cast.style.as_ref().map(|style| self.expr(style)?.implicitly(SqlType::Int)).transpose()?;
        let convert = Convert { operand, from, to, style, null_on_failure: cast.null_on_failure };
        Ok(Typed { expr: Expr::Convert(Box::new(convert)), shape: Shape::computed(to, [shape]) })
    }

    fn case(&mut self, case: &Case) -> Result<Typed> {
        match case {
            Case::Searched { branches, otherwise } => {
                let conditions = branches.iter().map(|(when, _)| self.predicate(when)).collect::<Result<Vec<_>>>()?;
                let (results, otherwise, shape) = self.outcomes(branches, otherwise.as_ref())?;
                Ok(Typed {
                    expr: Expr::Case(conditions.into_iter().zip(results).collect(), Box::new(otherwise)),
                    shape,
                })
            }
            Case::Simple { operand, branches, otherwise } => {
                let operand = self.expr(operand)?;
                let tests = branches
                    .iter()
                    .map(|(when, _)| self.expr(when).and_then(|when| self.test(operand.shape, CompareOp::Equal, when)));
                let tests = tests.collect::<Result<Vec<_>>>()?;
                let (results, otherwise, shape) = self.outcomes(branches, otherwise.as_ref())?;
                let switch =
                    Switch { operand: operand.expr, branches: tests.into_iter().zip(results).collect(), otherwise };
                Ok(Typed { expr: Expr::Switch(Box::new(switch)), shape })
            }
        }
    }

    /// Binds what follows each THEN, and ELSE.
    fn outcomes<W>(
        &mut self,
        branches: &[(W, ast::Expr)],
        otherwise: Option<&ast::Expr>,
    ) -> Result<(Vec<Expr>, Expr, Shape)> {
        let null = ast::Expr::Literal(Literal::Null);
        let outcomes = branches.iter().map(|(_, then)| then).chain([otherwise.unwrap_or(&null)]);
        let outcomes = outcomes.map(|outcome| self.expr(outcome)).collect::<Result<_>>()?;
        let (mut results, shape) = self.unify(outcomes)?;
        if shape.ty == SqlType::Null && shape.undeclared.is_none() {
            return Err(
                ErrorKind::CaseOfOnlyNulls.with("At least one result of a CASE must be other than a bare NULL.")
            );
        }
        let otherwise = results.pop().unwrap_or(Expr::Constant(Value::Null));
        Ok((results, otherwise, shape))
    }

    fn collate(&mut self, operand: &ast::Expr, collation: &str) -> Result<Typed> {
        let mut operand = self.expr(operand)?;
        if !operand.shape.ty.is_text() && operand.shape.undeclared.is_none() {
            return Err(
                ErrorKind::CollateNeedsText.with(format!("COLLATE needs a string, not a {}.", operand.shape.ty))
            );
        }
        operand.shape.collating = Collating::Explicit(Collation::resolve(collation)?);
        Ok(operand)
    }
}

fn bind_literal(written: &Literal) -> Result<Typed> {
    Ok(Typed::constant(match written {
        Literal::Null => (Value::Null, SqlType::Null),
        Literal::Int(number) => ((*number).into(), SqlType::Int),
        Literal::Decimal(digits) => literal::number(digits)?,
        Literal::Float(number) => (Value::Float(*number), SqlType::Float),
        Literal::Money(digits) => literal::number(&format!("${digits}"))?,
        Literal::String(text) => literal::text(text, false),
        Literal::NString(text) => literal::text(text, true),
        Literal::Binary(bytes) => literal::binary(bytes.clone()),
    }))
}

/// The value of a literal, negated or not, as type `ty`.
pub(crate) fn constant(expr: &ast::Expr, ty: SqlType, resolver: &'static dyn Resolver) -> Result<Value> {
    match Binder::new(&Variables::default(), &Catalog::default(), DatabaseId::MASTER, resolver).expr(expr)? {
        Typed { expr: Expr::Constant(value), shape } => assign(value, shape.ty, ty),
        _ => Err(ErrorKind::NameNotAllowedHere.with("Only a constant is allowed here.")),
    }
}

pub(crate) fn resolve_type(name: &TypeName, context: TypeContext) -> Result<SqlType> {
    match name.schema.as_deref() {
        Some(schema) if !schema.eq_ignore_ascii_case("sys") => {
            return Err(
                ErrorKind::UnknownCastType.with(format!("'{schema}.{}' is not a type of the system.", name.name))
            );
        }
        None if name.name == "cursor" => return Err(SqlError::unsupported("cursors")),
        _ => {}
    }
    let arguments = name.arguments.iter().map(|argument| match argument {
        ast::TypeArgument::Number(number) => TypeArgument::Number((*number).into()),
        ast::TypeArgument::Max => TypeArgument::Max,
    });
    SqlType::resolve(&name.name, &arguments.collect::<Vec<_>>(), context)
}
