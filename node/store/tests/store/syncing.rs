//! The syncer task, and what writers wait for.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use duologue_governor::Fiber;
use duologue_store::sim::{ManualClock, SimDisk};
use duologue_store::{Batch, CommitError, Need, Options, Position, Store};
use tokio::task::{JoinSet, yield_now};

use crate::support::{contents, key, open, put, tiny, value};

fn open_with(disk: &SimDisk, options: Options) -> Store {
    disk.open_store(Arc::new(ManualClock::default()), options).unwrap()
}

fn is_ready(future: Pin<&mut impl Future>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[tokio::test]
async fn concurrent_commits_share_one_write_and_one_fsync() {
    for inline_sync_limit in [Duration::from_millis(1), Duration::ZERO] {
        let disk = SimDisk::new(1);
        let store = open_with(&disk, Options { inline_sync_limit, ..tiny() });
        let syncer = tokio::spawn(store.clone().run_syncer());
        let steps = disk.steps();
        let mut writers = JoinSet::new();
        for number in 0..32 {
            let store = store.clone();
            writers.spawn(async move { store.durable(put(&store, &number.to_string(), "v")).await });
        }
        writers.join_all().await;
        assert_eq!(disk.steps() - steps, 2);
        assert_eq!(store.durable_position(), Position(32));
        store.close().unwrap();
        syncer.await.unwrap();
    }
}

#[tokio::test]
async fn a_commit_that_nobody_waits_for_is_synced_too() {
    let store = Store::in_memory();
    tokio::spawn(store.clone().run_syncer());
    for _ in 0..2 {
        let position = put(&store, "a", "1");
        while store.durable_position() < position {
            yield_now().await;
        }
    }
    assert!(is_ready(pin!(store.settled())));
}

#[tokio::test]
async fn after_a_failed_fsync_nothing_becomes_durable() {
    let disk = SimDisk::new(1);
    let store = open(&disk).unwrap();
    let syncer = tokio::spawn(store.clone().run_syncer());
    disk.fail_next_sync();
    let mut durable = pin!(store.durable(put(&store, "a", "1")));
    assert!(!is_ready(durable.as_mut()));
    assert!(store.failed().await.to_string().contains("cannot sync log/"));
    syncer.await.unwrap();
    assert!(!is_ready(durable));
}

#[test]
fn writers_wait_for_a_sync_or_a_checkpoint_that_is_behind() {
    let store = open_with(&SimDisk::new(1), Options { unsynced_bytes: 100, ..tiny() });
    assert!(is_ready(pin!(store.room())));
    put(&store, "a", &"x".repeat(200));
    let mut room = pin!(store.room());
    assert!(!is_ready(room.as_mut()));
    store.sync().unwrap();
    assert!(is_ready(room));

    put(&store, "a", &"x".repeat(2000));
    store.sync().unwrap();
    let mut room = pin!(store.room());
    assert!(!is_ready(room.as_mut()));
    store.maintain().unwrap();
    assert!(is_ready(room));
}

#[tokio::test]
async fn the_background_thread_keeps_up_with_writers_that_wait_for_room() {
    let disk = SimDisk::new(1);
    let store = open_with(&disk, Options { background: true, unsynced_bytes: 300, ..tiny() });
    tokio::spawn(store.clone().run_syncer());
    for number in 0..3000 {
        store.room().await;
        put(&store, &(number % 10).to_string(), &format!("{number:100}"));
    }
    store.settled().await;
    assert!(disk.used_bytes() < 30_000, "{} bytes are in use", disk.used_bytes());
    let expected = contents(&store);
    disk.crash();
    assert_eq!(contents(&open(&disk).unwrap()), expected);
}

#[test]
fn it_notices_the_disk_filling_and_emptying() {
    let disk = SimDisk::new(1);
    let store = open_with(&disk, Options { reserve_bytes: 1000, ..tiny() });
    for (capacity, nearly_full) in [(5000, false), (1000, true), (5000, false)] {
        disk.set_capacity(capacity);
        store.maintain().unwrap();
        assert_eq!(store.is_nearly_full(), nearly_full);
    }
}

#[test]
fn a_commit_is_refused_if_its_log_and_its_checkpoint_would_take_the_reserve() {
    let disk = SimDisk::new(1);
    disk.set_capacity(10_000);
    let store = open_with(&disk, Options { reserve_bytes: 4000, ..tiny() });
    let attempt = |need, length| {
        let mut batch = Batch::needed_for(need);
        batch.put(key("a"), value(&"x".repeat(length)));
        store.commit(batch)
    };
    assert!(matches!(attempt(Need::NewData, 3200), Err(CommitError::Full)));
    assert_eq!(contents(&store).len(), 0);
    attempt(Need::NewData, 2800).unwrap();
    assert!(matches!(attempt(Need::NewData, 200), Err(CommitError::Full)));
    attempt(Need::Relief, 200).unwrap();
}

#[tokio::test]
async fn a_large_commit_shows_once_it_is_durable_and_holds_up_only_other_commits() {
    let disk = SimDisk::new(1);
    let store = open(&disk).unwrap();
    put(&store, "before", "1");
    let ((reached, is_reached), (go_on, may_go_on)) = (tokio::sync::oneshot::channel(), std::sync::mpsc::channel());
    let large = pin!(async {
        let mut batch = Batch::new();
        (0..5000).for_each(|number| batch.insert(key(&number.to_string()), value("v")));
        let prepare = move || (reached.send(()).unwrap(), may_go_on.recv().unwrap(), Some(|| {})).2;
        let position = store.commit_with(batch, prepare).unwrap();
        assert!(store.durable_position() >= position);
        position
    });
    let meanwhile = async {
        is_reached.await.unwrap();
        let small = pin!(async { put(&store, "after", "1") });
        let mut small = Fiber::new(small);
        assert!(!is_ready(Pin::new(&mut small)));
        assert!(is_ready(pin!(store.settled())));
        assert_eq!(contents(&store).len(), 1);
        go_on.send(()).unwrap();
        small.await
    };
    assert_eq!(tokio::join!(Fiber::new(large), meanwhile), (Position(2), Position(3)));
    store.sync().unwrap();
    disk.crash();
    assert_eq!(contents(&open(&disk).unwrap()).len(), 5002);
}
