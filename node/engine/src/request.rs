//! What a client passes to a [`Session`](crate::Session), and what it gets back beside the [`Output`](crate::Output).

use std::net::SocketAddr;
use std::sync::Arc;

use duologue_tsql::ast::IsolationLevel;
use duologue_values::{SqlError, SqlType, Value};
use futures_util::stream::LocalBoxStream;

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    /// At least one error was reported.
    Failed,
    /// A [`Canceller`](crate::Canceller) stopped it, or the client is gone.
    Cancelled,
}

/// An argument of [`Session::call`](crate::Session::call).
#[derive(Clone, Debug)]
pub struct Argument {
    /// With its `@`. `None` passes it by position.
    pub name: Option<String>,
    pub ty: SqlType,
    /// NULL or of type `ty`. `None` asks for the parameter's default.
    pub value: Option<Value>,
    /// Whether the caller wants the parameter's last value back.
    pub output: bool,
    /// The rows of a table-valued parameter. `ty` is then [`SqlType::Null`], and there is no `value`.
    pub table: Option<Box<TableArgument>>,
}

/// A table that a client passes.
#[derive(Clone, Debug, PartialEq)]
pub struct TableArgument {
    /// Of the table type. It may be empty.
    pub schema: String,
    /// Empty if the client leaves the type to the parameter.
    pub type_name: String,
    /// `None` for a column that is left to its default. A table without rows may have no columns at all.
    pub columns: Vec<Option<SqlType>>,
    /// Each has one value for each column: NULL, or of the column's type.
    pub rows: Vec<Vec<Value>>,
}

impl Argument {
    /// An input that is passed by position.
    pub fn new(ty: SqlType, value: Value) -> Self {
        Self { name: None, ty, value: Some(value), output: false, table: None }
    }
}

/// The result of [`Session::call`](crate::Session::call).
#[derive(Clone, Debug)]
pub struct Returned {
    pub outcome: Outcome,
    /// `None` if an error or a cancel cut the procedure short. There are then no `outputs` either.
    pub status: Option<i32>,
    pub outputs: Vec<OutputValue>,
}

/// The last value of an OUTPUT parameter.
#[derive(Clone, Debug)]
pub struct OutputValue {
    /// The argument's place in the call, from 0.
    pub position: usize,
    /// The name that the argument was passed under.
    pub name: Option<String>,
    /// The argument's type, to which the value has been converted.
    pub ty: SqlType,
    pub value: Value,
}

/// What a driver's transaction manager asks for. Each acts as the statement of that name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionRequest<'a> {
    Begin {
        name: Option<&'a str>,
        isolation: Option<IsolationLevel>,
    },
    Commit,
    /// To a savepoint, or all of it.
    Rollback {
        name: Option<&'a str>,
    },
    Save {
        name: &'a str,
    },
}

/// Asks that each query of a request be answered with a message, once, when its result may have changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotificationRequest {
    /// It comes back in the notification.
    pub message: String,
    /// `service=name[;local database=name | ;broker instance=guid]`
    pub options: String,
    /// In seconds. `None` is five days.
    pub timeout: Option<u32>,
}

/// A row of a bulk load. Each value is NULL or of its type.
pub type BulkRow = Vec<(SqlType, Value)>;

/// They are read as they are inserted. An error undoes them all.
pub type BulkRows = LocalBoxStream<'static, Result<BulkRow, SqlError>>;

/// How a client is connected, for the views that show it.
#[derive(Clone, Debug)]
pub struct Connection {
    pub client: SocketAddr,
    pub local: SocketAddr,
    /// The name that its driver gives itself.
    pub interface: Arc<str>,
    pub process_id: u32,
    pub protocol_version: u32,
    pub packet_size: u16,
    pub is_encrypted: bool,
}
