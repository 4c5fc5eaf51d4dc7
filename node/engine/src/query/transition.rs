//! What a trigger's body can ask of its statement: `inserted`, `deleted` and `UPDATE(column)`.

use std::rc::Rc;
use std::sync::Arc;

use duologue_tsql::ast::ObjectName;
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlType, Value};

use super::binder::Binder;
use super::binder::scope::Field;
use super::computed::Unstored;
use super::context::Context;
use super::expr::Expr;
use super::expr::predicate::Predicate;
use super::expr::session_function::SessionFunction;
use super::select::Query;
use super::{Relation, Rows, iterate};
use crate::catalog::errors::Numbered;
use crate::catalog::object::SchemaObject;
use crate::catalog::table::Table;
use crate::state::firing::Firing;

impl Binder<'_> {
    /// The table of the trigger whose body is being bound.
    fn table_of_trigger(&mut self) -> Result<Option<Arc<Table>>> {
        let Some(table) = self.trigger_table else { return Ok(None) };
        let (catalog, database) = self.catalog();
        let object = catalog.database(database).numbered()?.object(table);
        Ok(match object.map(|object| SchemaObject::of(object)).transpose()? {
            Some(Some(SchemaObject::Table(table))) => Some(table),
            _ => None,
        })
    }

    /// `inserted` or `deleted`, in a trigger.
    pub fn transition_table(&mut self, name: &ObjectName) -> Result<Option<Query>> {
        let is_inserted = same_name(&name.name, "inserted");
        if name.schema.is_some() || name.database.is_some() || !(is_inserted || same_name(&name.name, "deleted")) {
            return Ok(None);
        }
        let Some(table) = self.table_of_trigger()? else { return Ok(None) };
        let mut fields = Field::all_of(&table);
        // An INSTEAD OF trigger sees the rows before anything has checked them.
        fields.iter_mut().for_each(|field| field.shape.nullable |= is_inserted);
        let unstored = self.unstored(&table, &mut fields)?;
        Ok(Some(Query { fields, relation: Box::new(TransitionScan { table, unstored, is_inserted }) }))
    }

    /// `UPDATE(column)`
    pub fn column_updated(&mut self, name: &str) -> Result<Predicate> {
        let outside = || ErrorKind::UpdateOutsideTrigger.with("UPDATE(column) can be used only in a trigger.");
        let table = self.table_of_trigger()?.ok_or_else(outside)?;
        let unknown = || ErrorKind::UnknownColumn.with(format!("The trigger's table has no column named '{name}'."));
        let id = table.columns[table.place_of(name).ok_or_else(unknown)?].id.0;
        Ok(Predicate::IsNull(Expr::SessionFunction(&NULL_IF_UPDATED, vec![Expr::Constant(i32::from(id).into())])))
    }
}

static NULL_IF_UPDATED: SessionFunction = SessionFunction::new("UPDATE", SqlType::Int, |cx, id| {
    let written = cx.frame.firing.iter().flat_map(|firing| &firing.written);
    Ok(written.map(|id| Value::Int((*id).into())).all(|written| [written] != id).then_some(0).into())
});

struct TransitionScan {
    table: Arc<Table>,
    unstored: Unstored,
    is_inserted: bool,
}

impl Relation for TransitionScan {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        // The trigger may have altered its own table.
        let columns = |table: &Table| table.columns.iter().map(|column| (column.id, column.ty)).collect::<Vec<_>>();
        let fits = |firing: &&Rc<Firing>| {
            Arc::ptr_eq(&firing.table, &self.table) || columns(&firing.table) == columns(&self.table)
        };
        let Some(firing) = cx.frame.firing.as_ref().filter(fits) else {
            return Err(ErrorKind::TableChangedInTrigger.with("The trigger's table has changed since it was fired."));
        };
        let (rows, is_inserted) = (Rc::clone(&firing.rows), self.is_inserted);
        Ok(self.unstored.over(iterate((0..).map_while(move |place: usize| {
            if is_inserted { &rows.inserted } else { &rows.deleted }.get(place).cloned().map(Ok)
        }))))
    }
}
