//! `duologue replicas`

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use duologue_replica::{Recovery, Seat};
use duologue_store::{FORMAT_VERSION, Folder, Options, Store};
use duologue_tds::client::{Client, ClientError};
use duologue_txn::{Kernel, Timestamp};
use duologue_values::{Value, counted};
use tokio::time::{Instant, sleep};

use crate::backup::doubts::{Dialogs, report};
use crate::connection::{AccessArgs, Server, literal};
use crate::memory;
use crate::print::text::one_line;
use crate::process::Exit;

const HANDOVER_PATIENCE: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(50);

/// List the members of a replica set, or change them
///
/// Any member will do for --server. Without a command it lists them, and the exit code is 1 if one is not connected.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    set: Set,
}

#[derive(clap::Args)]
#[command(mut_args(|flag| flag.global(true)))]
struct Set {
    /// A member's SQL address [default: 127.0.0.1:1433]
    #[arg(long, value_name = "HOST:PORT")]
    server: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a member. Start it with an empty folder and the new list; it gets a vote once it has caught up
    Add {
        /// NAME or NAME=HOST:PORT, as in --members
        member: Seat,
    },
    /// Take a member out. If it still runs, it stops
    Remove { name: String },
    /// Have this member lead
    Lead { name: String },
    /// After a majority is lost for good, make a new set from one member's folder. The others must never run again
    Recover {
        /// The folder, which no node may be serving
        #[arg(long, value_name = "DIR")]
        data: PathBuf,
        /// What becomes of the dialogs with other nodes
        #[arg(long, value_name = "HOW", default_value = "check")]
        dialogs: Dialogs,
    },
}

struct Member {
    name: String,
    role: String,
    is_connected: bool,
    lag_bytes: i64,
    version: String,
    address: String,
    tolerated_failures: u64,
}

pub async fn replicas(Args { command, set }: Args) -> Result<Exit> {
    if let Some(Command::Recover { data, dialogs }) = command {
        return recover(data, dialogs).await;
    }
    let server = set.access.to(set.server.as_deref().unwrap_or("127.0.0.1:1433"))?;
    let mut client = server.connect(None).await?;
    match &command {
        Some(Command::Add { member }) => order(&mut client, "add_replica", &member.to_string()).await?,
        Some(Command::Lead { name }) => client = hand_over(&server, client, name).await?,
        Some(Command::Remove { name }) => {
            let members = members(&mut client).await?;
            let successor =
                members.iter().filter(|it| it.role == "follower" && it.is_connected).min_by_key(|it| it.lag_bytes);
            if let Some(successor) =
                successor.filter(|_| members.iter().any(|it| it.role == "leader" && it.name == *name))
            {
                client = hand_over(&server, client, &successor.name).await?;
            }
            order(&mut client, "remove_replica", name).await?;
        }
        Some(Command::Recover { .. }) | None => {}
    }
    let members = members(&mut client).await?;
    list(&members)?;
    Ok(if command.is_some() || members.iter().all(|member| member.is_connected) { Exit::Success } else { Exit::Failed })
}

async fn order(client: &mut Client, procedure: &str, member: &str) -> Result<()> {
    client.query(&format!("EXEC duologue.{procedure} {}", literal(member))).await.map(drop).map_err(explain)
}

fn explain(error: ClientError) -> anyhow::Error {
    match error {
        ClientError::Server(error) => anyhow!("{}", error.message),
        lost => anyhow!("the connection was lost, so look at the members before you try again: {lost}"),
    }
}

/// Gives a session on the new leader, once that has heard the others.
async fn hand_over(server: &Server, mut client: Client, name: &str) -> Result<Client> {
    let connected = |members: &[Member]| members.iter().filter(|member| member.is_connected).count();
    let connected_before = connected(&members(&mut client).await?);
    order(&mut client, "hand_over", name).await?;
    let deadline = Instant::now() + HANDOVER_PATIENCE;
    loop {
        let is_late = Instant::now() > deadline;
        match members(&mut client).await {
            Ok(now)
                if now.iter().any(|it| it.role == "leader" && it.name == name)
                    && (is_late || connected(&now) >= connected_before) =>
            {
                return Ok(client);
            }
            _ if is_late => bail!("{name} has not taken over in {} s", HANDOVER_PATIENCE.as_secs()),
            Ok(_) => {}
            Err(_) => client = server.connect(None).await.unwrap_or(client),
        }
        sleep(GLANCE).await;
    }
}

async fn members(client: &mut Client) -> Result<Vec<Member>> {
    let columns = "name, role, CAST(is_connected AS int), lag_bytes, version, address, tolerated_failures";
    let rows =
        client.query(&format!("SELECT {columns} FROM duologue.replicas ORDER BY name")).await.map_err(explain)?;
    let member = |row: Vec<Value>| {
        let (text, number) = (
            |at: usize| one_line(row[at].as_str().unwrap_or("-")).to_string(),
            |at: usize| row[at].as_int().unwrap_or(0),
        );
        let (is_connected, tolerated_failures) = (number(2) == 1, number(6).unsigned_abs());
        Member {
            name: text(0),
            role: text(1),
            is_connected,
            lag_bytes: number(3),
            version: text(4),
            address: text(5),
            tolerated_failures,
        }
    };
    let members: Vec<_> = rows.into_iter().map(member).collect();
    members.first().context("the node is no replica set: `duologue serve --members` makes it one")?;
    Ok(members)
}

fn list(members: &[Member]) -> io::Result<()> {
    let (mut out, width) = (io::stdout(), members.iter().map(|it| it.name.len()).fold("MEMBER".len(), usize::max));
    writeln!(out, "{:width$}  ROLE      CONNECTED  {:>12}  VERSION  ADDRESS", "MEMBER", "LAG (BYTES)")?;
    for Member { name, role, is_connected, lag_bytes, version, address, .. } in members {
        let connected = if *is_connected { "yes" } else { "no" };
        writeln!(out, "{name:width$}  {role:8}  {connected:9}  {lag_bytes:>12}  {version:7}  {address}")?;
    }
    match members[0].tolerated_failures {
        0 => writeln!(out, "The set is unprotected: it stops serving if one more of its voters fails."),
        spare => writeln!(out, "The set can lose {} and go on serving.", counted(spare, "member")),
    }
}

async fn recover(data: PathBuf, dialogs: Dialogs) -> Result<Exit> {
    Store::require(&data)?;
    if Folder::card_in(&data).is_none() {
        Store::open(&data, Options::default())?.close()?;
        bail!("{} belongs to no replica set, so it can be served as it is", data.display());
    }
    let options = Options::within(memory::set_budget(None)?, Options::default().reserve_bytes);
    let Folder::Member(member) = Folder::open(&data, options)? else {
        bail!("{} has just left its set", data.display())
    };
    let recovery = Recovery::begin(member, FORMAT_VERSION).await?;
    let (name, roster) = (recovery.name.clone(), recovery.roster.clone());
    let settle = async |store: Store| {
        actix_rt::spawn(store.clone().run_syncer());
        // Nothing says how long ago the member last heard its leader.
        dialogs.settle(Kernel::open(store), Timestamp(0)).await
    };
    let doubts = recovery.finish(settle).await?;
    writeln!(
        io::stdout(),
        "{} has all that {name} had, and has left its set.\nStarted with --members {roster}, or any other list, it founds a new \
         set and serves at once. Start the other members with empty folders.",
        data.display()
    )?;
    report(doubts)?;
    Ok(Exit::Success)
}
