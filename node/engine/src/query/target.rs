//! Queries over the target of an UPDATE or DELETE, which is bound before the FROM clause that it stands in.

use duologue_tsql::ast::{self, TableName, TableSource};
use duologue_values::Result;

use super::binder::Binder;
use super::binder::scope::Scope;
use super::expr::conjunct::Conjunct;
use super::select::{Draft, Query};

impl Binder<'_> {
    /// What marks the target's place in FROM. No variable has an empty name.
    pub fn place_of_target() -> TableSource {
        TableSource::Table { name: TableName::Variable(String::new()), alias: None, hints: Vec::new() }
    }

    pub fn query_over(&mut self, target: Draft, query: &ast::Query) -> Result<Draft> {
        self.expansion.target = Some(target);
        self.draft(query)
    }

    /// All columns of FROM, for the rows that pass WHERE.
    pub fn rows_over(&mut self, target: Draft, from: &[TableSource], filter: Option<&ast::Condition>) -> Result<Query> {
        self.expansion.target = Some(target);
        let Draft { node, fields } = self.sources(from)?;
        let (filter, Scope { fields, .. }) =
            self.in_scope(Scope::new(fields), |binder| filter.map(|filter| binder.predicate(filter)).transpose())?;
        Ok(self.planned(Draft { node: node.filter(Conjunct::split(filter)), fields }))
    }
}
