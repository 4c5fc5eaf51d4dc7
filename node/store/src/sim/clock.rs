//! A clock that moves only when told to.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::clock::Clock;

/// A clock that stands still between calls of [`ManualClock::advance`].
#[derive(Debug)]
pub struct ManualClock {
    start: SystemTime,
    elapsed: Mutex<Duration>,
}

impl ManualClock {
    /// A clock whose time of day begins at `start`.
    pub fn new(start: SystemTime) -> Self {
        Self { start, elapsed: Mutex::default() }
    }

    pub fn advance(&self, by: Duration) {
        *self.elapsed.lock() += by;
    }
}

impl Default for ManualClock {
    /// Begins on 1 January 2030, at midnight UTC.
    fn default() -> Self {
        Self::new(SystemTime::UNIX_EPOCH + Duration::from_secs(1_893_456_000))
    }
}

impl Clock for ManualClock {
    fn now(&self) -> SystemTime {
        self.start + self.monotonic()
    }

    fn monotonic(&self) -> Duration {
        *self.elapsed.lock()
    }
}
