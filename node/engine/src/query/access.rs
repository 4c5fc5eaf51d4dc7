//! What the planner and a source of rows tell each other.
//!
//! The planner asks [`Relation::reach`](super::Relation::reach) while it chooses the order of joins. Then it calls
//! `restrict` and `filter` with the source's own part of WHERE and ON, and last, at most once, `order`.

use duologue_tsql::ast::CompareOp;

use super::expr::Expr;

/// `column op value`, under the column's own collation. No row passes if the value is NULL.
#[derive(Clone)]
pub(crate) struct Restriction {
    pub column: usize,
    /// Never `NotEqual`.
    pub op: CompareOp,
    /// It [is fixed](Expr::is_fixed): evaluate it over no row when the source opens. It compares with the column's
    /// values as it is, but need not have their type: an `int` column may be held to a decimal. If it fails, leave the
    /// error for the filter to report.
    pub value: Expr,
}

/// How much of a source must be read to find the rows that are wanted. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    OneRow,
    /// Only those that match, or little more.
    Matches,
    Everything,
}

/// A column to sort by, under its own collation. NULL is the least value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ordered {
    pub column: usize,
    pub descending: bool,
}
