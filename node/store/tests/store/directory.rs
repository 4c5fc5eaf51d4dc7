//! A real data directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use duologue_store::{Options, Store, StoreError};

use crate::support::{Map, contents, entries, key, put, tiny, value};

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
    fs::write(dir.path().join("FORMAT"), "duologue data format 2\n").unwrap();
    assert!(matches!(Store::open(dir.path(), tiny()), Err(StoreError::UnsupportedFormat { found: 2, .. })));
}

#[test]
fn an_interrupted_creation_starts_again() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("FORMAT.new"), "").unwrap();
    fs::create_dir(dir.path().join("checkpoint")).unwrap();
    fs::write(dir.path().join("checkpoint/version"), "half").unwrap();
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

#[test]
fn the_loss_of_any_one_file_is_an_error_or_harmless() {
    let sample = tempfile::tempdir().unwrap();
    fill(sample.path());
    let mut errors = 0;
    for file in files_under(sample.path()) {
        let file = file.strip_prefix(sample.path()).unwrap();
        let dir = tempfile::tempdir().unwrap();
        let expected = fill(dir.path());
        // Compaction runs on its own schedule, so a table of the sample may not exist here.
        fs::remove_file(dir.path().join(file)).ok();
        match Store::open(dir.path(), tiny()) {
            Ok(store) => assert_eq!(Map::from_iter(entries(store.snapshot().prefix(b""))), expected, "{file:?}"),
            Err(error) => {
                let top = file.iter().next().unwrap().to_str().unwrap();
                assert!(error.to_string().contains(top), "{file:?}: {error}");
                errors += 1;
            }
        }
    }
    assert!(errors > 4);
}
