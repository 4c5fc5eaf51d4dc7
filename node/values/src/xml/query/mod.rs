//! XQuery over untyped XML, as the methods of the `xml` type use it.
//!
//! `parser` compiles the text to the tree in `syntax`, and `eval` walks that. As in SQL Server, what could be more than
//! one item where one is needed is refused at once, and a cast or a division that fails gives the empty sequence.

mod atom;
mod constructor;
mod eval;
mod functions;
mod output;
mod parser;
mod path;
mod scanner;
mod syntax;
mod walk;

use super::{Namespaces, Node};
use crate::{ErrorKind, Result, SqlType, Text, Value};
use eval::{Evaluator, Item};
use syntax::{Expr, Holds};

/// The method that a query is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Value(SqlType),
    Query,
    Exist,
    Nodes,
}

/// A T-SQL value that a query reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// `sql:variable("@name")`
    Variable(String),
    /// `sql:column("table.name")`
    Column(String),
}

/// A compiled query. Each way to run it takes the context node, and a value for each of [`XQuery::parameters`].
#[derive(Debug, PartialEq)]
pub struct XQuery {
    body: Expr,
    parameters: Vec<Parameter>,
}

impl XQuery {
    pub fn compile(text: &str, method: Method, namespaces: &Namespaces) -> Result<Self> {
        let (body, parameters) = parser::parse(text, namespaces)?;
        match method {
            Method::Value(SqlType::Xml) => {
                return Err(ErrorKind::XmlValueType.with("value() cannot give xml. Use query()."));
            }
            Method::Value(_) => body.check_single("value()")?,
            Method::Exist => body.check_readable("exist()")?,
            Method::Nodes => body.check_nodes("nodes()")?,
            Method::Query if body.holds == Holds::Attributes => {
                return Err(
                    ErrorKind::XQueryLoneAttribute.with("query() cannot give an attribute without its element.")
                );
            }
            Method::Query => {}
        }
        Ok(Self { body, parameters })
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// NULL if nothing matches.
    pub fn value(&self, context: &Node, arguments: &[(Value, SqlType)], to: SqlType) -> Result<Value> {
        let mut evaluator = Evaluator::new(context.tree(), arguments)?;
        match evaluator.run(&self.body, context.id(), 1)?.into_iter().next() {
            Some(item) => evaluator.atomise(item)?.into_sql(to),
            None => Ok(Value::Null),
        }
    }

    /// Whether the result has any item, even `false()`.
    pub fn exist(&self, context: &Node, arguments: &[(Value, SqlType)]) -> Result<bool> {
        Ok(!Evaluator::new(context.tree(), arguments)?.run(&self.body, context.id(), 1)?.is_empty())
    }

    pub fn query(&self, context: &Node, arguments: &[(Value, SqlType)]) -> Result<Text> {
        let mut evaluator = Evaluator::new(context.tree(), arguments)?;
        let items = evaluator.run(&self.body, context.id(), usize::MAX)?;
        evaluator.serialise(items)
    }

    pub fn nodes(&self, context: &Node, arguments: &[(Value, SqlType)]) -> Result<Vec<Node>> {
        let items = Evaluator::new(context.tree(), arguments)?.run(&self.body, context.id(), usize::MAX)?;
        Ok(items.iter().filter_map(Item::node).map(|id| context.at(id)).collect())
    }
}
