//! GET_TRANSMISSION_STATUS.

use duologue_broker::Handle;
use duologue_tsql::ast;
use duologue_values::{Result, SqlType};

use crate::catalog::errors::Numbered;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::typed::{Shape, Typed};
use crate::query::{Cursor, Next, Relation, Rows};
use crate::system::dialog_rights::{Act, authorize_on};
use crate::system::views::broker::conversations::{STATUS, status_text};

/// It asks an actor, so it waits as a subquery does.
pub(super) fn bind(binder: &mut Binder<'_>, handle: &ast::Expr) -> Result<Typed> {
    let handle = binder.expr(handle)?.implicitly(SqlType::UniqueIdentifier)?;
    Ok(Typed { expr: binder.awaited(Box::new(TransmissionStatus), vec![handle]), shape: Shape::new(STATUS) })
}

struct TransmissionStatus;

impl Relation for TransmissionStatus {
    fn open<'p>(&'p self, _: &mut Context<'_>) -> Result<Rows<'p>> {
        Ok(Box::new(AskingStatus { has_answered: false }))
    }
}

struct AskingStatus {
    has_answered: bool,
}

impl Cursor for AskingStatus {
    fn next<'a>(&'a mut self, cx: &'a mut Context<'_>) -> Next<'a> {
        Box::pin(async move {
            let handle = cx.eval(&Expr::Outer(0), &[]).await?.as_guid();
            let Some(handle) = handle.filter(|_| !std::mem::replace(&mut self.has_answered, true)) else {
                return Ok(None);
            };
            if authorize_on(cx, Handle(handle), Act::Converse).is_err() {
                return Ok(Some(vec![status_text(None)]));
            }
            let status = cx.inspect(cx.session.database.id).transmission_status(Handle(handle)).await.numbered()?;
            Ok(Some(vec![status_text(status)]))
        })
    }
}
