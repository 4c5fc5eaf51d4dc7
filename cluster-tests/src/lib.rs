//! Starts real Duologue nodes on loopback, kills them, and checks what they delivered.
//!
//! It knows the product only from outside: the `duologue` binary, and a stock SQL Server driver. Read [`Cluster`] first,
//! then [`Ledger`], and `tests/cluster/kills` for both in use. This crate is internal to Duologue.

mod binary;
mod cluster;
mod ledger;
mod node;
mod ports;
mod process;
mod relay;
mod set;
mod setting;
mod sql;
mod wait;

pub use binary::{binary, duologue, repository};
pub use cluster::Cluster;
pub use ledger::{Fate, Ledger, Violation};
pub use node::{Node, PASSWORD, PASSWORD_VARIABLE};
pub use ports::Ports;
pub use process::{Finished, Process, Signal};
pub use relay::Relay;
pub use set::Set;
pub use setting::setting;
pub use sql::{Sql, SqlError};
pub use wait::{PATIENCE, wait_for};
