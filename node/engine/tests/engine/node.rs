//! A node on a simulated disk and clock.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use duologue_engine::{Engine, Instance};
use duologue_store::sim::SimDisk;
use duologue_store::{Clock, Options};
use duologue_transport::Offline;
use tokio::time::Instant;

/// 2030-01-02 03:04:05 UTC.
const START: Duration = Duration::from_secs(1_893_553_445);

/// What outlasts a restart.
pub struct Machine {
    disk: SimDisk,
    uptime: Duration,
}

impl Machine {
    pub fn new() -> Self {
        Self { disk: SimDisk::new(0), uptime: Duration::ZERO }
    }

    /// Starts a node, does `work` on it, and stops it with all of its tasks.
    pub fn run<T>(&mut self, work: impl AsyncFnOnce(Engine) -> T) -> T {
        duologue_governor::do_without_workers();
        // Slices by the real clock would let a busy machine change the order of events.
        duologue_governor::set_slice(duologue_governor::Slice::Pauses(2000));
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        let (store, result) = actix_rt::System::with_tokio_rt(runtime).block_on(async {
            let clock =
                PausedClock { runtime: tokio::runtime::Handle::current(), start: Instant::now(), before: self.uptime };
            let options = Options { segment_bytes: 256 << 10, ..Options::default() };
            let store = self.disk.open_store(Arc::new(clock), options).unwrap();
            actix_rt::spawn(store.clone().run_syncer());
            let instance =
                Instance::open(store.clone(), Arc::new(Offline), vec![actix_rt::Arbiter::current()]).await.unwrap();
            let engine = instance.engine().clone();
            let result = work(engine.clone()).await;
            drop(instance);
            engine.settled().await;
            self.uptime = store.clock().monotonic();
            (store, result)
        });
        store.close().unwrap();
        result
    }
}

/// Follows a runtime's paused time, from any thread.
struct PausedClock {
    runtime: tokio::runtime::Handle,
    start: Instant,
    before: Duration,
}

impl Clock for PausedClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + START + self.monotonic()
    }

    fn monotonic(&self) -> Duration {
        let _entered = self.runtime.enter();
        self.before + self.start.elapsed()
    }
}

/// Paused time moves only once every task waits, so the shortest sleep lasts until the node is idle.
pub async fn until_idle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}
