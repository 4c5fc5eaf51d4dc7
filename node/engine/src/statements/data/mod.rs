//! The statements that read and change rows.

mod insert_exec;
mod modify;
mod select;
