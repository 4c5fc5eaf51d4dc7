//! Crashes at every step of creation, commit, checkpoint, log reclaiming and recovery.

use duologue_store::sim::SimDisk;
use duologue_store::{CommitError, Position, Store, StoreError};
use rand::RngExt;

use crate::support::{Map, Workload, batch, contents, key, open, put, value};

const COMMITS: usize = 40;

/// What a store was told, and what it promised.
struct History {
    /// For each position: the state, less the prefixes dropped by then, and those prefixes.
    states: Vec<(Map, Vec<u8>)>,
    durable: Position,
}

impl History {
    /// Runs the workload until it ends or the disk stops.
    fn record(disk: &SimDisk, seed: u64) -> Self {
        let mut history = Self { states: vec![Default::default()], durable: Position(0) };
        if let Ok(store) = open(disk) {
            history.drive(&store, &mut Workload::new(seed, 6)).ok();
            history.durable = store.durable_position();
        }
        history
    }

    fn drive(&mut self, store: &Store, workload: &mut Workload) -> Result<(), CommitError> {
        for _ in 0..COMMITS {
            store.commit(workload.batch())?;
            let dropped = (0..20).filter(|&prefix| !workload.is_live(&[prefix])).collect();
            self.states.push((workload.expected.clone(), dropped));
            if workload.random.random_ratio(2, 3) {
                store.sync()?;
            }
            let maintained = store.maintain();
            // Deleting a dropped prefix takes positions too.
            self.states.resize(store.tail().0 as usize + 1, self.states.last().unwrap().clone());
            maintained?;
        }
        Ok(store.close()?)
    }

    /// Recovers, and checks that the state is that of some commit no older than the last durable one.
    fn check(&self, disk: &SimDisk, case: &str) -> Store {
        let store = open(disk).unwrap_or_else(|error| panic!("{case}: {error}"));
        assert!(store.tail() >= self.durable, "{case}: lost commit {}", self.durable);
        let (expected, dropped) = &self.states[store.tail().0 as usize];
        let mut found = contents(&store);
        found.retain(|key, _| !dropped.contains(&key[0]));
        assert_eq!(&found, expected, "{case}");
        store
    }
}

/// Checks that a recovered store finishes its drops, keeps what it showed, and takes new commits that last.
fn check_next_life(disk: &SimDisk, history: &History, store: Store, case: &str) {
    let mut expected = history.states[store.tail().0 as usize].0.clone();
    for round in 0..4 {
        let (name, text) = (format!("later {round}"), "x".repeat(round * 90));
        put(&store, &name, &text);
        expected.insert(key(&name), value(&text));
        while store.maintain().unwrap() {}
        store.sync().unwrap();
    }
    disk.crash();
    let store = open(disk).unwrap_or_else(|error| panic!("{case}, next life: {error}"));
    assert_eq!(contents(&store), expected, "{case}, next life");
}

fn steps_of_workload(seed: u64) -> u64 {
    let disk = SimDisk::new(0);
    let history = History::record(&disk, seed);
    assert!(history.durable.0 >= COMMITS as u64);
    assert!(disk.engine().position().unwrap() > Position(0), "the workload must checkpoint");
    assert!(disk.disk().open("000000000002.log").is_err(), "the workload must reclaim segments");
    disk.steps()
}

#[test]
fn a_power_cut_at_any_step_keeps_every_durable_commit() {
    let mut torn_tails = 0;
    for seed in 0..6 {
        for step in 0..=steps_of_workload(seed) {
            let case = format!("seed {seed}, step {step}");
            let disk = SimDisk::new(seed << 32 | step);
            disk.stop_after(step);
            let history = History::record(&disk, seed);
            disk.crash();
            let store = history.check(&disk, &case);
            torn_tails += usize::from(store.torn_segment().is_some());
            check_next_life(&disk, &history, store, &case);
        }
    }
    assert!(torn_tails > 10, "only {torn_tails} crashes tore a record");
}

#[test]
fn a_power_cut_at_any_step_of_recovery_keeps_every_durable_commit() {
    let ends: [fn(&SimDisk); 2] = [SimDisk::crash, SimDisk::kill];
    for (seed, end) in (10..).zip(ends) {
        for step in 0..=steps_of_workload(seed) {
            for recovery_step in 0.. {
                let case = format!("seed {seed}, step {step}, recovery step {recovery_step}");
                let disk = SimDisk::new(step << 32 | recovery_step);
                disk.stop_after(step);
                let mut history = History::record(&disk, seed);
                end(&disk);
                disk.stop_after(recovery_step);
                // What a recovered store shows may be sent to a client at once, so it must be durable.
                let shown = open(&disk).map(|store| store.tail()).ok();
                history.durable = history.durable.max(shown.unwrap_or_default());
                disk.crash();
                history.check(&disk, &case);
                if shown.is_some() {
                    break;
                }
            }
        }
    }
}

#[test]
fn leftovers_of_torn_records_never_come_back() {
    for seed in 0..20 {
        let disk = SimDisk::new(seed);
        let mut random = Workload::new(seed, 1).random;
        let (mut kept, mut in_doubt) = (Map::new(), Map::new());
        for life in 0..40 {
            let store = open(&disk).unwrap();
            let found = contents(&store);
            assert!(found == kept || found == in_doubt, "seed {seed}, life {life}");
            store.maintain().unwrap();
            kept = found;
            // Records of one size at one offset: the worst case for mistaking one life's bytes for another's.
            let (name, text) = (format!("{life:02}"), "same".repeat(30));
            put(&store, &name, &text);
            in_doubt = kept.clone();
            in_doubt.insert(key(&name), value(&text));
            disk.stop_after(random.random_range(1..=2));
            if store.sync().is_ok() {
                kept = in_doubt.clone();
            }
            disk.crash();
        }
    }
}

#[test]
fn a_failed_fsync_poisons_the_store_and_a_restart_mends_the_page_cache() {
    for seed in 0..20 {
        let disk = SimDisk::new(seed);
        let store = open(&disk).unwrap();
        put(&store, "a", "1");
        store.sync().unwrap();
        put(&store, "b", &"2".repeat(200));
        disk.fail_next_sync();
        assert!(store.sync().is_err());
        assert!(store.sync().is_err(), "a second sync must not report success");
        assert!(store.commit(batch(|batch| batch.delete(key("a")))).is_err());
        assert_eq!(store.durable_position(), Position(1));

        disk.kill();
        let shown = contents(&open(&disk).unwrap());
        disk.crash();
        assert_eq!(contents(&open(&disk).unwrap()), shown);
    }
}

#[test]
fn a_disk_that_fills_to_the_last_byte_stops_nothing_and_loses_nothing() {
    for capacity in (600..3000).step_by(50) {
        let disk = SimDisk::new(capacity);
        disk.set_capacity(capacity);
        let store = open(&disk).unwrap();
        let error: StoreError = loop {
            put(&store, &store.tail().to_string(), &"x".repeat(50));
            if let Err(error) = store.sync() {
                break error;
            }
            store.maintain().unwrap();
        };
        assert!(matches!(error, StoreError::Full { .. }), "{error}");
        if capacity % 100 == 0 {
            put(&store, "later", "1");
            disk.set_capacity(u64::MAX);
            store.maintain().unwrap();
            store.sync().unwrap();
            assert_eq!(store.durable_position(), store.tail());
        }
        disk.crash();
        assert_eq!(contents(&open(&disk).unwrap()).len() as u64, store.durable_position().0);
    }
}
