//! Tells the errors that stall a queue's procedure, though it catches them, from those that it deals with.

use std::sync::Arc;
use std::time::Duration;

use duologue_txn::Timestamp;

/// A procedure that catches the same error for this long, and receives nothing, is going round in a loop.
const REPEATED_FOR: Duration = Duration::from_secs(1);

/// What has been caught since a receive was last committed. Each method gives the error if it proves to be a stall.
#[derive(Default)]
pub(super) struct Catches {
    /// With the first time in a row that it was caught.
    last: Option<(Arc<str>, Timestamp)>,
    is_stalling: bool,
}

impl Catches {
    pub fn caught(&mut self, text: Arc<str>, now: Timestamp) -> Option<Arc<str>> {
        let since = self.last.take().filter(|(last, _)| *last == text).map_or(now, |(_, since)| since);
        let is_stall = now.since(since) >= REPEATED_FOR;
        self.is_stalling |= is_stall;
        self.last = Some((text.clone(), if is_stall { now } else { since }));
        is_stall.then_some(text)
    }

    /// `is_fruitless` if there are messages, and none has been received since the procedure was started.
    pub fn procedure_ended(&mut self, is_fruitless: bool) -> Option<Arc<str>> {
        let stall = self.last.take().filter(|_| is_fruitless).map(|(text, _)| text);
        self.is_stalling = stall.is_some();
        stall
    }

    pub fn is_stalling(&self) -> bool {
        self.is_stalling
    }

    pub fn last(&self) -> Option<Arc<str>> {
        self.last.as_ref().map(|(text, _)| text.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_a_stall_if_its_run_receives_nothing() {
        for is_fruitless in [true, false] {
            let mut catches = Catches::default();
            assert_eq!(catches.caught("245".into(), Timestamp(0)), None);
            assert_eq!(catches.procedure_ended(is_fruitless).as_deref(), is_fruitless.then_some("245"));
            assert_eq!(catches.is_stalling(), is_fruitless);
            assert_eq!((catches.procedure_ended(true), catches.is_stalling()), (None, false));
        }
    }

    #[test]
    fn the_same_error_over_and_over_is_a_stall_once_a_second() {
        let mut catches = Catches::default();
        let catching = [("a", 0), ("b", 5000), ("b", 5999), ("b", 6000), ("b", 6999), ("b", 7000)];
        let stalls = catching.map(|(text, time)| catches.caught(text.into(), Timestamp(time)).is_some());
        assert_eq!(stalls, [false, false, false, true, false, true]);
    }
}
