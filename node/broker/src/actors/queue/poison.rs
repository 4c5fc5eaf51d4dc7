//! What becomes of a message whose readers keep rolling back: its queue is switched off, or its group is parked.

use std::sync::Arc;
use std::time::Duration;

use actix::{ActorFutureExt, AsyncContext, Context, WrapFuture};
use duologue_store::Batch;

use super::{Answer, Queue};
use crate::catalog::{Definition, QueueEvent, QueueOptions};
use crate::chance::HashMap;
use crate::health::Parking;
use crate::keys::{self, Fields};
use crate::node::{Node, Pending};
use crate::record::Source;
use crate::{DatabaseId, Error, GroupId, Handle, ObjectId, Result, ServiceId, Transaction, record};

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
        let Some(options) = self.options().filter(|options| options.handles_poison) else { return };
        if options.parks() {
            let outcome = self.count_for_groups(&suspect, options.max_attempts);
            return self.node.stop_on_error(outcome);
        }
        self.attempts.of_queue += 1;
        if self.attempts.of_queue < options.max_attempts || self.is_stopping {
            return;
        }
        (self.attempts.of_queue, self.is_stopping) = (0, true);
        self.dismiss(None, || Answer::Stopped);
        let switching_off = switch_off(self.node.clone(), self.database, self.id, suspect, pending);
        context.spawn(switching_off.into_actor(self).map(|outcome, queue, context| {
            queue.is_stopping = false;
            // A dropped queue needs no stopping, and one that lost a deadlock will be found poisoned again.
            if !matches!(outcome, Err(Error::Dropped(_) | Error::Deadlock)) {
                queue.node.stop_on_error(outcome);
            }
            queue.look(context);
        }));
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

async fn switch_off(
    node: Arc<Node>,
    database: DatabaseId,
    id: ObjectId,
    suspect: Suspect,
    pending: Pending,
) -> Result<()> {
    let mut transaction = Transaction::new(node);
    transaction.set_lock_timeout(Some(Duration::ZERO));
    // The rollback that tipped the count waits to see the queue off, but not behind somebody's open DDL.
    let _pending = transaction.lock_queue(database, id).await.is_ok().then_some(pending);
    transaction.set_lock_timeout(None);
    let old = transaction.lock_queue(database, id).await?;
    let Suspect { handle, sequence, last_error, .. } = suspect;
    let transactions = match old.max_attempts {
        1 => "A transaction".to_owned(),
        count => format!("{count} transactions in a row"),
    };
    let reason = format!(
        "{transactions} received from it and rolled back, the last with message {sequence} of the \
         conversation {handle}. The last error: {}",
        last_error.as_deref().unwrap_or("none"),
    );
    let options = QueueOptions { is_enabled: false, disabled_reason: Some(reason.into()), ..old };
    transaction.alter_object(database, id, Definition::Queue(options)).await?;
    match transaction.post_event(database, id, QueueEvent::Disabled).await {
        // The queue must stop all the same.
        Err(Error::DiskFull) => {}
        outcome => outcome?,
    }
    let catalog = transaction.catalog();
    transaction.commit().await?;

    let database = catalog.database(database)?;
    tracing::warn!(
        database = ?database.name,
        queue = ?database.queue(id)?.0.name.name,
        conversation_handle = %handle,
        message_sequence_number = sequence,
        last_error = ?last_error.as_deref().unwrap_or("none"),
        "the queue is switched off: too many transactions in a row received from it and rolled back"
    );
    Ok(())
}
