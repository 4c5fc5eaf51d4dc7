//! The checker for loss, duplicates, order, atomicity with table rows, and draining.
//!
//! Clients enter what they were told, as they go. Once the faults have healed, the test enters what the nodes hold.

use std::collections::{BTreeMap, BTreeSet};

/// What a client was told of its transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// All of it must take effect, exactly once.
    Acknowledged,
    /// The connection broke before the answer. All of it or none may take effect.
    InDoubt,
    /// None of it may take effect.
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
    ArrivedWithoutSenderRow(u64),
    SenderRowWithoutArrival(u64),
    /// A reader was told that its receive had committed.
    ReaderRowMissing(u64),
    /// No receive that can have committed accounts for it.
    ReaderRowUncommitted(u64),
    /// So many things are left in a place that should be empty.
    Undrained(u64),
}

/// What was sent and received on each stream: one direction of a dialog, whose messages are sent in rising order.
#[derive(Debug, Default)]
pub struct Ledger {
    streams: BTreeMap<String, Stream>,
    left_over: BTreeMap<String, u64>,
}

#[derive(Debug, Default)]
struct Stream {
    sent: BTreeMap<u64, Fate>,
    received: Vec<u64>,
    /// `None` if its senders write no rows.
    sender_rows: Option<BTreeSet<u64>>,
    /// The fate of each try to receive a message. Empty if its readers do not report.
    reads: BTreeMap<u64, Vec<Fate>>,
}

impl Ledger {
    /// A later word on the same message replaces an earlier one.
    pub fn sent(&mut self, stream: &str, number: u64, fate: Fate) {
        self.stream(stream).sent.insert(number, fate);
    }

    /// The transaction also wrote a row, which must exist exactly if the message arrives.
    pub fn sent_with_row(&mut self, stream: &str, number: u64, fate: Fate) {
        self.sent(stream, number, fate);
        self.stream(stream).sender_rows.get_or_insert_default();
    }

    /// A transaction received the message and wrote a row for it. Enter every try on a stream, or none.
    pub fn read(&mut self, stream: &str, number: u64, fate: Fate) {
        self.stream(stream).reads.entry(number).or_default().push(fate);
    }

    /// A sender's row was found.
    pub fn sender_row(&mut self, stream: &str, number: u64) {
        self.stream(stream).sender_rows.get_or_insert_default().insert(number);
    }

    /// A reader's row was found. Call it in the order of arrival.
    pub fn received(&mut self, stream: &str, number: u64) {
        self.stream(stream).received.push(number);
    }

    /// A reader's row was found, whose transaction also sent a reply with the same number on the stream `replies`.
    /// That reply must arrive, and one without such a row must not.
    pub fn received_and_replied(&mut self, stream: &str, number: u64, replies: &str) {
        self.received(stream, number);
        self.sent(replies, number, Fate::Acknowledged);
    }

    /// How many things are in a place that must drain, such as a node's transmission queue or its endpoints.
    pub fn left_over(&mut self, place: &str, count: u64) {
        self.left_over.insert(place.to_owned(), count);
    }

    /// How many messages of all streams met that fate.
    pub fn count(&self, fate: Fate) -> usize {
        self.streams.values().flat_map(|stream| stream.sent.values()).filter(|its| **its == fate).count()
    }

    /// All that is wrong, by stream or place. Ask once nothing is on its way any more.
    pub fn violations(&self) -> Vec<(&str, Violation)> {
        let of_streams = self.streams.iter().flat_map(|(name, stream)| {
            let violations = [stream.check_delivery(), stream.check_sender_rows(), stream.check_reader_rows()];
            violations.into_iter().flatten().map(|found| (name.as_str(), found))
        });
        let undrained = self.left_over.iter().filter(|(_, count)| **count > 0);
        of_streams.chain(undrained.map(|(place, count)| (place.as_str(), Violation::Undrained(*count)))).collect()
    }

    fn stream(&mut self, name: &str) -> &mut Stream {
        self.streams.entry(name.to_owned()).or_default()
    }
}

impl Stream {
    fn check_delivery(&self) -> Vec<Violation> {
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

    fn check_sender_rows(&self) -> Vec<Violation> {
        let Some(rows) = &self.sender_rows else { return Vec::new() };
        let arrived = self.received.iter().copied().collect::<BTreeSet<_>>();
        let rowless = arrived.difference(rows).copied().map(Violation::ArrivedWithoutSenderRow);
        rowless.chain(rows.difference(&arrived).copied().map(Violation::SenderRowWithoutArrival)).collect()
    }

    fn check_reader_rows(&self) -> Vec<Violation> {
        if self.reads.is_empty() {
            return Vec::new();
        }
        let mut rows: BTreeMap<u64, usize> = self.reads.keys().map(|number| (*number, 0)).collect();
        self.received.iter().for_each(|number| *rows.entry(*number).or_default() += 1);
        let check = |(number, rows)| {
            let tries = |fate| self.reads.get(&number).into_iter().flatten().filter(|its| **its == fate).count();
            if rows < tries(Fate::Acknowledged) {
                Some(Violation::ReaderRowMissing(number))
            } else {
                (rows > tries(Fate::Acknowledged) + tries(Fate::InDoubt))
                    .then_some(Violation::ReaderRowUncommitted(number))
            }
        };
        rows.into_iter().filter_map(check).collect()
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

    #[test]
    fn a_senders_row_exists_exactly_if_its_message_arrived() {
        let mut ledger = Ledger::default();
        (1..=4).for_each(|number| ledger.sent_with_row("s", number, InDoubt));
        [1, 2].into_iter().for_each(|number| ledger.received("s", number));
        assert_eq!(ledger.violations(), [("s", ArrivedWithoutSenderRow(1)), ("s", ArrivedWithoutSenderRow(2))]);
        [1, 3].into_iter().for_each(|number| ledger.sender_row("s", number));
        assert_eq!(ledger.violations(), [("s", ArrivedWithoutSenderRow(2)), ("s", SenderRowWithoutArrival(3))]);
    }

    #[test]
    fn a_readers_row_exists_exactly_if_its_receive_committed() {
        let check = |reads: &[Fate], rows: usize| {
            let mut ledger = Ledger::default();
            ledger.sent("s", 1, InDoubt);
            reads.iter().for_each(|fate| ledger.read("s", 1, *fate));
            (0..rows).for_each(|_| ledger.received("s", 1));
            ledger.violations().into_iter().map(|(_, violation)| violation).collect::<Vec<_>>()
        };
        assert_eq!(check(&[RolledBack, InDoubt, Acknowledged], 1), []);
        assert_eq!([check(&[InDoubt], 0), check(&[InDoubt], 1)], [[], []]);
        assert_eq!(check(&[Acknowledged], 0), [ReaderRowMissing(1)]);
        assert_eq!(check(&[Acknowledged, Acknowledged], 1), [ReaderRowMissing(1)]);
        assert_eq!(check(&[RolledBack], 1), [ReaderRowUncommitted(1)]);
    }

    #[test]
    fn a_reply_arrives_exactly_if_its_readers_row_exists() {
        let mut ledger = Ledger::default();
        (1..=3).for_each(|number| ledger.sent("ask", number, InDoubt));
        [1, 2].into_iter().for_each(|number| ledger.received_and_replied("ask", number, "answer"));
        [1, 3].into_iter().for_each(|number| ledger.received("answer", number));
        assert_eq!(ledger.violations(), [("answer", Uncommitted(3)), ("answer", Lost(2))]);
    }

    #[test]
    fn every_place_drains() {
        let mut ledger = Ledger::default();
        ledger.left_over("queue", 0);
        ledger.left_over("endpoints", 2);
        assert_eq!(ledger.violations(), [("endpoints", Undrained(2))]);
    }
}
