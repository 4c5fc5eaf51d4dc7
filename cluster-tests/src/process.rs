//! A child process whose output can be read while it runs.

use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::{PATIENCE, wait_for};

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Interrupt,
    Terminate,
    Kill,
}

/// Dropping it kills the process.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Gives its standard output, unless it ended with another code.
    pub fn with_code(self, code: i32) -> Result<String> {
        ensure!(self.code == Some(code), "the exit code is not {code}: {self:?}");
        Ok(self.stdout)
    }
}

impl Process {
    /// Its standard input stays open until it is dropped or finished.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        command.stdin(Stdio::piped()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).kill_on_drop(true);
        let child = command.spawn().with_context(|| format!("cannot start {:?}", command.as_std().get_program()))?;
        Ok(Self { child, stdout, stderr })
    }

    /// Runs a command to its end, with `input` as its standard input.
    pub async fn run(command: &mut Command, input: &str) -> Result<Finished> {
        let mut process = Self::spawn(command)?;
        if let Some(mut stdin) = process.child.stdin.take() {
            // A command that ends without reading is judged by its exit code.
            stdin.write_all(input.as_bytes()).await.ok();
        }
        process.finish().await
    }

    pub async fn write(&mut self, input: &str) -> Result<()> {
        Ok(self.child.stdin.as_mut().context("its standard input is closed")?.write_all(input.as_bytes()).await?)
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Fails at once if the process ends without printing `text`.
    pub async fn wait_for_output(&mut self, text: &str) -> Result<()> {
        let printed = wait_for(&format!("the output {text:?}"), async || {
            let has_ended = self.child.try_wait()?.is_some();
            let printed = self.stdout().contains(text);
            ensure!(printed || has_ended, "so far it printed:\n{}{}", self.stdout(), self.stderr());
            Ok(printed)
        })
        .await?;
        ensure!(printed, "the process ended before it printed {text:?}:\n{}{}", self.stdout(), self.stderr());
        Ok(())
    }

    /// Sends a signal, and waits for the process to end.
    pub async fn stop(&mut self, signal: Signal) -> Result<Finished> {
        let id = self.id()?;
        match signal {
            Signal::Kill => self.child.start_kill()?,
            Signal::Interrupt => send("INT", id).await?,
            Signal::Terminate => send("TERM", id).await?,
        }
        self.wait().await
    }

    pub fn id(&self) -> Result<u32> {
        self.child.id().context("the process has ended already")
    }

    pub async fn hang_up(&self) -> Result<()> {
        send("HUP", self.id()?).await
    }

    /// Freezes the process while `meanwhile` runs.
    pub async fn pause_for<T>(&self, meanwhile: impl Future<Output = T>) -> Result<T> {
        let id = self.id()?;
        send("STOP", id).await?;
        let output = meanwhile.await;
        send("CONT", id).await?;
        Ok(output)
    }

    /// Closes its standard input, and waits for the process to end.
    pub async fn finish(&mut self) -> Result<Finished> {
        self.child.stdin.take();
        self.wait().await
    }

    pub(crate) async fn wait(&mut self) -> Result<Finished> {
        // `Child::wait` would close it, and a node would stop for that reason and not for the signal.
        let _stdin = self.child.stdin.take();
        let status = timeout(PATIENCE, self.child.wait()).await;
        let status =
            status.with_context(|| format!("the process did not end:\n{}{}", self.stdout(), self.stderr()))??;
        Ok(Finished { code: status.code(), stdout: self.stdout(), stderr: self.stderr() })
    }
}

async fn send(signal: &str, id: u32) -> Result<()> {
    let sent = Command::new("sh").arg("-c").arg(format!("kill -s {signal} {id}")).status().await?;
    ensure!(sent.success(), "cannot send SIG{signal} to {id}");
    Ok(())
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}
