//! Takes over the checkpoint folder of data format 1, which fjall kept. Its tables stay as they are.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use bytes::Buf;
use xxhash_rust::xxh3::xxh3_128;

use super::TABLES;
use super::manifest::Manifest;
use super::table::{Facts, Shelf};
use super::view::View;
use crate::checkpoint::EngineView;
use crate::disk::{Disk, RealDisk};
use crate::error::StoreError;
use crate::key::{Key, Position, RESERVED};
use crate::options::Options;

const TREE: &str = "keyspaces/1";
const POSITION: &[u8] = &[RESERVED, b'p'];

/// Writes a manifest of the tables, and changes nothing that format 1 reads.
pub(crate) fn convert_format_1(folder: &Path) -> Result<(), StoreError> {
    let tree = folder.join(TREE);
    let (shelf, mut manifest) = (Shelf::new(tree.join(TABLES), &Options::default()), read_version(&tree)?);
    let runs = manifest.open_runs(&shelf)?;
    if let Some(value) = View::new(&runs, Default::default()).get(POSITION)? {
        let bytes = value[..].try_into().map_err(|_| StoreError::damaged(&tree, "its position is malformed"))?;
        manifest.position = Position(u64::from_le_bytes(bytes));
    }
    let tables = || runs.iter().flat_map(|run| run.iter()).map(|piece| &piece.table);
    let values: u64 = tables().map(|table| table.entries() - table.deletions()).sum();
    let average = tables().map(|table| table.bytes_on_disk()).sum::<u64>() / values.max(1);
    for ((facts, _), table) in manifest.runs.iter_mut().flatten().zip(tables()) {
        (facts.bytes, facts.hides) = (table.bytes_on_disk(), table.deletions() * average);
    }
    manifest.save(&RealDisk::new(folder))
}

/// Once the directory says that it has a later format, moves the tables to their place and removes all else.
pub(crate) fn clear_format_1(folder: &Path) -> Result<(), StoreError> {
    let unless_done = |outcome: io::Result<()>| match outcome {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(StoreError::io("convert", folder, error)),
        _ => Ok(()),
    };
    if !folder.join("keyspaces").exists() {
        return Ok(());
    }
    unless_done(fs::rename(folder.join(TREE).join(TABLES), folder.join(TABLES)))?;
    RealDisk::new(folder).sync_directory()?;
    ["version", "0.jnl", "lock"].into_iter().try_for_each(|name| unless_done(fs::remove_file(folder.join(name))))?;
    unless_done(fs::remove_dir_all(folder.join("keyspaces")))
}

fn read_version(tree: &Path) -> Result<Manifest, StoreError> {
    let read = |path: &Path| fs::read(path).map_err(|error| StoreError::reading(path, error));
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
    decode_version(&bytes).ok_or_else(|| StoreError::damaged(version, "its list of tables is malformed"))
}

/// The list has levels, a level has runs, and a run has tables. The newest run comes first.
fn decode_version(version: &[u8]) -> Option<Manifest> {
    let sections = sfa::Reader::from_reader(&mut io::Cursor::new(version)).ok()?;
    let section = sections.toc().section(b"tables")?;
    let mut list = version.get(usize::try_from(section.pos()).ok()?..)?.get(..usize::try_from(section.len()).ok()?)?;
    let mut manifest = Manifest::default();
    for _level in 0..list.try_get_u8().ok()? {
        for _run in 0..list.try_get_u8().ok()? {
            let tables = list.try_get_u32_le().ok()?;
            let table = |_| {
                let mut entry = list.split_off(..8 + 1 + 16 + 8)?;
                let (id, _checksum_type, checksum) = (entry.get_u64_le(), entry.get_u8(), entry.get_u128_le());
                Some((Facts { id, checksum, ..Facts::default() }, Key::new()))
            };
            manifest.runs.insert(0, (0..tables).map(table).collect::<Option<_>>()?);
        }
    }
    list.is_empty().then_some(manifest)
}
