//! Where a workload runs: a database on a server, or on temporary nodes.

use std::cell::Cell;
use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duologue_tds::client::Client;
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::TempDir;

use crate::connection::Server;
use crate::password;
use crate::site::Site;

const SCHEMA: &str = "
    CREATE QUEUE Replies; CREATE SERVICE Sender ON QUEUE Replies;
    CREATE QUEUE Jobs; CREATE SERVICE Receiver ON QUEUE Jobs ([DEFAULT]);";

pub struct Stage<'a> {
    server: Option<&'a Server>,
    /// The temporary nodes.
    pub sites: Vec<Site>,
    folder: TempDir,
    database: String,
    /// The workload's, until it has been printed.
    name: Cell<String>,
    pub progress: ProgressBar,
}

impl<'a> Stage<'a> {
    pub fn new(server: Option<&'a Server>, workload: &str) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("duologue-bench-").tempdir().context("cannot make a folder")?;
        let style = ProgressStyle::with_template("{prefix:13} {elapsed}  {human_pos} messages {msg}")?;
        let progress = ProgressBar::no_length().with_style(style).with_prefix(workload.to_owned());
        progress.enable_steady_tick(Duration::from_millis(250));
        let database = format!("duologue_bench_{:08x}", rand::random::<u32>());
        Ok(Self { server, sites: Vec::new(), folder, database, name: Cell::new(workload.to_owned()), progress })
    }

    pub async fn set_up(&mut self) -> Result<()> {
        match self.server {
            Some(server) => self.install(server).await,
            None => self.add_node("near").await,
        }
    }

    pub async fn add_node(&mut self, name: &'static str) -> Result<()> {
        self.need_own_nodes()?;
        let mut site = Site::prepare(name, self.folder.path(), &password::generate())?;
        site.start().await?;
        let server = site.server();
        self.sites.push(site);
        self.install(&server).await
    }

    /// Prints a line of figures at once, since a backlog takes long.
    pub fn report(&self, line: impl Display) -> Result<()> {
        Ok(self.progress.suspend(|| writeln!(io::stdout(), "{:<13} {line}", self.name.take()))?)
    }

    pub fn need_own_nodes(&self) -> Result<()> {
        ensure!(self.server.is_none(), "it starts or kills nodes, so it cannot be run with --server");
        Ok(())
    }

    /// A session on the node that sends.
    pub async fn near(&self) -> Result<Client> {
        self.connect(self.sites.first()).await
    }

    /// A session on the node that receives, which may be the same.
    pub async fn far(&self) -> Result<Client> {
        self.connect(self.sites.last()).await
    }

    /// In MiB, of the first node's present process. Only Linux tells.
    pub fn peak_memory(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.sites.first()?.process_id())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        line.split_whitespace().next()?.parse().ok().map(|kibibytes: u64| kibibytes >> 10)
    }

    /// In MiB.
    pub fn disk_use(&self) -> u64 {
        let files = self.sites.iter().take(1).flat_map(|site| walkdir::WalkDir::new(site.data())).flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>() >> 20
    }

    pub async fn clear(mut self) -> Result<()> {
        self.progress.finish_and_clear();
        for site in &mut self.sites {
            site.stop().await?;
        }
        if let Some(server) = self.server {
            let name = &self.database;
            let drop = format!("ALTER DATABASE {name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE; DROP DATABASE {name}");
            server.connect(None).await?.query(&drop).await.with_context(|| format!("cannot drop {name}"))?;
        }
        Ok(())
    }

    async fn install(&self, server: &Server) -> Result<()> {
        server.connect(None).await?.query(&format!("CREATE DATABASE {}", self.database)).await?;
        server.connect(Some(&self.database)).await?.query(SCHEMA).await?;
        Ok(())
    }

    async fn connect(&self, site: Option<&Site>) -> Result<Client> {
        let own = site.map(Site::server);
        own.as_ref().or(self.server).context("there is no node")?.connect(Some(&self.database)).await
    }
}
