//! Backups of a node or of one database: the store's archives, under a label that says which it is.
//!
//! `database` restores one into a running node, `dialogs` deals with what a restored node may have forgotten, and
//! `audit` checks that the records of a store agree with each other.

mod audit;
mod database;
mod dialogs;

pub use audit::{Contents, audit};
pub use database::Restore;
pub(crate) use database::discard_unfinished_restores;
pub use dialogs::{Caution, Doubts};
use duologue_store::{Archive, Archiver};
use duologue_txn::keys::{database_entry, whole_database};
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Error as TxnError, Kernel, Kind, Serial, Timestamp};
use serde::{Deserialize, Serialize};

use super::Broker;
use crate::catalog::{Catalog, DatabaseRecord};
use crate::error::Result;
use crate::records::end_life;
use crate::records::keys::{self, Space};

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub taken: Timestamp,
    /// `None` for a whole node.
    database: Option<DatabaseRecord>,
    /// Above every serial and queuing order in the backup.
    serial: Serial,
    /// Of the log.
    #[serde(deserialize_with = "record::added")]
    position: u64,
}

impl Label {
    pub fn of(archive: &Archive) -> Result<Self> {
        Ok(record::decode(archive.label())?)
    }

    /// For a store that a node's backup has been loaded into, whose log counts anew.
    pub fn end_lives(&self, kernel: &Kernel) -> Result<()> {
        let catalog = Catalog::load(&kernel.store().snapshot())?;
        Ok(catalog.brokers().try_for_each(|database| end_life(kernel, database.id, self.position))?)
    }

    /// `None` for a whole node.
    pub fn database_name(&self) -> Option<&str> {
        self.database.as_ref().map(|record| &*record.name)
    }
}

pub struct Backup {
    pub archiver: Archiver,
    /// Of the whole node.
    pub most_entries: u64,
}

impl Broker {
    /// Of one database, or else of the node, as it is at this moment. Nobody waits for it.
    pub async fn back_up(&self, database: Option<DatabaseId>) -> Result<Backup> {
        let snapshot = self.0.store.snapshot();
        let record = |id| {
            let stored: Option<DatabaseRecord> = snapshot.record(&database_entry(id))?;
            stored.filter(|record| record.options.dropped.is_none()).ok_or(TxnError::Dropped(Kind::Database))
        };
        let (taken, serial) = (self.now(), self.0.next_serial()?);
        let label =
            Label { taken, database: database.map(record).transpose()?, serial, position: snapshot.position().0 };
        let archiver =
            Archiver::new(&snapshot, &database.map(whole_database).unwrap_or_default(), record::encode(&label))?;
        let archiver = archiver.without(keys::space(DatabaseId::NODE, Space::MemberKey));
        self.0.store.durable(snapshot.position()).await;
        Ok(Backup { archiver, most_entries: snapshot.most_entries() })
    }
}
