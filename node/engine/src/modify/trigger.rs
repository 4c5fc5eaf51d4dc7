//! Fires a table's triggers, and gives their bodies `inserted`, `deleted` and what else they can ask.

use std::rc::Rc;
use std::sync::Arc;

use duologue_governor::Bulk;
use duologue_tsql::ast::ObjectName;
use duologue_txn::names::same_name;
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::{ErrorKind, Result, SqlType, Value};

use crate::binder::Binder;
use crate::expr::{Expr, Predicate, SessionFunction};
use crate::messaging::Numbered;
use crate::module::{ModuleRef, triggers_of};
use crate::objects::SchemaObject;
use crate::query::{Query, Relation, Row, Rows, iterate};
use crate::run::Context;
use crate::table::{Home, Operation, Table, TableRef};

/// The enabled triggers that one kind of statement fires on one table.
pub(crate) struct Triggers {
    table: Arc<Table>,
    instead: Option<ModuleRef>,
    after: Vec<ModuleRef>,
}

#[derive(Default)]
pub(super) struct Transition {
    pub inserted: Bulk<Vec<Row>>,
    pub deleted: Bulk<Vec<Row>>,
}

/// The rows of one table that a foreign key's action has changed, kept for that table's AFTER triggers.
pub(crate) struct Cascade<'t> {
    triggers: &'t Triggers,
    rows: Transition,
    /// The places of the columns that the action sets.
    written: Vec<usize>,
}

/// A trigger that is running. All frames that it calls share it.
pub(crate) struct Firing {
    trigger: (DatabaseId, ObjectId),
    is_instead_of: bool,
    /// As it was when the rows were read.
    table: Arc<Table>,
    rows: Rc<Transition>,
    /// The ids of the columns that the statement sets.
    written: Vec<u16>,
    /// The one inside which its statement runs.
    outer: Option<Rc<Firing>>,
}

impl Binder<'_> {
    pub fn triggers(&mut self, table: &TableRef, operation: Operation) -> Result<Triggers> {
        let mut triggers = Triggers { table: Arc::clone(&table.definition), instead: None, after: Vec::new() };
        let Home::Store(database, id) = table.home else { return Ok(triggers) };
        for (module, trigger) in triggers_of(self.catalog().0.database(database).numbered()?, id)? {
            let applies = match operation {
                Operation::Insert => trigger.on_insert,
                Operation::Update => trigger.on_update,
                Operation::Delete => trigger.on_delete,
            };
            match (applies && trigger.enabled, trigger.instead_of) {
                (true, true) => triggers.instead = Some(module),
                (true, false) => triggers.after.push(module),
                (false, _) => {}
            }
        }
        Ok(triggers)
    }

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
        let table = self.table_of_trigger()?;
        Ok(table
            .map(|table| Query { fields: table.fields(), relation: Box::new(TransitionScan { table, is_inserted }) }))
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

impl ModuleRef {
    /// A trigger does not fire itself, unless by way of another.
    fn would_fire(&self, cx: &Context<'_>) -> bool {
        cx.frame.firing.as_ref().is_none_or(|firing| firing.trigger != (self.database, self.object.id))
    }
}

impl Triggers {
    pub fn exist(&self) -> bool {
        self.instead.is_some() || !self.after.is_empty()
    }

    /// Whether an INSTEAD OF trigger runs in place of the statement.
    pub fn take_over(&self, cx: &Context<'_>) -> bool {
        self.instead.as_ref().is_some_and(|trigger| trigger.would_fire(cx))
    }

    /// `written` has the places of the columns that the statement sets, and `count` is its number of rows.
    pub(super) async fn fire(
        &self,
        cx: &mut Context<'_>,
        rows: Transition,
        written: &[usize],
        count: u64,
    ) -> Result<()> {
        let (rows, is_instead_of) = (Rc::new(rows), self.take_over(cx));
        for trigger in if is_instead_of { self.instead.as_slice() } else { &self.after } {
            if !trigger.would_fire(cx) {
                continue;
            }
            let mut frame = trigger.frame()?;
            frame.firing = Some(Rc::new(Firing {
                trigger: (trigger.database, trigger.object.id),
                is_instead_of,
                table: Arc::clone(&self.table),
                rows: Rc::clone(&rows),
                written: written.iter().map(|place| self.table.columns[*place].id.0).collect(),
                outer: cx.frame.firing.clone(),
            }));
            cx.session.row_count = count;
            cx.run_trigger(frame).await?;
        }
        Ok(())
    }
}

impl<'t> Cascade<'t> {
    pub fn new(triggers: &'t Triggers, written: Vec<usize>) -> Self {
        Self { triggers, rows: Transition::default(), written }
    }

    pub fn note(&mut self, old: Row, new: Option<Row>) {
        if self.triggers.exist() {
            self.rows.deleted.push(old);
            self.rows.inserted.extend(new);
        }
    }

    /// Unlike a statement, an action that changed no rows fires nothing.
    pub(super) async fn fire(self, cx: &mut Context<'_>) -> Result<()> {
        match self.rows.deleted.len() {
            0 => Ok(()),
            count => self.triggers.fire(cx, self.rows, &self.written, count as u64).await,
        }
    }
}

impl Firing {
    /// `COLUMNS_UPDATED()`: a bit for each column id, the first in the lowest bit of the first byte.
    pub fn columns_updated(cx: &Context<'_>, _: &[Value]) -> Result<Value> {
        let Some(firing) = &cx.frame.firing else { return Ok(Value::Null) };
        let length = if firing.written.is_empty() { 0 } else { usize::from(firing.table.last_column.0).div_ceil(8) };
        let mut bits = vec![0u8; length];
        for position in firing.written.iter().map(|id| usize::from(*id) - 1) {
            bits[position / 8] |= 1 << (position % 8);
        }
        Ok(Value::Binary(bits.into()))
    }

    /// `TRIGGER_NESTLEVEL([object_id [, type, category]])`
    pub fn nest_level(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
        if arguments.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        let id = arguments.first().and_then(Value::as_int).filter(|id| *id != 0);
        let fits = |place: usize, own: &str| {
            arguments.get(place).and_then(Value::as_str).is_none_or(|text| same_name(text, own))
        };
        let running = std::iter::successors(cx.frame.firing.as_deref(), |firing| firing.outer.as_deref());
        let counted = running.filter(|firing| {
            id.is_none_or(|id| id == i64::from(firing.trigger.1.0))
                && fits(1, if firing.is_instead_of { "IOT" } else { "AFTER" })
                && fits(2, "DML")
        });
        Ok(Value::Int(counted.count() as i64))
    }
}

struct TransitionScan {
    table: Arc<Table>,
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
        Ok(iterate((0..).map_while(move |place: usize| {
            if is_inserted { &rows.inserted } else { &rows.deleted }.get(place).cloned().map(Ok)
        })))
    }
}
