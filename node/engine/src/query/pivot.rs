//! PIVOT, as the grouping query that it stands for.

use duologue_tsql::ast::{
    self, Case, ColumnName, CompareOp, Condition, Expr, Literal, ObjectName, QueryBody, SelectItem,
};
use duologue_txn::names::same_name;
use duologue_values::{Aggregate, ErrorKind, Result};

use super::binder::Binder;
use super::select::Draft;

impl Binder<'_> {
    pub(super) fn pivot(&mut self, source: Draft, pivot: &ast::Pivot) -> Result<Draft> {
        if Aggregate::lookup(&pivot.aggregate.to_ascii_uppercase()).is_none() {
            return Err(ErrorKind::UnknownFunction.with(format!("PIVOT needs an aggregate, not {}.", pivot.aggregate)));
        }
        let others = source.fields.iter().filter(|field| !field.is_hidden()).map(|field| &*field.name);
        let others: Vec<_> =
            others.filter(|name| !same_name(name, &pivot.value.name) && !same_name(name, &pivot.key.name)).collect();
        if let Some(name) = pivot.names.iter().find(|name| others.iter().any(|other| same_name(other, name))) {
            return Err(ErrorKind::PivotNameTaken.with(format!("PIVOT's source already has a column named '{name}'.")));
        }
        let group_by: Vec<_> =
            others.iter().map(|name| column(&ColumnName { table: None, name: (*name).into() })).collect();
        let keys = group_by.iter().map(|key| SelectItem::Value { value: key.clone(), alias: None });
        let cells = pivot.names.iter().map(|name| {
            let branches = vec![(Expr::Literal(Literal::NString(name.clone())), column(&pivot.value))];
            let picked = Expr::Case(Box::new(Case::Simple { operand: column(&pivot.key), branches, otherwise: None }));
            SelectItem::Value { value: call(&pivot.aggregate, picked), alias: Some(name.clone()) }
        });
        // With nothing to group by, no rows must still give no row.
        let [left, right] =
            [call("COUNT_BIG", Expr::Literal(Literal::Int(1))), Expr::Literal(Literal::Int(0))].map(Box::new);
        let having = Some(Condition::Compare { left, op: CompareOp::Greater, right });
        let (items, from) = (keys.chain(cells).collect(), vec![Self::place_of_target()]);
        let select =
            ast::Select { distinct: false, top: None, items, into: None, from, filter: None, group_by, having };
        let (body, with, order_by) = (QueryBody::Select(Box::new(select)), ast::With::default(), Vec::new());
        // The target of an UPDATE may still be waiting for its own place in FROM.
        let target = self.expansion.target.take();
        let draft = self.query_over(
            source,
            &ast::Query { with, body, order_by, offset: None, for_xml: None, for_json: None, for_browse: false },
        );
        self.expansion.target = target;
        draft
    }
}

fn column(name: &ColumnName) -> Expr {
    Expr::Column(Box::new(name.clone()))
}

fn call(function: &str, argument: Expr) -> Expr {
    let (name, arguments) = (ObjectName::bare(function), vec![argument]);
    Expr::Call(Box::new(ast::Call {
        name,
        arguments,
        star: false,
        distinct: false,
        within_group: Vec::new(),
        over: None,
    }))
}
