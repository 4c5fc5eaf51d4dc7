//! Stops a queue whose readers keep rolling back.

use std::sync::Arc;
use std::time::Duration;

use actix::{ActorFutureExt, AsyncContext, Context, WrapFuture};

use super::{Answer, Queue};
use crate::catalog::{Definition, QueueEvent, QueueOptions};
use crate::node::{Node, Pending};
use crate::{DatabaseId, Error, Handle, ObjectId, Result, Transaction};

/// What is known of a transaction that received from a queue and rolled back.
pub(crate) struct Suspect {
    /// The first message that it received.
    pub handle: Handle,
    pub sequence: i64,
    pub last_error: Option<Arc<str>>,
}

impl Queue {
    pub(super) fn count_rollback(&mut self, suspect: Suspect, pending: Pending, context: &mut Context<Self>) {
        let counts = self.options().is_some_and(|options| options.stops_on_poison);
        if !counts || !self.line.count_outcome(false) || self.is_stopping {
            return;
        }
        self.is_stopping = true;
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
    let options = QueueOptions { is_enabled: false, ..transaction.lock_queue(database, id).await? };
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
        conversation_handle = %suspect.handle,
        message_sequence_number = suspect.sequence,
        last_error = ?suspect.last_error.as_deref().unwrap_or("none"),
        "the queue is switched off: five transactions in a row received from it and rolled back"
    );
    Ok(())
}
