//! The parts of a condition that AND joins, which the planner places one by one.

use std::sync::Arc;

use duologue_tsql::ast::CompareOp;
use duologue_values::Collation;

use super::key::Key;
use super::predicate::{Predicate, Test};
use super::subquery::Purpose;
use super::typed::Collating;
use super::walk::{Reads, Walk};
use super::{Convert, Expr};
use crate::query::Relation;
use crate::query::operators::simple::Values;

/// A condition of more parts than this keeps the rest together, which bounds the planner's work.
const MAX_CONJUNCTS: usize = 256;

#[derive(Clone)]
pub(crate) struct Conjunct {
    predicate: Predicate,
    pub reads: Reads,
    /// What it says, if it is one comparison other than `<>`, of operands that are not volatile.
    pub comparison: Option<Comparison>,
}

#[derive(Clone)]
pub(crate) struct Comparison {
    left: Operand,
    op: CompareOp,
    right: Operand,
    pub collation: Collation,
}

/// Already converted for its comparison.
#[derive(Clone)]
pub(crate) struct Operand {
    pub value: Expr,
    pub reads: Reads,
}

impl Operand {
    fn new(mut value: Expr) -> Self {
        Self { reads: value.reads(), value }
    }

    pub fn column(&self) -> Option<usize> {
        self.value.as_column()
    }
}

impl Comparison {
    fn of(predicate: &Predicate) -> Option<Self> {
        let Predicate::PassesAll(left, tests) = predicate else { return None };
        let [Test { conversion, op, right, collating }] = tests.as_slice() else { return None };
        let left = match *conversion {
            Some((from, to)) => Expr::Convert(Box::new(Convert {
                operand: left.clone(),
                from,
                to,
                style: None,
                null_on_failure: false,
            })),
            None => left.clone(),
        };
        let (left, right) = (Operand::new(left), Operand::new(right.clone()));
        (*op != CompareOp::NotEqual).then_some(Self { left, op: *op, right, collation: collating.collation() })
    }

    /// As it was written, and with its operands exchanged.
    pub fn both_ways(&self) -> [(&Operand, CompareOp, &Operand); 2] {
        let mirrored = match self.op {
            CompareOp::Less => CompareOp::Greater,
            CompareOp::LessOrEqual => CompareOp::GreaterOrEqual,
            CompareOp::Greater => CompareOp::Less,
            CompareOp::GreaterOrEqual => CompareOp::LessOrEqual,
            same => same,
        };
        [(&self.left, self.op, &self.right), (&self.right, mirrored, &self.left)]
    }
}

impl Conjunct {
    fn new(mut predicate: Predicate) -> Self {
        let reads = predicate.reads();
        Self { comparison: Comparison::of(&predicate).filter(|_| !reads.volatile), reads, predicate }
    }

    /// `key = value`, where the two compare without conversion.
    pub fn equality(key: Key, value: Expr) -> Self {
        let collating = Collating::of_column(key.collation);
        let test = Test { conversion: None, op: CompareOp::Equal, right: value, collating };
        Self::new(Predicate::PassesAll(key.value, vec![test]))
    }

    pub fn split(predicate: Option<Predicate>) -> Vec<Self> {
        let mut parts = Vec::new();
        predicate.into_iter().for_each(|predicate| flatten(predicate, &mut parts));
        if parts.len() > MAX_CONJUNCTS {
            let rest = parts.split_off(MAX_CONJUNCTS);
            parts.push(Predicate::And(rest));
        }
        parts.into_iter().map(Self::new).collect()
    }

    pub fn join(conjuncts: Vec<Self>) -> Option<Predicate> {
        let mut parts: Vec<_> = conjuncts.into_iter().map(|conjunct| conjunct.predicate).collect();
        if parts.len() > 1 { Some(Predicate::And(parts)) } else { parts.pop() }
    }

    pub fn moved(mut self, to: impl Fn(usize) -> usize) -> Self {
        self.predicate.move_columns(to);
        Self::new(self.predicate)
    }

    /// Whether it reads some column, and only columns that are `within`.
    pub fn reads_only(&self, within: impl Fn(usize) -> bool) -> bool {
        !self.reads.columns.is_empty() && self.reads.columns.iter().all(|column| within(*column))
    }

    /// If it compares a column with a fixed value: those, and the collation.
    pub fn restriction(&self) -> Option<(usize, CompareOp, &Expr, Collation)> {
        let comparison = self.comparison.as_ref()?;
        comparison.both_ways().into_iter().find_map(|(one, op, other)| {
            other.value.is_fixed().then_some((one.column()?, op, &other.value, comparison.collation))
        })
    }

    /// If it is an equality whose operands `fit`, one way round or the other: a key for each.
    pub fn equates(&self, fit: impl Fn(&Reads, &Reads) -> bool) -> Option<(Key, Key)> {
        let comparison = self.comparison.as_ref().filter(|comparison| comparison.op == CompareOp::Equal)?;
        let (one, _, other) =
            comparison.both_ways().into_iter().find(|(one, _, other)| fit(&one.reads, &other.reads))?;
        let key = |operand: &Operand| Key::ascending(operand.value.clone(), comparison.collation);
        Some((key(one), key(other)))
    }

    /// If it holds a column to what may have to be waited for, such as the values of a subquery that does not read the row.
    pub fn choices(&self) -> Option<Choices> {
        match &self.predicate {
            Predicate::PassesAll(..) => {
                let (column, value) = self.equates(|one, other| !one.columns.is_empty() && other.columns.is_empty())?;
                let key = Key::ascending(Expr::Column(0), value.collation);
                Some(Choices { column, rows: Box::new(Values(vec![vec![value.value]])), key })
            }
            Predicate::Any(column, CompareOp::Equal, subquery) if subquery.arguments.is_empty() => {
                let Purpose::Set(key) = &subquery.purpose else { return None };
                let column = Key::ascending(column.clone(), key.collation);
                Some(Choices { column, rows: Box::new(Arc::clone(&subquery.relation)), key: key.clone() })
            }
            _ => None,
        }
    }
}

/// `column` must equal the `key` of one of the `rows`.
pub(crate) struct Choices {
    pub column: Key,
    pub rows: Box<dyn Relation>,
    pub key: Key,
}

fn flatten(predicate: Predicate, parts: &mut Vec<Predicate>) {
    match predicate {
        Predicate::And(all) => all.into_iter().for_each(|each| flatten(each, parts)),
        Predicate::PassesAll(column @ Expr::Column(_), tests) => {
            parts.extend(tests.into_iter().map(|test| Predicate::PassesAll(column.clone(), vec![test])));
        }
        other => parts.push(other),
    }
}
