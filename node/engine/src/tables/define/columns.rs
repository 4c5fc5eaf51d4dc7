//! Adds columns, keys, indexes, checks and defaults to a definition. Nothing here touches rows or other tables.

use duologue_tsql::ast::{self, ColumnDefinition, ColumnKind, IndexDefinition, TableDefinition, WithText};
use duologue_txn::names::same_name;
use duologue_values::{Collation, ErrorKind, Result, SqlType};

use super::formula::Formula;
use super::types::{DeclaredType, declared_type};
use crate::catalog::syntax;
use crate::catalog::table::{
    Check, ColumnDefault, Computed, Constraint, ConstraintKind, Enforcement, Identity, Index, ROW_VERSION, Table,
    TableColumn,
};
use crate::query::binder::Binder;
use crate::query::binder::scope::{Field, Scope};
use crate::query::resolver::Resolver;
use crate::tables::target::{bind_default, bind_row_rules};

/// The definition of a table variable or a table type.
pub(crate) fn define_table(binder: &mut Binder<'_>, name: &str, definition: &TableDefinition) -> Result<Table> {
    if definition.constraints.iter().any(|each| matches!(each.kind, ast::ConstraintKind::ForeignKey(_))) {
        return Err(ErrorKind::SyntaxAtKeyword.with("A table variable or table type cannot have a FOREIGN KEY."));
    }
    let mut table = Table::empty(0);
    extend_table(binder, &mut table, name, definition, Enforcement::Trusted)?;
    bind_row_rules(binder, &table)?;
    Ok(table)
}

/// Adds all but the foreign keys.
pub(super) fn extend_table(
    binder: &mut Binder<'_>,
    table: &mut Table,
    name: &str,
    added: &TableDefinition,
    enforcement: Enforcement,
) -> Result<()> {
    for column in &added.columns {
        add_column(binder, table, name, column, added)?;
    }
    // A computed column may name those after it.
    for column in &added.columns {
        if let ColumnKind::Computed { value, persisted } = &column.kind {
            settle_computed(binder, table, column, &value.tree, *persisted, is_in_primary_key(&column.name, added))?;
        }
    }
    let others_cluster = added.indexes.iter().any(|index| index.key.clustered == Some(true))
        || added
            .constraints
            .iter()
            .any(|each| matches!(&each.kind, ast::ConstraintKind::Unique(key) if key.clustered == Some(true)));
    for ast::Constraint { name: given, kind } in &added.constraints {
        let named = |table: &Table, kind| table.new_constraint(name, given.as_deref(), kind);
        match kind {
            ast::ConstraintKind::PrimaryKey(key) => {
                let clustered = key.clustered.unwrap_or(!others_cluster && table.indexes[0].key.is_empty());
                let constraint = named(table, ConstraintKind::PrimaryKey)?;
                table.add_primary_key(constraint, &ast::Key { clustered: Some(clustered), ..key.clone() })?;
            }
            ast::ConstraintKind::Unique(key) => {
                table.add_key(ConstraintKind::Unique, named(table, ConstraintKind::Unique)?, key)?;
            }
            ast::ConstraintKind::Check(condition) => {
                let columns = Formula::of_condition(&condition.tree)?.columns_of(table);
                let constraint = named(table, ConstraintKind::Check)?;
                table.checks.push(Check { constraint, text: condition.text.clone(), columns, enforcement });
            }
            ast::ConstraintKind::Default { column, value } => {
                let invalid = || ErrorKind::BadColumnForDefault.with(format!("There is no column '{column}'."));
                let place = table.place_of(column).ok_or_else(invalid)?;
                set_default(binder, table, place, named(table, ConstraintKind::Default)?, value)?;
            }
            ast::ConstraintKind::ForeignKey(_) => {}
        }
    }
    added.indexes.iter().try_for_each(|index| add_index(table, index, binder.resolver))?;
    check_stored_formulas(table, binder.resolver, ErrorKind::ConstraintNeedsPersisted)
}

/// What has not been declared PERSISTED is stored only if it is sure to stay the same.
fn check_stored_formulas(table: &Table, resolver: &dyn Resolver, fault: ErrorKind) -> Result<()> {
    for column in table.columns.iter().filter(|column| table.stores(column)) {
        let Some(computed) = column.computed.as_ref().filter(|computed| !computed.persisted) else { continue };
        if Formula::of_value(&syntax::expression(&computed.text)?)?.may_change(resolver) {
            let message = format!("'{}' is not deterministic, so no index or constraint can use it.", column.name);
            return Err(fault.with(message));
        }
    }
    Ok(())
}

fn add_column(
    binder: &mut Binder<'_>,
    table: &mut Table,
    table_name: &str,
    column: &ColumnDefinition,
    added: &TableDefinition,
) -> Result<()> {
    let (declared, computed) = match &column.kind {
        ColumnKind::Stored(name) => (declared_type(binder, name)?, None),
        ColumnKind::Computed { value, persisted } => {
            let unsettled = DeclaredType { ty: SqlType::Int, alias: None, nullable: true };
            (unsettled, Some(Computed { text: value.text.clone(), persisted: *persisted, columns: Vec::new() }))
        }
    };
    if declared.alias == Some(ROW_VERSION) && table.columns.iter().any(TableColumn::is_row_version) {
        return Err(ErrorKind::SecondRowVersion.with("A table can have only one rowversion column."));
    }
    let implied = declared.nullable && column.identity.is_none() && !is_in_primary_key(&column.name, added);
    let place = table.push_column(TableColumn {
        alias: declared.alias,
        nullable: column.nullable.unwrap_or(implied),
        collation: collation_for(declared.ty, column.collation.as_deref())?,
        computed,
        ..TableColumn::plain(&column.name, declared.ty)
    })?;
    if let Some(identity) = column.identity {
        table.set_identity(place, Identity { seed: identity.seed, increment: identity.increment })?;
    }
    if let Some(default) = &column.default {
        let name = default.constraint_name.as_deref();
        let constraint = table.new_constraint(table_name, name, ConstraintKind::Default)?;
        set_default(binder, table, place, constraint, &default.value)?;
    }
    Ok(())
}

/// Gives a computed column the type of its expression.
fn settle_computed(
    binder: &mut Binder<'_>,
    table: &mut Table,
    column: &ColumnDefinition,
    value: &ast::Expr,
    persisted: bool,
    is_key: bool,
) -> Result<()> {
    let (name, formula) = (&column.name, Formula::of_value(value)?);
    let columns = formula.columns_of(table);
    if columns.iter().any(|id| table.column(*id).computed.is_some()) {
        return Err(ErrorKind::ComputedFromComputed.with(format!("'{name}' is computed from a computed column.")));
    }
    if persisted && formula.is_volatile(binder) {
        return Err(ErrorKind::PersistedNotDeterministic.with(format!("'{name}' is not deterministic.")));
    }
    let is_unstored = !persisted && formula.may_change(binder.resolver);
    let shape = binder.in_scope(Scope::new(Field::all_of(table)), |binder| binder.expr(value))?.0.shape;
    if let Some(own) = table.columns.iter_mut().find(|own| same_name(&own.name, name)) {
        own.ty = if shape.ty == SqlType::Null { SqlType::Int } else { shape.ty };
        own.nullable = column.nullable.unwrap_or((shape.nullable || is_unstored) && !is_key);
        own.collation = shape.collating.collation();
        own.computed.iter_mut().for_each(|computed| computed.columns.clone_from(&columns));
    }
    Ok(())
}

fn set_default(
    binder: &mut Binder<'_>,
    table: &mut Table,
    place: usize,
    constraint: Constraint,
    value: &WithText<ast::Expr>,
) -> Result<()> {
    let column = &mut table.columns[place];
    let refusal = match Formula::of_value(&value.tree)?.columns.first() {
        Some(other) => Some((ErrorKind::NameNotAllowedHere, format!("cannot be made from the column '{other}'"))),
        None if column.default.is_some() => Some((ErrorKind::ColumnHasDefault, "exists already".into())),
        None if column.is_row_version() => Some((ErrorKind::DefaultOnRowVersion, "clashes with rowversion".into())),
        None if column.identity.is_some() => Some((ErrorKind::DefaultOnIdentity, "clashes with IDENTITY".into())),
        None if column.computed.is_some() => Some((ErrorKind::BadColumnForDefault, "clashes with AS".into())),
        None => None,
    };
    if let Some((kind, why)) = refusal {
        return Err(kind.with(format!("A default for the column '{}' {why}.", column.name)));
    }
    column.default = Some(ColumnDefault { constraint, text: value.text.clone() });
    bind_default(binder, column).map(drop)
}

fn is_in_primary_key(column: &str, definition: &TableDefinition) -> bool {
    definition.constraints.iter().any(|constraint| match &constraint.kind {
        ast::ConstraintKind::PrimaryKey(key) => key.columns.iter().any(|part| same_name(&part.name, column)),
        _ => false,
    })
}

pub(super) fn collation_for(ty: SqlType, written: Option<&str>) -> Result<Collation> {
    match written {
        Some(_) if !ty.is_text() => {
            Err(ErrorKind::CollateNeedsText.with(format!("COLLATE needs a string, not a {ty}.")))
        }
        Some(name) => Collation::resolve(name),
        None => Ok(Collation::default()),
    }
}

pub(crate) fn add_index(table: &mut Table, index: &IndexDefinition, resolver: &dyn Resolver) -> Result<()> {
    let included = index.include.iter().map(|name| table.indexed_column(name)).collect::<Result<_>>()?;
    let mut filtered = Vec::new();
    if let Some(filter) = &index.filter {
        let formula = Formula::of_condition(&filter.tree)?;
        if formula.may_change(resolver) || index.key.clustered == Some(true) {
            let message = format!("'{}' needs a filter on columns and constants, and to be nonclustered.", index.name);
            return Err(ErrorKind::BadIndexFilter.with(message));
        }
        filtered = formula.columns_of(table);
    }
    let (name, filter) = (index.name.as_str().into(), index.filter.as_ref().map(|filter| filter.text.clone()));
    table.place_index(
        Index { name, included, is_unique: index.unique, filter, filtered, ..Index::default() },
        &index.key,
    )?;
    check_stored_formulas(table, resolver, ErrorKind::KeyNotDeterministic)
}
