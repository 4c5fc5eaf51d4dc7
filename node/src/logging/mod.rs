//! What is logged to standard error, and in what form.

mod limit;

use std::io::{self, IsTerminal};

use limit::{Limit, Reporter};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Logging {
    /// The least severe events that are logged
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Severity,

    /// Lines for people, or one JSON object for each event
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    #[arg(skip)]
    is_limited: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Severity {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Logging {
    /// For a command whose clients can cause lines.
    pub fn limited(self) -> Self {
        Self { is_limited: true, ..self }
    }

    /// Dropping what it gives reports the lines that were last left out.
    pub fn start(self) -> Option<Reporter> {
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            // The fallback would panic if stderr is closed.
            .log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        let kept = tracing_subscriber::fmt::layer()
            .with_writer(|| ErrorLog)
            .with_target(false)
            .with_ansi(false)
            .without_time();
        let own = match self.log_level {
            Severity::Error => Level::ERROR,
            Severity::Warn => Level::WARN,
            Severity::Info => Level::INFO,
            Severity::Debug => Level::DEBUG,
        };
        // actix-http logs a client's malformed request as an error of its own.
        // openraft calls each lost request an error. What matters of its doings is logged by the replica crate.
        let levels = Targets::new()
            .with_default(Level::ERROR)
            .with_targets(["actix_http", "openraft"].map(|noisy| (noisy, LevelFilter::OFF)));
        let limit = self.is_limited.then(Limit::default);
        tracing_subscriber::registry()
            .with(lines)
            .with(kept)
            .with(limit.clone())
            .with(levels.with_target("duologue", own))
            .init();
        limit.map(Reporter::start)
    }

    pub fn is_json(self) -> bool {
        self.log_format == Format::Json
    }
}

/// Keeps each line for `sp_readerrorlog`. An event comes in one write.
struct ErrorLog;

impl io::Write for ErrorLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        duologue_engine::record_log_line(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
