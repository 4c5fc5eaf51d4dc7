//! `duologue bench`: runs workloads over TDS, and checks every message that they send.
//!
//! `traffic` has the senders and receivers, which `workloads`, `large` and `backlog` put to use on a `stage`.

mod backlog;
mod check;
mod large;
mod relay;
mod stage;
mod traffic;
mod workloads;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::connection::AccessArgs;
use crate::process::{Exit, StopSignals};
use check::Violation;
use stage::Stage;

/// Measure a node, and check that each message arrives once and in order
///
/// Without --server, each workload gets temporary nodes. With it, each makes a database there and drops it again. The
/// exit code is 1 if the check fails.
#[derive(clap::Args)]
pub struct Args {
    /// What to measure [default: all but the backlogs; with --server, those that need one node]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<Workload>,

    /// Measure this node
    #[arg(long, value_name = "HOST:PORT")]
    server: Option<String>,

    #[command(flatten)]
    access: AccessArgs,

    #[command(flatten)]
    load: Load,
}

#[derive(Clone, Copy, clap::Args)]
struct Load {
    /// How long the senders work
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,

    /// How many send, and how many receive [default: 16, or 4 with batches]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=1000))]
    clients: Option<u16>,

    /// The size of a body
    #[arg(long, value_name = "BYTES", default_value_t = 256, value_parser = clap::value_parser!(u32).range(12..=8000))]
    body: u32,

    /// The dialogs of a backlog, each of which has five messages
    #[arg(long, value_name = "COUNT", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    dialogs: u32,
}

impl Load {
    fn duration(self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
enum Workload {
    /// One message in each commit
    Single,
    /// 100 messages in each commit
    Batched,
    /// One client waits for each reply of one worker
    RoundTrip,
    /// A new dialog for each message, ended at both sides
    Dialogs,
    /// An activated procedure receives a message and inserts a row in each transaction
    Activation,
    /// Bodies of 64 KiB and of 1 MiB, beside what the disk can sync
    Large,
    /// `batched` from one node to another
    TwoNodes,
    /// One dialog between two nodes, with no delay and with a round trip of 50 ms
    Distance,
    /// Memory, restart and rates while a backlog waits in a queue
    Backlog,
    /// The same while it is held in the transmission queue
    HeldBacklog,
}

pub async fn bench(Args { mut workloads, server, access, load }: Args) -> Result<Exit> {
    let server = server.map(|address| access.to(&address)).transpose()?;
    if workloads.is_empty() {
        let last = if server.is_some() { Workload::Activation } else { Workload::Distance };
        workloads.extend(Workload::value_variants().iter().filter(|workload| **workload <= last));
    }
    let mut signals = StopSignals::catch()?;
    for workload in workloads {
        let name = workload.to_possible_value().context("a workload has no name")?.get_name().to_owned();
        let mut stage = Stage::new(server.as_ref(), &name)?;
        let ending = tokio::select! {
            figures = measure(workload, &mut stage, load) => figures.map(Ok),
            exit = signals.received() => Ok(Err(exit)),
        };
        let cleared = stage.clear().await;
        match ending {
            Ok(Ok(())) => {}
            Ok(Err(exit)) => return Ok(exit),
            Err(error) if error.is::<Violation>() => {
                writeln!(io::stdout(), "{name:<13} FAILED: {error}")?;
                return Ok(Exit::Failed);
            }
            Err(error) => return Err(error.context(format!("`{name}` could not be run"))),
        }
        cleared?;
    }
    writeln!(io::stdout(), "Every message arrived once and in order.")?;
    Ok(Exit::Success)
}

async fn measure(workload: Workload, stage: &mut Stage<'_>, load: Load) -> Result<()> {
    stage.set_up().await?;
    match workload {
        Workload::Single => stage.report(workloads::flow(stage, load, 1).await?),
        Workload::Batched => stage.report(workloads::flow(stage, load, workloads::BATCH).await?),
        Workload::RoundTrip => stage.report(workloads::round_trip(stage, load).await?),
        Workload::Dialogs => workloads::dialogs(stage, load).await,
        Workload::Activation => stage.report(workloads::activation(stage, load).await?),
        Workload::Large => large::measure(stage, load).await,
        Workload::TwoNodes => workloads::two_nodes(stage, load).await,
        Workload::Distance => workloads::distance(stage, load).await,
        Workload::Backlog => backlog::measure(stage, load, false).await,
        Workload::HeldBacklog => backlog::measure(stage, load, true).await,
    }
}
