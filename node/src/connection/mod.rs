//! A session for the commands that run T-SQL, on a node in this process or on a server.

mod embedded;
mod remote;
mod target;

use std::future::pending;
use std::io;

use anyhow::Result;
pub use duologue_tds::client::Event;
pub use embedded::Embedded;
pub use remote::Remote;
pub use target::{Target, Work};

/// Takes what a batch reports. An error stops the batch.
pub type Listener<'a> = &'a mut dyn FnMut(Event) -> io::Result<()>;

pub trait Connection {
    fn database(&self) -> &str;

    fn in_transaction(&self) -> bool;

    /// As [`Connection::execute`], but cancels the batch once `stop` is ready. The session goes on.
    async fn execute_until(
        &mut self,
        batch: &str,
        listener: Listener<'_>,
        stop: impl Future<Output = ()>,
    ) -> Result<()>;

    /// Runs one batch to its end. The listener hears of nothing before it is durable.
    ///
    /// A statement that fails is an [`Event`]. An `Err` means that the session or the listener is lost.
    async fn execute(&mut self, batch: &str, listener: Listener<'_>) -> Result<()> {
        self.execute_until(batch, listener, pending()).await
    }
}
