//! Who waits for whom, over every kind of lock on the node.

use std::time::Duration;

use duologue_governor::Mutex;
use smallvec::SmallVec;
use tokio::time::Instant;

use super::LockMode;
use super::partners::Partners;
use crate::ids::TransactionId;
use crate::random::{HashMap, HashSet};

pub type Blockers = SmallVec<[TransactionId; 2]>;

/// The wait would close a cycle, so its transaction is the victim.
#[derive(Debug, PartialEq, Eq)]
pub struct Deadlock;

/// Names one wait of one transaction. Once the wait is over, late news of it is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub transaction: TransactionId,
    number: u64,
}

/// A transaction that waits for a key, a range or a conversation group.
#[derive(Clone, Copy, Debug)]
pub struct LockWait {
    pub waiter: TransactionId,
    /// One of those that it is behind.
    pub blocker: TransactionId,
    pub mode: LockMode,
    pub waited: Duration,
}

#[derive(Default)]
pub struct WaitGraph(Mutex<Waits>);

#[derive(Default)]
struct Waits {
    last_number: u64,
    by_transaction: HashMap<TransactionId, Edges>,
    partners: Partners,
}

struct Edges {
    number: u64,
    blockers: Blockers,
    /// When it was first behind anyone. A lock that is granted at once reads no clock.
    since: Option<Instant>,
}

impl WaitGraph {
    pub fn begin(&self, transaction: TransactionId) -> Wait<'_> {
        let mut waits = self.0.lock();
        waits.last_number += 1;
        let number = waits.last_number;
        let other = waits.by_transaction.insert(transaction, Edges { number, blockers: Blockers::new(), since: None });
        assert!(other.is_none(), "a transaction waits for one thing at a time");
        Wait { graph: self, ticket: Ticket { transaction, number } }
    }

    /// Records whom the wait is now behind. A victim is recorded as behind nobody, so a cycle has only one.
    pub fn block(&self, ticket: Ticket, blockers: Blockers) -> Result<(), Deadlock> {
        let mut waits = self.0.lock();
        let since = match waits.by_transaction.get(&ticket.transaction) {
            Some(known) if known.number == ticket.number && known.blockers != blockers => {
                known.since.or_else(|| Some(Instant::now()))
            }
            _ => return Ok(()),
        };
        let is_cycle = waits.leads_to(&blockers, ticket.transaction);
        let blockers = if is_cycle { Blockers::new() } else { blockers };
        waits.by_transaction.insert(ticket.transaction, Edges { number: ticket.number, blockers, since });
        if is_cycle { Err(Deadlock) } else { Ok(()) }
    }

    /// `key_modes` has what the waiters for keys and ranges want. A group's lock is always exclusive.
    pub(super) fn report(&self, key_modes: &HashMap<TransactionId, LockMode>) -> Vec<LockWait> {
        let describe = |(waiter, edges): (&TransactionId, &Edges)| {
            Some(LockWait {
                waiter: *waiter,
                blocker: *edges.blockers.first()?,
                mode: key_modes.get(waiter).copied().unwrap_or(LockMode::Exclusive),
                waited: edges.since?.elapsed(),
            })
        };
        self.0.lock().by_transaction.iter().filter_map(describe).collect()
    }

    pub(super) fn pair(&self, holder: TransactionId, partner: Option<TransactionId>) {
        self.0.lock().partners.set(holder, partner);
    }

    /// Called by whoever grants the lock, since the waiter may not run until others have looked at the graph.
    pub fn unblock(&self, ticket: Ticket) {
        self.block(ticket, Blockers::new()).expect("waiting for nobody closes no cycle");
    }
}

impl Waits {
    fn leads_to(&self, from: &Blockers, goal: TransactionId) -> bool {
        let (mut unvisited, mut seen) = (from.clone(), HashSet::default());
        while let Some(transaction) = unvisited.pop() {
            if transaction == goal {
                return true;
            }
            if seen.insert(transaction) {
                unvisited
                    .extend(self.by_transaction.get(&transaction).into_iter().flat_map(|its| &its.blockers).copied());
                unvisited.extend(self.partners.of(transaction));
            }
        }
        false
    }
}

/// Leaves the graph when dropped, however the wait ended.
pub struct Wait<'a> {
    graph: &'a WaitGraph,
    pub ticket: Ticket,
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.graph.0.lock().by_transaction.remove(&self.ticket.transaction);
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;

    #[test]
    fn the_wait_that_closes_a_cycle_is_the_only_victim() {
        let graph = WaitGraph::default();
        let [a, b, c] = [1, 2, 3].map(|id| graph.begin(TransactionId(id)));
        assert_eq!(graph.block(a.ticket, smallvec![TransactionId(2)]), Ok(()));
        assert_eq!(graph.block(b.ticket, smallvec![TransactionId(9), TransactionId(3)]), Ok(()));
        assert_eq!(graph.block(c.ticket, smallvec![TransactionId(1)]), Err(Deadlock));
        assert_eq!(graph.block(a.ticket, smallvec![TransactionId(3)]), Ok(()));
    }

    #[test]
    fn news_of_an_abandoned_wait_makes_no_edge() {
        let graph = WaitGraph::default();
        let abandoned = graph.begin(TransactionId(1)).ticket;
        let [_next, other] = [1, 2].map(|id| graph.begin(TransactionId(id)));
        assert_eq!(graph.block(abandoned, smallvec![TransactionId(2)]), Ok(()));
        assert_eq!(graph.block(other.ticket, smallvec![TransactionId(1)]), Ok(()));
    }
}
