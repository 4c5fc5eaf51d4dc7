//! A table that a statement writes to, with its defaults, computed columns and constraints bound.

use duologue_tsql::ast;
use duologue_txn::SchemaId;
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value, check_implicit, convert_for_column};

use super::identity;
use super::references::{Child, Parent, bind_children, bind_parents};
use super::storage::{Home, TableRef};
use crate::catalog::need::Link;
use crate::catalog::syntax;
use crate::catalog::table::{Check, Enforcement, Operation, Table, TableColumn};
use crate::query::binder::Binder;
use crate::query::binder::scope::{Field, Scope};
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::predicate::Predicate;

pub(crate) struct Target {
    pub table: TableRef,
    /// By place.
    defaults: Vec<Option<ColumnValue>>,
    computed: Vec<(usize, Expr)>,
    /// With their places in the definition.
    checks: Vec<(usize, Predicate)>,
    /// One for each index.
    filters: Vec<Option<Predicate>>,
    pub(super) parents: Vec<Parent>,
    pub(super) children: Vec<Child>,
}

/// An expression whose value goes into a column.
pub(super) struct ColumnValue {
    expr: Expr,
    ty: SqlType,
}

pub(crate) fn bind_target(binder: &mut Binder<'_>, table: TableRef, operation: Operation) -> Result<Target> {
    let mut target = bind_lone_target(binder, table)?;
    if let Home::Store(database, id) = target.table.home {
        if operation != Operation::Delete {
            target.parents = bind_parents(binder, database, &target.table.definition)?;
        }
        if operation != Operation::Insert {
            target.children = bind_children(binder, database, id, &target.table.definition, operation)?;
        }
    }
    Ok(target)
}

/// Without regard to foreign keys.
pub(super) fn bind_lone_target(binder: &mut Binder<'_>, table: TableRef) -> Result<Target> {
    let home = table.home.clone();
    as_part_of_table(binder, &home, |binder| {
        let definition = &table.definition;
        let defaults = definition.columns.iter().map(|column| bind_default(binder, column)).collect::<Result<_>>()?;
        let (computed, checks, filters) = bind_row_rules(binder, definition)?;
        Ok(Target { table, defaults, computed, checks, filters, parents: Vec::new(), children: Vec::new() })
    })
}

/// The functions that a table's expressions call are those of its own database, and it is the table that calls them.
pub(super) fn as_part_of_table<T>(
    binder: &mut Binder<'_>,
    home: &Home,
    bind: impl FnOnce(&mut Binder) -> Result<T>,
) -> Result<T> {
    match *home {
        Home::Store(database, table) => {
            let object = binder.catalog().0.database(database).ok().and_then(|home| home.object(table));
            let home = (database, object.map_or(SchemaId::DBO, |object| object.name.schema));
            binder.linked_by(Link::Object(database, table), |binder| binder.at_home(home, bind))
        }
        Home::Temporary(_) => binder.linked_by(Link::Nobody, bind),
        Home::Variable(_) => bind(binder),
    }
}

pub(super) fn bind_row_rules(binder: &mut Binder<'_>, table: &Table) -> Result<RowRules> {
    let bound = binder.in_scope(Scope::new(Field::all_of(table)), |binder| {
        let (mut computed, mut checks) = (Vec::new(), Vec::new());
        for (place, column) in table.columns.iter().enumerate() {
            if let Some(formula) = column.computed.as_ref().filter(|_| table.stores(column)) {
                computed.push((place, binder.expr(&syntax::expression(&formula.text)?)?.implicitly(column.ty)?));
            }
        }
        for (place, check) in table.checks.iter().enumerate() {
            let condition = bind_stored_condition(binder, &check.text)?;
            checks.extend((check.enforcement != Enforcement::Disabled).then_some((place, condition)));
        }
        let filters = table.indexes.iter().map(|index| index.filter.as_deref());
        let filters = filters.map(|text| text.map(|text| bind_stored_condition(binder, text)).transpose());
        Ok((computed, checks, filters.collect::<Result<_>>()?))
    });
    Ok(bound?.0)
}

fn bind_stored_condition(binder: &mut Binder<'_>, text: &str) -> Result<Predicate> {
    binder.predicate(&duologue_tsql::parse_condition(text).map_err(syntax::error)?)
}

pub(super) fn bind_default(binder: &mut Binder<'_>, column: &TableColumn) -> Result<Option<ColumnValue>> {
    let Some(default) = &column.default else { return Ok(None) };
    match syntax::expression(&default.text)? {
        ast::Expr::Call(call) if call.name.name.eq_ignore_ascii_case("NEWSEQUENTIALID") => {
            if column.ty != SqlType::UniqueIdentifier || !call.arguments.is_empty() {
                return Err(identity::misplaced_sequential_id());
            }
            Ok(Some(ColumnValue { expr: identity::sequential_id(), ty: column.ty }))
        }
        value => bind_column_value(binder, &value, column).map(Some),
    }
}

pub(super) fn bind_column_value(
    binder: &mut Binder<'_>,
    value: &ast::Expr,
    column: &TableColumn,
) -> Result<ColumnValue> {
    let value = binder.standalone(value)?;
    binder.expect(value.shape, column.ty);
    check_implicit(value.shape.ty, column.ty)?;
    Ok(ColumnValue { expr: value.expr, ty: value.shape.ty })
}

/// The computed columns, checks and filters of a [`Target`].
type RowRules = (Vec<(usize, Expr)>, Vec<(usize, Predicate)>, Vec<Option<Predicate>>);

impl ColumnValue {
    pub async fn for_column(&self, cx: &mut Context<'_>, column: &TableColumn) -> Result<Value> {
        convert_for_column(cx.eval(&self.expr, &[]).await?, self.ty, column.ty, &column.name)
    }
}

impl Target {
    pub(super) fn waive_constraints(&mut self) {
        (self.checks, self.parents) = Default::default();
    }

    /// What DEFAULT stands for in a column.
    pub async fn default_value(&self, cx: &mut Context<'_>, place: usize) -> Result<Value> {
        match &self.defaults[place] {
            Some(default) => default.for_column(cx, &self.table.definition.columns[place]).await,
            None => Ok(Value::Null),
        }
    }

    /// Fills in the computed columns that are stored.
    pub async fn compute(&self, cx: &mut Context<'_>, row: &mut [Value]) -> Result<()> {
        for (place, formula) in &self.computed {
            let _calendar = cx.session.with_default_calendar();
            row[*place] = cx.eval(formula, row).await?;
        }
        Ok(())
    }

    pub(super) fn check_nulls(&self, row: &[Value]) -> Result<()> {
        let mut columns = self.table.definition.columns.iter().zip(row);
        match columns.find(|(column, value)| value.is_null() && !column.nullable) {
            Some((column, _)) => Err(ErrorKind::NullNotAllowed
                .with(format!("The column '{}' of '{}' cannot be NULL.", column.name, self.table.name))),
            None => Ok(()),
        }
    }

    /// Tests a row against the enabled checks that `applies` picks. An unknown outcome passes.
    pub(super) async fn check(
        &self,
        cx: &mut Context<'_>,
        row: &[Value],
        applies: impl Fn(&Check) -> bool,
    ) -> Result<()> {
        for (place, condition) in &self.checks {
            let check = &self.table.definition.checks[*place];
            if applies(check) && cx.eval(condition, row).await? == Some(false) {
                return Err(self.violation(check));
            }
        }
        Ok(())
    }

    fn violation(&self, check: &Check) -> SqlError {
        let (table, check) = (&self.table.name, &check.constraint.name);
        ErrorKind::ConstraintViolated.with(format!("A row of '{table}' breaks the CHECK constraint '{check}'."))
    }

    /// Whether a row has an entry in the index at this place.
    pub(super) async fn is_indexed(&self, cx: &mut Context<'_>, index: usize, row: &[Value]) -> Result<bool> {
        match &self.filters[index] {
            Some(filter) => {
                let _calendar = cx.session.with_default_calendar();
                Ok(cx.eval(filter, row).await? == Some(true))
            }
            None => Ok(true),
        }
    }
}
