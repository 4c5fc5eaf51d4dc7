//! What becomes of a message whose readers keep rolling back: its queue is switched off, or its group is parked.

use std::sync::Arc;

use actix::{AsyncContext, Context};
use duologue_store::Batch;

use super::{Answer, Queue, Request};
use crate::actors::QueueKey;
use crate::catalog::{Definition, FIRST_USER_ID, QueueEvent, QueueOptions};
use crate::chance::HashMap;
use crate::fatal::Result;
use crate::health::Parking;
use crate::keys::{self, Fields};
use crate::node::{Node, Pending};
use crate::record::Source;
use crate::{GroupId, Handle, ServiceId, Transaction, record};

/// Counts of groups that have gone are dropped when there are this many, and each time that their number has doubled.
const COUNTS_KEPT: usize = 4096;

/// What is known of a transaction that received from a queue and rolled back.
pub(crate) struct Suspect {
    /// The first message that it received.
    pub handle: Handle,
    pub sequence: i64,
    /// Those that it received from, if the queue parks.
    pub groups: Vec<(GroupId, ServiceId)>,
    pub last_error: Option<Arc<str>>,
}

/// The rollbacks in a row.
#[derive(Default)]
pub(super) struct Attempts {
    pub of_queue: u32,
    pub of_groups: HashMap<GroupId, u32>,
}

impl Queue {
    pub(super) fn count_rollback(&mut self, suspect: Suspect, pending: Pending, context: &mut Context<Self>) {
        // A built-in queue cannot be altered, so nobody could switch it on again.
        let Some(options) = self.options().filter(|options| options.handles_poison && self.id.0 >= FIRST_USER_ID)
        else {
            return;
        };
        if options.parks() {
            let outcome = self.count_for_groups(&suspect, options.max_attempts);
            return self.node.stop_if(outcome);
        }
        self.attempts.of_queue += 1;
        if self.attempts.of_queue < options.max_attempts || self.is_stopping {
            return;
        }
        (self.attempts.of_queue, self.is_stopping) = (0, true);
        self.dismiss(None, || Answer::Stopped);
        let (node, key, actor) = (self.node.clone(), (self.database, self.id), context.address());
        self.node.spawn(async move {
            let mut pending = pending;
            switch_off(&node, key, suspect, &mut pending).await?;
            actor.do_send(Request::Stopped);
            Ok(())
        });
    }

    pub(super) fn load_parked(&mut self, service: ServiceId) -> Result<()> {
        for row in self.node.store.snapshot().prefix(&keys::service_parked(self.database, service)) {
            let key = row?.0;
            let mut fields = Fields::of(&key);
            self.line.park(GroupId(fields.int().and(fields.guid())?), service);
        }
        Ok(())
    }

    fn count_for_groups(&mut self, suspect: &Suspect, max_attempts: u32) -> Result<()> {
        let counts = &mut self.attempts.of_groups;
        if counts.len() >= COUNTS_KEPT && counts.len().is_power_of_two() {
            counts.retain(|group, _| self.line.is_on_offer(*group));
        }
        for &(group, service) in &suspect.groups {
            let key = keys::parked(self.database, service, group);
            let parked = self.line.is_parked(group).then(|| self.node.store.record::<Parking>(&key));
            let parked = parked.transpose()?.flatten();
            let counted = self.attempts.of_groups.remove(&group).unwrap_or(0);
            let attempts = parked.as_ref().map_or(counted, |parked| parked.attempts).saturating_add(1);
            if attempts < max_attempts && parked.is_none() {
                self.attempts.of_groups.insert(group, attempts);
                continue;
            }
            let mut last_error = suspect.last_error.clone();
            let since = match parked {
                Some(parked) => {
                    last_error = last_error.or(parked.last_error);
                    parked.since
                }
                None => {
                    let (database, queue) = (self.database.0, self.id.0);
                    tracing::warn!(database, queue, %group, attempts, ?last_error, "a conversation group is parked");
                    self.node.now()
                }
            };
            let mut batch = Batch::new();
            batch.put(key, record::encode(&Parking { attempts, last_error, since }));
            self.node.commit(batch)?;
            self.line.park(group, service);
        }
        Ok(())
    }
}

/// The rollback that tipped the count waits to see the queue off, but not behind somebody's open DDL.
async fn switch_off(node: &Arc<Node>, (database, id): QueueKey, suspect: Suspect, pending: &mut Pending) -> Result<()> {
    let Suspect { handle, sequence, last_error, .. } = suspect;
    let last_error = last_error.as_deref().unwrap_or("none");
    let attempt = async |transaction: &mut Transaction| {
        let old = transaction.lock_queue(database, id).await?;
        let transactions = match old.max_attempts {
            1 => "A transaction".to_owned(),
            count => format!("{count} transactions in a row"),
        };
        let reason = format!(
            "{transactions} received from it and rolled back, the last with message {sequence} of the \
             conversation {handle}. The last error: {last_error}"
        );
        let options = QueueOptions { is_enabled: false, disabled_reason: Some(reason.into()), ..old };
        transaction.alter_object(database, id, Definition::Queue(options)).await?;
        transaction.post_event(database, id, QueueEvent::Disabled).await?;
        let database = transaction.catalog().database(database)?.clone();
        Ok((database.name.clone(), database.queue(id)?.0.name.name.clone()))
    };
    let Some((database, queue)) = node.chore("switching off a poisoned queue", pending, attempt).await? else {
        return Ok(());
    };
    tracing::warn!(
        ?database,
        ?queue,
        conversation_handle = %handle,
        message_sequence_number = sequence,
        ?last_error,
        "the queue is switched off: too many transactions in a row received from it and rolled back"
    );
    Ok(())
}
