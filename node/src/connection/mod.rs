//! A session for the commands that run T-SQL, on a node in this process or on a server.

mod embedded;
mod remote;
mod server;
mod target;

use std::future::pending;
use std::io;

use anyhow::{Result, anyhow};
pub use duologue_tds::client::Event;
use duologue_values::Value;
pub use embedded::Embedded;
pub use remote::Remote;
pub use server::{AccessArgs, Server};
pub use target::{Target, Work, in_session};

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

    /// The rows of all of a batch's results. A statement that fails is an `Err`.
    async fn rows(&mut self, batch: &str) -> Result<Vec<Vec<Value>>> {
        let (mut rows, mut failure) = (Vec::new(), None);
        let mut listener = |event| {
            match event {
                Event::Row(row) => rows.push(row),
                Event::Error(error) => _ = failure.get_or_insert(error),
                _ => {}
            }
            Ok(())
        };
        self.execute(batch, &mut listener).await?;
        failure.map_or(Ok(rows), |error| Err(anyhow!("error {}: {}", error.number, error.message)))
    }
}

pub fn literal(text: &str) -> String {
    format!("N'{}'", text.replace('\'', "''"))
}
