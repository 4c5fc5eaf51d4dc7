//! A data directory that a real node wrote: dialogs, queued and held messages, and table rows. Two thirds of its
//! transactions are checkpointed, and the rest are only in the log.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duologue_cluster_tests::{Cluster, Fate, Ledger, Signal};
use duologue_store::{Batch, Key, Options, Store, StoreError};
use tempfile::TempDir;
use uuid::Uuid;

pub const TRANSACTIONS: u64 = 3 * TRANSACTIONS_IN_A_LIFE;
const TRANSACTIONS_IN_A_LIFE: u64 = 12;
const PADDING: usize = 400;
pub const LEAST_TRANSACTION_BYTES: usize = 3 * PADDING;
const STREAMS: [&str; 2] = ["queued", "held"];
const SEGMENT_BYTES: usize = 16 << 10;

const OBJECTS: &str = "
    CREATE ROUTE Here WITH ADDRESS = 'LOCAL';
    CREATE QUEUE Inbox;
    CREATE QUEUE Later;
    CREATE SERVICE Present ON QUEUE Inbox ([DEFAULT]);
    CREATE TABLE Sent (number int PRIMARY KEY, body varchar(500));
    CREATE TABLE Arrivals (turn int PRIMARY KEY, body varchar(500));";

pub const DELIVER_HELD: &str = "
    CREATE SERVICE Absent ON QUEUE Later ([DEFAULT]);
    WHILE EXISTS (SELECT * FROM sys.transmission_queue) WAITFOR DELAY '00:00:00.005';";

pub const READ_ALL: &str = "
    SELECT body FROM Sent;
    SELECT body FROM Arrivals ORDER BY turn;
    RECEIVE CAST(message_body AS varchar(500)) AS body FROM Inbox;
    RECEIVE CAST(message_body AS varchar(500)) AS body FROM Later;";

pub struct Specimen {
    /// The directory as a kill left it, and after a clean stop.
    killed: TempDir,
    stopped: TempDir,
    queued: Uuid,
    held: Uuid,
}

impl Specimen {
    pub async fn make() -> Result<Self> {
        let mut cluster = Cluster::start(["a"]).await?;
        let [node] = &mut cluster.nodes;
        node.kill().await?;
        fs::remove_dir_all(&node.data)?;
        create_with_small_segments(&node.data)?;
        node.start().await?;

        let mut sql = node.connect().await?;
        sql.run(OBJECTS).await?;
        let begin = |service: &str| {
            format!(
                "DECLARE @dialog uniqueidentifier;
                BEGIN DIALOG @dialog FROM SERVICE Present TO SERVICE '{service}' WITH ENCRYPTION = OFF;
                SELECT @dialog;"
            )
        };
        let (queued, held) = (sql.value(&begin("Present")).await?, sql.value(&begin("Absent")).await?);
        let specimen = Self { killed: tempfile::tempdir()?, stopped: tempfile::tempdir()?, queued, held };
        for number in 1..=TRANSACTIONS {
            sql.run(&specimen.transaction(number)).await?;
            if number % TRANSACTIONS_IN_A_LIFE == 0 && number < TRANSACTIONS {
                node.kill().await?;
                checkpoint(&node.data)?;
                node.start().await?;
                sql = node.connect().await?;
            }
        }
        node.kill().await?;
        copy(&node.data, specimen.killed.path())?;
        node.start().await?;
        node.stop(Signal::Terminate).await?;
        copy(&node.data, specimen.stopped.path())?;
        Ok(specimen)
    }

    pub fn copy_to(&self, data: &Path, was_killed: bool) -> Result<()> {
        copy(if was_killed { &self.killed } else { &self.stopped }.path(), data)
    }

    /// Sends on both dialogs and writes a row. Every other one also receives, so that there are deletions to lose.
    pub fn transaction(&self, number: u64) -> String {
        let Self { queued, held, .. } = self;
        let [queued_body, held_body, row] = ["queued", "held", "row"].map(|kind| body(kind, number));
        format!(
            "DECLARE @queued uniqueidentifier = '{queued}', @held uniqueidentifier = '{held}', @body varchar(500);
            BEGIN TRANSACTION;
            SEND ON CONVERSATION @queued ('{queued_body}');
            SEND ON CONVERSATION @held ('{held_body}');
            INSERT Sent VALUES ({number}, '{row}');
            IF {number} % 2 = 0 BEGIN
                RECEIVE TOP (1) @body = CAST(message_body AS varchar(500)) FROM Inbox;
                INSERT Arrivals VALUES ({number}, @body);
            END;
            COMMIT;"
        )
    }
}

fn body(kind: &str, number: u64) -> String {
    format!("{kind} {number} {}", "x".repeat(PADDING))
}

pub fn enter_sent(ledger: &mut Ledger, number: u64, fate: Fate) {
    STREAMS.iter().for_each(|stream| ledger.sent_with_row(stream, number, fate));
}

/// Takes what [`READ_ALL`] printed. A body that is not whole is left out, and so counts as lost.
pub fn enter_found(ledger: &mut Ledger, output: &str) -> Result<()> {
    for line in output.lines() {
        let [kind, number, _] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let number = number.parse().with_context(|| format!("no number in {line}"))?;
        match kind {
            _ if line != body(kind, number) => {}
            "row" => STREAMS.iter().for_each(|stream| ledger.sender_row(stream, number)),
            stream => ledger.received(stream, number),
        }
    }
    Ok(())
}

/// A node would wait for 32 MiB of changes.
pub fn checkpoint(data: &Path) -> Result<(), StoreError> {
    let store = open(data)?;
    store.checkpoint()?;
    store.close()
}

/// Leaves an empty store with enough small spare segments that a node makes no large one, which would be slow to copy.
fn create_with_small_segments(data: &Path) -> Result<()> {
    let store = open(data)?;
    for _ in 0..4 {
        let mut batch = Batch::new();
        batch.insert(Key::from_slice(b"filler"), vec![0; SEGMENT_BYTES * 3 / 4].into());
        batch.delete(Key::from_slice(b"filler"));
        #[expect(clippy::disallowed_methods, reason = "no node is running")]
        store.commit(batch)?;
        store.sync()?;
        store.maintain()?;
    }
    store.checkpoint()?;
    Ok(store.close()?)
}

fn open(data: &Path) -> Result<Store, StoreError> {
    Store::open(data, Options { segment_bytes: SEGMENT_BYTES as u64, background: false, ..Options::default() })
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in entries(from)? {
        let (from, to) = (from.join(&entry), to.join(&entry));
        if from.is_dir() { fs::create_dir(to) } else { fs::copy(from, to).map(drop) }?;
    }
    Ok(())
}

/// The files and folders under `root`, relative to it and in order.
pub fn entries(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        if entry.file_type()?.is_dir() {
            found.extend(entries(&entry.path())?.into_iter().map(|inner| name.join(inner)));
        }
        found.push(name);
    }
    found.sort();
    Ok(found)
}
