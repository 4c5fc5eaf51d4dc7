//! What can go wrong.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

/// A failure of the store. It can be cloned, because one failure is reported to every later caller.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: Arc<io::Error> },
    /// Nothing has been harmed, so the write can be tried again.
    #[error("cannot write {}: its disk is full", path.display())]
    Full { path: PathBuf },
    #[error("{} is damaged: {detail}", path.display())]
    Damaged { path: PathBuf, detail: String },
    #[error("{} is missing from the data directory", path.display())]
    Missing { path: PathBuf },
    #[error("the data directory {} is in use by another process", path.display())]
    Locked { path: PathBuf },
    #[error("{} is not a Duologue data directory: it holds {entry:?} and no FORMAT file", path.display())]
    NotADataDirectory { path: PathBuf, entry: String },
    #[error("{} holds a node's data already", path.display())]
    Occupied { path: PathBuf },
    #[error("{} holds a restore that did not finish: run it again, or empty the folder", path.display())]
    HalfRestored { path: PathBuf },
    #[error(
        "{} belongs to a member of a replica set, which only `duologue serve --members` may change",
        path.display()
    )]
    MembersFolder { path: PathBuf },
    #[error("{} is not a Duologue backup", path.display())]
    NotABackup { path: PathBuf },
    #[error("{} names data format {found}, and this version of Duologue reads formats up to {supported}", path.display())]
    UnsupportedFormat { path: PathBuf, found: u32, supported: u32 },
    #[error("a key of {length} bytes is empty, reserved or longer than {} bytes", crate::MAX_KEY_BYTES)]
    InvalidKey { length: usize },
    #[error("a commit of {bytes} bytes is over the limit of {} bytes", crate::MAX_BATCH_BYTES)]
    BatchTooLarge { bytes: usize },
    #[error("a transfer skips {skip} bytes of a value that has {length}")]
    InvalidTransfer { skip: usize, length: usize },
    /// The reader may not have a large value. Nothing is wrong with the store.
    #[error(transparent)]
    Interrupted(#[from] duologue_governor::Interrupt),
    #[error("the store is closed")]
    Closed,
}

impl StoreError {
    pub(crate) fn io(action: &'static str, path: impl Into<PathBuf>, cause: io::Error) -> Self {
        Self::Io { action, path: path.into(), cause: Arc::new(cause) }
    }

    pub(crate) fn damaged(path: impl Into<PathBuf>, detail: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), detail: detail.into() }
    }

    pub(crate) fn reading(path: impl Into<PathBuf>, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::Missing { path: path.into() },
            _ => Self::io("read", path, cause),
        }
    }

    /// Not for a sync, after whose failure nothing is known of the file.
    pub(crate) fn writing(path: impl Into<PathBuf>, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full { path: path.into() },
            _ => Self::io("write", path, cause),
        }
    }
}

/// Why a batch was not committed. Nothing of it took effect.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommitError {
    /// A precondition did not hold, or the source of a transfer was gone.
    #[error("another commit changed what this one depends on")]
    Conflict,
    #[error("the disk has no room for the commit")]
    Full,
    #[error(transparent)]
    Store(#[from] StoreError),
}
