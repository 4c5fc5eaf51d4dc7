//! A table that a statement writes to, with its defaults, computed columns and constraints bound.

use duologue_tsql::ast;
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value, check_implicit, convert_for_column};

use super::definition::{Check, Enforcement, TableColumn};
use super::references::{Child, Parent};
use super::storage::Home;
use super::{Table, TableRef};
use crate::binder::{Binder, Scope};
use crate::expr::{Expr, Predicate};
use crate::program::syntax_error;
use crate::run::Context;
use crate::security::Link;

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

/// What a statement does to a table's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    Update,
    Delete,
}

impl Binder<'_> {
    pub fn target(&mut self, table: TableRef, operation: Operation) -> Result<Target> {
        let mut target = self.lone_target(table)?;
        if let Home::Store(database, id) = target.table.home {
            if operation != Operation::Delete {
                target.parents = self.parents(database, &target.table.definition)?;
            }
            if operation != Operation::Insert {
                target.children = self.children(database, id, &target.table.definition, operation)?;
            }
        }
        Ok(target)
    }

    /// Without regard to foreign keys.
    pub(super) fn lone_target(&mut self, table: TableRef) -> Result<Target> {
        let home = table.home.clone();
        self.as_part_of_table(&home, |binder| {
            let definition = &table.definition;
            let defaults = definition.columns.iter().map(|column| binder.default_of(column)).collect::<Result<_>>()?;
            let (computed, checks, filters) = binder.row_rules(definition)?;
            Ok(Target { table, defaults, computed, checks, filters, parents: Vec::new(), children: Vec::new() })
        })
    }

    /// The functions that a table's expressions call are those of its own database, and it is the table that calls them.
    fn as_part_of_table<T>(&mut self, home: &Home, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        match *home {
            Home::Store(database, table) => self.linked_by(Link::Object(database, table), |binder| {
                binder.at_home((database, binder.home_schema), bind)
            }),
            Home::Temporary(_) => self.linked_by(Link::Nobody, bind),
            Home::Variable(_) => bind(self),
        }
    }

    pub(super) fn row_rules(&mut self, table: &Table) -> Result<RowRules> {
        let bound = self.in_scope(Scope::new(table.fields()), |binder| {
            let (mut computed, mut checks) = (Vec::new(), Vec::new());
            for (place, column) in table.columns.iter().enumerate() {
                if let Some(formula) = &column.computed {
                    computed.push((place, binder.expr(&expression(&formula.text)?)?.implicitly(column.ty)?));
                }
            }
            for (place, check) in table.checks.iter().enumerate() {
                let condition = binder.stored_condition(&check.text)?;
                checks.extend((check.enforcement != Enforcement::Disabled).then_some((place, condition)));
            }
            let filters = table.indexes.iter().map(|index| index.filter.as_deref());
            let filters = filters.map(|text| text.map(|text| binder.stored_condition(text)).transpose());
            Ok((computed, checks, filters.collect::<Result<_>>()?))
        });
        Ok(bound?.0)
    }

    fn stored_condition(&mut self, text: &str) -> Result<Predicate> {
        self.predicate(&duologue_tsql::parse_condition(text).map_err(syntax_error)?)
    }

    pub(super) fn default_of(&mut self, column: &TableColumn) -> Result<Option<ColumnValue>> {
        let Some(default) = &column.default else { return Ok(None) };
        match expression(&default.text)? {
            ast::Expr::Call(call) if call.name.name.eq_ignore_ascii_case("NEWSEQUENTIALID") => {
                if column.ty != SqlType::UniqueIdentifier || !call.arguments.is_empty() {
                    return Err(super::identity::misplaced_sequential_id());
                }
                Ok(Some(ColumnValue { expr: super::identity::sequential_id(), ty: column.ty }))
            }
            value => self.column_value(&value, column).map(Some),
        }
    }

    pub(super) fn column_value(&mut self, value: &ast::Expr, column: &TableColumn) -> Result<ColumnValue> {
        let value = self.standalone(value)?;
        check_implicit(value.shape.ty, column.ty)?;
        Ok(ColumnValue { expr: value.expr, ty: value.shape.ty })
    }
}

/// The computed columns, checks and filters of a [`Target`].
type RowRules = (Vec<(usize, Expr)>, Vec<(usize, Predicate)>, Vec<Option<Predicate>>);

fn expression(text: &str) -> Result<ast::Expr> {
    duologue_tsql::parse_expression(text).map_err(syntax_error)
}

impl ColumnValue {
    pub async fn for_column(&self, cx: &mut Context<'_>, column: &TableColumn) -> Result<Value> {
        convert_for_column(cx.eval(&self.expr, &[]).await?, self.ty, column.ty, &column.name)
    }
}

impl Target {
    /// What DEFAULT stands for in a column.
    pub async fn default_value(&self, cx: &mut Context<'_>, place: usize) -> Result<Value> {
        match &self.defaults[place] {
            Some(default) => default.for_column(cx, &self.table.definition.columns[place]).await,
            None => Ok(Value::Null),
        }
    }

    /// Fills in a row's computed columns.
    pub async fn compute(&self, cx: &mut Context<'_>, row: &mut [Value]) -> Result<()> {
        for (place, formula) in &self.computed {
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
            Some(filter) => Ok(cx.eval(filter, row).await? == Some(true)),
            None => Ok(true),
        }
    }
}
