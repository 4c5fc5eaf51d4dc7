//! END CONVERSATIONS WHERE.

use std::time::Duration;

use duologue_broker::{Endpoint, Error};
use duologue_tsql::ast::Condition;
use duologue_txn::Serial;
use duologue_values::Result;

use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::output::DoneKind;
use crate::query::binder::Binder;
use crate::query::binder::scope::{Qualifier, Scope};
use crate::query::context::Context;
use crate::query::expr::predicate::Predicate;
use crate::statements::plan::Completion;
use crate::system::views::broker::conversations::{endpoint_fields, endpoint_row};

/// Outside a transaction it commits after so many.
const ENDPOINTS_PER_STEP: usize = 256;

pub(crate) struct EndWhere {
    condition: Predicate,
    cleans_up: bool,
    /// Each step chooses from a new snapshot, whose records are still at hand when it comes to end them. That is safe if
    /// no EndDialog of an earlier step can change the choice, and no subquery has to agree with it.
    renews_snapshot: bool,
}

pub(super) fn bind_end_where(binder: &mut Binder<'_>, condition: &Condition, cleans_up: bool) -> Result<EndWhere> {
    let mut fields = endpoint_fields();
    Qualifier::alias("conversation_endpoints").apply(&mut fields);
    let condition = binder.in_scope(Scope::new(fields), |binder| binder.predicate(condition))?.0;
    Ok(EndWhere { condition, cleans_up, renews_snapshot: cleans_up && !binder.has_subqueries() })
}

impl EndWhere {
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let catalog = cx.session.catalog();
        let (database, mut count) = (catalog.database(cx.session.database.id).numbered()?, 0);
        let mut step = Vec::new();
        let end = cx.inspect(database.id).end_of_serials().numbered()?;
        let mut endpoints = cx.inspect(database.id).endpoints_within(Serial(0)..end);
        while let Some(endpoint) = endpoints.next().transpose().numbered()? {
            let rest = Serial(endpoint.identity.serial.0 + 1)..end;
            if self.chooses(cx, database, &endpoint).await? {
                step.push(endpoint);
            }
            if step.len() == ENDPOINTS_PER_STEP {
                count += self.end_all(cx, database, std::mem::take(&mut step)).await?;
                commit_step(cx).await?;
                if self.renews_snapshot {
                    endpoints = cx.session.transaction().inspect(database.id).endpoints_within(rest);
                }
            }
            cx.pause().await?;
        }
        count += self.end_all(cx, database, step).await?;
        Ok(Completion::Rows(DoneKind::Delete, count))
    }

    /// Those whose groups are in use come last, since the step is committed before it waits for one.
    async fn end_all(&self, cx: &mut Context<'_>, database: &Database, mut step: Vec<Endpoint>) -> Result<u64> {
        let (transaction, mut count) = (cx.transaction(), 0);
        transaction.lock_free_groups(database.id, step.iter().map(Endpoint::group)).await.numbered()?;
        step.sort_by_key(|endpoint| !transaction.holds_group((database.id, endpoint.group())));
        for endpoint in &step {
            count += u64::from(self.end(cx, database, endpoint).await?);
        }
        Ok(count)
    }

    async fn chooses(&self, cx: &mut Context<'_>, database: &Database, endpoint: &Endpoint) -> Result<bool> {
        Ok((self.cleans_up || !endpoint.is_ended())
            && cx.eval(&self.condition, &endpoint_row(database, endpoint)).await? == Some(true))
    }

    /// False if a statement has used the endpoint since it was chosen, and it is gone or no longer fits.
    async fn end(&self, cx: &mut Context<'_>, database: &Database, chosen: &Endpoint) -> Result<bool> {
        let (handle, transaction) = (chosen.identity.handle, cx.transaction());
        transaction.set_lock_timeout(Some(Duration::ZERO));
        let mut locked = transaction.lock_endpoint(database.id, handle).await;
        if matches!(locked, Err(Error::Txn(duologue_txn::Error::LockTimeout))) {
            // It does not wait with the locks of a step in hand.
            commit_step(cx).await?;
            locked = cx.transaction().lock_endpoint(database.id, handle).await;
        }
        let endpoint = match locked {
            Err(Error::UnknownHandle(_)) => return Ok(false),
            locked => locked.numbered()?,
        };
        if endpoint.was_used_since(chosen) && !self.chooses(cx, database, &endpoint).await? {
            return Ok(false);
        }
        let ended = match self.cleans_up {
            true => cx.transaction().clean_up_conversation(database.id, handle).await,
            false => cx.transaction().end_conversation(database.id, handle, None).await,
        };
        match ended {
            Err(Error::UnknownHandle(_)) => Ok(false),
            ended => ended.numbered().map(|()| true),
        }
    }
}

async fn commit_step(cx: &mut Context<'_>) -> Result<()> {
    if cx.session.transaction_count() == 0 { cx.session.finish_statement().await } else { Ok(()) }
}
