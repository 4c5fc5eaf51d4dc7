//! Internal to Duologue: the bridge, which lets PostgreSQL's transactions send and receive. docs/postgresql.md is its manual.
//!
//! Applications write an outbox and read an inbox, through the functions in `sql/schema`. The bridge works in numbered
//! *rounds*, each of two transactions:
//!
//! 1. At the node, it carries out some rows of the outbox, receives from the queues, and stores a receipt for both.
//! 2. In PostgreSQL, it settles that receipt: it deletes those rows, and fills the inbox.
//!
//! Each side stores the round's number. If the node is one ahead, the bridge has stopped in between, and settles the stored
//! receipt. Any other difference means that a side has gone back. So nothing is kept to remove duplicates but one receipt.
//!
//! Read `relay` first. `postgres` and `node` are its two sides, and `round` is what passes between them.

mod activation;
mod error;
mod intake;
mod metrics;
mod node;
mod postgres;
mod relay;
mod round;

use std::convert::Infallible;
use std::net::TcpListener;
use std::time::Duration;

pub use error::Error;
pub use node::NodeLogin;
pub use postgres::{PostgresLogin, SCHEMA};

use crate::metrics::Metrics;
use crate::relay::Relay;

/// Between attempts to connect: the first and the longest.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];

pub struct Options {
    pub postgres: PostgresLogin,
    pub node: NodeLogin,
    pub services: Vec<String>,
    /// How many messages of a service may wait in PostgreSQL.
    pub inbox_limit: u32,
    /// The name of a function that is to be given each message.
    pub on_message: Option<String>,
    /// If the two sides are out of step, fail all dialogs rather than stop.
    pub starts_over: bool,
    pub metrics: Option<TcpListener>,
}

/// Outlasts any outage. It ends for a mistake that it finds before its first round, or if a side has gone back.
pub async fn run(mut options: Options) -> Result<Infallible, Error> {
    let metrics = Metrics::new();
    if let Some(listener) = options.metrics.take() {
        metrics.serve(listener, options.postgres.clone()).map_err(Error::Metrics)?;
    }
    let (mut has_worked, mut pause, mut last_error) = (false, PAUSES[0], String::new());
    loop {
        let rounds = metrics.rounds.get();
        let Err(error) = async {
            let relay = Relay::join(&options, &metrics, has_worked).await?;
            let activation = activation::prepare(&options).await?;
            has_worked = true;
            tracing::info!(services = ?options.services, "the bridge is at work");
            metrics.is_working.set(1);
            tokio::select! { ended = relay.run() => ended, ended = activation => ended }
        }
        .await;
        metrics.is_working.set(0);
        if matches!(error, Error::OutOfStep(_)) || (!has_worked && error.is_mistake()) {
            return Err(error);
        }
        options.starts_over &= !has_worked;
        if metrics.rounds.get() > rounds {
            (pause, last_error) = (PAUSES[0], String::new());
        }
        if std::mem::replace(&mut last_error, error.to_string()) != last_error {
            tracing::warn!(error = ?last_error, "the bridge is interrupted, and tries again");
        }
        tokio::time::sleep(pause).await;
        pause = (2 * pause).min(PAUSES[1]);
    }
}
