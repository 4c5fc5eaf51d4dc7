//! GROUP BY and aggregates.
//!
//! A group comes out as its first row with the aggregates' results after it. So the clauses above are bound to the same
//! columns as those below, and the binder only has to check that they read no column outside a key or an aggregate.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use duologue_governor::{Bulk, Rehash, check};
use duologue_tsql::ast::{self, Call, Literal};
use duologue_values::{Accumulator, Aggregate as Function, ErrorKind, Result, SqlError, SqlType, Value};
use foldhash::HashSet;

use super::window::{Window, nested_window};
use crate::query::binder::scope::Scope;
use crate::query::binder::{Binder, MAX_COLUMNS};
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::call::check_arity;
use crate::query::expr::key::{Key, RowKey};
use crate::query::expr::typed::{Shape, Typed};
use crate::query::plan::LogicalPlan;
use crate::query::{Cursor, Next, Relation, Row, Rows};

/// A call is compared only with so many others, which keeps binding linear.
const MOST_CALLS_SHARED: usize = MAX_COLUMNS;

/// What the binder learns from the select list, HAVING and ORDER BY of a query that may turn out to be grouped.
#[derive(Default)]
pub(crate) struct Grouping {
    keys: Vec<Expr>,
    /// The columns read outside aggregates, which a group must keep from its first row.
    carried: BTreeSet<usize>,
    /// Those of them that are, so far, not part of a key.
    ungrouped: Vec<usize>,
    /// Each with its place among the results.
    calls: Vec<(usize, AggregateCall)>,
    /// How many columns aggregates and window functions add to the row.
    results: usize,
    /// What WITHIN GROUP asks for.
    order: Vec<Key>,
    /// Present where window functions are allowed.
    pub(crate) windows: Option<Vec<Window>>,
}

struct AggregateCall {
    /// For STRING_AGG.
    separator: Option<Expr>,
    function: Function,
    argument: Expr,
    /// For DISTINCT.
    key: Option<Key>,
    /// For MIN and MAX: the order in which the result comes first.
    extreme: Option<Key>,
    empty: Accumulator,
}

impl Grouping {
    pub fn note_column(&mut self, place: usize, column: &Expr) {
        self.carried.insert(place);
        if !self.keys.contains(column) {
            self.ungrouped.push(place);
        }
    }

    /// The call's place among the results. The same call is computed once.
    fn add(&mut self, call: AggregateCall) -> usize {
        let same = |known: &AggregateCall| {
            (known.function, &known.argument, &known.key, &known.separator)
                == (call.function, &call.argument, &call.key, &call.separator)
        };
        self.calls
            .iter()
            .take(MOST_CALLS_SHARED)
            .find(|(_, known)| same(known))
            .map(|(place, _)| *place)
            .unwrap_or_else(|| {
                let place = self.add_result();
                self.calls.push((place, call));
                place
            })
    }

    pub(crate) fn add_result(&mut self) -> usize {
        self.results += 1;
        self.results - 1
    }

    fn ask_for_order(&mut self, order: Vec<Key>) -> Result<()> {
        if order.iter().zip(&self.order).any(|(one, other)| one != other) {
            return Err(
                ErrorKind::IncompatibleOrders.with("The aggregates of one query cannot ask for different orders.")
            );
        }
        if order.len() > self.order.len() {
            self.order = order;
        }
        Ok(())
    }
}

impl Scope {
    pub(crate) fn has_aggregates(&self) -> bool {
        self.grouping.as_ref().is_some_and(|grouping| !grouping.calls.is_empty())
    }

    /// Its columns, and the results that follow them.
    pub(crate) fn width(&self) -> usize {
        self.fields.len() + self.grouping.as_ref().map_or(0, |grouping| grouping.results)
    }
}

/// What a call aggregates. `COUNT(*)` counts any constant.
pub(crate) fn aggregated(function: Function, call: &Call) -> Result<&ast::Expr> {
    if call.star && matches!(function, Function::Count | Function::CountBig) {
        return Ok(&ast::Expr::Literal(Literal::Int(1)));
    }
    let arity = if function == Function::StringAgg { 2 } else { 1 };
    check_arity(function.name(), &call.arguments, arity..=arity).map(|()| &call.arguments[0])
}

impl Binder<'_> {
    /// Binds GROUP BY, which may be empty. From here on the scope takes aggregates.
    pub(crate) fn group_by(&mut self, keys: &[ast::Expr]) -> Result<Vec<Key>> {
        let keys = keys.iter().map(|key| Key::new(self.expr(key)?, false)).collect::<Result<Vec<_>>>()?;
        if keys.iter().any(|key| key.value.is_fixed()) {
            return Err(ErrorKind::GroupByConstant.with("Each item of GROUP BY must read a column of the query's own."));
        }
        let grouping = Grouping { keys: keys.iter().map(|key| key.value.clone()).collect(), ..Grouping::default() };
        self.scope().grouping = Some(grouping);
        Ok(keys)
    }

    /// Taken before an expression is bound, for [`Binder::accept_if_grouped`].
    pub fn grouping_mark(&mut self) -> usize {
        self.scope().grouping.as_ref().map_or(0, |grouping| grouping.ungrouped.len())
    }

    /// If the expression bound since `mark` is a key, the columns in it are grouped.
    pub fn accept_if_grouped(&mut self, mark: usize, expr: &Expr) {
        if let Some(grouping) = self.scope().grouping.as_mut().filter(|grouping| grouping.keys.contains(expr)) {
            grouping.ungrouped.truncate(mark);
        }
    }

    pub fn aggregate(&mut self, function: Function, call: &Call) -> Result<Typed> {
        let name = function.name();
        let joins = function == Function::StringAgg;
        if !joins && !call.within_group.is_empty() {
            return Err(ErrorKind::MisplacedWithinGroup.with(format!("{name} takes no WITHIN GROUP.")));
        }
        if joins && call.distinct {
            return Err(ErrorKind::Syntax.with("STRING_AGG takes no DISTINCT."));
        }
        let argument = aggregated(function, call)?;
        let mut grouping = self.scope().grouping.take().ok_or_else(|| {
            ErrorKind::AggregateInWhere.with(format!("{name} is allowed only in a select list, HAVING and ORDER BY."))
        })?;
        let (argument, is_outer) = self.reads_only_outer(|binder| binder.expr(argument)).map_err(|error| {
            let nested = error.is(ErrorKind::AggregateInWhere);
            if nested {
                ErrorKind::NestedAggregate.with(format!("{name} cannot hold another aggregate."))
            } else {
                nested_window(error)
            }
        })?;
        if is_outer {
            return Err(SqlError::unsupported("an aggregate in a subquery over the columns of an outer query"));
        }
        let empty = function.bind(argument.shape.ty, argument.shape.collating.collation())?;
        let shape = Shape::computed(empty.result_type(), [argument.shape]);
        let key = call.distinct.then(|| Key::new(argument.clone(), false)).transpose()?;
        let is_extreme = matches!(function, Function::Min | Function::Max);
        let extreme = is_extreme.then(|| Key::new(argument.clone(), function == Function::Max)).transpose()?;
        let separator = joins.then(|| self.separator(&call.arguments[1], shape.ty)).transpose()?;
        grouping.ask_for_order(self.inner_order(&call.within_group)?)?;
        let place = grouping.add(AggregateCall { separator, function, argument: argument.expr, key, extreme, empty });
        self.scope().grouping = Some(grouping);
        Ok(shape.at(self.scope().fields.len() + place))
    }

    fn separator(&mut self, separator: &ast::Expr, result: SqlType) -> Result<Expr> {
        let Typed { expr, shape: Shape { ty, .. } } = self.expr(separator)?;
        if !(ty.is_text() || ty == SqlType::Null) || (ty.is_unicode() && !result.is_unicode()) {
            return Err(
                ErrorKind::BadArgumentType.with(format!("STRING_AGG cannot put a {ty} between values of {result}."))
            );
        }
        if !expr.is_fixed() {
            return Err(
                ErrorKind::SeparatorNotFixed.with("The separator of STRING_AGG must be a literal or a variable.")
            );
        }
        Ok(expr)
    }
}

pub(crate) fn group(input: LogicalPlan, keys: Vec<Key>, scope: Scope) -> Result<LogicalPlan> {
    let (start, width) = (scope.fields.len(), scope.width());
    let Grouping { carried, ungrouped, calls, order, .. } = scope.grouping.unwrap_or_default();
    if let Some(place) = ungrouped.first() {
        let name = &scope.fields[*place].name;
        return Err(
            ErrorKind::NotInGroupBy.with(format!("The column '{name}' is neither in GROUP BY nor in an aggregate."))
        );
    }
    let input = match &calls[..] {
        [(_, AggregateCall { extreme: Some(key), .. })] if keys.is_empty() => input.extreme(key.clone()),
        _ => input,
    };
    let (results, calls) = calls.into_iter().map(|(place, call)| (start + place, call)).unzip();
    let carried = carried.into_iter().collect();
    let sorted = input.sort(order, Vec::new());
    Ok(sorted.under(width, keys.clone(), move |input| Aggregate { input, width, keys, carried, calls, results }))
}

struct Aggregate {
    input: Box<dyn Relation>,
    width: usize,
    keys: Vec<Key>,
    carried: Vec<usize>,
    calls: Vec<AggregateCall>,
    /// The column for each call's result.
    results: Vec<usize>,
}

impl Aggregate {
    fn new_group(&self, first_row: &[Value]) -> Group {
        let carried = self.carried.iter().map(|place| first_row[*place].clone()).collect();
        Group { carried, accumulators: self.calls.iter().map(|call| call.empty.clone()).collect() }
    }

    fn result(&self, group: Group) -> Result<Row> {
        let mut row = vec![Value::Null; self.width];
        self.carried.iter().zip(group.carried).for_each(|(place, value)| row[*place] = value);
        for (place, accumulator) in self.results.iter().zip(group.accumulators) {
            row[*place] = accumulator.finish()?;
        }
        Ok(row)
    }
}

impl Relation for Aggregate {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        let input = Some(self.input.open(cx)?);
        Ok(Box::new(Aggregating { plan: self, input, groups: Bulk::default() }))
    }
}

struct Group {
    carried: Row,
    accumulators: Vec<Accumulator>,
}

struct Aggregating<'p> {
    plan: &'p Aggregate,
    /// `None` once it has been read.
    input: Option<Rows<'p>>,
    groups: Bulk<BTreeMap<RowKey, Group>>,
}

impl Aggregating<'_> {
    async fn read(&mut self, mut input: Rows<'_>, cx: &mut Context<'_>) -> Result<()> {
        let plan = self.plan;
        if plan.keys.is_empty() {
            // Without GROUP BY there is one group, even of no rows.
            self.groups.insert(RowKey::default(), plan.new_group(&[]));
        }
        // For DISTINCT: the call's place, and the keys of the group and the value.
        let mut seen = Bulk(HashSet::default());
        while let Some(row) = input.next(cx).await? {
            let key = cx.key(&plan.keys, &row).await?;
            let mut entry = match self.groups.entry(key) {
                Entry::Occupied(entry) => entry,
                Entry::Vacant(entry) => entry.insert_entry(plan.new_group(&row)),
            };
            for (place, call) in plan.calls.iter().enumerate() {
                check()?;
                let value = cx.eval(&call.argument, &row).await?;
                if let Some(distinct) = &call.key {
                    let mut both = entry.key().clone();
                    distinct.encode(&value, &mut both)?;
                    seen.make_room()?;
                    if !seen.insert((place, both)) {
                        continue;
                    }
                }
                let accumulator = &mut entry.get_mut().accumulators[place];
                let Some(separator) = &call.separator else {
                    accumulator.add(&value)?;
                    continue;
                };
                let separator = cx.eval(separator, &[]).await?;
                accumulator.add_separated(&value, separator.as_str().unwrap_or_default())?;
            }
        }
        Ok(())
    }
}

impl Cursor for Aggregating<'_> {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            if let Some(input) = self.input.take() {
                self.read(input, cx).await?;
            }
            cx.pause().await?;
            self.groups.pop_first().map(|(_, group)| self.plan.result(group)).transpose()
        })
    }
}
