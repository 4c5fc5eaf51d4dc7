//! A batch as a flat list of instructions, with its variables in numbered slots.
//!
//! A program depends on nothing but its text and the types that it names, so all sessions share it. Each instruction is bound to a plan when it
//! first runs, which is what lets a batch use a table that it has only just created.

mod cache;
mod compile;
mod effects;
mod kept;
mod syntax;
mod usage;
mod variables;

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use duologue_governor::{Mutex, discard};
use duologue_tsql::ast::{Condition, SetOption, StatementKind};
use duologue_txn::{ObjectId, record};
use duologue_values::{ErrorKind, Result, SqlType};

use crate::statement::Bound;
use crate::system_procedures::Body;
use crate::table::Table;

pub(crate) use cache::ProgramCache;
pub(crate) use compile::TypeSource;
pub(crate) use effects::selects_into;
pub(crate) use kept::Kept;
pub(crate) use syntax::{error as syntax_error, parse};
pub(crate) use variables::{Slot, TableSlot, Variables};

#[derive(Default)]
pub(crate) struct Program {
    pub instructions: Vec<Instruction>,
    pub variables: Variables,
    pub parameters: Vec<Parameter>,
    /// The user-defined types that its declarations name.
    pub types: Vec<crate::table::TypeUse>,
    /// Where the CATCH block of each TRY starts.
    pub handlers: Vec<usize>,
    /// The table that it is a trigger of.
    pub trigger_table: Option<ObjectId>,
    pub result: Option<ResultVariable>,
    /// Whether its statements have been checked against the catalog.
    pub is_checked: AtomicBool,
    text_bytes: usize,
    cache_key: Option<u64>,
    is_module: bool,
}

impl Drop for Program {
    fn drop(&mut self) {
        discard(self.text_bytes / TEXT_BYTES_PER_PART, (take(&mut self.instructions), take(&mut self.variables)));
    }
}

/// About so much text makes one allocation in a tree or a plan.
pub(crate) const TEXT_BYTES_PER_PART: usize = 4;

/// Where a function leaves its result.
pub(crate) enum ResultVariable {
    Scalar(Slot),
    /// The program's last statement selects all of it.
    Table(String),
}

pub(crate) struct Parameter {
    pub name: String,
    pub slot: Slot,
    pub ty: SqlType,
    pub output: bool,
    pub default: Option<duologue_tsql::ast::Expr>,
    /// Where the rows of a table-valued parameter go. Its `slot` is then unused.
    pub table: Option<(TableSlot, Arc<Table>)>,
}

pub(crate) enum Instruction {
    Step(Step),
    Jump(usize),
}

impl Parameter {
    /// Checks that a table variable, or else a scalar, is what this parameter takes.
    pub fn check_kind(&self, given: Option<&Arc<Table>>) -> Result<()> {
        match (&self.table, given) {
            (None, None) => Ok(()),
            (Some((_, own)), Some(given))
                if Arc::ptr_eq(own, given) || record::encode(own) == record::encode(given) =>
            {
                Ok(())
            }
            _ => Err(ErrorKind::TypeClash.with(format!("The argument for {} is of another type.", self.name))),
        }
    }
}

impl Instruction {
    pub fn sets_no_exec(&self) -> bool {
        let Self::Step(Step { action: Action::Statement(StatementKind::SetOption(option)), .. }) = self else {
            return false;
        };
        matches!(&**option, SetOption::Switches { names, .. } if names.iter().any(|name| name == "NOEXEC"))
    }
}

/// Numbers a program's TRY ... CATCH statements.
#[derive(Clone, Copy)]
pub(crate) struct TryBlock(pub usize);

/// Where a statement stands. Since the blocks around it are known here, no jump has to unwind anything.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub line: u32,
    /// The innermost TRY block around it, and the innermost CATCH block.
    pub in_try: Option<TryBlock>,
    pub in_catch: Option<TryBlock>,
}

/// An instruction that needs a plan.
pub(crate) struct Step {
    pub place: Place,
    pub action: Action,
    /// Whether it writes in the transaction, which a doomed one refuses.
    pub writes: bool,
    /// Whether its text is so long that it is bound off the arbiter.
    pub is_large: bool,
    /// The plan that it was last bound to.
    pub bound: Mutex<Option<Arc<Bound>>>,
}

pub(crate) enum Action {
    /// A statement that holds no others.
    Statement(StatementKind),
    /// The condition of an IF or WHILE. Unless it is true the program goes on at `otherwise`; if it fails, at `end`.
    Test { condition: Box<Condition>, otherwise: usize, end: usize },
    /// Nothing, where control flow counts as a statement: it clears `@@ERROR` and `@@ROWCOUNT`, and can be cancelled.
    Pass,
    /// The whole of a system procedure.
    Native(Body),
}
