//! One real node.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::{Finished, Ports, Process, Signal, Sql, binary, duologue};

pub const PASSWORD_VARIABLE: &str = "DUOLOGUE_SA_PASSWORD";
pub const PASSWORD: &str = "a password for tests";

/// Dropping it kills the process and prints its logs, which the test runner shows if the test failed.
pub struct Node {
    pub name: String,
    pub data: PathBuf,
    pub ports: Ports,
    /// Empty for a node that is given none.
    pub certs: PathBuf,
    /// Further flags of `duologue serve`, from its next start.
    pub flags: Vec<String>,
    /// The words of a command that sets something up, and then becomes the command that follows them.
    pub launcher: Vec<String>,
    /// Another build to serve with, from its next start.
    pub binary: Option<PathBuf>,
    process: Option<Process>,
    /// Of the processes that have ended.
    earlier_logs: String,
}

impl Node {
    pub(crate) fn new(name: &str, data: PathBuf, certs: PathBuf) -> Result<Self> {
        let ports = Ports::reserve()?;
        Ok(Self {
            name: name.to_owned(),
            data,
            ports,
            certs,
            flags: Vec::new(),
            launcher: Vec::new(),
            binary: None,
            process: None,
            earlier_logs: String::new(),
        })
    }

    /// Returns once it serves, on the same data and ports as before.
    pub async fn start(&mut self) -> Result<()> {
        let ready = self.launch()?.wait_for_output("Ready.").await;
        ready.with_context(|| format!("node {} did not start", self.name))
    }

    /// Does not wait for it to be ready.
    pub fn launch(&mut self) -> Result<&mut Process> {
        ensure!(self.process.is_none(), "node {} is running already", self.name);
        Ok(self.process.insert(Process::spawn(&mut self.command())?))
    }

    /// Waits for the process to end by itself, with an error, and gives that.
    pub async fn failure(&mut self) -> Result<String> {
        let finished = self.process.take().context("it is not running")?.wait().await?;
        self.earlier_logs += &finished.stderr;
        let errors: Vec<_> = finished.stderr.lines().filter(|line| line.starts_with("error: ")).collect();
        ensure!(finished.code == Some(2) && errors.len() == 1, "it has not ended with one error: {finished:?}");
        Ok(errors.concat())
    }

    pub async fn stop(&mut self, signal: Signal) -> Result<Finished> {
        let mut process = self.process.take().with_context(|| format!("node {} is not running", self.name))?;
        let finished = process.stop(signal).await;
        self.earlier_logs += &format!("{}(stopped: {signal:?})\n", process.stderr());
        finished
    }

    /// Fails if the node had ended by itself, which a kill must not hide.
    pub async fn kill(&mut self) -> Result<()> {
        let finished = self.stop(Signal::Kill).await?;
        ensure!(finished.code.is_none() && !finished.stderr.contains("panicked"), "node {} had failed", self.name);
        Ok(())
    }

    /// Freezes the node while `meanwhile` runs.
    pub async fn pause_for<T>(&self, meanwhile: impl Future<Output = T>) -> Result<T> {
        self.process()?.pause_for(meanwhile).await
    }

    pub fn process(&self) -> Result<&Process> {
        self.process.as_ref().with_context(|| format!("node {} is not running", self.name))
    }

    /// Kills it, and starts it with these further flags.
    pub async fn restart_with(&mut self, flags: &[&str]) -> Result<()> {
        self.kill().await?;
        self.flags.extend(flags.iter().map(|flag| (*flag).to_owned()));
        self.start().await
    }

    /// What the running process has printed.
    pub fn stdout(&self) -> String {
        self.process.as_ref().map(Process::stdout).unwrap_or_default()
    }

    pub fn log(&self) -> String {
        self.process.as_ref().map(Process::stderr).unwrap_or_default()
    }

    /// A new session as `sa`, in `master`.
    pub async fn connect(&self) -> Result<Sql> {
        Ok(Sql::connect(self.ports.sql, PASSWORD).await?)
    }

    /// Runs a command of the binary, such as `backup`, against the node as `sa`.
    pub async fn client(&self, arguments: &[&str], input: &str) -> Result<Finished> {
        let mut command = duologue();
        command.args(arguments).arg(format!("--server={}", self.ports.sql)).env(PASSWORD_VARIABLE, PASSWORD);
        Process::run(&mut command, input).await
    }

    /// Kills it, and starts it from the backup alone. Gives what `duologue restore` printed.
    pub async fn restore(&mut self, backup: &Path, flags: &[&str]) -> Result<String> {
        self.kill().await?;
        fs::remove_dir_all(&self.data)?;
        let mut command = duologue();
        command.arg("restore").arg(backup).arg("--data").arg(&self.data).args(flags);
        let report = Process::run(&mut command, "").await?.with_code(0)?;
        self.start().await.map(|()| report)
    }

    /// Gives the token.
    pub async fn invite(&self, name: &str) -> Result<String> {
        let printed = self.client(&["invite", name], "").await?.with_code(0)?;
        ensure!(printed.lines().count() == 1, "it has printed more than a token: {printed}");
        Ok(printed.trim().to_owned())
    }

    /// Starts it with the token, which later starts do without.
    pub async fn join(&mut self, token: &str) -> Result<()> {
        self.flags.push(format!("--join={token}"));
        let started = self.start().await;
        self.flags.pop();
        started
    }

    /// The statement that routes `service` to this node.
    pub fn route(&self, service: &str) -> String {
        format!("CREATE ROUTE To{service} WITH SERVICE_NAME = '{service}', ADDRESS = 'QUIC://{}';", self.ports.quic)
    }

    fn command(&self) -> Command {
        let mut command = self.binary.as_ref().map_or_else(duologue, Command::new);
        if let [launcher, arguments @ ..] = &self.launcher[..] {
            command = Command::new(launcher);
            command.args(arguments).arg(binary());
        }
        command.args(["serve", "--stop-with-stdin"]).args(self.ports.flags()).env(PASSWORD_VARIABLE, PASSWORD);
        if !self.certs.as_os_str().is_empty() {
            command.arg("--certs").arg(&self.certs);
        }
        command.arg("--data").arg(&self.data).args(&self.flags);
        command
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        eprintln!("--- the log of node {} ---\n{}{}", self.name, self.earlier_logs, self.log());
    }
}
