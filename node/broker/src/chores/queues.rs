//! What a queue has done for it: switching it off for a poison message, and calling a reader from outside.

use std::sync::Arc;

use duologue_txn::fatal::Result;

use super::run_chore;
use crate::actors::queue::FailedReceive;
use crate::actors::{Node, Pending, QueueKey};
use crate::catalog::{Definition, QueueEvent, QueueOptions};
use crate::transaction::Transaction;

/// The rollback that tipped the count waits to see the queue off, but not behind somebody's open DDL.
pub(super) async fn switch_off(
    node: &Arc<Node>,
    (database, id): QueueKey,
    failed: FailedReceive,
    pending: &mut Pending,
) -> Result<()> {
    let FailedReceive { handle, sequence, last_error, .. } = failed;
    let last_error = last_error.as_deref().unwrap_or("none");
    let attempt = async |transaction: &mut Transaction| {
        let old = transaction.lock_queue(database, id).await?;
        let transactions = match old.max_attempts {
            1 => "A transaction".to_owned(),
            count => format!("{count} transactions in a row"),
        };
        // The console reads the message and the conversation out of it.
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
    let Some((database, queue)) = run_chore(node, "switching off a poisoned queue", pending, attempt).await? else {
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

pub(super) async fn post_activation(node: &Arc<Node>, (database, queue): QueueKey) -> Result<()> {
    let post =
        async |transaction: &mut Transaction| transaction.post_event(database, queue, QueueEvent::Activation).await;
    run_chore(node, "posting a QUEUE_ACTIVATION event", &mut Pending::default(), post).await.map(drop)
}
