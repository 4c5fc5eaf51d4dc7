//! The flags that say where T-SQL runs, and the node or the login that they lead to.

use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{AccessArgs, Connection, Embedded, Remote, Server};
use crate::node::LocalNode;
use crate::process::{Exit, StopSignals};

#[derive(clap::Args)]
pub struct Target {
    /// Use this data directory, which no node may be serving
    #[arg(long, value_name = "DIR", conflicts_with_all = ["server", "login", "ca", "trust_server_certificate"])]
    data: Option<PathBuf>,

    /// Use this running node
    #[arg(long, value_name = "HOST:PORT")]
    server: Option<String>,

    #[command(flatten)]
    access: AccessArgs,

    /// The database to start in [default: master, or the login's own]
    #[arg(long, short, value_name = "NAME")]
    database: Option<String>,
}

/// What a command does with its session.
pub trait Work {
    async fn run(self, connection: &mut impl Connection, signals: &mut StopSignals) -> Result<Exit>;
}

impl Target {
    /// Opens a session, does the work, and cleans up.
    pub async fn host(&self, work: impl Work) -> Result<Exit> {
        if let Some(server) = &self.server {
            let connection = Remote(self.access.to(server)?.connect(self.database.as_deref()).await?);
            return in_session(connection, StopSignals::catch()?, work).await;
        }
        let signals = StopSignals::catch()?;
        match &self.data {
            Some(data) => self.embed(data, signals, work).await,
            None => {
                let data = tempfile::tempdir().context("cannot make a temporary data directory")?;
                self.embed(data.path(), signals, work).await
            }
        }
    }

    /// The running node, and the database to start in there.
    pub fn server(&self) -> Result<Option<(Server, &AccessArgs, Option<&str>)>> {
        self.server
            .as_ref()
            .map(|server| Ok((self.access.to(server)?, &self.access, self.database.as_deref())))
            .transpose()
    }

    /// For a command that must not make a data directory.
    pub fn require_data(&self) -> Result<()> {
        Ok(self.data.as_deref().map_or(Ok(()), duologue_store::Store::require)?)
    }

    pub fn names_database(&self) -> bool {
        self.database.is_some()
    }

    async fn embed(&self, data: &Path, signals: StopSignals, work: impl Work) -> Result<Exit> {
        let node = LocalNode::open_offline(data).await?;
        let session =
            async { in_session(Embedded::open(node.engine(), self.database.as_deref()).await?, signals, work).await };
        let (result, closed) = (node.supervise(session).await, node.close());
        result.and_then(|exit| closed.map(|()| exit))
    }
}

pub async fn in_session(mut connection: impl Connection, mut signals: StopSignals, work: impl Work) -> Result<Exit> {
    let exit = work.run(&mut connection, &mut signals).await?;
    // A forgotten COMMIT would otherwise look like success.
    if connection.in_transaction() {
        writeln!(io::stderr(), "warning: a transaction was left open, and is rolled back")?;
    }
    Ok(exit)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.server, &self.data) {
            (Some(server), _) => f.write_str(server),
            (None, Some(data)) => write!(f, "the data in {}", data.display()),
            (None, None) => f.write_str("a temporary node, whose data is removed when you leave"),
        }
    }
}
