//! Binds a SELECT: its clauses, in the order in which they take effect.

use std::sync::Arc;

use duologue_tsql::ast::{self, Literal, OrderItem, QueryBody, SelectItem};
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlError};

use super::Relation;
use super::binder::scope::{Field, Scope};
use super::binder::{Binder, MAX_COLUMNS};
use super::browse::keys_of;
use super::delivery::Delivery;
use super::expr::conjunct::Conjunct;
use super::expr::key::Key;
use super::expr::typed::Typed;
use super::operators::aggregate::group;
use super::operators::limit::{Clauses, Limit, sort_and_limit};
use super::operators::order::Distinct;
use super::operators::sets::whole_row;
use super::plan::LogicalPlan;
use crate::output::BaseColumn;

/// Each is two operators deep.
const MAX_WINDOWS: usize = 32;

/// A relation and the columns of its rows.
pub(crate) struct Query {
    pub relation: Box<dyn Relation>,
    pub fields: Vec<Field>,
}

/// A query that is bound but not yet planned, so that what is around it can still shape it.
pub(crate) struct Draft {
    pub(super) node: LogicalPlan,
    pub fields: Vec<Field>,
}

impl Draft {
    pub fn stable(self) -> Self {
        Self { node: self.node.stable(), ..self }
    }

    fn items(&self) -> Vec<Item> {
        let fields = self.fields.iter().enumerate();
        fields.map(|(place, field)| Item { value: field.shape.at(place), name: field.name.clone() }).collect()
    }
}

impl From<Query> for Draft {
    fn from(query: Query) -> Self {
        Self { fields: query.fields.clone(), node: LogicalPlan::source(query) }
    }
}

/// An item of a select list.
pub(super) struct Item {
    pub name: Arc<str>,
    pub value: Typed,
}

/// A SELECT up to its select list, which is bound but not yet placed.
struct Selection {
    input: LogicalPlan,
    distinct: bool,
    items: Vec<Item>,
    fields: Vec<Field>,
    order: Vec<Order>,
    limit: Option<Limit>,
    /// In browse mode, the values that tell its rows apart.
    keys: Vec<(Typed, BaseColumn)>,
}

struct Order {
    value: Typed,
    /// The place of the same value in the select list.
    item: Option<usize>,
    descending: bool,
}

impl Binder<'_> {
    /// Binds a query whose rows are read by something other than a client.
    pub fn query(&mut self, query: &ast::Query) -> Result<Query> {
        let draft = self.draft(query)?;
        Ok(self.planned(draft))
    }

    pub(super) fn planned(&mut self, Draft { node, fields }: Draft) -> Query {
        Query { relation: self.plan(node), fields }
    }

    pub(super) fn draft(&mut self, query: &ast::Query) -> Result<Draft> {
        self.with_namespaces(&query.with.namespaces, |binder| match (&query.for_xml, &query.for_json) {
            (Some(clause), _) => binder.for_xml(query, clause).map(Draft::from),
            (_, Some(clause)) => binder.for_json(query, clause).map(Draft::from),
            (None, None) => binder.whole_selection(query)?.project(),
        })
    }

    /// Binds one of the queries that a set operation combines.
    pub(super) fn operand(&mut self, body: &QueryBody) -> Result<Draft> {
        self.body(body, &Clauses::default())?.project()
    }

    /// Binds a SELECT statement to the rows that it reads and what becomes of them. Without FROM, WHERE and the like
    /// there is nothing to read: it delivers one row of no columns.
    pub fn select_statement(&mut self, query: &ast::Query) -> Result<(Option<Box<dyn Relation>>, Delivery)> {
        self.is_browsing |= query.for_browse;
        let mut selection = self.whole_selection(query)?;
        let list = if let QueryBody::Select(select) = &query.body { select.items.as_slice() } else { &[] };
        let assigns = matches!(list.first(), Some(SelectItem::Assign(_)));
        if !assigns {
            selection.add_keys();
        }
        let bases = selection.fields.iter().map(|field| field.base.clone()).collect();
        let (node, items) = if selection.distinct || (!assigns && !selection.order.is_empty()) {
            let draft = selection.project()?;
            let items = draft.items();
            (draft.node, items)
        } else {
            // Assignments come last, so that `@list += name` sees the rows in order.
            let keys = selection.order.drain(..).map(|order| Key::new(order.value, order.descending));
            (sort_and_limit(selection.input, keys.collect::<Result<_>>()?, selection.limit), selection.items)
        };
        let rows = self.plan(node);
        Ok(((!rows.is_unit()).then_some(rows), self.deliver_items(list, items, bases)?))
    }

    fn whole_selection(&mut self, query: &ast::Query) -> Result<Selection> {
        let clauses = Clauses { order_by: &query.order_by, offset: query.offset.as_ref() };
        self.under_with(&query.with, |binder| binder.body(&query.body, &clauses))
    }

    fn body(&mut self, body: &QueryBody, clauses: &Clauses<'_>) -> Result<Selection> {
        self.deeper(|binder| {
            let combined = match body {
                QueryBody::Select(select) => return binder.selection(select, clauses),
                QueryBody::Chain { first, rest } => binder.set_operations(first, rest)?,
                QueryBody::Nested(query) => binder.draft(query)?,
            };
            let first = first_select(body).map_or(&[][..], |select| &select.items);
            binder.order_combined(combined, first, clauses)
        })
    }

    /// After a set operation, ORDER BY can only point at items of the `first` select list.
    fn order_combined(&mut self, combined: Draft, first: &[SelectItem], clauses: &Clauses<'_>) -> Result<Selection> {
        let items = combined.items();
        let order = clauses.order_by.iter().map(|order| {
            let written =
                |item: &SelectItem| matches!(item, SelectItem::Value { value, .. } if is_same(value, &order.value));
            let item = match (pointed_item(&order.value, &items)?, &order.value) {
                (Some(place), _) => Some(place),
                _ if first.len() == items.len() && first.iter().any(written) => first.iter().position(written),
                (_, ast::Expr::Column(column)) => named_item(&items, &column.name)?,
                _ => None,
            };
            let place = item.ok_or_else(|| {
                ErrorKind::OrderByNotInUnion
                    .with("After UNION, EXCEPT or INTERSECT, ORDER BY can use only the select list.")
            })?;
            Ok(Order { value: items[place].value.clone(), item, descending: order.descending })
        });
        let order = order.collect::<Result<_>>()?;
        Ok(Selection {
            input: combined.node,
            distinct: false,
            items,
            fields: combined.fields,
            order,
            limit: self.limit(None, clauses)?,
            keys: Vec::new(),
        })
    }

    fn selection(&mut self, select: &ast::Select, clauses: &Clauses<'_>) -> Result<Selection> {
        if select.into.is_some() {
            return Err(SqlError::unsupported("SELECT ... INTO"));
        }
        let recursive_reads = self.expansion.recursive_reads;
        let from = self.sources(&select.from)?;
        self.select_from(from, select, clauses, self.expansion.recursive_reads > recursive_reads)
    }

    /// Apart from `selection`, so that nested derived tables keep little on the stack.
    fn select_from(
        &mut self,
        from: Draft,
        select: &ast::Select,
        clauses: &Clauses<'_>,
        recurs: bool,
    ) -> Result<Selection> {
        let limit = self.limit(select.top.as_ref(), clauses)?;
        let ((filter, keys, having, items, order), mut scope) = self.in_scope(Scope::new(from.fields), |binder| {
            let filter = select.filter.as_ref().map(|filter| binder.predicate(filter)).transpose()?;
            let keys = binder.group_by(&select.group_by)?;
            let having = select.having.as_ref().map(|having| binder.predicate(having)).transpose()?;
            binder.scope().grouping.get_or_insert_default().windows = Some(Vec::new());
            let items = binder.items(&select.items)?;
            let needs_all_keys = select.distinct || select.top.as_ref().is_some_and(|top| top.with_ties);
            let order = clauses.order_by.iter().filter(|item| needs_all_keys || !is_no_order(&item.value));
            let order = order.map(|item| binder.order(item, &items)).collect::<Result<Vec<_>>>()?;
            Ok((filter, keys, having, items, order))
        })?;
        let fields = items.iter().map(|item| Field::selected(item.name.clone(), &item.value, &scope.fields)).collect();
        let windows = scope.grouping.as_mut().and_then(|grouping| grouping.windows.take()).unwrap_or_default();
        let (mut input, width) = (from.node.filter(Conjunct::split(filter)), scope.width());
        let is_grouped = !keys.is_empty() || having.is_some() || scope.has_aggregates();
        let row_keys =
            if self.is_browsing && !is_grouped && !select.distinct { keys_of(&scope.fields) } else { Vec::new() };
        if is_grouped {
            if recurs {
                return Err(ErrorKind::GroupingInRecursion
                    .with("The recursive part of a common table expression cannot group or aggregate."));
            }
            input = group(input, keys, scope)?.filter(Conjunct::split(having));
        }
        if windows.len() > MAX_WINDOWS {
            return Err(
                ErrorKind::QueryTooComplex.with(format!("A query can have at most {MAX_WINDOWS} different windows."))
            );
        }
        let input = windows.into_iter().fold(input, |input, window| window.over(input, width));
        Ok(Selection { input, distinct: select.distinct, items, fields, order, limit, keys: row_keys })
    }

    pub(super) fn items(&mut self, items: &[SelectItem]) -> Result<Vec<Item>> {
        let mut bound = Vec::with_capacity(items.len());
        for item in items {
            match item {
                SelectItem::Wildcard(table) => {
                    bound.extend(self.wildcard(table.as_ref())?.into_iter().map(|(name, value)| Item { name, value }));
                }
                SelectItem::Value { value, alias } => {
                    let name = match (alias, value) {
                        (Some(alias), _) => alias.as_str(),
                        (None, ast::Expr::Column(column)) => &column.name,
                        (None, _) => "",
                    };
                    bound.push(Item { name: name.into(), value: self.expr(value)? });
                }
                SelectItem::Assign(assignment) => {
                    bound.push(Item { name: "".into(), value: self.assigned_value(assignment)? });
                }
            }
            if bound.len() > MAX_COLUMNS {
                return Err(
                    ErrorKind::SelectListTooLong.with(format!("A select list has at most {MAX_COLUMNS} items."))
                );
            }
        }
        Ok(bound)
    }

    /// A number or a bare name in ORDER BY means an item of the select list; anything else is computed from FROM.
    fn order(&mut self, order: &OrderItem, items: &[Item]) -> Result<Order> {
        let item = pointed_item(&order.value, items)?;
        let value = match item {
            Some(place) => items[place].value.clone(),
            None => self.expr(&order.value)?,
        };
        let item = item.or_else(|| items.iter().position(|item| item.value == value));
        Ok(Order { value, item, descending: order.descending })
    }
}

/// `(SELECT NULL)` and the like are how OFFSET is asked for with no order. Without a sort it reads no more than it gives.
fn is_no_order(value: &ast::Expr) -> bool {
    let ast::Expr::Subquery(query) = value else { return false };
    let ast::QueryBody::Select(select) = &query.body else { return false };
    select.from.is_empty()
        && select.filter.is_none()
        && matches!(select.items[..], [SelectItem::Value { value: ast::Expr::Literal(_), .. }])
}

/// The item that an ORDER BY means by a number or a bare name.
fn pointed_item(value: &ast::Expr, items: &[Item]) -> Result<Option<usize>> {
    match value {
        ast::Expr::Literal(Literal::Int(position)) => {
            let place = usize::try_from(*position).ok().and_then(|position| position.checked_sub(1));
            place.filter(|place| *place < items.len()).map(Some).ok_or_else(|| {
                ErrorKind::OrderByPositionOutOfRange.with(format!("The select list has no item {position}."))
            })
        }
        ast::Expr::Literal(_) => Err(ErrorKind::OrderByConstant.with("ORDER BY cannot sort by a constant.")),
        ast::Expr::Column(column) if column.table.is_none() => named_item(items, &column.name),
        _ => Ok(None),
    }
}

/// Whether two expressions are written alike, but for the letter case of names and for qualifiers that one leaves out.
fn is_same(left: &ast::Expr, right: &ast::Expr) -> bool {
    use ast::Expr::{Call, Cast, Chain, Column, Unary};
    match (left, right) {
        (Column(left), Column(right)) => {
            let tables = left.table.as_ref().zip(right.table.as_ref());
            same_name(&left.name, &right.name) && tables.is_none_or(|(left, right)| same_name(&left.name, &right.name))
        }
        (Unary(op, left), Unary(other, right)) => op == other && is_same(left, right),
        (Chain { first, rest }, Chain { first: other, rest: others }) => {
            is_same(first, other)
                && rest.len() == others.len()
                && rest.iter().zip(others).all(|((op, left), (other, right))| op == other && is_same(left, right))
        }
        (Cast(left), Cast(right)) => {
            (&left.to, &left.style, left.null_on_failure) == (&right.to, &right.style, right.null_on_failure)
                && is_same(&left.operand, &right.operand)
        }
        (Call(left), Call(right)) => {
            same_name(&left.name.to_string(), &right.name.to_string())
                && (left.distinct, &left.within_group, &left.over) == (right.distinct, &right.within_group, &right.over)
                && left.arguments.len() == right.arguments.len()
                && left.arguments.iter().zip(&right.arguments).all(|(left, right)| is_same(left, right))
        }
        _ => left == right,
    }
}

fn first_select(body: &QueryBody) -> Option<&ast::Select> {
    match body {
        QueryBody::Select(select) => Some(select),
        QueryBody::Chain { first, .. } => first_select(first),
        QueryBody::Nested(_) => None,
    }
}

fn named_item(items: &[Item], name: &str) -> Result<Option<usize>> {
    let mut named = items.iter().enumerate().filter(|(_, item)| same_name(&item.name, name));
    let Some((place, first)) = named.next() else { return Ok(None) };
    if named.any(|(_, other)| other.value != first.value) {
        return Err(ErrorKind::AmbiguousColumn.with(format!("More than one column is named '{name}'.")));
    }
    Ok(Some(place))
}

impl Selection {
    /// Marks the keys in the select list, and adds those that it lacks.
    fn add_keys(&mut self) {
        for (value, mut base) in std::mem::take(&mut self.keys) {
            let place = self.items.iter().position(|item| item.value.expr == value.expr).unwrap_or_else(|| {
                base.is_hidden = true;
                self.fields.push(Field::new(base.name.clone(), value.shape));
                self.items.push(Item { name: base.name.clone(), value });
                self.items.len() - 1
            });
            self.fields[place].base = Some(base);
        }
    }

    fn project(self) -> Result<Draft> {
        let fields = self.fields;
        let mut items: Vec<_> = self.items.into_iter().map(|item| item.value.expr).collect();
        let mut keys = Vec::with_capacity(self.order.len());
        for Order { value, item, descending } in self.order {
            if item.is_none() && self.distinct {
                return Err(
                    ErrorKind::OrderByNotInDistinct.with("With DISTINCT, ORDER BY can use only the select list.")
                );
            }
            let place = item.unwrap_or_else(|| {
                items.push(value.expr);
                items.len() - 1
            });
            keys.push(Key::new(value.shape.at(place), descending)?);
        }
        let mut node = self.input.project(items);
        if self.distinct {
            let keys = whole_row(&fields)?;
            node = node.under(fields.len(), keys.clone(), |input| Distinct { input, keys });
        }
        node = sort_and_limit(node, keys, self.limit);
        if node.width > fields.len() {
            node = node.columns(0..fields.len());
        }
        Ok(Draft { node, fields })
    }
}
