//! Waiting for a condition.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

/// How long anything may take. It is generous, since it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(90);

const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Repeats `attempt` until it succeeds. Once [`PATIENCE`] has passed, the last error says what was still wrong.
pub async fn wait_for<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    let mut last_error = anyhow!("the first attempt did not end");
    while Instant::now() < deadline {
        let began = Instant::now();
        match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last_error = error,
            Err(_) => break,
        }
        // A costly attempt must leave the node time for the work that is waited for.
        sleep(RETRY_INTERVAL + began.elapsed() * 2).await;
    }
    Err(last_error).context(format!("waited in vain for {what}"))
}
