//! A table's definition, as the catalog stores it. Expressions are kept as text, and bound with each statement.

use std::sync::Arc;

use duologue_txn::ObjectId;
use duologue_txn::names::same_name;
use duologue_values::{Collation, Direction, SqlType};
use serde::{Deserialize, Serialize};

use crate::binder::Field;
use crate::expr::{Collating, Shape};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Table {
    /// By rising id.
    pub columns: Vec<TableColumn>,
    /// The first holds the rows: the clustered index, or else a heap, which has no key columns.
    pub indexes: Vec<Index>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    /// The tables with a foreign key to this one, which may include itself.
    pub referenced_by: Vec<ObjectId>,
    /// Part of every key. TRUNCATE and a rewrite take a new one, and leave the old keys to the background.
    pub(super) storage: u64,
    /// Ids are not used again, so what a dropped column or index left behind is never read.
    pub last_column: ColumnId,
    pub(super) last_index: u16,
}

/// From 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ColumnId(pub u16);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TableColumn {
    pub id: ColumnId,
    pub name: Arc<str>,
    pub ty: SqlType,
    /// The alias type that it was declared with.
    pub alias: Option<ObjectId>,
    pub nullable: bool,
    pub collation: Collation,
    pub default: Option<ColumnDefault>,
    pub identity: Option<Identity>,
    pub computed: Option<Computed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ColumnDefault {
    pub constraint: Constraint,
    pub text: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub seed: i64,
    pub increment: i64,
}

/// Its value is stored with the row, whether or not it was declared PERSISTED.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Computed {
    pub text: String,
    pub persisted: bool,
    /// Those that it is computed from.
    pub columns: Vec<ColumnId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Constraint {
    pub name: Arc<str>,
    pub is_system_named: bool,
    /// The schema object that holds its name. Only a stored table's constraints have one.
    pub object: Option<ObjectId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ConstraintKind {
    PrimaryKey,
    Unique,
    ForeignKey,
    Check,
    Default,
}

/// The schema object of a constraint. The rest of it is in its table's definition.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ConstraintObject {
    pub table: ObjectId,
    pub kind: ConstraintKind,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    /// 0 for a heap, 1 for a clustered index, and from 2 for the others.
    pub id: u16,
    /// Empty for a heap.
    pub name: Arc<str>,
    pub key: Vec<KeyColumn>,
    /// Only recorded: every entry leads to its row.
    pub included: Vec<ColumnId>,
    pub is_unique: bool,
    pub ignores_duplicates: bool,
    /// Rows for which this condition is not true have no entry.
    pub filter: Option<String>,
    /// The columns that the filter reads.
    pub filtered: Vec<ColumnId>,
    /// The primary key or unique constraint that it enforces.
    pub constraint: Option<(ConstraintKind, Constraint)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeyColumn {
    pub column: ColumnId,
    pub direction: Direction,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Enforcement {
    Disabled,
    /// Some rows may have been written without it.
    Untrusted,
    Trusted,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Check {
    pub constraint: Constraint,
    pub text: String,
    /// Those that the condition reads.
    pub columns: Vec<ColumnId>,
    pub enforcement: Enforcement,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ForeignKey {
    pub constraint: Constraint,
    /// In the order of the key of `parent_index`.
    pub columns: Vec<ColumnId>,
    pub parent: ObjectId,
    pub parent_index: u16,
    pub on_delete: Action,
    pub on_update: Action,
    pub enforcement: Enforcement,
}

/// What becomes of a row when the key that it refers to goes or changes.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Action {
    Refuse,
    Cascade,
    SetNull,
    SetDefault,
}

impl Table {
    pub fn place_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| same_name(&known.name, column))
    }

    /// Where a row has one of the table's columns.
    pub fn place(&self, column: ColumnId) -> usize {
        self.columns.partition_point(|known| known.id < column)
    }

    pub fn column(&self, id: ColumnId) -> &TableColumn {
        &self.columns[self.place(id)]
    }

    pub fn find_column(&self, id: ColumnId) -> Option<&TableColumn> {
        self.columns.get(self.place(id)).filter(|column| column.id == id)
    }

    pub fn index(&self, id: u16) -> Option<&Index> {
        self.indexes.iter().find(|index| index.id == id)
    }

    pub fn primary_key(&self) -> Option<&Index> {
        self.indexes.iter().find(|index| matches!(index.constraint, Some((ConstraintKind::PrimaryKey, _))))
    }

    /// The place of the IDENTITY column, and how it counts.
    pub fn identity(&self) -> Option<(usize, Identity)> {
        self.columns.iter().enumerate().find_map(|(place, column)| Some((place, column.identity?)))
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field::new(column.name.clone(), column.shape())).collect()
    }

    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        let keys = self.indexes.iter().filter_map(|index| Some(&index.constraint.as_ref()?.1));
        keys.chain(self.columns.iter().filter_map(|column| Some(&column.default.as_ref()?.constraint)))
            .chain(self.checks.iter().map(|check| &check.constraint))
            .chain(self.foreign_keys.iter().map(|key| &key.constraint))
    }

    pub fn constraints_mut(&mut self) -> impl Iterator<Item = (ConstraintKind, &mut Constraint)> {
        let keys = self.indexes.iter_mut().filter_map(|index| index.constraint.as_mut());
        let defaults = self.columns.iter_mut().filter_map(|column| column.default.as_mut());
        keys.map(|(kind, constraint)| (*kind, constraint))
            .chain(defaults.map(|default| (ConstraintKind::Default, &mut default.constraint)))
            .chain(self.checks.iter_mut().map(|check| (ConstraintKind::Check, &mut check.constraint)))
            .chain(self.foreign_keys.iter_mut().map(|key| (ConstraintKind::ForeignKey, &mut key.constraint)))
    }
}

impl TableColumn {
    pub fn shape(&self) -> Shape {
        Shape { nullable: self.nullable, collating: Collating::of_column(self.collation), ..Shape::new(self.ty) }
    }
}

impl ConstraintKind {
    /// Its `type` in `sys.objects`.
    pub fn type_code(self) -> &'static str {
        match self {
            Self::PrimaryKey => "PK",
            Self::Unique => "UQ",
            Self::ForeignKey => "F",
            Self::Check => "C",
            Self::Default => "D",
        }
    }
}
