//! T-SQL cursors. OPEN runs the query to its end and keeps the rows, so a cursor holds no lock and no snapshot, and
//! commits and rollbacks do not disturb it.
//!
//! Names and variables are references to a cursor, which lasts until the last of them is deallocated or goes out of
//! scope. `statement` binds and runs the statements, `scope` keeps the references, and `rows` the result.

mod rows;
mod scope;
mod statement;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use duologue_tsql::ast::{self, CursorOption};
use duologue_txn::{DatabaseId, SchemaId};
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value};

use crate::binder::Binder;
use crate::output::Column;
use crate::program::Program;
use crate::run::{Context, Frame};
use crate::table::TemporaryTables;
use rows::KeptRows;

pub(crate) use scope::{Cursors, LocalCursors, status};
pub(crate) use statement::CursorPlan;

/// What DECLARE says of a cursor.
pub(crate) struct Definition {
    query: ast::Query,
    home_schema: SchemaId,
    is_local: bool,
    scrolls: bool,
    /// Whether `@@CURSOR_ROWS` and `CURSOR_STATUS` tell how many rows it has. SQL Server's other cursors do not know.
    counts_rows: bool,
    /// TYPE_WARNING, on a cursor that did not ask to be static.
    warns_of_type: bool,
}

impl Definition {
    fn new(ast::CursorDefinition { options, query }: &ast::CursorDefinition, home_schema: SchemaId) -> Result<Self> {
        use CursorOption::*;
        let has = |option| options.contains(&option);
        for (one, other, names) in [
            (Local, Global, "LOCAL and GLOBAL"),
            (ForwardOnly, Scroll, "FORWARD_ONLY and SCROLL"),
            (FastForward, Scroll, "FAST_FORWARD and SCROLL"),
            (FastForward, Static, "FAST_FORWARD and STATIC"),
            (FastForward, ForUpdate, "FAST_FORWARD and FOR UPDATE"),
            (Static, ForUpdate, "STATIC and FOR UPDATE"),
            (ReadOnly, ForUpdate, "READ_ONLY and FOR UPDATE"),
        ] {
            if has(one) && has(other) {
                return Err(ErrorKind::CursorOptionsConflict.with(format!("A cursor cannot be both {names}.")));
            }
        }
        for (option, name) in [(Keyset, "KEYSET"), (Dynamic, "DYNAMIC"), (ScrollLocks, "SCROLL_LOCKS")] {
            if has(option) {
                return Err(SqlError::unsupported(format!("{name} cursors")));
            }
        }
        Ok(Self {
            query: ast::Query::clone(query),
            home_schema,
            is_local: has(Local),
            scrolls: has(Scroll) || (has(Static) && !has(ForwardOnly)),
            counts_rows: has(Scroll) || has(Static),
            warns_of_type: has(TypeWarning) && !has(Static),
        })
    }
}

struct Cursor {
    definition: Arc<Definition>,
    /// What the query's names and variables meant at DECLARE. A global cursor can be opened long after.
    database: DatabaseId,
    program: Arc<Program>,
    variables: Vec<Value>,
    frame: Weak<()>,
    /// `None` while it is closed.
    rows: RefCell<Option<KeptRows>>,
}

impl Cursor {
    fn declare(cx: &mut Context<'_>, definition: &Arc<Definition>) -> Result<Rc<Self>> {
        let cursor = Rc::new(Self {
            definition: Arc::clone(definition),
            database: cx.session.database.id,
            program: Arc::clone(&cx.frame.program),
            variables: cx.frame.variables.clone(),
            frame: cx.frame.cursors.identity(),
            rows: None.into(),
        });
        cx.session.cursors.admit(&cursor)?;
        Ok(cursor)
    }

    /// The query is bound afresh, since its tables may have changed since DECLARE.
    async fn read_rows(&self, cx: &mut Context<'_>) -> Result<KeptRows> {
        let mut frame = Frame::new(Arc::clone(&self.program));
        frame.variables.clone_from(&self.variables);
        let scalars;
        let variables = if self.frame.ptr_eq(&cx.frame.cursors.identity()) {
            frame.tables.clone_from(&cx.frame.tables);
            frame.module.clone_from(&cx.frame.module);
            &self.program.variables
        } else {
            scalars = self.program.variables.without_tables();
            &scalars
        };
        let catalog = cx.session.catalog();
        let mut binder = Binder::new(variables, &catalog, self.database);
        binder.home_schema = self.definition.home_schema;
        binder.temporary_tables = Some(TemporaryTables::of(cx.session));
        let query = binder.query(&self.definition.query).map_err(|error| {
            if error.is(ErrorKind::UndeclaredTableVariable) {
                SqlError::unsupported("opening a cursor over a table variable of another batch or procedure")
            } else {
                error
            }
        })?;
        cx.session.authorize(&binder.needs, frame.link())?;
        let columns = query.fields.iter().map(|field| {
            let ty = if field.shape.ty == SqlType::Null { SqlType::Int } else { field.shape.ty };
            Column { name: Arc::clone(&field.name), ty, nullable: field.shape.nullable }
        });
        let mut kept = KeptRows::new(columns.collect());
        let cx = &mut cx.in_frame(&mut frame);
        let mut rows = query.relation.open(cx)?;
        while let Some(row) = rows.next(cx).await? {
            kept.push(&row)?;
        }
        kept.shrink();
        Ok(kept)
    }
}
