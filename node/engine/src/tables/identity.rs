//! IDENTITY, `rowversion` and NEWSEQUENTIALID. No rollback takes back their values.

use duologue_governor::check;
use duologue_store::Key;
use duologue_txn::DatabaseId;
use duologue_txn::keys::rows_prefix;
use duologue_values::{Effect, ErrorKind, Result, SqlError, SqlType, Value, convert};
use uuid::Uuid;

use super::storage::{Storage, TableRef, table_exists};
use crate::catalog::errors::Numbered;
use crate::catalog::table::{Identity, Table, TableColumn};
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::session_function::SessionFunction;
use crate::state::identity_values::{IDENTITY_TYPE, identity_value};
use crate::state::table_id::TableId;

/// Follows the database's prefix in the key of its last row version.
const ROW_VERSIONS: u8 = b'v';
/// As in SQL Server.
const ROW_VERSIONS_AT_FIRST: i128 = 2000;

pub(crate) fn whole_number(value: &Value) -> Option<i128> {
    value.as_decimal().map(|number| number.mantissa())
}

impl Storage {
    pub fn last_identity(&self, cx: &Context<'_>) -> Result<Option<i128>> {
        match self.id {
            TableId::Variable(slot) => Ok(cx.frame.tables[slot.0].last_identity),
            _ => cx.session.node.counter(&self.identity_key()),
        }
    }

    /// Sets the last value to what `step` makes of it, atomically.
    pub(super) fn move_identity(
        &self,
        cx: &mut Context<'_>,
        step: impl Fn(Option<i128>) -> Result<Option<i128>>,
    ) -> Result<Option<i128>> {
        if let TableId::Variable(slot) = self.id {
            let last = &mut cx.frame.tables[slot.0].last_identity;
            *last = step(*last)?;
            return Ok(*last);
        }
        cx.session.node.move_counter(&self.identity_key(), step)
    }

    pub(super) fn next_identity(&self, cx: &mut Context<'_>, column: &TableColumn, rule: Identity) -> Result<Value> {
        let as_value = |value: Option<i128>| {
            let fitting =
                convert(identity_value(value), IDENTITY_TYPE, column.ty).ok().filter(|value| !value.is_null());
            let message = || format!("The IDENTITY column '{}' has no more values of {}.", column.name, column.ty);
            fitting.ok_or_else(|| ErrorKind::ArithmeticOverflow.with(message()).with_effect(Effect::Transaction))
        };
        as_value(self.move_identity(cx, |last| {
            let next = Some(last.map_or(rule.seed.into(), |last| last.saturating_add(rule.increment.into())));
            as_value(next).map(|_| next)
        })?)
    }

    pub(super) fn next_row_version(&self, cx: &Context<'_>) -> Result<Value> {
        let database = if let TableId::Stored(database, _) = self.id { database } else { DatabaseId::TEMPDB };
        let step = |last: Option<i128>| Ok(Some(last.unwrap_or(ROW_VERSIONS_AT_FIRST) + 1));
        cx.session.node.move_counter(&row_version_key(database), step).map(row_version)
    }

    /// The next value follows `value`, or is `value` itself if the table has never had a row.
    pub fn reseed(&self, cx: &mut Context<'_>, rule: Identity, value: i128) -> Result<()> {
        let step =
            |last: Option<i128>| Ok(Some(if last.is_some() { value } else { value - i128::from(rule.increment) }));
        self.move_identity(cx, step).map(drop)
    }

    /// Of the values that the column at `place` holds. NULL if there are no rows.
    pub fn furthest_identity(
        &self,
        cx: &mut Context<'_>,
        table: &Table,
        place: usize,
        rule: Identity,
    ) -> Result<Value> {
        let progress = |value: &Value| whole_number(value).map(|number| number * i128::from(rule.increment.signum()));
        self.entries_of(cx, &table.indexes[0]).try_fold(Value::Null, |furthest, entry| {
            check()?;
            Ok(std::cmp::max_by_key(furthest, table.decode(&entry?.1)?.swap_remove(place), progress))
        })
    }

    /// Counting goes on from a value that was given explicitly, if that is further along.
    pub fn pass_identity(&self, cx: &mut Context<'_>, rule: Identity, given: &Value) -> Result<()> {
        let Some(given) = whole_number(given) else { return Ok(()) };
        let step = |last: Option<i128>| {
            let reached = last.unwrap_or(rule.seed.into());
            let is_further = if rule.increment > 0 { given >= reached } else { given <= reached };
            Ok(if is_further { Some(given) } else { last })
        };
        self.move_identity(cx, step).map(drop)
    }
}

/// `@@DBTS`
pub(crate) fn last_row_version(cx: &Context<'_>) -> Result<Value> {
    cx.session.node.counter(&row_version_key(cx.session.database.id)).map(row_version)
}

fn row_version_key(database: DatabaseId) -> Key {
    let mut key = rows_prefix(database);
    key.push(ROW_VERSIONS);
    key
}

fn row_version(count: Option<i128>) -> Value {
    (count.unwrap_or(ROW_VERSIONS_AT_FIRST) as u64).to_be_bytes().to_vec().into()
}

/// `SET IDENTITY_INSERT`
pub(crate) fn allow_explicit(cx: &mut Context<'_>, table: &TableRef, on: bool) -> Result<()> {
    if table.definition.identity().is_none() {
        return Err(ErrorKind::TableHasNoIdentity.with(format!("'{}' has no IDENTITY column.", table.name)));
    }
    let id = table.storage(cx)?.id;
    match cx.session.options.identity_insert {
        Some(other) if other != id && !on => {}
        Some(other) if other != id && table_exists(other, cx.session)? => {
            let message = "IDENTITY_INSERT is already ON for another table, and can be for only one at a time.";
            return Err(ErrorKind::IdentityInsertAlreadyOn.with(message));
        }
        _ => cx.session.options.identity_insert = on.then_some(id),
    }
    Ok(())
}

/// The node's next serial goes where a GUID sorts first: its last six bytes, then the two before them.
pub(super) fn sequential_id() -> Expr {
    static FUNCTION: SessionFunction = SessionFunction::new("NEWSEQUENTIALID", SqlType::UniqueIdentifier, |cx, _| {
        let serial = cx.session.node.broker().kernel().serials().take(1).numbered()?;
        Ok(Uuid::from_u64_pair(rand::random(), serial.rotate_right(16)).into())
    })
    .drawing();
    Expr::SessionFunction(&FUNCTION, Vec::new())
}

pub(crate) fn misplaced_sequential_id() -> SqlError {
    ErrorKind::MisplacedSequentialId.with("NEWSEQUENTIALID() can only be the DEFAULT of a uniqueidentifier column.")
}
