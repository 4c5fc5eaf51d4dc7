//! Subqueries: the one part of an expression that may have to wait.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use duologue_governor::{Bulk, check};
use duologue_tsql::ast::{self, CompareOp, Literal, QueryBody, SelectItem};
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::{ErrorKind, Result, Value, comparison_type};

use super::Expr;
use super::draws::{Drawn, Draws};
use super::eval::{Evaluate, Halt, all};
use super::key::{Key, RowKey};
use super::predicate::{Predicate, holds};
use super::typed::{Shape, Typed};
use crate::query::Relation;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::operators::lookup::Scratch;
use crate::query::select::Query;

#[derive(Clone)]
pub(crate) struct Subquery {
    /// Unique in its statement.
    id: usize,
    pub(super) relation: Arc<dyn Relation>,
    /// What it reads of the row around it. Without any, it runs once for the whole statement, unless it
    /// [draws for each row](Purpose::draws_for_each_row).
    pub(super) arguments: Vec<Expr>,
    pub(super) purpose: Purpose,
}

impl PartialEq for Subquery {
    fn eq(&self, other: &Self) -> bool {
        match (&self.purpose, &other.purpose) {
            (Purpose::Function(own), Purpose::Function(others)) => own == others && self.arguments == other.arguments,
            _ => self.id == other.id,
        }
    }
}

#[derive(Clone)]
pub(super) enum Purpose {
    Value,
    /// The value of a SELECT that has no FROM.
    Computed,
    /// The value of a scalar function. Equal calls are one expression, as GROUP BY needs.
    Function((DatabaseId, ObjectId)),
    /// Its value is NULL if there is no row, and something else if there is.
    Exists,
    /// For IN, ANY and ALL.
    Set(Key),
}

impl Purpose {
    /// Whether it runs again for the next row if it has drawn a random value.
    fn draws_for_each_row(&self) -> bool {
        matches!(self, Self::Computed | Self::Function(_))
    }
}

enum Answer {
    Value(Value),
    Set { keys: Bulk<BTreeSet<RowKey>>, has_null: bool },
}

/// A running statement's subqueries.
#[derive(Default)]
pub(crate) struct Subqueries {
    /// By id.
    answers: Vec<Option<Answer>>,
    /// Of the innermost that is running.
    arguments: Vec<Value>,
    pub(super) draws: Draws,
    pub scratch: Scratch,
}

impl Subqueries {
    pub(super) fn argument(&self, place: usize) -> &Value {
        &self.arguments[place]
    }

    /// Called before and after running a relation that reads these as `Expr::Outer`.
    pub fn swap_arguments(&mut self, arguments: &mut Vec<Value>) {
        mem::swap(&mut self.arguments, arguments);
    }
}

impl Binder<'_> {
    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let reads_nothing = matches!(&query.body, QueryBody::Select(select) if select.from.is_empty());
        let purpose = if reads_nothing { Purpose::Computed } else { Purpose::Value };
        let (query, arguments) = self.nested(|binder| binder.query(query))?;
        let shape = Shape { nullable: true, ..only_column(&query)? };
        Ok(Typed { expr: Expr::Subquery(self.subquery(query, arguments, purpose)), shape })
    }

    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Predicate> {
        let query = without_grouped_wildcard(query);
        let (query, arguments) = self.nested(|binder| binder.query(&query))?;
        Ok(Predicate::Exists(self.subquery(query, arguments, Purpose::Exists)))
    }

    pub(super) fn any(&mut self, operand: &ast::Expr, op: CompareOp, query: &ast::Query) -> Result<Predicate> {
        let operand = self.expr(operand)?;
        let (query, arguments) = self.nested(|binder| binder.query(query))?;
        let column = only_column(&query)?;
        self.relate([operand.shape, column]);
        let ty = comparison_type(operand.shape.ty, column.ty)?;
        let collation = operand.shape.collating.for_comparison(column.collating)?.collation();
        let key = Key::ascending(column.at(0).comparable(ty), collation);
        Ok(Predicate::Any(operand.comparable(ty), op, self.subquery(query, arguments, Purpose::Set(key))))
    }

    /// A value that may have to be waited for. The relation reads `arguments` as `Expr::Outer`, and gives at most one row.
    pub fn awaited(&mut self, relation: Box<dyn Relation>, arguments: Vec<Expr>) -> Expr {
        Expr::Subquery(Arc::new(Subquery {
            id: self.next_subquery(),
            relation: relation.into(),
            arguments,
            purpose: Purpose::Value,
        }))
    }

    /// Like [`Binder::awaited`], for a call of a scalar function.
    pub fn function_value(
        &mut self,
        function: (DatabaseId, ObjectId),
        relation: Box<dyn Relation>,
        arguments: Vec<Expr>,
    ) -> Expr {
        let purpose = Purpose::Function(function);
        Expr::Subquery(Arc::new(Subquery { id: self.next_subquery(), relation: relation.into(), arguments, purpose }))
    }

    fn subquery(&mut self, query: Query, arguments: Vec<Expr>, purpose: Purpose) -> Arc<Subquery> {
        Arc::new(Subquery { id: self.next_subquery(), relation: query.relation.into(), arguments, purpose })
    }
}

/// The `*` of `EXISTS (SELECT * ...)` stands for no column, so it is allowed with GROUP BY and HAVING.
fn without_grouped_wildcard(query: &ast::Query) -> Cow<'_, ast::Query> {
    match &query.body {
        QueryBody::Select(select)
            if select.items == [SelectItem::Wildcard(None)]
                && (select.having.is_some() || !select.group_by.is_empty()) =>
        {
            let items = vec![SelectItem::Value { value: ast::Expr::Literal(Literal::Int(1)), alias: None }];
            let body = QueryBody::Select(Box::new(ast::Select { items, ..(**select).clone() }));
            Cow::Owned(ast::Query { body, ..query.clone() })
        }
        _ => Cow::Borrowed(query),
    }
}

fn only_column(query: &Query) -> Result<Shape> {
    match query.fields.as_slice() {
        [field] => Ok(field.shape),
        _ => Err(ErrorKind::SubqueryHasManyColumns.with("Only after EXISTS can a subquery have more than one column.")),
    }
}

impl Subquery {
    fn answer<'c>(&self, cx: &'c Context<'_>, row: &[Value]) -> Result<&'c Answer, Halt<'_>> {
        match cx.subqueries.answers.get(self.id) {
            Some(Some(answer)) => Ok(answer),
            _ => Err(Halt::Needs(self, all(&self.arguments, cx, row)?.into_vec())),
        }
    }

    pub(super) fn value(&self, cx: &Context<'_>, row: &[Value]) -> Result<Value, Halt<'_>> {
        match self.answer(cx, row)? {
            Answer::Value(value) => Ok(value.clone()),
            Answer::Set { .. } => unreachable!("a subquery is answered according to its purpose"),
        }
    }

    /// Whether `operand op value` holds for any of its values.
    pub(super) fn any(
        &self,
        operand: &Value,
        op: CompareOp,
        cx: &Context<'_>,
        row: &[Value],
    ) -> Result<Option<bool>, Halt<'_>> {
        let (Purpose::Set(key), Answer::Set { keys, has_null }) = (&self.purpose, self.answer(cx, row)?) else {
            unreachable!("a subquery is answered according to its purpose");
        };
        if operand.is_null() {
            return Ok((keys.is_empty() && !has_null).then_some(false));
        }
        let mut own = RowKey::default();
        key.encode(operand, &mut own)?;
        // Any comparison but `=` holds for some value only if it holds for the least or the greatest.
        let found = match op {
            CompareOp::Equal => keys.contains(&own),
            _ => keys.first().into_iter().chain(keys.last()).any(|extreme| holds(op, own.cmp(extreme))),
        };
        Ok((found || !has_null).then_some(found))
    }

    async fn run(&self, cx: &mut Context<'_>) -> Result<Answer> {
        let mut rows = self.relation.open(cx)?;
        match &self.purpose {
            Purpose::Exists => Ok(Answer::Value(rows.next(cx).await?.map(|_| true).into())),
            Purpose::Value | Purpose::Computed | Purpose::Function(_) => {
                let Some(mut row) = rows.next(cx).await? else { return Ok(Answer::Value(Value::Null)) };
                if rows.next(cx).await?.is_some() {
                    let message = "A subquery that stands for one value has returned more than one row.";
                    return Err(ErrorKind::SubqueryReturnedManyRows.with(message));
                }
                Ok(Answer::Value(row.swap_remove(0)))
            }
            Purpose::Set(key) => {
                let (mut keys, mut has_null) = (Bulk(BTreeSet::new()), false);
                while let Some(row) = rows.next(cx).await? {
                    match cx.key_unless_null(std::slice::from_ref(key), &row).await? {
                        Some(key) => _ = keys.insert(key),
                        None => has_null = true,
                    }
                }
                Ok(Answer::Set { keys, has_null })
            }
        }
    }
}

impl Context<'_> {
    /// Evaluates again and again, each time with one more answer, until none is missing.
    pub(super) async fn eval_with_subqueries<E: Evaluate>(&mut self, expr: &E, row: &[Value]) -> Result<E::Output> {
        let (mut for_this_row, mut drawn) = (Vec::new(), Drawn::default());
        self.subqueries.draws.move_to(&mut drawn);
        loop {
            check()?;
            self.subqueries.draws.forget();
            self.subqueries.draws.earlier = Some(drawn);
            let evaluated = expr.evaluate(self, row);
            drawn = self.subqueries.draws.earlier.take().unwrap_or_default();
            self.subqueries.draws.move_to(&mut drawn);
            let (subquery, arguments) = match evaluated {
                Ok(output) => {
                    for_this_row.into_iter().for_each(|id: usize| self.subqueries.answers[id] = None);
                    return Ok(output);
                }
                Err(Halt::Error(error)) => return Err(error),
                Err(Halt::Needs(subquery, arguments)) => (subquery, arguments),
            };
            let around = mem::replace(&mut self.subqueries.arguments, arguments);
            let draws = self.session.random.draws();
            let answer = subquery.run(self).await?;
            let is_random = subquery.purpose.draws_for_each_row() && self.session.random.draws() != draws;
            let Subqueries { answers, arguments, .. } = &mut self.subqueries;
            *arguments = around;
            if answers.len() <= subquery.id {
                answers.resize_with(subquery.id + 1, || None);
            }
            answers[subquery.id] = Some(answer);
            for_this_row.extend((is_random || !subquery.arguments.is_empty()).then_some(subquery.id));
        }
    }
}
