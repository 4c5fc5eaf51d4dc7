//! `duologue ping`

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use duologue_tds::client::Client;

use crate::process::Exit;
use crate::serve::{ADDRESS_FILE, reachable, resolve};

const PATIENCE: Duration = Duration::from_secs(4);

/// Ask whether a node serves, without logging in
///
/// The exit code is 1 if it does not, which suits a container's health check.
#[derive(clap::Args)]
pub struct Args {
    /// The node's SQL address [default: that of the node in DUOLOGUE_DATA, or DUOLOGUE_SQL, or 127.0.0.1:1433]
    #[arg(value_name = "HOST:PORT")]
    server: Option<String>,
}

/// A health check has the node's variables, but not its flags.
fn address_of_own_node() -> Option<String> {
    let noted =
        env::var_os("DUOLOGUE_DATA").and_then(|data| fs::read_to_string(Path::new(&data).join(ADDRESS_FILE)).ok());
    let address = noted.filter(|address| !address.is_empty()).or_else(|| env::var("DUOLOGUE_SQL").ok())?;
    Some(resolve(&address).map_or(address, |address| reachable(address).to_string()))
}

pub async fn ping(Args { server }: Args) -> Result<Exit> {
    let server = server.or_else(address_of_own_node).unwrap_or_else(|| "127.0.0.1:1433".to_owned());
    let (verdict, exit) = match tokio::time::timeout(PATIENCE, Client::ping(&server)).await {
        Ok(Ok(())) => ("answers".to_owned(), Exit::Success),
        Ok(Err(error)) => (format!("does not answer: {error}"), Exit::Failed),
        Err(_) => (format!("does not answer in {} s", PATIENCE.as_secs()), Exit::Failed),
    };
    writeln!(io::stdout(), "{server} {verdict}")?;
    Ok(exit)
}
