//! `duologue certs`

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use chrono::{DateTime, Utc};
use duologue_transport::EXPIRY_NOTICE;
use duologue_transport::certs::{Cluster, DEFAULT_VALIDITY, Issued, Listed, REVOKED};

use crate::process::Exit;

const DAY: Duration = Duration::from_hours(24);

/// Make, list, renew or revoke the certificates of a cluster's nodes
///
/// Nodes whose certificates come from one CA trust each other. With names, it makes the CA and those certificates that
/// do not exist yet. With none, it lists them. A running node takes up the files in its folder within seconds.
#[derive(clap::Args)]
pub struct Args {
    /// The CA's folder. Each node gets a folder in it, for `duologue serve --certs`
    #[arg(long)]
    dir: PathBuf,

    /// Give the nodes new keys and certificates, and revoke their former ones
    #[arg(long, requires = "names")]
    renew: bool,

    /// Revoke every certificate that the nodes have had
    #[arg(long, requires = "names", conflicts_with_all = ["renew", "days"])]
    revoke: bool,

    /// How long new certificates last [default: 3650]
    #[arg(long, requires = "names", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    days: Option<u32>,

    /// The nodes' names
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

pub fn certs(Args { dir, renew, revoke, days, names }: Args) -> Result<Exit> {
    let (mut out, cluster) = (io::stdout(), Cluster(&dir));
    let expires = SystemTime::now() + days.map_or(DEFAULT_VALIDITY, |days| DAY * days);
    if names.is_empty() {
        list(&cluster.list()?)?;
    } else if renew {
        cluster.renew(&names, expires)?;
        names.iter().try_for_each(|name| writeln!(out, "renewed {}", dir.join(name).display()))?;
        let list = dir.join(REVOKED);
        writeln!(
            out,
            "Copy each folder's files to its node, and then {} to every other node. None needs a restart.",
            list.display()
        )?;
    } else if revoke {
        cluster.revoke(&names)?;
        names.iter().try_for_each(|name| writeln!(out, "revoked {name}"))?;
        writeln!(out, "Copy {} to the folder of every node. None needs a restart.", dir.join(REVOKED).display())?;
    } else {
        let (issued, listed) = (cluster.issue(&names, expires)?, cluster.list()?);
        for (name, Issued { dir, created }) in names.iter().zip(issued) {
            let is_revoked = listed.iter().any(|node| node.name == *name && node.is_revoked);
            let remark = if is_revoked { ", which is revoked: --renew replaces it" } else { "" };
            writeln!(out, "{} {}{remark}", if created { "created" } else { "kept   " }, dir.display())?;
        }
        writeln!(out, "Give each node its own folder. Keep the CA's key in {} to yourself.", dir.display())?;
    }
    Ok(Exit::Success)
}

fn list(nodes: &[Listed]) -> io::Result<()> {
    let (mut out, width) = (io::stdout(), nodes.iter().map(|node| node.name.len()).fold("NODE".len(), usize::max));
    writeln!(out, "{:width$}  EXPIRES     STATE", "NODE")?;
    for Listed { name, facts, is_revoked } in nodes {
        let state = match facts.expires.duration_since(SystemTime::now()) {
            _ if *is_revoked => "revoked",
            Err(_) => "expired",
            Ok(left) if left < EXPIRY_NOTICE => "expires soon",
            Ok(_) => "valid",
        };
        writeln!(out, "{name:width$}  {}  {state}", DateTime::<Utc>::from(facts.expires).date_naive())?;
    }
    Ok(())
}
