//! Binds the FROM clause.

use duologue_tsql::ast::{self, JoinKind, ObjectName, TableAlias, TableHint, TableName, TableSource};
use duologue_values::{ErrorKind, Result, SqlError};

use super::Query;
use super::apply::Apply;
use super::join::{Join, Side};
use super::simple::Values;
use crate::binder::{Binder, Field, Qualifier, Scope};
use crate::expr::unify;
use crate::names::same_name;
use crate::views;

impl Binder<'_> {
    /// The rows of all items together.
    pub(super) fn from(&mut self, sources: &[TableSource]) -> Result<Query> {
        let Some((first, rest)) = sources.split_first() else {
            return Ok(Query { relation: Box::new(Values(vec![Vec::new()])), fields: Vec::new() });
        };
        let first = self.source(first)?;
        rest.iter().try_fold(first, |left, right| self.join(JoinKind::Cross, left, right, None))
    }

    fn source(&mut self, source: &TableSource) -> Result<Query> {
        self.count_source()?;
        match source {
            TableSource::Table { name, alias, hints } => {
                hints.iter().try_for_each(|hint| check_hint(*hint))?;
                let (mut query, own_name) = match name {
                    TableName::Object(name) => (self.named_source(name)?, self.qualify(name)?),
                    TableName::Variable(name) => (self.table_variable(name)?.scan(), Qualifier::alias(name)),
                };
                own_name.or_alias(alias.as_deref()).apply(&mut query.fields);
                Ok(query)
            }
            TableSource::Derived { query, alias } => rename(self.query(query)?, alias),
            TableSource::Values { rows, alias } => rename(self.values(rows)?, alias),
            TableSource::Joined { first, joins } => {
                let first = self.source(first)?;
                joins.iter().try_fold(first, |left, join| self.join(join.kind, left, &join.source, join.on.as_ref()))
            }
            TableSource::Function { name, arguments, alias } => {
                let function = self.find_module(name)?.ok_or_else(|| crate::names::unknown_object(name))?;
                let query = self.table_function(function, name, arguments)?;
                rename(query, &alias.clone().unwrap_or(TableAlias { name: name.name.clone(), columns: Vec::new() }))
            }
            TableSource::XmlNodes { target, xquery, alias } => rename(self.xml_nodes(target, xquery)?, alias),
        }
    }

    fn named_source(&mut self, name: &ObjectName) -> Result<Query> {
        let database = self.database_of(name)?;
        if let Some(view) = views::find(name) {
            return Ok(view.scan(database));
        }
        if let Some(queue) = self.find_queue(name) {
            return Ok(queue.scan());
        }
        match self.find_table(name)? {
            Some(table) => Ok(table.scan()),
            None => Err(crate::names::unknown_object(name)),
        }
    }

    /// Binds a list of rows. No column has a default, so DEFAULT stands for NULL.
    pub fn values(&mut self, rows: &[Vec<ast::Expr>]) -> Result<Query> {
        let width = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != width) {
            return Err(ErrorKind::RowLengthMismatch.with("Every row of VALUES must have the same number of values."));
        }
        let mut bound: Vec<_> = rows.iter().map(|_| Vec::with_capacity(width)).collect();
        let mut fields = Vec::with_capacity(width);
        for column in 0..width {
            let values = rows.iter().map(|row| match &row[column] {
                ast::Expr::Default => self.standalone(&ast::Expr::Literal(ast::Literal::Null)),
                value => self.standalone(value),
            });
            let (values, shape) = unify(values.collect::<Result<_>>()?)?;
            bound.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
            fields.push(Field::new("", shape));
        }
        Ok(Query { relation: Box::new(Values(bound)), fields })
    }

    fn join(&mut self, kind: JoinKind, left: Query, right: &TableSource, on: Option<&ast::Condition>) -> Result<Query> {
        if matches!(kind, JoinKind::CrossApply | JoinKind::OuterApply) {
            return self.apply(left, right, kind == JoinKind::OuterApply);
        }
        let right = self.source(right)?;
        check_names_differ(&left.fields, &right.fields)?;
        let (split, mut fields) = (left.fields.len(), left.fields);
        let right_side = Side { relation: right.relation, width: right.fields.len() };
        fields.extend(right.fields);
        let (on, scope) = self.in_scope(Scope::new(fields), |binder| on.map(|on| binder.predicate(on)).transpose())?;
        let mut fields = scope.fields;
        for (place, field) in fields.iter_mut().enumerate() {
            let padded_by = if place < split { JoinKind::Right } else { JoinKind::Left };
            field.shape.nullable |= kind == padded_by || kind == JoinKind::Full;
        }
        let join = Join::new(kind, Side { relation: left.relation, width: split }, right_side, on);
        Ok(Query { relation: Box::new(join), fields })
    }

    /// The right side is bound as a subquery, so its `standalone` expressions can read the left row.
    fn apply(&mut self, left: Query, right: &TableSource, outer: bool) -> Result<Query> {
        let ((mut right, arguments), Scope { mut fields, .. }) =
            self.in_scope(Scope::new(left.fields), |binder| binder.nested(|binder| binder.source(right)))?;
        check_names_differ(&fields, &right.fields)?;
        let padding = outer.then_some(right.fields.len());
        right.fields.iter_mut().for_each(|field| field.shape.nullable |= outer);
        fields.extend(right.fields);
        Ok(Query {
            relation: Box::new(Apply { left: left.relation, right: right.relation, arguments, padding }),
            fields,
        })
    }
}

/// Readers see what is committed and take no locks, which is all that the accepted hints ask for or allow.
pub(crate) fn check_hint(hint: TableHint) -> Result<()> {
    let name = match hint {
        TableHint::NoLock | TableHint::ReadCommitted | TableHint::NoWait | TableHint::RowLock | TableHint::PagLock => {
            return Ok(());
        }
        TableHint::ReadCommittedLock => "READCOMMITTEDLOCK",
        TableHint::RepeatableRead => "REPEATABLEREAD",
        TableHint::HoldLock => "HOLDLOCK",
        TableHint::Snapshot => "SNAPSHOT",
        TableHint::ReadPast => "READPAST",
        TableHint::UpdLock => "UPDLOCK",
        TableHint::XLock => "XLOCK",
        TableHint::TabLock => "TABLOCK",
        TableHint::TabLockX => "TABLOCKX",
    };
    Err(SqlError::unsupported(format_args!("the table hint {name}")))
}

/// Gives a derived table its name and those of its columns.
fn rename(mut query: Query, alias: &TableAlias) -> Result<Query> {
    let table = &alias.name;
    if !alias.columns.is_empty() && alias.columns.len() != query.fields.len() {
        let more = query.fields.len() > alias.columns.len();
        let kind = if more { ErrorKind::MoreColumnsThanNames } else { ErrorKind::FewerColumnsThanNames };
        let (columns, names) = (query.fields.len(), alias.columns.len());
        return Err(kind.with(format!("'{table}' has {columns} columns, but {names} are named.")));
    }
    query.fields.iter_mut().zip(&alias.columns).for_each(|(field, name)| field.name = name.as_str().into());
    for (place, field) in query.fields.iter().enumerate() {
        if field.name.is_empty() {
            return Err(ErrorKind::ColumnNeedsName.with(format!("Column {} of '{table}' has no name.", place + 1)));
        }
        if query.fields[..place].iter().any(|earlier| same_name(&earlier.name, &field.name)) {
            let message = format!("'{table}' has more than one column named '{}'.", field.name);
            return Err(ErrorKind::ColumnNamedTwice.with(message));
        }
    }
    Qualifier::alias(table).apply(&mut query.fields);
    Ok(query)
}

fn check_names_differ(left: &[Field], right: &[Field]) -> Result<()> {
    let taken = Qualifier::all_of(left);
    match Qualifier::all_of(right).into_iter().find(|name| taken.iter().any(|other| other.clashes_with(name))) {
        Some(name) => Err(ErrorKind::SourceNamedTwice
            .with(format!("FROM has more than one item named '{}'. Give each an alias of its own.", name.name))),
        None => Ok(()),
    }
}
