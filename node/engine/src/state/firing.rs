//! A trigger that is running, and the rows that it was fired for.

use std::rc::Rc;
use std::sync::Arc;

use duologue_governor::Bulk;
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::Value;

use crate::catalog::table::Table;

/// All frames that it calls share it.
pub(crate) struct Firing {
    pub trigger: (DatabaseId, ObjectId),
    pub is_instead_of: bool,
    /// As it was when the rows were read.
    pub table: Arc<Table>,
    pub rows: Rc<Transition>,
    /// The ids of the columns that the statement sets.
    pub written: Vec<u16>,
    /// The one inside which its statement runs.
    pub outer: Option<Rc<Firing>>,
}

/// `inserted` and `deleted`.
#[derive(Default)]
pub(crate) struct Transition {
    pub inserted: Bulk<Vec<Vec<Value>>>,
    pub deleted: Bulk<Vec<Vec<Value>>>,
}
