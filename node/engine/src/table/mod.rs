//! Stored tables, temporary tables and table variables. All are ordered maps of the same keys and rows; only where the
//! map is kept differs.
//!
//! Read `definition` and `layout` first. `storage` finds a table and reads its entries; every change of a row goes
//! through `writer`, which says which keys it locks. For DDL, `define` and `alter` edit a definition, and `change`
//! brings the rows in line with it. `scan` reads rows: `path` chooses the index, and `hints` the locks.

mod alter;
mod change;
mod ddl;
mod define;
pub(crate) mod definition;
mod formula;
mod hints;
pub(crate) mod identity;
mod insert;
mod insert_exec;
mod layout;
mod passed;
mod path;
mod references;
mod scan;
mod select_into;
mod storage;
mod target;
mod temporary;
mod types;
mod variable;
mod walk;
mod writer;

pub(crate) use ddl::{TableDdl, set_identity_insert};
pub(crate) use definition::{ConstraintObject, Table};
pub(crate) use hints::Hints;
pub(crate) use insert::{Insert, InsertTarget, Inserter};
pub(crate) use passed::fill_parameter;
pub(crate) use scan::{ORIGIN_COLUMNS, Read, begin_reading};
pub(crate) use select_into::{SelectInto, into_clause};
pub(crate) use storage::{Home, TableId, TableRef};
pub(crate) use target::{Operation, Target};
pub(crate) use temporary::{Abandoned, Temporaries, TemporaryTables, TemporaryUse, is_temporary, temporary_object_id};
pub(crate) use types::{TypeUse, UserType};
pub(crate) use variable::VariableRows;
