//! Moves work that cannot pause to a thread of its own, while its fiber waits.

use std::cell::Cell;
use std::thread;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::budget::Promise;
use crate::{Interrupt, fiber, heap, reserve};

/// Up to this size, one pass over the input takes about as long as starting a thread.
const MOST_BYTES_IN_PLACE: usize = 256 << 10;
const STACK_BYTES: usize = 64 << 20;
/// So that the arbiters get a core first, however many workers there are.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

thread_local! {
    static HAS_WORKERS: Cell<bool> = const { Cell::new(true) };
}

/// For a thread with a simulated clock, which would run on while a worker is busy.
pub fn do_without_workers() {
    HAS_WORKERS.set(false);
}

/// Runs `work` under the caller's account. It stays in place if the caller cannot wait, or no thread can be started.
pub fn off_arbiter<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if !(fiber::can_wait() && HAS_WORKERS.get()) {
        return work();
    }
    let (mut work, mut result) = (Some(work), None);
    on_worker(&mut || result = work.take().map(|work| work()));
    result.expect("the work has run")
}

/// Not generic, since starting a thread takes much code and there are hundreds of callers.
fn on_worker(work: &mut (dyn FnMut() + Send)) {
    let (work, owner) = (Mutex::new(work), heap::owner());
    let run = || (work.lock())();
    thread::scope(|scope| {
        let (running, ended) = oneshot::channel::<()>();
        let worker = thread::Builder::new().name("worker".into()).stack_size(STACK_BYTES).spawn_scoped(scope, || {
            let _running = running;
            // Only on Linux does this apply to the one thread.
            #[cfg(target_os = "linux")]
            rustix::process::nice(NICENESS).ok();
            owner.within(run)
        });
        let Ok(worker) = worker else { return run() };
        fiber::wait(ended);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Runs work whose time grows with `bytes`, and which must not fail: in place if it is small.
#[inline]
pub fn aside<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> T {
    if bytes <= MOST_BYTES_IN_PLACE { work() } else { off_arbiter(work) }
}

/// Runs work whose time grows with `bytes`, and which allocates up to `memory` without a check: in place if it is small.
#[inline]
pub fn sized<T: Send>(bytes: usize, memory: usize, work: impl FnOnce() -> T + Send) -> Result<T, Interrupt> {
    if bytes.max(memory) <= MOST_BYTES_IN_PLACE {
        return Ok(work());
    }
    reserve(memory)?;
    let promise = Promise::new(memory);
    let result = off_arbiter(work);
    drop(promise);
    reserve(0).map(|()| result)
}
