//! Binds the FROM clause.

use duologue_tsql::ast::{self, JoinKind, ObjectName, TableAlias, TableHint, TableName, TableSource};
use duologue_txn::catalog::Permission;
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, counted};

use super::binder::Binder;
use super::binder::scope::{Field, Qualifier, Scope};
use super::expr::conjunct::Conjunct;
use super::operators::simple::Values;
use super::plan::LogicalPlan;
use super::select::{Draft, Query};
use crate::catalog::names;

impl Binder<'_> {
    /// The rows of all items together.
    pub(super) fn sources(&mut self, sources: &[TableSource]) -> Result<Draft> {
        let Some((first, rest)) = sources.split_first() else {
            return Ok(Draft { node: LogicalPlan::row(Vec::new()), fields: Vec::new() });
        };
        let first = self.source(first)?;
        rest.iter().try_fold(first, |left, right| self.join(JoinKind::Cross, left, right, None))
    }

    fn source(&mut self, source: &TableSource) -> Result<Draft> {
        self.count_source()?;
        let reads = (self.outer_reads(), self.expansion.recursive_reads);
        let draft = match source {
            TableSource::Table { name, alias, hints } => self.table(name, alias.as_deref(), hints),
            TableSource::Derived { query, alias } => self.draft(query).and_then(|draft| rename(draft, alias)),
            TableSource::Values { rows, alias } => self.values(rows).and_then(|rows| rename(rows.into(), alias)),
            TableSource::Joined { first, joins } => return self.deeper(|binder| binder.joined(first, joins)),
            TableSource::Function { name, arguments, alias } => self.function(name, arguments, alias.as_ref()),
            TableSource::OpenJson { arguments, columns, alias } => {
                self.open_json(arguments, columns).and_then(|rows| rename_if_asked(rows.into(), alias.as_ref()))
            }
            TableSource::OpenXml { call, alias } => {
                self.open_xml(call).and_then(|rows| rename_if_asked(rows.into(), alias.as_ref()))
            }
            TableSource::Pivot { source, pivot, alias } => {
                self.deeper(|binder| binder.source(source).and_then(|rows| rename(binder.pivot(rows, pivot)?, alias)))
            }
            TableSource::XmlNodes { target, xquery, alias } => {
                self.xml_nodes(target, xquery).and_then(|rows| rename(rows.into(), alias))
            }
        }?;
        Ok(if reads == (self.outer_reads(), self.expansion.recursive_reads) { draft.stable() } else { draft })
    }

    fn joined(&mut self, first: &TableSource, joins: &[ast::Join]) -> Result<Draft> {
        let first = self.source(first)?;
        joins.iter().try_fold(first, |left, join| self.join(join.kind, left, &join.source, join.on.as_ref()))
    }

    fn table(&mut self, name: &TableName, alias: Option<&str>, hints: &[TableHint]) -> Result<Draft> {
        self.reads_object |= !matches!(name, TableName::Object(name) if self.find_common_table(name).is_some());
        let (mut draft, own_name) = match name {
            TableName::Object(name) => match self.find_common_table(name) {
                Some(place) => (self.common_table(place, hints)?, Qualifier::alias(&name.name)),
                None => {
                    let mut draft = self.named_object(name, hints)?;
                    self.note_columns(name, &mut draft.fields);
                    (draft, self.qualify(name)?)
                }
            },
            TableName::Variable(name) => match self.expansion.target.take_if(|_| name.is_empty()) {
                Some(target) => return Ok(target),
                None => (self.resolver.table_variable(self, name, hints)?.into(), Qualifier::alias(name)),
            },
        };
        own_name.or_alias(alias).apply(&mut draft.fields);
        Ok(draft)
    }

    fn named_object(&mut self, name: &ObjectName, hints: &[TableHint]) -> Result<Draft> {
        if let Some(rows) = self.transition_table(name)? {
            return Ok(rows.into());
        }
        self.need_to_use(Permission::Select, name);
        if let Some(view) = self.view(name, hints)? {
            return Ok(view);
        }
        let hints = [&self.expansion.hints, hints].concat();
        self.resolver.source(self, name, &hints).map(Draft::from)
    }

    fn function(&mut self, name: &ObjectName, arguments: &[ast::Expr], alias: Option<&TableAlias>) -> Result<Draft> {
        let splits = name.schema.is_none() && same_name(&name.name, "STRING_SPLIT");
        if !splits {
            self.reads_object = true;
            self.need_to_use(Permission::Select, name);
        }
        let (mut draft, own_name) = if splits {
            (self.string_split(arguments)?.into(), Qualifier::alias(&name.name))
        } else if let Some(rows) = self.resolver.table_function(self, name, arguments)? {
            (rows.into(), Qualifier::alias(&name.name))
        } else if let Some(draft) = self.inline_function(name, arguments)? {
            (draft, self.qualify(name)?)
        } else {
            let function = self.find_module(name)?.ok_or_else(|| names::unknown_object(name))?;
            (self.table_function(function, name, arguments)?.into(), self.qualify(name)?)
        };
        match alias {
            Some(alias) => rename(draft, alias),
            None => {
                own_name.apply(&mut draft.fields);
                Ok(draft)
            }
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
            let (values, shape) = values.collect::<Result<_>>().and_then(|values| self.unify(values))?;
            bound.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
            fields.push(Field::new("", shape));
        }
        Ok(Query { relation: Box::new(Values(bound)), fields })
    }

    fn join(&mut self, kind: JoinKind, left: Draft, right: &TableSource, on: Option<&ast::Condition>) -> Result<Draft> {
        if matches!(kind, JoinKind::CrossApply | JoinKind::OuterApply) {
            return self.apply(left, right, kind == JoinKind::OuterApply);
        }
        let right = self.source(right)?;
        check_names_differ(&left.fields, &right.fields)?;
        let (split, mut fields) = (left.fields.len(), left.fields);
        fields.extend(right.fields);
        let (on, scope) = self.in_scope(Scope::new(fields), |binder| on.map(|on| binder.predicate(on)).transpose())?;
        let mut fields = scope.fields;
        for (place, field) in fields.iter_mut().enumerate() {
            let padded_by = if place < split { JoinKind::Right } else { JoinKind::Left };
            field.shape.nullable |= kind == padded_by || kind == JoinKind::Full;
        }
        Ok(Draft { node: left.node.join(kind, right.node, Conjunct::split(on)), fields })
    }

    /// The right side is bound as a subquery, so its `standalone` expressions can read the left row.
    fn apply(&mut self, left: Draft, right: &TableSource, outer: bool) -> Result<Draft> {
        let ((mut right, arguments), Scope { mut fields, .. }) =
            self.in_scope(Scope::new(left.fields), |binder| binder.nested(|binder| binder.source(right)))?;
        check_names_differ(&fields, &right.fields)?;
        right.fields.iter_mut().for_each(|field| field.shape.nullable |= outer);
        fields.extend(right.fields);
        Ok(Draft { node: left.node.apply(right.node, arguments, outer), fields })
    }
}

fn rename_if_asked(draft: Draft, alias: Option<&TableAlias>) -> Result<Draft> {
    match alias {
        Some(alias) => rename(draft, alias),
        None => Ok(draft),
    }
}

/// Gives a derived table its name and those of its columns.
fn rename(mut draft: Draft, alias: &TableAlias) -> Result<Draft> {
    name_columns(&mut draft.fields, &alias.name, &alias.columns)?;
    Qualifier::alias(&alias.name).apply(&mut draft.fields);
    Ok(draft)
}

/// Gives the columns these `names`, if there are any, and checks that each then has one of its own.
pub(crate) fn name_columns(fields: &mut [Field], table: &str, names: &[String]) -> Result<()> {
    if !names.is_empty() && names.len() != fields.len() {
        let more = fields.len() > names.len();
        let kind = if more { ErrorKind::MoreColumnsThanNames } else { ErrorKind::FewerColumnsThanNames };
        let (columns, names) = (counted(fields.len(), "column"), counted(names.len(), "name"));
        return Err(kind.with(format!("'{table}' has {columns}, but {names}.")));
    }
    fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name.as_str().into());
    for (place, field) in fields.iter().enumerate() {
        if field.name.is_empty() {
            return Err(ErrorKind::ColumnNeedsName.with(format!("Column {} of '{table}' has no name.", place + 1)));
        }
        if fields[..place].iter().any(|earlier| same_name(&earlier.name, &field.name)) {
            let message = format!("'{table}' has more than one column named '{}'.", field.name);
            return Err(ErrorKind::ColumnNamedTwice.with(message));
        }
    }
    Ok(())
}

fn check_names_differ(left: &[Field], right: &[Field]) -> Result<()> {
    let taken = Qualifier::all_of(left);
    match Qualifier::all_of(right).into_iter().find(|name| taken.iter().any(|other| other.clashes_with(name))) {
        Some(name) => Err(ErrorKind::SourceNamedTwice
            .with(format!("FROM has more than one item named '{}'. Give each an alias of its own.", name.name))),
        None => Ok(()),
    }
}
