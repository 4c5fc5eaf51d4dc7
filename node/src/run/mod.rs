//! `duologue run`

mod scripts;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duologue_tsql::script::{Batch, OnError};

use crate::connection::{Connection, Embedded, Event, Remote};
use crate::node::Node;
use crate::password;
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
    files: Vec<PathBuf>,

    /// Run on this data directory, which no node may be serving
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    data: Option<PathBuf>,

    /// Run on this node, as `sa`. The password is DUOLOGUE_SA_PASSWORD, or is asked for
    #[arg(long, value_name = "HOST:PORT")]
    server: Option<String>,

    /// The database to start in [default: master]
    #[arg(long, short, value_name = "NAME")]
    database: Option<String>,

    /// Give $(NAME) a value; may be repeated
    #[arg(long = "variable", short, value_name = "NAME=VALUE", value_parser = scripts::parse_variable)]
    variables: Vec<(String, String)>,

    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,

    /// Stop after the first batch in which a statement fails, as `:on error exit` does
    #[arg(long)]
    stop_on_error: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let batches = scripts::load(&args.files, &args.variables)?;
    if let Some(server) = &args.server {
        let password = password::from_environment_or_prompt()?;
        let connection = Remote::connect(server, &password, args.database.as_deref()).await?;
        return run_batches(connection, &batches, &args).await;
    }
    let signals = StopSignals::catch()?;
    match &args.data {
        Some(data) => run_embedded(data, signals, &batches, &args).await,
        None => {
            let data = tempfile::tempdir().context("cannot make a temporary data directory")?;
            run_embedded(data.path(), signals, &batches, &args).await
        }
    }
}

async fn run_embedded(data: &Path, mut signals: StopSignals, batches: &[Batch], args: &Args) -> Result<Exit> {
    let node = Node::open_offline(data).await?;
    let work = async {
        let connection = Embedded::open(&node.engine, args.database.as_deref()).await?;
        tokio::select! {
            result = run_batches(connection, batches, args) => result,
            exit = signals.received() => Ok(exit),
        }
    };
    let (result, closed) = (node.supervise(work).await, node.close());
    result.and_then(|exit| closed.map(|()| exit))
}

async fn run_batches(mut connection: impl Connection, batches: &[Batch], args: &Args) -> Result<Exit> {
    let stdout = io::stdout();
    let mut printer = Printer::new(args.format, BufWriter::new(stdout.lock()), stdout.is_terminal(), io::stderr());
    let mut exit = Exit::Success;
    for batch in batches.iter().flat_map(|batch| (0..batch.repeat).map(move |_| batch)) {
        let mut failed = false;
        let mut listener = |event| {
            failed |= matches!(event, Event::Error(_));
            printer.print(&event, batch)
        };
        connection.execute(&batch.text, &mut listener).await?;
        if failed {
            exit = Exit::Failed;
            if batch.on_error.map_or(args.stop_on_error, |action| action == OnError::Exit) {
                break;
            }
        }
    }
    warn_of_open_transaction(&mut connection).await?;
    Ok(exit)
}

/// A forgotten COMMIT would otherwise look like success.
async fn warn_of_open_transaction(connection: &mut impl Connection) -> Result<()> {
    let mut listener = |event| match event {
        Event::Row(_) => writeln!(io::stderr(), "warning: a transaction was left open, and is rolled back"),
        _ => Ok(()),
    };
    connection.execute("IF @@TRANCOUNT > 0 SELECT 1", &mut listener).await
}
