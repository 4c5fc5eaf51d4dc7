//! `duologue run`

mod scripts;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use duologue_tsql::script::{Batch, OnError, Order, Step};
use duologue_txn::names::same_name;
pub use scripts::{ScriptOptions, load};

use crate::connection::{Connection, Event, Remote, Target, Work, in_session, literal};
use crate::nodes::sql_address;
use crate::print::text::one_line;
use crate::print::{Printer, Style};
use crate::process::{Exit, StopSignals};

/// Run T-SQL scripts, and print their results
///
/// Without --data or --server they run on a temporary node, which is gone afterwards. All files share one session,
/// up to a `:connect`.
/// The exit code is 1 if a statement failed or a transaction was left open, and 2 if the scripts could not be run.
#[derive(clap::Args)]
pub struct Args {
    /// The scripts, in order; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub target: Target,

    #[command(flatten)]
    pub options: ScriptOptions,

    /// Stop after the first batch in which a statement fails, as `:on error exit` does
    #[arg(long)]
    pub stop_on_error: bool,
}

pub async fn run(Args { files, target, options, stop_on_error }: Args) -> Result<Exit> {
    let script = || Script { batches: Vec::new(), style: options.style, stop_on_error };
    let (mut first, mut later) = (script(), Vec::new());
    for step in scripts::load(&files, &options, &["connect"])? {
        match step {
            Step::Batch(batch) => later.last_mut().map_or(&mut first, |(_, script)| script).batches.push(batch),
            Step::Order(Order::Connect(node), _) => later.push((node, script())),
            Step::Order(..) => unreachable!("no other is read"),
        }
    }
    if later.is_empty() { target.host(Whole(first)).await } else { run_across(&target, first, later).await }
}

/// Each `:connect` ends the session, and begins one on a member of the server's cluster or at an address.
async fn run_across(target: &Target, first: Script, later: Vec<(String, Script)>) -> Result<Exit> {
    let (server, access, database) =
        target.server()?.context("a script with :connect needs --server, or else `duologue test`")?;
    let mut parts = vec![(access.beside(&server, server.address.clone())?, None, database, first)];
    for (node, script) in later {
        let unknown = || {
            format!(
                "cannot connect to {node}: it is neither HOST:PORT nor a member of the cluster of {}",
                server.address
            )
        };
        let (address, member) = if node.contains([':', ',']) {
            (node.replace(',', ":"), None)
        } else {
            (sql_address(&server, &node).await?.with_context(unknown)?, Some(node))
        };
        parts.push((access.beside(&server, address)?, member, None, script));
    }
    let mut exit = Exit::Success;
    for (server, member, database, script) in parts.into_iter().filter(|(.., script)| !script.batches.is_empty()) {
        let goes_on = script
            .batches
            .iter()
            .all(|batch| batch.on_error.map_or(!script.stop_on_error, |action| action == OnError::Ignore));
        let mut session = Remote(server.connect(database).await?);
        if let Some(member) = member {
            // An address on loopback, or behind NAT, means another node from here.
            let is_it = !session
                .rows(&format!("SELECT 1 FROM duologue.nodes WHERE is_local = 1 AND name = {}", literal(&member)))
                .await?
                .is_empty();
            ensure!(is_it, "another node than {member} answers at {}: give :connect its HOST:PORT", server.address);
        }
        match in_session(session, StopSignals::catch()?, Whole(script)).await? {
            Exit::Success => {}
            Exit::Failed if goes_on => exit = Exit::Failed,
            ended => return Ok(ended),
        }
    }
    Ok(exit)
}

/// A script that is all of its session, so a transaction that it leaves open is lost.
struct Whole(Script);

impl Work for Whole {
    async fn run(self, connection: &mut impl Connection, signals: &mut StopSignals) -> Result<Exit> {
        let exit = self.0.run(connection, signals).await?;
        Ok(if exit == Exit::Success && connection.in_transaction() { Exit::Failed } else { exit })
    }
}

/// Batches, and how to run them.
pub struct Script {
    pub batches: Vec<Batch>,
    pub style: Style,
    pub stop_on_error: bool,
}

/// A signal cancels the running batch and skips the rest.
impl Work for Script {
    async fn run(self, connection: &mut impl Connection, signals: &mut StopSignals) -> Result<Exit> {
        let stdout = io::stdout();
        let mut printer = Printer::new(self.style, BufWriter::new(stdout.lock()), stdout.is_terminal(), io::stderr());
        let mut exit = Exit::Success;
        for batch in self.batches.iter().flat_map(|batch| (0..batch.repeat).map(move |_| batch)) {
            if let Some(signal) = signals.pending().await {
                return Ok(signal);
            }
            let (mut failed, mut signal, mut entered) = (false, None, Vec::new());
            let mut listener = |event| {
                match &event {
                    Event::Error(_) => failed = true,
                    Event::DatabaseChanged(name) => entered.push(name.clone()),
                    _ => {}
                }
                printer.print(&event, batch)
            };
            let stop = async { signal = Some(signals.received().await) };
            connection.execute_until(&batch.text, &mut listener, stop).await?;
            if let Some(signal) = signal {
                printer.abandon_results()?;
                return Ok(signal);
            }
            if failed {
                exit = Exit::Failed;
                if batch.on_error.map_or(self.stop_on_error, |action| action == OnError::Exit) {
                    break;
                }
                if batch.on_error != Some(OnError::Ignore)
                    && let Some(name) = missed_database(batch, &entered, connection.database())
                {
                    let reason = format!("USE {name} has not taken effect, so no further batch runs");
                    writeln!(io::stderr(), "error: {}; `:on error ignore` would go on", one_line(&reason))?;
                    break;
                }
            }
        }
        Ok(exit)
    }
}

/// What a failed batch meant to USE and has not, because that statement failed or was never reached. Later batches would
/// run in the wrong database.
fn missed_database(batch: &Batch, entered: &[String], current: &str) -> Option<String> {
    let used = batch.databases_used();
    // A condition may have passed over some before the last that ran.
    let done = entered.iter().fold(0, |done, name| {
        used[done..].iter().position(|wanted| same_name(wanted, name)).map_or(done, |place| done + place + 1)
    });
    used.into_iter().skip(done).find(|wanted| !same_name(wanted, current))
}
