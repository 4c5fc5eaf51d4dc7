//! Who a session's client is, and the values that it has left with the session.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use duologue_broker::TraceParent;
use duologue_values::{Calendar, ErrorKind, Result, SqlError, SqlType, Text, Value, convert, convert_with_style};
use uuid::Uuid;

use crate::catalog::variables::assign;
use crate::request::{Argument, Connection};

const CONTEXT_INFO: SqlType = SqlType::Binary(128);

/// `SESSION_CONTEXT` gives this in place of `sql_variant`.
pub(crate) const CONTEXT_VALUE: SqlType = SqlType::nvarchar(4000);

/// Of all keys and values together.
const MAX_CONTEXT_BYTES: usize = 1 << 20;

/// As the client described itself at login.
#[derive(Clone, Default)]
pub(crate) struct Client {
    pub host: Text,
    pub application: Text,
    /// With its id, if it speaks TDS.
    pub connection: Option<Arc<(Uuid, Connection)>>,
}

/// `CONTEXT_INFO` and `SESSION_CONTEXT`. No rollback undoes them.
#[derive(Default)]
pub(crate) struct ClientContext {
    pub info: Option<Bytes>,
    entries: HashMap<Box<str>, ContextValue>,
    bytes: usize,
    /// The value of the key `traceparent`, if it is one.
    pub trace: Option<TraceParent>,
}

struct ContextValue {
    value: Option<Text>,
    is_read_only: bool,
}

impl ClientContext {
    pub fn set_info(&mut self, value: Value, ty: SqlType) -> Result<()> {
        let invalid = || ErrorKind::BadContextInfo.with("SET CONTEXT_INFO takes a binary value that is not NULL.");
        let value = assign(value, ty, CONTEXT_INFO).map_err(|_| invalid())?;
        self.info = Some(value.as_binary().cloned().ok_or_else(invalid)?);
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<Text> {
        self.entries.get(key)?.value.clone()
    }

    pub fn set(&mut self, key: &str, value: Option<Text>, is_read_only: bool) -> Result<()> {
        let old = self.entries.get(key);
        if old.is_some_and(|old| old.is_read_only) {
            return Err(ErrorKind::ContextKeyReadOnly.with(format!("The session context's key '{key}' is read-only.")));
        }
        let trace = if key == "traceparent" { value.as_ref().and_then(|text| text.parse().ok()) } else { self.trace };
        let entry = ContextValue { value, is_read_only };
        let size = |entry: &ContextValue| {
            size_of::<ContextValue>() + key.len() + entry.value.as_ref().map_or(0, |text| text.len())
        };
        let others = self.bytes - old.map_or(0, size);
        if entry.value.is_none() && !is_read_only {
            self.entries.remove(key);
            self.bytes = others;
        } else if others + size(&entry) <= MAX_CONTEXT_BYTES {
            self.bytes = others + size(&entry);
            self.entries.insert(key.into(), entry);
        } else {
            return Err(ErrorKind::ContextFull.with("A session's context holds at most 1 MiB."));
        }
        self.trace = trace;
        Ok(())
    }
}

/// Makes an argument the text from which a cast gives its value back.
pub(crate) fn pass_as_variant(argument: &mut Argument) -> Result<()> {
    let (Some(value), ty) = (argument.value.take(), argument.ty) else { return Ok(()) };
    let (value, ty) = match &value {
        Value::Variant(variant) => (variant.value.clone(), variant.ty),
        Value::Null if ty == SqlType::Variant => (value, SqlType::Null),
        _ => (value, ty),
    };
    let text = match value {
        Value::Binary(_) | Value::Xml(_) => {
            return Err(SqlError::unsupported(format_args!("a value of type {} in the session context", ty.name())));
        }
        Value::Text(_) => value,
        Value::Float(number) => format!("{number:e}").into(),
        Value::Money(_) => convert_with_style(value, ty, CONTEXT_VALUE, Some(2))?,
        // Under such a DATEFORMAT, only this style is read back with the month before the day.
        _ if ty.is_legacy_datetime() && Calendar::current().order.has_day_first() => {
            convert_with_style(value, ty, CONTEXT_VALUE, Some(126))?
        }
        _ if ty.is_temporal() => convert_with_style(value, ty, CONTEXT_VALUE, Some(121))?,
        _ => convert(value, ty, CONTEXT_VALUE)?,
    };
    if text.as_str().is_some_and(|text| text.encode_utf16().nth(4000).is_some()) {
        return Err(ErrorKind::BadSystemArgument.with("A value in the session context has at most 4000 characters."));
    }
    (argument.value, argument.ty) = (Some(text), CONTEXT_VALUE);
    Ok(())
}
