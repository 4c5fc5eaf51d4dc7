//! Plans joins: their order, where each conjunct is checked, and whether a side is hashed or looked up.

use std::cmp::Reverse;

use duologue_tsql::ast::JoinKind;

use super::{Kind, LogicalPlan, Pin, Planned, Planner, moved, moved_order, pin_of, pins_of, split};
use crate::query::access::Reach;
use crate::query::expr::Expr;
use crate::query::expr::conjunct::Conjunct;
use crate::query::expr::key::Key;
use crate::query::expr::walk::{Reads, Walk};
use crate::query::operators::join::{Join, Side};
use crate::query::operators::lookup::Lookup;
use crate::query::operators::simple::{Project, Values};

impl LogicalPlan {
    /// For any kind but APPLY.
    pub(in crate::query) fn join(self, kind: JoinKind, right: Self, mut on: Vec<Conjunct>) -> Self {
        let (start, width) = (self.width, self.width + right.width);
        let kind = match kind {
            JoinKind::Right => {
                let shift = right.width;
                let on = moved(on, |place| (place + shift) % width);
                return right.join(JoinKind::Left, self, on).columns((0..width).map(|place| (place + shift) % width));
            }
            JoinKind::Left | JoinKind::Full => {
                Kind::Outer { sides: Box::new([self, right]), on, full: kind == JoinKind::Full }
            }
            _ => {
                let (mut inputs, mut conjuncts) = self.into_inputs();
                let (more_inputs, more_conjuncts) = right.into_inputs();
                inputs.extend(more_inputs);
                conjuncts.extend(moved(more_conjuncts, |place| place + start));
                conjuncts.append(&mut on);
                Kind::Inner(inputs, conjuncts)
            }
        };
        Self { width, kind }
    }

    fn into_inputs(self) -> (Vec<Self>, Vec<Conjunct>) {
        match self.kind {
            Kind::Inner(inputs, conjuncts) => (inputs, conjuncts),
            _ => (vec![self], Vec::new()),
        }
    }
}

/// An input of an inner join that has no place in the order yet.
struct Input {
    node: LogicalPlan,
    /// Where its columns begin, as the join was written.
    start: usize,
    /// Over its own row.
    own: Vec<Conjunct>,
    /// Its equalities with other inputs: the columns that the other operand reads, and the column that is then held.
    links: Vec<(Vec<usize>, Option<Pin>)>,
}

impl Input {
    fn new(node: LogicalPlan, start: usize, conjuncts: &mut Vec<Conjunct>) -> Self {
        let columns = start..start + node.width;
        let own = conjuncts.extract_if(.., |conjunct| conjunct.reads_only(|place| columns.contains(&place)));
        let own = moved(own.collect(), |place| place - start);
        let links = conjuncts.iter().filter_map(|conjunct| {
            let (own, mut other) = conjunct.equates(across(|place| columns.contains(&place)))?;
            Some((other.value.reads().columns, pin_of(&own).map(|(place, collation)| (place - start, collation))))
        });
        Self { node, start, own, links: links.collect() }
    }

    fn own_order(&self, order: &[Key]) -> Vec<Key> {
        moved_order(order, |place| place.checked_sub(self.start).filter(|place| *place < self.node.width))
    }

    /// Whether an equality ties it to the columns that are `known`, and what it reads once they are.
    fn given(&self, known: impl Fn(usize) -> bool) -> (bool, Reach) {
        let mut links = self.links.iter().filter(|(needs, _)| needs.iter().all(|place| known(*place))).peekable();
        let linked = links.peek().is_some();
        let pins: Vec<_> = links.filter_map(|(_, pin)| *pin).chain(pins_of(&self.own)).collect();
        (linked, self.node.reach(&pins))
    }

    /// The least goes first: the one that reads least, or else the one that gains least from coming later.
    fn cost_as_first(&self, order: &[Key]) -> impl Ord + use<> {
        let correlated = self.own.iter().any(|conjunct| conjunct.reads.correlated && conjunct.comparison.is_some());
        let (alone, later) = (self.given(|_| false).1, self.given(|_| true).1);
        (
            alone,
            !correlated,
            Reverse(later),
            !self.node.locks(),
            self.node.is_stable(),
            self.own_order(order).is_empty(),
        )
    }
}

/// Accepts a first operand that reads only columns `inside`, with a second that reads only others.
fn across(inside: impl Fn(usize) -> bool) -> impl Fn(&Reads, &Reads) -> bool {
    move |one, other| {
        let all = |reads: &Reads, wanted| {
            !reads.columns.is_empty() && reads.columns.iter().all(|place| inside(*place) == wanted)
        };
        all(one, true) && all(other, false)
    }
}

fn take_least<C: Ord>(inputs: &mut Vec<Input>, cost: impl Fn(&Input) -> C) -> Option<Input> {
    let least = (0..inputs.len()).min_by_key(|place| cost(&inputs[*place]))?;
    Some(inputs.remove(least))
}

/// Whether it fails for a row in which the columns that are `padded` are NULL.
fn rejects_nulls(conjunct: &Conjunct, padded: impl Fn(usize) -> bool) -> bool {
    let operands = conjunct.comparison.iter().flat_map(|comparison| comparison.both_ways());
    operands.filter_map(|(operand, ..)| operand.column()).any(padded)
}

/// The right side of a join, and how it joins.
struct Step {
    node: LogicalPlan,
    /// Over its own row.
    own: Vec<Conjunct>,
    /// Over the joined row.
    on: Vec<Conjunct>,
    kind: JoinKind,
}

impl Planner<'_, '_> {
    pub(super) fn inner_join(
        &mut self,
        nodes: Vec<LogicalPlan>,
        mut conjuncts: Vec<Conjunct>,
        order: &[Key],
    ) -> Planned {
        let (mut inputs, mut total) = (Vec::new(), 0);
        for node in nodes {
            let start = total;
            total += node.width;
            inputs.push(Input::new(node, start, &mut conjuncts));
        }
        let Some(mut first) = take_least(&mut inputs, |input| input.cost_as_first(order)) else {
            return Planned::unordered(Values(vec![Vec::new()])).filter(conjuncts);
        };
        first.own.extend(conjuncts.extract_if(.., |each| each.reads.columns.is_empty() && !each.reads.volatile));
        // Where each column is in the row that is being built.
        let mut places: Vec<Option<usize>> = vec![None; total];
        let mut width = first.node.width;
        (0..width).for_each(|place| places[first.start + place] = Some(place));
        let order = first.own_order(order);
        let mut joined = self.plan(first.node, first.own, &order);
        while let Some(Input { node, start, own, .. }) = take_least(&mut inputs, |input| {
            let (linked, reach) = input.given(|place| places[place].is_some());
            (!linked, reach)
        }) {
            let added = node.width;
            (0..added).for_each(|place| places[start + place] = Some(width + place));
            let on =
                conjuncts.extract_if(.., |conjunct| conjunct.reads_only(|place| places[place].is_some())).collect();
            let on = moved(on, |place| places[place].unwrap_or(place));
            joined = self.join(joined, width, Step { node, own, on, kind: JoinKind::Inner });
            width += added;
        }
        if !places.is_sorted() {
            joined = joined
                .under(|input| Project { input, items: places.into_iter().flatten().map(Expr::Column).collect() });
        }
        joined.filter(conjuncts)
    }

    pub(super) fn outer_join(
        &mut self,
        sides: [LogicalPlan; 2],
        on: Vec<Conjunct>,
        full: bool,
        conjuncts: Vec<Conjunct>,
        order: &[Key],
    ) -> Planned {
        let [left, right] = sides;
        let start = left.width;
        let keeps_left = !conjuncts.iter().any(|conjunct| rejects_nulls(conjunct, |place| place >= start));
        let keeps_right = full && !conjuncts.iter().any(|conjunct| rejects_nulls(conjunct, |place| place < start));
        if !keeps_left {
            let kind = if keeps_right { JoinKind::Right } else { JoinKind::Inner };
            return self.plan(left.join(kind, right, on), conjuncts, order);
        }
        let (of_left, above) = split(conjuncts, |each| !keeps_right && each.reads_only(|place| place < start));
        let (own, on) = split(on, |each| !keeps_right && each.reads_only(|place| place >= start));
        let left =
            self.plan(left, of_left, &moved_order(order, |place| (!keeps_right && place < start).then_some(place)));
        let kind = if keeps_right { JoinKind::Full } else { JoinKind::Left };
        self.join(left, start, Step { node: right, own: moved(own, |place| place - start), on, kind }).filter(above)
    }

    fn join(&mut self, left: Planned, start: usize, Step { node, mut own, on, kind }: Step) -> Planned {
        let (mut left_keys, mut right_keys, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for conjunct in on {
            if let Some((left, mut right)) = conjunct.equates(across(|place| place < start)) {
                right.value.move_columns(|place| place - start);
                left_keys.push(left);
                right_keys.push(right);
            } else {
                rest.push(conjunct);
            }
        }
        let (on, width) = (Conjunct::join(rest), node.width);
        if kind == JoinKind::Full || !self.looks_up(&node, &own, &right_keys) {
            let right = Side { relation: self.plan(node, own, &[]).relation, width, keys: right_keys };
            return left.under(|relation| Join::new(kind, Side { relation, width: start, keys: left_keys }, right, on));
        }
        let probes: Vec<_> = left_keys.into_iter().map(|key| (self.binder.next_subquery(), key.value)).collect();
        own.extend(right_keys.into_iter().zip(&probes).map(|(key, (id, _))| Conjunct::equality(key, Expr::Probe(*id))));
        let right = self.plan_repeated(node, own);
        left.under(|left| Lookup { left, right, probes, on, padding: (kind == JoinKind::Left).then_some(width) })
    }

    /// Whether to open the right side for each left row: if an index serves, or if a spool would outlast a hash table.
    fn looks_up(&self, right: &LogicalPlan, own: &[Conjunct], keys: &[Key]) -> bool {
        let mut pins = pins_of(own);
        let alone = right.reach(&pins);
        pins.extend(keys.iter().filter_map(pin_of));
        let spools = || {
            let plain = |key: &Key| !key.value.clone().reads().correlated;
            self.repeated && right.is_stable() && !right.locks() && keys.iter().any(plain)
        };
        right.reach(&pins) < alone || spools()
    }
}
