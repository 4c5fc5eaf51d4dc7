//! How many messages a round may take from each queue. Nothing here does any I/O.

use std::collections::{HashMap, HashSet};

use crate::node::Queue;
use crate::postgres::Arrivals;
use crate::round::{MOST_BYTES, Message};

/// From one queue in one round.
pub(crate) const MOST_MESSAGES: i32 = 1000;

#[derive(Default)]
pub(crate) struct Intake {
    inbox_limit: u32,
    /// For each service, at least as many as its inbox has.
    inboxes: HashMap<String, i64>,
    /// The queues before it sit out a round, since the last was full before it came to this one.
    first: usize,
    /// Those from which a round has just failed to receive.
    pub resting: HashSet<Queue>,
}

impl Intake {
    pub fn new(inbox_limit: u32) -> Self {
        Self { inbox_limit, ..Self::default() }
    }

    pub fn recount(&mut self, inboxes: Arrivals) {
        self.inboxes = inboxes.into_iter().collect();
    }

    pub fn add(&mut self, arrivals: Arrivals) {
        for (service, count) in arrivals {
            self.inboxes.entry(service).and_modify(|known| *known += count);
        }
    }

    pub fn has_unread(&self) -> bool {
        self.inboxes.values().any(|count| *count > 0)
    }

    pub fn room_for(&self, queue: &Queue) -> i32 {
        let fullest = queue.services.iter().filter_map(|service| self.inboxes.get(service)).max();
        (i64::from(self.inbox_limit) - fullest.unwrap_or(&0)).clamp(0, MOST_MESSAGES.into()) as i32
    }

    /// For the next round.
    pub fn rooms(&self, queues: &[Queue]) -> Vec<i32> {
        let room = |(place, queue)| {
            if place < self.first || self.resting.contains(queue) { 0 } else { self.room_for(queue) }
        };
        queues.iter().enumerate().map(room).collect()
    }

    /// With what a round has received.
    pub fn pass_turn(&mut self, queues: &[Queue], messages: &[Message]) {
        let bytes: usize = messages.iter().flat_map(|message| &message.body).map(|body| body.len()).sum();
        let last = messages.last().filter(|_| bytes >= MOST_BYTES);
        let place = last.and_then(|last| queues.iter().position(|queue| queue.services.contains(&last.service)));
        self.first = place.map_or(0, |place| (place + 1) % queues.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_that_fills_a_round_lets_those_after_it_go_first() {
        let queues = ["a", "b", "c"].map(|name| Queue { name: name.to_owned(), services: vec![name.to_owned()] });
        let mut intake = Intake::new(10);
        intake.recount(vec![("c".to_owned(), 4)]);
        for (service, bytes, rooms) in [
            ("a", MOST_BYTES, [0, 10, 6]),
            ("b", MOST_BYTES, [0, 0, 6]),
            ("c", MOST_BYTES, [10, 10, 6]),
            ("a", MOST_BYTES - 1, [10, 10, 6]),
        ] {
            let message = Message::error(Default::default(), (service.to_owned(), String::new()), 1, String::new());
            intake.pass_turn(&queues, &[Message { body: Some(vec![0; bytes].into()), ..message }]);
            assert_eq!(intake.rooms(&queues), rooms);
        }
    }
}
