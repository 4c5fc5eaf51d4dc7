//! Gives the broker's errors their numbers.

use duologue_broker::{Error, Kind};
use duologue_store::StoreError;
use duologue_values::{ErrorKind, SqlError};

/// In place of `From`, which cannot be implemented here between two types of other crates.
pub(crate) trait Numbered<T> {
    fn numbered(self) -> Result<T, SqlError>;
}

impl<T> Numbered<T> for Result<T, Error> {
    fn numbered(self) -> Result<T, SqlError> {
        self.map_err(number)
    }
}

fn number(error: Error) -> SqlError {
    let kind = match &error {
        Error::Store(StoreError::Damaged { .. }) | Error::Damaged(_) => ErrorKind::DamagedData,
        Error::Store(_) | Error::Stopped => ErrorKind::InputOutput,
        Error::TransactionTooLarge => ErrorKind::TransactionTooLarge,
        Error::KeyTooLong(_) => ErrorKind::ValueTooLarge,
        Error::DiskFull => ErrorKind::DiskFull,
        Error::Deadlock => ErrorKind::Deadlock,
        Error::LockTimeout => ErrorKind::LockTimeout,
        Error::Exists { kind: Kind::Database, .. } => ErrorKind::DatabaseExists,
        Error::Exists { .. } => ErrorKind::ObjectExists,
        Error::Dropped(Kind::Database) => ErrorKind::UnknownDatabase,
        Error::Dropped(_) => ErrorKind::UnknownObject,
        Error::InUse { .. } => ErrorKind::ObjectInUse,
        _ => ErrorKind::NotFound,
    };
    kind.with(error.to_string())
}
