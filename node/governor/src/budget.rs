//! The node's memory budget, and the rule by which requests share it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::heap;

/// How many times as much as is still free a request may hold. The largest is thus refused first, and leaves room.
const SHARE_OF_FREE: usize = 3;
const SMALL_BYTES: std::ops::RangeInclusive<usize> = 256 << 10..=8 << 20;
const SURVEY_EVERY: Duration = Duration::from_millis(10);
const TRIM_EVERY: Duration = Duration::from_millis(100);

static BUDGET: AtomicUsize = AtomicUsize::new(usize::MAX / 8);
/// What work that cannot check as it goes is about to allocate.
static PROMISED: AtomicUsize = AtomicUsize::new(0);
static SURVEY: Mutex<Survey> = Mutex::new(Survey { slack: 0, taken: None, trimmed: None, trimmer: None });

/// The process has one budget, and none until this is called.
pub fn set_budget(bytes: usize) {
    heap::always_map_large_blocks();
    BUDGET.store(bytes.min(usize::MAX / 8), Relaxed);
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub budget: usize,
    /// By requests and by the node itself, with what the allocator loses between blocks.
    pub used: usize,
}

pub fn usage() -> Usage {
    let budget = BUDGET.load(Relaxed);
    Usage { budget, used: heap::total() + PROMISED.load(Relaxed) + SURVEY.lock().slack(budget) }
}

/// What an account would have if it were granted `more`.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    pub more: usize,
    /// With `more`.
    pub held: usize,
    /// The part of `held` that it has not handed over to the node.
    pub own: usize,
}

impl Usage {
    /// Whether only the part for small requests is left. The node's own work that can wait then should.
    pub fn is_tight(self) -> bool {
        self.used >= self.budget - self.budget / 8
    }

    /// An eighth of the budget is kept for the requests that hold no more than this.
    pub(crate) fn small(self, accounts: usize) -> usize {
        (self.budget / 8 / accounts.max(1)).clamp(*SMALL_BYTES.start(), *SMALL_BYTES.end())
    }

    pub(crate) fn grants(self, Demand { more, held, own }: Demand, accounts: usize) -> bool {
        let (small, used) = (self.small(accounts), self.used.saturating_add(more));
        let free = (self.budget - self.budget / 8).saturating_sub(used);
        held <= small || (own <= small && used <= self.budget) || own <= SHARE_OF_FREE * free
    }
}

/// Counts as used until it is dropped.
pub(crate) struct Promise(usize);

impl Promise {
    pub fn new(bytes: usize) -> Self {
        PROMISED.fetch_add(bytes, Relaxed);
        Self(bytes)
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        PROMISED.fetch_sub(self.0, Relaxed);
    }
}

struct Survey {
    /// By how much the resident memory exceeded the blocks in use: stacks, rounding, and pages that were freed lately.
    slack: usize,
    taken: Option<Instant>,
    trimmed: Option<Instant>,
    /// Giving back a gigabyte would hold an arbiter for too long.
    trimmer: Option<JoinHandle<()>>,
}

impl Survey {
    fn slack(&mut self, budget: usize) -> usize {
        if self.trimmer.take_if(|trimmer| trimmer.is_finished()).is_some() {
            (self.taken, self.trimmed) = (None, Some(Instant::now()));
        }
        if self.trimmer.is_none() && self.taken.is_none_or(|taken| taken.elapsed() >= SURVEY_EVERY) {
            let slack = resident_bytes().unwrap_or(0).saturating_sub(heap::total());
            if slack > budget / 8 && self.trimmed.is_none_or(|trimmed| trimmed.elapsed() >= TRIM_EVERY) {
                self.trimmer = thread::Builder::new().name("trimmer".into()).spawn(heap::trim).ok();
            }
            // What is about to be given back is no reason to refuse anyone.
            if self.trimmer.is_none() {
                self.slack = slack;
            }
            self.taken = Some(Instant::now());
        }
        self.slack
    }
}

/// Without the pages of files. Only Linux tells.
fn resident_bytes() -> Option<usize> {
    let text = std::fs::read_to_string("/proc/self/statm").ok()?;
    let mut pages = text.split(' ').skip(1).map(str::parse::<usize>);
    let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
    Some(resident.saturating_sub(shared) * rustix::param::page_size())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn grants(used: usize, held: usize, own: usize) -> bool {
        Usage { budget: 800 * MIB, used: used * MIB }.grants(Demand { more: 0, held: held * MIB, own: own * MIB }, 100)
    }

    #[test]
    fn a_request_alone_gets_most_of_the_budget_and_leaves_room_for_a_smaller_one() {
        assert!(grants(525, 525, 525));
        assert!(!grants(526, 526, 526));
        assert!(grants(525 + 130, 130, 130));
    }

    #[test]
    fn a_small_request_is_never_refused() {
        assert!(grants(2000, 1, 1));
        assert!(!grants(700, 2, 2));
    }

    #[test]
    fn what_was_handed_over_counts_only_past_the_budget() {
        assert!(grants(800, 50, 1));
        assert!(!grants(801, 50, 1));
    }
}
