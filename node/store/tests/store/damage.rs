//! Damage is reported by name or is harmless.

use duologue_store::log::read_segment;
use duologue_store::sim::SimDisk;
use duologue_store::{Folder, Position, Store, StoreError};

use crate::support::{contents, open, put};

const COMMITS: u64 = 14;

/// A store of several segments, each commit synced alone. Unless it is closed, it ends in a power cut.
fn filled(close: bool) -> SimDisk {
    let disk = SimDisk::new(5);
    let store = open(&disk).unwrap();
    for number in 0..COMMITS {
        put(&store, &number.to_string(), "a value of moderate length");
        store.sync().unwrap();
        store.maintain().unwrap();
    }
    if close {
        store.close().unwrap();
    }
    disk.crash();
    disk
}

fn files(disk: &SimDisk) -> Vec<(String, Vec<u8>)> {
    let folder = disk.disk();
    let read = |name: String| (name.clone(), folder.open(&name).unwrap().read_all().unwrap());
    let files: Vec<_> = folder.list().unwrap().into_iter().map(read).collect();
    assert!(files.len() > 3);
    files
}

fn open_damaged(close: bool, name: &str, offset: usize, bytes: &[u8]) -> Result<Store, StoreError> {
    let disk = filled(close);
    disk.disk().open(name).unwrap().write_at(offset as u64, bytes).unwrap();
    open(&disk)
}

#[test]
fn a_flipped_bit_is_named_or_harmless_or_a_reported_cut_of_the_last_record() {
    let expected = contents(&open(&filled(true)).unwrap());
    let (mut named, mut cut) = (0, 0);
    for close in [false, true] {
        for (name, bytes) in files(&filled(close)) {
            for (offset, byte) in bytes.iter().enumerate() {
                match open_damaged(close, &name, offset, &[byte ^ 1 << (offset % 8)]) {
                    Err(StoreError::Damaged { path, .. }) if path.ends_with(&name) => named += 1,
                    Err(other) => panic!("{name} at {offset}: {other}"),
                    Ok(store) if store.tail() == Position(COMMITS) => assert_eq!(contents(&store), expected),
                    Ok(store) => {
                        assert!(!close && store.tail() == Position(COMMITS - 1), "{name} at {offset}");
                        assert!(store.torn_segment().unwrap().ends_with(&name));
                        cut += 1;
                    }
                }
            }
        }
    }
    assert!(named > 1000 && cut > 40, "{named} named, {cut} cut");
}

#[test]
fn a_zeroed_block_is_never_a_silent_loss() {
    for (name, bytes) in files(&filled(false)) {
        for offset in (0..bytes.len()).step_by(128) {
            match open_damaged(false, &name, offset, &[0; 128]) {
                Err(error) => assert!(error.to_string().contains(&name), "{error}"),
                Ok(store) => assert!(store.tail() == Position(COMMITS) || store.torn_segment().is_some()),
            }
        }
    }
}

#[test]
fn a_missing_or_shortened_file_is_named() {
    for (name, _) in files(&filled(false)) {
        let disk = filled(false);
        disk.disk().open(&name).unwrap().truncate(20).unwrap();
        assert!(matches!(open(&disk), Err(StoreError::Damaged { path, .. }) if path.ends_with(&name)), "{name}");
        disk.disk().remove(&name).unwrap();
        assert!(matches!(open(&disk), Err(StoreError::Missing { path }) if path.ends_with(&name)), "{name}");
    }
}

#[test]
fn a_lost_checkpoint_is_named() {
    let disk = filled(false);
    let store = open(&disk).unwrap();
    store.checkpoint().unwrap();
    let result = Folder::open_with(disk.disk(), SimDisk::new(0).engine(), store.clock().clone(), Default::default())
        .and_then(Folder::lone);
    assert!(matches!(result, Err(StoreError::Damaged { path, .. }) if path.ends_with("checkpoint")));
}

#[test]
fn the_reader_takes_a_segment_cut_at_any_length_and_ignores_other_salts() {
    let bytes = filled(false).disk().open("000000000002.log").unwrap().read_all().unwrap();
    let salt = u64::from_le_bytes(*bytes.first_chunk().unwrap());
    let whole = read_segment(&bytes, salt).records;
    assert!(whole.len() > 2 && whole.iter().all(|record| record.is_well_formed()));
    for length in 0..bytes.len() {
        let records = read_segment(&bytes[..length], salt).records;
        assert!(records.iter().zip(&whole).all(|(cut, whole)| cut.payload == whole.payload));
    }
    assert!(read_segment(&bytes, salt + 1).records.is_empty());
}
