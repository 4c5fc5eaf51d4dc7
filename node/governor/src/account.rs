//! What one session, or one other piece of work for a client, holds of the memory, and whether it must stop.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;

use crate::budget::{Demand, usage};
use crate::fiber::{self, Fiber};
use crate::heap::{self, Owner};

/// An account is judged again when it has grown by this much. After a refusal it has as much again, to clean up with.
const STEP_BYTES: usize = 128 << 10;
const OVERDRAFT_RETRY: Duration = Duration::from_millis(10);
const OVERDRAFT_PATIENCE: Duration = Duration::from_secs(30);

/// Why a request cannot go on. Each later check fails too, so code that hides one does not get far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interrupt {
    #[error("The request was cancelled.")]
    Cancelled,
    #[error("The request needs more memory than the node's budget (--memory) has left for it.")]
    OutOfMemory,
}

struct Ledger {
    is_cancelled: AtomicBool,
    is_refused: AtomicBool,
    /// Since it was last granted anything.
    was_refused: AtomicBool,
    /// What it held when it was last granted that, or less if it has held less since.
    granted: AtomicUsize,
    /// What it has allocated and the node now keeps. It is never more than what it holds.
    handed_over: AtomicUsize,
    overdraft: AtomicUsize,
    locale: AtomicU8,
}

static LEDGERS: [Ledger; Owner::COUNT] = [const {
    Ledger {
        is_cancelled: AtomicBool::new(false),
        is_refused: AtomicBool::new(false),
        was_refused: AtomicBool::new(false),
        granted: AtomicUsize::new(0),
        handed_over: AtomicUsize::new(0),
        overdraft: AtomicUsize::new(0),
        locale: AtomicU8::new(0),
    }
}; Owner::COUNT];

static OWNERS: Mutex<Owners> = Mutex::new(Owners { last_used: Owner::NODE, free: VecDeque::new() });
/// The one account whose overdraft goes past the budget, or the node.
static OVERDRAWN: AtomicU16 = AtomicU16::new(Owner::NODE.0);

struct Owners {
    last_used: Owner,
    free: VecDeque<Owner>,
}

fn open_accounts() -> usize {
    let owners = OWNERS.lock();
    usize::from(owners.last_used.0) - owners.free.len()
}

/// Clones refer to the same account.
#[derive(Clone, Debug)]
pub struct Account(Arc<Lease>);

#[derive(Debug)]
struct Lease(Owner);

impl Default for Account {
    /// The limits on sessions and connections keep the node from running out of accounts.
    fn default() -> Self {
        let mut owners = OWNERS.lock();
        let owner = owners.free.pop_front().unwrap_or_else(|| {
            owners.last_used.0 = owners.last_used.0.checked_add(1).expect("fewer than 65,536 accounts are open");
            owners.last_used
        });
        let account = Self(Arc::new(Lease(owner)));
        account.reset();
        account.set_locale(0);
        account.hand_over_all();
        account
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.end_overdraft();
        OWNERS.lock().free.push_back(self.0);
    }
}

impl Account {
    /// Runs `work` on a fiber, and charges what it allocates to this account. Inside another such call it adds nothing.
    pub fn run<'a, F: Future>(&'a self, work: Pin<&'a mut F>) -> Fiber<Pin<&'a mut F>> {
        Fiber::of_account(work, self.owner())
    }

    /// The same for a plain function, on the stack at hand.
    pub fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        self.owner().within(work)
    }

    /// Makes its checks fail. It works from any thread.
    pub fn cancel(&self) {
        self.owner().cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.owner().ledger().is_cancelled.load(Acquire)
    }

    /// Begins a new request.
    pub fn reset(&self) {
        self.owner().ledger().is_cancelled.store(false, Release);
        self.take_refusal();
    }

    /// Whether it has been refused memory. Its checks then pass again, unless it goes on growing.
    pub fn take_refusal(&self) -> bool {
        let is_refused = &self.owner().ledger().is_refused;
        is_refused.load(Relaxed) && is_refused.swap(false, Relaxed)
    }

    /// For a moment at which its user holds nothing large: all that is still charged to it is the node's by now.
    pub fn hand_over_all(&self) {
        self.owner().ledger().handed_over.store(heap::held_by(self.owner()), Relaxed);
    }

    /// What [`locale`] gives its requests.
    pub fn set_locale(&self, locale: u8) {
        self.owner().ledger().locale.store(locale, Relaxed);
    }

    pub fn end_overdraft(&self) {
        self.owner().end_overdraft();
    }

    /// The bytes that it holds, and has not handed over.
    pub fn bytes(&self) -> usize {
        self.owner().demand(0).own
    }

    fn owner(&self) -> Owner {
        self.0.0
    }
}

impl Owner {
    #[inline]
    fn ledger(self) -> &'static Ledger {
        &LEDGERS[usize::from(self.0)]
    }

    pub(crate) fn within<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = heap::charge_to(self);
        let result = work();
        heap::charge_to(outer);
        result
    }

    pub(crate) fn cancel(self) {
        self.ledger().is_cancelled.store(true, Release);
    }

    fn demand(self, more: usize) -> Demand {
        let (ledger, held) = (self.ledger(), heap::held_by(self));
        let handed_over = ledger.handed_over.fetch_min(held, Relaxed).min(held);
        let held = held.saturating_add(more).saturating_sub(ledger.overdraft.load(Relaxed));
        Demand { more, held, own: held.saturating_sub(handed_over) }
    }

    #[inline]
    fn can_afford(self, more: usize) -> bool {
        let (ledger, held) = (self.ledger(), heap::held_by(self));
        let granted = ledger.granted.load(Relaxed);
        if held < granted {
            ledger.granted.store(held, Relaxed);
        }
        held.saturating_add(more) <= granted.min(held) + STEP_BYTES || self.judge(more)
    }

    #[cold]
    fn judge(self, more: usize) -> bool {
        let (ledger, held) = (self.ledger(), heap::held_by(self));
        if usage().grants(self.demand(more), open_accounts()) {
            ledger.granted.store(held, Relaxed);
            ledger.was_refused.store(false, Relaxed);
            return true;
        }
        ledger.was_refused.load(Relaxed) && held.saturating_add(more) <= ledger.granted.load(Relaxed) + 2 * STEP_BYTES
    }

    fn refuse(self) -> Interrupt {
        self.ledger().is_refused.store(true, Relaxed);
        self.ledger().was_refused.store(true, Relaxed);
        Interrupt::OutOfMemory
    }

    fn end_overdraft(self) {
        if self.ledger().overdraft.load(Relaxed) > 0 {
            self.ledger().overdraft.store(0, Relaxed);
            OVERDRAWN.compare_exchange(self.0, Self::NODE.0, Relaxed, Relaxed).ok();
        }
    }
}

/// Fails if the request must stop, or may not have so many more bytes. Call it before a large allocation.
#[inline]
pub fn reserve(bytes: usize) -> Result<(), Interrupt> {
    let owner = heap::owner();
    if owner == Owner::NODE {
        Ok(())
    } else if owner.ledger().is_cancelled.load(Relaxed) {
        Err(Interrupt::Cancelled)
    } else if !owner.ledger().is_refused.load(Relaxed) && owner.can_afford(bytes) {
        Ok(())
    } else {
        Err(owner.refuse())
    }
}

/// A byte that follows a request across fibers and threads, for settings that reach pure functions. It is 0 at first.
#[inline]
pub fn locale() -> u8 {
    heap::owner().ledger().locale.load(Relaxed)
}

/// Whether [`reserve`] would find the memory. For work that can also do with less.
pub fn can_afford(bytes: usize) -> bool {
    let owner = heap::owner();
    owner == Owner::NODE || owner.can_afford(bytes)
}

/// The node keeps so many of the bytes that the request has allocated, as it does those of a commit.
pub fn hand_over(bytes: usize) {
    let owner = heap::owner();
    if owner != Owner::NODE {
        let handed_over = &owner.ledger().handed_over;
        handed_over.store(handed_over.load(Relaxed).saturating_add(bytes).min(heap::held_by(owner)), Relaxed);
    }
}

/// Like [`reserve`], for work that must get done however little is free, because it is what makes room.
///
/// Until the overdraft ends or is replaced, so many bytes do not count against the request. Only one at a time takes the
/// node past its budget, and the others wait.
pub fn overdraw(bytes: usize) -> Result<(), Interrupt> {
    let owner = heap::owner();
    owner.end_overdraft();
    if can_afford(bytes) {
        return Ok(());
    }
    for _ in 0..OVERDRAFT_PATIENCE.div_duration_f32(OVERDRAFT_RETRY) as u32 {
        let usage = usage();
        if usage.used.saturating_add(bytes) <= usage.budget
            || OVERDRAWN.compare_exchange(Owner::NODE.0, owner.0, Relaxed, Relaxed).is_ok()
        {
            owner.ledger().overdraft.store(bytes.max(1), Relaxed);
            return Ok(());
        }
        if owner.ledger().is_cancelled.load(Relaxed) {
            return Err(Interrupt::Cancelled);
        }
        if fiber::wait(async { tokio::time::sleep(OVERDRAFT_RETRY).await }).is_none() {
            break;
        }
    }
    Err(owner.refuse())
}
