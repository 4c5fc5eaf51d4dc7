//! Tokio, with all of a member's tasks in one `LocalSet`, and with random numbers that a seed can fix. A simulation can
//! so pause a member, kill it, and replay what it did.

use std::cell::RefCell;
use std::time::Duration;

use openraft::{AsyncRuntime, TokioInstant, TokioRuntime};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::task::{JoinError, JoinHandle, LocalSet};
use tokio::time::{Sleep, Timeout, error};

use super::watch::Watch;

thread_local! {
    /// `None` outside a simulation.
    static SEEDED: RefCell<Option<Xoshiro256PlusPlus>> = const { RefCell::new(None) };
}

pub fn seed_this_thread(seed: Option<u64>) {
    SEEDED.set(seed.map(Xoshiro256PlusPlus::seed_from_u64));
}

pub fn random() -> u64 {
    SEEDED.with_borrow_mut(|seeded| seeded.as_mut().map_or_else(rand::random, RngExt::random))
}

#[derive(Debug)]
pub struct Runtime(tokio::runtime::Runtime);

impl AsyncRuntime for Runtime {
    type JoinError = JoinError;
    type JoinHandle<T: Send + 'static> = JoinHandle<T>;
    type Sleep = Sleep;
    type Instant = TokioInstant;
    type TimeoutError = error::Elapsed;
    type Timeout<R, T: Future<Output = R> + Send> = Timeout<T>;
    type ThreadLocalRng = Xoshiro256PlusPlus;
    type Mpsc = <TokioRuntime as AsyncRuntime>::Mpsc;
    type Watch = Watch;
    type Oneshot = <TokioRuntime as AsyncRuntime>::Oneshot;
    type Mutex<T: Send + 'static> = <TokioRuntime as AsyncRuntime>::Mutex<T>;

    fn spawn<T: Future<Output: Send + 'static> + Send + 'static>(future: T) -> JoinHandle<T::Output> {
        tokio::task::spawn_local(future)
    }

    fn sleep(duration: Duration) -> Sleep {
        TokioRuntime::sleep(duration)
    }

    fn sleep_until(deadline: TokioInstant) -> Sleep {
        TokioRuntime::sleep_until(deadline)
    }

    fn timeout<R, F: Future<Output = R> + Send>(duration: Duration, future: F) -> Timeout<F> {
        TokioRuntime::timeout(duration, future)
    }

    fn timeout_at<R, F: Future<Output = R> + Send>(deadline: TokioInstant, future: F) -> Timeout<F> {
        TokioRuntime::timeout_at(deadline, future)
    }

    fn is_panic(error: &JoinError) -> bool {
        error.is_panic()
    }

    fn thread_rng() -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(random())
    }

    fn new(_threads: usize) -> Self {
        Self(tokio::runtime::Builder::new_current_thread().enable_time().build().expect("it opens no file"))
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, future: F) -> T {
        LocalSet::new().block_on(&self.0, future)
    }
}
