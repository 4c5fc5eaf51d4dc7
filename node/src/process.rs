//! What every command shares: the runtime, signals and exit codes.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::logging::Logging;
use crate::print::text::one_line;

/// How a command ended. The codes above 128 are those that a shell gives for the signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// The command ran, and a statement or a check failed.
    Failed = 1,
    /// The command could not do its job.
    Trouble = 2,
    HungUp = 129,
    Interrupted = 130,
    OutputClosed = 141,
    Terminated = 143,
}

/// Runs a command on an actix system, and reports its error in one line.
pub fn run(logging: Logging, command: impl Future<Output = Result<Exit>> + 'static) -> ExitCode {
    abort_on_panic();
    let _reporter = logging.start();
    let system = actix_rt::System::new();
    // As a task of its own, since the future that is blocked on is polled at every turn of the event loop.
    let ended = system.block_on(async { actix_rt::spawn(command).await? });
    let exit = ended.unwrap_or_else(|error| report(&error, logging));
    // Dropping it would wait for name lookups and hashes that nobody wants any more.
    std::mem::forget(system);
    ExitCode::from(exit as u8)
}

/// actix would drop a panicking actor and carry on. A broken invariant must stop the node, which recovers from its log.
fn abort_on_panic() {
    let describe = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        describe(panic);
        std::process::abort();
    }));
}

fn report(error: &anyhow::Error, logging: Logging) -> Exit {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::OutputClosed;
    }
    if logging.is_json() {
        tracing::error!("{error:#}");
    } else {
        writeln!(io::stderr(), "error: {}", one_line(&format!("{error:#}"))).ok();
    }
    Exit::Trouble
}

/// While this exists, Ctrl-C and SIGTERM wait to be noticed and do not end the process.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    pub fn catch() -> Result<Self> {
        let catch = |kind| signal(kind).context("cannot catch signals");
        Ok(Self { interrupt: catch(SignalKind::interrupt())?, terminate: catch(SignalKind::terminate())? })
    }

    /// Does not wait.
    pub async fn pending(&mut self) -> Option<Exit> {
        // The runtime looks for signals only between tasks.
        tokio::task::yield_now().await;
        self.received().now_or_never()
    }

    pub async fn received(&mut self) -> Exit {
        tokio::select! {
            _ = self.interrupt.recv() => Exit::Interrupted,
            _ = self.terminate.recv() => Exit::Terminated,
        }
    }
}
