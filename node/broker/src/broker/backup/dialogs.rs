//! The dialogs with other nodes, which may have gone on since the backup was taken.
//!
//! A peer in the cluster finds out what the restored database has forgotten. Any other notices that at a dialog's next
//! message, and cannot when that is the first: a target that has long forgotten the dialog would take it for a new one.

use duologue_txn::{DatabaseId, Timestamp};

use crate::actors::router::Destination;
use crate::broker::Broker;
use crate::catalog::Database;
use crate::chores::sweep;
use crate::dialog::{DialogPath, Endpoint, Far, Fault};
use crate::error::Result;
use crate::records::StoredEndpoint;

/// What a restore does with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caution {
    /// The original has not run since the backup.
    Keep,
    /// An old backup's first messages go only to a peer that can tell whether it has had them.
    Check,
    Fail,
}

#[derive(Debug, Default)]
pub struct Doubts {
    pub failed: u64,
    pub left_open: u64,
}

impl Broker {
    /// In one database, or else in all.
    pub async fn settle_doubts(&self, only: Option<DatabaseId>, taken: Timestamp, caution: Caution) -> Result<Doubts> {
        let mut doubts = Doubts::default();
        for database in self.catalog().databases().filter(|database| only.is_none_or(|id| id == database.id)) {
            if caution == Caution::Check {
                let mut transaction = self.begin();
                transaction.note_restore(database.id, taken, only.is_some()).await?;
                transaction.commit().await?;
            }
            for endpoint in self.begin().inspect(database.id).endpoints() {
                tokio::task::coop::consume_budget().await;
                let endpoint = endpoint?;
                if !self.may_have_gone_on(database, &endpoint)? {
                    continue;
                }
                if caution == Caution::Fail {
                    self.fail_restored(database, &endpoint).await?;
                    doubts.failed += 1;
                } else {
                    doubts.left_open += 1;
                }
            }
        }
        Ok(doubts)
    }

    fn may_have_gone_on(&self, database: &Database, endpoint: &Endpoint) -> Result<bool> {
        let is_here = match endpoint.far_broker() {
            Some(far) => self.catalog().databases().any(|other| {
                other.options.broker == far && (other.options.is_broker_enabled || other.id == database.id)
            }),
            None => {
                let path = DialogPath::from(endpoint, database.options.broker);
                matches!(self.next_step(&path, Some(database.id)), Ok(Destination::Local(..)))
            }
        };
        let is_live = !endpoint.is_ended() || endpoint.is_sending(&self.0.store, database.id)?;
        Ok(endpoint.inbound.far == Far::Open && !is_here && is_live)
    }

    async fn fail_restored(&self, database: &Database, endpoint: &Endpoint) -> Result<()> {
        let identity = &endpoint.identity;
        let (conversation, service) = (identity.conversation, &*identity.far_service);
        tracing::warn!(database = &*database.name, %conversation, service, is_ended = endpoint.is_ended(), "a restored dialog is failed, and delivers nothing more");
        Ok(sweep::fail(&self.0, database.id, endpoint, Fault::restored()).await?)
    }
}
