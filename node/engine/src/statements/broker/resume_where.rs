//! RESUME CONVERSATION GROUPS WHERE.

use duologue_broker::Error;
use duologue_tsql::ast::Condition;
use duologue_values::Result;

use crate::catalog::errors::Numbered;
use crate::output::DoneKind;
use crate::query::binder::Binder;
use crate::query::binder::scope::{Qualifier, Scope};
use crate::query::context::Context;
use crate::query::expr::predicate::Predicate;
use crate::statements::plan::Completion;
use crate::system::views::broker::set_aside::{parked_fields, parked_row};

pub(super) fn bind_resume_where(binder: &mut Binder<'_>, condition: &Condition) -> Result<Predicate> {
    let mut fields = parked_fields();
    Qualifier::alias("parked_groups").apply(&mut fields);
    Ok(binder.in_scope(Scope::new(fields), |binder| binder.predicate(condition))?.0)
}

/// It acts on the groups of the queues that the caller may receive from.
pub(super) async fn resume_where(condition: &Predicate, cx: &mut Context<'_>) -> Result<Completion> {
    let (rights, mut count) = (cx.session.rights(), 0);
    let database = rights.catalog.database(cx.session.database.id).numbered()?;
    let may_receive = rights.sees_conversations(database, true);
    for parked in cx.transaction().inspect(database.id).parked_groups() {
        let parked = parked.numbered()?;
        cx.pause().await?;
        let Some(row) = parked_row(database, &rights, &parked).filter(|_| may_receive(parked.service)) else {
            continue;
        };
        if cx.eval(condition, &row).await? == Some(true) {
            match cx.transaction().resume_group(database.id, parked.group).await {
                // Its last conversation has been ended meanwhile.
                Err(Error::UnknownGroup(_)) => {}
                resumed => count += resumed.numbered().map(|()| 1)?,
            }
        }
    }
    Ok(Completion::Rows(DoneKind::Update, count))
}
