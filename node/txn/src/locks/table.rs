//! The table of key and range locks. Requests are granted in arrival order, except to a transaction that the earlier
//! ones are waiting for anyway.

use std::collections::BTreeSet;

use duologue_store::Key;
use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;

use super::claims::Claims;
use super::partners::Partners;
use super::{Blockers, Deadlock, Ticket, WaitGraph};
use crate::ids::TransactionId;
use crate::random::HashMap;

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    Shared,
    /// Admits shared locks, but no other that means to write.
    Update,
    Exclusive,
}

impl LockMode {
    fn excludes(self, other: Self) -> bool {
        self.max(other) == Self::Exclusive || self.min(other) == Self::Update
    }
}

/// What is locked need not exist in the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockTarget {
    Key(Key),
    /// From `start` up to, and without, `end`.
    Range {
        start: Key,
        end: Key,
    },
}

impl From<Key> for LockTarget {
    fn from(key: Key) -> Self {
        Self::Key(key)
    }
}

type Holder = (TransactionId, LockMode);

/// A waiter's number in the order of arrival, which is its place in the line.
pub(crate) type Arrival = u64;

struct Waiter {
    ticket: Ticket,
    target: LockTarget,
    mode: LockMode,
    reply: oneshot::Sender<Result<(), Deadlock>>,
    blockers: Blockers,
}

#[derive(Default)]
pub(crate) struct LockTable {
    holders: Claims<Holder>,
    held: HashMap<TransactionId, Vec<LockTarget>>,
    waiters: HashMap<Arrival, Waiter>,
    wanted: Claims<Arrival>,
    /// Each waiter under each of its blockers, so that a release concerns nobody else.
    behind: BTreeSet<(TransactionId, Arrival)>,
    last_place: Arrival,
    partners: Partners,
}

impl LockTable {
    pub fn pair(&mut self, graph: &WaitGraph, holder: TransactionId, partner: Option<TransactionId>) {
        self.partners.set(holder, partner);
        graph.pair(holder, partner);
    }

    pub fn is_free(&self, transaction: TransactionId, target: &LockTarget, mode: LockMode) -> bool {
        self.has(transaction, target, mode) || self.blockers(transaction, target, mode, Arrival::MAX).is_empty()
    }

    pub fn try_acquire(&mut self, transaction: TransactionId, target: &LockTarget, mode: LockMode) -> bool {
        if self.has(transaction, target, mode) {
            return true;
        }
        let is_free = self.blockers(transaction, target, mode, Arrival::MAX).is_empty();
        if is_free {
            self.grant(transaction, target, mode);
        }
        is_free
    }

    /// Joins the line. A waiter that gives up must call [`Self::leave`], since others may be behind it.
    pub fn enqueue(
        &mut self,
        graph: &WaitGraph,
        ticket: Ticket,
        target: LockTarget,
        mode: LockMode,
    ) -> (Arrival, oneshot::Receiver<Result<(), Deadlock>>) {
        let (reply, granted) = oneshot::channel();
        let (LockTarget::Key(key) | LockTarget::Range { start: key, .. }) = &target;
        graph.note_wanted(ticket, key.clone(), mode);
        self.last_place += 1;
        self.wanted.add(&target, self.last_place);
        self.waiters.insert(self.last_place, Waiter { ticket, target, mode, reply, blockers: Blockers::new() });
        self.consider(graph, self.last_place);
        (self.last_place, granted)
    }

    pub fn leave(&mut self, graph: &WaitGraph, place: Arrival) {
        if let Some(waiter) = self.remove_waiter(place) {
            self.review(graph, waiter.ticket.transaction);
        }
    }

    /// For a kernel that closes. They get no answer, and those who come later must not wait.
    pub fn dismiss_waiters(&mut self) {
        (self.waiters, self.wanted, self.behind) = Default::default();
    }

    pub fn holds(&self, transaction: TransactionId, key: &Key) -> Option<LockMode> {
        self.holders.on_key(key).iter().rfind(|(holder, _)| *holder == transaction).map(|(_, mode)| *mode)
    }

    /// Up to `most` locks of each transaction, the oldest first.
    pub fn report(&self, most: usize) -> Vec<(TransactionId, LockTarget, LockMode)> {
        let held = self.held.iter().flat_map(|(holder, targets)| targets.iter().take(most).map(|its| (*holder, its)));
        let with_mode = held.filter_map(|(holder, target)| {
            let modes = [LockMode::Exclusive, LockMode::Update, LockMode::Shared];
            Some((holder, target.clone(), modes.into_iter().find(|mode| self.has(holder, target, *mode))?))
        });
        with_mode.collect()
    }

    pub fn count_held(&self, transaction: TransactionId) -> usize {
        self.held.get(&transaction).map_or(0, Vec::len)
    }

    pub fn release(&mut self, graph: &WaitGraph, transaction: TransactionId, target: &LockTarget) {
        if let Some(held) = self.held.get_mut(&transaction)
            && let Some(index) = held.iter().rposition(|held| held == target)
        {
            self.holders.remove(&held.remove(index), |(holder, _)| *holder == transaction);
            self.review(graph, transaction);
        }
    }

    /// Releases up to `most` of the transaction's locks. False if it has more.
    pub fn release_some(&mut self, graph: &WaitGraph, transaction: TransactionId, most: usize) -> bool {
        let Some(held) = self.held.get_mut(&transaction) else { return true };
        for target in held.drain(held.len().saturating_sub(most)..) {
            self.holders.remove(&target, |(holder, _)| *holder == transaction);
        }
        if !held.is_empty() {
            return false;
        }
        self.held.remove(&transaction);
        self.review(graph, transaction);
        true
    }

    /// Grants what can be granted to those that are behind the transaction.
    fn review(&mut self, graph: &WaitGraph, transaction: TransactionId) {
        let mut changed: SmallVec<[TransactionId; 2]> = smallvec![transaction];
        while let Some(blocker) = changed.pop() {
            let line: Vec<_> =
                self.behind.range((blocker, 0)..=(blocker, Arrival::MAX)).map(|(_, place)| *place).collect();
            // Edges to the old holders would look like cycles to the waiters that are reviewed first.
            line.iter().for_each(|place| graph.unblock(self.waiters[place].ticket));
            changed.extend(line.into_iter().filter_map(|place| self.consider(graph, place)));
        }
    }

    /// Gives the waiter's transaction if it has left the line.
    fn consider(&mut self, graph: &WaitGraph, place: Arrival) -> Option<TransactionId> {
        let waiter = self.waiters.get(&place)?;
        let transaction = waiter.ticket.transaction;
        let blockers = self.blockers(transaction, &waiter.target, waiter.mode, place);
        let is_free = blockers.is_empty();
        if !is_free && !waiter.reply.is_closed() && graph.block(waiter.ticket, blockers.clone()).is_ok() {
            self.put_behind(place, blockers);
            return None;
        }
        let waiter = self.remove_waiter(place)?;
        if waiter.reply.send(if is_free { Ok(()) } else { Err(Deadlock) }).is_ok() && is_free {
            self.grant(transaction, &waiter.target, waiter.mode);
        }
        Some(transaction)
    }

    fn put_behind(&mut self, place: Arrival, blockers: Blockers) {
        let Some(waiter) = self.waiters.get_mut(&place) else { return };
        for blocker in &waiter.blockers {
            assert!(self.behind.remove(&(*blocker, place)), "a waiter is listed behind each of its blockers");
        }
        self.behind.extend(blockers.iter().map(|blocker| (*blocker, place)));
        waiter.blockers = blockers;
    }

    fn remove_waiter(&mut self, place: Arrival) -> Option<Waiter> {
        self.put_behind(place, Blockers::new());
        let waiter = self.waiters.remove(&place)?;
        self.wanted.remove(&waiter.target, |wanting| *wanting == place);
        Some(waiter)
    }

    fn has(&self, transaction: TransactionId, target: &LockTarget, mode: LockMode) -> bool {
        match target {
            LockTarget::Key(key) => self.holds(transaction, key) >= Some(mode),
            range => self.holders.is_covered(range, |&(holder, held)| holder == transaction && held >= mode),
        }
    }

    fn blockers(&self, transaction: TransactionId, target: &LockTarget, mode: LockMode, place: Arrival) -> Blockers {
        let is_own = |holder| holder == transaction || self.partners.of(transaction) == Some(holder);
        let mut blockers: Blockers = self.holders_against(target, mode).filter(|holder| !is_own(*holder)).collect();
        if blockers.is_empty() && !self.waiters.is_empty() && !self.has(transaction, target, LockMode::Shared) {
            let earlier =
                self.wanted.overlapping(target).filter(|other| *other < place).map(|other| &self.waiters[&other]);
            let against = earlier.filter(|waiter| {
                waiter.mode.excludes(mode) && !self.holders_against(&waiter.target, waiter.mode).any(is_own)
            });
            blockers.extend(against.map(|waiter| waiter.ticket.transaction));
        }
        blockers.sort_unstable();
        blockers.dedup();
        blockers
    }

    fn holders_against<'a>(
        &'a self,
        target: &'a LockTarget,
        mode: LockMode,
    ) -> impl Iterator<Item = TransactionId> + 'a {
        self.holders.overlapping(target).filter(move |(_, held)| held.excludes(mode)).map(|(holder, _)| holder)
    }

    fn grant(&mut self, transaction: TransactionId, target: &LockTarget, mode: LockMode) {
        debug_assert!(
            self.holders_against(target, mode)
                .all(|holder| holder == transaction || self.partners.of(transaction) == Some(holder)),
            "a lock is granted only if no other holder excludes it"
        );
        if !matches!(target, LockTarget::Key(key) if self.holds(transaction, key).is_some()) {
            self.held.entry(transaction).or_default().push(target.clone());
        }
        self.holders.add(target, (transaction, mode));
    }
}

#[cfg(test)]
mod tests {
    use LockMode::{Exclusive, Shared, Update};
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    const A: TransactionId = TransactionId(1);
    const B: TransactionId = TransactionId(2);
    const C: TransactionId = TransactionId(3);

    fn key(byte: u8) -> LockTarget {
        Key::from(&[byte][..]).into()
    }

    fn range(start: u8, end: u8) -> LockTarget {
        LockTarget::Range { start: Key::from(&[start][..]), end: Key::from(&[end][..]) }
    }

    #[test]
    fn modes_admit_each_other_as_in_sql_server() {
        let admitted = [(Shared, Shared), (Shared, Update), (Update, Shared)];
        for held in [Shared, Update, Exclusive] {
            for wanted in [Shared, Update, Exclusive] {
                let mut table = LockTable::default();
                assert!(table.try_acquire(A, &key(1), held));
                assert_eq!(table.try_acquire(B, &key(1), wanted), admitted.contains(&(held, wanted)));
            }
        }
    }

    #[test]
    fn a_range_covers_its_start_and_not_its_end() {
        let mut table = LockTable::default();
        assert!(table.try_acquire(A, &range(2, 4), Shared));
        let free: Vec<u8> = (1..=4).filter(|byte| table.try_acquire(B, &key(*byte), Exclusive)).collect();
        assert_eq!(free, [1, 4]);
        assert!(!table.try_acquire(C, &range(4, 9), Shared));
        assert!(table.try_acquire(C, &range(9, 4), Exclusive));
    }

    #[test]
    fn a_waiting_writer_goes_before_later_readers_but_not_before_an_upgrade() {
        let (mut table, graph) = (LockTable::default(), WaitGraph::default());
        assert!(table.try_acquire(A, &key(1), Shared));
        let wait = graph.begin(B);
        let mut granted = table.enqueue(&graph, wait.ticket, key(1), Exclusive).1;
        assert!(!table.try_acquire(C, &key(1), Shared));
        assert!(table.try_acquire(A, &key(1), Exclusive));
        assert_eq!(granted.try_recv(), Err(TryRecvError::Empty));
        table.release_some(&graph, A, 9);
        assert_eq!(granted.try_recv(), Ok(Ok(())));
    }

    #[test]
    fn a_waiter_that_left_is_passed_over() {
        let (mut table, graph) = (LockTable::default(), WaitGraph::default());
        assert!(table.try_acquire(A, &key(1), Exclusive));
        let (left, staying) = (graph.begin(B), graph.begin(C));
        drop(table.enqueue(&graph, left.ticket, key(1), Exclusive).1);
        let mut granted = table.enqueue(&graph, staying.ticket, key(1), Exclusive).1;
        table.release_some(&graph, A, 9);
        assert_eq!(granted.try_recv(), Ok(Ok(())));
    }

    #[test]
    fn two_upgrades_deadlock_with_one_victim() {
        let (mut table, graph) = (LockTable::default(), WaitGraph::default());
        assert!(table.try_acquire(A, &key(1), Shared) && table.try_acquire(B, &key(1), Shared));
        let (first, second) = (graph.begin(A), graph.begin(B));
        let mut survivor = table.enqueue(&graph, first.ticket, key(1), Exclusive).1;
        assert_eq!(table.enqueue(&graph, second.ticket, key(1), Exclusive).1.try_recv(), Ok(Err(Deadlock)));
        table.release_some(&graph, B, 9);
        assert_eq!(survivor.try_recv(), Ok(Ok(())));
    }

    #[test]
    fn those_behind_a_waiter_move_up_when_it_leaves_and_wait_on_when_it_is_served() {
        for leaves in [true, false] {
            let (mut table, graph) = (LockTable::default(), WaitGraph::default());
            assert!(table.try_acquire(A, &range(1, 3), Shared));
            let (writer, reader) = (graph.begin(B), graph.begin(C));
            let (place, _served) = table.enqueue(&graph, writer.ticket, range(0, 9), Exclusive);
            let mut granted = table.enqueue(&graph, reader.ticket, key(5), Shared).1;
            if leaves {
                table.leave(&graph, place);
            } else {
                table.release_some(&graph, A, 9);
                assert_eq!(granted.try_recv(), Err(TryRecvError::Empty));
                table.release_some(&graph, B, 9);
            }
            assert_eq!(granted.try_recv(), Ok(Ok(())));
            assert!(table.waiters.is_empty() && table.behind.is_empty());
        }
    }
}
