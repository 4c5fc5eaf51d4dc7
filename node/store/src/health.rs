//! Whether the store still works, and the signal that its waiters sleep on.

use std::sync::OnceLock;

use tokio::sync::Notify;

use crate::error::StoreError;

#[derive(Default)]
pub(crate) struct Health {
    failure: OnceLock<StoreError>,
    failed: Notify,
    /// Signalled after a sync or a large commit, as maintenance makes room, on failure and on close.
    pub progress: Notify,
}

impl Health {
    pub fn check(&self) -> Result<(), StoreError> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Passes `result` on, and poisons the store if it is an error that may have harmed it.
    /// There is no retry: after a failed fsync the kernel may have dropped the pages, and a second fsync would report
    /// success without them.
    pub fn watch<T>(&self, result: Result<T, StoreError>) -> Result<T, StoreError> {
        if let Err(error) = &result
            && !matches!(error, StoreError::Closed | StoreError::Full { .. } | StoreError::Interrupted(_))
            && self.failure.set(error.clone()).is_ok()
        {
            tracing::error!(%error, "the store has failed and takes no more commits");
            self.failed.notify_waiters();
            self.progress.notify_waiters();
        }
        result
    }

    pub async fn failure(&self) -> StoreError {
        loop {
            let failed = self.failed.notified();
            match self.check() {
                Ok(()) => failed.await,
                Err(failure) => return failure,
            }
        }
    }
}
