use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use super::*;
use crate::key::{Direction, Key, KeyRange};

const TABLE_BYTES: u64 = 16 << 10;

type Changes = BTreeMap<Vec<u8>, Option<Bytes>>;

pub(super) struct Sample {
    pub tree: Tree,
    model: BTreeMap<Vec<u8>, Bytes>,
    folder: TempDir,
}

impl Sample {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Tree::create(folder.path()).unwrap();
        Self { tree: Self::open(folder.path()), model: BTreeMap::new(), folder }
    }

    fn open(path: &Path) -> Tree {
        Tree::open(path.into(), &Options { table_bytes: TABLE_BYTES, ..Options::default() }).unwrap()
    }

    pub fn checkpoint(&mut self, changes: Changes) {
        let position = self.tree.position.next();
        self.tree.checkpoint(&mut changes.iter().map(|(key, value)| (&key[..], value.as_ref())), position).unwrap();
        for (key, value) in changes {
            match value {
                Some(value) => self.model.insert(key, value),
                None => self.model.remove(&key),
            };
        }
    }

    fn step(&mut self, room: u64) -> bool {
        let has_worked = self.tree.compact(room).unwrap();
        self.tree.free_replaced();
        has_worked
    }

    fn bytes_on_disk(&self) -> u64 {
        let files = fs::read_dir(self.folder.path().join(TABLES)).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    }
}

fn key(number: u16) -> Vec<u8> {
    number.to_be_bytes().into()
}

fn noise(random: &mut StdRng, length: usize) -> Bytes {
    (0..length).map(|_| random.random::<u8>()).collect()
}

fn expect_contents(view: &dyn EngineView, model: &BTreeMap<Vec<u8>, Bytes>, random: &mut StdRng) {
    for key in (0..20).map(|_| key(random.random_range(0..1000))) {
        assert_eq!(view.get(&key).unwrap().as_ref(), model.get(&key));
    }
    let mut bound = |keys| match (random.random_range(0..5), Key::from(key(random.random_range(keys)))) {
        (0, _) => Bound::Unbounded,
        (1 | 2, key) => Bound::Included(key),
        (_, key) => Bound::Excluded(key),
    };
    let range = KeyRange { lower: bound(0..500), upper: bound(500..1000) };
    let within = model.iter().filter(|(key, _)| RangeBounds::<[u8]>::contains(&range.bounds(), &key[..]));
    let mut expected: Vec<_> = within.map(|(key, value)| (Key::from_slice(key), Some(value.clone()))).collect();
    for direction in [Direction::Forward, Direction::Backward] {
        let found = view.scan(&range, direction).map(Result::unwrap).filter(|(_, value)| value.is_some());
        assert!(found.eq(expected.iter().cloned()), "{range:?} {direction:?}");
        expected.reverse();
    }
}

#[test]
fn it_reads_like_a_map_in_the_middle_of_merges_and_after_reopening() {
    for seed in 0..4 {
        let (mut sample, mut random) = (Sample::new(), StdRng::seed_from_u64(seed));
        let mut old = (sample.tree.view(), sample.model.clone());
        for _ in 0..150 {
            match random.random_range(0..20) {
                0 => {
                    let position = sample.tree.position;
                    sample.tree = Sample::open(sample.folder.path());
                    assert_eq!(sample.tree.position, position);
                    old = (sample.tree.view(), sample.model.clone());
                }
                1 => sample.tree.order_reclaim(),
                2..10 => {
                    let (first, deletes) = (random.random_range(0..900), random.random_range(0.0..1.0));
                    let keys = first..if random.random() { first + 100 } else { 1000 };
                    let change = |_| {
                        let length = if random.random_ratio(1, 100) { 10_000 } else { random.random_range(0..600) };
                        let value = (!random.random_bool(deletes)).then(|| noise(&mut random, length));
                        (key(random.random_range(keys.clone())), value)
                    };
                    sample.checkpoint((0..80).map(change).collect());
                }
                _ => _ = sample.step(random.random_range(2..5) * TABLE_BYTES),
            }
            expect_contents(&*sample.tree.view(), &sample.model, &mut random);
            expect_contents(&*old.0, &old.1, &mut random);
        }
        sample.tree.verify().unwrap();
    }
}

#[test]
fn reclaiming_needs_little_room_however_much_stays() {
    let (mut sample, mut random) = (Sample::new(), StdRng::seed_from_u64(1));
    sample.checkpoint((0..2000).map(|number| (key(number), Some(noise(&mut random, 1000)))).collect());
    sample.checkpoint((0..2000).step_by(4).map(|number| (key(number), None)).collect());
    let before = sample.bytes_on_disk();
    sample.tree.order_reclaim();
    while sample.tree.is_reclaiming() {
        sample.tree.compact(2 * TABLE_BYTES).unwrap();
        assert!(sample.bytes_on_disk() < before + 3 * TABLE_BYTES);
        sample.tree.free_replaced();
    }
    assert!(sample.bytes_on_disk() < before / 5 * 4);
    expect_contents(&*sample.tree.view(), &sample.model, &mut random);
}

#[test]
fn a_backlog_that_only_grows_is_not_written_again() {
    let (mut sample, mut random) = (Sample::new(), StdRng::seed_from_u64(1));
    let mut first_tables = Vec::new();
    for round in 0..16 {
        let messages = (1..=100).map(|number| (key(100 * round + number), Some(noise(&mut random, 1000))));
        sample.checkpoint(messages.chain([(key(0), Some(Bytes::new()))]).collect());
        if round == 0 {
            first_tables = sample.tree.tables().map(|table| table.facts.id).collect();
        }
        while sample.step(u64::MAX) {}
    }
    assert!(sample.tree.runs.len() < 5);
    let kept = sample.tree.tables().filter(|table| first_tables.contains(&table.facts.id)).count();
    assert!(kept >= first_tables.len() - 2, "{kept} of {first_tables:?}");
}

#[test]
fn an_old_view_keeps_its_own_tables_and_no_later_ones() {
    let (mut sample, mut random) = (Sample::new(), StdRng::seed_from_u64(1));
    let mut rewrite = |sample: &mut Sample| {
        sample.checkpoint((0..100).map(|number| (key(number), Some(noise(&mut random, 1000)))).collect());
        sample.tree.order_reclaim();
        while sample.step(u64::MAX) {}
    };
    rewrite(&mut sample);
    let (view, once) = (sample.tree.view(), sample.bytes_on_disk());
    (0..5).for_each(|_| rewrite(&mut sample));
    assert!((100_000..=once).contains(&view.replaced_bytes()));
    assert!(sample.bytes_on_disk() < once * 21 / 10);
    drop(view);
    sample.tree.free_replaced();
    assert!(sample.bytes_on_disk() < once * 11 / 10);
}
