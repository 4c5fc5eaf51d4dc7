//! INSERT, UPDATE and DELETE.

use super::query::Role;
use super::{Parser, Result};
use crate::ast::{
    Delete, Expr, Insert, InsertBulk, InsertSource, Output, OutputInto, StatementKind, Target, Update, UpdateItem, With,
};
use crate::error::NoDraws;
use crate::lexer::Kind;

impl Parser<'_> {
    /// A statement that may begin with WITH.
    pub(super) fn data_statement(&mut self) -> Result<StatementKind> {
        let with = self.with()?;
        self.refuse("", &["UPDATE STATISTICS"])?;
        if self.eat("INSERT") {
            self.insert(with)
        } else if self.eat("UPDATE") {
            self.update(with)
        } else if self.eat("DELETE") {
            self.delete(with)
        } else if self.eat("MERGE") {
            self.merge(with)
        } else {
            self.query_under(with, Role::Statement).map(StatementKind::Select)
        }
    }

    fn insert(&mut self, with: With) -> Result<StatementKind> {
        let top = self.top()?;
        self.eat("INTO");
        let (target, columns, output) = (self.target()?, self.optional_names()?, self.output()?);
        let source = if self.eat("VALUES") {
            InsertSource::Values(self.list(|p| p.parenthesized_list(Self::expr_or_default))?)
        } else if self.eat("DEFAULT VALUES") {
            InsertSource::DefaultValues
        } else if self.eat_any(&["EXEC", "EXECUTE"]) {
            InsertSource::Execute(self.execute()?)
        } else if self.at_any(&["SELECT", "("]) {
            InsertSource::Query(self.query(Role::Rows)?)
        } else {
            return Err(self.expected("VALUES, SELECT or EXEC"));
        };
        let with = self.query_hints(with)?;
        Ok(StatementKind::Insert(Box::new(Insert { with, top, target, columns, output, source })))
    }

    /// The rows bring their own types, and are as right in any order and in batches of any size.
    pub(super) fn insert_bulk(&mut self) -> Result<StatementKind> {
        let start = self.position;
        self.expect("INSERT BULK")?;
        let table = self.object_name()?;
        let mut columns = Vec::new();
        if self.at("(") {
            columns = self.parenthesized_list(Self::bulk_column)?;
        }
        let (text, keeps_nulls, checks_constraints, fires_triggers) = Default::default();
        let mut bulk = InsertBulk { table, columns, keeps_nulls, checks_constraints, fires_triggers, text };
        if self.eat("WITH") {
            self.parenthesized_list(|p| p.bulk_option(&mut bulk))?;
        }
        bulk.text = self.span_from(start).text(self.source).to_owned();
        Ok(StatementKind::InsertBulk(Box::new(bulk)))
    }

    fn bulk_column(&mut self) -> Result<String> {
        let name = self.name()?;
        self.type_name()?;
        self.after("COLLATE", Self::name)?;
        self.eat_any(&["NULL", "NOT NULL"]);
        Ok(name)
    }

    fn bulk_option(&mut self, bulk: &mut InsertBulk) -> Result<()> {
        match self.option_name()?.as_str() {
            "KEEP_NULLS" => bulk.keeps_nulls = true,
            "CHECK_CONSTRAINTS" => bulk.checks_constraints = true,
            "FIRE_TRIGGERS" => bulk.fires_triggers = true,
            "TABLOCK" => {}
            "ORDER" => self.skip_parentheses()?,
            "ROWS_PER_BATCH" | "KILOBYTES_PER_BATCH" => _ = self.expect("=").and_then(|()| self.integer::<i64>())?,
            other => return Err(self.unsupported(format!("the option {other} of INSERT BULK"))),
        }
        Ok(())
    }

    fn update(&mut self, with: With) -> Result<StatementKind> {
        let (top, target) = (self.top()?, self.target()?);
        self.expect("SET")?;
        let set = self.list(Self::update_item)?;
        let (output, from, filter) = (self.output()?, self.sources()?, self.filter()?);
        let with = self.query_hints(with)?;
        Ok(StatementKind::Update(Box::new(Update { with, top, target, set, output, from, filter })))
    }

    pub(super) fn update_item(&mut self) -> Result<UpdateItem> {
        let mut variable = None;
        if self.kind() == Kind::Variable {
            if !self.at_variable_and_column() {
                return self.assignment().map(UpdateItem::Variable);
            }
            variable = Some(self.variable()?);
            self.expect("=")?;
        }
        let path = self.path(true)?;
        if self.at(".") {
            let column = self.path_to_column(path)?;
            let value = self.modification(Expr::Column(Box::new(column.clone())))?;
            return Ok(UpdateItem::Column { column, op: None, value, variable });
        }
        if self.at("(") {
            return Err(self.unsupported("methods that change a column, such as .WRITE()"));
        }
        let column = self.path_to_column(path)?;
        Ok(UpdateItem::Column { column, op: self.assignment_operator()?, value: self.expr_or_default()?, variable })
    }

    /// Whether `@variable = column =` is next.
    fn at_variable_and_column(&self) -> bool {
        let mut index = self.position + 2;
        while self.is_name_at(index) && self.is_at(index + 1, ".") {
            index += 2;
        }
        self.next_is("=") && self.is_name_at(index) && self.is_assignment_at(index + 1)
    }

    fn delete(&mut self, with: With) -> Result<StatementKind> {
        let top = self.top()?;
        self.eat("FROM");
        let (target, output, from, filter) = (self.target()?, self.output()?, self.sources()?, self.filter()?);
        let with = self.query_hints(with)?;
        Ok(StatementKind::Delete(Box::new(Delete { with, top, target, output, from, filter })))
    }

    pub(super) fn target(&mut self) -> Result<Target> {
        self.refuse("", &["OPENQUERY", "OPENROWSET", "OPENDATASOURCE"])?;
        Ok(Target { name: self.table_name()?, hints: self.hints_after_with()? })
    }

    pub(super) fn output(&mut self) -> Result<Vec<Output>> {
        let mut clauses: Vec<Output> = Vec::new();
        while matches!(clauses[..], [] | [Output { into: Some(_), .. }]) && self.eat("OUTPUT") {
            let items = self.without_draws(NoDraws::Clause, |p| p.list(|p| p.select_item(false)))?;
            let into = if clauses.is_empty() && self.eat("INTO") {
                Some(OutputInto { table: self.table_name()?, columns: self.optional_names()? })
            } else {
                None
            };
            clauses.push(Output { items, into });
        }
        Ok(clauses)
    }
}
