//! Deduces the types of undeclared parameters from what they meet.
//!
//! Such a parameter is bound as a bare NULL that remembers its slot, also through VALUES, derived tables and what is
//! computed from it. A driver converts its value to the type that it is told, so that type must hold all that the
//! parameter meets. Only one that goes into a column, or is tested for equality with one, gets a narrow one.

use std::collections::BTreeMap;

use duologue_tsql::ast::{BinaryOp, CompareOp};
use duologue_values::{Result, SqlType};

use super::Binder;
use crate::output::Provenance;
use crate::query::expr::Expr;
use crate::query::expr::predicate::Test;
use crate::query::expr::typed::{Shape, Typed, unify};

/// By slot.
#[derive(Default)]
pub(crate) struct Deductions {
    types: BTreeMap<u16, SqlType>,
    /// Each that has met only other such parameters, with the one that stands for them all.
    leaders: BTreeMap<u16, u16>,
}

impl Deductions {
    pub fn type_of(&self, slot: u16) -> Option<SqlType> {
        let line = std::iter::successors(Some(slot), |slot| self.leaders.get(slot).copied());
        line.take(self.leaders.len() + 1).find_map(|slot| self.types.get(&slot).copied())
    }
}

fn widest(ty: SqlType) -> SqlType {
    match ty {
        SqlType::Decimal { precision, scale } => SqlType::decimal(38, scale.max(19.min(38 - (precision - scale)))),
        _ if ty.is_text() => SqlType::NVARCHAR_MAX,
        _ if ty.is_binary() => SqlType::VARBINARY_MAX,
        _ => ty,
    }
}

/// One that holds the values of both, or else the first.
fn joined(first: SqlType, second: SqlType) -> SqlType {
    let (both, either) =
        (|is: fn(SqlType) -> bool| is(first) && is(second), |is: fn(SqlType) -> bool| is(first) || is(second));
    match () {
        () if first == second => first,
        () if both(SqlType::is_text) || both(SqlType::is_binary) => widest(first),
        () if both(SqlType::is_integer) => SqlType::BigInt,
        () if both(SqlType::is_numeric) && either(SqlType::is_float) => SqlType::Float,
        () if both(SqlType::is_numeric) => {
            widest(if matches!(second, SqlType::Decimal { .. }) { second } else { SqlType::decimal(19, 0) })
        }
        () if both(|ty| matches!(ty, SqlType::Time(_))) => SqlType::Time(7),
        () if both(SqlType::is_temporal) && either(|ty| matches!(ty, SqlType::DateTimeOffset(_))) => {
            SqlType::DateTimeOffset(7)
        }
        () if both(SqlType::is_temporal) => SqlType::DateTime2(7),
        () => first,
    }
}

/// What is compared with a whole number or a day may lie between two of them.
fn finest(ty: SqlType) -> SqlType {
    match ty {
        _ if ty.is_integer() || ty.is_money() => widest(SqlType::decimal(19, 0)),
        SqlType::Real => SqlType::Float,
        SqlType::Time(_) => SqlType::Time(7),
        SqlType::DateTimeOffset(_) => SqlType::DateTimeOffset(7),
        _ if ty.is_temporal() => SqlType::DateTime2(7),
        _ => widest(ty),
    }
}

impl Binder<'_> {
    /// The value is to be converted to `ty`.
    pub fn expect(&mut self, value: Shape, ty: SqlType) {
        if let Some(slot) = value.undeclared.filter(|_| ty != SqlType::Null) {
            self.deductions.types.entry(slot).and_modify(|known| *known = joined(*known, ty)).or_insert(ty);
        }
    }

    /// The values are to be brought to one type.
    pub fn relate(&mut self, values: impl IntoIterator<Item = Shape, IntoIter: Clone>) {
        let values = values.into_iter();
        let mut slots = values.clone().filter_map(|value| value.undeclared);
        let Some(leader) = slots.next() else { return };
        self.deductions.leaders.extend(slots.filter(|slot| *slot != leader).map(|slot| (slot, leader)));
        if let Some(known) = values.clone().find(|value| value.ty != SqlType::Null) {
            values.for_each(|value| self.expect(value, widest(known.ty)));
        }
    }

    /// Converts as an assignment to a variable does.
    pub fn convert(&mut self, value: Typed, ty: SqlType) -> Result<Expr> {
        self.expect(value.shape, ty);
        value.implicitly(ty)
    }

    pub fn unify(&mut self, alternatives: Vec<Typed>) -> Result<(Vec<Expr>, Shape)> {
        self.relate(alternatives.iter().map(|alternative| alternative.shape));
        let undeclared = alternatives.iter().find_map(|alternative| alternative.shape.undeclared);
        unify(alternatives).map(|(values, shape)| (values, Shape { undeclared, ..shape }))
    }

    pub fn operation(&mut self, left: Typed, op: BinaryOp, right: Typed) -> Result<Typed> {
        self.relate([left.shape, right.shape]);
        let undeclared = left.shape.undeclared.or(right.shape.undeclared);
        let mut result = left.apply(op, right)?;
        // A number that is added to a date is no date.
        result.shape.undeclared = undeclared.filter(|_| !result.shape.ty.is_temporal());
        Ok(result)
    }

    pub fn test(&mut self, left: Shape, op: CompareOp, right: Typed) -> Result<Test> {
        if left.ty == SqlType::Null && right.shape.ty == SqlType::Null {
            self.relate([left, right.shape]);
        }
        for (one, other) in [(left, right.shape), (right.shape, left)] {
            let is_key = op == CompareOp::Equal && other.provenance != Provenance::Computed;
            self.expect(one, if is_key { other.ty } else { finest(other.ty) });
        }
        Test::new(left, op, right)
    }
}
