//! What a session tells its client while a request runs.

use std::sync::Arc;

use duologue_values::{SqlError, SqlType, Value};
use futures_util::future::LocalBoxFuture;

/// Takes the results of a request, in the order in which they arise.
///
/// The synchronous calls only buffer. Whoever lets the buffer leave the process, in [`Output::flush`] or after the
/// request, first awaits [`Engine::settled`](crate::Engine::settled).
pub trait Output {
    /// Opens a result set, which lasts until the next [`Output::done`].
    fn columns(&mut self, columns: &[Column]);

    /// One row of the open result set. Each value is NULL or has its column's type.
    fn row(&mut self, values: &[Value]);

    /// A statement or a call has ended. Statements that have no rows, count or error to report end silently, so a
    /// request may end without any.
    fn done(&mut self, done: Done);

    /// A report of severity 10 or less. PRINT has the number 0.
    fn message(&mut self, message: &SqlError);

    /// An error that nothing caught. A [`Done`] that is marked as failed follows.
    fn error(&mut self, error: &SqlError);

    /// An error that a CATCH block takes. No client hears of it.
    fn caught(&mut self, _error: &SqlError) {}

    /// The session's current database has changed.
    fn database_changed(&mut self, _old: &str, _new: &str) {}

    fn language_changed(&mut self, _name: &str) {}

    /// The outermost explicit or implicit transaction has begun or ended.
    fn transaction_changed(&mut self, _change: TransactionChange) {}

    /// T-SQL has called `sp_unprepare`. Prepared statements belong to the interface.
    fn unprepared(&mut self, _handle: i32) {}

    /// Whether so much is buffered that the session should [`Output::flush`] before it goes on.
    fn is_full(&self) -> bool {
        false
    }

    /// Passes on what is buffered, and waits while the client is slow. A cancel drops this future, so the sink must
    /// not lose its place if that happens.
    fn flush(&mut self) -> LocalBoxFuture<'_, Result<(), ClientGone>> {
        Box::pin(async { Ok(()) })
    }
}

/// Nobody is listening any more. The session treats it as a cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientGone;

/// A column of a result set.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Empty for an expression without an alias.
    pub name: Arc<str>,
    pub ty: SqlType,
    pub nullable: bool,
    pub provenance: Provenance,
    /// Given only in browse mode, and only for a table's column.
    pub base: Option<BaseColumn>,
}

impl Column {
    pub fn new(name: impl Into<Arc<str>>, ty: SqlType, nullable: bool) -> Self {
        Self { name: name.into(), ty, nullable, provenance: Provenance::Computed, base: None }
    }
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    Computed,
    /// A table's column that can be set.
    Column,
    Identity,
    RowVersion,
}

/// What a client needs to write a change of a value back.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseColumn {
    /// The same allocation for all columns of one item of FROM.
    pub table: Arc<BaseTable>,
    pub name: Arc<str>,
    /// Whether it is among the columns that together tell the rows apart.
    pub is_key: bool,
    /// It is in the result only because it is of the key.
    pub is_hidden: bool,
}

#[derive(Debug, PartialEq)]
pub struct BaseTable {
    /// Its database and schema, unless it is temporary.
    pub owners: Option<(String, String)>,
    pub name: String,
}

/// The end of a statement or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Done {
    pub kind: DoneKind,
    /// The rows returned or changed, unless the statement counts none or NOCOUNT is on.
    pub rows: Option<u64>,
    pub failed: bool,
    /// Whether it ran inside a procedure or dynamic SQL, and not directly in the batch.
    pub in_procedure: bool,
}

/// What has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoneKind {
    /// A statement that returned rows or assigned them to variables.
    Select,
    Insert,
    Update,
    Delete,
    Merge,
    /// An EXEC, with its return status unless an error cut it short.
    Call(Option<i32>),
    Other,
}

/// A change to the session's transaction. The number is never 0, and the session does not use it twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionChange {
    Began(u64),
    Committed(u64),
    RolledBack(u64),
}
