//! A table's definition, as the catalog stores it.

use std::sync::Arc;

use duologue_tsql::ast::{ColumnDefinition, ColumnKind, ConstraintKind, TableDefinition};
use duologue_values::{Collation, ErrorKind, Result, SqlError, SqlType, TypeContext};
use serde::{Deserialize, Serialize};

use crate::binder::Field;
use crate::expr::{Collating, Shape, resolve_type};
use crate::names::same_name;

const MAX_COLUMNS: usize = 1024;

#[derive(Serialize, Deserialize)]
pub(crate) struct Table {
    pub columns: Vec<TableColumn>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TableColumn {
    pub name: Arc<str>,
    pub ty: SqlType,
    pub nullable: bool,
    pub collation: Collation,
}

impl Table {
    pub fn define(definition: &TableDefinition) -> Result<Self> {
        if let Some(constraint) = definition.constraints.first() {
            return Err(SqlError::unsupported(match constraint.kind {
                ConstraintKind::PrimaryKey(_) => "PRIMARY KEY",
                ConstraintKind::Unique(_) => "UNIQUE",
                ConstraintKind::ForeignKey(_) => "FOREIGN KEY",
                ConstraintKind::Check(_) => "CHECK",
                ConstraintKind::Default { .. } => "DEFAULT",
            }));
        }
        if !definition.indexes.is_empty() {
            return Err(SqlError::unsupported("indexes"));
        }
        if definition.columns.len() > MAX_COLUMNS {
            return Err(ErrorKind::TooManyColumns.with(format!("A table has at most {MAX_COLUMNS} columns.")));
        }
        let mut table = Self { columns: Vec::with_capacity(definition.columns.len()) };
        for column in &definition.columns {
            if table.place_of(&column.name).is_some() {
                return Err(
                    ErrorKind::DuplicateColumnName.with(format!("The column '{}' is defined twice.", column.name))
                );
            }
            table.columns.push(TableColumn::define(column)?);
        }
        Ok(table)
    }

    pub fn place_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| same_name(&known.name, column))
    }

    pub fn fields(&self) -> Vec<Field> {
        let shape = |column: &TableColumn| Shape {
            nullable: column.nullable,
            collating: Collating::of_column(column.collation),
            ..Shape::new(column.ty)
        };
        self.columns.iter().map(|column| Field::new(column.name.clone(), shape(column))).collect()
    }
}

impl TableColumn {
    fn define(column: &ColumnDefinition) -> Result<Self> {
        let ty = match &column.kind {
            _ if column.identity.is_some() => return Err(SqlError::unsupported("IDENTITY")),
            _ if column.default.is_some() => return Err(SqlError::unsupported("DEFAULT")),
            ColumnKind::Computed { .. } => return Err(SqlError::unsupported("computed columns")),
            ColumnKind::Stored(name) => name,
        };
        Ok(Self {
            name: column.name.as_str().into(),
            ty: resolve_type(ty, TypeContext::Declaration)?,
            // Of all types, only `sysname` is NOT NULL unless told otherwise.
            nullable: column.nullable.unwrap_or(!same_name(&ty.name, "sysname")),
            collation: column.collation.as_deref().map(Collation::resolve).transpose()?.unwrap_or_default(),
        })
    }
}
