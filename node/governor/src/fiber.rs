//! Polls a future on a stack of its own, so that plain functions under it can wait.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::pin::{Pin, pin};
use std::ptr;
use std::task::{Context, Poll, Waker};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use crate::heap::{self, Owner};
use crate::pace;

/// Enough for the deepest nesting of calls and syntax that the limits allow. Only the pages in use take memory.
const STACK_BYTES: usize = 64 << 20;
const STACKS_KEPT: usize = 4;

thread_local! {
    static STACKS: RefCell<Vec<Stack>> = const { RefCell::new(Vec::new()) };
    /// That of the fiber which is running, or null.
    static FRAME: Cell<*const Frame<'static>> = const { Cell::new(ptr::null()) };
    /// How many reasons the thread has not to leave its fiber.
    static HOLDS: Cell<u32> = const { Cell::new(0) };
}

/// What a stack is resumed with. Its pointers lead into the call of [`Fiber::resume`], and hold until the stack is left.
#[derive(Clone, Copy)]
struct Turn {
    /// [`poll_once`], for the type of `slot`.
    poll: unsafe fn(&Frame<'_>),
    slot: *mut (),
    /// The task's. Null once the fiber has been dropped, and must finish without waiting.
    waker: *const Waker,
}

/// Lives at the bottom of a stack.
struct Frame<'a> {
    yielder: &'a Yielder<Option<Turn>, ()>,
    turn: Cell<Turn>,
}

/// Runs one poll after another, since setting up a coroutine costs more than many a poll.
struct Stack(Coroutine<Option<Turn>, (), (), DefaultStack>);

impl Stack {
    fn take() -> Self {
        STACKS.with_borrow_mut(Vec::pop).unwrap_or_else(Self::new)
    }

    #[cold]
    fn new() -> Self {
        heap::count_in_batches();
        let memory = DefaultStack::new(STACK_BYTES).expect("the address space has room for a stack");
        Self(Coroutine::with_stack(memory, |yielder, mut next: Option<Turn>| {
            while let Some(turn) = next {
                let frame = Frame { yielder, turn: Cell::new(turn) };
                FRAME.set(ptr::from_ref(&frame).cast());
                // SAFETY: until this poll ends, only the fiber that began it resumes the stack.
                unsafe { (turn.poll)(&frame) };
                next = yielder.suspend(());
            }
        }))
    }

    #[inline]
    fn keep(self) {
        let keep = |stacks: &RefCell<Vec<_>>| {
            if stacks.borrow().len() < STACKS_KEPT {
                stacks.borrow_mut().push(self);
            }
        };
        // A thread that is ending has no pool any more.
        STACKS.try_with(keep).ok();
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if !self.0.done() {
            self.0.resume(None);
        }
    }
}

/// It is on the fiber's stack during a poll, so the fiber itself may move while that waits.
struct Job<F> {
    future: F,
    waker: Waker,
}

/// Carries a job to its stack and back.
struct Slot<F: Future> {
    job: Option<Job<F>>,
    poll: Poll<F::Output>,
}

/// # Safety
/// Each of the frame's turns points to a `Slot<F>`, and what `F` borrows outlives the call.
unsafe fn poll_once<F: Future + Unpin>(frame: &Frame<'_>) {
    let slot = || frame.turn.get().slot.cast::<Slot<F>>();
    // SAFETY: the caller vouches for the type, and the slot's owner is suspended.
    let mut job = unsafe { (*slot()).job.take() }.expect("a poll begins with a job");
    let poll = Pin::new(&mut job.future).poll(&mut Context::from_waker(&job.waker));
    // SAFETY: likewise, for the slot of the latest turn.
    unsafe { *slot() = Slot { job: Some(job), poll } };
}

/// A future under which [`wait`] and [`pause`](crate::pause) work. It takes a stack only while a poll is under way.
///
/// A stack cannot be dropped half way. So dropping a fiber that waits cancels its account and finishes that poll.
pub struct Fiber<F: Future + Unpin> {
    state: State<F>,
    /// `None` takes that of whoever polls it.
    owner: Option<Owner>,
}

enum State<F> {
    BetweenPolls(Job<F>),
    Waiting(Stack, Owner),
    Gone,
}

impl<F: Future + Unpin> Unpin for Fiber<F> {}

impl<F: Future + Unpin> Fiber<F> {
    /// Inside another fiber, this one can wait while that goes on with something else.
    pub fn new(future: F) -> Self {
        Self { state: State::BetweenPolls(Job { future, waker: Waker::noop().clone() }), owner: None }
    }

    pub(crate) fn of_account(future: F, owner: Owner) -> Self {
        let mut fiber = Self::new(future);
        fiber.owner = Some(owner);
        fiber
    }

    /// Begins a poll of `job`, or goes on with the one that is on the stack. `None` if that waits.
    ///
    /// The stack borrows what `F` does. That is sound since a drop finishes the poll, and nothing in Duologue leaks a fiber.
    fn resume(
        &mut self,
        mut stack: Stack,
        job: Option<Job<F>>,
        owner: Owner,
        waker: Option<&Waker>,
    ) -> Option<Poll<F::Output>> {
        let mut slot = Slot { job, poll: Poll::Pending };
        let waker = waker.map_or(ptr::null(), ptr::from_ref);
        let outer = Outer::leave(owner);
        stack.0.resume(Some(Turn { poll: poll_once::<F>, slot: ptr::from_mut(&mut slot).cast(), waker }));
        let owner = heap::owner();
        drop(outer);
        let Some(job) = slot.job else {
            self.state = State::Waiting(stack, owner);
            return None;
        };
        self.state = State::BetweenPolls(job);
        stack.keep();
        Some(slot.poll)
    }
}

impl<F: Future + Unpin> Future for Fiber<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let this = &mut *self;
        if let State::BetweenPolls(job) = &mut this.state
            && this.owner == Some(heap::owner())
            && can_wait()
        {
            return Pin::new(&mut job.future).poll(task);
        }
        let waker = task.waker();
        match std::mem::replace(&mut this.state, State::Gone) {
            State::BetweenPolls(mut job) => {
                job.waker.clone_from(waker);
                let owner = this.owner.unwrap_or_else(heap::owner);
                this.resume(Stack::take(), Some(job), owner, Some(waker)).unwrap_or(Poll::Pending)
            }
            State::Waiting(stack, owner) => {
                let result = this.resume(stack, None, owner, Some(waker));
                // A wake that was meant for the future may have been spent on resuming the stack.
                if let Some(Poll::Pending) = result {
                    waker.wake_by_ref();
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
        if let State::Waiting(stack, owner) = std::mem::replace(&mut self.state, State::Gone) {
            self.resume(stack, None, owner, None);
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
        // SAFETY: the turn is the current one.
        let waker = unsafe { frame.turn.get().waker.as_ref() }?.clone();
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(result);
        }
        frame.turn.set(frame.yielder.suspend(()).expect("a fiber finishes its poll before its stack goes"));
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
