//! `duologue run`

mod scripts;

use std::io::{self, BufWriter, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use duologue_tsql::script::{Batch, OnError};

pub use scripts::ScriptOptions;

use crate::connection::{Connection, Event, Target, Work};
use crate::print::{Format, Printer};
use crate::process::{Exit, StopSignals};

/// Run T-SQL scripts, and print their results
///
/// Without --data or --server they run on a temporary node, which is gone afterwards. All files share one session.
/// The exit code is 1 if a statement failed, and 2 if the scripts could not be run.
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
    target.host(Script { batches, format: options.format, stop_on_error }).await
}

/// Batches, and how to run them.
pub struct Script {
    pub batches: Vec<Batch>,
    pub format: Format,
    pub stop_on_error: bool,
}

/// A signal cancels the running batch and skips the rest.
impl Work for Script {
    async fn run(self, connection: &mut impl Connection, signals: &mut StopSignals) -> Result<Exit> {
        let stdout = io::stdout();
        let mut printer = Printer::new(self.format, BufWriter::new(stdout.lock()), stdout.is_terminal(), io::stderr());
        let mut exit = Exit::Success;
        for batch in self.batches.iter().flat_map(|batch| (0..batch.repeat).map(move |_| batch)) {
            if let Some(signal) = signals.pending().await {
                return Ok(signal);
            }
            let (mut failed, mut signal) = (false, None);
            let mut listener = |event| {
                failed |= matches!(event, Event::Error(_));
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
            }
        }
        Ok(exit)
    }
}
