//! Keeps one session from holding its arbiter.

use std::time::{Duration, Instant};

/// How long a session works before it lets the arbiter's other tasks run.
const SLICE: Duration = Duration::from_millis(1);

/// The clock is read once for this many statements or rows.
const STRIDE: u32 = 32;

/// How long a message may stay buffered while its batch works on. Sending waits for the disk, which a short batch
/// should do only once.
const MESSAGE_DELAY: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Pace {
    steps: u32,
    since: Option<Instant>,
    /// When the oldest message that is still buffered arose.
    pub oldest_message: Option<Instant>,
}

impl Pace {
    /// Counts a statement or a row, and says whether it is time to yield.
    #[inline]
    pub fn is_due(&mut self) -> bool {
        self.steps += 1;
        self.steps >= STRIDE && self.slice_is_over()
    }

    pub fn message_is_overdue(&self) -> bool {
        self.oldest_message.is_some_and(|arose| arose.elapsed() >= MESSAGE_DELAY)
    }

    fn slice_is_over(&mut self) -> bool {
        self.steps = 0;
        let now = Instant::now();
        let over = now - *self.since.get_or_insert(now) >= SLICE;
        if over {
            self.since = None;
        }
        over
    }
}
