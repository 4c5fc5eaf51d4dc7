//! `sp_set_session_context`.

use duologue_values::{ErrorKind, Result, Value};

use super::work::Work;
use crate::query::context::Context;

pub(super) const SET: Work = Work::Native {
    parameters: "@key sysname, @value nvarchar(4000), @read_only bit = 0",
    body: |cx, arguments| Box::pin(async move { set(cx, &arguments) }),
};

fn set(cx: &mut Context<'_>, arguments: &[Value]) -> Result<i32> {
    let key = arguments[0].as_str().filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| ErrorKind::BadSystemArgument.with("sp_set_session_context needs a key."))?;
    cx.session.client_context.set(key, arguments[1].as_text().cloned(), arguments[2] == Value::Bit(true)).map(|()| 0)
}
