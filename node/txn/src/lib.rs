//! Internal to Duologue: the transaction kernel, under both the broker and the engine. It knows neither dialogs nor SQL.
//!
//! Read [`Kernel`] first. It is the only caller of the store's commit, and it runs every task that is built on the store,
//! so closing it ends them all. Then read [`Transaction`], which is a private write set with the locks that it holds.
//! [`catalog`] has what the layers above build their catalogs from: registries, objects, principals and their rights.
//!
//! Each module uses only those that are listed before it.

pub mod random;

mod time;

pub mod names;

mod ids;

pub mod fatal;

mod error;

pub mod record;

pub mod keys;

pub mod locks;

mod kernel;

pub mod catalog;

mod transaction;

pub use error::{Error, Kind, MAX_TRANSACTION_BYTES, Result};
pub use fatal::Fatal;
pub use ids::{CertificateId, DatabaseId, FIRST_USER_ID, ObjectId, PrincipalId, SchemaId, Serial, TransactionId};
pub use kernel::{Kernel, Serials};
pub use locks::{LockMode, LockTarget, LockWait};
pub use time::Timestamp;
pub use transaction::{CatalogCommit, LastingLocks, PlainEntry, Savepoint, Scan, Transaction, View, WriteSet};
pub use transaction::{refuse_built_in, refuse_if_used, within_lock_timeout};
