//! The statements that read and change rows.

mod bulk;
mod check_identity;
mod insert_exec;
mod modify;
mod select;
