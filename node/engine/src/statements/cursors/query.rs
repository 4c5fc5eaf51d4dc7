//! A cursor's query: what its names meant at DECLARE, and the rows that it gives at OPEN.

use std::rc::Rc;
use std::sync::Arc;

use duologue_values::{ErrorKind, Result, SqlError, SqlType};

use crate::output::Column;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::state::cursor_rows::KeptRows;
use crate::state::cursors::{Cursor, Definition};
use crate::state::frame::Frame;
use crate::state::temporaries::TemporaryTables;

pub(super) fn declare(cx: &mut Context<'_>, definition: &Arc<Definition>) -> Result<Rc<Cursor>> {
    let cursor = Rc::new(Cursor {
        definition: Arc::clone(definition),
        database: cx.session.database.id,
        declarations: Arc::clone(&cx.frame.declarations),
        variables: cx.frame.variables.clone(),
        frame: cx.frame.cursors.identity(),
        rows: None.into(),
    });
    cx.session.cursors.admit(&cursor)?;
    Ok(cursor)
}

/// The query is bound afresh, since its tables may have changed since DECLARE.
pub(super) async fn read_rows(cursor: &Cursor, cx: &mut Context<'_>) -> Result<KeptRows> {
    let mut frame = Frame::new(Arc::clone(&cursor.declarations));
    frame.variables.clone_from(&cursor.variables);
    let scalars;
    let variables = if cursor.frame.ptr_eq(&cx.frame.cursors.identity()) {
        frame.tables.clone_from(&cx.frame.tables);
        frame.module.clone_from(&cx.frame.module);
        &cursor.declarations.variables
    } else {
        scalars = cursor.declarations.variables.without_tables();
        &scalars
    };
    let catalog = cx.session.catalog();
    let mut binder = Binder::new(variables, &catalog, cursor.database, cx.resolver);
    binder.home_schema = cursor.definition.home_schema;
    binder.temporary_tables = Some(TemporaryTables::of(cx.session));
    let query = binder.query(&cursor.definition.query).map_err(|error| {
        if error.is(ErrorKind::UndeclaredTableVariable) {
            SqlError::unsupported("opening a cursor over a table variable of another batch or procedure")
        } else {
            error
        }
    })?;
    cx.session.authorize(&binder.needs, frame.link())?;
    let columns = query.fields.iter().map(|field| {
        let ty = if field.shape.ty == SqlType::Null { SqlType::Int } else { field.shape.ty };
        Column::new(field.name.clone(), ty, field.shape.nullable)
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
