//! The format of a backup: a heading, then blocks. `docs/storage.md` describes it.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use tempfile::NamedTempFile;

use crate::blocks::{self, Chain};
use crate::disk::{Disk, RealDisk};
use crate::error::StoreError;
use crate::key::{DROPPED_PREFIXES, Direction, Key, KeyRange};
use crate::memory::snapshot::{Scan, Snapshot};
use crate::store::Store;
use crate::store::directory::FORMAT_VERSION;

const MARK: &[u8; 16] = b"duologue backup\n";
const UNFINISHED: &str = ".unfinished-backup-";

/// Gives the bytes of an archive, a block at a time.
pub struct Archiver {
    scan: Scan,
    /// What lies under these is on its way out, and an archive has no place for their markers.
    dropped: Vec<Key>,
    label: Option<Bytes>,
    chain: Chain,
    entries: u64,
    is_finished: bool,
}

impl Archiver {
    /// Of the keys that start with `prefix`. The label is the caller's, and must not be empty.
    pub fn new(snapshot: &Snapshot, prefix: &[u8], label: Bytes) -> Result<Self, StoreError> {
        let markers = snapshot.scan(KeyRange::of_prefix(DROPPED_PREFIXES), Direction::Forward);
        let mut dropped = Vec::<Key>::new();
        for marker in markers {
            let prefix = Key::from_slice(&marker?.0[DROPPED_PREFIXES.len()..]);
            if dropped.last().is_none_or(|wider| !prefix.starts_with(wider)) {
                dropped.push(prefix);
            }
        }
        let (scan, label) = (snapshot.prefix(prefix), Some(label));
        Ok(Self { scan, dropped, label, chain: Chain::default(), entries: 0, is_finished: false })
    }

    /// Leaves out the keys that start with `prefix`.
    pub fn without(mut self, prefix: Key) -> Self {
        if !is_under(&self.dropped, &prefix) {
            self.dropped.retain(|narrower| !narrower.starts_with(&prefix));
            self.dropped.insert(self.dropped.partition_point(|other| *other < prefix), prefix);
        }
        self
    }

    /// How many it has given so far.
    pub fn entries(&self) -> u64 {
        self.entries
    }

    /// `None` once the archive is whole. It blocks.
    pub fn next_piece(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        if let Some(label) = self.label.take() {
            return Ok(Some([MARK, &FORMAT_VERSION.to_le_bytes()[..], &self.chain.seal(&label)].concat()));
        }
        if self.is_finished {
            return Ok(None);
        }
        let kept =
            self.scan.by_ref().filter(|entry| !entry.as_ref().is_ok_and(|(key, _)| is_under(&self.dropped, key)));
        let payload = blocks::fill(kept.inspect(|_| self.entries += 1))?;
        self.is_finished = payload.is_empty();
        Ok(Some(self.chain.seal(&payload)))
    }
}

/// The prefixes are in order, and none is under another.
fn is_under(prefixes: &[Key], key: &Key) -> bool {
    let not_above = &prefixes[..prefixes.partition_point(|prefix| prefix <= key)];
    not_above.last().is_some_and(|prefix| key.starts_with(prefix))
}

/// An archive that is being read, and checked on the way.
pub struct Archive {
    input: BufReader<File>,
    path: PathBuf,
    label: Bytes,
    chain: Chain,
    offset: u64,
    length: u64,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let unreadable = |error| StoreError::io("read", path, error);
        let metadata = fs::metadata(path).map_err(unreadable)?;
        // Opening a pipe would wait for ever.
        if !metadata.is_file() {
            return Err(StoreError::NotABackup { path: path.into() });
        }
        let input = BufReader::new(File::open(path).map_err(unreadable)?);
        let (label, length) = (Bytes::new(), metadata.len());
        let mut archive = Self { input, path: path.into(), label, chain: Chain::default(), offset: 0, length };
        if length < MARK.len() as u64 || archive.read(MARK.len() as u64)? != MARK[..] {
            return Err(StoreError::NotABackup { path: path.into() });
        }
        let found = archive.read(4)?.get_u32_le();
        if !(1..=FORMAT_VERSION).contains(&found) {
            return Err(StoreError::UnsupportedFormat { path: path.into(), found, supported: FORMAT_VERSION });
        }
        archive.label = archive.block()?;
        Ok(archive)
    }

    pub fn label(&self) -> &[u8] {
        &self.label
    }

    /// The bytes that have been read, and those of the file.
    pub fn progress(&self) -> (u64, u64) {
        (self.offset, self.length)
    }

    /// The entries of one block, in key order, or `None` at a sound end. It blocks.
    pub fn next_entries(&mut self) -> Result<Option<Vec<(Key, Bytes)>>, StoreError> {
        let payload = self.block()?;
        if payload.is_empty() {
            return if self.offset == self.length { Ok(None) } else { Err(self.damaged("it goes on after its end")) };
        }
        blocks::entries_in(payload).map(Some).ok_or_else(|| self.damaged("an entry is malformed"))
    }

    fn block(&mut self) -> Result<Bytes, StoreError> {
        let start = self.offset;
        let length = self.read(8)?.get_u64_le();
        let payload = self.read(length)?;
        let checksum = self.read(8)?.get_u64_le();
        if !self.chain.verify(&payload, checksum) {
            return Err(self.damaged(format!("the block at byte {start} does not match its checksum")));
        }
        Ok(payload)
    }

    fn read(&mut self, length: u64) -> Result<Bytes, StoreError> {
        if length > self.length - self.offset {
            return Err(self.damaged(format!("it is cut short, or the length before byte {} is wrong", self.offset)));
        }
        let mut bytes = vec![0; length as usize];
        self.input.read_exact(&mut bytes).map_err(|error| StoreError::io("read", &self.path, error))?;
        self.offset += length;
        Ok(bytes.into())
    }

    fn damaged(&self, detail: impl Into<String>) -> StoreError {
        StoreError::damaged(&self.path, detail)
    }
}

/// A file for an archive, which only its owner can read. It gets its name once it is whole and durable.
pub struct ArchiveFile {
    unfinished: NamedTempFile,
    path: PathBuf,
    may_replace: bool,
    /// The free space that it must leave on its disk.
    spared_bytes: u64,
}

impl ArchiveFile {
    /// Even with `may_replace`, no file is replaced but an archive.
    pub fn create(path: &Path, may_replace: bool) -> Result<Self, StoreError> {
        let unwritable = |error| StoreError::io("create", path, error);
        if path.symlink_metadata().is_ok() {
            if !may_replace {
                return Err(unwritable(io::Error::new(
                    ErrorKind::AlreadyExists,
                    "it exists, and is replaced only with --replace or WITH INIT",
                )));
            }
            if let Err(error @ StoreError::NotABackup { .. } | error @ StoreError::Io { .. }) = Archive::open(path) {
                return Err(error);
            }
        }
        remove_abandoned(folder_of(path));
        let unfinished = create_unfinished(folder_of(path)).map_err(unwritable)?;
        Ok(Self { unfinished, path: path.into(), may_replace, spared_bytes: 0 })
    }

    /// Has it fail sooner than take the reserve of a store on the same disk.
    pub fn spare(mut self, store: &Store) -> Self {
        let device = |path: &Path| fs::metadata(path).map(|metadata| metadata.dev()).ok();
        if device(folder_of(&self.path)) == device(&store.shared.log_path) {
            self.spared_bytes = store.shared.options.reserve_bytes;
        }
        self
    }

    pub fn write(&mut self, piece: &[u8]) -> Result<(), StoreError> {
        let needed = self.spared_bytes + piece.len() as u64;
        if self.spared_bytes > 0 && RealDisk::new(folder_of(&self.path)).free_space()? < needed {
            return Err(StoreError::Full { path: self.path.clone() });
        }
        self.unfinished.write_all(piece).map_err(|error| StoreError::io("write", &self.path, error))
    }

    /// Reads it back before it takes the place of anything.
    pub fn finish(self) -> Result<(), StoreError> {
        let Self { unfinished, path, may_replace, .. } = self;
        let unwritable = |error| StoreError::io("write", &path, error);
        unfinished.as_file().sync_all().map_err(unwritable)?;
        let mut written = Archive::open(unfinished.path())?;
        while written.next_entries()?.is_some() {}
        let named = if may_replace { unfinished.persist(&path) } else { unfinished.persist_noclobber(&path) };
        named.map_err(|refusal| unwritable(refusal.error))?;
        RealDisk::new(folder_of(&path)).sync_directory()
    }
}

/// Removes the parts of archives whose writers were killed.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(UNFINISHED.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// Its lock tells others that its writer lives. Where there are no locks, nothing is taken for abandoned either.
fn create_unfinished(folder: &Path) -> io::Result<NamedTempFile> {
    loop {
        let unfinished = NamedTempFile::with_prefix_in(UNFINISHED, folder)?;
        unfinished.as_file().lock().ok();
        // Another writer may have come upon it just before it was locked.
        if unfinished.path().try_exists()? {
            return Ok(unfinished);
        }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
