//! `duologue restore`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use duologue_broker::backup::Label;
use duologue_store::{Archive, Batch, Need, Options, Store};
use duologue_txn::Kernel;

use super::doubts::{Dialogs, report};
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
        dialogs.settle(kernel, label.taken).await
    };
    let doubts = tokio::select! {
        biased;
        error = store.failed() => return Err(error.into()),
        doubts = filling => doubts?,
    };
    unfinished.finish()?.close()?;

    writeln!(io::stdout(), "{} holds the node as it was at {}.", data.display(), label.taken)?;
    report(doubts)?;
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
