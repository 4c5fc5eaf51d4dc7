//! The Timers actor: one for each database. It sleeps until the first entry of the index of what falls due, and wakes
//! that entry's group. It keeps nothing but its place in the index, so a million timers cost it no memory.

use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use duologue_store::{Batch, Direction, prefix_end};

use super::group::{self, Event};
use crate::dialog::{Alarm, Outbound};
use crate::fatal::Result;
use crate::keys::{self, Fields, Space};
use crate::node::{Node, Pending};
use crate::record::Source;
use crate::{DatabaseId, Handle, Timestamp};

const ENTRIES_PER_STEP: usize = 256;
/// The index is in wall-clock time and sleep is not, so a clock that has been set is noticed within this.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// An entry for this time has been committed.
pub(crate) struct Scheduled(pub Timestamp);

impl actix::Message for Scheduled {
    type Result = ();
}

pub(crate) struct Timers {
    node: Arc<Node>,
    database: DatabaseId,
    /// No entry is earlier. Seeking from here passes over no deleted ones.
    next: Option<Timestamp>,
    sleep: Option<SpawnHandle>,
}

impl Actor for Timers {
    type Context = Context<Self>;
}

impl Handler<Scheduled> for Timers {
    type Result = ();

    fn handle(&mut self, Scheduled(due): Scheduled, context: &mut Context<Self>) {
        if self.next.is_none_or(|next| due < next) {
            self.next = Some(due);
            self.sleep(context);
        }
    }
}

impl Timers {
    pub fn new(node: Arc<Node>, database: DatabaseId) -> Self {
        Self { node, database, next: None, sleep: None }
    }

    fn sleep(&mut self, context: &mut Context<Self>) {
        self.sleep.take().map(|old| context.cancel_future(old));
        if let Some(next) = self.next.filter(|_| !self.node.is_closed()) {
            self.sleep = Some(context.run_later(next.since(self.node.now()).min(LONGEST_SLEEP), Self::wake));
        }
    }

    fn wake(&mut self, context: &mut Context<Self>) {
        self.sleep = None;
        let (pending, rung) = Pending::awaited();
        let outcome = self.ring(&pending);
        self.node.stop_if(outcome);
        // The groups delete the entries, and must have done so before the index is read again.
        context.wait(rung.into_actor(self).map(|(), this, context| this.sleep(context)));
    }

    fn ring(&mut self, pending: &Pending) -> Result<()> {
        let Some(from) = self.next.take() else { return Ok(()) };
        let (start, end) = (keys::due_from(self.database, from), prefix_end(&keys::space(self.database, Space::Due)));
        let end = end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let now = self.node.now();
        for (count, entry) in
            self.node.store.snapshot().range(Bound::Included(&start), end, Direction::Forward).enumerate()
        {
            let (key, _) = entry?;
            let mut fields = Fields::of(&key);
            let (due, handle, alarm) =
                (Timestamp(fields.number()?), Handle(fields.guid()?), Alarm::from_code(fields.byte()?)?);
            if due > now || count == ENTRIES_PER_STEP {
                self.next = Some(due);
                break;
            }
            if let Some(outbound) = self.node.store.record::<Outbound>(&keys::outbound(self.database, handle))? {
                let update = group::Request::Update { handle, event: Event::Due(alarm, due), pending: pending.clone() };
                self.node.group((self.database, outbound.group)).tell(update);
            } else {
                let mut orphan = Batch::new();
                orphan.delete(key);
                self.node.commit(orphan)?;
            }
        }
        Ok(())
    }
}
