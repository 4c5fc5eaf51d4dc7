//! Internal to Duologue: sessions that run T-SQL over tables and the broker.

mod output;
mod request;

pub use duologue_tsql::ast::IsolationLevel;
pub use output::{ClientGone, Column, Done, DoneKind, Output, TransactionChange};
pub use request::{Argument, Outcome, OutputValue, Returned, TransactionRequest};
