//! `duologue check`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use duologue_broker::Error;
use duologue_broker::backup::{Contents, Label, audit};
use duologue_store::{Archive, Folder, Options, StoreError};
use duologue_txn::Fatal;
use duologue_values::counted;

use super::progress_bar;
use crate::print::text::one_line;
use crate::process::Exit;

/// Read a backup or a data directory in full, and say whether it is sound
///
/// No node may be serving the directory. The exit code is 1 if there is damage.
#[derive(clap::Args)]
pub struct Args {
    /// A backup file or a data directory
    path: PathBuf,
}

pub fn check(Args { path }: Args) -> Result<Exit> {
    let (verdict, exit) = match if path.is_dir() { directory(&path) } else { backup(&path) } {
        Ok(contents) => (format!("{} is sound: {contents}.", path.display()), Exit::Success),
        Err(error) if is_damage(&error) => (error.to_string(), Exit::Failed),
        Err(error) => return Err(error),
    };
    writeln!(io::stdout(), "{}", one_line(&verdict))?;
    Ok(exit)
}

fn is_damage(error: &anyhow::Error) -> bool {
    let is_broken = |error: &StoreError| matches!(error, StoreError::Damaged { .. } | StoreError::Missing { .. });
    match error.downcast_ref().and_then(Error::as_fatal) {
        Some(Fatal::Store(error)) => is_broken(error),
        Some(fatal) => matches!(fatal, Fatal::Damaged(_)),
        None => error.downcast_ref().is_some_and(is_broken),
    }
}

fn backup(path: &Path) -> Result<String> {
    let (mut archive, progress) = (Archive::open(path)?, progress_bar("Checking")?);
    let label = Label::of(&archive)?;
    while archive.next_entries()?.is_some() {
        let (read, length) = archive.progress();
        progress.set_length(length);
        progress.set_position(read);
    }
    let subject = label.database_name().map_or("a node".to_owned(), |name| format!("the database '{name}'"));
    Ok(format!("a backup of {subject}, taken at {}", label.taken))
}

fn directory(path: &Path) -> Result<String> {
    let folder = Folder::open_verified(path, Options { background: false, ..Options::default() })?;
    let (snapshot, remark) = match &folder {
        Folder::Lone(store) => (store.snapshot(), ""),
        Folder::Member(member) => (member.snapshot(), ", as of this member's last checkpoint"),
    };
    let Contents { databases, endpoints, queued_messages, outgoing_messages } =
        audit(&snapshot).map_err(Error::from)?;
    folder.close()?;
    let [databases, endpoints, queued] =
        [(databases, "database"), (endpoints, "endpoint"), (queued_messages, "message")]
            .map(|(count, noun)| counted(count, noun));
    Ok(format!("{databases}, {endpoints}, {queued} in queues and {outgoing_messages} in transmission queues{remark}"))
}
