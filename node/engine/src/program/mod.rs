//! A batch as a flat list of instructions, with its variables in numbered slots.
//!
//! A program depends on nothing but its text, so all sessions share it. Each instruction is bound to a plan when it
//! first runs, which is what lets a batch use a table that it has only just created.

mod cache;
mod compile;
mod syntax;
mod usage;
mod variables;

use std::sync::Arc;

use duologue_tsql::ast::{Condition, StatementKind};
use duologue_values::SqlType;
use parking_lot::Mutex;

pub(crate) use cache::ProgramCache;
pub(crate) use variables::{Slot, TableSlot, Variables};

use crate::statement::Bound;

#[derive(Default)]
pub(crate) struct Program {
    pub instructions: Vec<Instruction>,
    pub variables: Variables,
    pub parameters: Vec<Parameter>,
}

pub(crate) struct Parameter {
    pub name: String,
    pub slot: Slot,
    pub ty: SqlType,
    pub output: bool,
    pub default: Option<duologue_tsql::ast::Expr>,
}

pub(crate) enum Instruction {
    Step(Step),
    Jump(usize),
}

/// An instruction that needs a plan.
pub(crate) struct Step {
    pub line: u32,
    pub action: Action,
    /// The plan that it was last bound to.
    pub bound: Mutex<Option<Arc<Bound>>>,
}

pub(crate) enum Action {
    /// A statement that holds no others.
    Statement(StatementKind),
    /// The condition of an IF or WHILE. Unless it is true the program goes on at `otherwise`; if it fails, at `end`.
    Test { condition: Box<Condition>, otherwise: usize, end: usize },
}
