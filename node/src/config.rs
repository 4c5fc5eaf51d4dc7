//! `duologue config`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::process::Exit;
use crate::serve::settings::File;

/// Work with a configuration file of `serve`
#[derive(clap::Subcommand)]
pub enum Command {
    /// Check its keys and values, and the certificates and password file that it names. No port or data is touched
    Check { file: PathBuf },
}

pub fn config(Command::Check { file }: Command) -> Result<Exit> {
    File::read(&file)?.alone()?.check()?;
    writeln!(io::stdout(), "{} is valid.", file.display())?;
    Ok(Exit::Success)
}
