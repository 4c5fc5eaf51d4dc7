//! The store against a `BTreeMap`, across checkpoints and restarts.

use std::ops::{Bound, RangeBounds};
use std::path::Path;
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use duologue_store::sim::{ManualClock, SimDisk};
use duologue_store::{Change, Direction, Engine, EngineView, Folder, Key, Position, Snapshot, Store, StoreError};
use rand::RngExt;

use crate::support::{Map, Workload, contents, entries, open, tiny};

fn bound(workload: &mut Workload) -> Bound<Key> {
    let key = workload.key();
    match workload.random.random_range(0..3) {
        0 => Bound::Included(key),
        1 => Bound::Excluded(key),
        _ => Bound::Unbounded,
    }
}

/// Compares a read and a random scan in each direction. Dropped prefixes are left out: nobody may read them.
fn compare(snapshot: &Snapshot, expected: &Map, workload: &mut Workload) {
    let key = workload.key();
    assert_eq!(snapshot.get(&key).unwrap().as_ref(), expected.get(&key));

    let range = (bound(workload), bound(workload));
    let mut wanted: Vec<_> = expected.clone().into_iter().collect();
    wanted.retain(|(key, _)| range.contains(key) && workload.is_live(key));
    for direction in [Direction::Forward, Direction::Backward] {
        let (lower, upper) = (range.0.as_ref().map(Key::as_slice), range.1.as_ref().map(Key::as_slice));
        let mut found = entries(snapshot.range(lower, upper, direction));
        found.retain(|(key, _)| workload.is_live(key));
        assert_eq!(found, wanted, "{direction:?} over {range:?}");
        wanted.reverse();
    }
}

fn run(seed: u64, steps: usize, open: impl Fn() -> Store) {
    let mut workload = Workload::new(seed, 40);
    let mut store = open();
    let mut held = Vec::new();
    for _ in 0..steps {
        store.commit(workload.batch()).unwrap();
        let key = workload.key();
        assert_eq!(store.get(&key).unwrap().as_ref(), workload.expected.get(&key), "seed {seed}");
        compare(&store.snapshot(), &workload.expected.clone(), &mut workload);
        match workload.random.random_range(0..100) {
            0..5 => store.checkpoint().unwrap(),
            5..10 => _ = store.maintain().unwrap(),
            10..25 => store.sync().unwrap(),
            25..35 => held.push((store.snapshot(), workload.expected.clone())),
            35..37 => {
                held.drain(..).for_each(|(snapshot, expected)| compare(&snapshot, &expected, &mut workload));
                store.close().unwrap();
                store = open();
            }
            _ => {}
        }
    }
    while store.maintain().unwrap() {}
    assert_eq!(contents(&store), workload.expected, "seed {seed}");
}

#[test]
fn it_matches_a_map_on_the_fake_disk() {
    for seed in 0..12 {
        let disk = SimDisk::new(seed);
        run(seed, 300, || open(&disk).unwrap());
    }
}

#[test]
fn it_matches_a_map_on_a_real_disk() {
    let dir = tempfile::tempdir().unwrap();
    run(99, 600, || Store::open(dir.path(), tiny()).unwrap());
}

/// Holds each checkpoint from when it has frozen its changes until it is told to go on.
struct PausingEngine {
    inner: Box<dyn Engine>,
    paused: mpsc::Sender<()>,
    resume: mpsc::Receiver<()>,
}

impl Engine for PausingEngine {
    fn path(&self) -> &Path {
        self.inner.path()
    }

    fn position(&self) -> Result<Position, StoreError> {
        self.inner.position()
    }

    fn view(&self) -> Arc<dyn EngineView> {
        self.inner.view()
    }

    fn checkpoint(&mut self, changes: &mut dyn Iterator<Item = Change<'_>>, at: Position) -> Result<(), StoreError> {
        self.paused.send(()).unwrap();
        self.resume.recv().unwrap();
        self.inner.checkpoint(changes, at)
    }

    fn is_deep(&self) -> bool {
        self.inner.is_deep()
    }

    fn compact(&mut self, room: u64) -> Result<bool, StoreError> {
        self.inner.compact(room)
    }

    fn is_worth_reclaiming(&self, deleted: &mut dyn Iterator<Item = &[u8]>) -> bool {
        self.inner.is_worth_reclaiming(deleted)
    }

    fn order_reclaim(&mut self) {
        self.inner.order_reclaim();
    }

    fn is_reclaiming(&self) -> bool {
        self.inner.is_reclaiming()
    }

    fn free_replaced(&mut self) {
        self.inner.free_replaced();
    }

    fn stage(&mut self, entries: Vec<(Key, Bytes)>) -> Result<(), StoreError> {
        self.inner.stage(entries)
    }

    fn adopt_staged(&mut self, position: Position) -> Result<(), StoreError> {
        self.inner.adopt_staged(position)
    }

    fn discard_staged(&mut self) {
        self.inner.discard_staged();
    }
}

#[test]
fn it_matches_a_map_while_checkpoints_are_under_way() {
    let disk = SimDisk::new(7);
    let ((paused, has_paused), (go_on, resume)) = (mpsc::channel(), mpsc::channel());
    let engine = Box::new(PausingEngine { inner: disk.engine(), paused, resume });
    let store = Folder::open_with(disk.disk(), engine, Arc::new(ManualClock::default()), tiny())
        .and_then(Folder::lone)
        .unwrap();
    let mut workload = Workload::new(7, 20);
    for _ in 0..30 {
        let checkpointing = store.clone();
        let checkpoint = std::thread::spawn(move || checkpointing.checkpoint());
        has_paused.recv().unwrap();
        for _ in 0..20 {
            store.commit(workload.batch()).unwrap();
            compare(&store.snapshot(), &workload.expected.clone(), &mut workload);
        }
        go_on.send(()).unwrap();
        checkpoint.join().unwrap().unwrap();
    }
    store.close().unwrap();
    compare(&open(&disk).unwrap().snapshot(), &workload.expected.clone(), &mut workload);
}
