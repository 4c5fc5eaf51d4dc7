//! `duologue invite` and `duologue nodes`

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, ensure};
use duologue_tds::client::{Client, ClientError};
use duologue_transport::{NodeName, PeerAddress};
use duologue_values::Value;

use crate::connection::{AccessArgs, Server, literal};
use crate::print::text::one_line;
use crate::process::Exit;

/// Print a token with which one more node can join this one's cluster
///
/// The token is for `duologue serve --join`. It serves once, within an hour. The first invitation makes the node the
/// first of a new cluster. It needs a `sysadmin`.
#[derive(clap::Args)]
pub struct InviteArgs {
    /// The name that the new node is to have
    name: NodeName,

    /// Where the new node reaches this one (UDP) [default: as it advertises or listens, or the host of --server]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<PeerAddress>,

    #[command(flatten)]
    node: Node,
}

/// List the members of a joined cluster, or remove one
///
/// Without a command it lists them, and the exit code is 1 if one cannot be reached.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    node: Node,
}

#[derive(clap::Args)]
#[command(mut_args(|flag| { let is_flag = !flag.is_positional(); flag.global(is_flag) }))]
struct Node {
    /// A node's SQL address [default: 127.0.0.1:1433]
    #[arg(long, value_name = "HOST:PORT")]
    server: Option<String>,

    #[command(flatten)]
    access: AccessArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Revoke a member everywhere, or withdraw its token. --server must be the first node
    Remove { name: NodeName },
    /// Give the node at --server a new key now, and retire its former one
    Renew,
}

impl Node {
    fn server(&self) -> Result<Server> {
        self.access.to(self.server.as_deref().unwrap_or("127.0.0.1:1433"))
    }
}

async fn query(client: &mut Client, batch: &str) -> Result<Vec<Vec<Value>>> {
    client.query(batch).await.map_err(|error| match error {
        ClientError::Server(error) => anyhow!("{}", error.message),
        lost => anyhow!("the connection was lost: {lost}"),
    })
}

/// Gives the token, and the address that it has.
pub async fn new_token(server: &Server, name: &str, address: Option<PeerAddress>) -> Result<[String; 2]> {
    let address = address.map_or("NULL".to_owned(), |address| literal(&address.to_string()));
    let batch = format!("EXEC duologue.invite {}, {address}, {}", literal(name), literal(server.host()));
    let row = query(&mut server.connect(None).await?, &batch).await?.pop().context("the node has given no token")?;
    Ok([0, 1].map(|place| one_line(row.get(place).and_then(Value::as_str).unwrap_or_default())))
}

pub async fn invite(InviteArgs { name, address, node }: InviteArgs) -> Result<Exit> {
    let [token, address] = new_token(&node.server()?, name.as_str(), address).await?;
    writeln!(io::stdout(), "{token}")?;
    writeln!(
        io::stderr(),
        "Start {name} with `duologue serve --join TOKEN` within an hour. It will dial UDP {address}."
    )?;
    Ok(Exit::Success)
}

pub async fn nodes(Args { command, node }: Args) -> Result<Exit> {
    let mut client = node.server()?.connect(None).await?;
    let (batch, report) = match command {
        Some(Command::Remove { name }) => {
            (format!("EXEC duologue.remove_node {}", literal(name.as_str())), format!("removed {name}"))
        }
        Some(Command::Renew) => ("EXEC duologue.renew_certificate".to_owned(), "renewed".to_owned()),
        None => return list(&mut client).await,
    };
    query(&mut client, &batch).await?;
    writeln!(io::stdout(), "{report}")?;
    Ok(Exit::Success)
}

async fn list(client: &mut Client) -> Result<Exit> {
    let columns = "name, IIF(is_first = 1, 'first', 'member'), IIF(is_reachable = 1, 'yes', 'no'), CONCAT(services, ''), \
        ISNULL(REPLACE(version, 'Duologue ', ''), '-'), ISNULL(address, '-'), problem";
    let rows = query(client, &format!("SELECT {columns} FROM duologue.nodes ORDER BY is_first DESC, name")).await?;
    ensure!(!rows.is_empty(), "the node is in no joined cluster: `duologue invite` begins one");
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().filter_map(Value::as_str).map(one_line).collect()).collect();
    let (mut out, width) = (io::stdout(), rows.iter().map(|row| row[0].len()).fold("NODE".len(), usize::max));
    writeln!(out, "{:width$}  ROLE    REACHABLE  SERVICES  VERSION  ADDRESS", "NODE")?;
    for row in &rows {
        writeln!(out, "{:width$}  {:6}  {:9}  {:>8}  {:7}  {}", row[0], row[1], row[2], row[3], row[4], row[5])?;
    }
    let mut exit = Exit::Success;
    for (name, problem) in rows.iter().filter_map(|row| row.first().zip(row.get(6))) {
        writeln!(out, "{name} cannot be reached: {problem}.")?;
        exit = Exit::Failed;
    }
    Ok(exit)
}

/// The SQL address that a member of the server's cluster has listed.
pub async fn sql_address(server: &Server, name: &str) -> Result<Option<String>> {
    let batch = format!("SELECT sql_address FROM duologue.nodes WHERE name = {}", literal(name));
    let rows = query(&mut server.connect(None).await?, &batch).await?;
    Ok(rows.first().and_then(|row| row[0].as_str()).map(str::to_owned))
}
