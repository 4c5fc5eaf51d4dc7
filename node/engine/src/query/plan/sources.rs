//! Plans the reading of one source.

use duologue_tsql::ast::{CompareOp, SetOp};
use duologue_values::{Collation, Direction};

use super::{LogicalPlan, Pin, Planned, Planner, pin_of, pins_of, split};
use crate::query::access::{Ordered, Reach, Restriction};
use crate::query::expr::Expr;
use crate::query::expr::conjunct::{Choices, Conjunct};
use crate::query::expr::key::Key;
use crate::query::operators::lookup::{Lookup, Spool};
use crate::query::operators::sets::Combine;
use crate::query::operators::simple::{Filter, Project};
use crate::query::select::Query;

/// Whether going by a column's own collation finds all that a comparison under another does.
fn serves(query: &Query, column: usize, op: CompareOp, collation: Collation) -> bool {
    query.fields.get(column).is_some_and(|field| {
        !field.shape.ty.is_text()
            || field.shape.collating.collation() == collation
            || (op == CompareOp::Equal && collation == Collation::Binary)
    })
}

pub(super) fn reach(query: &Query, pins: &[Pin]) -> Reach {
    let served = pins.iter().filter(|(column, collation)| serves(query, *column, CompareOp::Equal, *collation));
    query.relation.reach(&served.map(|(column, _)| *column).collect::<Vec<_>>())
}

impl Planner<'_, '_> {
    pub(super) fn source(&mut self, mut query: Query, mut conjuncts: Vec<Conjunct>, order: &[Key]) -> Planned {
        // A sort would lock every row that matches, where reading in order locks only those that are used.
        if (order.is_empty() || !query.relation.locks())
            && let Some(choices) = take_choices(&query, &mut conjuncts)
        {
            return self.each_choice(query, choices, conjuncts);
        }
        for (column, op, value, collation) in conjuncts.iter().filter_map(Conjunct::restriction) {
            if serves(&query, column, op, collation) {
                query.relation.restrict(&Restriction { column, op, value: value.clone() });
            }
        }
        let left_over = Conjunct::join(conjuncts).and_then(|predicate| query.relation.filter(predicate));
        let wanted = order.iter().map(|key| {
            let column =
                key.value.as_column().filter(|column| serves(&query, *column, CompareOp::Less, key.collation))?;
            Some(Ordered { column, descending: key.direction == Direction::Descending })
        });
        let wanted = wanted.collect::<Option<Vec<_>>>().filter(|wanted| !wanted.is_empty());
        let planned =
            Planned { ordered: wanted.is_some_and(|wanted| query.relation.order(&wanted)), relation: query.relation };
        match left_over {
            Some(predicate) => planned.under(|input| Filter { input, predicate }),
            None => planned,
        }
    }

    /// Looks up each value of an IN once.
    fn each_choice(&mut self, query: Query, choices: Choices, mut conjuncts: Vec<Conjunct>) -> Planned {
        let (probe, width) = (self.binder.next_subquery(), query.fields.len());
        let keys = vec![Key { value: Expr::Column(0), ..choices.key }];
        let values = Box::new(Project { input: choices.rows, items: vec![choices.key.value] });
        let left = Box::new(Combine { operands: vec![(SetOp::Union, values)], keys });
        conjuncts.push(Conjunct::equality(choices.column, Expr::Probe(probe)));
        let right = self.source(query, conjuncts, &[]).relation;
        let lookup = Lookup { left, right, probes: vec![(probe, Expr::Column(0))], on: None, padding: None };
        Planned::unordered(Project { input: Box::new(lookup), items: (1..=width).map(Expr::Column).collect() })
    }

    /// Where rows are sought again and again by values that no index serves, a spool stands in for one.
    pub(super) fn stable(&mut self, input: LogicalPlan, conjuncts: Vec<Conjunct>, order: &[Key]) -> Planned {
        let sought = conjuncts.iter().filter_map(|conjunct| {
            conjunct.equates(|own, other| !own.correlated && other.correlated && other.columns.is_empty())
        });
        let (keys, wanted): (Vec<_>, Vec<_>) = sought.unzip();
        if keys.is_empty() || input.locks() {
            return self.plan(input, conjuncts, order);
        }
        let alone = input.reach(&pins_of(conjuncts.iter().filter(|conjunct| !conjunct.reads.correlated)));
        if alone == Reach::OneRow || input.reach(&pins_of(&conjuncts)) < alone {
            return self.plan(input, conjuncts, order);
        }
        let (above, below) = split(conjuncts, |conjunct| conjunct.reads.correlated || conjunct.reads.volatile);
        let id = self.binder.next_subquery();
        self.plan(input, below, order).under(|input| Spool { input, keys, wanted, id }).filter(above)
    }
}

/// Takes out the conjunct whose choices most narrow what must be read, if any does.
fn take_choices(query: &Query, conjuncts: &mut Vec<Conjunct>) -> Option<Choices> {
    let pins = pins_of(&*conjuncts);
    let without = reach(query, &pins);
    let open = conjuncts.iter().enumerate().filter(|(_, conjunct)| conjunct.restriction().is_none());
    let candidates = open.filter_map(|(place, conjunct)| {
        let choices = conjunct.choices()?;
        let with = reach(query, &[pins.as_slice(), &[pin_of(&choices.column)?]].concat());
        (with < without).then_some((with, place, choices))
    });
    let (_, place, choices) = candidates.min_by_key(|(with, ..)| *with)?;
    conjuncts.remove(place);
    Some(choices)
}
