//! How a session refers to a table of any kind.

use duologue_txn::{DatabaseId, ObjectId};

use crate::catalog::variables::TableSlot;

/// Tells tables apart for as long as they exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TableId {
    Stored(DatabaseId, ObjectId),
    Temporary(u64),
    Variable(TableSlot),
}
