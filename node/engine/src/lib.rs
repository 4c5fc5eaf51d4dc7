//! Sessions that run T-SQL over tables and the broker. It knows no wire protocol: results go to an [`Output`].
//!
//! Read [`Engine`] and [`Session`] first. The life of a batch:
//!
//! 1. `program` compiles its text, once for the whole node, to a flat list of instructions.
//! 2. `run` steps through them. It makes each statement all or nothing, and decides what an error ends.
//! 3. `statement` binds a statement to a plan when it first runs, and again when the catalog has changed. `binder` holds
//!    the names in sight; `expr`, `query` and `table` each bind and run their part.
//!
//! A session's futures are not `Send`: they run on the arbiter that polls them. The governor has them yield to it often,
//! and counts their memory.
//!
//! This crate is internal to Duologue.

mod activation;
mod binder;
mod cancel;
mod catalog;
mod cursor;
mod database;
mod diagnose;
mod engine;
mod expr;
mod instance;
mod json;
mod messaging;
mod metadata;
mod modify;
mod module;
mod names;
mod node_records;
mod objects;
mod output;
mod program;
mod query;
mod request;
mod run;
mod schemas;
mod security;
mod session;
mod statement;
pub mod status;
mod system_procedures;
mod table;
mod views;
mod xml;

pub use cancel::Canceller;
pub use diagnose::FixKind;
pub use duologue_broker::Encoding;
pub use duologue_tsql::ast::IsolationLevel;
pub use duologue_tsql::is_english;
pub use duologue_txn::names::bracketed;
pub use engine::{Engine, VERSION};
pub use instance::Instance;
pub use messaging::DocumentValidator;
pub use output::{ClientGone, Column, Done, DoneKind, Output, TransactionChange};
pub use request::{Argument, Outcome, OutputValue, Returned, TableArgument, TransactionRequest};
pub use security::token::TokenEntry;
pub use session::{Claim, Session, Ticket};
