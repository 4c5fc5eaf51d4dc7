//! The data directory: its lock, its format version, and its first creation.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::checkpoint::tree::{self, Tree};
use crate::disk::{self, Disk, RealDisk};
use crate::error::StoreError;
use crate::log;

pub const FORMAT_VERSION: u32 = 2;
const FORMAT_LABEL: &str = "duologue data format ";
const FORMAT: &str = "FORMAT";
/// Written first and renamed to `FORMAT` last, so that an interrupted creation differs from a damaged store.
const UNFINISHED_FORMAT: &str = "FORMAT.new";
/// Takes its place in a restore, whose leftovers a start must not turn into an empty node.
const UNFINISHED_RESTORE: &str = "FORMAT.restoring";
const LOCK: &str = "LOCK";
const LOG: &str = "log";
const CHECKPOINT: &str = "checkpoint";
/// What a folder may hold and still count as empty.
const TOLERATED: [&str; 3] = [LOCK, "certs", "lost+found"];
const OWNER_ONLY: u32 = 0o700;

/// A data directory, locked until this is dropped.
pub(crate) struct Directory {
    root: RealDisk,
    /// The file that is to become `FORMAT`, in a new one.
    unfinished: Option<&'static str>,
    lock: File,
}

impl Directory {
    /// Locks the directory, and checks it or begins to create it.
    pub fn acquire(path: &Path) -> Result<Self, StoreError> {
        let (root, lock, names) = enter(path)?;
        if names.iter().any(|name| name == FORMAT) {
            let directory = Self { root, unfinished: None, lock };
            return directory.check().map(|()| directory);
        }
        if names.iter().any(|name| name == UNFINISHED_RESTORE) {
            return Err(StoreError::HalfRestored { path: path.into() });
        }
        Self::begin_creation(root, lock, UNFINISHED_FORMAT)
    }

    /// Locks a directory that holds no store, and begins to create one.
    pub fn acquire_to_restore(path: &Path) -> Result<Self, StoreError> {
        let (root, lock, names) = enter(path)?;
        if names.iter().any(|name| name == FORMAT) {
            return Err(StoreError::Occupied { path: path.into() });
        }
        Self::begin_creation(root, lock, UNFINISHED_RESTORE)
    }

    /// Fails unless the folder is a data directory already.
    pub fn require(path: &Path) -> Result<(), StoreError> {
        let root = RealDisk::new(path);
        refuse_foreign(&root)?;
        root.open(FORMAT).map(drop)
    }

    pub fn log_in(path: &Path) -> PathBuf {
        path.join(LOG)
    }

    pub fn log_path(&self) -> PathBuf {
        Self::log_in(self.root.path())
    }

    pub fn checkpoint_path(&self) -> PathBuf {
        self.root.path().join(CHECKPOINT)
    }

    /// Marks the directory as whole.
    pub fn finish_creation(&self) -> Result<(), StoreError> {
        if let Some(unfinished) = self.unfinished {
            self.root.sync_directory()?;
            self.root.rename(unfinished, FORMAT)?;
        }
        // Also for an old directory: its creator may have been killed just after the rename.
        self.root.sync_directory()
    }

    fn begin_creation(root: RealDisk, lock: File, unfinished: &'static str) -> Result<Self, StoreError> {
        let directory = Self { root, unfinished: Some(unfinished), lock };
        let path = directory.root.path();
        fs::set_permissions(path, Permissions::from_mode(OWNER_ONLY))
            .map_err(|error| StoreError::io("restrict access to", path, error))?;
        let format = directory.root.create(unfinished)?;
        format.write_at(0, format_line().as_bytes())?;
        format.sync()?;
        directory.root.sync_directory()?;
        sync_parent(path)?;
        for leftover in [directory.log_path(), directory.checkpoint_path()] {
            match fs::remove_dir_all(&leftover) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(StoreError::io("remove", leftover, error));
                }
                _ => {}
            }
        }
        Tree::create(&directory.checkpoint_path())?;
        create_folder(&directory.log_path()).map(|()| directory)
    }

    fn check(&self) -> Result<(), StoreError> {
        let path = self.root.path().join(FORMAT);
        let text = fs::read(&path).map_err(|error| StoreError::io("read", &path, error))?;
        let version = str::from_utf8(&text).ok().and_then(|text| text.strip_prefix(FORMAT_LABEL)?.trim().parse().ok());
        let version = match version {
            Some(found @ 1..=FORMAT_VERSION) => found,
            Some(found) => return Err(StoreError::UnsupportedFormat { path, found, supported: FORMAT_VERSION }),
            None => return Err(StoreError::damaged(path, "it names no format version")),
        };
        // An emptied log folder would otherwise pass for a new one.
        RealDisk::new(self.log_path()).open(log::MANIFEST)?;
        if version == 1 {
            tree::convert_format_1(&self.checkpoint_path())?;
        }
        if version < FORMAT_VERSION {
            disk::replace(&self.root, FORMAT, format_line().as_bytes())?;
            tracing::info!(from = version, to = FORMAT_VERSION, "the data directory has been given the current format");
        }
        tree::clear_format_1(&self.checkpoint_path())
    }
}

impl Drop for Directory {
    /// Closing the file is not enough: a child process that is being spawned shares the lock until it execs.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

fn format_line() -> String {
    format!("{FORMAT_LABEL}{FORMAT_VERSION}\n")
}

/// Gives the lock, and the names of what the folder holds.
fn enter(path: &Path) -> Result<(RealDisk, File, Vec<String>), StoreError> {
    create_folder(path)?;
    let root = RealDisk::new(path);
    // Before the lock, so that someone else's folder is left as it was.
    refuse_foreign(&root)?;
    let (lock, names) = (lock(path)?, root.list()?);
    Ok((root, lock, names))
}

fn create_folder(path: &Path) -> Result<(), StoreError> {
    let created = DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path);
    // For a recursive create, this can only mean that a file is in the way.
    let explained = created.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => ErrorKind::NotADirectory.into(),
        _ => error,
    });
    explained.map_err(|error| StoreError::io("create", path, error))
}

/// Makes the directory's own name durable.
fn sync_parent(path: &Path) -> Result<(), StoreError> {
    match RealDisk::new(path.join("..")).sync_directory() {
        // A parent that this process may not read is one in which someone else made the directory.
        Err(StoreError::Io { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied => Ok(()),
        other => other,
    }
}

fn refuse_foreign(root: &RealDisk) -> Result<(), StoreError> {
    let names = root.list()?;
    if names.iter().any(|name| [FORMAT, UNFINISHED_FORMAT, UNFINISHED_RESTORE].contains(&name.as_str())) {
        return Ok(());
    }
    match names.into_iter().filter(|name| !TOLERATED.contains(&name.as_str())).min() {
        Some(entry) => Err(StoreError::NotADataDirectory { path: root.path().into(), entry }),
        None => Ok(()),
    }
}

fn lock(directory: &Path) -> Result<File, StoreError> {
    let path = directory.join(LOCK);
    let file = File::options().write(true).create(true).truncate(false).open(&path);
    let file = file.map_err(|error| StoreError::io("open", &path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::Locked { path: directory.into() }),
        Err(TryLockError::Error(error)) => Err(StoreError::io("lock", path, error)),
    }
}
