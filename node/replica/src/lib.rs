//! Internal to Duologue: several processes that keep one store, so that it outlives a minority of their machines.
//!
//! The store's log is the Raft log, and openraft decides who leads and what is committed. The leader gets a [`Reign`],
//! whose store is used as a lone node's is. Its groups of commits become entries, which the followers apply. This crate
//! knows keys and values only, and no other knows openraft.
//!
//! Read [`Replica`] first, then `office` for a leader's work, and `raft` for what openraft is given. Each module uses only
//! those listed before it. `docs/replication.md` has the rules and their reasons.

mod roster;

mod error;

mod settings;

mod status;

mod format;

mod wire;

mod link;

mod raft;

mod consensus;

mod enlist;

mod office;

mod upkeep;

mod handler;

mod replica;

mod recover;

pub use enlist::check_folder;
pub use error::{Error, OrderError};
pub use office::{Order, Reign};
pub use recover::Recovery;
pub use replica::{Leader, Replica};
pub use roster::{DEFAULT_PORT, Roster, RosterError, Seat};
pub use settings::{Contact, Settings};
pub use status::{MemberStatus, Role, Status};
