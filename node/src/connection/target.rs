//! The flags that say where T-SQL runs, and the node or the login that they lead to.

use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duologue_tds::Trust;

use super::{Connection, Embedded, Remote};
use crate::node::Node;
use crate::password;
use crate::process::{Exit, StopSignals};

#[derive(clap::Args)]
pub struct Target {
    /// Run on this data directory, which no node may be serving
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    data: Option<PathBuf>,

    /// Run on this node
    #[arg(long, value_name = "HOST:PORT")]
    server: Option<String>,

    /// The login at --server. Its password is DUOLOGUE_SA_PASSWORD for `sa`, or else DUOLOGUE_PASSWORD, or is asked for
    #[arg(long, value_name = "NAME", default_value = password::USER, requires = "server", conflicts_with = "data")]
    login: String,

    /// Encrypt, and check the certificate of --server against the CAs in this file (PEM)
    #[arg(long, value_name = "FILE", requires = "server", conflicts_with = "data")]
    ca: Option<PathBuf>,

    /// Take any certificate from --server, as is done on loopback. Whoever can intercept the connection gets the password
    #[arg(long, requires = "server", conflicts_with_all = ["ca", "data"])]
    trust_server_certificate: bool,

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
            let trust = self.trust(server)?;
            let password = password::from_environment_or_prompt(&self.login)?;
            let connection = Remote::connect(server, &trust, &self.login, &password, self.database.as_deref()).await?;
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

    pub fn names_database(&self) -> bool {
        self.database.is_some()
    }

    fn trust(&self, server: &str) -> Result<Trust> {
        let host = server.rsplit_once(':').map_or(server, |(host, _port)| host).trim_matches(['[', ']']);
        Ok(match &self.ca {
            Some(file) => Trust::authority(file, host)?,
            None if self.trust_server_certificate => Trust::Anyone,
            None => Trust::Loopback,
        })
    }

    async fn embed(&self, data: &Path, signals: StopSignals, work: impl Work) -> Result<Exit> {
        let node = Node::open_offline(data).await?;
        let session =
            async { in_session(Embedded::open(&node.engine, self.database.as_deref()).await?, signals, work).await };
        let (result, closed) = (node.supervise(session).await, node.close());
        result.and_then(|exit| closed.map(|()| exit))
    }
}

async fn in_session(mut connection: impl Connection, mut signals: StopSignals, work: impl Work) -> Result<Exit> {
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
