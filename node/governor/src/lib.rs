//! Internal to Duologue: keeps any one request from holding its arbiter, or from taking the node past its memory.
//!
//! Both rest on one call. Code that loops over its input calls [`check`], at any depth and with nothing to pass down.
//!
//! - **Time.** Requests and actors run on [`Fiber`]s, stacks of their own that can be set aside in the middle of a plain
//!   function. A check lets the arbiter's other tasks run once the fiber has had its slice. What cannot be cut into
//!   slices, such as a library's sort or a slow read, goes [`off_arbiter`] while the fiber waits.
//! - **Memory.** The [`Allocator`] charges each allocation to the [`Account`] of the request that makes it, so nothing
//!   has to be estimated, and nothing can be forgotten. A check fails if the account holds more than the budget allows.
//!
//! A fiber that was set aside with a lock held would block its own thread. So code that runs on fibers uses this crate's
//! [`Mutex`] and [`RwLock`], under which a check does not pause.

mod account;
mod budget;
mod bulk;
mod fiber;
mod heap;
mod janitor;
mod lock;
mod pace;
mod worker;

pub use account::{Account, Interrupt, can_afford, hand_over, locale, overdraw, reserve};
pub use budget::{Usage, set_budget, usage};
pub use bulk::{Bulk, Rehash, Rest, discard};
pub use fiber::{Fiber, can_wait, wait, without_pauses};
pub use heap::Allocator;
pub use janitor::tend_heap;
pub use lock::{Guard, Mutex, MutexGuard, RwLock, once};
pub use pace::{Slice, Stride, pause, pause_now, set_slice};
pub use worker::{aside, do_without_workers, off_arbiter, sized};

/// Lets other tasks run if that is due, and fails if the request has been cancelled or holds too much memory.
#[inline]
pub fn check() -> Result<(), Interrupt> {
    pause();
    reserve(0)
}
