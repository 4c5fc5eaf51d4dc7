//! `duologue run`

mod scripts;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use duologue_tsql::script::{Batch, OnError};
use duologue_txn::names::same_name;

use crate::connection::{Connection, Event, Target, Work};
use crate::print::text::one_line;
use crate::print::{Printer, Style};
use crate::process::{Exit, StopSignals};

pub use scripts::ScriptOptions;

/// Run T-SQL scripts, and print their results
///
/// Without --data or --server they run on a temporary node, which is gone afterwards. All files share one session.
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
    let batches = scripts::load(&files, &options)?;
    target.host(Whole(Script { batches, style: options.style, stop_on_error })).await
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
