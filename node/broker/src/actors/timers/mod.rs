//! The Timers actor: one for each database. It sleeps until the first entry of the index of what falls due, and wakes
//! that entry's group. It keeps nothing but its place in the index, so a million timers cost it no memory.

mod schedule;

use std::sync::Arc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, Timestamp};

use super::group::{self, Event};
use super::{Node, Pending};
use schedule::{Ringing, Schedule};

/// An entry for this time has been committed.
pub(crate) struct Scheduled(pub Timestamp);

impl actix::Message for Scheduled {
    type Result = ();
}

pub(crate) struct Timers {
    node: Arc<Node>,
    database: DatabaseId,
    schedule: Schedule,
    sleep: Option<SpawnHandle>,
}

impl Actor for Timers {
    type Context = Context<Self>;
}

impl Handler<Scheduled> for Timers {
    type Result = ();

    fn handle(&mut self, Scheduled(due): Scheduled, context: &mut Context<Self>) {
        if self.schedule.add(due) {
            self.sleep(context);
        }
    }
}

impl Timers {
    pub fn new(node: Arc<Node>, database: DatabaseId) -> Self {
        Self { node, database, schedule: Schedule::new(database), sleep: None }
    }

    fn sleep(&mut self, context: &mut Context<Self>) {
        self.sleep.take().map(|old| context.cancel_future(old));
        self.sleep = self.schedule.sleep(self.node.now()).map(|time| context.run_later(time, Self::wake));
    }

    fn wake(&mut self, context: &mut Context<Self>) {
        self.sleep = None;
        let (pending, rung) = Pending::awaited();
        let outcome = self.ring(&pending);
        self.node.kernel.stop_if(outcome);
        // The groups delete the entries, and must have done so before the index is read again.
        context.wait(rung.into_actor(self).map(|(), this, context| this.sleep(context)));
    }

    fn ring(&mut self, pending: &Pending) -> Result<()> {
        let (orphans, ringing) = self.schedule.ring(&self.node.store.snapshot(), self.node.now())?;
        for Ringing { group, handle, alarm, due } in ringing {
            let update = group::Request::Update { handle, event: Event::Due(alarm, due), pending: pending.clone() };
            self.node.group((self.database, group)).tell(update);
        }
        if !orphans.is_empty() {
            self.node.kernel.commit(orphans)?;
        }
        Ok(())
    }
}
