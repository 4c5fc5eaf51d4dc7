//! `duologue bridge`

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result};
use duologue_bridge::{NodeLogin, Options, PostgresLogin, SCHEMA};

use crate::connection::AccessArgs;
use crate::logging::Logging;
use crate::password;
use crate::process::{Exit, StopSignals};

/// Let a PostgreSQL database send and receive inside its own transactions
#[derive(clap::Args)]
pub struct Args {
    /// The database, as postgres://USER@HOST/NAME. Its password is PGPASSWORD, unless the URL has one
    #[arg(
        long,
        value_name = "URL",
        env = "DUOLOGUE_POSTGRES",
        hide_env_values = true,
        required_unless_present = "print_schema"
    )]
    postgres: Option<String>,
    /// The node, or the members of a replica set with commas between them
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', required_unless_present = "print_schema")]
    server: Vec<String>,
    #[command(flatten)]
    access: AccessArgs,
    /// The node's database
    #[arg(long, short, value_name = "NAME", required_unless_present = "print_schema")]
    database: Option<String>,
    /// A service of that database which PostgreSQL is to serve. Give it once for each
    #[arg(long, value_name = "NAME", required_unless_present = "print_schema")]
    service: Vec<String>,
    /// Call this function, which takes a duologue.message, in the transaction that receives each message
    #[arg(long, value_name = "FUNCTION")]
    on_message: Option<String>,
    /// How many messages of a service may wait in PostgreSQL. Any more wait in the node
    #[arg(long, value_name = "COUNT", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    inbox_limit: u32,
    /// Serve /metrics on this address
    #[arg(long, value_name = "IP:PORT")]
    metrics: Option<SocketAddr>,
    /// If either side has gone back to a backup, fail all dialogs of the services and go on
    #[arg(long)]
    start_over: bool,
    /// Print the script that installs or upgrades the schema duologue, and do nothing else
    #[arg(long)]
    print_schema: bool,
    #[command(flatten)]
    pub logging: Logging,
}

pub async fn bridge(mut args: Args) -> Result<Exit> {
    let (false, Some(url), Some(database)) = (args.print_schema, args.postgres, args.database) else {
        io::stdout().write_all(SCHEMA.as_bytes())?;
        return Ok(Exit::Success);
    };
    let postgres = PostgresLogin::new(&url, password::from_environment("PGPASSWORD")?)?;
    let first = args.access.to(&args.server[0])?;
    let servers = args
        .server
        .into_iter()
        .map(|address| args.access.beside(&first, address).map(|server| (server.address, server.trust)));
    let servers = servers.collect::<Result<_>>()?;
    args.service.sort();
    args.service.dedup();
    let options = Options {
        postgres,
        node: NodeLogin { servers, login: first.login, password: first.password, database },
        services: args.service,
        inbox_limit: args.inbox_limit,
        on_message: args.on_message,
        starts_over: args.start_over,
        metrics: args.metrics.map(TcpListener::bind).transpose().context("cannot listen at --metrics")?,
    };
    let mut signals = StopSignals::catch()?;
    // It can be stopped at any moment.
    tokio::select! {
        Err(error) = duologue_bridge::run(options) => Err(error.into()),
        _ = signals.received() => Ok(Exit::Success),
    }
}
