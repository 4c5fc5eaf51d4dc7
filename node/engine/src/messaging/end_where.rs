//! END CONVERSATIONS WHERE.

use std::time::Duration;

use duologue_broker::catalog::Database;
use duologue_broker::{Endpoint, Error};
use duologue_tsql::ast::Condition;
use duologue_values::Result;

use super::Numbered;
use super::views::{endpoint_fields, endpoint_row};
use crate::DoneKind;
use crate::binder::{Binder, Qualifier, Scope};
use crate::expr::Predicate;
use crate::run::Context;
use crate::security::Right;
use crate::statement::Completion;

/// Outside a transaction it commits after so many.
const ENDPOINTS_PER_STEP: u64 = 256;

pub(crate) struct EndWhere {
    condition: Predicate,
    cleans_up: bool,
}

impl Binder<'_> {
    pub(super) fn end_where(&mut self, condition: &Condition, cleans_up: bool) -> Result<EndWhere> {
        self.need(self.database, Right::DbOwner, "run END CONVERSATIONS");
        let mut fields = endpoint_fields();
        Qualifier::alias("conversation_endpoints").apply(&mut fields);
        Ok(EndWhere {
            condition: self.in_scope(Scope::new(fields), |binder| binder.predicate(condition))?.0,
            cleans_up,
        })
    }
}

impl EndWhere {
    /// It chooses from one snapshot, so the EndDialogs of its own steps do not change what it ends.
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let catalog = cx.session.catalog();
        let (database, mut count) = (catalog.database(cx.session.database.id).numbered()?, 0);
        for endpoint in cx.inspect(database.id).endpoints() {
            let endpoint = endpoint.numbered()?;
            if self.chooses(cx, database, &endpoint).await? && self.end(cx, database, &endpoint).await? {
                count += 1;
                if count % ENDPOINTS_PER_STEP == 0 {
                    commit_step(cx).await?;
                }
            }
            cx.pause().await?;
        }
        Ok(Completion::Rows(DoneKind::Delete, count))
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
        if matches!(locked, Err(Error::LockTimeout)) {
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
