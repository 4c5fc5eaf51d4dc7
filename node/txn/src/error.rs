//! Why a transaction is refused something. The engine gives each its SQL Server number.

use std::fmt;

use duologue_store::StoreError;

use crate::fatal::Fatal;

pub const MAX_TRANSACTION_BYTES: usize = 1 << 30;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Fatal(#[from] Fatal),
    #[error("The request needs more memory than the node's budget (--memory) has left for it.")]
    OutOfMemory,
    #[error("The transaction's writes would pass the limit of {} MiB.", MAX_TRANSACTION_BYTES >> 20)]
    TransactionTooLarge,
    #[error("A key of {0} bytes is longer than the store allows.")]
    KeyTooLong(usize),
    #[error("The node's disk has no room for this beside its reserve. Receiving and deleting still work.")]
    DiskFull,
    #[error("The transaction was in a deadlock with another and has been chosen to give way. Run it again.")]
    Deadlock,
    #[error("What the commit rests on has changed.")]
    Conflict,
    #[error("The lock was not granted within LOCK_TIMEOUT.")]
    LockTimeout,

    #[error("There is already a {kind} named '{name}'.")]
    Exists { kind: Kind, name: String },
    #[error("There is no {kind} named '{name}'.{}", similar.as_deref().map(hint).unwrap_or_default())]
    NotFound { kind: Kind, name: String, similar: Option<String> },
    #[error("The {0} has been dropped.")]
    Dropped(Kind),
    #[error("The {kind} '{name}' is built in and cannot be altered or dropped.")]
    BuiltIn { kind: Kind, name: String },
    #[error("The {kind} '{name}' cannot be dropped while the {user_kind} '{user}' uses it.")]
    InUse { kind: Kind, name: String, user_kind: Kind, user: String },
    #[error("No more ids are left for a new {0}.")]
    OutOfIds(Kind),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Fatal(error.into())
    }
}

fn hint(similar: &str) -> String {
    format!(" Did you mean '{similar}'? This name must match byte for byte.")
}

/// The kinds of thing that the catalog names. Their numbers are stored in keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Database,
    MessageType,
    Contract,
    Service,
    Route,
    Priority,
    Object,
    Queue,
    Notification,
    Endpoint,
    Principal,
    Login,
    Access,
    Certificate,
    Binding,
    Settings,
    Subscription,
    /// Only for errors: a topic is stored as a service.
    Topic,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Database => "database",
            Self::MessageType => "message type",
            Self::Contract => "contract",
            Self::Service => "service",
            Self::Route => "route",
            Self::Priority => "broker priority",
            Self::Object => "schema object",
            Self::Queue => "queue",
            Self::Notification => "event notification",
            Self::Endpoint => "endpoint",
            Self::Principal => "user or role",
            Self::Login => "login",
            Self::Access => "list of permissions",
            Self::Certificate => "certificate",
            Self::Binding => "remote service binding",
            Self::Settings => "setting",
            Self::Subscription => "subscription",
            Self::Topic => "topic",
        })
    }
}
