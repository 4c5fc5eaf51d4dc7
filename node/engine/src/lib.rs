//! Sessions that run T-SQL over tables and the broker. It knows no wire protocol: results go to an [`Output`].
//!
//! Read [`Instance`], [`Engine`] and [`Session`] first. The life of a batch:
//!
//! 1. `session::program` compiles its text, once for the whole node, to a flat list of instructions.
//! 2. `session::interpreter` steps through them. It makes each statement all or nothing, and decides what an error ends.
//! 3. Each of `statements` binds itself to a plan when it first runs, and again when the catalog has changed. `query`,
//!    `tables` and `system` bind and run their parts of it.
//!
//! A session's futures are not `Send`: they run on the arbiter that polls them. The governor has them yield to it often,
//! and counts their memory.
//!
//! The modules are listed lowest first, and each uses only those before it.
//!
//! This crate is internal to Duologue.

mod output;

mod request;

mod catalog;

mod state;

mod query;

mod tables;

mod system;

mod statements;

mod session;

pub use duologue_broker::Encoding;
pub use duologue_tsql::ast::IsolationLevel;
pub use duologue_txn::names::bracketed;
pub use output::{BaseColumn, BaseTable, ClientGone, Column, Done, DoneKind, Output, Provenance, TransactionChange};
pub use request::{
    Argument, BulkRow, BulkRows, Connection, NotificationRequest, Outcome, OutputValue, Returned, TableArgument,
    TransactionRequest,
};
pub use session::engine::Engine;
pub use session::history::Sample;
pub use session::host::{Host, Venue};
pub use session::idempotency::{Claim, Ticket};
pub use session::instance::Instance;
pub use session::token::TokenEntry;
pub use session::validation::DocumentValidator;
pub use session::{Session, status};
pub use state::cancel::Canceller;
pub use state::error_log::record_log_line;
pub use state::language::Language;
pub use state::node::VERSION;
pub use system::cluster::Overview;
pub use system::diagnose::FixKind;
