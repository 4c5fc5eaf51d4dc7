//! The functions that tell of the triggers that are running.

use duologue_txn::names::same_name;
use duologue_values::{Result, Value};

use crate::query::context::Context;

/// `COLUMNS_UPDATED()`: a bit for each column id, the first in the lowest bit of the first byte.
pub(super) fn columns_updated(cx: &Context<'_>, _: &[Value]) -> Result<Value> {
    let Some(firing) = &cx.frame.firing else { return Ok(Value::Null) };
    let length = if firing.written.is_empty() { 0 } else { usize::from(firing.table.last_column.0).div_ceil(8) };
    let mut bits = vec![0u8; length];
    for position in firing.written.iter().map(|id| usize::from(*id) - 1) {
        bits[position / 8] |= 1 << (position % 8);
    }
    Ok(Value::Binary(bits.into()))
}

/// `TRIGGER_NESTLEVEL([object_id [, type, category]])`
pub(super) fn nest_level(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    if arguments.iter().any(Value::is_null) {
        return Ok(Value::Null);
    }
    let id = arguments.first().and_then(Value::as_int).filter(|id| *id != 0);
    let fits =
        |place: usize, own: &str| arguments.get(place).and_then(Value::as_str).is_none_or(|text| same_name(text, own));
    let running = std::iter::successors(cx.frame.firing.as_deref(), |firing| firing.outer.as_deref());
    let counted = running.filter(|firing| {
        id.is_none_or(|id| id == i64::from(firing.trigger.1.0))
            && fits(1, if firing.is_instead_of { "IOT" } else { "AFTER" })
            && fits(2, "DML")
    });
    Ok(Value::Int(counted.count() as i64))
}
