//! The transactions that the broker runs for itself: notifications, questions, sweeps, and stopping a poisoned queue.
//!
//! They meet the same refusals as a client's, and have nobody to report them to. This is the one place that decides
//! what then happens. What may pass is tried again, what has lost its point is dropped, and only a [`Fatal`] stops the node.

use std::sync::Arc;
use std::time::Duration;

use duologue_governor::Fiber;

use crate::fatal::Result;
use crate::node::{Node, Pending};
use crate::{Error, Fatal, Transaction};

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
        Error::Deadlock | Error::LockTimeout | Error::DiskFull | Error::OutOfMemory => Remedy::TryAgain,
        Error::Dropped(_) | Error::UnknownHandle(_) | Error::WrongState { .. } => Remedy::Forget,
        _ => Remedy::GiveUp,
    }
}

impl Node {
    /// Runs `work` beside the actors of this arbiter.
    pub fn spawn(self: &Arc<Self>, work: impl Future<Output = Result<()>> + 'static) {
        let node = self.clone();
        actix_rt::spawn(Fiber::new(Box::pin(async move { node.stop_if(work.await) })));
    }

    /// Commits what `attempt` does. `None` if that has come to nothing.
    ///
    /// Whoever awaits `pending` is let go as soon as the chore has to wait, be it for a lock or to try again.
    pub async fn chore<T>(
        self: &Arc<Self>,
        name: &'static str,
        pending: &mut Pending,
        mut attempt: impl AsyncFnMut(&mut Transaction) -> Result<T, Error>,
    ) -> Result<Option<T>> {
        let mut pause = FIRST_PAUSE;
        while !self.is_closed() {
            let mut transaction = Transaction::for_chore(self.clone());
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
                Err(Error::Fatal(fatal)) => return Err(fatal),
                Err(refusal) => refusal,
            };
            *pending = Pending::default();
            match remedy(&refusal) {
                Remedy::TryAgain if matches!(refusal, Error::LockTimeout) => {}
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
        Err(Fatal::Stopped)
    }
}
