//! Deduces the types of undeclared parameters from what they meet.
//!
//! Such a parameter is bound as a bare NULL that remembers its slot, also through VALUES and derived tables. A driver
//! converts its value to the type that it is told, so only a parameter that goes into a column, or is tested for
//! equality with one, gets a narrow one.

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

impl Binder<'_> {
    /// The value is to be converted to `ty`.
    pub fn expect(&mut self, value: Shape, ty: SqlType) {
        if let Some(slot) = value.undeclared.filter(|_| ty != SqlType::Null) {
            self.deductions.types.entry(slot).or_insert(ty);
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
        unify(alternatives)
    }

    pub fn operation(&mut self, left: Typed, op: BinaryOp, right: Typed) -> Result<Typed> {
        self.relate([left.shape, right.shape]);
        left.apply(op, right)
    }

    pub fn test(&mut self, left: Shape, op: CompareOp, right: Typed) -> Result<Test> {
        for (one, other) in [(left, right.shape), (right.shape, left)] {
            if op == CompareOp::Equal && other.provenance != Provenance::Computed {
                self.expect(one, other.ty);
            }
        }
        self.relate([left, right.shape]);
        Test::new(left, op, right)
    }
}
