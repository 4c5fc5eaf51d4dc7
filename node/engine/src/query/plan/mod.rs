//! The planner. It turns a [`LogicalPlan`], which says what a query means, into the operators that run it.
//!
//! It goes down the tree once. On the way it carries the conjuncts that rows must pass and the order that is wanted, as
//! far toward the sources as is sound. There are no statistics: it goes by what each source can [`Reach`].

mod joins;
mod sources;

use duologue_tsql::ast::{CompareOp, SetOp};
use duologue_values::Collation;

use super::Relation;
use super::access::Reach;
use super::binder::Binder;
use super::expr::Expr;
use super::expr::conjunct::Conjunct;
use super::expr::key::Key;
use super::operators::apply::Apply;
use super::operators::order::Sort;
use super::operators::recursion::Recursion;
use super::operators::sets::Combine;
use super::operators::simple::{Filter, FirstValue, Project, Values};
use super::select::Query;

/// A conjunct of more parts than this is not copied into each operand of a set operation.
const MAX_COPIED_SIZE: usize = 32;

/// Nor is any copied into more operands than this.
const MAX_COPIES: usize = 256;

pub(super) type Operator = Box<dyn Relation>;

pub(crate) struct LogicalPlan {
    pub width: usize,
    kind: Kind,
}

enum Kind {
    Source(Query),
    /// It has the same rows whenever the statement opens it.
    Stable(Box<LogicalPlan>),
    Filter(Box<LogicalPlan>, Vec<Conjunct>),
    Project(Box<LogicalPlan>, Vec<Expr>),
    /// `bound` adds up to the most rows that will be read, unless it is empty.
    Sort {
        input: Box<LogicalPlan>,
        keys: Vec<Key>,
        bound: Vec<Expr>,
    },
    /// Only the row with the first value of `key` other than NULL matters, though others do no harm.
    Extreme(Box<LogicalPlan>, Key),
    /// An operator that the planner does not look into. It keeps apart the rows that differ in `partition`.
    Opaque {
        input: Box<LogicalPlan>,
        partition: Vec<Key>,
        build: Box<dyn FnOnce(Operator) -> Operator>,
    },
    Inner(Vec<LogicalPlan>, Vec<Conjunct>),
    /// It keeps the left rows that have no match, and if `full` the right ones too.
    Outer {
        sides: Box<[LogicalPlan; 2]>,
        on: Vec<Conjunct>,
        full: bool,
    },
    Apply {
        sides: Box<[LogicalPlan; 2]>,
        arguments: Vec<Expr>,
        outer: bool,
    },
    /// `keys` is empty if all are UNION ALL.
    Combine {
        operands: Vec<(SetOp, LogicalPlan)>,
        keys: Vec<Key>,
    },
    Recursion {
        sides: Box<[LogicalPlan; 2]>,
        id: usize,
        limit: u16,
    },
}

/// A column that is held to one value under a collation.
type Pin = (usize, Collation);

impl LogicalPlan {
    pub fn source(query: Query) -> Self {
        Self { width: query.fields.len(), kind: Kind::Source(query) }
    }

    /// One row of these values.
    pub fn row(values: Vec<Expr>) -> Self {
        let width = values.len();
        Self { width, kind: Kind::Source(Query { relation: Box::new(Values(vec![values])), fields: Vec::new() }) }
    }

    pub fn stable(self) -> Self {
        if self.is_stable() { self } else { Self { width: self.width, kind: Kind::Stable(Box::new(self)) } }
    }

    fn is_stable(&self) -> bool {
        matches!(self.kind, Kind::Stable(_))
    }

    pub fn filter(self, conjuncts: Vec<Conjunct>) -> Self {
        if conjuncts.is_empty() {
            return self;
        }
        Self { width: self.width, kind: Kind::Filter(Box::new(self), conjuncts) }
    }

    pub fn project(self, items: Vec<Expr>) -> Self {
        Self { width: items.len(), kind: Kind::Project(Box::new(self), items) }
    }

    pub fn columns(self, places: impl IntoIterator<Item = usize>) -> Self {
        self.project(places.into_iter().map(Expr::Column).collect())
    }

    pub fn sort(self, keys: Vec<Key>, bound: Vec<Expr>) -> Self {
        if keys.is_empty() {
            self
        } else {
            Self { width: self.width, kind: Kind::Sort { input: Box::new(self), keys, bound } }
        }
    }

    pub fn extreme(self, key: Key) -> Self {
        Self { width: self.width, kind: Kind::Extreme(Box::new(self), key) }
    }

    /// Puts an operator above it, whose rows have `width` columns and begin with those of its input.
    pub fn under<R: Relation + 'static>(
        self,
        width: usize,
        partition: Vec<Key>,
        build: impl FnOnce(Operator) -> R + 'static,
    ) -> Self {
        let build = Box::new(|input| -> Operator { Box::new(build(input)) });
        Self { width, kind: Kind::Opaque { input: Box::new(self), partition, build } }
    }

    pub fn apply(self, right: Self, arguments: Vec<Expr>, outer: bool) -> Self {
        Self { width: self.width + right.width, kind: Kind::Apply { sides: Box::new([self, right]), arguments, outer } }
    }

    pub fn combine(width: usize, operands: Vec<(SetOp, Self)>, keys: Vec<Key>) -> Self {
        Self { width, kind: Kind::Combine { operands, keys } }
    }

    pub fn recur(self, step: Self, id: usize, limit: u16) -> Self {
        Self { width: self.width, kind: Kind::Recursion { sides: Box::new([self, step]), id, limit } }
    }

    /// What it would read if these columns were held.
    fn reach(&self, pins: &[Pin]) -> Reach {
        let kept = |to: &dyn Fn(&Pin) -> Option<usize>| -> Vec<Pin> {
            pins.iter().filter_map(|pin| Some((to(pin)?, pin.1))).collect()
        };
        match &self.kind {
            Kind::Source(query) => sources::reach(query, pins),
            Kind::Stable(input) | Kind::Sort { input, .. } | Kind::Extreme(input, _) => input.reach(pins),
            Kind::Filter(input, conjuncts) => input.reach(&[pins, &pins_of(conjuncts)].concat()),
            Kind::Project(input, items) => input.reach(&kept(&|pin| items[pin.0].as_column())),
            Kind::Opaque { input, partition, .. } => {
                input.reach(&kept(&|pin| is_key(partition, *pin).then_some(pin.0)))
            }
            Kind::Inner(inputs, _) => {
                let mut start = 0;
                let each = inputs.iter().map(|input| {
                    let own = kept(&|pin| pin.0.checked_sub(start).filter(|place| *place < input.width));
                    start += input.width;
                    input.reach(&own)
                });
                each.min().unwrap_or(Reach::Everything)
            }
            Kind::Outer { full: true, .. } | Kind::Recursion { .. } => Reach::Everything,
            Kind::Outer { sides, .. } | Kind::Apply { sides, .. } => {
                sides[0].reach(&kept(&|pin| (pin.0 < sides[0].width).then_some(pin.0)))
            }
            Kind::Combine { operands, keys } => {
                let pins = kept(&|pin| (keys.is_empty() || is_key(keys, *pin)).then_some(pin.0));
                operands.iter().map(|(_, operand)| operand.reach(&pins)).max().unwrap_or(Reach::Everything)
            }
        }
    }

    /// Whether a source in it locks the rows that it gives.
    fn locks(&self) -> bool {
        match &self.kind {
            Kind::Source(query) => query.relation.locks(),
            Kind::Stable(input) | Kind::Filter(input, _) | Kind::Project(input, _) => input.locks(),
            Kind::Sort { input, .. } | Kind::Opaque { input, .. } | Kind::Extreme(input, _) => input.locks(),
            Kind::Inner(inputs, _) => inputs.iter().any(Self::locks),
            Kind::Outer { sides, .. } | Kind::Apply { sides, .. } | Kind::Recursion { sides, .. } => {
                sides.iter().any(Self::locks)
            }
            Kind::Combine { operands, .. } => operands.iter().any(|(_, operand)| operand.locks()),
        }
    }
}

fn pins_of<'c>(conjuncts: impl IntoIterator<Item = &'c Conjunct>) -> Vec<Pin> {
    let restrictions = conjuncts.into_iter().filter_map(Conjunct::restriction);
    restrictions
        .filter(|(_, op, ..)| *op == CompareOp::Equal)
        .map(|(column, _, _, collation)| (column, collation))
        .collect()
}

fn pin_of(key: &Key) -> Option<Pin> {
    Some((key.value.as_column()?, key.collation))
}

fn is_key(keys: &[Key], pin: Pin) -> bool {
    keys.iter().any(|key| pin_of(key) == Some(pin))
}

/// Whether it passes all or none of the rows that have the same keys.
fn respects(conjunct: &Conjunct, keys: &[Key]) -> bool {
    conjunct.restriction().is_some_and(|(column, _, _, collation)| is_key(keys, (column, collation)))
}

fn split(conjuncts: Vec<Conjunct>, first: impl Fn(&Conjunct) -> bool) -> (Vec<Conjunct>, Vec<Conjunct>) {
    conjuncts.into_iter().partition(first)
}

fn moved(conjuncts: Vec<Conjunct>, to: impl Fn(usize) -> usize) -> Vec<Conjunct> {
    conjuncts.into_iter().map(|conjunct| conjunct.moved(&to)).collect()
}

/// The same order over the columns of an input, or none if it has not got them all.
fn moved_order(order: &[Key], to: impl Fn(usize) -> Option<usize>) -> Vec<Key> {
    let keys = order.iter().map(|key| Some(Key { value: Expr::Column(to(key.value.as_column()?)?), ..*key }));
    keys.collect::<Option<_>>().unwrap_or_default()
}

struct Planned {
    relation: Operator,
    /// Whether an order was wanted, and the rows come in it.
    ordered: bool,
}

impl Planned {
    fn unordered(relation: impl Relation + 'static) -> Self {
        Self { relation: Box::new(relation), ordered: false }
    }

    /// Puts an operator that keeps the order above it.
    fn under<R: Relation + 'static>(self, build: impl FnOnce(Operator) -> R) -> Self {
        Self { relation: Box::new(build(self.relation)), ordered: self.ordered }
    }

    fn filter(self, conjuncts: Vec<Conjunct>) -> Self {
        match Conjunct::join(conjuncts) {
            Some(predicate) => self.under(|input| Filter { input, predicate }),
            None => self,
        }
    }
}

struct Planner<'p, 'a> {
    binder: &'p mut Binder<'a>,
    /// Whether the node at hand may be opened many times in one statement.
    repeated: bool,
}

impl Binder<'_> {
    pub(super) fn plan(&mut self, node: LogicalPlan) -> Operator {
        Planner { repeated: self.outer_reads() > 0, binder: self }.plan(node, Vec::new(), &[]).relation
    }
}

impl Planner<'_, '_> {
    /// The rows of `node` that pass `conjuncts`; in `order`, if that costs no sort.
    fn plan(&mut self, node: LogicalPlan, mut conjuncts: Vec<Conjunct>, order: &[Key]) -> Planned {
        match node.kind {
            Kind::Source(query) => self.source(query, conjuncts, order),
            Kind::Stable(input) => self.stable(*input, conjuncts, order),
            Kind::Filter(input, mut own) => {
                // Its own come first, since they may be what keeps the others from failing.
                own.append(&mut conjuncts);
                self.plan(*input, own, order)
            }
            Kind::Project(input, items) => self.project(*input, items, conjuncts, order),
            Kind::Sort { input, keys, bound } => self.sort(*input, keys, bound, conjuncts),
            Kind::Extreme(input, key) => self.extreme(*input, key, conjuncts),
            Kind::Opaque { input, partition, build } => {
                let (below, above) = split(conjuncts, |conjunct| respects(conjunct, &partition));
                Planned { relation: build(self.plan(*input, below, &[]).relation), ordered: false }.filter(above)
            }
            Kind::Inner(inputs, mut on) => {
                on.append(&mut conjuncts);
                self.inner_join(inputs, on, order)
            }
            Kind::Outer { sides, on, full } => self.outer_join(*sides, on, full, conjuncts, order),
            Kind::Apply { sides, arguments, outer } => self.apply(*sides, arguments, outer, conjuncts, order),
            Kind::Combine { operands, keys } => self.combine(operands, keys, conjuncts),
            Kind::Recursion { sides, id, limit } => self.recursion(*sides, id, limit).filter(conjuncts),
        }
    }

    fn plan_repeated(&mut self, node: LogicalPlan, conjuncts: Vec<Conjunct>) -> Operator {
        Planner { binder: self.binder, repeated: true }.plan(node, conjuncts, &[]).relation
    }

    /// Only what reads plain columns goes below, so that nothing is computed twice.
    fn project(&mut self, input: LogicalPlan, items: Vec<Expr>, conjuncts: Vec<Conjunct>, order: &[Key]) -> Planned {
        let source = |place: usize| items[place].as_column();
        let (below, above) = split(conjuncts, |conjunct| conjunct.reads_only(|place| source(place).is_some()));
        let changes_nothing = items.len() == input.width && (0..items.len()).all(|place| source(place) == Some(place));
        let input = self.plan(input, moved(below, |place| source(place).unwrap_or(place)), &moved_order(order, source));
        if changes_nothing { input } else { input.under(|input| Project { input, items }) }.filter(above)
    }

    fn sort(&mut self, input: LogicalPlan, keys: Vec<Key>, bound: Vec<Expr>, conjuncts: Vec<Conjunct>) -> Planned {
        let Planned { relation: input, ordered } = self.plan(input, conjuncts, &keys);
        Planned { relation: if ordered { input } else { Box::new(Sort { input, keys, bound }) }, ordered: false }
    }

    /// Where an index gives the order, it reads no further than the first value.
    fn extreme(&mut self, input: LogicalPlan, key: Key, conjuncts: Vec<Conjunct>) -> Planned {
        // A source that locks would sort its rows to give the order.
        let Some(column) = key.value.as_column().filter(|_| !input.locks()) else {
            return self.plan(input, conjuncts, &[]);
        };
        match self.plan(input, conjuncts, &[key]) {
            Planned { relation: input, ordered: true } => Planned::unordered(FirstValue { input, column }),
            unordered => unordered,
        }
    }

    fn apply(
        &mut self,
        sides: [LogicalPlan; 2],
        arguments: Vec<Expr>,
        outer: bool,
        conjuncts: Vec<Conjunct>,
        order: &[Key],
    ) -> Planned {
        let [left, right] = sides;
        let (start, padding) = (left.width, outer.then_some(right.width));
        let (of_left, rest) = split(conjuncts, |conjunct| conjunct.reads_only(|place| place < start));
        // On the right, `Expr::Outer` means something else.
        let (of_right, above) =
            split(rest, |conjunct| !outer && !conjunct.reads.correlated && conjunct.reads_only(|place| place >= start));
        let right = self.plan_repeated(right, moved(of_right, |place| place - start));
        let left = self.plan(left, of_left, &moved_order(order, |place| (place < start).then_some(place)));
        left.under(|left| Apply { left, right, arguments, padding }).filter(above)
    }

    fn combine(&mut self, operands: Vec<(SetOp, LogicalPlan)>, keys: Vec<Key>, conjuncts: Vec<Conjunct>) -> Planned {
        let few = operands.len() <= MAX_COPIES;
        let (below, above) = split(conjuncts, |conjunct| {
            few && conjunct.reads.size <= MAX_COPIED_SIZE && (keys.is_empty() || respects(conjunct, &keys))
        });
        let operands = operands.into_iter().map(|(op, operand)| (op, self.plan(operand, below.clone(), &[]).relation));
        Planned::unordered(Combine { operands: operands.collect(), keys }).filter(above)
    }

    fn recursion(&mut self, sides: [LogicalPlan; 2], id: usize, limit: u16) -> Planned {
        let [anchor, step] = sides;
        let anchor = self.plan(anchor, Vec::new(), &[]).relation;
        Planned::unordered(Recursion { anchor, step: self.plan_repeated(step, Vec::new()), id, limit })
    }
}
