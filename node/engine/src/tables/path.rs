//! Chooses the index through which a table is read, and works out which of its keys to visit.

use duologue_governor::{aside, pause};
use duologue_store::{Direction, Key, prefix_end};
use duologue_tsql::ast::CompareOp;
use duologue_txn::LockTarget;
use duologue_values::{self as values, Value, encode_key};

use super::storage::Storage;
use crate::catalog::table::{Index, KeyColumn, Table};
use crate::query::access::{Ordered, Reach, Restriction};
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::eval::Evaluate;

const MAX_SOUGHT_BYTES: usize = 64 << 10;

/// What is known of the rows that are wanted.
#[derive(Default)]
pub(super) struct Wanted {
    /// A column, and the values that it may have: one for `=`, several for IN, none for IS NULL.
    pub listed: Vec<(usize, Vec<Expr>)>,
    pub bounds: Vec<Restriction>,
    pub order: Vec<Ordered>,
}

/// A way through one index. By default, all of the table.
#[derive(Default)]
pub(super) struct Path {
    /// The index's place in the definition.
    pub index: usize,
    /// The values of its leading columns. At most one column has several.
    leading: Vec<Vec<Expr>>,
    /// On the column after those.
    bounds: Vec<Restriction>,
    /// Whether the leading columns are all of a unique key.
    is_lookup: bool,
    /// The way to walk it that gives the wanted order, if either does.
    pub direction: Option<Direction>,
}

/// Keys of an index: one, or a range.
pub(super) type Span = LockTarget;

impl Path {
    /// There are no statistics: the more of a key is known, the better.
    pub fn best(table: &Table, wanted: &Wanted) -> Self {
        let complete = (0..table.indexes.len()).filter(|place| table.indexes[*place].filter.is_none());
        let paths = complete.map(|place| Self::through(table, place, wanted));
        let merit = |path: &Self| {
            let is_one_row = path.reach() == Reach::OneRow;
            // NULL is often a column's commonest value, so it counts for less.
            let valued = path.leading.iter().filter(|values| !values.is_empty()).count();
            (is_one_row, path.is_lookup, valued, !path.bounds.is_empty(), path.direction.is_some(), path.leading.len())
        };
        // Of equals the last is taken, and the index that holds the rows is the cheapest to read.
        paths.rev().max_by_key(merit).unwrap_or_default()
    }

    fn through(table: &Table, place: usize, wanted: &Wanted) -> Self {
        let index = &table.indexes[place];
        let mut path = Self { index: place, direction: wanted.direction_through(table, index), ..Self::default() };
        for column in table.sorted_by(index).map(|part| table.place(part.column)) {
            let has_list = path.leading.iter().any(|values| values.len() > 1);
            match wanted.values_of(column).filter(|values| values.len() <= 1 || !has_list) {
                Some(values) => path.leading.push(values.to_vec()),
                None => {
                    path.bounds = wanted.bounds.iter().filter(|bound| bound.column == column).cloned().collect();
                    break;
                }
            }
        }
        path.is_lookup = index.is_unique && path.leading.len() == index.key.len();
        path
    }

    pub fn reach(&self) -> Reach {
        match &self.leading[..] {
            [] => Reach::Everything,
            leading if self.is_lookup && leading.iter().all(|values| values.len() <= 1) => Reach::OneRow,
            _ => Reach::Matches,
        }
    }

    /// The keys to visit in this run, in rising order.
    pub fn spans(&self, table: &Table, storage: &Storage, cx: &Context<'_>) -> Vec<Span> {
        let index = &table.indexes[self.index];
        let root = storage.index_prefix(index);
        // A value that cannot be computed narrows nothing. The filter reports it, if any row gets that far.
        self.narrowed(table, index, root.clone(), cx).unwrap_or_else(|| vec![all_under(root)])
    }

    fn narrowed(&self, table: &Table, index: &Index, root: Key, cx: &Context<'_>) -> Option<Vec<Span>> {
        let mut parts = table.sorted_by(index);
        let mut prefixes = vec![root];
        for (listed, part) in self.leading.iter().zip(&mut parts) {
            let mut longer = Vec::with_capacity(listed.len());
            if listed.is_empty() {
                longer.extend(prefixes.iter().map(|prefix| extended(prefix, table, part, &Value::Null)));
            }
            for value in listed {
                let value = sought(value, cx)?;
                if !value.is_null() {
                    longer.extend(prefixes.iter().map(|prefix| extended(prefix, table, part, &value)));
                }
            }
            prefixes = longer;
        }
        aside(size_of_val(&prefixes[..]), || prefixes.sort_unstable());
        prefixes.dedup();
        if self.is_lookup {
            return Some(prefixes.into_iter().map(Span::Key).collect());
        }
        let Some(part) = parts.next().filter(|_| !self.bounds.is_empty()) else {
            return Some(prefixes.into_iter().map(all_under).collect());
        };
        let bounds = self.bounds.iter().map(|bound| Some((bound.op, sought(&bound.value, cx)?)));
        let bounds: Vec<_> = bounds.collect::<Option<_>>()?;
        Some(prefixes.into_iter().filter_map(|prefix| bounded(prefix, table, part, &bounds)).collect())
    }
}

impl Wanted {
    fn values_of(&self, column: usize) -> Option<&[Expr]> {
        let lists = self.listed.iter().filter(|(listed, _)| *listed == column);
        lists.map(|(_, values)| &values[..]).min_by_key(|values| values.len())
    }

    fn direction_through(&self, table: &Table, index: &Index) -> Option<Direction> {
        // A column that is held to one value has no bearing on the order.
        let varies = |column| self.values_of(column).is_none_or(|values| values.len() > 1);
        let mut parts = table.sorted_by(index).filter(|part| varies(table.place(part.column)));
        let mut direction = None;
        for wanted in self.order.iter().filter(|wanted| varies(wanted.column)) {
            let Some(part) = parts.next() else {
                let has_no_ties = index.is_unique || table.indexes[0].is_unique;
                return has_no_ties.then_some(direction.unwrap_or(Direction::Forward));
            };
            let is_as_stored = wanted.descending == (part.direction == values::Direction::Descending);
            let needed = if is_as_stored { Direction::Forward } else { Direction::Backward };
            if table.place(part.column) != wanted.column || *direction.get_or_insert(needed) != needed {
                return None;
            }
        }
        Some(direction.unwrap_or(Direction::Forward))
    }
}

/// `None` if it cannot be computed, or is longer than any key, which would take long to encode.
fn sought(value: &Expr, cx: &Context<'_>) -> Option<Value> {
    pause();
    value.evaluate(cx, &[]).ok().filter(|value| value.size() <= MAX_SOUGHT_BYTES)
}

fn extended(prefix: &[u8], table: &Table, part: &KeyColumn, value: &Value) -> Key {
    let mut key = prefix.to_vec();
    encode_key(value, table.column(part.column).collation, part.direction, &mut key);
    Key::from_slice(&key)
}

fn after(prefix: &[u8]) -> Key {
    prefix_end(prefix).expect("a table's keys do not begin with 0xFF")
}

pub(super) fn all_under(prefix: Key) -> Span {
    Span::Range { end: after(&prefix), start: prefix }
}

/// The keys under `prefix` whose next column is within all bounds, unless there can be none.
fn bounded(prefix: Key, table: &Table, part: &KeyColumn, bounds: &[(CompareOp, Value)]) -> Option<Span> {
    if bounds.iter().any(|(_, value)| value.is_null()) {
        return None;
    }
    let (mut start, mut end) = (prefix.clone(), after(&prefix));
    for (op, value) in bounds.iter().chain([&(CompareOp::Greater, Value::Null)]) {
        let key = extended(&prefix, table, part, value);
        let is_lower = matches!(op, CompareOp::Greater | CompareOp::GreaterOrEqual);
        let is_strict = matches!(op, CompareOp::Greater | CompareOp::Less);
        if is_lower == (part.direction == values::Direction::Ascending) {
            start = start.max(if is_strict { after(&key) } else { key });
        } else {
            end = end.min(if is_strict { key } else { after(&key) });
        }
    }
    (start < end).then_some(Span::Range { start, end })
}
