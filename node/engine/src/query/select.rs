//! Binds a SELECT: its clauses, in the order in which they take effect.

use std::sync::Arc;

use duologue_tsql::ast::{self, Literal, OrderItem, QueryBody, SelectItem, SetOp};
use duologue_values::{ErrorKind, Result, SqlError, SqlType};

use super::aggregate::Aggregate;
use super::order::{Distinct, Sort};
use super::simple::{Filter, Project, Top};
use super::{Delivery, Relation};
use crate::binder::{Binder, Field, MAX_COLUMNS, Scope};
use crate::expr::{Expr, Key, Typed};
use crate::names::same_name;

/// A relation and the columns of its rows.
pub(crate) struct Query {
    pub relation: Box<dyn Relation>,
    pub fields: Vec<Field>,
}

/// An item of a select list.
pub(super) struct Item {
    pub name: Arc<str>,
    pub value: Typed,
}

/// A SELECT up to its select list, which is bound but not yet placed.
struct Selection {
    input: Box<dyn Relation>,
    items: Vec<Item>,
    fields: Vec<Field>,
    order: Vec<Order>,
    top: Option<Expr>,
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
        self.with_namespaces(&query.with.namespaces, |binder| match &query.for_xml {
            Some(clause) => binder.for_xml(query, clause),
            None => {
                let select = only_select(query)?;
                binder.selection(select, &query.order_by)?.project(select.distinct)
            }
        })
    }

    /// Binds a SELECT statement to the rows that it reads and what becomes of them. Without FROM, WHERE and the like
    /// there is nothing to read: it delivers one row of no columns.
    pub fn select_statement(&mut self, query: &ast::Query) -> Result<(Option<Box<dyn Relation>>, Delivery)> {
        let select = only_select(query)?;
        let mut selection = self.selection(select, &query.order_by)?;
        let assigns = matches!(select.items.first(), Some(SelectItem::Assign(_)));
        let (rows, items) = if select.distinct || (!assigns && !selection.order.is_empty()) {
            let Query { relation, fields } = selection.project(select.distinct)?;
            let items = fields.into_iter().enumerate();
            (relation, items.map(|(place, field)| Item { value: field.shape.at(place), name: field.name }).collect())
        } else {
            // Assignments come last, so that `@list += name` sees the rows in order.
            let keys = selection.order.drain(..).map(|order| Key::new(order.value, order.descending));
            (sort_and_limit(selection.input, keys.collect::<Result<_>>()?, selection.top), selection.items)
        };
        Ok(((!rows.is_unit()).then_some(rows), self.deliver_items(&select.items, items)?))
    }

    fn selection(&mut self, select: &ast::Select, order_by: &[OrderItem]) -> Result<Selection> {
        let top = select.top.as_ref().map(|top| self.top(top)).transpose()?;
        let Query { relation: mut input, fields } = self.from(&select.from)?;
        let ((filter, keys, having, items, order), scope) = self.in_scope(Scope::new(fields), |binder| {
            let filter = select.filter.as_ref().map(|filter| binder.predicate(filter)).transpose()?;
            let keys = binder.group_by(&select.group_by)?;
            let having = select.having.as_ref().map(|having| binder.predicate(having)).transpose()?;
            let items = binder.items(&select.items)?;
            let order = order_by.iter().map(|item| binder.order(item, &items)).collect::<Result<Vec<_>>>()?;
            Ok((filter, keys, having, items, order))
        })?;
        let fields = items.iter().map(|item| Field::selected(item.name.clone(), &item.value, &scope.fields)).collect();
        if let Some(filter) = filter {
            input = Box::new(Filter::new(input, filter));
        }
        if !keys.is_empty() || having.is_some() || scope.has_aggregates() {
            input = Box::new(Aggregate::new(input, keys, scope)?);
        }
        if let Some(having) = having {
            input = Box::new(Filter::new(input, having));
        }
        Ok(Selection { input, items, fields, order, top })
    }

    fn top(&mut self, top: &ast::Top) -> Result<Expr> {
        if top.percent || top.with_ties {
            return Err(SqlError::unsupported(if top.percent { "TOP ... PERCENT" } else { "TOP ... WITH TIES" }));
        }
        self.row_limit(&top.count)
    }

    /// Binds the count of a TOP clause.
    pub fn row_limit(&mut self, count: &ast::Expr) -> Result<Expr> {
        let count = self.standalone(count)?;
        let whole = matches!(count.shape.ty, SqlType::Null | SqlType::Decimal { scale: 0, .. });
        if !(whole || count.shape.ty.is_integer()) {
            return Err(ErrorKind::TopNotInteger.with(format!("TOP needs an integer, not a {}.", count.shape.ty)));
        }
        count.implicitly(SqlType::BigInt)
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
        let item = match &order.value {
            ast::Expr::Literal(Literal::Int(position)) => {
                let place = usize::try_from(*position).ok().and_then(|position| position.checked_sub(1));
                Some(place.filter(|place| *place < items.len()).ok_or_else(|| {
                    ErrorKind::OrderByPositionOutOfRange.with(format!("The select list has no item {position}."))
                })?)
            }
            ast::Expr::Literal(_) => {
                return Err(ErrorKind::OrderByConstant.with("ORDER BY cannot sort by a constant."));
            }
            ast::Expr::Column(column) if column.table.is_none() => named_item(items, &column.name)?,
            _ => None,
        };
        let value = match item {
            Some(place) => items[place].value.clone(),
            None => self.expr(&order.value)?,
        };
        let item = item.or_else(|| items.iter().position(|item| item.value == value));
        Ok(Order { value, item, descending: order.descending })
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
    fn project(self, distinct: bool) -> Result<Query> {
        let fields = self.fields;
        let mut items: Vec<_> = self.items.into_iter().map(|item| item.value.expr).collect();
        let mut keys = Vec::with_capacity(self.order.len());
        for Order { value, item, descending } in self.order {
            if item.is_none() && distinct {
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
        let has_hidden = items.len() > fields.len();
        let mut relation: Box<dyn Relation> = Box::new(Project { input: self.input, items });
        if distinct {
            let keys = fields.iter().enumerate().map(|(place, field)| Key::new(field.shape.at(place), false));
            relation = Box::new(Distinct { input: relation, keys: keys.collect::<Result<_>>()? });
        }
        relation = sort_and_limit(relation, keys, self.top);
        if has_hidden {
            relation = Box::new(Project { input: relation, items: (0..fields.len()).map(Expr::Column).collect() });
        }
        Ok(Query { relation, fields })
    }
}

fn sort_and_limit(input: Box<dyn Relation>, keys: Vec<Key>, top: Option<Expr>) -> Box<dyn Relation> {
    match (keys.is_empty(), top) {
        (true, None) => input,
        (true, Some(count)) => Box::new(Top { input, count }),
        (false, limit) => Box::new(Sort { input, keys, limit }),
    }
}

fn only_select(query: &ast::Query) -> Result<&ast::Select> {
    let refused = match &query.body {
        _ if !query.with.tables.is_empty() => "common table expressions",
        _ if query.offset.is_some() => "OFFSET",
        QueryBody::Select(select) if select.into.is_some() => "SELECT ... INTO",
        QueryBody::Select(select) => return Ok(select),
        QueryBody::Nested(_) => "an ordered query in parentheses",
        QueryBody::Chain { rest, .. } => match rest.first() {
            Some((SetOp::Except, _)) => "EXCEPT",
            Some((SetOp::Intersect, _)) => "INTERSECT",
            _ => "UNION",
        },
    };
    Err(SqlError::unsupported(refused))
}
