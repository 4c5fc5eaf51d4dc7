//! Adds columns, keys, indexes, checks and defaults to a definition. Nothing here touches rows or other tables.

use duologue_tsql::ast::{self, ColumnDefinition, ColumnKind, IndexDefinition, TableDefinition, WithText};
use duologue_txn::names::same_name;
use duologue_values::{Collation, Direction, ErrorKind, Length, Result, SqlError, SqlType};

use super::definition::{Check, ColumnDefault, ColumnId, Computed, Constraint, ConstraintKind, Enforcement, Identity};
use super::definition::{Index, KeyColumn, Table, TableColumn};
use super::formula::Formula;
use super::layout::MAX_INDEX_ID;
use super::types::DeclaredType;
use crate::binder::{Binder, Scope};

const MAX_COLUMNS: usize = 1024;
const MAX_KEY_COLUMNS: usize = 32;
const MAX_INDEXES: usize = 1000;

const CLUSTERED: u16 = 1;

impl Binder<'_> {
    /// The definition of a table variable or a table type.
    pub fn define_table(&mut self, name: &str, definition: &TableDefinition) -> Result<Table> {
        if definition.constraints.iter().any(|each| matches!(each.kind, ast::ConstraintKind::ForeignKey(_))) {
            return Err(ErrorKind::SyntaxAtKeyword.with("A table variable or table type cannot have a FOREIGN KEY."));
        }
        let mut table = Table::empty(0);
        self.extend_table(&mut table, name, definition, Enforcement::Trusted)?;
        self.row_rules(&table)?;
        Ok(table)
    }

    /// Adds all but the foreign keys.
    pub(super) fn extend_table(
        &mut self,
        table: &mut Table,
        name: &str,
        added: &TableDefinition,
        enforcement: Enforcement,
    ) -> Result<()> {
        for column in &added.columns {
            self.add_column(table, name, column, added)?;
        }
        // A computed column may name those after it.
        for column in &added.columns {
            if let ColumnKind::Computed { value, persisted } = &column.kind {
                self.settle_computed(table, column, &value.tree, *persisted, is_in_primary_key(&column.name, added))?;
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
                    self.set_default(table, place, named(table, ConstraintKind::Default)?, value)?;
                }
                ast::ConstraintKind::ForeignKey(_) => {}
            }
        }
        added.indexes.iter().try_for_each(|index| table.add_index(index))
    }

    fn add_column(
        &mut self,
        table: &mut Table,
        table_name: &str,
        column: &ColumnDefinition,
        added: &TableDefinition,
    ) -> Result<()> {
        let (declared, computed) = match &column.kind {
            ColumnKind::Stored(name) => (self.declared_type(name)?, None),
            ColumnKind::Computed { value, persisted } => {
                let unsettled = DeclaredType { ty: SqlType::Int, alias: None, nullable: true };
                (unsettled, Some(Computed { text: value.text.clone(), persisted: *persisted, columns: Vec::new() }))
            }
        };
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
            self.set_default(table, place, constraint, &default.value)?;
        }
        Ok(())
    }

    /// Gives a computed column the type of its expression.
    fn settle_computed(
        &mut self,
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
        if formula.is_volatile && persisted {
            return Err(ErrorKind::PersistedNotDeterministic.with(format!("'{name}' is not deterministic.")));
        }
        if formula.is_volatile || (formula.calls_user_function && !persisted) {
            return Err(SqlError::unsupported(
                "computed columns that are not deterministic, or call a user function without PERSISTED",
            ));
        }
        let shape = self.in_scope(Scope::new(table.fields()), |binder| binder.expr(value))?.0.shape;
        if let Some(own) = table.columns.iter_mut().find(|own| same_name(&own.name, name)) {
            own.ty = if shape.ty == SqlType::Null { SqlType::Int } else { shape.ty };
            own.nullable = column.nullable.unwrap_or(shape.nullable && !is_key);
            own.collation = shape.collating.collation();
            own.computed.iter_mut().for_each(|computed| computed.columns.clone_from(&columns));
        }
        Ok(())
    }

    fn set_default(
        &mut self,
        table: &mut Table,
        place: usize,
        constraint: Constraint,
        value: &WithText<ast::Expr>,
    ) -> Result<()> {
        let column = &mut table.columns[place];
        let refusal = match Formula::of_value(&value.tree)?.columns.first() {
            Some(other) => Some((ErrorKind::NameNotAllowedHere, format!("cannot be made from the column '{other}'"))),
            None if column.default.is_some() => Some((ErrorKind::ColumnHasDefault, "exists already".into())),
            None if column.identity.is_some() => Some((ErrorKind::DefaultOnIdentity, "clashes with IDENTITY".into())),
            None if column.computed.is_some() => Some((ErrorKind::BadColumnForDefault, "clashes with AS".into())),
            None => None,
        };
        if let Some((kind, why)) = refusal {
            return Err(kind.with(format!("A default for the column '{}' {why}.", column.name)));
        }
        column.default = Some(ColumnDefault { constraint, text: value.text.clone() });
        self.default_of(column).map(drop)
    }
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

impl TableColumn {
    /// It gets its id when a table takes it.
    pub(super) fn plain(name: &str, ty: SqlType) -> Self {
        let (alias, collation, default, identity, computed) = Default::default();
        Self { id: ColumnId(0), name: name.into(), ty, alias, nullable: true, collation, default, identity, computed }
    }

    pub(super) fn check_identity_type(&self) -> Result<()> {
        let is_whole = self.ty.is_integer() || matches!(self.ty, SqlType::Decimal { scale: 0, .. });
        if !is_whole || self.computed.is_some() {
            return Err(ErrorKind::BadIdentityType
                .with(format!("The IDENTITY column '{}' must hold whole numbers.", self.name)));
        }
        if self.nullable {
            return Err(
                ErrorKind::NullableIdentity.with(format!("The IDENTITY column '{}' cannot allow NULL.", self.name))
            );
        }
        Ok(())
    }
}

impl Table {
    pub(super) fn empty(storage: u64) -> Self {
        let (columns, checks, foreign_keys, referenced_by) = Default::default();
        let (indexes, last_column, last_index) = (vec![Index::default()], ColumnId(0), CLUSTERED);
        Self { columns, indexes, checks, foreign_keys, referenced_by, storage, last_column, last_index }
    }

    /// Gives the column's place.
    pub(super) fn push_column(&mut self, column: TableColumn) -> Result<usize> {
        if self.place_of(&column.name).is_some() {
            return Err(ErrorKind::DuplicateColumnName.with(format!("The column '{}' is defined twice.", column.name)));
        }
        let Some(id) = self.last_column.0.checked_add(1).filter(|_| self.columns.len() < MAX_COLUMNS) else {
            let message = format!("A table has at most {MAX_COLUMNS} columns, and {} over its life.", u16::MAX);
            return Err(ErrorKind::TooManyColumns.with(message));
        };
        self.last_column = ColumnId(id);
        self.columns.push(TableColumn { id: self.last_column, ..column });
        Ok(self.columns.len() - 1)
    }

    fn set_identity(&mut self, place: usize, identity: Identity) -> Result<()> {
        if self.identity().is_some() {
            return Err(ErrorKind::SecondIdentity.with("A table can have only one IDENTITY column."));
        }
        if identity.increment == 0 {
            return Err(ErrorKind::BadIdentityIncrement.with("The increment of an IDENTITY column cannot be 0."));
        }
        self.columns[place].identity = Some(identity);
        self.columns[place].check_identity_type()
    }

    pub(super) fn new_constraint(&self, table: &str, given: Option<&str>, kind: ConstraintKind) -> Result<Constraint> {
        let is_taken = |name: &str| self.constraints().any(|known| same_name(&known.name, name));
        let name = match given {
            Some(name) if is_taken(name) => {
                return Err(ErrorKind::ObjectExists.with(format!("There is already a constraint named '{name}'.")));
            }
            Some(name) => name.to_owned(),
            None => {
                let prefix = match kind {
                    ConstraintKind::PrimaryKey => "PK",
                    ConstraintKind::Unique => "UQ",
                    ConstraintKind::ForeignKey => "FK",
                    ConstraintKind::Check => "CK",
                    ConstraintKind::Default => "DF",
                };
                // A temporary table's are predictable, so that sessions that make the same table share their plans.
                let first = if table.starts_with('#') { 1 } else { u64::from(rand::random::<u32>()) << 31 };
                let mut names = (first..).map(|number| format!("{prefix}__{table:.32}__{number:016X}"));
                names.find(|name| !is_taken(name)).unwrap_or_default()
            }
        };
        Ok(Constraint { name: name.into(), is_system_named: given.is_none(), object: None })
    }

    fn add_primary_key(&mut self, constraint: Constraint, key: &ast::Key) -> Result<()> {
        if let Some(existing) = self.primary_key() {
            let is_stored = existing.constraint.as_ref().is_some_and(|(_, existing)| existing.object.is_some());
            let kind = if is_stored { ErrorKind::TableHasPrimaryKey } else { ErrorKind::SecondPrimaryKey };
            return Err(kind.with("A table can have only one primary key."));
        }
        let mut columns = key.columns.iter().filter_map(|part| Some(&self.columns[self.place_of(&part.name)?]));
        if let Some(column) = columns.find(|column| column.nullable) {
            let message = format!("The column '{}' allows NULL, so it cannot be in a primary key.", column.name);
            return Err(ErrorKind::NullablePrimaryKey.with(message));
        }
        self.add_key(ConstraintKind::PrimaryKey, constraint, key)
    }

    fn add_key(&mut self, kind: ConstraintKind, constraint: Constraint, key: &ast::Key) -> Result<()> {
        let name = constraint.name.clone();
        self.place_index(Index { name, is_unique: true, constraint: Some((kind, constraint)), ..Index::default() }, key)
    }

    pub(super) fn add_index(&mut self, index: &IndexDefinition) -> Result<()> {
        let included = index.include.iter().map(|name| self.indexed_column(name)).collect::<Result<_>>()?;
        let mut filtered = Vec::new();
        if let Some(filter) = &index.filter {
            let formula = Formula::of_condition(&filter.tree)?;
            if formula.is_volatile || formula.calls_user_function || index.key.clustered == Some(true) {
                let message =
                    format!("'{}' needs a filter on columns and constants, and to be nonclustered.", index.name);
                return Err(ErrorKind::BadIndexFilter.with(message));
            }
            filtered = formula.columns_of(self);
        }
        let (name, filter) = (index.name.as_str().into(), index.filter.as_ref().map(|filter| filter.text.clone()));
        self.place_index(
            Index { name, included, is_unique: index.unique, filter, filtered, ..Index::default() },
            &index.key,
        )
    }

    fn indexed_column(&self, name: &str) -> Result<ColumnId> {
        let missing = || ErrorKind::IndexedColumnMissing.with(format!("There is no column named '{name}' to index."));
        self.place_of(name).map(|place| self.columns[place].id).ok_or_else(missing)
    }

    fn place_index(&mut self, mut index: Index, key: &ast::Key) -> Result<()> {
        let name = index.name.clone();
        if self.indexes.iter().any(|known| same_name(&known.name, &name)) {
            return Err(ErrorKind::IndexExists.with(format!("The table already has an index named '{name}'.")));
        }
        if key.columns.len() > MAX_KEY_COLUMNS {
            return Err(ErrorKind::TooManyKeyColumns.with(format!("A key has at most {MAX_KEY_COLUMNS} columns.")));
        }
        if key.ignore_duplicates && !index.is_unique {
            return Err(ErrorKind::IndexOptionsClash.with("IGNORE_DUP_KEY needs a unique index."));
        }
        index.ignores_duplicates = key.ignore_duplicates;
        for part in &key.columns {
            let column = self.indexed_column(&part.name)?;
            if index.key.iter().any(|known| known.column == column) || index.included.contains(&column) {
                return Err(ErrorKind::ColumnIndexedTwice.with(format!("'{name}' lists '{}' twice.", part.name)));
            }
            let direction = if part.descending { Direction::Descending } else { Direction::Ascending };
            index.key.push(KeyColumn { column, direction });
        }
        self.check_key_types(&index)?;
        if key.clustered != Some(true) {
            if self.last_index == MAX_INDEX_ID || self.indexes.len() == MAX_INDEXES {
                let message = format!("A table has at most {MAX_INDEXES} indexes, and {MAX_INDEX_ID} over its life.");
                return Err(ErrorKind::TooManyIndexes.with(message));
            }
            self.last_index += 1;
            self.indexes.push(Index { id: self.last_index, ..index });
        } else if self.indexes[0].id == CLUSTERED {
            let message = format!("The table already has the clustered index '{}'.", self.indexes[0].name);
            return Err(ErrorKind::SecondClusteredIndex.with(message));
        } else {
            self.indexes[0] = Index { id: CLUSTERED, ..index };
        }
        Ok(())
    }

    pub(super) fn check_key_types(&self, index: &Index) -> Result<()> {
        let mut columns = index.key.iter().map(|part| self.column(part.column));
        match columns.find(|column| column.ty == SqlType::Xml || column.ty.length() == Some(Length::Max)) {
            Some(TableColumn { name, ty, .. }) => {
                Err(ErrorKind::BadKeyType.with(format!("The column '{name}' is {ty}, which cannot be in a key.")))
            }
            None => Ok(()),
        }
    }
}
