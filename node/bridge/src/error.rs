//! Why a bridge is interrupted or stops. No text has a password or a message's body.

use std::error::Error as _;
use std::io;

use duologue_tds::client::ClientError;
use duologue_values::ErrorKind;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("PostgreSQL: {}", describe(.0))]
    Postgres(tokio_postgres::Error),
    #[error("the node: {0}")]
    Node(ClientError),
    #[error("the node has not answered in time")]
    NodeIsSilent,
    #[error("the tables in the node's schema duologue_bridge are not as the bridge has made them")]
    UnreadableReceipt,
    #[error("another bridge has settled this round")]
    Overtaken,
    #[error("the bridged services or their queues have changed")]
    QueuesChanged,
    #[error("PostgreSQL is not on loopback, so sslmode=disable is refused")]
    TlsDisabled,
    #[error("--postgres is not a URL such as postgres://USER@HOST/NAME, or has an unknown option or value")]
    NotAUrl,
    #[error("cannot read the certificates of sslrootcert: {0}")]
    Roots(Box<dyn std::error::Error + Send + Sync>),
    #[error("the bridge needs PostgreSQL 14 or later, and a database whose encoding is UTF8")]
    UnfitDatabase,
    #[error("the schema duologue has the version {0}, which a later bridge has installed")]
    NewerSchema(i32),
    #[error("PostgreSQL has no function {0}(duologue.message)")]
    UnknownFunction(String),
    #[error("the node's database has no service {0:?}")]
    UnknownService(String),
    #[error("the login needs VIEW DEFINITION on the node's database, to see which services share a queue")]
    HiddenServices,
    #[error("the service {0:?} shares a queue with a bridged one; bridge it too, or give it a queue of its own")]
    SharedQueue(String),
    #[error("cannot serve the metrics: {0}")]
    Metrics(io::Error),
    #[error(
        "{0}. The bridge stops, since it would repeat or skip messages. To fail the open dialogs and go on, give --start-over"
    )]
    OutOfStep(Divergence),
}

#[derive(Debug, thiserror::Error)]
pub enum Divergence {
    #[error("PostgreSQL has gone back to a backup: it is at round {postgres}, and the node at round {node}")]
    PostgresIsBehind { postgres: i64, node: i64 },
    #[error(
        "the node has gone back to a backup, or this is another database: it is at round {node}, and PostgreSQL at round {postgres}"
    )]
    NodeIsBehind { postgres: i64, node: i64 },
    #[error("the service {0:?} is bridged to another PostgreSQL database, or this one has gone back to a backup")]
    ServiceIsTaken(String),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        Self::Node(error)
    }
}

/// It leaves out the DETAIL, which may quote a row.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => format!("{}: {}", error.code().code(), error.message()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl Error {
    /// Whether waiting cannot mend it.
    pub(crate) fn is_mistake(&self) -> bool {
        use ErrorKind::{CannotOpenDatabase, CreateDenied, LoginFailed, NotFound, PermissionDenied, UnknownSchema};
        match self {
            // The classes are authorisation, a missing database, and a missing right or name.
            Self::Postgres(error) if let Some(state) = error.code() => matches!(&state.code()[..2], "28" | "3D" | "42"),
            Self::Postgres(error) => error.source().is_some_and(|cause| {
                cause.downcast_ref::<io::Error>().is_none_or(|cause| cause.kind() == io::ErrorKind::InvalidData)
            }),
            Self::Node(ClientError::Server(error)) => {
                [LoginFailed, CannotOpenDatabase, PermissionDenied, CreateDenied, UnknownSchema, NotFound]
                    .into_iter()
                    .any(|kind| error.is(kind))
            }
            Self::Node(error) => matches!(
                error,
                ClientError::Untrusted
                    | ClientError::Handshake(_)
                    | ClientError::NoEncryption
                    | ClientError::FieldTooLong
            ),
            Self::NodeIsSilent | Self::Overtaken | Self::QueuesChanged => false,
            _ => true,
        }
    }
}
