//! The folder that holds the log, behind a trait so that a simulation can lose its writes.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::error::StoreError;

/// One flat folder. Creating, renaming and removing are durable only after [`Disk::sync_directory`].
pub trait Disk: Send + Sync {
    /// The folder's path, for messages.
    fn path(&self) -> &Path;
    /// Makes an empty file, in place of any with that name.
    fn create(&self, name: &str) -> Result<Box<dyn DiskFile>, StoreError>;
    /// Opens a file to read and write, or fails with [`StoreError::Missing`].
    fn open(&self, name: &str) -> Result<Box<dyn DiskFile>, StoreError>;
    /// Renames atomically, in place of any file named `to`.
    fn rename(&self, from: &str, to: &str) -> Result<(), StoreError>;
    fn remove(&self, name: &str) -> Result<(), StoreError>;
    fn sync_directory(&self) -> Result<(), StoreError>;
    fn list(&self) -> Result<Vec<String>, StoreError>;
    /// The bytes that this process may still allocate.
    fn free_space(&self) -> Result<u64, StoreError>;
}

/// An open file. Until [`DiskFile::sync`] returns, a power cut may keep any subset of the sectors written.
pub trait DiskFile: Send {
    fn read_all(&self) -> Result<Vec<u8>, StoreError>;

    fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, StoreError>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), StoreError>;
    fn truncate(&self, length: u64) -> Result<(), StoreError>;
    fn sync(&self) -> Result<(), StoreError>;
}

/// Replaces a small file, atomically and durably.
pub(crate) fn replace(disk: &dyn Disk, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
    let next = format!("{name}.new");
    let file = disk.create(&next)?;
    file.write_at(0, bytes)?;
    file.sync()?;
    disk.rename(&next, name)?;
    disk.sync_directory()
}

/// Replaces a small file, and ends it with a checksum.
pub(crate) fn save_checked(disk: &dyn Disk, name: &str, mut bytes: Vec<u8>) -> Result<(), StoreError> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    replace(disk, name, &bytes)
}

pub(crate) fn load_checked<T>(disk: &dyn Disk, name: &str, decode: fn(&[u8]) -> Option<T>) -> Result<T, StoreError> {
    let bytes = disk.open(name)?.read_all()?;
    let sound = bytes.split_last_chunk().filter(|(rest, checksum)| crc32fast::hash(rest).to_le_bytes() == **checksum);
    let decoded = sound.and_then(|(rest, _)| decode(rest));
    decoded.ok_or_else(|| StoreError::damaged(disk.path().join(name), "its checksum or its fields are wrong"))
}

/// A folder of the file system.
#[derive(Debug)]
pub struct RealDisk {
    path: PathBuf,
}

impl RealDisk {
    /// Uses the folder at `path`, which must exist.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }
}

impl Disk for RealDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn create(&self, name: &str) -> Result<Box<dyn DiskFile>, StoreError> {
        let path = self.path.join(name);
        match File::options().read(true).write(true).create(true).truncate(true).open(&path) {
            Ok(file) => Ok(Box::new(RealFile { file, path })),
            Err(error) => Err(StoreError::writing(path, error)),
        }
    }

    fn open(&self, name: &str) -> Result<Box<dyn DiskFile>, StoreError> {
        let path = self.path.join(name);
        match File::options().read(true).write(true).open(&path) {
            Ok(file) => Ok(Box::new(RealFile { file, path })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(StoreError::Missing { path }),
            Err(error) => Err(StoreError::io("open", path, error)),
        }
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), StoreError> {
        let from = self.path.join(from);
        fs::rename(&from, self.path.join(to)).map_err(|error| StoreError::io("rename", from, error))
    }

    fn remove(&self, name: &str) -> Result<(), StoreError> {
        let path = self.path.join(name);
        fs::remove_file(&path).map_err(|error| StoreError::io("remove", path, error))
    }

    fn sync_directory(&self) -> Result<(), StoreError> {
        File::open(&self.path)
            .and_then(|folder| folder.sync_all())
            .map_err(|error| StoreError::io("sync", &self.path, error))
    }

    fn list(&self) -> Result<Vec<String>, StoreError> {
        fs::read_dir(&self.path)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect())
            .map_err(|error| StoreError::io("list", &self.path, error))
    }

    fn free_space(&self) -> Result<u64, StoreError> {
        match rustix::fs::statvfs(&self.path) {
            Ok(usage) => Ok(usage.f_bavail.saturating_mul(usage.f_frsize)),
            Err(error) => Err(StoreError::io("measure the free space of", &self.path, error.into())),
        }
    }
}

struct RealFile {
    file: File,
    path: PathBuf,
}

impl DiskFile for RealFile {
    fn read_all(&self) -> Result<Vec<u8>, StoreError> {
        fs::read(&self.path).map_err(|error| StoreError::io("read", &self.path, error))
    }

    fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, StoreError> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset).map_err(|error| StoreError::io("read", &self.path, error))?;
        Ok(bytes)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), StoreError> {
        self.file.write_all_at(bytes, offset).map_err(|error| StoreError::writing(&self.path, error))
    }

    fn truncate(&self, length: u64) -> Result<(), StoreError> {
        self.file.set_len(length).map_err(|error| StoreError::io("truncate", &self.path, error))
    }

    fn sync(&self) -> Result<(), StoreError> {
        self.file.sync_data().map_err(|error| StoreError::io("sync", &self.path, error))
    }
}
