//! KILL.

use std::sync::Arc;

use duologue_txn::catalog::Permission;
use duologue_values::{ErrorKind, Result};

use crate::query::binder::Binder;
use crate::state::State;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::Plan;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

/// With the number of a session.
pub(crate) struct Kill(pub i32);

impl Statement for Kill {
    fn effects(&self) -> Effects {
        Effects::NODE
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        demands.need_on_server(Permission::AlterAnyConnection);
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.0, async |number, cx| kill(cx.session, *number).await))
    }
}

/// Ends once the other session is gone, so that the next statement finds its database free of it.
async fn kill(session: &State, number: i32) -> Result<()> {
    if session.transaction_count() > 0 {
        return Err(ErrorKind::KillInTransaction.with("KILL cannot run inside a transaction."));
    }
    let Ok(number @ 1..=0x7FFF) = u16::try_from(number) else {
        return Err(ErrorKind::BadSessionNumber.with(format!("A session's number is from 1 to 32767, not {number}.")));
    };
    if number == session.id.number() {
        return Err(ErrorKind::KillOfOwnSession.with("A session cannot KILL itself."));
    }
    let roster = &session.node.roster;
    let victim =
        roster.find(number).ok_or_else(|| ErrorKind::UnknownSession.with(format!("There is no session {number}.")))?;
    tracing::info!(session = number, by = session.id.number(), "a session is ended by KILL");
    victim.kill();
    // A newcomer may have its number by the time that this wakes.
    roster.wait_until(|| roster.find(number).is_none_or(|present| !Arc::ptr_eq(&present, &victim))).await;
    Ok(())
}
