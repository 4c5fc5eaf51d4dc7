//! What one commit does.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use duologue_store::sim::{ManualClock, SimDisk};
use duologue_store::{CommitError, Direction, Key, MAX_KEY_BYTES, Options, Position, Store, StoreError, prefix_end};

use crate::support::{batch, contents, entries, key, open, put, tiny, value};

#[test]
fn a_failed_precondition_changes_nothing() {
    let store = Store::in_memory();
    put(&store, "a", "1");
    let attempt = |expected| {
        store.commit(batch(|batch| {
            batch.put(key("a"), value("2"));
            batch.require(key("a"), expected);
        }))
    };
    assert!(matches!(attempt(None), Err(CommitError::Conflict)));
    assert!(matches!(attempt(Some(value("2"))), Err(CommitError::Conflict)));
    assert_eq!(store.get(b"a").unwrap(), Some(value("1")));
    assert_eq!(attempt(Some(value("1"))).unwrap(), Position(2));
}

#[test]
fn a_failed_transfer_undoes_the_operations_before_it() {
    let disk = SimDisk::new(1);
    let store = open(&disk).unwrap();
    put(&store, "a", "1");
    put(&store, "b", "2");
    let before = contents(&store);
    let result = store.commit(batch(|batch| {
        batch.put(key("a"), value("changed"));
        batch.insert(key("c"), value("new"));
        batch.transfer(key("b"), key("d"), 0, value("header"));
        batch.transfer(key("b"), key("e"), 0, value("header"));
    }));
    assert!(matches!(result, Err(CommitError::Conflict)));
    let result = store.commit(batch(|batch| batch.transfer(key("a"), key("d"), 2, value(""))));
    assert!(matches!(result, Err(CommitError::Store(StoreError::InvalidTransfer { skip: 2, length: 1 }))));
    assert_eq!(contents(&store), before);
    store.close().unwrap();
    assert_eq!(contents(&open(&disk).unwrap()), before);
}

#[test]
fn a_transfer_does_not_log_the_body_again() {
    let disk = SimDisk::new(1);
    let store = open(&disk).unwrap();
    let body = "x".repeat(10_000);
    put(&store, "out", &format!("old{body}"));
    store.commit(batch(|batch| batch.transfer(key("out"), key("in"), 3, value("header")))).unwrap();
    store.close().unwrap();
    assert!(disk.used_bytes() < 11_000);
    assert_eq!(contents(&open(&disk).unwrap()), [(key("in"), value(&format!("header{body}")))].into());
}

#[test]
fn an_insert_and_its_delete_leave_nothing_to_checkpoint() {
    let disk = SimDisk::new(1);
    let options = Options { checkpoint_log_bytes: u64::MAX, ..tiny() };
    let store = disk.open_store(Arc::new(ManualClock::default()), options).unwrap();
    for name in (0..500).map(|number| key(&number.to_string())) {
        store.commit(batch(|batch| batch.insert(name.clone(), value("1")))).unwrap();
        store.commit(batch(|batch| batch.put(name.clone(), value("2")))).unwrap();
        store.commit(batch(|batch| batch.delete(name))).unwrap();
    }
    store.maintain().unwrap();
    assert_eq!(disk.engine().position().unwrap(), Position(0));
}

#[test]
fn deleting_a_reinserted_key_still_hides_the_checkpointed_value() {
    let store = Store::in_memory();
    put(&store, "a", "old");
    store.checkpoint().unwrap();
    store.commit(batch(|batch| batch.delete(key("a")))).unwrap();
    store.commit(batch(|batch| batch.insert(key("a"), value("new")))).unwrap();
    store.commit(batch(|batch| batch.delete(key("a")))).unwrap();
    assert_eq!(store.get(b"a").unwrap(), None);
}

#[test]
fn a_dropped_prefix_goes_in_steps_and_across_a_restart() {
    let disk = SimDisk::new(1);
    let store = open(&disk).unwrap();
    store.commit(batch(|batch| (0..1500).for_each(|n| batch.put(key(&format!("b{n}")), value(""))))).unwrap();
    put(&store, "a", "before");
    put(&store, "c", "after");
    store.commit(batch(|batch| batch.drop_prefix(key("b")))).unwrap();
    assert!(store.maintain().unwrap());
    assert!((3..1500).contains(&contents(&store).len()));
    store.sync().unwrap();
    disk.crash();

    let store = open(&disk).unwrap();
    while store.maintain().unwrap() {}
    assert_eq!(contents(&store), [(key("a"), value("before")), (key("c"), value("after"))].into());
}

#[test]
fn empty_reserved_and_overlong_keys_are_refused() {
    let store = Store::in_memory();
    for bad in [Key::new(), Key::from_slice(&[0xFF, 1]), Key::from_elem(1, MAX_KEY_BYTES + 1)] {
        for batch in [batch(|b| b.put(bad.clone(), value(""))), batch(|b| b.drop_prefix(bad.clone()))] {
            assert!(matches!(store.commit(batch), Err(CommitError::Store(StoreError::InvalidKey { .. }))));
        }
    }
    assert_eq!(store.tail(), Position(0));
}

#[test]
fn the_engine_takes_any_bounds_and_hides_reserved_keys() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path(), tiny()).unwrap();
    put(&store, &"k".repeat(MAX_KEY_BYTES), "longest");
    store.checkpoint().unwrap();
    let count = |lower, upper| entries(store.snapshot().range(lower, upper, Direction::Backward)).len();
    let overlong = vec![b'k'; 100_000];
    assert_eq!(count(Unbounded, Excluded(&overlong[..])), 1);
    assert_eq!(count(Included(&overlong[..]), Unbounded), 0);
    assert_eq!(count(Excluded(b""), Included(b"\xFF\xFF")), 1);
    assert_eq!(count(Unbounded, Included(b"")), 0);
    assert_eq!(count(Included(b"z"), Included(b"a")), 0);
    assert_eq!(store.get(&overlong).unwrap(), None);
    assert_eq!(store.get(b"\xFFp").unwrap(), None);
}

#[test]
fn the_end_of_a_prefix_carries_over_full_bytes() {
    assert_eq!(prefix_end(b"ab"), Some(key("ac")));
    assert_eq!(prefix_end(b"a\xFF\xFF"), Some(key("b")));
    assert_eq!(prefix_end(b"\xFF"), None);
    assert_eq!(prefix_end(b""), None);
}
