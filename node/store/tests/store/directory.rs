//! A real data directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use duologue_store::sim::ManualClock;
use duologue_store::{Folder, Options, RealDisk, Store, StoreError, Tree};

use crate::support::{Map, batch, contents, key, put, tiny, value};

#[test]
fn commits_survive_a_reopen_without_a_close() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("new/data");
    let large = "x".repeat(9 << 20);
    let store = Store::open(&path, Options::default()).unwrap();
    put(&store, "checkpointed", "1");
    store.checkpoint().unwrap();
    put(&store, "larger than a segment", &large);
    store.sync().unwrap();
    drop(store);

    let store = Store::open(&path, Options::default()).unwrap();
    let expected = [(key("checkpointed"), value("1")), (key("larger than a segment"), value(&large))];
    assert!(contents(&store) == expected.into());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o700);
}

/// Runs itself again as the second process.
#[test]
fn a_second_process_is_locked_out() {
    const HELD: &str = "DUOLOGUE_TEST_HELD_DIRECTORY";
    if let Some(path) = std::env::var_os(HELD) {
        return println!("{}", Store::open(Path::new(&path), tiny()).unwrap_err());
    }
    let dir = tempfile::tempdir().unwrap();
    let _store = Store::open(dir.path(), tiny()).unwrap();
    let mut second = Command::new(std::env::current_exe().unwrap());
    second.args(["a_second_process_is_locked_out", "--nocapture"]).env(HELD, dir.path());
    let output = String::from_utf8(second.output().unwrap().stdout).unwrap();
    assert!(output.contains("is in use by another process"), "{output}");
}

#[test]
fn closing_releases_the_directory_though_handles_remain() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path(), Options::default()).unwrap();
    put(&store, "a", "1");
    store.close().unwrap();
    assert!(matches!(store.get(b"a"), Err(StoreError::Closed)));
    assert_eq!(Store::open(dir.path(), tiny()).unwrap().get(b"a").unwrap(), Some(value("1")));
}

#[test]
fn a_foreign_folder_is_refused_untouched_but_certificates_are_tolerated() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("certs")).unwrap();
    fs::create_dir(dir.path().join("log")).unwrap();
    let result = Store::open(dir.path(), tiny());
    assert!(matches!(result, Err(StoreError::NotADataDirectory { entry, .. }) if entry == "log"));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    fs::remove_dir(dir.path().join("log")).unwrap();
    Store::open(dir.path(), tiny()).unwrap();
}

#[test]
fn another_format_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    Store::open(dir.path(), tiny()).unwrap();
    fs::write(dir.path().join("FORMAT"), "duologue data format 9\n").unwrap();
    assert!(matches!(Store::open(dir.path(), tiny()), Err(StoreError::UnsupportedFormat { found: 9, .. })));
}

#[test]
fn an_interrupted_creation_starts_again() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("FORMAT.new"), "").unwrap();
    fs::create_dir(dir.path().join("checkpoint")).unwrap();
    fs::write(dir.path().join("checkpoint/MANIFEST"), "half").unwrap();
    assert_eq!(contents(&Store::open(dir.path(), tiny()).unwrap()), Map::new());
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Leaves data that only the engine has.
fn fill(path: &Path) -> Map {
    let store = Store::open(path, tiny()).unwrap();
    for number in 0..12 {
        put(&store, &number.to_string(), &"x".repeat(200));
        store.sync().unwrap();
        store.maintain().unwrap();
    }
    let expected = contents(&store);
    store.close().unwrap();
    expected
}

/// Harms each file of a data directory in turn. The store must show the right data, or fail and say where.
fn check_each_file(harm: impl Fn(&Path)) {
    let sample = tempfile::tempdir().unwrap();
    let expected = fill(sample.path());
    let files: Vec<_> =
        files_under(sample.path()).iter().map(|file| file.strip_prefix(sample.path()).unwrap().to_owned()).collect();
    let mut errors = 0;
    for victim in &files {
        let dir = tempfile::tempdir().unwrap();
        for file in &files {
            fs::create_dir_all(dir.path().join(file).parent().unwrap()).unwrap();
            fs::copy(sample.path().join(file), dir.path().join(file)).unwrap();
        }
        harm(&dir.path().join(victim));
        match Store::open(dir.path(), tiny()).and_then(|store| store.snapshot().prefix(b"").collect::<Result<Map, _>>())
        {
            Ok(found) => assert_eq!(found, expected, "{victim:?}"),
            Err(error) => {
                assert!(error.to_string().contains(victim.to_str().unwrap()), "{victim:?}: {error}");
                errors += 1;
            }
        }
        let tables = files.iter().filter(|file| *file != victim && file.starts_with("checkpoint/tables"));
        assert!(tables.filter(|file| dir.path().join(file).exists()).count() > 0, "{victim:?} took the tables with it");
    }
    assert!((4..files.len()).contains(&errors), "{errors} errors in {} files", files.len());
}

#[test]
fn the_loss_of_any_one_file_is_an_error_or_harmless() {
    check_each_file(|file| fs::remove_file(file).unwrap());
}

#[test]
fn a_flipped_bit_in_any_file_is_an_error_or_harmless() {
    for eighth in 0..8 {
        check_each_file(|file| {
            let mut bytes = fs::read(file).unwrap();
            let offset = bytes.len() * eighth / 8;
            bytes.iter_mut().skip(offset).take(1).for_each(|byte| *byte ^= 1);
            fs::write(file, bytes).unwrap();
        });
    }
}

#[test]
fn a_huge_count_of_sections_in_a_table_is_not_allocated() {
    check_each_file(|file| {
        let mut bytes = fs::read(file).unwrap();
        match bytes.windows(4).rposition(|window| window == b"TOC!") {
            Some(list) => bytes[list + 7] = 0xFF,
            None => bytes.clear(),
        }
        fs::write(file, bytes).unwrap();
    });
}

#[test]
fn the_space_of_a_drained_backlog_comes_back() {
    let dir = tempfile::tempdir().unwrap();
    let (engine_path, clock) = (dir.path().join("checkpoint"), Arc::new(ManualClock::default()));
    let options = Options { table_bytes: 1 << 20, ..tiny() };
    Tree::create(&engine_path).unwrap();
    let engine = Box::new(Tree::open(engine_path.clone(), &options).unwrap());
    let store = Folder::open_with(Arc::new(RealDisk::new(dir.path())), engine, clock.clone(), options)
        .and_then(Folder::lone)
        .unwrap();
    let table_bytes = || -> u64 { files_under(&engine_path).iter().map(|file| file.metadata().unwrap().len()).sum() };
    for number in 0..20 {
        put(&store, &number.to_string(), &"x".repeat(1 << 20));
    }
    store.checkpoint().unwrap();
    assert!(table_bytes() > 20 << 20);

    store.commit(batch(|batch| (14..20).for_each(|number| batch.delete(key(&number.to_string()))))).unwrap();
    clock.advance(Duration::from_secs(60));
    while store.maintain().unwrap() {}
    assert!(table_bytes() < 15 << 20, "{} bytes are left", table_bytes());
    assert_eq!(contents(&store).len(), 14);
}

#[test]
fn a_snapshot_keeps_only_its_own_tables() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path(), tiny()).unwrap();
    put(&store, "key", "first");
    let snapshot = store.snapshot();
    for round in 0..40 {
        put(&store, "key", &round.to_string());
        store.checkpoint().unwrap();
        while store.maintain().unwrap() {}
    }
    let is_table = |file: &PathBuf| file.parent().unwrap().ends_with("tables");
    let tables = files_under(dir.path()).into_iter().filter(is_table).count();
    assert!((1..=5).contains(&tables), "{tables} tables are left");
    assert_eq!(snapshot.get(&key("key")).unwrap(), Some(value("first")));
}
