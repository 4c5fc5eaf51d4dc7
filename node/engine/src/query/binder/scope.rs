//! The columns in sight, and what a column's name refers to.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use duologue_tsql::ast::{self, ColumnName, ObjectName};
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlError, SqlType};

use super::Binder;
use crate::catalog::table::{Table, TableColumn};
use crate::output::{BaseColumn, Column, Provenance};
use crate::query::expr::Expr;
use crate::query::expr::typed::{Collating, Shape, Typed};
use crate::query::operators::aggregate::Grouping;
use crate::query::xml::method::check_not_node;

/// A column of a row source, as the binder sees it.
#[derive(Clone)]
pub(crate) struct Field {
    pub name: Arc<str>,
    pub shape: Shape,
    table: Option<Arc<Qualifier>>,
    /// For a column of a select list, the item of FROM that it is taken from. FOR XML AUTO nests by it.
    pub origin: Option<Arc<Qualifier>>,
    /// Only in browse mode.
    pub base: Option<BaseColumn>,
    is_hidden: bool,
    watch: Option<Watch>,
}

/// Tells, once its statement is bound, whether that names a column.
#[derive(Clone, Default)]
pub(crate) struct Watch(Arc<AtomicBool>);

impl Watch {
    pub fn is_named(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn note_named(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Field {
    pub fn new(name: impl Into<Arc<str>>, shape: Shape) -> Self {
        Self { name: name.into(), shape, table: None, origin: None, base: None, is_hidden: false, watch: None }
    }

    pub fn all_of(table: &Table) -> Vec<Self> {
        let field = |column: &TableColumn| {
            let (nullable, collating) = (column.nullable, Collating::of_column(column.collation));
            let provenance = match column.identity {
                Some(_) => Provenance::Identity,
                None if column.is_row_version() => Provenance::RowVersion,
                None if column.computed.is_some() => Provenance::Computed,
                None => Provenance::Column,
            };
            Self::new(column.name.clone(), Shape { nullable, collating, provenance, ..Shape::new(column.ty) })
        };
        table.columns.iter().map(field).collect()
    }

    /// As a client is told of it.
    pub fn column(&self) -> Column {
        let Shape { ty, nullable, provenance, .. } = self.shape;
        let ty = if ty == SqlType::Null { SqlType::Int } else { ty };
        Column { name: self.name.clone(), ty, nullable, provenance, base: self.base.clone() }
    }

    pub fn watch(&mut self) -> Watch {
        self.watch.get_or_insert_default().clone()
    }

    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    /// `*` leaves it out.
    pub fn hidden(self) -> Self {
        Self { is_hidden: true, ..self }
    }

    /// The column that a select list makes of `value`, over a row of the given `fields`.
    pub fn selected(name: Arc<str>, value: &Typed, fields: &[Self]) -> Self {
        let source = if let Expr::Column(place) = value.expr { fields.get(place) } else { None };
        // Whether a key still tells the rows apart is for the outermost query to say.
        let base = source.and_then(|source| Some(BaseColumn { is_key: false, ..source.base.clone()? }));
        Self { origin: source.and_then(|source| source.table.clone()), base, ..Self::new(name, value.shape) }
    }

    fn belongs_to(&self, table: Option<&ObjectName>) -> bool {
        table.is_none_or(|written| self.table.as_ref().is_some_and(|table| table.answers_to(written)))
    }
}

/// The name under which an item of FROM is known.
pub(crate) struct Qualifier {
    pub name: String,
    /// Its database and schema, unless the name is an alias.
    pub owners: Option<(String, String)>,
}

impl Qualifier {
    pub fn alias(name: &str) -> Self {
        Self { name: name.to_owned(), owners: None }
    }

    pub fn or_alias(self, alias: Option<&str>) -> Self {
        alias.map_or(self, Self::alias)
    }

    pub fn apply(self, fields: &mut [Field]) {
        let table = Arc::new(self);
        fields.iter_mut().for_each(|field| field.table = Some(Arc::clone(&table)));
    }

    /// The items that some columns come from.
    pub fn all_of(fields: &[Field]) -> Vec<&Arc<Self>> {
        let mut tables: Vec<_> = fields.iter().filter_map(|field| field.table.as_ref()).collect();
        tables.dedup_by(|left, right| Arc::ptr_eq(left, right));
        tables
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        let owners = self.owners.as_ref().zip(other.owners.as_ref());
        same_name(&self.name, &other.name)
            && owners.is_none_or(|(own, other)| same_name(&own.0, &other.0) && same_name(&own.1, &other.1))
    }

    fn answers_to(&self, written: &ObjectName) -> bool {
        let fits = |written: &Option<String>, own: Option<&String>| {
            written.as_ref().is_none_or(|written| own.is_some_and(|own| same_name(own, written)))
        };
        same_name(&self.name, &written.name)
            && fits(&written.database, self.owners.as_ref().map(|(database, _)| database))
            && fits(&written.schema, self.owners.as_ref().map(|(_, schema)| schema))
    }
}

/// The row that expressions are evaluated over.
#[derive(Default)]
pub(crate) struct Scope {
    pub fields: Vec<Field>,
    /// Present in the clauses that may hold aggregates.
    pub grouping: Option<Grouping>,
}

impl Scope {
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields, grouping: None }
    }

    fn find(&mut self, column: &ColumnName) -> Result<Option<Typed>> {
        let fits = |field: &Field| same_name(&field.name, &column.name) && field.belongs_to(column.table.as_ref());
        let Some(place) = self.fields.iter().position(fits) else {
            // A qualifier hides the same one further out.
            let has_table = column.table.is_some() && self.fields.iter().any(|f| f.belongs_to(column.table.as_ref()));
            return if has_table { Err(unknown_column(column)) } else { Ok(None) };
        };
        if self.fields[place + 1..].iter().any(fits) {
            return Err(ErrorKind::AmbiguousColumn.with(format!("More than one column is named '{column}'.")));
        }
        Ok(Some(self.read(place)))
    }

    fn read(&mut self, place: usize) -> Typed {
        let column = self.fields[place].shape.at(place);
        self.fields[place].watch.iter().for_each(Watch::note_named);
        if let Some(grouping) = &mut self.grouping {
            grouping.note_column(place, &column.expr);
        }
        column
    }
}

/// A statement or one of its subqueries.
#[derive(Default)]
pub(super) struct Level {
    scope: Scope,
    /// What a subquery reads from the row around it, which it gets as arguments.
    captures: Vec<Expr>,
    /// How many times a column of its own, and one of a level around it, has been named.
    own_reads: usize,
    outer_reads: usize,
}

impl Level {
    fn capture(&mut self, outer: Expr) -> Expr {
        self.outer_reads += 1;
        Expr::Outer(self.captures.iter().position(|known| *known == outer).unwrap_or_else(|| {
            self.captures.push(outer);
            self.captures.len() - 1
        }))
    }
}

impl Binder<'_> {
    pub fn scope(&mut self) -> &mut Scope {
        &mut self.level.scope
    }

    /// Binds with `scope` in place of the row at hand, and gives it back. The rows around a subquery stay in sight.
    pub fn in_scope<T>(&mut self, scope: Scope, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Scope)> {
        let before = mem::replace(&mut self.level.scope, scope);
        let bound = bind(self);
        let scope = mem::replace(&mut self.level.scope, before);
        Ok((bound?, scope))
    }

    /// Binds an expression that is evaluated without a row.
    pub fn standalone(&mut self, expr: &ast::Expr) -> Result<Typed> {
        Ok(self.in_scope(Scope::default(), |binder| binder.expr(expr))?.0)
    }

    /// Binds a subquery, and gives what it reads from the row at hand: its `Expr::Outer(n)` is the `n`th of those.
    pub fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<Expr>)> {
        self.outer_levels.push(mem::take(&mut self.level));
        let bound = bind(self);
        let inner = mem::replace(&mut self.level, self.outer_levels.pop().unwrap_or_default());
        Ok((bound?, inner.captures))
    }

    /// Binds, and says whether that read outer columns and none of this level.
    pub fn reads_only_outer<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, bool)> {
        let (own, outer) = (self.level.own_reads, self.level.outer_reads);
        let bound = bind(self)?;
        Ok((bound, self.level.own_reads == own && self.level.outer_reads > outer))
    }

    /// How many times the level at hand has named a column of a level around it.
    pub fn outer_reads(&self) -> usize {
        self.level.outer_reads
    }

    pub fn hiding_outer_columns<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = mem::replace(&mut self.hidden_levels, self.outer_levels.len());
        let bound = self.in_scope(Scope::default(), bind);
        self.hidden_levels = before;
        Ok(bound?.0)
    }

    /// Like [`Binder::nested`], where the row at hand holds the parameters of an inline function.
    pub fn under_parameters<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<Expr>)> {
        let before = self.parameter_level.replace(self.outer_levels.len());
        let bound = self.nested(bind);
        self.parameter_level = before;
        bound
    }

    /// The parameter of this name, if an inline function is being bound.
    pub fn parameter(&mut self, name: &str) -> Result<Option<Typed>> {
        let Some(depth) = self.parameter_level else { return Ok(None) };
        self.outer_column(depth, &ColumnName { table: None, name: name.to_owned() })
    }

    fn outer_column(&mut self, depth: usize, column: &ColumnName) -> Result<Option<Typed>> {
        let Some(Typed { expr, shape }) = self.outer_levels[depth].scope.find(column)? else { return Ok(None) };
        let inward = self.outer_levels[depth + 1..].iter_mut().chain([&mut self.level]);
        Ok(Some(Typed { expr: inward.fold(expr, |outer, level| level.capture(outer)), shape }))
    }

    pub fn column(&mut self, column: &ColumnName) -> Result<Typed> {
        self.column_in_sight(column).map_err(|error| {
            let mut lacking = self.lacking.iter().filter(|_| error.is(ErrorKind::UnknownColumn));
            lacking.find_map(|columns| columns.refuse(&column.name)).unwrap_or(error)
        })
    }

    fn column_in_sight(&mut self, column: &ColumnName) -> Result<Typed> {
        self.columns_named += 1;
        if let Some(found) = self.level.scope.find(column)? {
            self.level.own_reads += 1;
            return Ok(found);
        }
        for depth in (self.hidden_levels..self.outer_levels.len()).rev() {
            if let Some(found) = self.outer_column(depth, column)? {
                return Ok(found);
            }
        }
        Err(match &column.table {
            Some(table) => {
                ErrorKind::UnboundIdentifier.with(format!("Nothing in FROM is named '{table}', as '{column}' needs."))
            }
            None => unknown_column(column),
        })
    }

    /// The columns of `*` or `table.*`, with their names.
    pub fn wildcard(&mut self, table: Option<&ObjectName>) -> Result<Vec<(Arc<str>, Typed)>> {
        let scope = &mut self.level.scope;
        let is_listed = |field: &Field| field.belongs_to(table) && !field.is_hidden;
        let places: Vec<_> = (0..scope.fields.len()).filter(|place| is_listed(&scope.fields[*place])).collect();
        if places.is_empty() {
            return Err(match table {
                Some(table) => ErrorKind::UnknownPrefix.with(format!("Nothing in FROM is named '{table}'.")),
                None => ErrorKind::WildcardWithoutTable.with("SELECT * needs a FROM clause."),
            });
        }
        let column = |place: usize| {
            let name = scope.fields[place].name.clone();
            check_not_node(scope.read(place), &name).map(|value| (name, value))
        };
        places.into_iter().map(column).collect()
    }
}

fn unknown_column(column: &ColumnName) -> SqlError {
    ErrorKind::UnknownColumn.with(format!("There is no column named '{column}'."))
}
