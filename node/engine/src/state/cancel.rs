//! Cancelling a request from outside its session.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use duologue_governor::Account;
use futures_util::task::AtomicWaker;

/// Stops the request that a session is running, at its next wait or check. It works from any thread.
///
/// The running statement is undone and the rest of the request is skipped; an explicit transaction stays open. A
/// cancel between two requests has no effect.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<Signal>);

#[derive(Debug, Default)]
struct Signal {
    account: Account,
    waker: AtomicWaker,
}

impl Canceller {
    pub fn cancel(&self) {
        self.0.account.cancel();
        self.0.waker.wake();
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.account.is_cancelled()
    }

    /// The session's. What is allocated for its requests outside the engine should be charged to it too.
    pub fn account(&self) -> &Account {
        &self.0.account
    }

    /// Runs `work`, or drops it where it waits and gives `None`. Work that never waits pays nothing for this.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let mut waited = false;
        poll_fn(|task| {
            if waited && self.is_cancelled() {
                return Poll::Ready(None);
            }
            if let Poll::Ready(result) = work.as_mut().poll(task) {
                return Poll::Ready(Some(result));
            }
            waited = true;
            self.0.waker.register(task.waker());
            if self.is_cancelled() { Poll::Ready(None) } else { Poll::Pending }
        })
        .await
    }
}
