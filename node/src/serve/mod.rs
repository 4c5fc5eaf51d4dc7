//! `duologue serve`

mod credentials;
mod files;
mod listen;
pub mod settings;
mod signals;
mod tls;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use directories::ProjectDirs;
use duologue_engine::{Engine, VERSION};
use duologue_store::Options;
use duologue_tds::TlsPolicy;
use duologue_transport::{Identity, ListenerStatus, Network, Transport};
use tokio::sync::oneshot;

use crate::logging::Logging;
use crate::memory;
use crate::node::{LocalNode, OWN_CERTS};
use crate::password::USER;
use crate::process::{Exit, StopSignals};
use files::Connections;
use listen::Port;
pub use listen::{reachable, resolve};
use signals::Hangups;
use tls::TlsArgs;

/// How the line begins that says that the node serves. Nothing is written to stdout after it.
pub const READY: &str = "Ready.";

/// The file, inside the data directory, that tells `ping` where SQL clients connect.
pub const ADDRESS_FILE: &str = "sql-address";

/// Run a node
///
/// The first start takes the password of the login `sa` from DUOLOGUE_SA_PASSWORD, or generates one. That is shown
/// once on a terminal, and otherwise written to the file `sa-password` in the data directory.
#[derive(clap::Args)]
pub struct Args {
    /// A TOML file whose keys are these flags. A flag counts before its variable, and that before the file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// The data directory [default: `duologue` in the user's data folder, such as ~/.local/share]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,

    /// This node's folder from `duologue certs` [default: a certificate of its own, which no other node trusts]
    #[arg(long, value_name = "DIR")]
    certs: Option<PathBuf>,

    /// Where SQL Server drivers connect (TCP)
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:1433", value_parser = resolve)]
    sql: SocketAddr,

    #[command(flatten)]
    tls: TlsArgs,

    /// Where other nodes connect (UDP), unless CREATE ENDPOINT has said otherwise
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:4022", value_parser = resolve)]
    quic: SocketAddr,

    /// Where the console, the JSON API and the metrics are (TCP)
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:4080", value_parser = resolve)]
    http: SocketAddr,

    /// The threads that run sessions and actors. More than one pays only with several busy databases
    #[arg(long, value_name = "COUNT", default_value = "1")]
    arbiters: NonZeroU16,

    /// The memory that the node may use [default: half of its control group's, or of the machine's]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(i64::from(memory::LEAST_MIB)..))]
    memory: Option<u32>,

    /// With less free space than this on its disk, the node takes no new data
    #[arg(long, value_name = "MIB", default_value = "256")]
    disk_reserve: u32,

    #[command(flatten)]
    pub logging: Logging,

    /// Where a first start finds the password of `sa`, unless DUOLOGUE_SA_PASSWORD is set
    #[arg(long, value_name = "FILE")]
    sa_password_file: Option<PathBuf>,

    /// Replace the password of `sa`, as on a first start
    #[arg(long)]
    reset_password: bool,

    /// Stop when standard input closes, so that the node cannot outlive the program that started it
    #[arg(long)]
    stop_with_stdin: bool,
}

impl Args {
    /// Finds what would stop a start, without touching a port or the data.
    pub fn check(&self) -> Result<()> {
        ensure!(self.sql != self.http || self.sql.port() == 0, "sql and http cannot both be {}", self.sql);
        ensure!(!self.data.as_deref().is_some_and(Path::is_file), "data names a file, and not a folder");
        self.sa_password_file.as_deref().map(credentials::read_file).transpose()?;
        self.certs.as_deref().map(Identity::load).transpose()?;
        self.tls.check_files()
    }
}

pub async fn serve(args: Args) -> Result<Exit> {
    let (mut signals, hangups) = (StopSignals::catch()?, Hangups::catch()?);
    signals::enforce_stops()?;
    let connections = files::connections(args.arbiters.get())?;
    let options = Options::within(memory::set_budget(args.memory)?, u64::from(args.disk_reserve) << 20);
    let data = args.data.clone().map_or_else(default_data_directory, Ok)?;
    let (node, transport) = LocalNode::open(&data, args.certs.as_deref(), args.quic, args.arbiters, options).await?;
    node.supervise(async {
        tokio::select! {
            biased;
            failed = serve_clients(&args, node.engine(), &data, &transport, connections, hangups) => failed,
            _ = signals.received() => Ok(()),
            () = stdin_closed(), if args.stop_with_stdin => Ok(()),
        }
    })
    .await?;
    transport.close();
    node.close()?;
    tracing::info!("stopped");
    Ok(Exit::Success)
}

fn default_data_directory() -> Result<PathBuf> {
    let folders = ProjectDirs::from("", "", "duologue").context("this user has no home folder: give --data")?;
    Ok(folders.data_local_dir().to_owned())
}

/// Ends only with an error.
async fn serve_clients(
    args: &Args,
    engine: &Engine,
    data: &Path,
    transport: &Transport,
    connections: Connections,
    hangups: Hangups,
) -> Result<()> {
    let certs = args.certs.clone().unwrap_or_else(|| data.join(OWN_CERTS));
    let tls = args.tls.load(args.sql, &certs)?;
    // A taken port ends the start before a password is generated, and no client gets in before there is one.
    let (sql, http) = (Port::claim("--sql", args.sql)?, Port::claim("--http", args.http)?);
    credentials::establish(engine, data, args.sa_password_file.as_deref(), args.reset_password).await?;
    let (http, sql) = (http.listen()?, sql.listen()?);
    let is_https = args.tls.covers_http(args.http);
    let url = format!("{}://{}", if is_https { "https" } else { "http" }, http.local_addr()?);
    let addresses = Addresses { sql: sql.local_addr()?, quic: transport.listener(), http: url };
    if let Err(error) = std::fs::write(data.join(ADDRESS_FILE), reachable(addresses.sql).to_string()) {
        tracing::warn!(%error, "cannot note the SQL address for `duologue ping`");
    }
    let options = duologue_http::Options {
        tls: is_https.then(|| tls.plain_config()),
        data: data.to_owned(),
        connections: connections.http,
    };
    let http = duologue_http::serve(http.into_std()?, engine.clone(), options)?;
    if !args.sql.ip().to_canonical().is_loopback() && args.tls.policy(args.sql) == TlsPolicy::Optional {
        tracing::warn!(address = %addresses.sql, "SQL connections need not be encrypted: keep this port on a trusted network");
    }
    // A node serves whether or not anyone reads this.
    io::stdout().write_all(banner(data, &addresses, &args.tls.describe(args.sql, &certs)).as_bytes()).ok();
    tokio::select! {
        _ = duologue_tds::serve(sql, engine.clone(), connections.sql, tls.clone()) => {}
        () = hangups.reload_certificates(&tls, transport) => {}
        ended = http => ended.context("the HTTP listener has failed")?,
    }
    bail!("a listener has stopped")
}

struct Addresses {
    sql: SocketAddr,
    quic: ListenerStatus,
    http: String,
}

fn banner(data: &Path, Addresses { sql, quic, http }: &Addresses, tls: &str) -> String {
    let (data, server) = (data.display(), reachable(*sql));
    let (host, port) = (server.ip(), server.port());
    let quic = match quic {
        ListenerStatus::At(address) => address.to_string(),
        ListenerStatus::WaitingFor(address) => format!("none: the endpoint's address {address} cannot be used yet"),
        ListenerStatus::Stopped => "none: the endpoint is stopped".to_owned(),
    };
    format!(
        "\
{VERSION}
  Data   {data}
  SQL    {sql}
  TLS    {tls}
  QUIC   {quic}
  HTTP   {http}

Run a script:       duologue run --server {server} FILE
Connection string:  Server={host},{port};User Id={USER};Password=...;TrustServerCertificate=True

{READY} Ctrl-C stops the node.
"
    )
}

async fn stdin_closed() {
    let (open, closed) = oneshot::channel::<()>();
    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        drop(open);
    });
    closed.await.ok();
}
