//! The table of key and range locks. Requests are granted in arrival order, except to a transaction that the earlier
//! ones are waiting for anyway.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;

use duologue_store::Key;
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::partners::Partners;
use super::{Blockers, Deadlock, LockWait, Ticket, WaitGraph};
use crate::TransactionId;
use crate::chance::HashMap;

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

impl LockTarget {
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Key(a), Self::Key(b)) => a == b,
            (Self::Key(key), Self::Range { start, end }) | (Self::Range { start, end }, Self::Key(key)) => {
                start <= key && key < end
            }
            (Self::Range { start, end }, Self::Range { start: other_start, end: other_end }) => {
                start.max(other_start) < end.min(other_end)
            }
        }
    }
}

type Holder = (TransactionId, LockMode);

struct Waiter {
    ticket: Ticket,
    target: LockTarget,
    mode: LockMode,
    reply: oneshot::Sender<Result<(), Deadlock>>,
}

#[derive(Default)]
pub(crate) struct LockTable {
    keys: BTreeMap<Key, SmallVec<[Holder; 1]>>,
    keys_by_holder: HashMap<TransactionId, Vec<Key>>,
    ranges: Vec<(LockTarget, Holder)>,
    waiters: VecDeque<Waiter>,
    partners: Partners,
}

impl LockTable {
    pub fn pair(&mut self, graph: &WaitGraph, holder: TransactionId, partner: Option<TransactionId>) {
        self.partners.set(holder, partner);
        graph.pair(holder, partner);
    }

    pub fn is_free(&self, transaction: TransactionId, target: &LockTarget, mode: LockMode) -> bool {
        self.blockers(transaction, target, mode).is_empty()
    }

    pub fn try_acquire(&mut self, transaction: TransactionId, target: &LockTarget, mode: LockMode) -> bool {
        let is_free = self.is_free(transaction, target, mode);
        if is_free {
            self.grant(transaction, target, mode);
        }
        is_free
    }

    /// Joins the line. A waiter that gives up must call [`Self::review`], since others may be behind it.
    pub fn enqueue(
        &mut self,
        graph: &WaitGraph,
        ticket: Ticket,
        target: LockTarget,
        mode: LockMode,
    ) -> oneshot::Receiver<Result<(), Deadlock>> {
        let (reply, granted) = oneshot::channel();
        self.consider(graph, Waiter { ticket, target, mode, reply });
        granted
    }

    pub fn holds(&self, transaction: TransactionId, key: &Key) -> Option<LockMode> {
        self.keys.get(key)?.iter().find(|(holder, _)| *holder == transaction).map(|(_, mode)| *mode)
    }

    pub fn waits(&self, graph: &WaitGraph) -> Vec<LockWait> {
        graph.report(&self.waiters.iter().map(|waiter| (waiter.ticket.transaction, waiter.mode)).collect())
    }

    pub fn keys_held(&self, transaction: TransactionId) -> usize {
        self.keys_by_holder.get(&transaction).map_or(0, Vec::len)
    }

    pub fn release(&mut self, graph: &WaitGraph, transaction: TransactionId, key: &Key) {
        if let Some(keys) = self.keys_by_holder.get_mut(&transaction)
            && let Some(index) = keys.iter().rposition(|held| held == key)
        {
            keys.swap_remove(index);
            self.forget(transaction, key);
            self.review(graph);
        }
    }

    pub fn release_all(&mut self, graph: &WaitGraph, transaction: TransactionId) {
        for key in self.keys_by_holder.remove(&transaction).unwrap_or_default() {
            self.forget(transaction, &key);
        }
        self.ranges.retain(|(_, (holder, _))| *holder != transaction);
        self.review(graph);
    }

    /// Goes through the line again, granting what can be granted.
    pub fn review(&mut self, graph: &WaitGraph) {
        let line = std::mem::take(&mut self.waiters);
        // Edges to the old holders would look like cycles to the waiters that are reviewed first.
        line.iter().for_each(|waiter| graph.unblock(waiter.ticket));
        for waiter in line.into_iter().filter(|waiter| !waiter.reply.is_closed()) {
            self.consider(graph, waiter);
        }
    }

    fn consider(&mut self, graph: &WaitGraph, waiter: Waiter) {
        let transaction = waiter.ticket.transaction;
        let blockers = self.blockers(transaction, &waiter.target, waiter.mode);
        if blockers.is_empty() {
            if waiter.reply.send(Ok(())).is_ok() {
                self.grant(transaction, &waiter.target, waiter.mode);
            }
        } else if let Err(deadlock) = graph.block(waiter.ticket, blockers) {
            let _ = waiter.reply.send(Err(deadlock));
        } else {
            self.waiters.push_back(waiter);
        }
    }

    fn blockers(&self, transaction: TransactionId, target: &LockTarget, mode: LockMode) -> Blockers {
        let is_own = |holder| holder == transaction || self.partners.of(transaction) == Some(holder);
        let mut blockers: Blockers = self.holders_against(target, mode).filter(|holder| !is_own(*holder)).collect();
        if blockers.is_empty() {
            let earlier = self.waiters.iter().filter(|waiter| {
                waiter.mode.excludes(mode)
                    && waiter.target.overlaps(target)
                    && !self.holders_against(&waiter.target, waiter.mode).any(is_own)
            });
            let holds_already = matches!(target, LockTarget::Key(key) if self.holds(transaction, key).is_some());
            if !holds_already {
                blockers.extend(earlier.map(|waiter| waiter.ticket.transaction));
            }
        }
        blockers.sort_unstable();
        blockers.dedup();
        blockers
    }

    fn holders_against(&self, target: &LockTarget, mode: LockMode) -> impl Iterator<Item = TransactionId> {
        let span = match target {
            LockTarget::Key(key) => (Bound::Included(key), Bound::Included(key)),
            LockTarget::Range { start, end } => (Bound::Included(start), Bound::Excluded(end.max(start))),
        };
        let of_keys = self.keys.range::<Key, _>(span).flat_map(|(_, holders)| holders);
        let of_ranges = self.ranges.iter().filter(|(range, _)| range.overlaps(target)).map(|(_, holder)| holder);
        of_keys.chain(of_ranges).filter(move |(_, held)| held.excludes(mode)).map(|(holder, _)| *holder)
    }

    fn grant(&mut self, transaction: TransactionId, target: &LockTarget, mode: LockMode) {
        let LockTarget::Key(key) = target else {
            let lock = (target.clone(), (transaction, mode));
            if !self.ranges.contains(&lock) {
                self.ranges.push(lock);
            }
            return;
        };
        let holders = self.keys.entry(key.clone()).or_default();
        if let Some((_, held)) = holders.iter_mut().find(|(holder, _)| *holder == transaction) {
            *held = mode.max(*held);
        } else {
            holders.push((transaction, mode));
            self.keys_by_holder.entry(transaction).or_default().push(key.clone());
        }
    }

    fn forget(&mut self, transaction: TransactionId, key: &Key) {
        if let Some(holders) = self.keys.get_mut(key) {
            holders.retain(|(holder, _)| *holder != transaction);
            if holders.is_empty() {
                self.keys.remove(key);
            }
        }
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
        let mut granted = table.enqueue(&graph, wait.ticket, key(1), Exclusive);
        assert!(!table.try_acquire(C, &key(1), Shared));
        assert!(table.try_acquire(A, &key(1), Exclusive));
        assert_eq!(granted.try_recv(), Err(TryRecvError::Empty));
        table.release_all(&graph, A);
        assert_eq!(granted.try_recv(), Ok(Ok(())));
    }

    #[test]
    fn a_waiter_that_left_is_passed_over() {
        let (mut table, graph) = (LockTable::default(), WaitGraph::default());
        assert!(table.try_acquire(A, &key(1), Exclusive));
        let (left, staying) = (graph.begin(B), graph.begin(C));
        drop(table.enqueue(&graph, left.ticket, key(1), Exclusive));
        let mut granted = table.enqueue(&graph, staying.ticket, key(1), Exclusive);
        table.release_all(&graph, A);
        assert_eq!(granted.try_recv(), Ok(Ok(())));
    }

    #[test]
    fn two_upgrades_deadlock_with_one_victim() {
        let (mut table, graph) = (LockTable::default(), WaitGraph::default());
        assert!(table.try_acquire(A, &key(1), Shared) && table.try_acquire(B, &key(1), Shared));
        let (first, second) = (graph.begin(A), graph.begin(B));
        let mut survivor = table.enqueue(&graph, first.ticket, key(1), Exclusive);
        assert_eq!(table.enqueue(&graph, second.ticket, key(1), Exclusive).try_recv(), Ok(Err(Deadlock)));
        table.release_all(&graph, B);
        assert_eq!(survivor.try_recv(), Ok(Ok(())));
    }
}
