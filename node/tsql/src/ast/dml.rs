//! INSERT, UPDATE, DELETE and MERGE.

use super::{
    Assignment, BinaryOp, ColumnName, Condition, Execute, Expr, ObjectName, Query, SelectItem, TableHint, TableName,
    TableSource, Top, With,
};

/// What a statement writes to. In UPDATE and DELETE the name may be an alias from the FROM clause.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub name: TableName,
    pub hints: Vec<TableHint>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Insert {
    pub with: With,
    pub top: Option<Top>,
    pub target: Target,
    pub columns: Vec<String>,
    pub output: Vec<Output>,
    pub source: InsertSource,
}

/// Announces the rows that a driver sends as its next request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InsertBulk {
    pub table: ObjectName,
    pub columns: Vec<String>,
    /// Otherwise a NULL stands for its column's default.
    pub keeps_nulls: bool,
    pub checks_constraints: bool,
    pub fires_triggers: bool,
    /// The whole statement.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum InsertSource {
    Values(Vec<Vec<Expr>>),
    Query(Box<Query>),
    Execute(Box<Execute>),
    DefaultValues,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Update {
    pub with: With,
    pub top: Option<Top>,
    pub target: Target,
    pub set: Vec<UpdateItem>,
    pub output: Vec<Output>,
    pub from: Vec<TableSource>,
    pub filter: Option<Condition>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum UpdateItem {
    /// `column = value`, `column += value`, or `@variable = column = value`, which also keeps the new value.
    Column {
        column: ColumnName,
        op: Option<BinaryOp>,
        value: Expr,
        variable: Option<String>,
    },
    Variable(Assignment),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Delete {
    pub with: With,
    pub top: Option<Top>,
    pub target: Target,
    pub output: Vec<Output>,
    pub from: Vec<TableSource>,
    pub filter: Option<Condition>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub with: With,
    pub top: Option<Top>,
    pub target: Target,
    pub alias: Option<String>,
    pub source: TableSource,
    pub on: Condition,
    /// Not empty. A row takes the first that fits it.
    pub clauses: Vec<MergeClause>,
    /// `$action` arrives as a column of that name.
    pub output: Vec<Output>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MergeClause {
    pub when: Matching,
    pub condition: Option<Condition>,
    pub action: MergeAction,
}

/// Which sides of a MERGE have a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    Both,
    /// `NOT MATCHED [BY TARGET]`, the one place for an INSERT.
    SourceOnly,
    /// `NOT MATCHED BY SOURCE`
    TargetOnly,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MergeAction {
    /// `DEFAULT VALUES` has no values.
    Insert {
        columns: Vec<String>,
        values: Vec<Expr>,
    },
    Update(Vec<UpdateItem>),
    Delete,
}

/// An OUTPUT clause. A statement can have two: one with INTO, then one without.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// Never assignments.
    pub items: Vec<SelectItem>,
    pub into: Option<OutputInto>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutputInto {
    pub table: TableName,
    pub columns: Vec<String>,
}
