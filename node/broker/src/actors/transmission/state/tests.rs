use std::rc::Rc;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::holds::{FIRST_RETRY, SLOWEST_RETRY};
use super::lines::{MAX_BULK_RUNS, MAX_BYTES_PER_DESTINATION, MAX_RUNS_PER_DESTINATION};
use super::*;
use crate::dialog::testing::fault;

/// What a dialog's endpoint says to do with its entries.
#[derive(Clone, Copy, Default, PartialEq)]
enum Order {
    #[default]
    Send,
    DiscardBelow(u64),
    Freeze,
}

#[derive(Clone, Default)]
struct Ledger {
    order: Order,
    committed: u64,
    /// Deleted from the store.
    done: u64,
    delivered: u64,
}

/// The shell and all that is beyond it. A dialog's destination is its serial modulo `destinations`.
struct World {
    queue: Transmissions<Rc<()>>,
    ledgers: Vec<Ledger>,
    flights: Vec<Sent>,
    watcher: Rc<()>,
    now: Instant,
    destinations: u64,
    run_bytes: usize,
}

fn destination(service: &str, level: u8) -> Destination {
    Destination { far_side: Arc::new(FarSide::new(service.into(), None, None)), level }
}

fn unreachable() -> HoldCause {
    HoldCause::Unreachable { address: "far".to_owned(), reason: "it is down".to_owned(), is_far: false }
}

impl World {
    fn new(dialogs: usize, destinations: u64, run_bytes: usize) -> Self {
        let (queue, ledgers) = (Transmissions::new(usize::MAX), vec![Ledger::default(); dialogs]);
        Self { queue, ledgers, flights: Vec::new(), watcher: Rc::new(()), now: Instant::now(), destinations, run_bytes }
    }

    fn holding(dialogs: u64) -> Self {
        let mut world = Self::new(dialogs as usize, 1, 1);
        (0..dialogs).for_each(|dialog| world.commit(dialog, 1));
        world.pump();
        world.refuse_all(HoldCause::DiskFull);
        world
    }

    /// The second destination is on another node.
    fn is_remote(&self, serial: Serial) -> bool {
        serial.0 % self.destinations == 1
    }

    fn commit(&mut self, dialog: u64, count: u64) {
        let destination = || destination(&(dialog % self.destinations).to_string(), 5);
        let ledger = &mut self.ledgers[dialog as usize];
        ledger.committed += count;
        let entries = ledger.committed - count..ledger.committed;
        self.queue.committed(Serial(dialog), destination, entries, Some(self.watcher.clone()));
    }

    fn order(&mut self, dialog: u64, order: Order) {
        self.ledgers[dialog as usize].order = order;
        self.queue.review(Serial(dialog), Some(self.watcher.clone()));
    }

    /// Runs have up to two messages, and so have the steps of discarding.
    fn take_turn(&mut self) -> bool {
        let Some(Turn { serial, acknowledged, unsent, follows, has_runs_in_flight, .. }) = self.queue.next_turn()
        else {
            return false;
        };
        let shares_line = |run: &&Sent| run.serial.0 % self.destinations == serial.0 % self.destinations;
        let runs = self.flights.iter().filter(shares_line).count();
        if is_bulk(self.run_bytes) {
            assert!(runs <= MAX_BULK_RUNS);
        } else {
            assert!(runs < MAX_RUNS_PER_DESTINATION && runs * self.run_bytes < MAX_BYTES_PER_DESTINATION);
        }
        let own_runs = self.flights.iter().filter(|run| run.serial == serial).count();
        assert!(own_runs < MAX_RUNS_PER_DIALOG.into() && has_runs_in_flight == (own_runs > 0));
        let ledger = &mut self.ledgers[serial.0 as usize];
        assert_eq!((acknowledged, unsent.end), (ledger.done, ledger.committed));
        assert_eq!(follows, (unsent.start > acknowledged).then_some(Timestamp(unsent.start)));
        assert!(!unsent.is_empty() && (has_runs_in_flight || unsent.start == acknowledged));
        let end = unsent.end.min(unsent.start + 2);
        match ledger.order {
            Order::Freeze if !has_runs_in_flight => self.queue.freeze(serial, HoldCause::DialogFailed),
            Order::Freeze => {}
            Order::DiscardBelow(limit) if acknowledged < limit && has_runs_in_flight => {}
            Order::DiscardBelow(limit) if acknowledged < limit => {
                ledger.done = end.min(limit);
                ledger.delivered = ledger.delivered.max(ledger.done);
                self.queue.discarded(serial, ledger.done);
            }
            _ if !self.queue.has_room_for(serial, self.run_bytes) => {}
            _ => {
                let run = Sent { serial, first: unsent.start, end, bytes: self.run_bytes };
                self.flights.push(run);
                self.queue.sent(run, Timestamp(end));
                if self.is_remote(serial) {
                    self.queue.departed(serial);
                }
            }
        }
        true
    }

    /// Gives the dialogs of the runs in flight.
    fn pump(&mut self) -> Vec<u64> {
        assert!((0..100_000).any(|_| !self.take_turn()), "it spins");
        if self.flights.iter().all(|run| self.is_remote(run.serial)) {
            assert_eq!(Rc::strong_count(&self.watcher), 1, "a commit waits for nothing, or for another node");
        }
        self.flights.iter().map(|run| run.serial.0).collect()
    }

    /// The far side takes up to `taken` of the run's messages, if they are the next. `None` is its honest verdict.
    fn answer(&mut self, flight: usize, taken: u64, verdict: Option<Verdict>) {
        let run = self.flights.remove(flight);
        let was_local = taken > 0 && !self.is_remote(run.serial);
        let ledger = &mut self.ledgers[run.serial.0 as usize];
        let is_gap = run.first > ledger.delivered;
        if !is_gap {
            ledger.delivered = ledger.delivered.max(run.end.min(run.first + taken));
        }
        let verdict = verdict.unwrap_or(if is_gap { Verdict::Resend } else { Verdict::Accepted });
        let next = if verdict == Verdict::Held(unreachable()) { 0 } else { ledger.delivered };
        let done = self.queue.answered(run, next, verdict, was_local, self.now);
        assert_eq!(done, ledger.done..next.max(ledger.done));
        ledger.done = done.end;
    }

    fn refuse_all(&mut self, cause: HoldCause) {
        (0..self.flights.len()).for_each(|_| self.answer(0, 0, Some(Verdict::Held(cause.clone()))));
    }

    /// Gives the pause.
    fn await_retry(&mut self) -> Option<Duration> {
        let pause = self.queue.next_retry()?.saturating_duration_since(self.now);
        assert!(pause <= SLOWEST_RETRY);
        self.now += pause;
        self.queue.retry(self.now);
        Some(pause)
    }

    fn do_anything(&mut self, random: &mut StdRng) {
        let dialog = random.random_range(..self.ledgers.len() as u64);
        match random.random_range(0..24) {
            0..4 => self.commit(dialog, [1, 1, 3, 40][random.random_range(..4usize)]),
            4 => {
                let last = self.ledgers[dialog as usize].committed.saturating_sub(1);
                let orders = [Order::Send, Order::Freeze, Order::DiscardBelow(last), Order::DiscardBelow(last + 1)];
                self.order(dialog, orders[random.random_range(..orders.len())]);
            }
            5 => drop(self.await_retry()),
            6 => self.queue.hasten(self.now),
            7 => drop(self.pump()),
            8..13 => drop(self.take_turn()),
            _ if self.flights.is_empty() => {}
            _ => {
                let verdict = match random.random_range(0..10) {
                    0 => Some(Verdict::Resend),
                    1 => Some(Verdict::Failed(fault(1))),
                    2 => Some(Verdict::Held(HoldCause::DiskFull)),
                    3 | 4 => Some(Verdict::Held(unreachable())),
                    _ => None,
                };
                self.answer(random.random_range(..self.flights.len()), random.random_range(0..4), verdict);
            }
        }
    }

    /// Nobody tells the queue that its troubles are over.
    fn heal(&mut self) {
        let deadline = self.now + 2 * SLOWEST_RETRY;
        let settles = (0..10_000).any(|_| {
            self.pump();
            let is_idle = self.flights.is_empty();
            (0..self.flights.len()).for_each(|_| self.answer(0, 2, None));
            is_idle && self.await_retry().is_none()
        });
        assert!(settles && self.now <= deadline);
        for (dialog, ledger) in self.ledgers.clone().into_iter().enumerate() {
            if ledger.done < ledger.committed {
                assert!(ledger.order == Order::Freeze, "dialog {dialog} is stranded");
                assert_eq!(self.queue.status(Serial(dialog as u64)).as_deref(), Some(&HoldCause::DialogFailed));
                self.order(dialog as u64, Order::DiscardBelow(u64::MAX));
            }
        }
        self.pump();
        assert!(self.queue.wards.is_empty());
        assert!(self.queue.dialogs.is_empty() && self.queue.lines.is_empty() && self.queue.holds.has_forgotten_all());
    }
}

#[test]
fn whatever_happens_everything_flows_once_all_is_well_and_no_state_is_left() {
    for seed in 0..300 {
        let mut random = StdRng::seed_from_u64(seed);
        let run_bytes = [1, 1 << 20, 15 << 20][random.random_range(..3usize)];
        let mut world = World::new(random.random_range(1..10), random.random_range(1..4), run_bytes);
        world.queue.most_awake = random.random_range(1..6);
        (0..random.random_range(0..400)).for_each(|_| world.do_anything(&mut random));
        world.heal();
    }
}

#[test]
fn one_probe_at_a_time_stands_for_a_hold_with_growing_pauses() {
    let mut world = World::holding(3);
    for (pause, probe) in [(100, 1), (200, 2), (400, 0), (800, 1), (1600, 2), (2000, 0), (2000, 1)] {
        assert_eq!((world.await_retry(), world.pump()), (Some(Duration::from_millis(pause)), vec![probe]));
        world.refuse_all(HoldCause::DiskFull);
    }
}

#[test]
fn a_probe_that_passes_or_meets_another_cause_frees_the_rest() {
    for (taken, verdict) in [(1, None), (0, Some(Verdict::Held(unreachable())))] {
        let mut world = World::holding(3);
        world.await_retry();
        world.pump();
        world.answer(0, taken, verdict);
        assert_eq!(world.pump(), [0, 2]);
    }
}

#[test]
fn a_mending_retries_at_once_and_again_if_the_probe_was_already_out() {
    let mut world = World::holding(1);
    world.queue.hasten(world.now);
    assert_eq!(world.pump(), [0]);
    world.queue.hasten(world.now);
    world.refuse_all(HoldCause::DiskFull);
    assert_eq!(world.await_retry(), Some(Duration::ZERO));
}

#[test]
fn later_messages_wait_behind_a_held_one_and_other_dialogs_go_on() {
    let mut world = World::holding(1);
    world.ledgers.push(Ledger::default());
    [0, 1].into_iter().for_each(|dialog| world.commit(dialog, 1));
    assert_eq!((world.pump(), world.queue.next_retry()), (vec![1], Some(world.now + FIRST_RETRY)));
    assert_eq!([0, 1].map(|dialog| world.queue.status(Serial(dialog))), [Some(HoldCause::DiskFull.into()), None]);
}

#[test]
fn a_lost_receipt_holds_nothing_if_a_later_one_covers_it() {
    let mut world = World::new(1, 1, 1);
    world.commit(0, 4);
    world.pump();
    world.commit(0, 1);
    world.answer(0, 2, Some(Verdict::Held(unreachable())));
    world.answer(0, 2, None);
    assert_eq!((world.pump(), world.queue.status(Serial(0))), (vec![0], None));
}

#[test]
fn what_follows_a_discarded_message_is_stuck() {
    let mut world = World::new(1, 1, 1);
    world.commit(0, 5);
    world.order(0, Order::DiscardBelow(4));
    world.take_turn();
    assert!(world.queue.next_turn().unwrap().is_stuck);
}

#[test]
fn a_dead_destination_spends_only_its_own_budget_and_its_backlog_is_held_untried() {
    let dialogs = 6 * MAX_RUNS_PER_DESTINATION;
    let mut world = World::new(dialogs, 2, 1);
    (1..dialogs as u64).step_by(2).for_each(|dialog| world.commit(dialog, 1));
    assert_eq!(world.pump().len(), MAX_RUNS_PER_DESTINATION);
    world.commit(0, 1);
    assert_eq!(world.pump().last(), Some(&0));
    world.answer(MAX_RUNS_PER_DESTINATION, 1, None);
    world.refuse_all(unreachable());
    assert!(world.pump().is_empty());
    assert_eq!((0..dialogs as u64).filter_map(|dialog| world.queue.status(Serial(dialog))).count(), dialogs / 2);
    world.heal();
}

/// Sends one message of each ready dialog, of `bytes(dialog)`. Gives the runs.
fn send_all(queue: &mut Transmissions<()>, bytes: impl Fn(u64) -> usize) -> Vec<Sent> {
    let mut runs = Vec::new();
    while let Some(Turn { serial, unsent, .. }) = queue.next_turn() {
        let run = Sent { serial, first: unsent.start, end: unsent.start + 1, bytes: bytes(serial.0) };
        if queue.has_room_for(serial, run.bytes) {
            queue.sent(run, Timestamp(0));
            runs.push(run);
        }
    }
    runs
}

fn dialogs_of(runs: &[Sent]) -> Vec<u64> {
    runs.iter().map(|run| run.serial.0).collect()
}

#[test]
fn bulk_runs_take_turns_and_hold_up_only_their_own_dialogs() {
    let (mut queue, small) = (Transmissions::new(usize::MAX), MAX_BULK_RUNS as u64 + 1);
    let bytes = |dialog| if dialog == small { 1 } else { 15 << 20 };
    (0..=small).for_each(|dialog| queue.committed(Serial(dialog), || destination("far", 5), 0..2, None));
    let runs = send_all(&mut queue, bytes);
    assert_eq!(dialogs_of(&runs), [0, 1, 2, 3, small, small]);
    queue.answered(runs[0], 1, Verdict::Accepted, false, Instant::now());
    assert_eq!(dialogs_of(&send_all(&mut queue, bytes)), [4]);
}

#[test]
fn after_an_outage_higher_levels_go_first_and_get_more_but_not_all() {
    let (mut queue, now) = (Transmissions::new(usize::MAX), Instant::now());
    let level = |dialog: u64| if dialog.is_multiple_of(2) { 1 } else { 10 };
    (0..4000).for_each(|dialog| queue.committed(Serial(dialog), || destination("far", level(dialog)), 0..1, None));
    while (0..4000).any(|dialog| queue.status(Serial(dialog)).is_none()) {
        for run in send_all(&mut queue, |_| 1) {
            queue.answered(run, 0, Verdict::Held(HoldCause::DiskFull), false, now);
        }
    }
    queue.hasten(now);
    let [probe] = send_all(&mut queue, |_| 1)[..] else { panic!("one probe stands for both levels") };
    queue.answered(probe, 1, Verdict::Accepted, false, now);
    let levels: Vec<_> = dialogs_of(&send_all(&mut queue, |_| 1)).into_iter().map(level).collect();
    assert_eq!(levels, [[10; 1024].as_slice(), &[1; 102]].concat());
}

fn held_with_two_awake(levels: &[u8]) -> World {
    let mut world = World::new(levels.len(), 1, 1);
    world.queue.most_awake = 2;
    for (serial, level) in (0..).zip(levels) {
        world.ledgers[serial as usize].committed = 1;
        world.queue.committed(Serial(serial), || destination("0", *level), 0..1, None);
        world.pump();
        world.refuse_all(HoldCause::DiskFull);
    }
    world
}

#[test]
fn dormant_dialogs_are_counted_and_take_turns_to_try_beside_the_probe() {
    let mut world = held_with_two_awake(&[5; 5]);
    assert_eq!(world.queue.dialogs.len(), 2);
    let held: Vec<_> = world.queue.held().map(|held| (held.oldest.0, held.dialogs, held.messages)).collect();
    assert_eq!((held, world.queue.status(Serial(4))), (vec![(0, 5, 5)], Some(HoldCause::DiskFull.into())));
    for dormant in [2, 3, 4, 2] {
        world.now += SLOWEST_RETRY;
        world.queue.retry(world.now);
        assert_eq!(world.pump()[1..], [dormant]);
        world.refuse_all(HoldCause::DiskFull);
    }
}

#[test]
fn an_urgent_dialog_does_not_sleep_behind_others() {
    let world = held_with_two_awake(&[1, 1, 1, 9]);
    assert_eq!([2, 3].map(|serial| world.queue.dormant(Serial(serial)).is_some()), [true, false]);
}
