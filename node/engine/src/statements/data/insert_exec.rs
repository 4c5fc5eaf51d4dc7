//! The rows of INSERT ... EXEC. What columns they have is known only once the call has run.

use duologue_governor::Bulk;
use duologue_tsql::ast;
use duologue_txn::record;
use duologue_values::{Effect, ErrorKind, Result, check_implicit, convert_for_column, counted};

use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::operators::buffered::{AllAtOnce, open_buffered};
use crate::query::routines::ResultSet;
use crate::query::{Relation, Row, Rows};
use crate::statements::control::execute::{Execute, bind_execute};
use crate::tables::storage::{Home, TableRef, stored_table};

/// Gives all result sets of a call in turn, converted to the columns that they go into.
struct CallRows {
    call: Execute,
    table: TableRef,
    places: Vec<usize>,
}

pub(super) fn bind_call_rows(
    binder: &mut Binder<'_>,
    call: &ast::Execute,
    table: &TableRef,
    places: &[usize],
) -> Result<Box<dyn Relation>> {
    Ok(Box::new(CallRows { call: bind_execute(binder, call)?, table: table.clone(), places: places.to_vec() }))
}

impl CallRows {
    /// The statement's lock keeps out other transactions' DDL, but not that of the call.
    fn table_is_unchanged(&self, cx: &Context<'_>) -> bool {
        match &self.table.home {
            Home::Variable(_) => true,
            Home::Temporary(used) => used.holds(cx.session),
            Home::Store(database, id) => {
                cx.plan_is_current()
                    || stored_table(&cx.session.catalog(), *database, *id)
                        .is_ok_and(|now| record::encode(&now.definition) == record::encode(&self.table.definition))
            }
        }
    }
}

impl Relation for CallRows {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(open_buffered(self))
    }
}

impl AllAtOnce for CallRows {
    async fn all_rows(&self, cx: &mut Context<'_>) -> Result<Bulk<Vec<Row>>> {
        let sets = self.call.capture(cx).await?;
        if !self.table_is_unchanged(cx) {
            let message = format!("The call of an INSERT ... EXEC has altered or dropped '{}'.", self.table.name);
            return Err(ErrorKind::InsertExecTargetChanged.with(message));
        }
        let columns: Vec<_> = self.places.iter().map(|place| &self.table.definition.columns[*place]).collect();
        let mut converted = Bulk(Vec::new());
        for ResultSet { types, rows } in sets {
            if types.len() != columns.len() {
                let (given, wanted, table) =
                    (counted(types.len(), "value"), counted(columns.len(), "column"), &self.table.name);
                let message = format!("The call gives {given} for {wanted} of '{table}'.");
                return Err(ErrorKind::InsertColumnCountMismatch.with(message).with_effect(Effect::Statement));
            }
            types.iter().zip(&columns).try_for_each(|(ty, column)| {
                check_implicit(*ty, column.ty).map_err(|error| error.with_effect(Effect::Statement))
            })?;
            for row in rows {
                let values = row.into_iter().zip(&types).zip(&columns);
                let values =
                    values.map(|((value, ty), column)| convert_for_column(value, *ty, column.ty, &column.name));
                converted.push(values.collect::<Result<_>>()?);
                cx.pause().await?;
            }
        }
        Ok(converted)
    }
}
