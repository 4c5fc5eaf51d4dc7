//! Inserts the rows of a bulk load as they arrive.
//!
//! As in SQL Server, it fires triggers and applies checks and foreign keys only if it is asked to. Passing them over
//! takes the right to alter the table, and leaves the constraints untrusted.

use duologue_tsql::ast::{InsertBulk, TableName};
use duologue_txn::LockMode;
use duologue_txn::catalog::{Class, Permission};
use duologue_values::{ErrorKind, Result, check_implicit, convert_for_column, counted};
use futures_util::StreamExt;

use super::consequences::{Consequences, bind_insert_consequences};
use super::insert::{InsertTarget, bind_inserting, named_places};
use crate::catalog::errors::Numbered;
use crate::catalog::need::Right;
use crate::catalog::object::SchemaObject;
use crate::catalog::table::{Enforcement, Table};
use crate::query::Row;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::request::BulkRow;
use crate::tables::storage::{Home, writable_table};

pub(crate) struct Load {
    into: InsertTarget,
    places: Vec<usize>,
    keeps_nulls: bool,
    /// The table's definition as it must first become, if the load passes over constraints that are trusted.
    distrusting: Option<Table>,
    consequences: Consequences,
}

pub(crate) fn bind_load(binder: &mut Binder<'_>, bulk: &InsertBulk) -> Result<Load> {
    let table = writable_table(binder, &TableName::Object(bulk.table.clone()))?;
    binder.need_to_use(Permission::Insert, &bulk.table);
    let (places, mut definition) = (named_places(&table, &bulk.columns)?, Table::clone(&table.definition));
    let mut consequences = bind_insert_consequences(binder, &table, &[])?;
    let mut alters = definition.identity().is_some_and(|(place, _)| places.contains(&place));
    alters |= !bulk.fires_triggers && consequences.waive_triggers(&table);
    let mut distrusts = false;
    for (_, enforcement) in definition.enforcements_mut().filter(|_| !bulk.checks_constraints) {
        alters |= *enforcement != Enforcement::Disabled;
        if *enforcement == Enforcement::Trusted {
            (*enforcement, distrusts) = (Enforcement::Untrusted, true);
        }
    }
    if let (Home::Store(database, id), true) = (&table.home, alters) {
        binder.needs.add(*database, Right::Hold(Permission::Alter, Class::Object.of(*id)), table.name.clone());
    }
    let values = places.iter().map(|place| (*place, definition.columns[*place].ty)).collect();
    let mut into = bind_inserting(binder, table, values)?;
    if !bulk.checks_constraints {
        into.target.waive_constraints();
    }
    Ok(Load { into, places, keeps_nulls: bulk.keeps_nulls, distrusting: distrusts.then_some(definition), consequences })
}

impl Load {
    /// Gives the number of rows. `None` means that it has read none, and must be bound again.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Option<u64>> {
        let table = &self.into.target.table;
        if let (Some(definition), Home::Store(database, id)) = (&self.distrusting, &table.home) {
            if table.lock_definition(cx, LockMode::Exclusive, Default::default()).await? {
                let definition = SchemaObject::Table(definition.clone().into()).definition();
                cx.transaction().alter_object(*database, *id, definition).await.numbered()?;
            }
            return Ok(None);
        }
        let Some(mut inserter) = self.into.open_to_load(cx).await? else { return Ok(None) };
        let Some(mut changes) = self.consequences.begin(cx).await? else { return Ok(None) };
        let Some(mut rows) = cx.session.bulk_rows.take() else { return Ok(Some(0)) };
        while let Some(sent) = rows.next().await {
            let values = self.values(cx, sent?).await?;
            let row = if changes.are_written() {
                inserter.insert(cx, values).await?
            } else {
                Some(inserter.propose(cx, values).await?)
            };
            if row.is_some() {
                changes.note(cx, Row::new(), None, row).await?;
            }
            cx.pause().await?;
        }
        changes.finish(cx, async |cx| inserter.finish(cx).await.map(|()| Vec::new())).await.map(Some)
    }

    async fn values(&self, cx: &mut Context<'_>, sent: BulkRow) -> Result<Row> {
        if sent.len() != self.places.len() {
            let (given, wanted) = (counted(sent.len(), "value"), counted(self.places.len(), "column"));
            return Err(ErrorKind::BulkColumnMismatch.with(format!("The bulk load sends {given} for {wanted}.")));
        }
        let mut values = Row::with_capacity(sent.len());
        for ((ty, value), place) in sent.into_iter().zip(&self.places) {
            let column = &self.into.target.table.definition.columns[*place];
            values.push(if !value.is_null() {
                check_implicit(ty, column.ty).and_then(|()| convert_for_column(value, ty, column.ty, &column.name))?
            } else if self.keeps_nulls {
                value
            } else {
                self.into.target.default_value(cx, *place).await?
            });
        }
        Ok(values)
    }
}
