//! Fakes for tests and simulation: a disk that crashes, an engine that crashes with it, and a clock moved by hand.

mod clock;
mod disk;
mod engine;
mod machine;

use std::sync::Arc;

use crate::clock::SystemClock;
use crate::options::Options;
use crate::store::Store;

pub use clock::ManualClock;
pub use machine::{Image, SimDisk};

impl Store {
    /// An empty store on a fake disk, with the system's clock. Like any store, it needs [`Store::run_syncer`].
    pub fn in_memory() -> Self {
        let options = Options { segment_bytes: 256 * 1024, ..Options::default() };
        SimDisk::new(0).open_store(Arc::new(SystemClock), options).expect("a new fake disk has no faults")
    }
}
