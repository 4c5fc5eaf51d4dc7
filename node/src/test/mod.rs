//! `duologue test`
//!
//! `plan` checks a script before anything starts, `stage` is the cluster that it runs on, and `junit` writes the report.

mod junit;
mod plan;
mod stage;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, slice};

use anyhow::{Context, Result, ensure};
use duologue_tsql::script::Order;
use tokio::signal::unix::{SignalKind, signal};

use self::plan::Plan;
use self::stage::Stage;
use crate::print::text::{lines, one_line};
use crate::process::{Exit, StopSignals};
use crate::run::{self, ScriptOptions};

/// Run T-SQL scripts as tests, each on a new cluster of its own
///
/// `:connect NAME` changes to a node, and each name that a script connects to is a member of its cluster. `:kill NAME` and
/// `:start NAME` stop and start one, `:cut NAME OTHER` and `:heal NAME OTHER` part and rejoin two, and `:eventually [SECONDS]`
/// repeats the next batch until it succeeds. A THROW, or any other error, fails the test, and the exit code is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// The scripts
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: ScriptOptions,

    /// How long one batch may run
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    timeout: u32,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// After one script that passes, print the cluster's addresses as a line of JSON, and keep it running until Ctrl-C or
    /// SIGTERM. All else goes to standard error
    #[arg(long)]
    stay: bool,
}

struct Outcome {
    name: String,
    took: Duration,
    /// What the script has printed.
    output: String,
    failure: Option<Failure>,
}

struct Failure {
    reason: String,
    /// Each node's findings and log.
    evidence: String,
}

pub async fn test(args: Args) -> Result<Exit> {
    ensure!(!args.stay || args.files.len() == 1, "--stay takes one script");
    let read = |file: &PathBuf| Plan::of(file, run::load(slice::from_ref(file), &args.options, Order::ALL)?);
    let plans: Vec<_> = args.files.iter().map(read).collect::<Result<_>>()?;
    let mut out: Box<dyn Write> = if args.stay { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
    let (mut signals, mut hangups, mut outcomes, mut staying) =
        (StopSignals::catch()?, signal(SignalKind::hangup())?, Vec::new(), None);
    let mut stop = async || tokio::select! { exit = signals.received() => exit, _ = hangups.recv() => Exit::HungUp };
    // Before each test too, so that a bad path shows at once, and a run that is cut short leaves what it has.
    let report = |outcomes: &[Outcome]| {
        args.junit.iter().try_for_each(|file| {
            fs::write(file, junit::document(outcomes)).with_context(|| format!("cannot write {}", file.display()))
        })
    };
    for plan in &plans {
        report(&outcomes)?;
        let mut stage = Stage::prepare(plan, args.options.style, Duration::from_secs(args.timeout.into()))?;
        let outcome = tokio::select! {
            outcome = try_on(&mut stage, plan) => outcome,
            exit = stop() => return stage.clear().await.map(|()| exit),
        };
        if args.stay && outcome.failure.is_none() {
            staying = Some(stage);
        } else {
            stage.clear().await?;
        }
        outcome.print(&mut out)?;
        outcomes.push(outcome);
    }
    let failed = outcomes.iter().filter(|outcome| outcome.failure.is_some()).count();
    writeln!(out, "{} passed, {failed} failed", outcomes.len() - failed)?;
    report(&outcomes)?;
    if let Some(mut stage) = staying {
        writeln!(io::stdout(), "{}", stage.hand_over())?;
        stop().await;
        stage.clear().await?;
    }
    Ok(if failed == 0 { Exit::Success } else { Exit::Failed })
}

async fn try_on(stage: &mut Stage, plan: &Plan) -> Outcome {
    let started = Instant::now();
    let (played, took) = (stage.play(plan).await, started.elapsed());
    let failure = match played {
        Ok(()) => None,
        Err(error) => {
            Some(Failure { reason: lines(format!("{error:#}").trim_end()), evidence: lines(&stage.evidence().await) })
        }
    };
    Outcome { name: one_line(&plan.name), took, output: stage.take_output(), failure }
}

impl Outcome {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let verdict = if self.failure.is_some() { "FAIL" } else { "ok  " };
        writeln!(out, "{verdict} {} ({:.1} s)", self.name, self.took.as_secs_f64())?;
        let failure = self.failure.iter().flat_map(|failure| [&failure.reason, &failure.evidence]);
        [&self.output]
            .into_iter()
            .chain(failure)
            .flat_map(|text| text.lines())
            .try_for_each(|line| writeln!(out, "     {line}"))
    }
}
