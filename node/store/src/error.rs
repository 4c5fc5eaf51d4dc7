//! What can go wrong.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

/// A failure of the store. It can be cloned, because one failure is reported to every later caller.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: Arc<io::Error> },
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
    #[error("{} is not a Duologue backup", path.display())]
    NotABackup { path: PathBuf },
    #[error("{} names data format {found}, and this version of Duologue reads format {supported}", path.display())]
    UnsupportedFormat { path: PathBuf, found: u32, supported: u32 },
    #[error("a key of {length} bytes is empty, reserved or longer than {} bytes", crate::MAX_KEY_BYTES)]
    InvalidKey { length: usize },
    #[error("a commit of {bytes} bytes is over the limit of {} bytes", crate::MAX_BATCH_BYTES)]
    BatchTooLarge { bytes: usize },
    #[error("a transfer skips {skip} bytes of a value that has {length}")]
    InvalidTransfer { skip: usize, length: usize },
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

    pub(crate) fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }
}

/// Why a batch was not committed. Nothing of it took effect.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommitError {
    /// A precondition did not hold, or the source of a transfer was gone.
    #[error("another commit changed what this one depends on")]
    Conflict,
    #[error(transparent)]
    Store(#[from] StoreError),
}
