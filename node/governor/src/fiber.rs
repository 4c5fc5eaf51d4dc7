//! Polls a future on a stack of its own, so that plain functions under it can wait.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::pin::{Pin, pin};
use std::ptr;
use std::task::{Context, Poll, Waker};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::heap::{self, Owner};
use crate::pace;

/// Enough for the deepest nesting of calls and syntax that the limits allow. Only the pages in use take memory.
const STACK_BYTES: usize = 64 << 20;
const STACKS_KEPT: usize = 4;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    /// That of the fiber which is running, or null.
    static FRAME: Cell<*const Frame<'static>> = const { Cell::new(ptr::null()) };
    /// How many reasons the thread has not to leave its fiber.
    static HOLDS: Cell<u32> = const { Cell::new(0) };
}

/// Lives on a fiber's stack, for one poll of its future.
struct Frame<'a> {
    yielder: &'a Yielder<Option<Waker>, ()>,
    /// The task's. `None` once the fiber has been dropped, and must finish without waiting.
    waker: RefCell<Option<Waker>>,
}

type OnePoll<F> = Coroutine<Option<Waker>, (), (F, Poll<<F as Future>::Output>), DefaultStack>;

/// A future under which [`wait`] and [`pause`](crate::pause) work. It takes a stack only while a poll is under way.
///
/// A stack cannot be dropped half way. So dropping a fiber that waits cancels its account and finishes that poll.
pub struct Fiber<F: Future + Unpin> {
    state: State<F>,
    /// `None` takes that of whoever polls it.
    owner: Option<Owner>,
}

enum State<F: Future> {
    BetweenPolls(F),
    Waiting(OnePoll<F>, Owner),
    Gone,
}

impl<F: Future + Unpin> Unpin for Fiber<F> {}

impl<F: Future + Unpin> Fiber<F> {
    /// Inside another fiber, this one can wait while that goes on with something else.
    pub fn new(future: F) -> Self {
        Self { state: State::BetweenPolls(future), owner: None }
    }

    pub(crate) fn of_account(future: F, owner: Owner) -> Self {
        Self { state: State::BetweenPolls(future), owner: Some(owner) }
    }

    fn begin_poll(mut future: F, stack: DefaultStack) -> OnePoll<F> {
        let body = move |yielder: &Yielder<Option<Waker>, ()>, waker: Option<Waker>| {
            let first_waker = waker.clone().unwrap_or_else(|| Waker::noop().clone());
            let frame = Frame { yielder, waker: RefCell::new(waker) };
            FRAME.set(ptr::from_ref(&frame).cast());
            let poll = Pin::new(&mut future).poll(&mut Context::from_waker(&first_waker));
            (future, poll)
        };
        // SAFETY: the body borrows only what `F` does, and the `Fiber<F>` that owns it runs it to its end before it goes.
        // Nothing in Duologue leaks a fiber.
        unsafe { Coroutine::with_stack_unchecked(stack, body) }
    }

    fn resume(&mut self, mut poll: OnePoll<F>, owner: Owner, waker: Option<Waker>) -> Option<Poll<F::Output>> {
        let outer = Outer::leave(owner);
        let result = poll.resume(waker);
        let owner = heap::owner();
        drop(outer);
        match result {
            CoroutineResult::Yield(()) => {
                self.state = State::Waiting(poll, owner);
                None
            }
            CoroutineResult::Return((future, result)) => {
                self.state = State::BetweenPolls(future);
                keep_stack(poll.into_stack());
                Some(result)
            }
        }
    }
}

impl<F: Future + Unpin> Future for Fiber<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let this = &mut *self;
        if let State::BetweenPolls(future) = &mut this.state
            && this.owner == Some(heap::owner())
            && can_wait()
        {
            return Pin::new(future).poll(task);
        }
        let waker = Some(task.waker().clone());
        match std::mem::replace(&mut this.state, State::Gone) {
            State::BetweenPolls(future) => {
                let owner = this.owner.unwrap_or_else(heap::owner);
                this.resume(Self::begin_poll(future, take_stack()), owner, waker).unwrap_or(Poll::Pending)
            }
            State::Waiting(poll, owner) => {
                let result = this.resume(poll, owner, waker);
                // A wake that was meant for the future may have been spent on resuming the stack.
                if let Some(Poll::Pending) = result {
                    task.waker().wake_by_ref();
                }
                result.unwrap_or(Poll::Pending)
            }
            State::Gone => Poll::Pending,
        }
    }
}

impl<F: Future + Unpin> Drop for Fiber<F> {
    fn drop(&mut self) {
        let State::Waiting(_, owner) = self.state else { return };
        owner.cancel();
        wait(std::future::poll_fn(|task| {
            let is_finished = Pin::new(&mut *self).poll(task).is_ready() || !matches!(self.state, State::Waiting(..));
            if is_finished { Poll::Ready(()) } else { Poll::Pending }
        }));
        if let State::Waiting(poll, owner) = std::mem::replace(&mut self.state, State::Gone) {
            self.resume(poll, owner, None);
        }
    }
}

/// What a fiber replaces while it runs. A guard, so that a test's panic puts it back too.
struct Outer {
    frame: *const Frame<'static>,
    owner: Owner,
}

impl Outer {
    fn leave(owner: Owner) -> Self {
        if FRAME.get().is_null() {
            pace::begin_slice();
        }
        Self { frame: FRAME.get(), owner: heap::charge_to(owner) }
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        FRAME.set(self.frame);
        heap::charge_to(self.owner);
    }
}

fn take_stack() -> DefaultStack {
    STACKS.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
        heap::count_in_batches();
        DefaultStack::new(STACK_BYTES).expect("the address space has room for a stack")
    })
}

fn keep_stack(stack: DefaultStack) {
    // A thread that is ending has no pool any more.
    let keep = |stacks: &RefCell<Vec<_>>| {
        if stacks.borrow().len() < STACKS_KEPT {
            stacks.borrow_mut().push(stack);
        }
    };
    STACKS.try_with(keep).ok();
}

/// Whether the caller is on a fiber, and holds no lock.
#[inline]
pub fn can_wait() -> bool {
    !FRAME.get().is_null() && HOLDS.get() == 0
}

/// Lets the arbiter's other tasks run until `future` is ready. `None` if the caller [cannot wait](can_wait), or its fiber
/// has been dropped.
pub fn wait<T>(future: impl Future<Output = T>) -> Option<T> {
    if !can_wait() {
        return None;
    }
    let (address, mut future) = (FRAME.get(), pin!(future));
    // SAFETY: it is set only while its fiber runs, and it is further down that fiber's stack, which never moves.
    let frame = unsafe { &*address };
    loop {
        let waker = frame.waker.borrow().clone()?;
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(result);
        }
        frame.waker.replace(frame.yielder.suspend(()));
        FRAME.set(address);
    }
}

/// For work that others would block on, or must not see half done.
pub fn without_pauses<T>(work: impl FnOnce() -> T) -> T {
    let _hold = Hold::new();
    work()
}

/// Keeps its thread on the fiber that it is on. It stays with that thread.
pub(crate) struct Hold(std::marker::PhantomData<*const ()>);

impl Hold {
    #[inline]
    pub fn new() -> Self {
        HOLDS.set(HOLDS.get() + 1);
        Self(std::marker::PhantomData)
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        HOLDS.set(HOLDS.get() - 1);
    }
}
