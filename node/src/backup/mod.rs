//! `duologue backup`, `duologue restore` and `duologue check`.

pub mod check;
pub mod doubts;
pub mod restore;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use duologue_store::ArchiveFile;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

use crate::connection::{Connection, Event, Target, Work};
use crate::process::{Exit, StopSignals};

/// Copy all of a node's data, as of one moment, into a file
///
/// A running node goes on serving meanwhile. The file is written on this machine, and appears only once it is whole.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("node").args(["server", "data"]).required(true)), mut_arg("database", |flag| flag.hide(true)))]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// The file to write
    file: PathBuf,

    /// Replace the file, if it is a backup
    #[arg(long)]
    replace: bool,
}

pub async fn backup(Args { target, file, replace }: Args) -> Result<Exit> {
    if target.names_database() {
        return Err(anyhow!("this command copies a whole node; BACKUP DATABASE copies one database"));
    }
    target.require_data()?;
    target.host(Copying { archive: ArchiveFile::create(&file, replace)?, file }).await
}

struct Copying {
    archive: ArchiveFile,
    file: PathBuf,
}

impl Work for Copying {
    async fn run(mut self, connection: &mut impl Connection, signals: &mut StopSignals) -> Result<Exit> {
        let (progress, mut bytes) = (progress_bar("Copying")?, 0);
        let mut listener = |event| match event {
            Event::Row(row) => {
                let count = |place: usize| row[place].as_int().unwrap_or(0).unsigned_abs();
                progress.set_length(count(2));
                progress.set_position(count(1));
                let piece = row[0].as_binary().map_or(&[][..], |piece| piece);
                bytes += piece.len() as u64;
                self.archive.write(piece).map_err(io::Error::other)
            }
            Event::Error(error) => Err(io::Error::other(format!("the node refuses: {}", error.message))),
            _ => Ok(()),
        };
        tokio::select! {
            copied = connection.execute("EXEC duologue.back_up", &mut listener) => copied?,
            signal = signals.received() => return Ok(signal),
        }
        self.archive.finish()?;
        drop(progress);
        writeln!(io::stdout(), "{} is written and checked: {}.", self.file.display(), HumanBytes(bytes))?;
        Ok(Exit::Success)
    }
}

/// It shows only on a terminal.
fn progress_bar(activity: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent}%  {elapsed}")?;
    Ok(ProgressBar::no_length().with_style(style).with_prefix(activity).with_finish(ProgressFinish::AndClear))
}
