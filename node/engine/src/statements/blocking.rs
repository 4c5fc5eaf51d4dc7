//! Work on files, which an arbiter must not wait for.

use duologue_values::Result;

use crate::catalog::errors::Numbered;

/// For work that blocks, and that a cancel should not wait for.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(duologue_txn::Fatal::Stopped).numbered())
}
