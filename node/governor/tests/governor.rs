//! Fibers and accounts under the real allocator.

use std::cell::{Cell, RefCell};
use std::pin::pin;

use duologue_governor::{
    Account, Allocator, Fiber, Interrupt, Mutex, Slice, check, hand_over, off_arbiter, overdraw, pause, reserve,
    set_budget, set_slice, wait,
};
use tokio::sync::oneshot;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn plain_loops_of_two_requests_take_turns() {
    set_slice(Slice::Pauses(2));
    let steps = RefCell::new(String::new());
    let spin = async |letter| {
        let work = async {
            for _ in 0..9 {
                steps.borrow_mut().push(letter);
                pause();
            }
        };
        Account::default().run(pin!(work)).await;
    };
    tokio::join!(spin('a'), spin('b'));
    assert_eq!(*steps.borrow(), "aaabbbaaabbbaaabbb");
}

#[tokio::test]
async fn a_fiber_that_holds_a_lock_does_not_pause() {
    set_slice(Slice::Pauses(0));
    let lock = Mutex::new(0);
    let work = async {
        let mut count = lock.lock();
        pause();
        *count += 1;
        wait(async {})
    };
    let mut task = std::task::Context::from_waker(std::task::Waker::noop());
    assert_eq!(pin!(Fiber::new(pin!(work))).poll(&mut task), std::task::Poll::Ready(None));
}

#[tokio::test]
async fn a_cancel_ends_a_loop_on_the_arbiter_or_off_it() {
    let endless = || std::iter::repeat_with(check).find_map(Result::err);
    for leaves in [false, true] {
        let account = Account::default();
        let work = pin!(async { if leaves { off_arbiter(endless) } else { endless() } });
        let (ended, ()) = tokio::join!(biased; account.run(work), async { account.cancel() });
        assert_eq!(ended, Some(Interrupt::Cancelled));
    }
}

#[tokio::test]
async fn a_fiber_that_is_dropped_while_it_waits_finishes_its_poll() {
    for is_nested in [false, true] {
        let ended = Cell::new(None);
        let abandon = async {
            let work = pin!(async { ended.set(std::iter::repeat_with(check).find_map(Result::err)) });
            let account = Account::default();
            tokio::select! {
                biased;
                () = account.run(work) => panic!("the loop has no end"),
                () = async {} => {}
            }
        };
        if is_nested {
            Fiber::new(pin!(abandon)).await
        } else {
            abandon.await
        }
        assert_eq!(ended.get(), Some(Interrupt::Cancelled));
    }
}

#[tokio::test]
async fn a_wake_that_comes_while_the_stack_waits_is_not_lost() {
    let ((wake, woken), (resume, resumed)) = (oneshot::channel(), oneshot::channel());
    let work = pin!(async { tokio::join!(biased; woken, async { wait(resumed) }) });
    let (both, _) = tokio::join!(biased; Fiber::new(work), async { (wake.send(1), resume.send(2)) });
    assert_eq!(both, (Ok(1), Some(Ok(2))));
}

#[test]
fn memory_is_charged_to_whoever_allocated_it_until_anyone_frees_it() {
    let account = Account::default();
    let mut block = account.within(|| vec![1_u8; MIB]);
    assert_eq!(account.bytes(), MIB);
    for size in [20 * MIB, 40 * MIB] {
        account.within(|| block.reserve_exact(size - block.len()));
        assert_eq!(account.bytes(), size);
    }
    account.within(|| block.shrink_to_fit());
    assert!(block.iter().all(|byte| *byte == 1));
    account.within(|| hand_over(1000));
    assert_eq!(account.bytes(), MIB - 1000);
    std::thread::spawn(|| drop(block)).join().unwrap();
    assert_eq!(account.bytes(), 0);
}

#[test]
fn a_request_that_grows_is_refused_within_the_budget_and_others_go_on() {
    set_budget(512 * MIB);
    let (large, small, reader) = (Account::default(), Account::default(), Account::default());
    let mut blocks = Vec::with_capacity(1 << 16);
    large.within(|| {
        while check().is_ok() {
            blocks.push(vec![1_u8; 16 << 10]);
        }
    });
    assert!((200 * MIB..400 * MIB).contains(&large.bytes()), "{}", large.bytes());
    assert_eq!(large.within(|| reserve(0)), Err(Interrupt::OutOfMemory));
    assert!(large.take_refusal());
    assert_eq!(large.within(|| reserve(1000)), Ok(()));
    assert_eq!(small.within(|| reserve(MIB)), Ok(()));

    assert_eq!(reader.within(|| overdraw(600 * MIB).and(reserve(600 * MIB))), Ok(()));
    assert_eq!(small.within(|| overdraw(600 * MIB)), Err(Interrupt::OutOfMemory));
    reader.end_overdraft();
    assert_eq!(reader.within(|| reserve(600 * MIB)), Err(Interrupt::OutOfMemory));
}
