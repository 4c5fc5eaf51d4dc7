//! A session for the commands that run T-SQL, on a node in this process or on a server.

mod embedded;
mod remote;

use std::io;

use anyhow::Result;
pub use duologue_tds::client::Event;
pub use embedded::Embedded;
pub use remote::Remote;

/// Takes what a batch reports. An error stops the batch.
pub type Listener<'a> = &'a mut dyn FnMut(Event) -> io::Result<()>;

pub trait Connection {
    /// Runs one batch to its end. The listener hears of nothing before it is durable.
    ///
    /// A statement that fails is an [`Event`]. An `Err` means that the session or the listener is lost.
    async fn execute(&mut self, batch: &str, listener: Listener<'_>) -> Result<()>;
}
