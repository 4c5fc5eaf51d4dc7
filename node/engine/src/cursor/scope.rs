//! The names and variables that refer to cursors, and the bounds on a session's cursors.

use std::rc::{Rc, Weak};

use duologue_tsql::ast::{CursorName, NameOrVariable};
use duologue_txn::names::fold;
use duologue_values::{ErrorKind, Result, SqlError, Value};
use foldhash::HashMap;

use super::Cursor;
use crate::run::Context;

const MAX_CURSORS: usize = 1000;

/// By folded name.
type References = HashMap<String, Rc<Cursor>>;

/// A session's part.
#[derive(Default)]
pub(crate) struct Cursors {
    /// `@@FETCH_STATUS`
    pub fetch_status: i32,
    global: References,
    /// Local ones too.
    all: Vec<Weak<Cursor>>,
    pub(super) last_opened: Weak<Cursor>,
}

impl Cursors {
    /// `@@CURSOR_ROWS`
    pub fn last_row_count(&self) -> i64 {
        let Some(cursor) = self.last_opened.upgrade() else { return 0 };
        let rows = cursor.rows.borrow();
        rows.as_ref().map_or(0, |rows| if cursor.definition.counts_rows { rows.count() as i64 } else { -1 })
    }

    pub fn is_empty(&self) -> bool {
        self.all.iter().all(|cursor| cursor.strong_count() == 0)
    }

    pub fn close_all(&self) {
        self.all.iter().filter_map(Weak::upgrade).for_each(|cursor| drop(cursor.rows.take()));
    }

    pub(super) fn admit(&mut self, cursor: &Rc<Cursor>) -> Result<()> {
        self.all.retain(|cursor| cursor.strong_count() > 0);
        if self.all.len() >= MAX_CURSORS {
            let message = format!("A session can have at most {MAX_CURSORS} cursors. DEALLOCATE those that are done.");
            return Err(ErrorKind::OutOfMemory.with(message));
        }
        self.all.push(Rc::downgrade(cursor));
        Ok(())
    }
}

/// A frame's part, which costs nothing until the frame uses a cursor.
#[derive(Default)]
pub(crate) struct LocalCursors(Option<Box<Locals>>);

#[derive(Default)]
struct Locals {
    names: References,
    variables: References,
    identity: Rc<()>,
}

impl LocalCursors {
    /// Tells this frame from all others, even from another run of the same program.
    pub(super) fn identity(&mut self) -> Weak<()> {
        Rc::downgrade(&self.get().identity)
    }

    fn get(&mut self) -> &mut Locals {
        self.0.get_or_insert_default()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Local,
    Global,
    /// The local cursor if there is one of the name, and otherwise the global one.
    Nearest,
    Variable,
}

/// How a statement refers to a cursor.
pub(crate) struct Reference {
    pub(super) place: Place,
    pub(super) name: String,
    folded: String,
}

impl Reference {
    pub(super) fn new(place: Place, name: &str) -> Self {
        Self { place, name: name.to_owned(), folded: fold(name) }
    }

    pub(super) fn of(CursorName { name, global }: &CursorName) -> Self {
        match name {
            NameOrVariable::Variable(name) => Self::new(Place::Variable, name),
            NameOrVariable::Name(name) => Self::new(if *global { Place::Global } else { Place::Nearest }, name),
        }
    }

    pub(super) fn find(&self, cx: &mut Context<'_>) -> Result<Rc<Cursor>> {
        self.references(cx).get(&self.folded).cloned().ok_or_else(|| self.missing())
    }

    /// A variable lets go of the cursor that it had; a name must be free.
    pub(super) fn point_to(&self, cx: &mut Context<'_>, cursor: Rc<Cursor>) -> Result<()> {
        let references = self.references(cx);
        if self.place != Place::Variable && references.contains_key(&self.folded) {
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
        match self.place {
            Place::Variable => &mut locals.variables,
            Place::Local => &mut locals.names,
            Place::Nearest if locals.names.contains_key(&self.folded) => &mut locals.names,
            Place::Nearest | Place::Global => &mut cx.session.cursors.global,
        }
    }

    fn missing(&self) -> SqlError {
        match self.place {
            Place::Variable => {
                ErrorKind::CursorVariableEmpty.with(format!("The variable {} has no cursor.", self.name))
            }
            _ => ErrorKind::UnknownCursor.with(format!("There is no cursor named '{}'.", self.name)),
        }
    }
}

/// `CURSOR_STATUS`
pub(crate) fn status(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let text = |place: usize| arguments.get(place).and_then(Value::as_str).unwrap_or_default();
    let (name, locals) = (text(1), cx.frame.cursors.0.as_deref());
    let (references, if_missing) = match fold(text(0)) {
        kind if kind == fold("global") => (Some(&cx.session.cursors.global), -3),
        kind if kind == fold("local") => (locals.map(|locals| &locals.names), -3),
        kind if kind == fold("variable") => {
            let is_declared = cx.frame.program.variables.is_cursor(name);
            (locals.map(|locals| &locals.variables), if is_declared { -2 } else { -3 })
        }
        _ => {
            let message = "The first argument of CURSOR_STATUS must be 'local', 'global' or 'variable'.";
            return Err(ErrorKind::BadCursorArgument.with(message));
        }
    };
    let Some(cursor) = references.and_then(|references| references.get(&fold(name))) else {
        return Ok(Value::Int(if_missing));
    };
    Ok(Value::Int(match &*cursor.rows.borrow() {
        None => -1,
        Some(rows) if rows.count() == 0 && cursor.definition.counts_rows => 0,
        Some(_) => 1,
    }))
}
