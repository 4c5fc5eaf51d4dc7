//! Binds calls of built-in functions.

use std::ops::RangeInclusive;
use std::sync::Arc;

use duologue_tsql::ast::{self, Call, CompareOp, Literal};
use duologue_values::{
    Aggregate, BoundFunction, CallOptions, DatePart, ErrorKind, Function, Result, SqlType, Value, counted,
};

use super::predicate::Test;
use super::session_function::SessionFunction;
use super::typed::{Shape, Typed};
use super::{Expr, Switch};
use crate::catalog::missing;
use crate::output::Provenance;
use crate::query::binder::Binder;
use crate::query::operators::window::needs_window;

/// A call of a function whose result depends on its arguments alone.
#[derive(Clone)]
pub(crate) struct PureCall {
    pub(super) function: BoundFunction,
    date_part: Option<DatePart>,
    pub(super) arguments: Vec<Expr>,
}

impl PartialEq for PureCall {
    fn eq(&self, other: &Self) -> bool {
        self.function.function().name() == other.function.function().name()
            && (self.date_part, &self.arguments) == (other.date_part, &other.arguments)
    }
}

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &Call) -> Result<Typed> {
        let name = call.name.name.to_ascii_uppercase();
        if call.over.is_some() || (call.name.schema.is_none() && needs_window(&name)) {
            return self.window_call(&name, call);
        }
        if call.name.schema.is_some() || call.name.database.is_some() {
            return self.scalar_function(call);
        }
        if let Some(aggregate) = Aggregate::lookup(&name) {
            return self.aggregate(aggregate, call);
        }
        if call.star || call.distinct || !call.within_group.is_empty() {
            let message = format!("{name} is not an aggregate, so it takes no *, DISTINCT or WITHIN GROUP.");
            return Err(ErrorKind::Syntax.with(message));
        }
        match name.as_str() {
            "CHOOSE" => self.choose(&call.arguments),
            "COALESCE" => self.coalesce(&call.arguments),
            "ISNULL" => self.is_null(&call.arguments),
            "NULLIF" => self.null_if(&call.arguments),
            "RAND" => self.random(&call.arguments),
            _ => self.built_in_call(&name, &call.arguments),
        }
    }

    fn built_in_call(&mut self, name: &str, arguments: &[ast::Expr]) -> Result<Typed> {
        if let Some(call) = self.resolver.call(self, name, arguments)? {
            return Ok(call);
        }
        let unknown = || ErrorKind::UnknownFunction.with(format!("There is no built-in function named {name}."));
        let function =
            duologue_documents::function(name).ok_or_else(|| missing::function(name).unwrap_or_else(unknown))?;
        self.pure_call(function, arguments)
    }

    pub(super) fn system_variable(&mut self, name: &str) -> Result<Typed> {
        let unknown = || {
            missing::function(name).unwrap_or_else(|| {
                ErrorKind::UndeclaredVariable.with(format!("There is no system variable named {name}."))
            })
        };
        self.session_call(self.resolver.session_function(name).ok_or_else(unknown)?, &[])
    }

    fn arguments(&mut self, arguments: &[ast::Expr]) -> Result<Vec<Typed>> {
        arguments.iter().map(|argument| self.expr(argument)).collect()
    }

    fn pair(&mut self, function: &str, arguments: &[ast::Expr]) -> Result<(Typed, Typed)> {
        check_arity(function, arguments, 2..=2)?;
        Ok((self.expr(&arguments[0])?, self.expr(&arguments[1])?))
    }

    fn coalesce(&mut self, arguments: &[ast::Expr]) -> Result<Typed> {
        if arguments.len() < 2 {
            return Err(ErrorKind::ArgumentCountOutOfRange.with("COALESCE takes 2 or more arguments."));
        }
        let (alternatives, shape) = self.arguments(arguments).and_then(|all| self.unify(all))?;
        if shape.ty == SqlType::Null && shape.undeclared.is_none() {
            return Err(ErrorKind::CoalesceOfOnlyNulls.with("An argument of COALESCE must be other than a bare NULL."));
        }
        Ok(Typed { expr: Expr::Coalesce(alternatives), shape })
    }

    fn choose(&mut self, arguments: &[ast::Expr]) -> Result<Typed> {
        let Some((index, choices)) = arguments.split_first().filter(|(_, choices)| !choices.is_empty()) else {
            return Err(ErrorKind::ArgumentCountOutOfRange.with("CHOOSE takes 2 or more arguments."));
        };
        let operand = self.expr(index)?.implicitly(SqlType::Int)?;
        let (choices, shape) = self.arguments(choices).and_then(|all| self.unify(all))?;
        let branches = (1i32..).zip(choices).map(|(position, choice)| {
            let position = Typed::constant((position.into(), SqlType::Int));
            Ok((Test::new(position.shape, CompareOp::Equal, position)?, choice))
        });
        let switch =
            Switch { operand, branches: branches.collect::<Result<_>>()?, otherwise: Expr::Constant(Value::Null) };
        Ok(Typed { expr: Expr::Switch(Box::new(switch)), shape: Shape { nullable: true, ..shape } })
    }

    /// Unlike COALESCE, ISNULL has the type of its first argument.
    fn is_null(&mut self, arguments: &[ast::Expr]) -> Result<Typed> {
        let (value, fallback) = self.pair("ISNULL", arguments)?;
        self.relate([value.shape, fallback.shape]);
        if value.shape.ty == SqlType::Null {
            let undeclared = value.shape.undeclared.or(fallback.shape.undeclared);
            return Ok(Typed { shape: Shape { undeclared, ..fallback.shape }, ..fallback });
        }
        let shape = Shape {
            nullable: value.shape.nullable && fallback.shape.nullable,
            provenance: Provenance::Computed,
            ..value.shape
        };
        Ok(Typed { expr: Expr::Coalesce(vec![value.expr, fallback.implicitly(shape.ty)?]), shape })
    }

    fn null_if(&mut self, arguments: &[ast::Expr]) -> Result<Typed> {
        let (Typed { expr, shape }, other) = self.pair("NULLIF", arguments)?;
        let test = self.test(shape, CompareOp::Equal, other)?;
        Ok(Typed {
            expr: Expr::NullIf(Box::new((expr, test))),
            shape: Shape { nullable: true, provenance: Provenance::Computed, ..shape },
        })
    }

    pub fn session_call(&mut self, function: &'static SessionFunction, arguments: &[ast::Expr]) -> Result<Typed> {
        check_arity(function.name, arguments, function.required..=function.parameters.len())?;
        let arguments = self.arguments(arguments)?.into_iter().zip(function.parameters);
        let arguments = arguments.map(|(argument, ty)| self.convert(argument, *ty)).collect::<Result<_>>()?;
        Ok(Typed { expr: Expr::SessionFunction(function, arguments), shape: Shape::new(function.result) })
    }

    fn pure_call(&mut self, function: &'static Function, arguments: &[ast::Expr]) -> Result<Typed> {
        let (date_part, arguments) = match arguments {
            [ast::Expr::Literal(Literal::String(part)), rest @ ..] if function.takes_date_part() => {
                (Some(DatePart::resolve(part)?), rest)
            }
            _ => (None, arguments),
        };
        let arguments = self.arguments(arguments)?;
        let shapes = || arguments.iter().map(|argument| argument.shape);
        let last_literal = match arguments.last() {
            Some(Typed { expr: Expr::Constant(Value::Int(number)), .. }) => Some(*number),
            _ => None,
        };
        let collation = Shape::computed(SqlType::NVARCHAR_MAX, shapes()).collating.collation();
        let types: Vec<_> = shapes().map(|shape| shape.ty).collect();
        let last_is_json = arguments.last().is_some_and(|argument| argument.shape.is_json);
        let bound = function.bind(&types, CallOptions { date_part, last_literal, last_is_json, collation })?;
        for (index, shape) in shapes().enumerate().filter(|(_, shape)| shape.undeclared.is_some()) {
            self.expect(shape, bound.type_for(index).unwrap_or(SqlType::NVARCHAR_MAX));
        }
        let shape = Shape { is_json: function.gives_json(), ..Shape::computed(bound.result_type(), shapes()) };
        let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
        let call = PureCall { function: bound, date_part, arguments };
        Ok(Typed { expr: Expr::Function(Arc::new(call)), shape })
    }
}

pub(crate) fn check_arity(function: &str, arguments: &[ast::Expr], arity: RangeInclusive<usize>) -> Result<()> {
    match (*arity.start(), *arity.end()) {
        _ if arity.contains(&arguments.len()) => Ok(()),
        (least, most) if least == most => {
            Err(ErrorKind::WrongArgumentCount.with(format!("{function} takes {}.", counted(most, "argument"))))
        }
        (least, most) => {
            Err(ErrorKind::ArgumentCountOutOfRange.with(format!("{function} takes {least} to {most} arguments.")))
        }
    }
}
