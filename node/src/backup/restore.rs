//! `duologue restore`

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use duologue_broker::Broker;
use duologue_broker::backup::{Caution, Doubts, Label};
use duologue_engine::DocumentValidator;
use duologue_store::{Archive, Batch, Need, Options, Store};
use duologue_transport::Offline;
use duologue_txn::Kernel;
use duologue_values::counted;

use super::progress_bar;
use crate::process::Exit;

/// Make a data directory from the backup of a node
///
/// The node that the backup was taken from must never run again beside the restored one.
#[derive(clap::Args)]
pub struct Args {
    /// A file from `duologue backup`
    file: PathBuf,

    /// The data directory to make. It must be absent or empty
    #[arg(long, value_name = "DIR")]
    data: PathBuf,

    /// What becomes of the dialogs with other nodes
    #[arg(long, value_name = "HOW", default_value = "check")]
    dialogs: Dialogs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dialogs {
    /// Keep those for which a lost or repeated message would be noticed, and fail the others
    Check,
    /// Keep all: the node has not run since the backup
    Keep,
    /// Give all an Error at both ends
    Fail,
}

pub async fn restore(Args { file, data, dialogs }: Args) -> Result<Exit> {
    let archive = Archive::open(&file)?;
    let label = Label::of(&archive)?;
    if let Some(database) = label.database_name() {
        bail!("{} is a backup of the database '{database}', which RESTORE DATABASE restores", file.display());
    }
    let unfinished = Store::begin_restore(&data, Options::default())?;
    let store = unfinished.store.clone();
    actix_rt::spawn(store.clone().run_syncer());
    let filling = async {
        let kernel = Kernel::open(store.clone());
        load(archive, &kernel).await?;
        label.end_lives(&kernel)?;
        // With no engine and no network, no procedure runs and no message leaves.
        let broker =
            Broker::open_on(vec![actix_rt::Arbiter::current()], kernel, Arc::new(Offline), Arc::new(DocumentValidator))
                .await?;
        let caution = match dialogs {
            Dialogs::Check => Caution::Check,
            Dialogs::Keep => Caution::Keep,
            Dialogs::Fail => Caution::Fail,
        };
        let doubts = broker.settle_doubts(None, label.taken, caution).await?;
        broker.kernel().close();
        anyhow::Ok(doubts)
    };
    let Doubts { failed, left_open } = tokio::select! {
        biased;
        error = store.failed() => return Err(error.into()),
        doubts = filling => doubts?,
    };
    unfinished.finish()?.close()?;

    let mut out = io::stdout();
    writeln!(out, "{} holds the node as it was at {}.", data.display(), label.taken)?;
    if failed > 0 {
        writeln!(
            out,
            "Failed, and logged above: {} with other nodes. What they had not delivered is in duologue.dead_letters, or goes there when they are ended.",
            counted(failed, "dialog")
        )?;
    }
    if left_open > 0 {
        let open = counted(left_open, "dialog");
        writeln!(out, "Open with other nodes: {open}. One that has gone on since gets Error -8462.")?;
    }
    Ok(Exit::Success)
}

async fn load(mut archive: Archive, kernel: &Kernel) -> Result<()> {
    let progress = progress_bar("Restoring")?;
    while let Some(entries) = archive.next_entries()? {
        let mut batch = Batch::needed_for(Need::Change);
        entries.into_iter().for_each(|(key, value)| batch.put(key, value));
        kernel.store().room_for(&batch).await;
        ensure!(kernel.commit(batch)?, "the disk has no room for the backup's data");
        let (read, length) = archive.progress();
        progress.set_length(length);
        progress.set_position(read);
    }
    Ok(())
}
