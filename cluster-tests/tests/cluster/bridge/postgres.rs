//! A PostgreSQL server of the test's own, on loopback.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duologue_cluster_tests::{Ports, Process, wait_for};
use tempfile::TempDir;
use tokio::process::Command;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// The role `app`, which is no superuser, owns the database `app`.
pub struct Postgres {
    process: Option<Process>,
    pub folder: TempDir,
    ports: Ports,
}

pub struct Session(pub Client);

impl Postgres {
    pub async fn create() -> Result<Self> {
        let mut server = Self { process: None, folder: tempfile::tempdir()?, ports: Ports::reserve()? };
        if server.folder.path().metadata()?.uid() == 0 {
            chown(server.folder.path(), Some(NOBODY), Some(NOBODY))?;
        }
        let mut initdb = server.command("initdb")?;
        initdb.args(["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]);
        Process::run(&mut initdb, "").await?.with_code(0)?;
        server.start().await?;
        let session = Session::open(&server.url("postgres", "postgres")).await?;
        session.run("CREATE ROLE app LOGIN CREATEROLE").await?;
        session.run("CREATE DATABASE app OWNER app").await.map(|_| server)
    }

    pub async fn start(&mut self) -> Result<()> {
        let mut command = self.command("postgres")?;
        command
            .args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-c", "dynamic_shared_memory_type=mmap", "-p"])
            .arg(self.ports.sql.port().to_string());
        let url = self.url("postgres", "postgres");
        wait_for("PostgreSQL to start", async || {
            // It refuses to start while any of a killed server's processes is left.
            if self.process.as_ref().is_none_or(|process| process.stderr().contains("is still in use")) {
                self.process = Some(Process::spawn(&mut command)?);
            }
            Session::open(&url)
                .await
                .map(drop)
                .with_context(|| self.process.as_ref().map(Process::stderr).unwrap_or_default())
        })
        .await
    }

    /// With all of its processes.
    pub async fn kill(&mut self) -> Result<()> {
        let mut process = self.process.take().context("it is not running")?;
        let id = process.id()?;
        let script = format!("kill -s STOP {id} && kill -s KILL $(cat /proc/{id}/task/{id}/children) {id}");
        Process::run(Command::new("sh").args(["-c", &script]), "").await?;
        process.finish().await.map(drop)
    }

    pub fn url(&self, role: &str, database: &str) -> String {
        format!("postgres://{role}@{}/{database}", self.ports.sql)
    }

    /// Debian keeps the server's programs off the path.
    fn command(&self, program: &str) -> Result<Command> {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let newest =
            versions.map(|version| version.path().join("bin").join(program)).filter(|path| Path::exists(path)).max();
        let (mut command, owner) =
            (Command::new(newest.unwrap_or(PathBuf::from(program))), self.folder.path().metadata()?);
        command.current_dir(self.folder.path()).uid(owner.uid()).gid(owner.gid());
        Ok(command)
    }
}

impl Session {
    pub async fn open(url: &str) -> Result<Self> {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        Ok(Self(client))
    }

    /// Gives the rows of all its statements, each as its cells with ` | ` between them.
    pub async fn run(&self, sql: &str) -> Result<Vec<String>> {
        let rows = self.0.simple_query(sql).await?.into_iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|place| row.get(place).unwrap_or("NULL")).collect::<Vec<_>>().join(" | "))
            }
            _ => None,
        });
        Ok(rows.collect())
    }

    pub async fn wait_for(&self, sql: &str, expected: &[&str]) -> Result<()> {
        wait_for(sql, async || {
            let rows = self.run(sql).await?;
            ensure!(rows == expected, "it gives {rows:?}");
            Ok(())
        })
        .await
    }
}
