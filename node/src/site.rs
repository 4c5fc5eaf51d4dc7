//! A node for the demo, a benchmark or a test: a child process of this same binary.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use duologue_tds::Trust;
use duologue_tds::client::Client;
use duologue_transport::certs;
use duologue_values::Value;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::connection::Server;
use crate::password::{USER, VARIABLE};
use crate::serve::READY;

/// The pause between two looks at a node's state.
pub const GLANCE: Duration = Duration::from_millis(50);

pub struct Site {
    /// Of the node and of its database.
    pub name: String,
    /// SQL is on this TCP port, and QUIC on the UDP port of the same number.
    pub address: SocketAddr,
    /// Known once it has started.
    pub console: String,
    /// The list of its replica set, if it is in one.
    members: Option<String>,
    /// Otherwise it makes its own.
    has_certificates: bool,
    /// To join with.
    pub token: Option<String>,
    folder: PathBuf,
    password: String,
    process: Option<Child>,
}

impl Site {
    /// One under the CA of all others in the folder.
    pub fn prepare(name: &str, folder: &Path, password: &str) -> Result<Self> {
        certs::issue(folder.join("certs"), [name])?;
        Ok(Self { has_certificates: true, ..Self::alone(name, folder, password)? })
    }

    pub fn alone(name: &str, folder: &Path, password: &str) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            address: free_address()?,
            console: String::new(),
            members: None,
            has_certificates: false,
            token: None,
            folder: folder.into(),
            password: password.into(),
            process: None,
        })
    }

    /// Makes them the members of one replica set. All must then be started together.
    pub fn enlist(sites: &mut [Self]) -> Result<()> {
        let seats = sites.iter().map(|site| Ok(format!("{}={}", site.name, free_address()?)));
        let members = seats.collect::<Result<Vec<_>>>()?.join(",");
        sites.iter_mut().for_each(|site| site.members = Some(members.clone()));
        Ok(())
    }

    pub async fn start(&mut self) -> Result<()> {
        let address = self.address.to_string();
        // It comes back where it was.
        let http = self.console.strip_prefix("http://").unwrap_or("127.0.0.1:0").to_owned();
        let mut command = Command::new(std::env::current_exe()?);
        // The user's settings are meant for the user's own node. Only the one that a benchmark may vary is passed on.
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(|name| name.starts_with("DUOLOGUE_") && name != "DUOLOGUE_ARBITERS") {
                command.env_remove(name);
            }
        }
        command
            .args(["serve", "--sql", &address, "--quic", &address, "--http", &http, "--stop-with-stdin"])
            .args(self.members.iter().flat_map(|members| ["--members", members]))
            .arg("--data")
            .arg(self.data())
            .args(["--name", &self.name])
            .envs(self.has_certificates.then(|| ("DUOLOGUE_CERTS", self.folder.join("certs").join(&self.name))))
            .envs(self.token.iter().map(|token| ("DUOLOGUE_JOIN", token)))
            .env(VARIABLE, &self.password)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::options().create(true).append(true).open(self.log())?)
            // Ctrl-C is for the parent alone, which then ends its nodes.
            .process_group(0);
        let process = self.process.insert(command.spawn().context("cannot start a node")?);
        let mut lines = BufReader::new(process.stdout.take().context("the node has no stdout")?).lines();
        while let Some(line) = lines.next_line().await? {
            if let Some(url) = line.trim_start().strip_prefix("HTTP") {
                url.trim().clone_into(&mut self.console);
            } else if line.starts_with(READY) {
                return Ok(());
            }
        }
        bail!("the node {} did not start", self.name)
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) -> io::Result<()> {
        self.process.as_mut().map_or(Ok(()), Child::start_kill)
    }

    /// Kills the process, and waits until it is gone.
    pub async fn stop(&mut self) -> io::Result<()> {
        match self.process.take() {
            Some(mut process) => process.kill().await,
            None => Ok(()),
        }
    }

    pub fn data(&self) -> PathBuf {
        self.folder.join("data").join(&self.name)
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().and_then(Child::id).unwrap_or_default()
    }

    pub fn describe(&self) -> String {
        format!("process {} on {}", self.process_id(), self.address)
    }

    pub fn is_started(&self) -> bool {
        self.process.is_some()
    }

    pub fn read_log(&self) -> String {
        fs::read_to_string(self.log()).unwrap_or_default()
    }

    pub fn show_log(&self) {
        for line in self.read_log().lines() {
            writeln!(io::stderr(), "{}: {line}", self.name).ok();
        }
    }

    pub async fn create_database(&self) -> Result<()> {
        self.session("master").await?.run(&format!("CREATE DATABASE {}", self.name)).await
    }

    pub async fn connect(&self) -> Result<Session> {
        self.session(&self.name).await
    }

    pub fn server(&self) -> Server {
        let (address, password) = (self.address.to_string(), self.password.clone());
        Server { address, trust: Trust::Loopback, login: USER.to_owned(), password }
    }

    pub async fn session(&self, database: &str) -> Result<Session> {
        self.server().connect(Some(database)).await.map(Session)
    }

    fn log(&self) -> PathBuf {
        self.folder.join(format!("{}.log", self.name))
    }
}

/// Below the ports that the system hands to outgoing sockets, so that none takes it while its node is down.
fn free_address() -> Result<SocketAddr> {
    let candidates = (0..100).map(|_| SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(10_000..20_000))));
    // A port is free until its node starts, and must not be given twice meanwhile.
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut free = candidates.filter(|address| {
        GIVEN.lock().insert(address.port()) && TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok()
    });
    free.next().context("cannot find a free port on loopback")
}

pub struct Session(Client);

impl Session {
    pub async fn run(&mut self, sql: &str) -> Result<()> {
        self.column(sql).await.map(drop)
    }

    /// The first cell of each row.
    pub async fn column(&mut self, sql: &str) -> Result<Vec<Value>> {
        let rows = self.0.query(sql).await?;
        Ok(rows.into_iter().filter_map(|row| row.into_iter().next()).collect())
    }

    /// Repeats a query until it gives a text.
    pub async fn text(&mut self, sql: &str) -> Result<String> {
        loop {
            if let Some(Value::Text(text)) = self.column(sql).await?.first() {
                return Ok(text.to_string());
            }
            tokio::time::sleep(GLANCE).await;
        }
    }

    pub async fn count(&mut self, source: &str) -> Result<i64> {
        let count = self.column(&format!("SELECT COUNT(*) FROM {source}")).await?;
        count.first().and_then(Value::as_int).context("a count gave no number")
    }
}
