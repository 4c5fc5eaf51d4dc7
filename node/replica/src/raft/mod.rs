//! What openraft is given: its types, a runtime, the log, the state machine and the network.

mod assembly;
mod index;
mod log;
mod machine;
mod network;
mod runtime;
#[cfg(test)]
mod tests;
pub mod types;
mod watch;

pub use assembly::pieces;
pub use log::Log;
pub use machine::{Machine, SnapshotData, label_in};
pub use network::{Peers, answer};
pub use runtime::{random, seed_this_thread};

pub type Raft = openraft::Raft<types::Types, Machine>;
