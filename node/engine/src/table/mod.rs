//! Stored tables, temporary tables and table variables. All are ordered maps of the same keys and rows; only where the
//! map is kept differs.
//!
//! Read `definition` and `layout` first. `storage` finds a table and reads its entries; every change of a row goes
//! through `writer`, which says which keys it locks. For DDL, `define` and `alter` edit a definition, and `change`
//! brings the rows in line with it.

mod alter;
mod change;
mod ddl;
mod define;
pub(crate) mod definition;
mod formula;
pub(crate) mod identity;
mod insert;
mod insert_exec;
mod layout;
mod references;
mod select_into;
mod storage;
mod target;
mod temporary;
mod types;
mod writer;

pub(crate) use ddl::{TableDdl, set_identity_insert};
pub(crate) use definition::{ConstraintObject, Table};
pub(crate) use insert::{Insert, InsertTarget};
pub(crate) use select_into::{SelectInto, into_clause};
pub(crate) use storage::{Home, TableId, TableRef, VariableRows};
pub(crate) use temporary::{Abandoned, Temporaries, TemporaryUse, is_temporary, temporary_object_id};
pub(crate) use types::{TypeUse, UserType};
