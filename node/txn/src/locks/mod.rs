//! Locks on keys and key ranges, and deadlock detection. The broker's actors grant the locks of conversation groups,
//! and report their waits to the same graph.

mod claims;
mod graph;
mod partners;
mod table;

pub use graph::LockWait;
pub use graph::{Blockers, Deadlock, Ticket, WaitGraph};
pub(crate) use table::{Arrival, LockTable};
pub use table::{LockMode, LockTarget};
