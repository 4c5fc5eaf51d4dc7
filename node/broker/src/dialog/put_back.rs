//! Which of an endpoint's unread messages have been received and rolled back, and how often.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// With more, the counts of the last messages that a rollback has reached may come out too high.
const MOST_STRETCHES: usize = 16;

/// Stretches of queuing orders, each with the number of its rollbacks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PutBack(Vec<(RangeInclusive<u64>, u32)>);

impl PutBack {
    /// Reading begins with the first unread message, so what lies before the stretch has been received for good.
    pub fn note(&mut self, orders: RangeInclusive<u64>) {
        self.0.retain(|(earlier, _)| earlier.end() >= orders.start());
        let is_full = self.0.len() == MOST_STRETCHES;
        match self.0.iter_mut().rfind(|(earlier, _)| earlier.end() == orders.end() || is_full) {
            Some((earlier, count)) => {
                (*earlier, *count) = (*orders.start()..=*orders.end().max(earlier.end()), count.saturating_add(1))
            }
            None => self.0.push((orders, 1)),
        }
    }

    #[inline]
    pub fn deliveries(&self, order: u64) -> u32 {
        self.0
            .iter()
            .filter(|(orders, _)| orders.contains(&order))
            .fold(1, |sum, (_, count)| sum.saturating_add(*count))
    }
}
