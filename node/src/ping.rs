//! `duologue ping`

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use duologue_tds::client::Client;

use crate::process::Exit;

const PATIENCE: Duration = Duration::from_secs(4);

/// Ask whether a node serves, without logging in
///
/// The exit code is 1 if it does not, which suits a container's health check.
#[derive(clap::Args)]
pub struct Args {
    /// The node's SQL address
    #[arg(value_name = "HOST:PORT", default_value = "127.0.0.1:1433")]
    server: String,
}

pub async fn ping(Args { server }: Args) -> Result<Exit> {
    let (verdict, exit) = match tokio::time::timeout(PATIENCE, Client::ping(&server)).await {
        Ok(Ok(())) => ("answers".to_owned(), Exit::Success),
        Ok(Err(error)) => (format!("does not answer: {error}"), Exit::Failed),
        Err(_) => (format!("does not answer in {} s", PATIENCE.as_secs()), Exit::Failed),
    };
    writeln!(io::stdout(), "{server} {verdict}")?;
    Ok(exit)
}
