//! The dialogs with other nodes, which may have gone on since the backup was taken.
//!
//! The protocol notices that at a dialog's next message. It cannot when that is the first: a target that has long
//! forgotten the dialog would take it for a new one.

use std::time::Duration;

use crate::catalog::Database;
use crate::dialog::{Endpoint, Far, Fault};
use crate::{Broker, DatabaseId, Destination, Journey, Result, Role, Timestamp, keys, sweep};

/// A closed target is remembered for 30 minutes, and the restored node needs some of them to start.
const SAFE_AGE: Duration = Duration::from_secs(20 * 60);

/// What may be wrong with a dialog, from the lesser to the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// If it has gone on, it fails with its next message.
    OutOfStep,
    /// Its first message could be delivered a second time, unnoticed.
    Repeated,
}

#[derive(Debug, Default)]
pub struct Doubts {
    pub failed: u64,
    pub left_open: u64,
    /// Those of them whose first message could be repeated.
    pub risked: u64,
}

impl Broker {
    /// Fails the dialogs whose doubt is `failing` or greater, in one database or else in all.
    pub async fn settle_doubts(
        &self,
        only: Option<DatabaseId>,
        taken: Timestamp,
        failing: Option<Doubt>,
    ) -> Result<Doubts> {
        let (mut doubts, is_old) = (Doubts::default(), self.now().since(taken) > SAFE_AGE);
        for database in self.catalog().databases().filter(|database| only.is_none_or(|id| id == database.id)) {
            for endpoint in self.begin().inspect(database.id).endpoints() {
                tokio::task::coop::consume_budget().await;
                let endpoint = endpoint?;
                let Some(doubt) = self.doubt(database, &endpoint, is_old)? else { continue };
                if failing.is_some_and(|failing| doubt >= failing) {
                    self.fail_restored(database, &endpoint).await?;
                    doubts.failed += 1;
                } else {
                    doubts.left_open += 1;
                    doubts.risked += u64::from(doubt == Doubt::Repeated);
                }
            }
        }
        Ok(doubts)
    }

    fn doubt(&self, database: &Database, endpoint: &Endpoint, is_old: bool) -> Result<Option<Doubt>> {
        let is_here = match endpoint.far_broker() {
            Some(far) => self.catalog().databases().any(|other| {
                other.options.broker == far && (other.options.is_broker_enabled || other.id == database.id)
            }),
            None => {
                let journey = Journey::from(endpoint, database.options.broker);
                matches!(self.next_step(&journey, Some(database.id)), Ok(Destination::Local(..)))
            }
        };
        let is_opening = endpoint.identity.role == Role::Initiator
            && self.0.store.get(&keys::outbox(database.id, endpoint.identity.serial, 0))?.is_some();
        let is_live = !endpoint.is_ended() || endpoint.is_sending(&self.0.store, database.id)?;
        Ok(match endpoint.inbound.far {
            Far::Open if !is_here && is_opening && is_old => Some(Doubt::Repeated),
            Far::Open if !is_here && is_live => Some(Doubt::OutOfStep),
            _ => None,
        })
    }

    async fn fail_restored(&self, database: &Database, endpoint: &Endpoint) -> Result<()> {
        let identity = &endpoint.identity;
        let (conversation, service) = (identity.conversation, &*identity.far_service);
        tracing::warn!(database = &*database.name, %conversation, service, is_ended = endpoint.is_ended(), "a restored dialog is failed, and delivers nothing more");
        Ok(sweep::fail(&self.0, database.id, endpoint, Fault::restored()).await?)
    }
}
