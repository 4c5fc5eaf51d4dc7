//! A batch as a flat list of instructions, with its variables in numbered slots.
//!
//! A program depends on nothing but its text and the types that it names, so all sessions share it. Each instruction is bound to a plan when it
//! first runs, which is what lets a batch use a table that it has only just created.

pub(crate) mod bound;
pub(super) mod cache;
pub(crate) mod check;
mod compile;
pub(crate) mod deduce;
pub(crate) mod describe;
mod modules;

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bound::Bound;
use duologue_governor::{Mutex, discard};
use duologue_tsql::ast::{Condition, SetOption, StatementKind};
use duologue_txn::ObjectId;

use crate::catalog::declarations::Declarations;
use crate::catalog::module::ModuleKey;
use crate::state::frame::StatementPlace;
use crate::statements::effects::Effects;
use crate::statements::procedures::work::Body;

#[derive(Default)]
pub(crate) struct Program {
    pub instructions: Vec<Instruction>,
    pub declarations: Arc<Declarations>,
    /// Where the CATCH block of each TRY starts.
    pub handlers: Vec<usize>,
    /// The table that it is a trigger of.
    pub trigger_table: Option<ObjectId>,
    /// Whether its statements have been checked against the catalog.
    pub is_checked: AtomicBool,
    /// The beginning of its text, or its name if it is a module.
    pub excerpt: Arc<str>,
    text_bytes: usize,
    cache_key: Option<u64>,
    /// The definition that it was compiled from, if that is stored.
    module: Option<ModuleKey>,
}

impl Drop for Program {
    fn drop(&mut self) {
        discard(self.text_bytes / TEXT_BYTES_PER_PART, (take(&mut self.instructions), take(&mut self.declarations)));
        self.module.into_iter().for_each(modules::forget);
    }
}

/// About so much text makes one allocation in a tree or a plan.
pub(crate) const TEXT_BYTES_PER_PART: usize = 4;

pub(crate) enum Instruction {
    Step(Step),
    Jump(usize),
}

impl Instruction {
    pub fn sets_no_exec(&self) -> bool {
        let Self::Step(Step { action: Action::Statement(StatementKind::SetOption(option)), .. }) = self else {
            return false;
        };
        matches!(&**option, SetOption::Switches { names, .. } if names.iter().any(|name| name == "NOEXEC"))
    }
}

/// An instruction that needs a plan.
pub(crate) struct Step {
    pub place: StatementPlace,
    pub action: Action,
    pub effects: Effects,
    /// Whether its text is so long that it is bound off the arbiter.
    pub is_large: bool,
    /// The text of a definition, for its event.
    pub command: Option<Box<str>>,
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
