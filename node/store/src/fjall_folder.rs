//! Checks of fjall's files, for what fjall takes on trust or reports without naming the file.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Buf;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::StoreError;

const MARKER: &str = "version";
const MARKER_CONTENTS: &[u8] = b"FJL\x03";
/// Each is empty, so it can be made again.
const EMPTY_FILES: [&str; 2] = ["0.jnl", "lock"];
/// The first is fjall's own list of keyspaces.
const TREES: [&str; 2] = ["keyspaces/0", "keyspaces/1"];
/// A table ends in a mark, and the checksum, offset and length of its list of sections.
const TRAILER_BYTES: usize = TRAILER_MARK.len() + 16 + 8 + 8;
const TRAILER_MARK: &[u8] = b"SFA!\x01\x00";

/// Makes an existing folder safe for fjall to open, or names the file that is not.
///
/// fjall deletes a tree that has no `current` file, and the tables that a damaged version file does not list. Without
/// its journal it starts its sequence numbers again, so that old values win over new ones.
pub(crate) fn prepare(folder: &Path) -> Result<(), StoreError> {
    let marker = folder.join(MARKER);
    if read(&marker)? != MARKER_CONTENTS {
        return Err(StoreError::damaged(marker, "it does not name the format of the checkpoint"));
    }
    for tree in TREES {
        tables(&folder.join(tree))?.iter().try_for_each(|table| table.check(has_sound_trailer))?;
    }
    for path in EMPTY_FILES.map(|name| folder.join(name)) {
        File::create(&path).map_err(|error| StoreError::io("create", path, error))?;
    }
    Ok(())
}

/// Reads the tables in full, to name the one behind an error of fjall's.
pub(crate) fn find_damaged_table(folder: &Path) -> Option<StoreError> {
    let listed = || TREES.iter().filter_map(|tree| tables(&folder.join(tree)).ok()).flatten();
    listed().find_map(|table| {
        let error = table.check(|file| Ok(checksum(file)? == table.checksum)).err()?;
        // A compaction may have removed it meanwhile.
        listed().any(|still| still.path == table.path).then_some(error)
    })
}

struct Table {
    path: PathBuf,
    /// Of the whole file.
    checksum: u128,
}

impl Table {
    fn check(&self, is_sound: impl FnOnce(File) -> io::Result<bool>) -> Result<(), StoreError> {
        match File::open(&self.path).and_then(is_sound) {
            Ok(true) => Ok(()),
            Ok(false) => Err(StoreError::damaged(&self.path, "its checksum does not match")),
            Err(error) => Err(unreadable(&self.path, error)),
        }
    }
}

/// The tables of a tree's current version.
fn tables(tree: &Path) -> Result<Vec<Table>, StoreError> {
    let pointer = tree.join("current");
    let mut fields = &read(&pointer)?[..];
    let (Ok(number), Ok(checksum)) = (fields.try_get_u64_le(), fields.try_get_u128_le()) else {
        return Err(StoreError::damaged(pointer, "it is too short"));
    };
    // Either of the two may be the damaged one, so the errors name both.
    let version = tree.join(format!("v{number}"));
    let bytes = read(&version).map_err(|error| match error {
        StoreError::Missing { path } => {
            StoreError::damaged(&pointer, format!("it points to {}, which is missing", path.display()))
        }
        other => other,
    })?;
    if xxh3_128(&bytes) != checksum {
        return Err(StoreError::damaged(version, format!("it does not match the checksum in {}", pointer.display())));
    }
    decode_tables(&bytes, &tree.join("tables")).ok_or_else(|| StoreError::damaged(version, "it lists no tables"))
}

/// The list has levels, a level has runs, and a run has tables.
fn decode_tables(version: &[u8], folder: &Path) -> Option<Vec<Table>> {
    let sections = sfa::Reader::from_reader(&mut io::Cursor::new(version)).ok()?;
    let mut list = version.get(usize::try_from(sections.toc().section(b"tables")?.pos()).ok()?..)?;
    let mut tables = Vec::new();
    for _level in 0..list.try_get_u8().ok()? {
        for _run in 0..list.try_get_u8().ok()? {
            for _table in 0..list.try_get_u32_le().ok()? {
                let mut entry = list.split_off(..8 + 1 + 16 + 8)?;
                let (id, _checksum_type, checksum) = (entry.get_u64_le(), entry.get_u8(), entry.get_u128_le());
                tables.push(Table { path: folder.join(id.to_string()), checksum });
            }
        }
    }
    Some(tables)
}

/// fjall allocates by a count in the list of sections before it checks the list, so one bit could exhaust the memory.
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

fn read(path: &Path) -> Result<Vec<u8>, StoreError> {
    fs::read(path).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &Path, error: io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::NotFound => StoreError::Missing { path: path.into() },
        _ => StoreError::io("read", path, error),
    }
}
