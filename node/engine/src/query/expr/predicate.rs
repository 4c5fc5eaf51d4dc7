//! Conditions, which are true, false or unknown (`None`).

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use duologue_governor::check;
use duologue_tsql::ast::{self, CompareOp, Condition, Quantifier};
use duologue_values::{Collation, LikePattern, Result, SqlType, Value, compare, comparison_type, convert};

use super::Expr;
use super::eval::{Evaluate, Halt};
use super::subquery::Subquery;
use super::typed::{Collating, Shape, Typed};
use crate::query::binder::Binder;
use crate::query::context::Context;

#[derive(Clone, PartialEq)]
pub(crate) enum Predicate {
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
    Not(Box<Predicate>),
    /// A comparison, or the two of BETWEEN.
    PassesAll(Expr, Vec<Test>),
    /// IN with a list.
    PassesAny(Expr, Vec<Test>),
    IsNull(Expr),
    IsDistinct(Box<(Expr, Test)>),
    Like(Box<Like>),
    Exists(Arc<Subquery>),
    /// `operand op ANY (query)`, the operand already in the type of the comparison.
    Any(Expr, CompareOp, Arc<Subquery>),
}

/// A comparison that lacks its left operand.
#[derive(Clone, PartialEq)]
pub(crate) struct Test {
    /// From and to which type the left operand is converted, if it must be.
    pub(super) conversion: Option<(SqlType, SqlType)>,
    pub(super) op: CompareOp,
    pub(super) right: Expr,
    pub(super) collating: Collating,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Like {
    pub(super) operand: Expr,
    pub(super) pattern: Pattern,
    unicode: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Pattern {
    Compiled(LikePattern),
    Computed { text: Expr, escape: Option<Expr>, collation: Collation },
}

impl Binder<'_> {
    /// Binds a condition over the row in scope.
    pub fn predicate(&mut self, condition: &Condition) -> Result<Predicate> {
        self.deeper(|binder| binder.condition(condition))
    }

    fn condition(&mut self, condition: &Condition) -> Result<Predicate> {
        match condition {
            Condition::And(all) => self.predicates(all).map(Predicate::And),
            Condition::Or(any) => self.predicates(any).map(Predicate::Or),
            Condition::Not(inner) => self.predicate(inner).map(Predicate::negated),
            Condition::Compare { left, op, right } => self.tests(left, [(*op, &**right)], Predicate::PassesAll),
            Condition::Between { operand, low, high } => {
                let bounds = [(CompareOp::GreaterOrEqual, &**low), (CompareOp::LessOrEqual, &**high)];
                self.tests(operand, bounds, Predicate::PassesAll)
            }
            Condition::InList { operand, list } => {
                self.tests(operand, list.iter().map(|value| (CompareOp::Equal, value)), Predicate::PassesAny)
            }
            Condition::IsNull(operand) => self.expr_or_node(operand).map(|operand| Predicate::IsNull(operand.expr)),
            Condition::IsDistinctFrom { left, right } => self.is_distinct(left, right),
            Condition::Like { operand, pattern, escape } => self.like(operand, pattern, escape.as_deref()),
            Condition::Exists(query) => self.exists(query),
            Condition::InQuery { operand, query } => self.any(operand, CompareOp::Equal, query),
            Condition::Quantified { left, op, quantifier: Quantifier::Any, query } => self.any(left, *op, query),
            Condition::Quantified { left, op, quantifier: Quantifier::All, query } => {
                self.any(left, opposite(*op), query).map(Predicate::negated)
            }
            Condition::ColumnUpdated(column) => self.column_updated(column),
        }
    }

    fn predicates(&mut self, conditions: &[Condition]) -> Result<Vec<Predicate>> {
        conditions.iter().map(|condition| self.predicate(condition)).collect()
    }

    fn tests<'t>(
        &mut self,
        operand: &ast::Expr,
        tests: impl IntoIterator<Item = (CompareOp, &'t ast::Expr)>,
        combine: fn(Expr, Vec<Test>) -> Predicate,
    ) -> Result<Predicate> {
        let operand = self.expr(operand)?;
        let tests =
            tests.into_iter().map(|(op, right)| self.expr(right).and_then(|right| self.test(operand.shape, op, right)));
        Ok(combine(operand.expr, tests.collect::<Result<_>>()?))
    }

    fn is_distinct(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Predicate> {
        let left = self.expr(left)?;
        let test = self.expr(right).and_then(|right| self.test(left.shape, CompareOp::NotEqual, right))?;
        Ok(Predicate::IsDistinct(Box::new((left.expr, test))))
    }

    fn like(&mut self, operand: &ast::Expr, pattern: &ast::Expr, escape: Option<&ast::Expr>) -> Result<Predicate> {
        let (operand, pattern) = (self.expr(operand)?, self.expr(pattern)?);
        [operand.shape, pattern.shape].into_iter().for_each(|text| self.expect(text, SqlType::NVARCHAR_MAX));
        let unicode = operand.shape.ty.is_unicode() || pattern.shape.ty.is_unicode();
        let collation = operand.shape.collating.for_comparison(pattern.shape.collating)?.collation();
        let ty = if unicode { SqlType::NVARCHAR_MAX } else { SqlType::VARCHAR_MAX };
        let as_text = |value: Typed| if value.shape.ty.is_text() { Ok(value.expr) } else { value.implicitly(ty) };
        let pattern = match (as_text(pattern)?, escape.map(|escape| as_text(self.expr(escape)?)).transpose()?) {
            (Expr::Constant(Value::Text(text)), None) => Pattern::Compiled(LikePattern::new(&text, None, collation)?),
            (text, escape) => Pattern::Computed { text, escape, collation },
        };
        Ok(Predicate::Like(Box::new(Like { operand: as_text(operand)?, pattern, unicode })))
    }
}

fn opposite(op: CompareOp) -> CompareOp {
    match op {
        CompareOp::Equal => CompareOp::NotEqual,
        CompareOp::NotEqual => CompareOp::Equal,
        CompareOp::Less => CompareOp::GreaterOrEqual,
        CompareOp::LessOrEqual => CompareOp::Greater,
        CompareOp::Greater => CompareOp::LessOrEqual,
        CompareOp::GreaterOrEqual => CompareOp::Less,
    }
}

pub(super) fn holds(op: CompareOp, order: Ordering) -> bool {
    match op {
        CompareOp::Equal => order.is_eq(),
        CompareOp::NotEqual => order.is_ne(),
        CompareOp::Less => order.is_lt(),
        CompareOp::LessOrEqual => order.is_le(),
        CompareOp::Greater => order.is_gt(),
        CompareOp::GreaterOrEqual => order.is_ge(),
    }
}

/// Whether values of type `from` compare, and make keys, like those of type `to` without being converted.
fn compares_as(from: SqlType, to: SqlType) -> bool {
    let exact = |ty: SqlType| ty.is_numeric() && !ty.is_float();
    from == to
        || from == SqlType::Null
        || (exact(from) && exact(to))
        || (from.is_text() && to.is_text())
        || (from.is_binary() && to.is_binary())
}

impl Typed {
    /// Makes it ready for a comparison in type `ty`.
    pub(super) fn comparable(self, ty: SqlType) -> Expr {
        if compares_as(self.shape.ty, ty) { self.expr } else { self.converted(ty) }
    }
}

impl Test {
    pub fn new(left: Shape, op: CompareOp, right: Typed) -> Result<Self> {
        let ty = comparison_type(left.ty, right.shape.ty)?;
        let conversion = (!compares_as(left.ty, ty)).then_some((left.ty, ty));
        Ok(Self {
            conversion,
            op,
            collating: left.collating.for_comparison(right.shape.collating)?,
            right: right.comparable(ty),
        })
    }

    pub(super) fn passes(&self, left: &Value, cx: &Context<'_>, row: &[Value]) -> Result<Option<bool>, Halt<'_>> {
        let right = self.right.evaluate(cx, row)?;
        Ok(if left.is_null() || right.is_null() { None } else { Some(self.holds(left, &right)?) })
    }

    /// Takes NULL for a value like any other.
    fn holds(&self, left: &Value, right: &Value) -> Result<bool> {
        let left = match self.conversion {
            Some((from, to)) => Cow::Owned(convert(left.clone(), from, to)?),
            None => Cow::Borrowed(left),
        };
        let order = compare(&left, right, self.collating.collation());
        check()?;
        Ok(holds(self.op, order))
    }
}

impl Predicate {
    /// The columns that it holds to lists of fixed values, compared under the collation that `own` gives for each.
    /// A column that must be NULL has an empty list.
    pub fn listed_columns(&self, own: &impl Fn(usize) -> Option<Collation>) -> Vec<(usize, Vec<Expr>)> {
        let is_plain = |column, test: &Test| {
            test.conversion.is_none() && test.right.is_fixed() && own(column) == Some(test.collating.collation())
        };
        match self {
            Self::And(all) => all.iter().flat_map(|each| each.listed_columns(own)).collect(),
            Self::PassesAny(Expr::Column(column), tests) if tests.iter().all(|test| is_plain(*column, test)) => {
                vec![(*column, tests.iter().map(|test| test.right.clone()).collect())]
            }
            Self::Or(any) => {
                let mut each = any.iter().map(|each| match each {
                    Self::PassesAll(Expr::Column(column), tests) => {
                        let test = tests.iter().find(|test| test.op == CompareOp::Equal && is_plain(*column, test))?;
                        Some((*column, test.right.clone()))
                    }
                    _ => None,
                });
                let Some((column, first)) = each.next().flatten() else { return Vec::new() };
                let rest = each.map(|other| other.filter(|(other, _)| *other == column).map(|(_, value)| value));
                let values: Option<Vec<_>> = [Some(first)].into_iter().chain(rest).collect();
                values.map(|values| (column, values)).into_iter().collect()
            }
            Self::IsNull(Expr::Column(column)) if own(*column).is_some() => vec![(*column, Vec::new())],
            _ => Vec::new(),
        }
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Evaluate for Predicate {
    type Output = Option<bool>;

    fn evaluate(&self, cx: &Context<'_>, row: &[Value]) -> Result<Option<bool>, Halt<'_>> {
        match self {
            Self::And(all) => decided_by(false, all.iter().map(|each| each.evaluate(cx, row))),
            Self::Or(any) => decided_by(true, any.iter().map(|each| each.evaluate(cx, row))),
            Self::Not(inner) => Ok(inner.evaluate(cx, row)?.map(|truth| !truth)),
            Self::PassesAll(operand, tests) | Self::PassesAny(operand, tests) => {
                let operand = operand.evaluate(cx, row)?;
                decided_by(matches!(self, Self::PassesAny(..)), tests.iter().map(|test| test.passes(&operand, cx, row)))
            }
            Self::IsNull(operand) => Ok(Some(operand.evaluate(cx, row)?.is_null())),
            Self::IsDistinct(pair) => {
                Ok(Some(pair.1.holds(&pair.0.evaluate(cx, row)?, &pair.1.right.evaluate(cx, row)?)?))
            }
            Self::Like(like) => like.evaluate(cx, row),
            Self::Exists(subquery) => Ok(Some(!subquery.value(cx, row)?.is_null())),
            Self::Any(operand, op, subquery) => subquery.any(&operand.evaluate(cx, row)?, *op, cx, row),
        }
    }
}

/// AND, which one false decides, or OR, which one true decides.
fn decided_by<'e>(
    decisive: bool,
    truths: impl Iterator<Item = Result<Option<bool>, Halt<'e>>>,
) -> Result<Option<bool>, Halt<'e>> {
    let mut outcome = Some(!decisive);
    for truth in truths {
        match truth? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

impl Like {
    fn evaluate(&self, cx: &Context<'_>, row: &[Value]) -> Result<Option<bool>, Halt<'_>> {
        let Value::Text(operand) = self.operand.evaluate(cx, row)? else { return Ok(None) };
        let pattern = match &self.pattern {
            Pattern::Compiled(pattern) => Cow::Borrowed(pattern),
            Pattern::Computed { text, escape, collation } => {
                let escape = escape.as_ref().map(|escape| escape.evaluate(cx, row)).transpose()?;
                match (text.evaluate(cx, row)?, escape) {
                    (Value::Text(text), escape) if escape != Some(Value::Null) => {
                        Cow::Owned(LikePattern::new(&text, escape.as_ref().and_then(Value::as_str), *collation)?)
                    }
                    _ => return Ok(None),
                }
            }
        };
        Ok(Some(pattern.matches(&operand, self.unicode)?))
    }
}
