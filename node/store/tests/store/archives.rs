//! Archives: what they hold, and that no harm to one goes unnoticed.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use duologue_store::{Archive, ArchiveFile, Archiver, Batch, Key, Store, StoreError};

fn read(path: &Path) -> Result<Vec<(Key, Bytes)>, StoreError> {
    let (mut archive, mut all) = (Archive::open(path)?, Vec::new());
    while let Some(entries) = archive.next_entries()? {
        all.extend(entries);
    }
    Ok(all)
}

#[test]
fn an_archive_has_one_moment_without_dropped_keys_and_shows_any_harm() {
    let (store, folder) = (Store::in_memory(), tempfile::tempdir().unwrap());
    let entry = |key: &str| (Key::from_slice(key.as_bytes()), Bytes::from(key.to_uppercase()));
    let mut batch = Batch::new();
    ["a1", "aa1", "aab1", "aac", "ab", "b"].map(entry).into_iter().for_each(|(key, value)| batch.put(key, value));
    ["aa", "aab"].into_iter().for_each(|prefix| batch.drop_prefix(entry(prefix).0));
    store.commit(batch).unwrap();
    let mut archiver = Archiver::new(&store.snapshot(), b"a", "label".into()).unwrap();
    let mut later = Batch::new();
    later.delete(entry("ab").0);
    store.commit(later).unwrap();

    let path = folder.path().join("archive");
    let mut file = ArchiveFile::create(&path, false).unwrap();
    while let Some(piece) = archiver.next_piece().unwrap() {
        assert!(!path.exists());
        file.write(&piece).unwrap();
    }
    file.finish().unwrap();
    assert_eq!(Archive::open(&path).unwrap().label(), b"label");
    assert_eq!(read(&path).unwrap(), ["a1", "ab"].map(entry));

    let whole = fs::read(&path).unwrap();
    for place in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[place] ^= 0x10;
        for harmed in [&flipped, &whole[..place], &[&whole[..], &whole[place..]].concat()] {
            fs::write(&path, harmed).unwrap();
            assert!(read(&path).is_err(), "harm at byte {place} is overlooked");
        }
    }
}

#[test]
fn the_part_that_a_killed_writer_left_goes_and_that_of_a_living_one_stays() {
    let folder = tempfile::tempdir().unwrap();
    let _living = ArchiveFile::create(&folder.path().join("one"), false).unwrap();
    fs::write(folder.path().join(".unfinished-backup-killed"), "half").unwrap();
    drop(ArchiveFile::create(&folder.path().join("other"), false).unwrap());
    let left: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(matches!(&left[..], [name] if name != ".unfinished-backup-killed"), "{left:?}");
}
