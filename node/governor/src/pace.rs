//! When a fiber has had its slice of the arbiter, and when it gets the next.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, Timespec, clock_gettime};
use tokio::sync::oneshot;

use crate::heap::{self, Owner};
use crate::{Interrupt, fiber};

/// The precise clock is read once for this many pauses. The coarse one, which is nearly free, catches slow steps.
const PAUSES_PER_READING: u32 = 32;
#[cfg(target_os = "linux")]
const COARSE_CLOCK: ClockId = ClockId::MonotonicCoarse;
#[cfg(not(target_os = "linux"))]
const COARSE_CLOCK: ClockId = ClockId::Monotonic;
/// Longer than a tick of the coarse clock, so that a short poll which happens to span one goes on.
const COARSE_SLICE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };

#[derive(Clone, Copy, Debug)]
pub enum Slice {
    Time(Duration),
    /// So many calls of [`pause`], which makes a simulation's runs all alike.
    Pauses(u32),
}

struct Pace {
    slice: Cell<Slice>,
    pauses: Cell<u32>,
    coarse_end: Cell<Timespec>,
    started: Cell<Option<Instant>>,
}

thread_local! {
    static PACE: Pace = const {
        Pace {
            slice: Cell::new(Slice::Time(Duration::from_millis(1))),
            pauses: Cell::new(0),
            coarse_end: Cell::new(COARSE_SLICE),
            started: Cell::new(None),
        }
    };
    /// The requests that wait for another slice. `None` while there is no usher.
    static LINE: RefCell<Option<VecDeque<oneshot::Sender<()>>>> = const { RefCell::new(None) };
}

/// For the fibers of this thread. The default is 1 ms.
pub fn set_slice(slice: Slice) {
    PACE.with(|pace| pace.slice.set(slice));
}

/// No clock is read until the fiber pauses, which most never do.
#[inline]
pub(crate) fn begin_slice() {
    PACE.with(|pace| pace.pauses.set(0));
}

impl Pace {
    #[inline]
    fn slice_is_over(&self) -> bool {
        let pauses = self.pauses.get().saturating_add(1);
        self.pauses.set(pauses);
        match self.slice.get() {
            Slice::Pauses(most) => pauses > most,
            Slice::Time(_) if pauses == 1 => {
                self.coarse_end.set(clock_gettime(COARSE_CLOCK) + COARSE_SLICE);
                self.started.set(None);
                false
            }
            Slice::Time(slice) if pauses.is_multiple_of(PAUSES_PER_READING) => {
                let now = Instant::now();
                let started = self.started.get().unwrap_or(now);
                self.started.set(Some(started));
                now - started >= slice
            }
            Slice::Time(_) => clock_gettime(COARSE_CLOCK) >= self.coarse_end.get(),
        }
    }
}

/// Lets the arbiter's other tasks run, if the fiber has had its slice. For work that must not fail half way.
#[inline]
pub fn pause() {
    if fiber::can_wait() && PACE.with(Pace::slice_is_over) {
        give_way();
    }
}

/// Pauses whatever is left of the slice. For a loop that wakes other tasks, whose work would otherwise pile up.
pub fn pause_now() {
    if fiber::can_wait() {
        give_way();
    }
}

/// Only one request gets a further slice in each turn of the loop. So however many spin, a short request waits for one
/// slice at each of its steps. Actors do not queue, since others wait for them.
#[cold]
fn give_way() {
    if heap::owner() == Owner::NODE {
        fiber::wait(tokio::task::yield_now());
    } else {
        fiber::wait(async { join_line().await });
    }
    begin_slice();
}

fn join_line() -> oneshot::Receiver<()> {
    let (call, called) = oneshot::channel();
    let lacks_usher = LINE.with_borrow_mut(|line| {
        let lacks_usher = line.is_none();
        line.get_or_insert_default().push_back(call);
        lacks_usher
    });
    if lacks_usher {
        tokio::spawn(Usher.work());
    }
    called
}

/// Calls those in the line one by one. It waits for none of them, so one that is not polled holds up nobody.
struct Usher;

impl Usher {
    async fn work(self) {
        loop {
            tokio::task::yield_now().await;
            let Some(call) = LINE.with_borrow_mut(|line| line.as_mut()?.pop_front()) else { return };
            call.send(()).ok();
        }
    }
}

impl Drop for Usher {
    fn drop(&mut self) {
        drop(LINE.try_with(RefCell::take));
    }
}

/// Spaces out the checks of a loop whose steps take a few nanoseconds.
#[derive(Clone, Debug, Default)]
pub struct Stride(usize);

impl Stride {
    const STEPS: usize = 4096;

    #[inline]
    pub fn advance(&mut self, steps: usize) -> Result<(), Interrupt> {
        self.0 += steps;
        if self.0 < Self::STEPS {
            return Ok(());
        }
        self.0 = 0;
        crate::check()
    }
}
