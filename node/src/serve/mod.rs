//! `duologue serve`

mod clients;
mod cluster;
mod credentials;
mod files;
mod listen;
mod member;
mod ruler;
pub mod settings;
mod signals;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clients::Claimed;
use directories::ProjectDirs;
use duologue_replica::Roster;
use duologue_store::Options;
use duologue_transport::{Identity, ListenerStatus, Network, PeerAddress};
use files::Connections;
pub use listen::{reachable, resolve};
use signals::Hangups;
use tls::TlsArgs;
use tokio::sync::oneshot;

use crate::logging::Logging;
use crate::memory;
use crate::node::LocalNode;
use crate::process::{Exit, StopSignals};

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

    #[command(flatten)]
    cluster: cluster::ClusterArgs,

    /// Where the console, the JSON API and the metrics are (TCP)
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:4080", value_parser = resolve)]
    http: SocketAddr,

    /// Be one of a replica set with these members, each NAME or NAME=HOST:PORT. NAME is that of its certificate, and
    /// the address is NAME:4023 (UDP) by default
    #[arg(long, value_name = "LIST")]
    members: Option<Roster>,
    /// Where this member listens for the others (UDP) [default: every interface, at the port of its entry in --members]
    #[arg(long, value_name = "HOST:PORT", value_parser = resolve)]
    members_listen: Option<SocketAddr>,
    /// Where the other members send SQL clients while this one leads [default: its HOST in --members, and the port of --sql]
    #[arg(long, value_name = "HOST:PORT", value_parser = |text: &str| PeerAddress::parse_one(text, 1433))]
    advertise_sql: Option<(String, u16)>,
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
        self.check_members()?;
        self.cluster.token()?;
        self.members.as_ref().map(|roster| member::identify(self, roster)).transpose()?;
        self.tls.check_files()
    }

    /// Not left to clap, since some may be flags and others in the configuration file.
    fn check_members(&self) -> Result<()> {
        let is_for_a_set = self.members_listen.is_some() || self.advertise_sql.is_some();
        ensure!(self.members.is_some() || !is_for_a_set, "--members-listen and --advertise-sql need --members");
        Ok(())
    }
}

pub async fn serve(args: Args) -> Result<Exit> {
    let (mut signals, hangups) = (StopSignals::catch()?, Hangups::catch()?);
    args.check_members()?;
    args.cluster.token()?;
    signals::enforce_stops()?;
    let connections = files::connections(args.arbiters.get(), args.members.is_some())?;
    let options = Options::within(memory::set_budget(args.memory)?, u64::from(args.disk_reserve) << 20);
    let data = args.data.clone().map_or_else(default_data_directory, Ok)?;
    let stop = async {
        tokio::select! {
            _ = signals.received() => {}
            () = stdin_closed(), if args.stop_with_stdin => {}
        }
    };
    let process = Process { args: &args, data: &data, options, connections, hangups };
    match &args.members {
        Some(roster) => member::serve(process, roster, stop).await?,
        None => serve_alone(process, stop).await?,
    }
    tracing::info!("stopped");
    Ok(Exit::Success)
}

/// What a lone node and a member of a set both start from.
struct Process<'a> {
    args: &'a Args,
    data: &'a Path,
    options: Options,
    connections: Connections,
    hangups: Hangups,
}

fn default_data_directory() -> Result<PathBuf> {
    let folders = ProjectDirs::from("", "", "duologue").context("this user has no home folder: give --data")?;
    Ok(folders.data_local_dir().to_owned())
}

async fn serve_alone(process: Process<'_>, stop: impl Future<Output = ()>) -> Result<()> {
    let Process { args, data, options, connections, hangups } = process;
    let (node, transport) = LocalNode::open(data, args.certs.as_deref(), args.quic, args.arbiters, options).await?;
    let serve_clients = async {
        // A taken port ends the start before a password is generated, and no client gets in before there is one.
        let (engine, ports) = (node.engine(), Claimed::new(args, data)?);
        args.cluster.join(engine).await?;
        credentials::establish(engine, data, args.sa_password_file.as_deref(), args.reset_password).await?;
        let listeners = ports.listen()?;
        let front = listeners.front.clone();
        args.cluster.serve(engine, &front, args.certs.as_deref().map(Identity::load).transpose()?, || None).await;
        let serving = listeners.serve(engine.clone().into(), engine.broker().arbiters(), connections)?;
        let quic = match transport.listener() {
            ListenerStatus::At(address) => address.to_string(),
            ListenerStatus::WaitingFor(address) => format!("none: the endpoint's address {address} cannot be used yet"),
            ListenerStatus::Stopped => "none: the endpoint is stopped".to_owned(),
        };
        front.announce(&format!("QUIC   {quic}"));
        tokio::select! {
            failed = serving => failed,
            () = hangups.reload_certificates(&front.tls, &transport) => Ok(()),
        }
    };
    node.supervise(async {
        tokio::select! {
            biased;
            failed = serve_clients => failed,
            () = stop => Ok(()),
        }
    })
    .await?;
    transport.close();
    node.close()
}

async fn stdin_closed() {
    let (open, closed) = oneshot::channel::<()>();
    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        drop(open);
    });
    closed.await.ok();
}
