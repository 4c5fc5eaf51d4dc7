//! The files of tables: making, opening, reading and checking them.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytes::{Buf, Bytes};
use lsm_tree::mvcc_stream::MvccStream;
use lsm_tree::table::Writer;
use lsm_tree::{Cache, Checksum, CompressionType, DescriptorTable, InternalValue, SeqNo, Slice};
use xxhash_rust::xxh3::Xxh3Default;

use crate::checkpoint::KeyChange;
use crate::disk::{Disk, RealDisk};
use crate::error::StoreError;
use crate::key::Key;
use crate::options::Options;

/// The most tables that are kept open for reads of single blocks.
const OPEN_TABLES: usize = 192;
/// A table ends in a mark, and the checksum, offset and length of its list of sections.
const TRAILER_BYTES: usize = TRAILER_MARK.len() + 16 + 8 + 8;
const TRAILER_MARK: &[u8] = b"SFA!\x01\x00";

/// What the manifest says of a table.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Facts {
    /// The name of its file.
    pub id: u64,
    /// Of the whole file.
    pub checksum: u128,
    /// Of its keys and values, before compression.
    pub bytes: u64,
    /// An estimate of what its deletions hide in older runs.
    pub hides: u64,
}

/// The folder of tables, and the caches that they share.
pub(super) struct Shelf {
    folder: RealDisk,
    pub table_bytes: u64,
    blocks: Arc<Cache>,
    files: Arc<DescriptorTable>,
    next_id: AtomicU64,
}

impl Shelf {
    pub fn new(path: PathBuf, options: &Options) -> Self {
        Self {
            folder: RealDisk::new(path),
            table_bytes: options.table_bytes,
            blocks: Arc::new(Cache::with_capacity_bytes(options.cache_bytes)),
            files: Arc::new(DescriptorTable::new(OPEN_TABLES)),
            next_id: AtomicU64::new(0),
        }
    }

    fn path_of(&self, id: u64) -> PathBuf {
        self.folder.path().join(id.to_string())
    }

    pub fn open(&self, facts: Facts) -> Result<Arc<Table>, StoreError> {
        let path = self.path_of(facts.id);
        self.next_id.fetch_max(facts.id + 1, Relaxed);
        check(&path, has_sound_trailer)?;
        let (checksum, files) = (Checksum::from_raw(facts.checksum), Some(self.files.clone()));
        let file = lsm_tree::Table::recover(path.clone(), checksum, 0, 0, self.blocks.clone(), files, false, false);
        let file = file.map_err(|error| unreadable(&path, error))?;
        if file.id() != facts.id {
            return Err(StoreError::damaged(path, format!("it holds the table {}", file.id())));
        }
        Ok(Arc::new(Table { facts, file, is_replaced: AtomicBool::new(false) }))
    }

    pub fn create(&self, compression: CompressionType) -> Result<NewTable, StoreError> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let path = self.path_of(id);
        let writer = Writer::new(path.clone(), id, 0).map_err(|error| unwritable(&path, error))?;
        let writer = writer
            .use_data_block_compression(compression)
            // Nearly all reads are of one key, and these spare them most of the search within a block.
            .use_data_block_hash_ratio(1.5)
            .use_data_block_restart_interval(4)
            // A whole filter or index would push much else out of the cache, for each key.
            .use_partitioned_filter()
            .use_partitioned_index();
        Ok(NewTable { writer, path, facts: Facts { id, ..Facts::default() } })
    }

    /// Removes what a crash or a full disk has caught on its way into or out of the manifest.
    pub fn remove_all_but<'a>(&self, kept: impl Iterator<Item = &'a Arc<Table>>) -> Result<(), StoreError> {
        let kept: HashSet<_> = kept.map(|table| table.facts.id).collect();
        let is_stray = |name: &String| name.parse().is_ok_and(|id| !kept.contains(&id));
        self.folder.list()?.into_iter().filter(is_stray).try_for_each(|name| self.folder.remove(&name))
    }
}

pub(super) struct NewTable {
    writer: Writer,
    path: PathBuf,
    pub facts: Facts,
}

impl NewTable {
    /// Keys must come in order.
    pub fn add(&mut self, key: &[u8], value: Option<Bytes>) -> Result<(), StoreError> {
        self.facts.bytes += (key.len() + value.as_ref().map_or(0, Bytes::len)) as u64;
        let entry = match value {
            Some(value) => InternalValue::from_components(key, value, 0, lsm_tree::ValueType::Value),
            None => InternalValue::new_tombstone(key, 0),
        };
        self.writer.write(entry).map_err(|error| unwritable(&self.path, error))
    }

    /// Syncs the file and its name. It must not be empty.
    pub fn finish(self, shelf: &Shelf) -> Result<Arc<Table>, StoreError> {
        let written = self.writer.finish().map_err(|error| unwritable(&self.path, error))?;
        let (_, checksum) = written.expect("a table is begun with its first entry");
        shelf.open(Facts { checksum: checksum.into_u128(), ..self.facts })
    }
}

pub(super) struct Table {
    pub facts: Facts,
    file: lsm_tree::Table,
    is_replaced: AtomicBool,
}

pub(super) type Entries = Box<dyn DoubleEndedIterator<Item = lsm_tree::Result<InternalValue>> + Send>;

impl Table {
    pub fn first(&self) -> &[u8] {
        self.file.metadata.key_range.min()
    }

    pub fn last(&self) -> &[u8] {
        self.file.metadata.key_range.max()
    }

    /// With the deletions.
    pub fn entries(&self) -> u64 {
        self.file.metadata.item_count
    }

    pub fn deletions(&self) -> u64 {
        self.file.metadata.tombstone_count
    }

    pub fn entry_bytes(&self) -> u64 {
        self.facts.bytes / self.entries().max(1)
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.file.metadata.file_size
    }

    /// `Some(None)` if it has the key's deletion.
    pub fn get(&self, key: &[u8], hash: u64) -> Result<Option<Option<Bytes>>, StoreError> {
        let entry = self.file.get(key, SeqNo::MAX, hash).transpose();
        entry.map(|entry| self.decode(entry).map(|(_, value)| value)).transpose()
    }

    /// A table of format 1 can have several versions of a key, of which this gives the newest.
    pub fn range(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Entries {
        Box::new(MvccStream::new(self.file.range((lower.map(Slice::from), upper.map(Slice::from)))))
    }

    /// Reads past the cache, and gives all versions of a key, the newest first.
    pub fn scan(&self) -> Result<lsm_tree::table::Scanner, StoreError> {
        self.file.scan().map_err(|error| unreadable(&self.file.path, error))
    }

    pub fn decode(&self, entry: lsm_tree::Result<InternalValue>) -> Result<KeyChange, StoreError> {
        let entry = entry.map_err(|error| unreadable(&self.file.path, error))?;
        Ok((Key::from_slice(&entry.key.user_key), (!entry.key.is_tombstone()).then(|| entry.value.into())))
    }

    pub fn verify(&self) -> Result<(), StoreError> {
        check(&self.file.path, |file| Ok(checksum(file)? == self.facts.checksum))
    }

    pub fn mark_replaced(&self) {
        self.is_replaced.store(true, Relaxed);
    }

    pub fn is_replaced(&self) -> bool {
        self.is_replaced.load(Relaxed)
    }

    pub fn delete_on_drop(&self) {
        self.file.is_deleted.store(true, Release);
    }
}

pub(super) fn hash(key: &[u8]) -> u64 {
    lsm_tree::table::filter::standard_bloom::Builder::get_hash(key)
}

fn unreadable(path: &Path, error: lsm_tree::Error) -> StoreError {
    match error {
        lsm_tree::Error::Io(cause) => StoreError::reading(path, cause),
        other => StoreError::damaged(path, other.to_string()),
    }
}

fn unwritable(path: &Path, error: lsm_tree::Error) -> StoreError {
    match error {
        lsm_tree::Error::Io(cause) => StoreError::writing(path, cause),
        other => StoreError::writing(path, io::Error::other(other)),
    }
}

fn check(path: &Path, is_sound: impl FnOnce(File) -> io::Result<bool>) -> Result<(), StoreError> {
    match File::open(path).and_then(is_sound) {
        Ok(true) => Ok(()),
        Ok(false) => Err(StoreError::damaged(path, "its checksum does not match")),
        Err(error) => Err(StoreError::reading(path, error)),
    }
}

/// lsm-tree allocates by a count in the list of sections before it checks the list, so one bit could exhaust the memory.
fn has_sound_trailer(mut file: File) -> io::Result<bool> {
    let Some(start) = file.metadata()?.len().checked_sub(TRAILER_BYTES as u64) else { return Ok(false) };
    let mut trailer = [0; TRAILER_BYTES];
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut trailer)?;
    let Some(mut fields) = trailer.strip_prefix(TRAILER_MARK) else { return Ok(false) };
    let (expected, offset) = (fields.get_u128_le(), fields.get_u64_le());
    let Some(length) = start.checked_sub(offset) else { return Ok(false) };
    file.seek(SeekFrom::Start(offset))?;
    Ok(checksum(file.take(length))? == expected)
}

fn checksum(input: impl Read) -> io::Result<u128> {
    let (mut input, mut hasher) = (BufReader::new(input), Xxh3Default::new());
    while let piece @ [_, ..] = input.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        input.consume(length);
    }
    Ok(hasher.digest128())
}
