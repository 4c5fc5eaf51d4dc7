//! The transactions that the broker runs for itself: notifications, questions, sweeps, and stopping a poisoned queue.
//!
//! They meet the same refusals as a client's, and have nobody to report them to. This is the one place that decides
//! what then happens. What may pass is tried again, what has lost its point is dropped, and only a [`Fatal`] stops the node.

pub(crate) mod configuration;
mod letters;
mod queues;
pub(crate) mod subscribers;
pub(crate) mod sweep;
pub(crate) mod topics;

use std::sync::Arc;
use std::time::Duration;

use duologue_txn::Error as TxnError;
use duologue_txn::fatal::Result;

use crate::actors::{Chore, Node, Pending, queue, topic};
use crate::error::Error;
use crate::transaction::Transaction;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
enum Remedy {
    TryAgain,
    /// Someone else has done the chore, or dropped what it was for.
    Forget,
    GiveUp,
}

fn remedy(refusal: &Error) -> Remedy {
    match refusal {
        Error::Txn(TxnError::Deadlock | TxnError::LockTimeout | TxnError::DiskFull | TxnError::OutOfMemory) => {
            Remedy::TryAgain
        }
        Error::Txn(TxnError::Dropped(_)) | Error::UnknownHandle(_) | Error::WrongState { .. } => Remedy::Forget,
        _ => Remedy::GiveUp,
    }
}

pub(crate) fn start(node: &Arc<Node>, chore: Chore) {
    let shared = node.clone();
    node.spawn(async move {
        match chore {
            Chore::Sweep(scope, pending) => sweep::sweep(&shared, scope, pending).await,
            Chore::SwitchOffQueue { queue, failed, mut pending, actor } => {
                queues::switch_off(&shared, queue, failed, &mut pending).await?;
                actor.do_send(queue::Request::Stopped);
                Ok(())
            }
            Chore::PostActivationEvent(queue) => queues::post_activation(&shared, queue).await,
            Chore::AskConfigurationService(question) => configuration::pursue(question, &shared).await,
            Chore::ServeTopic { topic, errands, actor } => {
                topics::serve(&shared, topic, errands).await.map(|put_off| actor.do_send(topic::Request::Done(put_off)))
            }
            Chore::Resubscribe(database, id) => topics::resubscribe(&shared, database, id).await,
            Chore::CheckSubscriptions(database) => topics::check(&shared, database).await,
            Chore::TendSubscribers => subscribers::tend(&shared).await,
            Chore::TellListeners(listeners, elements) => {
                let tell =
                    async |transaction: &mut Transaction| transaction.tell_listeners(&listeners, &elements).await;
                run_chore(&shared, "posting a trace event", &mut Pending::default(), tell).await.map(drop)
            }
            Chore::TendLetters(database, wake) => letters::tend(&shared, database, &wake).await,
        }
    });
}

/// Commits what `attempt` does. `None` if that has come to nothing.
///
/// Whoever awaits `pending` is let go as soon as the chore has to wait, be it for a lock or to try again.
async fn run_chore<T>(
    node: &Arc<Node>,
    name: &'static str,
    pending: &mut Pending,
    mut attempt: impl AsyncFnMut(&mut Transaction) -> Result<T, Error>,
) -> Result<Option<T>> {
    let mut pause = FIRST_PAUSE;
    loop {
        node.kernel.check_open()?;
        let mut transaction = Transaction::for_chore(node.clone());
        transaction.set_lock_timeout(pending.is_awaited().then_some(Duration::ZERO));
        let outcome = match attempt(&mut transaction).await {
            Ok(outcome) => transaction.commit().await.map(|()| outcome),
            Err(refusal) => {
                transaction.rollback().await;
                Err(refusal)
            }
        };
        let refusal = match outcome {
            Ok(outcome) => return Ok(Some(outcome)),
            Err(Error::Txn(TxnError::Fatal(fatal))) => return Err(fatal),
            Err(refusal) => refusal,
        };
        *pending = Pending::default();
        match remedy(&refusal) {
            Remedy::TryAgain if matches!(refusal, Error::Txn(TxnError::LockTimeout)) => {}
            Remedy::TryAgain => {
                tracing::warn!(chore = name, reason = %refusal, "the broker's own work is put off");
                tokio::time::sleep(pause).await;
                pause = (2 * pause).min(LONGEST_PAUSE);
            }
            Remedy::Forget => return Ok(None),
            Remedy::GiveUp => {
                tracing::error!(chore = name, reason = %refusal, "the broker's own work is refused, and left undone");
                return Ok(None);
            }
        }
    }
}
