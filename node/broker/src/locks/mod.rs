//! Locks on keys and key ranges, and deadlock detection. Group locks belong to the groups' actors, which report their
//! waits to the same graph.

mod claims;
mod graph;
mod partners;
mod table;

pub use graph::LockWait;
pub(crate) use graph::{Blockers, Deadlock, Ticket, WaitGraph};
pub use table::{LockMode, LockTarget};
pub(crate) use table::{LockTable, Place};
