//! Tables and table variables. Both are ordered maps of the same keys and rows; only where the map is kept differs.
//!
//! ```text
//! key:   table prefix | index number | index key
//! value: the row, in index 0
//! ```
//!
//! Index 0 holds the rows. A table without a clustered key uses a number from the node's rising serials as the key.

mod ddl;
mod definition;
mod insert;
mod storage;

pub(crate) use ddl::{CreateTable, DropTables};
pub(crate) use definition::Table;
pub(crate) use insert::{Insert, InsertTarget};
pub(crate) use storage::{TableRef, VariableRows};
