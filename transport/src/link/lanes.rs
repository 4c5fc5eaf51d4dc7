//! The requests that wait for a link, in the order in which they are to leave.
//!
//! This is self-clocked fair queueing. A request's turn is that of the one before it in its lane, or the present turn, plus
//! its size. So lanes share the link by bytes and weight, a small request passes another lane's backlog, and none starves.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

/// Sizes are counted in these, so that small requests of different lanes keep their order.
const QUANTUM: usize = 64 << 10;

/// Requests that must keep their order, such as those of one dialog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lane {
    pub id: u128,
    /// Its share of a full link, from 1 to 10.
    pub weight: u8,
}

/// The turns that a quantum takes at the weight 1. Every weight divides it.
const TURNS: u64 = 2520;

/// A turn, and the number of the arrival.
type Turn = (u64, u64);

pub struct Lanes<C> {
    waiting: BTreeMap<Turn, (Lane, Bytes, C)>,
    /// For each lane that has a request waiting.
    last_turns: HashMap<u128, u64>,
    turn: u64,
    arrivals: u64,
}

impl<C> Lanes<C> {
    pub fn new() -> Self {
        Self { waiting: BTreeMap::new(), last_turns: HashMap::new(), turn: 0, arrivals: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn push(&mut self, lane: Lane, payload: Bytes, caller: C) {
        let turn = self.last_turns.entry(lane.id).or_insert(self.turn);
        *turn += (1 + payload.len() / QUANTUM) as u64 * TURNS / u64::from(lane.weight.max(1));
        self.arrivals += 1;
        self.waiting.insert((*turn, self.arrivals), (lane, payload, caller));
    }

    pub fn pop_if(&mut self, fits: impl FnOnce(&Bytes) -> bool) -> Option<(Bytes, C)> {
        let next = self.waiting.first_entry().filter(|next| fits(&next.get().1))?;
        let ((turn, _), (lane, payload, caller)) = next.remove_entry();
        self.turn = turn;
        if self.last_turns.get(&lane.id) == Some(&turn) {
            self.last_turns.remove(&lane.id);
        }
        Some((payload, caller))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(lanes: &mut Lanes<char>, lane: u128, size: usize, name: char) {
        lanes.push(Lane { id: lane, weight: 5 }, vec![0; size].into(), name);
    }

    fn next(lanes: &mut Lanes<char>) -> Option<char> {
        lanes.pop_if(|_| true).map(|(_, name)| name)
    }

    #[test]
    fn a_small_request_passes_other_lanes_but_not_its_own() {
        let mut lanes = Lanes::new();
        "ABC".chars().for_each(|name| push(&mut lanes, 1, 4 * QUANTUM, name));
        push(&mut lanes, 1, 1, 'd');
        assert_eq!(next(&mut lanes), Some('A'));
        push(&mut lanes, 2, 900, 'x');
        push(&mut lanes, 3, 1, 'y');
        assert_eq!(std::iter::from_fn(|| next(&mut lanes)).collect::<String>(), "xyBCd");
        assert!(lanes.last_turns.is_empty());
    }

    #[test]
    fn a_stream_of_small_requests_does_not_starve_a_large_one() {
        let mut lanes = Lanes::new();
        push(&mut lanes, 0, 4 * QUANTUM, 'L');
        let order = (1..=5).filter_map(|lane| {
            push(&mut lanes, lane, 1, 's');
            next(&mut lanes)
        });
        assert_eq!(order.collect::<String>(), "ssssL");
    }

    #[test]
    fn lanes_share_a_full_link_by_weight() {
        let mut lanes = Lanes::new();
        for (id, weight) in [(1, 1), (2, 10)].repeat(100) {
            lanes.push(Lane { id, weight }, Bytes::new(), weight);
        }
        let first: Vec<_> = (0..55).filter_map(|_| lanes.pop_if(|_| true)).collect();
        assert_eq!(first.iter().filter(|(_, weight)| *weight == 1).count(), 5);
    }
}
