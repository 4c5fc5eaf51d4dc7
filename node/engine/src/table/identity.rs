//! IDENTITY and NEWSEQUENTIALID.
//!
//! A table's last identity value is committed by itself, outside the transaction, so a rollback spares it.
//! Whatever uses the value is later in the log, so a crash cannot make it come up twice.

use bytes::Bytes;
use duologue_store::{Key, Store};
use duologue_values::{Decimal, Effect, ErrorKind, Result, SqlError, SqlType, Value, convert};
use uuid::Uuid;

use super::definition::{Identity, TableColumn};
use super::storage::{Storage, TableId, TableRef, named_table};
use crate::expr::{Expr, SessionFunction};
use crate::messaging::Numbered;
use crate::names;
use crate::run::Context;

/// The type of the functions that report identity values.
pub(crate) const IDENTITY_TYPE: SqlType = SqlType::decimal(38, 0);

/// The identity values that a session's inserts have used.
#[derive(Default)]
pub(crate) struct Identities {
    /// `@@IDENTITY`
    last: Option<i128>,
    /// `SCOPE_IDENTITY()`, by depth of call.
    scopes: Vec<Option<i128>>,
}

impl Identities {
    pub fn last(&self) -> Value {
        number(self.last)
    }

    pub fn in_scope(&self, depth: u8) -> Value {
        number(self.scopes.get(usize::from(depth)).copied().flatten())
    }

    /// A callee's insert into a table that has no identity leaves its caller's `@@IDENTITY` alone.
    pub(super) fn record(&mut self, depth: u8, value: Option<i128>) {
        if value.is_some() || depth == 0 || !self.in_scope(depth).is_null() {
            self.last = value;
        }
        self.scopes.resize(usize::from(depth), None);
        self.scopes.push(value);
    }

    /// Forgets the calls below `depth`.
    pub fn return_to(&mut self, depth: u8) {
        self.scopes.truncate(usize::from(depth) + 1);
    }
}

fn number(value: Option<i128>) -> Value {
    value.and_then(|value| Decimal::new(value, 0)).map_or(Value::Null, Value::Decimal)
}

pub(super) fn whole_number(value: &Value) -> Option<i128> {
    value.as_decimal().map(|number| number.mantissa())
}

impl Storage {
    pub fn last_identity(&self, cx: &Context<'_>) -> Result<Option<i128>> {
        match self.id {
            TableId::Variable(slot) => Ok(cx.frame.tables[slot.0].last_identity),
            _ => decode(stored(cx.session.engine.broker().store(), &self.identity_key())?.as_ref()),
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
        let advanced = cx.session.engine.kernel().advance(&self.identity_key(), |stored| {
            let last = decode(stored)?;
            let next = step(last)?.filter(|next| Some(*next) != last);
            Ok((next.map(|next| Bytes::copy_from_slice(&next.to_be_bytes())), next.or(last)))
        });
        advanced.numbered()?
    }

    pub(super) fn next_identity(&self, cx: &mut Context<'_>, column: &TableColumn, rule: Identity) -> Result<Value> {
        let as_value = |value: Option<i128>| {
            let fitting = convert(number(value), IDENTITY_TYPE, column.ty).ok().filter(|value| !value.is_null());
            let message = || format!("The IDENTITY column '{}' has no more values of {}.", column.name, column.ty);
            fitting.ok_or_else(|| ErrorKind::ArithmeticOverflow.with(message()).with_effect(Effect::Transaction))
        };
        as_value(self.move_identity(cx, |last| {
            let next = Some(last.map_or(rule.seed.into(), |last| last.saturating_add(rule.increment.into())));
            as_value(next).map(|_| next)
        })?)
    }

    /// Counting goes on from a value that was given explicitly, if that is further along.
    pub(super) fn pass_identity(&self, cx: &mut Context<'_>, rule: Identity, given: &Value) -> Result<()> {
        let Some(given) = whole_number(given) else { return Ok(()) };
        let step = |last: Option<i128>| {
            let reached = last.unwrap_or(rule.seed.into());
            let is_further = if rule.increment > 0 { given >= reached } else { given <= reached };
            Ok(if is_further { Some(given) } else { last })
        };
        self.move_identity(cx, step).map(drop)
    }
}

fn stored(store: &Store, key: &Key) -> Result<Option<Bytes>> {
    store.get(key).numbered()
}

fn decode(stored: Option<&Bytes>) -> Result<Option<i128>> {
    let damaged = |_| ErrorKind::DamagedData.with("A stored identity value is damaged.");
    stored.map(|bytes| bytes[..].try_into().map(i128::from_be_bytes).map_err(damaged)).transpose()
}

fn counted_table(cx: &Context<'_>, arguments: &[Value]) -> Result<Option<(TableRef, Identity)>> {
    let Some(name) = arguments.first().and_then(Value::as_str).and_then(names::parse) else { return Ok(None) };
    let table = named_table(cx.session, cx.session.database.id, &name)?;
    let is_seen = |table: &TableRef| match table.home {
        super::storage::Home::Store(database, id) => cx.session.rights().sees_object(database, id),
        _ => true,
    };
    Ok(table.filter(is_seen).and_then(|table| table.definition.identity().map(|(_, rule)| (table, rule))))
}

/// `IDENT_CURRENT`
pub(crate) fn current(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let Some((table, rule)) = counted_table(cx, arguments)? else { return Ok(Value::Null) };
    Ok(number(table.storage(cx)?.last_identity(cx)?.or(Some(rule.seed.into()))))
}

/// `IDENT_SEED`
pub(crate) fn seed(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(number(counted_table(cx, arguments)?.map(|(_, rule)| rule.seed.into())))
}

/// `IDENT_INCR`
pub(crate) fn increment(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    Ok(number(counted_table(cx, arguments)?.map(|(_, rule)| rule.increment.into())))
}

/// `SET IDENTITY_INSERT`
pub(super) fn allow_explicit(cx: &mut Context<'_>, table: &TableRef, on: bool) -> Result<()> {
    if table.definition.identity().is_none() {
        return Err(ErrorKind::TableHasNoIdentity.with(format!("'{}' has no IDENTITY column.", table.name)));
    }
    let id = table.storage(cx)?.id;
    match cx.session.options.identity_insert {
        Some(other) if other != id && !on => {}
        Some(other) if other != id && other.exists(cx.session)? => {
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
        let serial = cx.session.engine.broker().kernel().serials().take(1).numbered()?;
        Ok(Uuid::from_u64_pair(rand::random(), serial.rotate_right(16)).into())
    })
    .drawing();
    Expr::SessionFunction(&FUNCTION, Vec::new())
}

pub(crate) fn misplaced_sequential_id() -> SqlError {
    ErrorKind::MisplacedSequentialId.with("NEWSEQUENTIALID() can only be the DEFAULT of a uniqueidentifier column.")
}
