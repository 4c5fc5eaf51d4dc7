//! Finds the cursor that a name or a variable refers to.

use std::rc::Rc;

use duologue_tsql::ast::{CursorName, NameOrVariable};
use duologue_txn::names::fold;
use duologue_values::{ErrorKind, Result, SqlError};

use crate::query::context::Context;
use crate::state::cursors::{Cursor, References};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CursorScope {
    Local,
    Global,
    /// The local cursor if there is one of the name, and otherwise the global one.
    Nearest,
    Variable,
}

/// How a statement refers to a cursor.
pub(crate) struct Reference {
    pub(super) scope: CursorScope,
    pub(super) name: String,
    folded: String,
}

impl Reference {
    pub(super) fn new(scope: CursorScope, name: &str) -> Self {
        Self { scope, name: name.to_owned(), folded: fold(name) }
    }

    pub(super) fn of(CursorName { name, global }: &CursorName) -> Self {
        match name {
            NameOrVariable::Variable(name) => Self::new(CursorScope::Variable, name),
            NameOrVariable::Name(name) => {
                Self::new(if *global { CursorScope::Global } else { CursorScope::Nearest }, name)
            }
        }
    }

    pub(super) fn find(&self, cx: &mut Context<'_>) -> Result<Rc<Cursor>> {
        self.references(cx).get(&self.folded).cloned().ok_or_else(|| self.missing())
    }

    /// A variable lets go of the cursor that it had; a name must be free.
    pub(super) fn point_to(&self, cx: &mut Context<'_>, cursor: Rc<Cursor>) -> Result<()> {
        let references = self.references(cx);
        if self.scope != CursorScope::Variable && references.contains_key(&self.folded) {
            return Err(ErrorKind::CursorExists.with(format!("There is already a cursor named '{}'.", self.name)));
        }
        references.insert(self.folded.clone(), cursor);
        Ok(())
    }

    pub(super) fn deallocate(&self, cx: &mut Context<'_>) -> Result<()> {
        self.references(cx).remove(&self.folded).map(drop).ok_or_else(|| self.missing())
    }

    fn references<'c>(&self, cx: &'c mut Context<'_>) -> &'c mut References {
        let locals = cx.frame.cursors.get();
        match self.scope {
            CursorScope::Variable => &mut locals.variables,
            CursorScope::Local => &mut locals.names,
            CursorScope::Nearest if locals.names.contains_key(&self.folded) => &mut locals.names,
            CursorScope::Nearest | CursorScope::Global => &mut cx.session.cursors.global,
        }
    }

    fn missing(&self) -> SqlError {
        match self.scope {
            CursorScope::Variable => {
                ErrorKind::CursorVariableEmpty.with(format!("The variable {} has no cursor.", self.name))
            }
            _ => ErrorKind::UnknownCursor.with(format!("There is no cursor named '{}'.", self.name)),
        }
    }
}
