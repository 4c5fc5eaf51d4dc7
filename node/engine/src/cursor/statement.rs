//! DECLARE CURSOR, OPEN, FETCH, CLOSE, DEALLOCATE, and SET of a cursor variable.

use std::rc::Rc;
use std::sync::Arc;

use duologue_tsql::ast::{self, CursorName, CursorStatement, FetchDirection, NameOrVariable};
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value, check_implicit};

use super::rows::Move;
use super::scope::{Place, Reference};
use super::{Cursor, Definition};
use crate::binder::Binder;
use crate::expr::{Expr, assign};
use crate::output::{Column, DoneKind};
use crate::program::Slot;
use crate::run::Context;
use crate::statement::Completion;

pub(crate) enum CursorPlan {
    Declare(Reference, Arc<Definition>),
    /// `SET @variable = cursor`
    Share {
        variable: Reference,
        cursor: Reference,
    },
    Open(Reference),
    Fetch(Fetch),
    Close(Reference),
    Deallocate(Reference),
}

pub(crate) struct Fetch {
    cursor: Reference,
    direction: Direction,
    /// Without any, the row goes to the client.
    into: Vec<(Slot, SqlType)>,
}

enum Direction {
    Next,
    Fixed(Move),
    Absolute(Expr),
    Relative(Expr),
}

impl Binder<'_> {
    pub fn cursor_statement(&mut self, statement: &CursorStatement) -> Result<CursorPlan> {
        Ok(match statement {
            CursorStatement::Declare { cursor, definition } => {
                let definition = Definition::new(definition, self.home_schema)?;
                self.query(&definition.query)?;
                let reference = match cursor {
                    NameOrVariable::Variable(name) => Reference::new(Place::Variable, name),
                    NameOrVariable::Name(name) if definition.is_local => Reference::new(Place::Local, name),
                    NameOrVariable::Name(name) => Reference::new(Place::Global, name),
                };
                CursorPlan::Declare(reference, Arc::new(definition))
            }
            CursorStatement::Open(cursor) => {
                // Its query is bound as it runs, and must notice a change to the catalog while it waits for a lock.
                self.catalog();
                CursorPlan::Open(Reference::of(cursor))
            }
            CursorStatement::Fetch { cursor, direction, into } => {
                CursorPlan::Fetch(self.fetch(cursor, direction, into)?)
            }
            CursorStatement::Close(cursor) => CursorPlan::Close(Reference::of(cursor)),
            CursorStatement::Deallocate(cursor) => CursorPlan::Deallocate(Reference::of(cursor)),
        })
    }

    /// Binds an assignment whose target is a cursor variable.
    pub fn share_cursor(&mut self, ast::Assignment { variable, op, value }: &ast::Assignment) -> Result<CursorPlan> {
        let cursor = match (op, value) {
            (None, ast::Expr::Variable(name)) => {
                self.variables.cursor(name)?;
                Reference::new(Place::Variable, name)
            }
            (None, ast::Expr::Column(column)) if column.table.is_none() => Reference::new(Place::Nearest, &column.name),
            _ => return Err(ErrorKind::CursorVariableMisused.with(format!("{variable} can only be set to a cursor."))),
        };
        Ok(CursorPlan::Share { variable: Reference::new(Place::Variable, variable), cursor })
    }

    fn fetch(&mut self, cursor: &CursorName, direction: &FetchDirection, into: &[String]) -> Result<Fetch> {
        let direction = match direction {
            FetchDirection::Next => Direction::Next,
            FetchDirection::Prior => Direction::Fixed(Move::Relative(-1)),
            FetchDirection::First => Direction::Fixed(Move::Absolute(1)),
            FetchDirection::Last => Direction::Fixed(Move::Absolute(-1)),
            FetchDirection::Absolute(row) => Direction::Absolute(self.expr_as(row, SqlType::BigInt)?),
            FetchDirection::Relative(rows) => Direction::Relative(self.expr_as(rows, SqlType::BigInt)?),
        };
        let into = into.iter().map(|name| self.variables.scalar(name)).collect::<Result<_>>()?;
        Ok(Fetch { cursor: Reference::of(cursor), direction, into })
    }
}

impl CursorPlan {
    pub fn opens_implicit_transaction(&self) -> bool {
        matches!(self, Self::Declare(..) | Self::Open(_) | Self::Fetch(_))
    }

    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        match self {
            Self::Declare(reference, definition) => {
                let cursor = Cursor::declare(cx, definition)?;
                reference.point_to(cx, cursor)?;
                if definition.warns_of_type {
                    let text = "The cursor is static: it does not see changes made after OPEN.";
                    cx.out.message(&ErrorKind::CursorTypeChanged.with(text));
                }
                Ok(Completion::Assigned)
            }
            Self::Share { variable, cursor } => {
                let cursor = cursor.find(cx)?;
                variable.point_to(cx, cursor).map(|()| Completion::Assigned)
            }
            Self::Open(reference) => open(cx, reference).await.map(|()| Completion::Quiet),
            Self::Fetch(fetch) => fetch.execute(cx).await,
            Self::Close(reference) => {
                reference.find(cx)?.rows.take().map(|_| Completion::Quiet).ok_or_else(|| not_open(reference))
            }
            Self::Deallocate(reference) => reference.deallocate(cx).map(|()| Completion::Quiet),
        }
    }
}

async fn open(cx: &mut Context<'_>, reference: &Reference) -> Result<()> {
    let cursor = reference.find(cx)?;
    if cursor.rows.borrow().is_some() {
        return Err(ErrorKind::CursorAlreadyOpen.with(format!("The cursor '{}' is already open.", reference.name)));
    }
    let rows = cursor.read_rows(cx).await?;
    cursor.rows.replace(Some(rows));
    cx.session.cursors.last_opened = Rc::downgrade(&cursor);
    Ok(())
}

fn not_open(reference: &Reference) -> SqlError {
    ErrorKind::CursorNotOpen.with(format!("The cursor '{}' is not open.", reference.name))
}

impl Fetch {
    async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        // A FETCH that fails must end a loop on @@FETCH_STATUS too.
        cx.session.cursors.fetch_status = -1;
        let to = match &self.direction {
            Direction::Next => Move::Relative(1),
            Direction::Fixed(to) => *to,
            Direction::Absolute(row) => Move::Absolute(cx.eval(row, &[]).await?.as_int().unwrap_or(0)),
            Direction::Relative(rows) => Move::Relative(cx.eval(rows, &[]).await?.as_int().unwrap_or(0)),
        };
        let cursor = self.cursor.find(cx)?;
        let mut rows = cursor.rows.borrow_mut();
        let rows = rows.as_mut().ok_or_else(|| not_open(&self.cursor))?;
        self.check(&cursor.definition, &rows.columns)?;
        let row = rows.fetch(to)?;
        let found = row.is_some();
        let completion = match row {
            row if self.into.is_empty() => send(cx, &rows.columns, row),
            Some(row) => self.assign(cx, &rows.columns, row).map(|()| Completion::Assigned)?,
            None => Completion::Quiet,
        };
        cx.session.cursors.fetch_status = if found { 0 } else { -1 };
        Ok(completion)
    }

    fn check(&self, definition: &Definition, columns: &[Column]) -> Result<()> {
        let name = &self.cursor.name;
        if !definition.scrolls && !matches!(self.direction, Direction::Next) {
            let message = format!("The cursor '{name}' allows only FETCH NEXT. Declare it with SCROLL.");
            return Err(ErrorKind::CursorIsForwardOnly.with(message));
        }
        if !self.into.is_empty() && self.into.len() != columns.len() {
            let (wanted, given) = (columns.len(), self.into.len());
            let message =
                format!("INTO needs a variable for each column of the cursor '{name}': {wanted}, not {given}.");
            return Err(ErrorKind::FetchCountMismatch.with(message));
        }
        self.into.iter().zip(columns).try_for_each(|((_, ty), column)| {
            check_implicit(column.ty, *ty).map_err(|error| ErrorKind::FetchTypeMismatch.with(error.message.clone()))
        })
    }

    fn assign(&self, cx: &mut Context<'_>, columns: &[Column], row: Vec<Value>) -> Result<()> {
        for ((value, column), (slot, ty)) in row.into_iter().zip(columns).zip(&self.into) {
            cx.set_variable(*slot, assign(value, column.ty, *ty)?);
        }
        Ok(())
    }
}

fn send(cx: &mut Context<'_>, columns: &[Column], row: Option<Vec<Value>>) -> Completion {
    cx.out.columns(columns);
    let Some(mut row) = row else { return Completion::Rows(DoneKind::Select, 0) };
    for (value, column) in row.iter_mut().zip(columns) {
        cx.session.options.fit_text_size(value, column.ty);
    }
    cx.out.row(&row);
    Completion::Rows(DoneKind::Select, 1)
}
