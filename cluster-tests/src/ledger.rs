//! The checker for loss, duplicates and order.

use std::collections::{BTreeMap, BTreeSet};

/// What the sender of a message was told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It must arrive exactly once.
    Acknowledged,
    /// The connection broke before the answer. It may arrive, but at most once.
    InDoubt,
    /// It must not arrive.
    RolledBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    Lost(u64),
    Duplicated(u64),
    OutOfOrder {
        number: u64,
        after: u64,
    },
    /// It was rolled back, or never sent.
    Uncommitted(u64),
}

/// What was sent and received on each stream: one direction of a dialog, whose messages are sent in rising order.
#[derive(Debug, Default)]
pub struct Ledger {
    streams: BTreeMap<String, Stream>,
}

#[derive(Debug, Default)]
struct Stream {
    sent: BTreeMap<u64, Fate>,
    received: Vec<u64>,
}

impl Ledger {
    pub fn sent(&mut self, stream: &str, number: u64, fate: Fate) {
        self.stream(stream).sent.insert(number, fate);
    }

    /// Call it in the order of arrival.
    pub fn received(&mut self, stream: &str, number: u64) {
        self.stream(stream).received.push(number);
    }

    /// How many messages of all streams met that fate.
    pub fn count(&self, fate: Fate) -> usize {
        self.streams.values().flat_map(|stream| stream.sent.values()).filter(|its| **its == fate).count()
    }

    /// All that is wrong, by stream. Ask once nothing is on its way any more.
    pub fn violations(&self) -> Vec<(&str, Violation)> {
        let streams = self.streams.iter();
        streams.flat_map(|(name, stream)| stream.violations().into_iter().map(|found| (name.as_str(), found))).collect()
    }

    fn stream(&mut self, name: &str) -> &mut Stream {
        self.streams.entry(name.to_owned()).or_default()
    }
}

impl Stream {
    fn violations(&self) -> Vec<Violation> {
        let (mut violations, mut seen) = (Vec::new(), BTreeSet::new());
        for &number in &self.received {
            let highest = seen.last().copied();
            if matches!(self.sent.get(&number), None | Some(Fate::RolledBack)) {
                violations.push(Violation::Uncommitted(number));
            } else if !seen.insert(number) {
                violations.push(Violation::Duplicated(number));
            } else if let Some(after) = highest.filter(|highest| *highest > number) {
                violations.push(Violation::OutOfOrder { number, after });
            }
        }
        let lost = self.sent.iter().filter(|(number, fate)| **fate == Fate::Acknowledged && !seen.contains(number));
        violations.extend(lost.map(|(number, _)| Violation::Lost(*number)));
        violations
    }
}

#[cfg(test)]
mod tests {
    use super::Fate::*;
    use super::Violation::*;
    use super::*;

    /// The messages are numbered from 1.
    fn check(fates: &[Fate], arrivals: &[u64]) -> Vec<Violation> {
        let mut ledger = Ledger::default();
        fates.iter().zip(1..).for_each(|(fate, number)| ledger.sent("s", number, *fate));
        arrivals.iter().for_each(|number| ledger.received("s", *number));
        ledger.violations().into_iter().map(|(_, violation)| violation).collect()
    }

    #[test]
    fn an_acknowledged_message_arrives_exactly_once() {
        assert_eq!(check(&[Acknowledged; 3], &[1, 2, 3]), []);
        assert_eq!(check(&[Acknowledged; 3], &[2]), [Lost(1), Lost(3)]);
        assert_eq!(check(&[Acknowledged; 3], &[1, 2, 3, 2]), [Duplicated(2)]);
    }

    #[test]
    fn one_in_doubt_arrives_at_most_once_and_in_its_place() {
        let fates = [InDoubt, Acknowledged];
        assert_eq!(check(&fates, &[2]), []);
        assert_eq!(check(&fates, &[1, 2]), []);
        assert_eq!(check(&fates, &[1, 1, 2]), [Duplicated(1)]);
        assert_eq!(check(&fates, &[2, 1]), [OutOfOrder { number: 1, after: 2 }]);
    }

    #[test]
    fn one_that_was_not_committed_never_arrives() {
        assert_eq!(check(&[RolledBack, Acknowledged], &[2]), []);
        assert_eq!(check(&[RolledBack, Acknowledged], &[1, 9, 2]), [Uncommitted(1), Uncommitted(9)]);
    }

    #[test]
    fn one_stream_does_not_stand_in_for_another() {
        let mut ledger = Ledger::default();
        ledger.sent("a", 1, Acknowledged);
        ledger.received("b", 1);
        assert_eq!(ledger.violations(), [("a", Lost(1)), ("b", Uncommitted(1))]);
    }
}
