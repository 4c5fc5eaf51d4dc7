//! `duologue certs`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use duologue_transport::certs::{Issued, issue};

use crate::process::Exit;

/// Make a cluster's CA and a certificate for each of its nodes
///
/// Nodes talk to each other only if their certificates come from the same CA. Run it again on the same folder to add
/// nodes: the CA and the certificates that exist are left alone.
#[derive(clap::Args)]
pub struct Args {
    /// The CA's folder. Each node gets a folder in it, for `duologue serve --certs`
    #[arg(long)]
    dir: PathBuf,

    /// The nodes' names
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

pub fn certs(args: Args) -> Result<Exit> {
    let mut out = io::stdout();
    for Issued { dir, created } in issue(&args.dir, &args.names)? {
        writeln!(out, "{} {}", if created { "created" } else { "kept   " }, dir.display())?;
    }
    writeln!(out, "Give each node its own folder. Keep the CA's key in {} to yourself.", args.dir.display())?;
    Ok(Exit::Success)
}
